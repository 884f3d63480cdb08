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
    pub projections: SmallVec<[Inst; 4]>,
    /// All other uses, with `end_access`, `dealloc_stack` and `debug_value`, and `store_borrow` again.
    pub leaves: SmallVec<[Use; 8]>,
}

impl AddressUses {
    pub fn of(f: &Function<'_>, root: Value) -> Self {
        let mut uses = Self { root, projections: SmallVec::new(), leaves: SmallVec::new() };
        uses.add_uses_of(f, root);
        let mut visited = 0;
        while let Some(&projection) = uses.projections.get(visited) {
            visited += 1;
            // Unreachable code can derive an address from itself.
            f.results(projection).filter(|&part| part != root).for_each(|part| uses.add_uses_of(f, part));
        }
        uses
    }

    fn add_uses_of(&mut self, f: &Function<'_>, address: Value) {
        for operand in f.uses(address) {
            let (user, is_projection) = (f.user(operand), f.memory_use(operand) == MemoryUse::Project);
            if is_projection || f.opcode(user) == Opcode::StoreBorrow {
                self.projections.push(user);
            }
            if !is_projection {
                self.leaves.push(operand);
            }
        }
    }

    /// The first use by which the address gets out of sight.
    pub fn escape(&self, f: &Function<'_>) -> Option<Use> {
        self.leaves.iter().copied().find(|&leaf| f.memory_use(leaf) == MemoryUse::Escape)
    }

    /// What instructions that are not among these uses may do to the memory, by way of pointers,
    /// closures and dependent values made from it.
    pub fn exposure(&self, f: &Function<'_>) -> Effects {
        self.leaves.iter().fold(Effects::NONE, |exposure, &leaf| exposure | exposure_by(f, leaf))
    }
}

fn exposure_by(f: &Function<'_>, leaf: Use) -> Effects {
    let (user, kind) = (f.user(leaf), f.memory_use(leaf));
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
pub fn dependent_users(f: &Function<'_>, leaf: Use) -> Result<SmallVec<[Inst; 4]>, Inst> {
    let user = f.user(leaf);
    match f.opcode(user) {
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
