//! Peepholes on retains, releases and the aggregates that they count.
//!
//! ```text
//! %1 = struct $Wrapper (%0)
//! retain_value %1                       =>    strong_retain %0
//! %2 = struct_extract %1, #Wrapper.node
//! return %2                                   return %0
//! ```
//!
//! It runs on functions without ownership. A value with a deinit is always released whole.

use super::{PassCx, PassDef, PassInfo, Refusal, Rewrite};
use crate::analysis::decomposition::{Aggregate, Indivisible, may_decompose};
use crate::analysis::retains::{RELEASES, RETAINS};
use crate::bailouts;
use crate::ir::{Function, Inst, Opcode, Stage, Value};
use crate::transform::dead_code::{erase_dead_definitions, erase_with_operands};
use crate::transform::reference_counts::Counting;

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "combine",
        summary: "Simplifies retains and releases, and projections of aggregates that were just built.",
        candidate: "a retain, a release, or a projection of a `struct`, `tuple` or `enum` instruction",
        stages: &[Stage::Lowered],
        ..PassInfo::PLAIN
    },
    run,
};

bailouts! {
    pub enum Bail {
        /// The type has a deinit, or stores a value that has one.
        ValueDeinit = "value-deinit",
        /// No rule makes the instruction simpler.
        AlreadySimple = "already-simple",
        /// The dump does not reveal the type, its fields, or whether it has a deinit.
        UnknownLayout = "unknown-layout" (missing),
    }
}

const PROJECTIONS: [Opcode; 3] = [Opcode::StructExtract, Opcode::TupleExtract, Opcode::UncheckedEnumData];
/// How many nested aggregates one rewrite looks through.
const MAX_DEPTH: usize = 16;

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    if cx.func().has_ownership() {
        return;
    }
    for inst in cx.func().find_all([RETAINS, RELEASES, PROJECTIONS].as_flattened()) {
        let f = cx.func();
        let plan = match PROJECTIONS.contains(&f.opcode(inst)) {
            _ if f.is_erased(inst) => continue,
            true => match aggregate_building(f, f.operand(inst, 0)) {
                Some(built) => plan_projection(f, inst, built),
                None => continue,
            },
            false => plan_count(f, inst),
        };
        cx.attempt(inst, plan.map_err(|why| Refusal { why, at: inst }), |edit, plan| rewrite(edit, inst, plan));
    }
}

enum Plan {
    /// The projection yields this value.
    Forward(Value),
    /// The release undoes this retain.
    Cancel(Inst),
    /// The retain or release counts only this value, or nothing.
    Count(Option<Value>),
}

fn aggregate_building(f: &Function<'_>, value: Value) -> Option<Inst> {
    f.def_inst(value).filter(|&inst| matches!(f.opcode(inst), Opcode::Struct | Opcode::Tuple | Opcode::Enum))
}

/// Reading a part neither copies nor destroys the whole, so the deinit rule does not apply.
fn plan_projection(f: &Function<'_>, projection: Inst, built: Inst) -> Result<Plan, Bail> {
    let index = match f.opcode(built) {
        Opcode::Enum if f.member_name(built) == f.member_name(projection) => Some(0),
        Opcode::Enum => return Err(Bail::AlreadySimple),
        Opcode::Tuple => f.element_index(projection),
        _ => (f.value_type(f.result(built)))
            .and_then(|ty| Aggregate::ignoring_deinits(f, ty).ok())
            .filter(|aggregate| aggregate.parts.len() == f.operands(built).len())
            .and_then(|aggregate| aggregate.projected_index(f, projection)),
    };
    let part = index.and_then(|index| f.operands(built).nth(index));
    part.filter(|&part| f.can_be_operand(part)).map(Plan::Forward).ok_or(Bail::UnknownLayout)
}

fn plan_count(f: &Function<'_>, inst: Inst) -> Result<Plan, Bail> {
    let whole = f.operand(inst, 0);
    let is_general = matches!(f.opcode(inst), Opcode::RetainValue | Opcode::ReleaseValue);
    if is_general {
        may_decompose(f, f.value_type(whole).ok_or(Bail::UnknownLayout)?)
            .map_err(|why| if why == Indivisible::ValueDeinit { Bail::ValueDeinit } else { Bail::UnknownLayout })?;
    }
    let previous = f.prev(inst).filter(|&previous| RETAINS.contains(&f.opcode(previous)));
    let undoes = |&retain: &Inst| RELEASES.contains(&f.opcode(inst)) && f.is_retain_of(retain, f.rc_root(whole));
    if let Some(retain) = previous.filter(undoes) {
        return Ok(Plan::Cancel(retain));
    }
    match counted_part(f, whole) {
        Some(part) if part == whole && (!is_general || f.counting(whole) == Counting::General) => {
            Err(Bail::AlreadySimple)
        }
        Some(part) if !f.can_be_operand(part) => Err(Bail::UnknownLayout),
        part => Ok(Plan::Count(part)),
    }
}

/// The innermost value that holds all the references in `value`, which has no deinit at any depth.
fn counted_part(f: &Function<'_>, mut value: Value) -> Option<Value> {
    for _ in 0..MAX_DEPTH {
        let Some(built) = aggregate_building(f, value) else { break };
        let mut parts = f.counted_operands(built);
        match (parts.next()?, parts.next()) {
            (only, None) => value = only,
            _ => break,
        }
    }
    // A function without a context has nothing to count.
    f.defined_by(value, Opcode::ThinToThickFunction).is_none().then_some(value)
}

fn rewrite(edit: &mut Rewrite<'_, '_>, inst: Inst, plan: Plan) {
    match plan {
        Plan::Forward(part) => {
            let whole = edit.operand(inst, 0);
            edit.replace(inst, part);
            return erase_dead_definitions(edit, [whole]);
        }
        Plan::Cancel(retain) => erase_with_operands(edit, retain),
        Plan::Count(Some(part)) => edit.before(inst).count_like(inst, part),
        Plan::Count(None) => {}
    }
    erase_with_operands(edit, inst);
}
