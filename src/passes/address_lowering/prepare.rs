//! Puts a function in the shape that the rest of the pass relies on: every block is reachable,
//! and a tuple of several results exists only to be taken apart or returned.

use super::forms;
use super::survey::Survey;
use crate::ir::{Builder, Editor, Inst, Opcode, Point, Value};

/// Returns whether it added values.
pub fn prepare(edit: &mut Editor<'_, '_>, survey: &Survey) -> bool {
    let unreachable: Vec<_> = edit.blocks().filter(|&block| !edit.cfg().is_reachable(block)).collect();
    unreachable.into_iter().for_each(|block| edit.erase_block(block));
    let (exits, calls): (Vec<Inst>, _) =
        survey.ungrouped.iter().partition(|&&inst| edit.opcode(inst) == Opcode::Return);
    for call in calls {
        let tuple = forms::returned_value(edit, call).expect("the survey saw it");
        let uses: Vec<_> = edit.uses(tuple).collect();
        let point = edit.def_inst(tuple).map_or(Point::Start(edit.def_block(tuple)), Point::After);
        let rebuilt = regroup(&mut edit.at(point), tuple);
        uses.into_iter().for_each(|operand| edit.set_operand(operand, rebuilt));
    }
    for exit in exits {
        if forms::returned_tuple(edit, exit).is_none() {
            let (operand, tuple) = (edit.operand_use(exit, 0), edit.operand(exit, 0));
            let rebuilt = regroup(&mut edit.before(exit), tuple);
            edit.set_operand(operand, rebuilt);
        }
    }
    !survey.ungrouped.is_empty()
}

/// Takes `tuple` apart, and returns a tuple of the same parts.
fn regroup(build: &mut Builder<'_, '_>, tuple: Value) -> Value {
    let aggregate = build.value_type(tuple).and_then(|ty| super::survey::parts_of(build, ty));
    let aggregate = aggregate.expect("the survey saw the elements");
    let parts = build.destructure(&aggregate, tuple);
    build.aggregate(&aggregate, &parts)
}
