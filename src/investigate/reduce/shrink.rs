//! Makes one function smaller, an edit at a time, keeping each edit that keeps the property.

use crate::investigate::InvestigateError;
use crate::ir::{Block, Editor, Inst, Opcode, Ownership, Point, Worklist};
use crate::syntax::{Module, print_function};

/// Changes the function at the given instructions, or returns `None` if it does not apply.
type Edit = fn(&mut Editor<'_, '_>, &[Inst]) -> Option<()>;

/// Each edit, and whether it works on runs of instructions.
const EDITS: [(Edit, bool); 6] = [
    (|edit, at| take_edge(edit, at[0], 0), false),
    (|edit, at| take_edge(edit, at[0], 1), false),
    (remove_with_users, true),
    (|edit, at| cut_block(edit, at[0]), false),
    (|edit, at| replace_by_undef(edit, at[0]), false),
    (|edit, at| join_blocks(edit, at[0]), false),
];

/// The smallest form of the function `text`, a part of `module`, for which `holds` still does.
pub(super) fn shrink(
    module: &Module<'_>,
    mut text: String,
    holds: impl Fn(&str) -> Result<bool, InvestigateError>,
) -> Result<String, InvestigateError> {
    let size = |text: &str| module.read(|reader| reader.parse_text(text).map_or(0, |f| f.inst_capacity()));
    loop {
        let before = text.clone();
        for (edit, takes_runs) in EDITS {
            let longest = if takes_runs { size(&text).div_ceil(2) } else { 1 };
            for run in std::iter::successors(Some(longest.max(1)), |&run| (run > 1).then_some(run / 2)) {
                let (mut position, mut end) = (0, size(&text));
                while position < end {
                    match edited(module, &text, edit, position, run).filter(|smaller| *smaller != text) {
                        Some(smaller) if holds(&smaller)? => (end, text) = (size(&smaller), smaller),
                        _ => position += run,
                    }
                }
            }
        }
        if text == before {
            return Ok(text);
        }
    }
}

fn edited(module: &Module<'_>, text: &str, edit: Edit, position: usize, run: usize) -> Option<String> {
    module.read(|reader| {
        let mut f = reader.parse_text(text).ok()?;
        let at: Vec<_> = f.all_insts().skip(position).take(run).collect();
        let mut editor = Editor::new(&mut f);
        edit(&mut editor, &at)?;
        for block in editor.blocks().filter(|&block| !editor.cfg().is_reachable(block)).collect::<Vec<_>>() {
            editor.erase_block(block);
        }
        let is_dangling = |inst| f.operands(inst).any(|value| f.def_inst(value).is_some_and(|def| f.is_erased(def)));
        (!f.has_unspelled_type() && !f.all_insts().any(is_dangling)).then(|| {
            let mut text = String::new();
            print_function(&f, &mut text);
            text
        })
    })
}

/// Replaces a choice of successors by a branch to one.
fn take_edge(edit: &mut Editor<'_, '_>, terminator: Inst, edge: usize) -> Option<()> {
    let successors = edit.successors(edit.block_of(terminator));
    let &target = successors.get(edge).filter(|_| edit.is_terminator(terminator) && successors.len() > 1)?;
    edit.arguments(target).is_empty().then(|| {
        edit.before(terminator).br(target, &[]);
        edit.erase(terminator);
    })
}

fn remove_with_users(edit: &mut Editor<'_, '_>, insts: &[Inst]) -> Option<()> {
    let mut doomed: Worklist<_> = insts.iter().copied().filter(|&inst| !edit.is_terminator(inst)).collect();
    while let Some(inst) = doomed.pop() {
        (!edit.is_terminator(inst)).then_some(())?;
        doomed.extend(edit.results(inst).flat_map(|result| edit.users(result)));
    }
    doomed.seen().iter().for_each(|inst| edit.erase(inst));
    (!doomed.seen().is_empty()).then_some(())
}

/// Ends the block with `unreachable` in place of `first` and all after it.
fn cut_block(edit: &mut Editor<'_, '_>, first: Inst) -> Option<()> {
    (edit.opcode(first) != Opcode::Unreachable).then_some(())?;
    let (block, cut): (Block, Vec<_>) =
        (edit.block_of(first), [first].into_iter().chain(edit.insts_after(first)).collect());
    cut.into_iter().for_each(|inst| edit.erase(inst));
    edit.at(Point::End(block)).located_like(first).emit(format_args!("unreachable"));
    Some(())
}

fn replace_by_undef(edit: &mut Editor<'_, '_>, inst: Inst) -> Option<()> {
    let is_plain = |&value: &_| {
        edit.ownership(value) == Ownership::None && !edit.is_address(value) && edit.opcode(inst) != Opcode::FunctionRef
    };
    let value = edit.results(inst).next().filter(|_| edit.results(inst).len() == 1).filter(is_plain)?;
    let undef = edit.undef(edit.spellable_type(value)?);
    edit.replace(inst, undef);
    Some(())
}

/// Joins a block that ends in `branch` with its successor, if nothing else leads there.
fn join_blocks(edit: &mut Editor<'_, '_>, branch: Inst) -> Option<()> {
    let head = edit.block_of(branch);
    let &tail = edit
        .successors(head)
        .first()
        .filter(|&&tail| edit.opcode(branch) == Opcode::Br && tail != head && edit.predecessors(tail).len() == 1)?;
    for (argument, passed) in edit.arguments(tail).iter().copied().zip(edit.operands(branch)).collect::<Vec<_>>() {
        edit.replace_uses(argument, passed);
    }
    let terminator = edit.terminator(tail);
    for inst in edit.insts(tail).filter(|&inst| inst != terminator).collect::<Vec<_>>() {
        edit.move_to(inst, Point::Before(branch));
    }
    let operands: Vec<_> = edit.operands(terminator).collect();
    edit.before(branch).duplicate(terminator, &operands);
    edit.erase(branch);
    Some(())
}
