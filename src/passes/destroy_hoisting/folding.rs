//! Turns the last copies out of a storage into takes, which makes its destroy needless.
//!
//! The copies must be in one block with no barrier among them, and read every nontrivial field once.

use smallvec::SmallVec;

use super::storage::Storage;
use super::{Bail, Planner};
use crate::analysis::access_path::{Overlap, Step, overlap};
use crate::analysis::decomposition::{Aggregate, Indivisible};
use crate::ir::{Attrs, Function, Inst, Opcode, Point, Value};
use crate::passes::Refusal;
use crate::types::{Truth, Ty};

type Path<'a> = SmallVec<[Step<'a>; 4]>;

impl<'a> Planner<'_, 'a> {
    /// The copies to turn into takes instead of destroying at `stop`, with the debug uses that then
    /// come too late; or why the destroy is held there.
    pub(super) fn fold(
        &self,
        f: &Function<'a>,
        storage: &Storage,
        stop: Point,
    ) -> Result<SmallVec<[Inst; 2]>, Refusal<Bail>> {
        let Point::After(barrier) = stop else {
            let (block, _) = stop.resolve(f);
            let at = f.single_predecessor(block).map_or(f.first_inst(block), |from| f.terminator(from));
            return Err(self.held_by(f, storage, at));
        };
        let access = f.opcode(barrier).eq(&Opcode::EndAccess).then(|| f.operand(barrier, 0));
        let last = match access {
            Some(access) if f.strip_accesses(access) == f.strip_accesses(storage.root) => f.prev(barrier),
            _ => Some(barrier),
        };
        let (mut copies, mut paths) = (SmallVec::<[Inst; 2]>::new(), SmallVec::<[Path<'a>; 2]>::new());
        let mut debug_values = SmallVec::<[Inst; 2]>::new();
        let mut refusal = self.held_by(f, storage, barrier);
        for inst in std::iter::successors(last, |&inst| f.prev(inst)) {
            let refuse = |why| Err(Refusal { why, at: inst });
            if self.budget.spend(1 + paths.len()).is_err() {
                return refuse(Bail::OverBudget);
            }
            let Some(source) = copied_part(f, storage, inst) else {
                if access.is_some_and(|access| f.def_inst(access) == Some(inst))
                    || !self.stops_destroy(f, storage, inst).is_no()
                    || f.opcode(inst) == Opcode::EndAccess
                {
                    break;
                }
                debug_values.extend(storage.debug_values.contains(inst).then_some(inst));
                continue;
            };
            let path = f.steps_between(storage.root, source);
            match () {
                _ if f.has_attr(inst, Attrs::TRIVIAL) && is_copied_before(f, storage, inst) => {
                    return refuse(Bail::LaterTrivialUse);
                }
                _ if f.has_attr(inst, Attrs::TRIVIAL) => break,
                _ if f.enclosing_accesses(source).any(|access| f.has_attr(access, Attrs::READ)) => {
                    return refuse(Bail::ReadAccess);
                }
                _ if path.iter().any(|step| matches!(step, Step::Opaque(_))) => return refuse(Bail::TypeCast),
                _ if !path.iter().all(|step| step.is_product()) => return refuse(Bail::InvalidAccessPath),
                _ if paths.iter().any(|later| overlap(later, &path) != Overlap::Disjoint) => {
                    return refuse(Bail::LeafReadTwice);
                }
                _ => {}
            }
            copies.push(inst);
            paths.push(path);
            let paths: SmallVec<[&[Step<'a>]; 4]> = paths.iter().map(|path| &path[..]).collect();
            match covers(f, f.value_type(storage.root), &paths) {
                Truth::Yes => return Ok(copies.into_iter().chain(debug_values).collect()),
                Truth::No => refusal = Refusal { why: Bail::LeavesNotCovered, at: copies[0] },
                Truth::Unknown => refusal = Refusal { why: Bail::UnknownLayout, at: copies[0] },
            }
        }
        Err(refusal)
    }

    /// Why a destroy cannot cross `inst`.
    fn held_by(&self, f: &Function<'a>, storage: &Storage, inst: Inst) -> Refusal<Bail> {
        let why = match self.stops_destroy(f, storage, inst) {
            _ if storage.users.contains(inst) => Bail::AtLastUse,
            _ if f.opcode(inst) == Opcode::EndAccess => Bail::UnrelatedAccess,
            Truth::Yes => Bail::DeinitBarrier,
            Truth::Unknown => Bail::UnknownCallee,
            // Another successor still uses the storage, or it is an argument that is never used.
            Truth::No => Bail::AtLastUse,
        };
        Refusal { why, at: inst }
    }
}

/// The address in `storage` that `inst` copies from, if it does nothing else with the storage.
fn copied_part(f: &Function<'_>, storage: &Storage, inst: Inst) -> Option<Value> {
    let is_copy = matches!(f.opcode(inst), Opcode::Load | Opcode::CopyAddr) && !f.has_attr(inst, Attrs::TAKE);
    let is_inside = |address| f.address_chain(address).any(|parent| parent == storage.root);
    (is_copy && is_inside(f.operand(inst, 0)) && !f.operands(inst).skip(1).any(is_inside)).then(|| f.operand(inst, 0))
}

/// Whether the use of `storage` before `inst` is a copy that could have become a take.
fn is_copied_before(f: &Function<'_>, storage: &Storage, inst: Inst) -> bool {
    let previous = f.insts_before(inst).take(16).find(|&inst| storage.users.contains(inst));
    previous.is_some_and(|copy| copied_part(f, storage, copy).is_some() && !f.has_attr(copy, Attrs::TRIVIAL))
}

/// Whether `paths` lead to everything nontrivial in a value of type `ty`.
fn covers(f: &Function<'_>, ty: Option<Ty>, paths: &[&[Step<'_>]]) -> Truth {
    if paths.iter().any(|path| path.is_empty()) {
        return Truth::Yes;
    }
    let Some(ty) = ty else { return Truth::Unknown };
    if paths.is_empty() {
        return f.is_trivial(ty.object());
    }
    // Only copyable storage gets here, so there is no deinit to lose.
    match Aggregate::ignoring_deinits(f, ty) {
        Ok(aggregate) => aggregate.parts.iter().enumerate().fold(Truth::Yes, |covered, (index, part)| {
            let enters = |path: &&&[Step<'_>]| path[0] == Step::Field(part.name) || path[0] == Step::Element(index);
            let below: SmallVec<[_; 4]> = paths.iter().filter(enters).map(|path| &path[1..]).collect();
            covered.and(covers(f, Some(part.ty), &below))
        }),
        Err(Indivisible::UnknownLayout) => Truth::Unknown,
        Err(_) => Truth::No,
    }
}
