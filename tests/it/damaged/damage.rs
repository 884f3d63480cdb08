//! Random changes to SIL text. The fuzzers in `fuzz/` use them too.

use std::ops::Range;

use fastrand::Rng;
use silmill::syntax::Module;

const PIECES: [&str; 24] = [
    "(", ")", "<", ">", "{", "}", "[", "]", "\"", "`", "\\", "//", "/*", "$", "@", "#", ",", ":", "\n", "τ", "%0",
    "undef", " -> ", "sil ",
];

/// `text` with only one or two neighbouring definitions.
pub fn excerpt(text: &str, random: &mut Rng) -> String {
    let module = Module::new(text);
    let mut dropped: Vec<_> = module.definitions().map(|id| module.function(id)).collect();
    let first = random.usize(..dropped.len().max(1));
    dropped.drain(first..dropped.len().min(first + random.usize(1..3)));
    let (mut kept, mut copied) = (String::new(), 0);
    for item in dropped {
        kept += text[copied..item.range.start - item.comment.len()].trim_end();
        copied = item.range.end;
    }
    kept + &text[copied..]
}

/// Makes one change. Those to whole lines and words often leave valid SIL.
pub fn damage(text: &mut String, random: &mut Rng) {
    let near = |at: usize, reach| text.floor_char_boundary(at + reach);
    let at = near(random.usize(..=text.len()), 0);
    let other = if random.bool() { near(0, random.usize(..=text.len())) } else { near(at, random.usize(..300)) };
    let (line, other_line) = (around(text, at, &['\n']), around(text, other, &['\n']));
    let (range, replacement) = match random.u8(..10) {
        0 => (at..near(at, random.usize(1..12)), String::new()),
        1 => (at..near(at, random.usize(..2)), PIECES[random.usize(..PIECES.len())].to_owned()),
        2 => (at..at, text[other..near(other, random.usize(..40))].to_owned()),
        3 => (near(at, text.len() / 2)..text.len(), String::new()),
        4 => (line, String::new()),
        5 => (line.start..line.start, format!("{}\n", &text[other_line])),
        6 | 7 if line.end < other_line.start => {
            let (moved, passed) = (&text[line.clone()], &text[line.end + 1..other_line.end]);
            (line.start..other_line.end, format!("{passed}\n{moved}"))
        }
        _ => swap_word(text, at, random),
    };
    text.replace_range(range, &replacement);
}

/// Replaces the word at `at` by another of the text that starts alike: a value by a value, say.
fn swap_word(text: &str, at: usize, random: &mut Rng) -> (Range<usize>, String) {
    const SEPARATORS: [char; 6] = [' ', '\n', ',', '(', ')', ':'];
    let word = around(text, at, &SEPARATORS);
    let kind = |word: &str| word.chars().next().filter(|first| !first.is_lowercase());
    let alike: Vec<_> = text.split(SEPARATORS).filter(|other| kind(other) == kind(&text[word.clone()])).collect();
    (word, random.choice(alike).unwrap_or_default().to_owned())
}

/// The stretch about `at` that holds none of the ASCII `separators`.
fn around(text: &str, at: usize, separators: &[char]) -> Range<usize> {
    text[..at].rfind(separators).map_or(0, |start| start + 1)
        ..text[at..].find(separators).map_or(text.len(), |end| at + end)
}
