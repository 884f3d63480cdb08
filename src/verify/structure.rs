//! Checks that definitions dominate their uses and that blocks end properly.

use super::{Verdict, Violation};
use crate::ir::Function;

pub(super) fn check(f: &Function<'_>, verdict: &mut Verdict) {
    let mut report = |at, message: &str| verdict.violations.push(Violation { at, message: message.to_owned() });
    if f.has_unspelled_type() {
        report(f.first_inst(f.entry()), "a new instruction needs a type that the dump does not reveal");
    }
    for inst in f.all_insts() {
        if f.is_terminator(inst) != f.next(inst).is_none() {
            report(inst, "a block must end in a terminator, and have no other");
        }
        for value in f.operands(inst) {
            if f.def_inst(value).is_some_and(|def| f.is_erased(def)) {
                report(inst, "the definition of an operand was erased");
            } else if !f.is_available_at(value, inst) {
                report(inst, "an operand's definition does not dominate this use");
            }
        }
    }
}
