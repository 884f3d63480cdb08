//! Generic substitution, and whether its result can be written in SIL.

use smallvec::SmallVec;

use super::lex::{self, byte_at};
use super::{Shape, Ty, Types, Wrapper};

/// Types nest at most this deep before we stop looking inside, and know nothing of them.
pub(super) const MAX_NESTING: u32 = 64;
/// A substitution that grows past this many bytes gives a type of which nothing is known.
const MAX_SUBSTITUTED_BYTES: usize = 1 << 16;
/// Stands for a type that cannot be worked out. It parses as [`Shape::Other`].
pub(super) const UNKNOWN_TYPE: &str = "#unknown";

impl<'a> Types<'a> {
    /// Interns each type of a comma-separated list.
    pub fn intern_list(&self, list: &'a str) -> SmallVec<Ty, 4> {
        lex::list(list).map(|text| self.intern(text)).collect()
    }

    /// `ty` with each of `parameters` replaced by its counterpart in `arguments`.
    pub fn substitute(&self, ty: Ty, parameters: &[&str], arguments: &[Ty]) -> Ty {
        if parameters.is_empty() {
            return ty;
        }
        let text = self.text(ty);
        if let Some(&argument) = parameters.iter().position(|&name| name == text).and_then(|index| arguments.get(index))
        {
            return argument.in_category_of(ty);
        }
        let (mut out, mut copied, mut at) = (String::new(), 0, 0);
        while at < text.len() {
            let start = at;
            at = next_token(text, at);
            // A label is none, and nor is a generic type of the same name.
            let is_reference =
                !matches!(byte_at(text, at), b':' | b'<') && (start == 0 || byte_at(text, start - 1) != b'.');
            let Some(index) = parameters.iter().position(|&name| is_reference && name == &text[start..at]) else {
                continue;
            };
            let argument = arguments.get(index).map_or(UNKNOWN_TYPE, |&argument| self.text(argument));
            out += &text[copied..start];
            copied = at;
            if matches!(byte_at(text, at), b'.' | b'?') && lex::find_top_level(argument, " ").is_some() {
                out.extend(["(", argument, ")"]);
            } else {
                out += argument;
            }
            // Expanding a pack is not textual replacement.
            if out.len() > MAX_SUBSTITUTED_BYTES || argument.starts_with("Pack{") || text[..start].ends_with("each ") {
                return self.intern(UNKNOWN_TYPE).in_category_of(ty);
            }
        }
        if copied == 0 {
            return ty;
        }
        self.intern(&(out + &text[copied..])).in_category_of(ty)
    }

    /// Whether [`Self::display`] gives valid SIL for `ty`. An inferred type can fall short: a
    /// function, metatype or `Self` taken from a declaration or a generic argument is not lowered.
    pub fn is_spellable(&self, ty: Ty) -> bool {
        // No well-formed type holds `UNKNOWN_TYPE`.
        super::is_well_formed(self.text(ty)) && self.is_lowered(ty, 0)
    }

    fn is_lowered(&self, ty: Ty, depth: u32) -> bool {
        depth < MAX_NESTING
            && match self.shape(ty) {
                Shape::FormalFunction | Shape::Wrapped(Wrapper::DynamicSelf, _) => false,
                Shape::Metatype { is_lowered } => is_lowered,
                Shape::Named { name: "Optional", arguments: &[inner] } | Shape::Wrapped(_, inner) => {
                    self.is_lowered(inner, depth + 1)
                }
                Shape::Tuple(elements) => elements.iter().all(|element| self.is_lowered(element.ty, depth + 1)),
                _ => true,
            }
    }
}

/// The end of the token at `at`. A pattern that binds generic parameters of its own is one token.
fn next_token(text: &str, at: usize) -> usize {
    let rest = &text[at..];
    match byte_at(text, at) {
        b'@' if rest.starts_with("@substituted") => at + lex::find_top_level(rest, " for ").unwrap_or(rest.len()),
        // The `Self` of `@opened(…) Self` is the opened type's own.
        b'@' if rest.starts_with("@opened") => lex::word_end(text, lex::skip_space(text, lex::attribute_end(text, at))),
        b'@' => lex::word_end(text, at + 1),
        b'<' if rest.starts_with("<τ") && (at == 0 || !lex::is_word(byte_at(text, at - 1))) => {
            let layout = super::generics::clauses_end(text, at);
            if byte_at(text, layout) == b'{' { lex::skip_group(text, layout) } else { at + 1 }
        }
        b'"' | b'`' => lex::skip_quoted(text, at),
        byte if lex::is_word(byte) => lex::word_end(text, at),
        _ => at + 1,
    }
}
