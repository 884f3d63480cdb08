//! Turns the last copies out of a storage into takes, which makes its destroy needless.
//!
//! The copies must be in one block with no barrier among them, and read every nontrivial field once.
//!
//! The option `read-accesses` also folds inside static read accesses of the storage, and removes
//! their markers. That is sound because the markers only record a check that has passed, and since
//! the destroy follows every use, no other access of the storage is open.

use smallvec::SmallVec;

use super::storage::Storage;
use super::{Bail, Planner};
use crate::analysis::access_path::{Overlap, Step, overlap};
use crate::analysis::decomposition::{Aggregate, Indivisible};
use crate::ir::{Attrs, Function, Inst, Opcode, Point, Value};
use crate::passes::Refusal;
use crate::transform::accesses::is_static_read;
use crate::types::{Truth, Ty};

type Path<'a> = SmallVec<Step<'a>, 4>;

/// What replaces some destroys.
#[derive(Default)]
pub struct Folding {
    /// The copies that become takes.
    pub copies: SmallVec<Inst, 2>,
    /// The debug uses that then come too late.
    pub debug_values: SmallVec<Inst, 2>,
    /// The `begin_access [read]` instructions that must go. One may be listed twice.
    pub read_accesses: SmallVec<Inst, 2>,
}

impl Folding {
    pub fn append(&mut self, mut other: Self) {
        self.copies.append(&mut other.copies);
        self.debug_values.append(&mut other.debug_values);
        self.read_accesses.append(&mut other.read_accesses);
    }
}

impl<'a> Planner<'_, 'a> {
    /// How to do without a destroy at `stop`, or why one is held there.
    pub(super) fn fold(&self, f: &Function<'a>, storage: &Storage, stop: Point) -> Result<Folding, Refusal<Bail>> {
        let Point::After(barrier) = stop else {
            let (block, _) = stop.resolve(f);
            let at = f.single_predecessor(block).map_or(f.first_inst(block), |from| f.terminator(from));
            return Err(self.held_by(f, storage, at));
        };
        let (mut folding, mut paths) = (Folding::default(), SmallVec::<Path<'a>, 2>::new());
        let mut refusal = self.held_by(f, storage, barrier);
        for inst in [barrier].into_iter().chain(f.insts_before(barrier)) {
            self.budget.spend(1 + paths.len()).map_err(|_| Refusal { why: Bail::OverBudget, at: inst })?;
            if let Some(source) = copied_part(f, storage, inst) {
                if f.has_attr(inst, Attrs::TRIVIAL) {
                    let why = if follows_copy(f, storage, inst) { Bail::LaterTrivialUse } else { break };
                    return Err(Refusal { why, at: inst });
                }
                let path = self.check_copy(f, storage, source, &paths).map_err(|why| Refusal { why, at: inst })?;
                folding.read_accesses.extend(f.enclosing_accesses(source).filter(|&access| is_static_read(f, access)));
                folding.copies.push(inst);
                paths.push(path);
                let why = match covers(
                    f,
                    f.value_type(storage.root),
                    &paths.iter().map(|path| &path[..]).collect::<Vec<_>>(),
                ) {
                    Truth::Yes => return Ok(folding),
                    Truth::No => Bail::LeavesNotCovered,
                    Truth::Unknown => Bail::UnknownLayout,
                };
                refusal = Refusal { why, at: folding.copies[0] };
                continue;
            }
            let may_go_on = match f.opcode(inst) {
                Opcode::EndAccess if storage.users.contains(inst) => {
                    let begin = f.def_inst(f.operand(inst, 0));
                    let removable = begin.filter(|&begin| self.folds_in_reads && is_static_read(f, begin));
                    folding.read_accesses.extend(removable);
                    let is_whole = f.strip_accesses(f.operand(inst, 0)) == f.strip_accesses(storage.root);
                    removable.is_some() || (inst == barrier && is_whole)
                }
                Opcode::EndAccess => false,
                Opcode::BeginAccess
                    if f.opcode(barrier) == Opcode::EndAccess && f.result(inst) == f.operand(barrier, 0) =>
                {
                    folding.read_accesses.contains(&inst)
                }
                _ => {
                    folding.debug_values.extend(storage.debug_values.contains(inst).then_some(inst));
                    self.stops_destroy(f, storage, inst).is_no()
                }
            };
            if !may_go_on || f.def_inst(storage.root) == Some(inst) {
                break;
            }
        }
        Err(refusal)
    }

    /// The path to `source`, if a copy from there can become a take before those from `later`.
    fn check_copy(
        &self,
        f: &Function<'a>,
        storage: &Storage,
        source: Value,
        later: &[Path<'a>],
    ) -> Result<Path<'a>, Bail> {
        let path = f.steps_between(storage.root, source);
        let forbids_take =
            |access| f.has_attr(access, Attrs::READ) && !(self.folds_in_reads && is_static_read(f, access));
        match () {
            _ if f.enclosing_accesses(source).any(forbids_take) => Err(Bail::ReadAccess),
            _ if path.iter().any(|step| matches!(step, Step::Opaque(_))) => Err(Bail::TypeCast),
            _ if !path.iter().all(|step| step.is_product()) => Err(Bail::InvalidAccessPath),
            _ if later.iter().any(|later| overlap(later, &path) != Overlap::Disjoint) => Err(Bail::LeafReadTwice),
            _ => Ok(path),
        }
    }

    /// Why a destroy cannot cross `inst`.
    fn held_by(&self, f: &Function<'a>, storage: &Storage, inst: Inst) -> Refusal<Bail> {
        let why = match self.stops_destroy(f, storage, inst) {
            _ if storage.users.contains(inst) => Bail::AtLastUse,
            Truth::Yes => Bail::DeinitBarrier,
            Truth::Unknown => Bail::UnknownCallee,
            Truth::No if f.opcode(inst) == Opcode::EndAccess => Bail::UnrelatedAccess,
            // Another successor still uses the storage, or it is an argument that is never used.
            Truth::No => Bail::AtLastUse,
        };
        Refusal { why, at: inst }
    }
}

/// The address in `storage` that `inst` copies from, if it does nothing else with the storage.
pub fn copied_part(f: &Function<'_>, storage: &Storage, inst: Inst) -> Option<Value> {
    let is_copy = matches!(f.opcode(inst), Opcode::Load | Opcode::CopyAddr) && !f.has_attr(inst, Attrs::TAKE);
    let is_inside = |address| f.address_chain(address).any(|parent| parent == storage.root);
    (is_copy && is_inside(f.operand(inst, 0)) && !f.operands(inst).skip(1).any(is_inside)).then(|| f.operand(inst, 0))
}

/// Whether the use of `storage` just before `inst` is a copy that could have become a take.
fn follows_copy(f: &Function<'_>, storage: &Storage, inst: Inst) -> bool {
    const NEAR: usize = 16;
    let previous = f.insts_before(inst).take(NEAR).find(|&inst| storage.users.contains(inst));
    previous.is_some_and(|copy| copied_part(f, storage, copy).is_some() && !f.has_attr(copy, Attrs::TRIVIAL))
}

/// Whether `paths` lead to everything nontrivial in a value of type `ty`.
pub fn covers(f: &Function<'_>, ty: Option<Ty>, paths: &[&[Step<'_>]]) -> Truth {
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
            let below: SmallVec<_, 4> = paths.iter().filter(enters).map(|path| &path[1..]).collect();
            covered.and(covers(f, Some(part.ty), &below))
        }),
        Err(Indivisible::UnknownLayout) => Truth::Unknown,
        Err(_) => Truth::No,
    }
}
