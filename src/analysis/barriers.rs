//! Deinit barriers: the instructions that could observe a lifetime ending earlier than written.

use super::effects::Callees;
use crate::ir::{Attrs, Flags, Function, Inst, Opcode};
use crate::syntax::Reader;
use crate::types::Truth;

/// The parts of the barrier rule that differ between releases of Swift.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BarrierRule {
    /// Lifetimes that are not lexical respect barriers too.
    pub binds_all_lifetimes: bool,
    /// The end of a dynamically checked access is a barrier, and so is a `yield`, where the caller makes its access.
    pub includes_access_ends: bool,
}

/// Tells barriers from other instructions. Making one costs nothing.
pub struct Barriers<'c, 'a> {
    callees: Callees<'c, 'a>,
    rule: BarrierRule,
}

impl<'c, 'a> Barriers<'c, 'a> {
    pub fn new(reader: &'c Reader<'a>, rule: BarrierRule) -> Self {
        Self { callees: Callees::new(reader), rule }
    }

    /// Whether barriers hold back the end of a lifetime, given whether it is lexical.
    pub fn bind(&self, is_lexical: impl FnOnce() -> bool) -> bool {
        self.rule.binds_all_lifetimes || is_lexical()
    }

    /// `Unknown` for a call whose callee the dump does not reveal. Only `No` may be crossed.
    pub fn is_barrier(&self, f: &Function<'a>, inst: Inst) -> Truth {
        if f.opcode(inst).has(Flags::PURE) {
            return Truth::No;
        }
        if f.opcode(inst) == Opcode::EndAccess {
            let begin = f.defined_by(f.operand(inst, 0), Opcode::BeginAccess);
            let is_dynamic = begin.is_none_or(|begin| f.has_attr(begin, Attrs::DYNAMIC));
            return (self.rule.includes_access_ends && is_dynamic).into();
        }
        if f.accesses_pointer_or_global(inst) || (self.rule.includes_access_ends && f.opcode(inst) == Opcode::Yield) {
            return Truth::Yes;
        }
        match f.call_run_by(inst) {
            Some(_) => {
                let effects = self.callees.hidden_effects(f, inst);
                // A summary does not say whether the callee checks its accesses, so any may be dynamic.
                effects.barrier.or(effects.reads_or_writes().and(self.rule.includes_access_ends.into()))
            }
            None => f.effects(inst).contains(Flags::BARRIER).into(),
        }
    }
}
