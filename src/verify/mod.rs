//! Checks that a function is valid SIL. It shares no analysis with the passes, so that a pass's
//! mistake cannot excuse itself.
//!
//! - `structure` and `typing` look at one instruction at a time.
//! - `flow` walks the reachable blocks once, carrying what is alive (`lifetimes`, `phis`,
//!   `stack`, `coroutines`) and which memory is initialized (`memory`), short of `traps`.
//! - `reach` narrows both to what edits can have broken, if the function was valid before them.
//! - `spelling` reads the text that nothing else does. It is asked only when a pass has failed.
//!
//! A rule that a missing type fact could excuse is never reported: its value counts as unchecked.

mod aliasing;
mod bits;
mod coroutines;
mod flow;
mod lifetimes;
mod locations;
mod memory;
mod phis;
mod reach;
mod spelling;
mod stack;
mod structure;
mod traps;
mod typing;

use std::fmt::Display;

use self::reach::{Focus, Reach};
pub use self::spelling::misspelling;
use crate::ir::{EntitySet, Function, Inst, Value};

/// One broken rule.
#[derive(Clone, Debug)]
pub struct Violation {
    pub at: Inst,
    pub message: String,
}

/// What the verifier found in one function.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// Every fault of structure, or else the first of lifetimes: later ones mostly follow from it.
    pub violations: Vec<Violation>,
    /// The values that are valid only if a type is trivial, which the dump does not reveal.
    pub unchecked_values: usize,
}

/// Checks beyond those that guard every rewrite.
#[derive(Clone, Copy, Debug, Default)]
pub struct Strictness {
    /// Check the types of every instruction, not only of edited ones, and that `extend_lifetime`
    /// follows the uses in its block.
    pub is_thorough: bool,
    /// Report each `copy_value` of a `partial_apply [on_stack]`, which Swift accepts.
    pub forbids_closure_copies: bool,
}

pub fn verify(f: &Function<'_>) -> Verdict {
    verify_with(f, Strictness::default())
}

pub fn verify_with(f: &Function<'_>, strictness: Strictness) -> Verdict {
    verify_within(f, strictness, None)
}

/// The violations of [`verify`], for a function that had none as it was parsed.
pub fn verify_edits(f: &Function<'_>) -> Vec<Violation> {
    let violations = verify_within(f, Strictness::default(), Reach::of_edits(f).as_ref()).violations;
    debug_assert_eq!(violations.len(), verify(f).violations.len(), "edits reach further than was checked");
    violations
}

fn verify_within(f: &Function<'_>, strictness: Strictness, reach: Option<&Reach>) -> Verdict {
    let mut findings = Findings::default();
    structure::check(f, strictness, reach, &mut findings);
    if findings.violations.is_empty() {
        flow::check(f, strictness, reach.map(|reach| Focus::on_edits(f, reach)).as_ref(), &mut findings);
        findings.violations.truncate(1);
        if !findings.violations.is_empty() && f.header().semantics().any(|tag| tag == "verify.ownership.sil.never") {
            findings.violations.clear();
        }
    }
    Verdict { violations: findings.violations, unchecked_values: findings.unchecked.len() }
}

#[derive(Default)]
struct Findings {
    violations: Vec<Violation>,
    unchecked: EntitySet<Value>,
}

impl Findings {
    #[cold]
    fn report(&mut self, at: Inst, message: impl Display) {
        self.violations.push(Violation { at, message: message.to_string() });
    }
}

/// How a message refers to `value`.
fn named<'a>(f: &Function<'a>, value: Value) -> &'a str {
    Some(f.storage.values[value].name).filter(|name| !name.is_empty()).unwrap_or("a new value")
}
