//! A `@yield_once` coroutine yields exactly once, and then returns or unwinds as its caller says.

use super::flow::Flow;
use super::traps::never_returns;
use crate::ir::{Inst, Opcode};

/// Where a coroutine stands with its caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    MayYield,
    Resumed,
    Unwinding,
}

impl Flow<'_, '_> {
    fn yields_once(&self) -> bool {
        self.f.signature().is_coroutine && self.f.signature().prefix.contains("@yield_once")
    }

    /// Raw SIL goes on after a call that never returns, so its paths need not be real.
    fn may_never_run(&self) -> bool {
        let f = self.f;
        !f.form().is_canonical && f.find_all(&[Opcode::Apply]).into_iter().any(|call| never_returns(f, call))
    }

    pub fn check_phase(&mut self, terminator: Inst) {
        let expected = match self.f.opcode(terminator) {
            Opcode::Return if self.yields_once() => Phase::Resumed,
            Opcode::Return | Opcode::Yield => Phase::MayYield,
            Opcode::Unwind => Phase::Unwinding,
            _ => return,
        };
        if self.state.phase != expected && !self.may_never_run() {
            self.findings.report(terminator, "a coroutine must yield, and then return if resumed or else unwind");
        }
    }

    /// Follows edge number `index` of `terminator`.
    pub fn advance_phase(&mut self, terminator: Inst, index: usize) {
        match (self.f.opcode(terminator), index) {
            (Opcode::Yield, 0) if self.yields_once() => self.state_mut().phase = Phase::Resumed,
            (Opcode::Yield, 1) => self.state_mut().phase = Phase::Unwinding,
            _ => {}
        }
    }

    pub fn check_same_phase(&mut self, at: Inst, first: Phase, second: Phase) {
        if first != second && !self.may_never_run() {
            self.findings.report(at, "the paths that meet after this branch differ in how they have yielded");
        }
    }
}
