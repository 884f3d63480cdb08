//! Proves that memory keeps its value while what was loaded from it is in use.
//!
//! Two extensions know more than the alias queries do by themselves:
//! - `constant-storage`: a `let` property is written only by its initializer, before any load, and
//!   destroyed only once its object is no longer borrowed. A `let` global never changes once its
//!   addressor has returned.
//! - `closure-lifetimes`: a call that is not passed a variable can change it only through a closure
//!   that captures it. A non-escaping closure cannot be called before it is made or after its last
//!   destroy.

use super::lifetimes::Span;
use super::scopes::Scopes;
use super::{Bail, Planned, Planner, refuse};
use crate::analysis::access_path::BaseKind;
use crate::analysis::address_uses::{AddressUses, exposure_by};
use crate::analysis::alias::Location;
use crate::analysis::effects::Effects;
use crate::analysis::liveness::{Interest, Liveness};
use crate::analysis::on_stack;
use crate::ir::{Function, Inst, MemoryUse, Ownership, Value};
use crate::types::Truth;

impl<'a> Planner<'_, 'a> {
    pub(super) fn require_unwritten(
        &self,
        f: &Function<'a>,
        address: Value,
        span: &Span,
        scopes: &mut Scopes,
    ) -> Planned<()> {
        let location = Location::new(f, address);
        let base = location.path.base;
        if location.is_constant() || (self.on.constant_storage && self.aliases.is_constant_behind_addressor(f, base)) {
            return span.require_bounded();
        }
        if scopes.may_extend() && matches!(base.kind, BaseKind::Field | BaseKind::Tail | BaseKind::Box) {
            let object = f.def_inst(base.address).map(|projection| f.operand(projection, 0));
            if let Some(object) = object.filter(|&object| f.ownership(object) == Ownership::Guaranteed) {
                self.cover(f, object, span, scopes)?;
            }
        }
        let location = self.without_dead_closures(f, location, span)?;
        let mut unknown_callee = None;
        for inst in span.liveness.insts(f).filter(|&inst| !scopes.erased.contains(inst)) {
            self.spend(1, span.def)?;
            match self.aliases.may_write(f, inst, &location) {
                Truth::Yes => return refuse(Bail::MayWrite, inst),
                _ if self.is_passed_inout(f, inst, &location) => return refuse(Bail::MayWrite, inst),
                Truth::Unknown => unknown_callee = unknown_callee.or(Some(inst)),
                Truth::No => {}
            }
        }
        unknown_callee.map_or(span.require_bounded(), |call| refuse(Bail::UnknownCallee, call))
    }

    /// SIL does not let borrowed memory be an `@inout` argument, even of a callee that never writes it.
    fn is_passed_inout(&self, f: &Function<'a>, inst: Inst, location: &Location<'a>) -> bool {
        f.opcode(inst).is_full_apply()
            && f.address_operands(inst).any(|operand| {
                let address = f.used_value(operand);
                f.is_same_base(location.path.base, f.access_base(address))
                    && f.memory_use(operand) == MemoryUse::Modify
                    && self.aliases.may_alias(f, location, address)
            })
    }

    /// `location`, no longer exposed to the on-stack closures that do not exist during `span`.
    fn without_dead_closures(&self, f: &Function<'a>, location: Location<'a>, span: &Span) -> Planned<Location<'a>> {
        let base = location.path.base;
        if !self.on.closure_lifetimes || !base.is_unique() || self.aliases.exposure(f, base.address).writes.is_no() {
            return Ok(location);
        }
        let mut uses = AddressUses::of(f, base.address);
        let mut steps = uses.leaves.len();
        uses.leaves.retain(|&leaf| {
            let closure = f.user(leaf);
            if !on_stack::is_on_stack_closure(f, closure) || span.liveness.is_within(f, closure) {
                return true;
            }
            let Ok(forwarded) = on_stack::forwarded_uses(f, f.result(closure)) else { return true };
            let mut liveness = Liveness::of(f, f.result(closure));
            for &operand in forwarded.destroys.iter().chain(&forwarded.others) {
                liveness.add(f, f.user(operand), Interest::NonEnding);
            }
            steps += forwarded.others.len() + liveness.blocks().count();
            liveness.is_within(f, span.def)
        });
        self.spend(steps, span.def)?;
        let exposures = uses.leaves.iter().map(|&leaf| exposure_by(f, leaf, f.memory_use(leaf)));
        Ok(location.exposed_to(exposures.fold(Effects::NONE, |all, more| all | more)))
    }
}
