//! Turns one load, store or destroy of a struct or tuple into one for each of its parts.

use smallvec::SmallVec;

use crate::analysis::decomposition::{Aggregate, Indivisible, decompose, is_small};
use crate::ir::{Attrs, Builder, Editor, Function, Inst, Value};
use crate::types::{Truth, Ty};

/// All that is needed to load and store a type part by part.
#[derive(Clone, Debug)]
pub struct Memberwise<'a> {
    pub aggregate: Aggregate<'a>,
    /// For each part, whether ownership has it moved with `[trivial]`.
    is_trivial: SmallVec<bool, 4>,
}

impl<'a> Memberwise<'a> {
    pub fn plan(f: &Function<'a>, ty: Ty) -> Result<Self, Indivisible> {
        let aggregate = decompose(f, ty)?;
        let whole = if f.has_ownership() { f.is_trivial(ty) } else { Truth::No };
        let is_trivial = aggregate.parts.iter().map(|part| match f.has_ownership() && !whole.is_yes() {
            true => Some(f.is_trivial(part.ty)).filter(|truth| !truth.is_unknown()).map(Truth::is_yes),
            false => Some(whole.is_yes()),
        });
        match is_trivial.collect::<Option<_>>() {
            Some(is_trivial) if aggregate.is_spellable(f) => Ok(Self { aggregate, is_trivial }),
            _ => Err(Indivisible::UnknownLayout),
        }
    }

    /// The qualifier for part number `index` of what the load or store `inst` moves.
    fn qualifier(&self, f: &Function<'_>, inst: Inst, index: usize) -> Attrs {
        if self.is_trivial[index] { Attrs::TRIVIAL } else { f.attrs(inst) }
    }

    /// Replaces `load` by loads from `addresses`, those of the parts, and returns the new loads.
    pub fn split_load(&self, edit: &mut Editor<'_, '_>, load: Inst, addresses: &[Value]) -> SmallVec<Inst, 4> {
        let mut build = edit.before(load);
        let parts: SmallVec<Value, 4> = (addresses.iter().enumerate())
            .map(|(index, &address)| build.load(self.qualifier(&build, load, index), address))
            .collect();
        let whole = build.aggregate(&self.aggregate, &parts);
        edit.replace(load, whole);
        parts.into_iter().filter_map(|part| edit.def_inst(part)).collect()
    }

    /// Replaces `store` by stores to `addresses`, those of the parts, and returns the new stores.
    pub fn split_store(&self, edit: &mut Editor<'_, '_>, store: Inst, addresses: &[Value]) -> SmallVec<Inst, 4> {
        let mut build = edit.before(store);
        let parts = build.destructure(&self.aggregate, build.operand(store, 0));
        let stores = (parts.into_iter().zip(addresses).enumerate())
            .map(|(index, (part, &address))| build.store(part, self.qualifier(&build, store, index), address))
            .collect();
        edit.erase(store);
        stores
    }

    /// Splits a `load` or `store` where it stands, projecting the address of each part.
    pub fn split_in_place(&self, edit: &mut Editor<'_, '_>, inst: Inst) -> SmallVec<Inst, 4> {
        let is_load = edit.results(inst).len() == 1;
        let whole = edit.operand(inst, usize::from(!is_load));
        let addresses = edit.before(inst).destructure(&self.aggregate, whole);
        if is_load { self.split_load(edit, inst, &addresses) } else { self.split_store(edit, inst, &addresses) }
    }
}

impl<'a> Builder<'_, 'a> {
    /// Ends the lifetime of `value`, of type `ty`. A small struct or tuple is ended field by field
    /// if the deinit rule allows, so that later passes see the references in it.
    pub fn destroy_memberwise(&mut self, value: Value, ty: Ty) {
        if is_small(self, ty) { self.destroy_leaves(value, ty) } else { self.destroy_whole(value, ty) }
    }

    pub fn destroy_whole(&mut self, value: Value, ty: Ty) {
        match self.has_ownership() {
            _ if self.is_trivial(ty).is_yes() => {}
            true => _ = self.destroy_value(value),
            false => self.release(value),
        }
    }

    /// Like [`Self::destroy_memberwise`], for any type of bounded size.
    pub fn destroy_leaves(&mut self, value: Value, ty: Ty) {
        let Some(aggregate) = self.counted_aggregate(ty) else { return self.destroy_whole(value, ty) };
        let owned_parts = self.has_ownership().then(|| self.destructure(&aggregate, value));
        for (index, part) in aggregate.parts.iter().enumerate() {
            if !self.is_trivial(part.ty).is_yes() {
                let value =
                    owned_parts.as_ref().map_or_else(|| self.project(&aggregate, value, index), |all| all[index]);
                self.destroy_leaves(value, part.ty);
            }
        }
    }

    /// Retains each field of `value`, whose type `ty` is of bounded size, in a function without ownership.
    pub fn retain_leaves(&mut self, value: Value, ty: Ty) {
        let Some(aggregate) = self.counted_aggregate(ty) else { return self.retain(value) };
        for (index, part) in aggregate.parts.iter().enumerate() {
            let field = self.project(&aggregate, value, index);
            self.retain_leaves(field, part.ty);
        }
    }

    fn counted_aggregate(&self, ty: Ty) -> Option<Aggregate<'a>> {
        (!self.is_trivial(ty).is_yes()).then(|| Memberwise::plan(self, ty).ok()).flatten().map(|plan| plan.aggregate)
    }
}
