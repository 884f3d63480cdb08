//! Tells text that could be a type from text that is damaged. Types are otherwise read only as far as they are needed.

use smallvec::SmallVec;

use super::lex::{self, byte_at};

/// Whether `text` has brackets and quotes that match, something on each side of every separator, and no value,
/// member or comment. So no part of it can be taken for an operand, or for the rest of an instruction.
pub fn is_well_formed(text: &str) -> bool {
    let (mut closers, mut at) = (SmallVec::<u8, 8>::new(), 0);
    let (mut has_item, mut needs_item) = (false, true);
    while at < text.len() {
        let (byte, next) = (byte_at(text, at), byte_at(text, at + 1));
        let end = match byte {
            b'"' | b'`' => lex::skip_quoted(text, at),
            b'-' if next == b'>' => at + 2,
            b'=' if next == b'=' => at + 2,
            _ => lex::word_end(text, at).max(at + 1),
        };
        match &text.as_bytes()[at..end] {
            b"$" => {}
            b"/" if next == b'/' => return false,
            [b'(' | b'[' | b'{' | b'<'] => {
                closers.push(if byte == b'(' { b')' } else { byte + 2 });
                (has_item, needs_item) = (false, false);
            }
            [b')' | b']' | b'}' | b'>'] if !needs_item && closers.pop() == Some(byte) => has_item = true,
            b"," | b":" | b"==" if has_item && !closers.is_empty() => (has_item, needs_item) = (false, true),
            b"->" if has_item => (has_item, needs_item) = (false, true),
            [b')' | b']' | b'}' | b'>' | b',' | b':' | b'%' | b'#' | b'"' | b'`' | b'\n'] => return false,
            b"==" | b"->" | b"undef" => return false,
            _ if lex::is_word(byte) || matches!(byte, b'"' | b'`') => (has_item, needs_item) = (true, false),
            _ => {}
        }
        at = end;
    }
    closers.is_empty() && !needs_item
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_told_from_odd_types() {
        for ty in [
            "$*Array<Int>.Index?",
            "@convention(witness_method: P) <τ_0_0 where τ_0_0 : ~Copyable, τ_0_0.A == Int> (@in τ_0_0) -> ()",
            "<τ_0_0> { var τ_0_0 } <[String : `Odd, name(`]>",
            "@thick (@opened(\"A,B\", any P & Q) Self).Type",
            "InlineArray<-3, Pack{repeat each T}>",
        ] {
            assert!(is_well_formed(ty), "{ty}");
        }
        for ty in [
            "",
            "$",
            "#unknown",
            "Opt[onal<T>",
            "(A, B",
            "A, B",
            "{ var Cel: }",
            "() -> ",
            "() -> :T",
            "A<%0>",
            "A<undef>",
            "A // B",
        ] {
            assert!(!is_well_formed(ty), "{ty}");
        }
    }
}
