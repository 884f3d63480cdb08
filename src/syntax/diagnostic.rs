//! Errors tied to a place in a file, and their rendering with a source excerpt.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// Why a function could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// In bytes from the start of the file.
    pub offset: usize,
    pub message: String,
    /// The function may be valid, but is past one of the [`super::limits`].
    pub is_over_limit: bool,
}

impl ParseError {
    pub(super) fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into(), is_over_limit: false }
    }

    pub(super) fn over_limit(offset: usize, message: String) -> Self {
        Self { offset, message, is_over_limit: true }
    }
}

/// How much of a long line an excerpt shows on each side of the place.
const EXCERPT_REACH: usize = 200;

/// A message about one place, with the text there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    /// Counted from 1, as is `column`, which counts characters.
    pub line: usize,
    pub column: usize,
    pub excerpt: String,
    /// The place, in bytes from the start of `excerpt`.
    pub excerpt_offset: usize,
}

impl Diagnostic {
    /// `offset` is on line number `line` of `text`.
    pub fn new(text: &str, offset: usize, line: usize, message: String) -> Self {
        let offset = text.floor_char_boundary(offset);
        let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = text[offset..].find(['\r', '\n']).map_or(text.len(), |newline| offset + newline);
        let start = text.floor_char_boundary(line_start.max(offset.saturating_sub(EXCERPT_REACH)));
        let end = text.floor_char_boundary(line_end.min(offset + EXCERPT_REACH));
        let column = text[line_start..offset].chars().count() + 1;
        Self { message, line, column, excerpt: text[start..end].to_owned(), excerpt_offset: offset - start }
    }

    /// The message as a compiler would print it.
    pub fn render(&self, path: &str, in_color: bool) -> String {
        let word_end =
            crate::types::lex::word_end(&self.excerpt, self.excerpt.ceil_char_boundary(self.excerpt_offset + 1));
        let place = AnnotationKind::Primary.span(self.excerpt_offset..word_end);
        let snippet = Snippet::source(&self.excerpt).line_start(self.line).annotation(place);
        let title = format!("{path}:{}:{}: {}", self.line, self.column, self.message);
        let renderer = if in_color { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[Level::ERROR.primary_title(title).element(snippet)])
    }
}
