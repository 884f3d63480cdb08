//! Whether one address certainly names a field of what another names, or the same memory.

use smallvec::SmallVec;

use super::access_path::{AccessPath, BaseKind, Step};
use crate::ir::{Block, Function, Inst, Opcode, Value};

/// An address, with what it takes to compare it with many others.
#[derive(Clone, Debug)]
pub struct Place<'a> {
    pub address: Value,
    pub path: AccessPath<'a>,
}

impl<'a> Place<'a> {
    pub fn new(f: &Function<'a>, address: Value) -> Self {
        Self { address, path: f.access_path(address) }
    }

    /// The place of `address`, if it is certainly in the same storage as this.
    pub fn neighbour(&self, f: &Function<'a>, address: Value) -> Option<Self> {
        f.is_same_base(self.path.base, f.access_base(address)).then(|| Self::new(f, address))
    }

    /// The struct and tuple projections that lead from this to `inner`, outermost first, if `inner`
    /// is certainly all or a part of this. They are those of `inner`'s own address.
    pub fn projections_to(&self, f: &Function<'a>, inner: &Self) -> Option<SmallVec<Inst, 4>> {
        let steps = inner.path.steps.strip_prefix(&self.path.steps[..])?;
        if !steps.iter().all(|step| step.is_product()) || !f.is_same_base(self.path.base, inner.path.base) {
            return None;
        }
        let chain = f.address_chain(inner.address).filter_map(|address| f.def_inst(address));
        let mut projections: SmallVec<Inst, 4> =
            chain.filter(|&inst| f.step(inst).is_some()).take(steps.len()).collect();
        projections.reverse();
        // Equal paths can differ in type: an existential is initialized as one and opened as another.
        let counterpart = projections.first().map_or(inner.address, |&outermost| f.operand(outermost, 0));
        let is_same_type = match (f.value_type(self.address), f.value_type(counterpart)) {
            (Some(own), Some(other)) => own == other,
            _ => !self.path.steps.contains(&Step::Existential),
        };
        is_same_type.then_some(projections)
    }

    /// The block on each run of which the address may come to name other memory. No comparison of
    /// paths holds across its start.
    pub fn defining_block(&self, f: &Function<'a>) -> Block {
        let offset = self.path.steps.iter().rev().find_map(|step| match step {
            Step::Opaque(projection) => Some(*projection),
            _ => None,
        });
        match (offset, self.path.base.kind) {
            (Some(projection), _) => f.block_of(projection),
            (None, BaseKind::Global) => f.entry(),
            (None, _) => f.def_block(self.root(f)),
        }
    }

    /// The slot, argument, pointer or object that the memory belongs to.
    pub fn root(&self, f: &Function<'a>) -> Value {
        let base = self.path.base;
        match (base.kind, f.def_inst(base.address)) {
            (BaseKind::Field | BaseKind::Tail | BaseKind::Box | BaseKind::Pointer, Some(projection)) => {
                f.object_identity(f.operand(projection, 0))
            }
            _ => base.address,
        }
    }

    /// The `drop_deinit` that the address is derived from. It is there to block optimization.
    pub fn dropped_deinit(&self, f: &Function<'a>) -> Option<Inst> {
        let mut chain = f.may_contain(Opcode::DropDeinit).then(|| f.address_chain(self.address))?;
        chain.find_map(|address| f.defined_by(address, Opcode::DropDeinit))
    }
}
