//! Lifetimes across edges: function arguments, the results of terminators, and phis.

use smallvec::SmallVec;

use super::flow::Flow;
use super::lifetimes::{Link, Need, Needs, add_needs};
use crate::ir::{Block, EntityMap, Opcode, OperandOwnership, Ownership, Value};
use crate::types::Convention;

/// What the edges walked so far, in any round, have passed to a phi.
#[derive(Clone, Default)]
pub(super) struct Phi {
    is_reborrow: bool,
    is_closure: bool,
    needs: Needs,
}

pub(super) type Phis = EntityMap<Value, Phi>;

impl Flow<'_, '_> {
    pub fn define_arguments(&mut self, block: Block) {
        let f = self.f;
        self.lifetimes.extended.clear();
        let arguments = f.arguments(block);
        for (index, &argument) in arguments.iter().enumerate() {
            if self.ignores(argument) {
                continue;
            }
            match f.ownership(argument) {
                Ownership::None | Ownership::Unowned => {
                    let parameter = (block == f.entry()).then(|| f.signature().argument(index, arguments.len()));
                    let is_immutable = parameter.flatten().is_some_and(|it| it.convention == Convention::InGuaranteed);
                    self.derive(argument, &[], Link::immutable_if(is_immutable));
                }
                _ if f.is_phi(argument) => self.define_phi(argument),
                _ => self.define_received(argument),
            }
        }
    }

    fn define_phi(&mut self, value: Value) {
        let mut phi = self.phis.get(value).cloned().unwrap_or_default();
        // On the way to a dead end, the other edges need not keep alive what one of them needs.
        phi.needs.retain(|need| !matches!(*need, Need::Open(outer) if !self.is_open(outer)));
        if self.f.ownership(value) == Ownership::Owned {
            self.open(value, &phi.needs, Link::of_closure(phi.is_closure.then_some(value)));
        } else if phi.is_reborrow {
            self.open(value, &phi.needs, Link::default());
        } else {
            self.derive(value, &phi.needs, Link::default());
        }
    }

    /// An argument of the function, or the result of a terminator.
    fn define_received(&mut self, value: Value) {
        let f = self.f;
        let forwards = |&terminator: &_| matches!(f.opcode(terminator), Opcode::SwitchEnum | Opcode::CheckedCastBr);
        let Some(terminator) = f.producing_terminator(value).filter(forwards) else {
            return self.forward(value, std::iter::empty());
        };
        let source = f.operand(terminator, 0);
        if ![Ownership::None, f.ownership(value)].contains(&f.forwarding_ownership(terminator)) {
            self.fault(terminator, source, "is forwarded to a block argument with another ownership");
        }
        self.forward(value, std::iter::once(source));
    }

    /// Ends the lifetimes that edge number `index` of `block` passes on, and tells each phi what it needs.
    pub fn pass_arguments(&mut self, block: Block, index: usize) {
        let (f, branch) = (self.f, self.f.terminator(block));
        let target = f.successors(block)[index];
        let is_plain = |value| self.ignores(value);
        if !f.has_ownership() || (f.arguments(target).iter().copied().all(is_plain) && f.operands(branch).all(is_plain))
        {
            return;
        }
        let passed = f.branch_arguments(branch, index).map(|operand| f.used_value(operand));
        let passed: SmallVec<(Value, Value), 4> = passed.zip(f.arguments(target).iter().copied()).collect();
        // The phi in which each lifetime that ends here goes on.
        let mut successors = EntityMap::<Value, Value>::new();
        for &(value, phi) in &passed {
            let effect = self.passing(value, phi);
            if f.ownership(value) != Ownership::None {
                self.check_compatible(branch, value, effect);
                if effect.ends_lifetime() {
                    self.end(branch, value);
                    let owner = f.defined_by(value, Opcode::Borrowed).map_or(value, |def| f.operand(def, 0));
                    successors.insert(owner, phi);
                }
            }
        }
        for &(value, phi) in &passed {
            let (link, mut needs) = (self.lifetimes.link(value), Needs::new());
            match f.ownership(phi) {
                Ownership::Guaranteed if link.lifetime.is_some() => needs.extend(self.lifetimes.needs(value)),
                Ownership::Guaranteed => self.lifetimes.add_anchors(f, value, &mut needs),
                Ownership::Owned if link.closure.is_some() => needs.extend(self.lifetimes.needs(value)),
                _ => continue,
            }
            let known = self.phis.get_or_insert_with(phi, Phi::default);
            let before = known.needs.len();
            known.is_closure |= link.closure.is_some();
            let renamed = needs.into_iter().map(|need| match need {
                Need::Open(outer) => Need::Open(successors.get(outer).copied().unwrap_or(outer)),
                other => other,
            });
            add_needs(&mut known.needs, renamed);
            self.needs_another_round |= known.needs.len() > before && self.is_back_edge(block, target);
        }
    }

    /// What passing `value` to `phi` does with its lifetime.
    fn passing(&mut self, value: Value, phi: Value) -> OperandOwnership {
        let (f, has_lifetime) = (self.f, self.lifetimes.link(value).lifetime.is_some());
        match f.ownership(phi) {
            Ownership::None => OperandOwnership::Trivial,
            Ownership::Owned => OperandOwnership::ForwardingConsume,
            Ownership::Unowned => OperandOwnership::ForwardingUnowned,
            Ownership::Guaranteed => {
                let first_seen = || Phi { is_reborrow: has_lifetime || f.is_reborrow(phi), ..Phi::default() };
                match self.phis.get_or_insert_with(phi, first_seen).is_reborrow {
                    true => OperandOwnership::Reborrow,
                    false => OperandOwnership::GuaranteedForwarding,
                }
            }
        }
    }
}
