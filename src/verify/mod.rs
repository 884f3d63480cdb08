//! Checks that a function is valid SIL. It shares no analysis with the passes, so that a pass's
//! mistake cannot excuse itself.

mod structure;

use crate::ir::{Function, Inst};

/// One broken rule.
#[derive(Clone, Debug)]
pub struct Violation {
    pub at: Inst,
    pub message: String,
}

/// What the verifier found in one function.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub violations: Vec<Violation>,
}

pub fn verify(f: &Function<'_>) -> Verdict {
    let mut verdict = Verdict::default();
    structure::check(f, &mut verdict);
    verdict
}
