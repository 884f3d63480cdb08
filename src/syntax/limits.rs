//! Bounds on one function, far above anything that a compiler prints.

use crate::types::lex::{MAX_BRACKET_DEPTH, nests_too_deep};

/// The largest function in the standard library is under 5 MiB.
pub const MAX_FUNCTION_BYTES: usize = 128 << 20;
pub const MAX_LINE_BYTES: usize = 4 << 20;

/// The limit that one line of a function, of this length, is past, if any.
#[inline(always)]
pub(super) fn exceeded_by_line<'t>(length: usize, line: impl FnOnce() -> &'t str) -> Option<String> {
    if length > MAX_BRACKET_DEPTH { exceeded_by_long_line(line()) } else { None }
}

#[cold]
fn exceeded_by_long_line(line: &str) -> Option<String> {
    if line.len() > MAX_LINE_BYTES {
        return Some(format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20));
    }
    nests_too_deep(line).then(|| format!("a type nests deeper than the limit of {MAX_BRACKET_DEPTH} levels"))
}
