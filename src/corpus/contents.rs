//! Tells text that is not a whole dump from text that is.

use memchr::memmem;

use crate::syntax::Module;
use crate::types::lex;

/// How much of a file's end is searched for references to functions that were cut off.
const TAIL_BYTES: usize = 256 << 10;

fn has_stage(module: &Module<'_>) -> bool {
    module.other_items().iter().any(|item| item.keyword == "sil_stage")
}

/// Why `module` is no dump, if it is none. A dump may define no function.
pub fn why_not_sil(module: &Module<'_>) -> Option<&'static str> {
    let text = module.text();
    if module.definitions().next().is_some() || (has_stage(module) && text.ends_with('\n')) {
        return None;
    }
    Some(if text.trim_ascii().is_empty() {
        "the file is empty"
    } else if text.contains("} // end sil function") {
        "the file holds no SIL function at the start of a line: remove any time stamps or other prefix, and end lines with LF or CRLF"
    } else if has_stage(module) {
        "the file holds no SIL function: it is cut short"
    } else {
        "the file holds no SIL function"
    })
}

/// A function that the end of a dump refers to, and that the dump lacks. Swift declares them all, mostly
/// after their first use, so this shows most files that are cut short between two functions.
pub fn missing_function<'s>(module: &Module<'s>) -> Option<&'s str> {
    const REFERENCE: &str = " = function_ref @";
    let text = module.text();
    let tail = &text[text.floor_char_boundary(text.len().saturating_sub(TAIL_BYTES))..];
    let is_code = |&at: &usize| !tail[tail[..at].rfind('\n').unwrap_or(0)..at].contains("//");
    let name_at = |at: usize| {
        let rest = &tail[at + REFERENCE.len()..];
        Some((at, rest[..lex::find_any(rest, 0, *b":\n")?].trim_ascii()))
    };
    let mut names = memmem::find_iter(tail.as_bytes(), REFERENCE).filter_map(name_at);
    names
        .find(|(at, name)| module.find(name).is_none() && is_code(at))
        .map(|(_, name)| name)
        .filter(|_| has_stage(module))
}
