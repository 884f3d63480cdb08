//! Everything that is done with the memory at an address, through all addresses derived from it.

use smallvec::SmallVec;

use super::borrows::TransitiveUses;
use super::effects::Effects;
use crate::ir::{Attrs, Function, Inst, MemoryUse, Opcode, Use, Value};

/// The transitive uses of an address.
#[derive(Debug)]
pub struct AddressUses {
    pub root: Value,
    /// The instructions that derive an address from it, each after the one that it projects from.
    /// They include `begin_access` and `store_borrow`, and some that have effects of their own:
    /// see [`Function::address_effects`].
    pub projections: SmallVec<Inst, 4>,
    /// All other uses, with `end_access`, `dealloc_stack` and `debug_value`, and `store_borrow` again.
    pub leaves: SmallVec<Use, 8>,
}

impl AddressUses {
    pub fn of(f: &Function<'_>, root: Value) -> Self {
        let mut leaves = SmallVec::new();
        let projections = walk(f, root, |leaf, _| leaves.push(leaf));
        Self { root, projections, leaves }
    }

    /// The first use by which the address gets out of sight.
    pub fn escape(&self, f: &Function<'_>) -> Option<Use> {
        self.leaves.iter().copied().find(|&leaf| f.memory_use(leaf) == MemoryUse::Escape)
    }
}

/// Shows `visit` each leaf of `root` with what it does. Returns the projections.
#[inline]
fn walk(f: &Function<'_>, root: Value, mut visit: impl FnMut(Use, MemoryUse)) -> SmallVec<Inst, 4> {
    let mut projections = SmallVec::<Inst, 4>::new();
    let mut add_uses_of = |address, projections: &mut SmallVec<Inst, 4>| {
        for operand in f.uses(address) {
            let (user, kind) = (f.user(operand), f.memory_use(operand));
            if kind == MemoryUse::Project || f.opcode(user) == Opcode::StoreBorrow {
                projections.push(user);
            }
            if kind != MemoryUse::Project {
                visit(operand, kind);
            }
        }
    };
    add_uses_of(root, &mut projections);
    let mut visited = 0;
    while let Some(&projection) = projections.get(visited) {
        visited += 1;
        // Unreachable code can derive an address from itself.
        f.results(projection).filter(|&part| part != root).for_each(|part| add_uses_of(part, &mut projections));
    }
    projections
}

/// What instructions that are not among the uses of `root` may do to the memory there, by way of
/// pointers, closures and dependent values made from it.
pub fn exposure(f: &Function<'_>, root: Value) -> Effects {
    let mut exposure = Effects::NONE;
    walk(f, root, |leaf, kind| match exposure_by(f, leaf, kind) {
        Effects::NONE => {}
        more => exposure |= more,
    });
    exposure
}

/// The part of [`exposure`] that is due to `leaf`, a use of this `kind`.
pub fn exposure_by(f: &Function<'_>, leaf: Use, kind: MemoryUse) -> Effects {
    let user = f.user(leaf);
    match f.opcode(user) {
        _ if kind == MemoryUse::Escape => Effects::READ_WRITE,
        Opcode::PartialApply if kind != MemoryUse::Take => kind.into(),
        Opcode::MarkDependence if marks_capture(f, user) => Effects::READ,
        Opcode::MarkDependence | Opcode::MarkDependenceAddr if f.operand_index(leaf) == 1 => Effects::READ_WRITE,
        Opcode::Apply if returns_address(f, user) => Effects::READ_WRITE,
        _ => Effects::NONE,
    }
}

/// Whether a `mark_dependence` only ties a closure to something that it captures.
pub fn marks_capture(f: &Function<'_>, mark: Inst) -> bool {
    f.defined_by(f.object_identity(f.operand(mark, 0)), Opcode::PartialApply).is_some()
}

fn returns_address(f: &Function<'_>, apply: Inst) -> bool {
    let results = f.call(apply).into_iter().flat_map(|call| call.signature.direct_results(false));
    results.into_iter().any(|result| result.convention.is_always_address())
}

/// The later instructions that rely on the memory staying as the use `leaf` found it: what is
/// inside the borrow, coroutine, on-stack closure or dependence that it opens, and their ends.
/// Fails with the instruction past which they cannot be followed.
pub fn dependent_users(f: &Function<'_>, leaf: Use) -> Result<SmallVec<Inst, 4>, Inst> {
    let user = f.user(leaf);
    match f.opcode(user) {
        Opcode::Load | Opcode::Store | Opcode::CopyAddr | Opcode::DestroyAddr | Opcode::EndAccess => {
            return Ok(SmallVec::new());
        }
        _ if f.memory_use(leaf) == MemoryUse::Escape => return Err(user),
        Opcode::Apply if returns_address(f, user) => return Err(user),
        Opcode::LoadBorrow | Opcode::BeginApply | Opcode::MarkDependence | Opcode::MarkDependenceAddr => {}
        Opcode::PartialApply if f.has_attr(user, Attrs::ON_STACK) => {}
        _ => return Ok(SmallVec::new()),
    }
    let uses = TransitiveUses::through(f, f.used_value(leaf), [leaf]);
    match uses.escape.map(|escape| escape.at).or(uses.reborrows.first().map(|&branch| f.user(branch))) {
        Some(at) => Err(at),
        None => Ok(uses.users(f).filter(|&dependent| dependent != user).collect()),
    }
}
