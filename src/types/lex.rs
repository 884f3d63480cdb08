//! Scanning of bracketed text: words, quotes, groups, comma lists and the extent of a type.
//!
//! Every function accepts any text, and returns positions on character boundaries.

use wide::u8x16;

const WORD_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        let b = byte as u8;
        table[byte] = b.is_ascii_alphanumeric() || b == b'_' || b == b'$' || b >= 0x80;
        byte += 1;
    }
    table
};

/// For each byte, whether it is one of `members`. A look-up needs no branch, where comparing with each takes several.
const fn byte_set(mut members: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    while let [member, rest @ ..] = members {
        (set[*member as usize], members) = (true, rest);
    }
    set
}

/// How many bytes are searched at once.
const CHUNK: usize = 16;

/// A bit for each byte of `chunks` that is one of `needles`. There may be up to four chunks.
#[inline(always)]
pub fn matches_in<const BYTES: usize, const N: usize>(chunks: &[u8; BYTES], needles: [u8; N]) -> u64 {
    let mut marks = 0;
    for (index, &chunk) in chunks.as_chunks().0.iter().enumerate() {
        marks |= u64::from(among(chunk, needles).to_bitmask()) << (CHUNK * index);
    }
    marks
}

/// Whether [`matches_in`] would find any.
#[inline(always)]
pub fn has_any<const BYTES: usize, const N: usize>(chunks: &[u8; BYTES], needles: [u8; N]) -> bool {
    chunks.as_chunks().0.iter().fold(u8x16::splat(0), |found, &chunk| found | among(chunk, needles)).to_bitmask() != 0
}

#[inline(always)]
fn among<const N: usize>(chunk: [u8; CHUNK], needles: [u8; N]) -> u8x16 {
    let is = |needle| u8x16::from_array(chunk).simd_eq(u8x16::splat(needle));
    needles.iter().fold(u8x16::splat(0), |found, &needle| found | is(needle))
}

/// Like [`matches_in`], for the bytes that are `single`, or that are `double` and have another after them.
/// `bytes` has one byte more than its chunks.
#[inline(always)]
pub fn singles_and_doubles<const BYTES: usize>(bytes: &[u8; BYTES], single: u8, double: u8) -> u64 {
    let (mut marks, chunks) = (0, bytes.as_chunks::<CHUNK>().0.iter().zip(bytes[1..].as_chunks::<CHUNK>().0));
    for (index, (&chunk, &shifted)) in chunks.enumerate() {
        let found = among(chunk, [single]) | (among(chunk, [double]) & among(shifted, [double]));
        marks |= u64::from(found.to_bitmask()) << (CHUNK * index);
    }
    marks
}

/// [`matches_in`] for the chunk at `at`, or for what is left of one.
#[inline(always)]
fn matches_from<const N: usize>(text: &str, at: usize, needles: [u8; N]) -> u64 {
    let bytes = text.as_bytes();
    let rest = bytes.get(at..).unwrap_or_default();
    match (rest.first_chunk::<CHUNK>(), bytes.last_chunk::<CHUNK>()) {
        (Some(chunk), _) => matches_in(chunk, needles),
        (None, Some(last)) => matches_in(last, needles) >> (CHUNK - rest.len()),
        (None, None) => matches_in(&padded(bytes), needles) >> (bytes.len() - rest.len()),
    }
}

/// Fewer bytes than a chunk, then zeros. Two loads that overlap cost less than a copy of any length.
#[inline]
fn padded(bytes: &[u8]) -> [u8; CHUNK] {
    let number = match (bytes.first_chunk(), bytes.last_chunk(), bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&low), Some(&high), ..) => {
            let high = u64::from_le_bytes(high).checked_shr(8 * (CHUNK - bytes.len()) as u32).unwrap_or(0);
            u128::from(u64::from_le_bytes(low)) | u128::from(high) << 64
        }
        (.., Some(&low), Some(&high)) => u128::from(
            u64::from(u32::from_le_bytes(low)) | u64::from(u32::from_le_bytes(high)) << (8 * (bytes.len() - 4)),
        ),
        _ => u128::from(bytes.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte))),
    };
    number.to_le_bytes()
}

/// The first position from `at` on that holds one of the ASCII `needles`. What SIL looks for is
/// seldom more than a line away, where this beats `memchr` by needing no call and no set-up.
#[inline(always)]
pub fn find_any<const N: usize>(text: &str, at: usize, needles: [u8; N]) -> Option<usize> {
    let (chunks, tail) = text.as_bytes().get(at..)?.as_chunks::<CHUNK>();
    for (index, chunk) in chunks.iter().enumerate() {
        let marks = matches_in(chunk, needles);
        if marks != 0 {
            return Some(at + index * CHUNK + marks.trailing_zeros() as usize);
        }
    }
    let at = text.len() - tail.len();
    let marks = matches_from(text, at, needles);
    (marks != 0).then(|| at + marks.trailing_zeros() as usize)
}

/// Calls `visit` with each position of one of `needles`, which may be frequent.
#[inline]
pub fn for_each_position(bytes: &[u8], needles: impl Iterator<Item = u8> + Clone, mut visit: impl FnMut(usize)) {
    const RUN: usize = u64::BITS as usize;
    let (runs, tail) = bytes.as_chunks::<RUN>();
    let mut last = [0; RUN];
    last[..tail.len()].copy_from_slice(tail);
    for (index, run) in runs.iter().chain([&last]).enumerate() {
        let mut marks = needles.clone().fold(0, |marks, needle| marks | matches_in(run, [needle]));
        marks &= if index < runs.len() { u64::MAX } else { (1 << tail.len()) - 1 };
        while marks != 0 {
            visit(index * RUN + marks.trailing_zeros() as usize);
            marks &= marks - 1;
        }
    }
}

/// The text before and after the last `separator`, which is ASCII and near the end.
#[inline]
pub fn split_at_last_byte(text: &str, separator: u8) -> Option<(&str, &str)> {
    text.bytes().rposition(|byte| byte == separator).map(|at| (&text[..at], &text[at + 1..]))
}

/// The text before and after the first `separator`, which is ASCII.
#[inline]
pub fn split_at_byte(text: &str, separator: u8) -> Option<(&str, &str)> {
    find_any(text, 0, [separator]).map(|at| (&text[..at], &text[at + 1..]))
}

/// Whether `byte` can be part of an identifier.
#[inline]
pub fn is_word(byte: u8) -> bool {
    WORD_BYTES[byte as usize]
}

/// The end of the run of identifier bytes at `at`.
#[inline]
pub fn word_end(text: &str, at: usize) -> usize {
    let rest = text.as_bytes().get(at..).unwrap_or_default();
    at + rest.iter().position(|&byte| !is_word(byte)).unwrap_or(rest.len())
}

/// The identifier that `text` starts with, which may be empty.
#[inline]
pub fn first_word(text: &str) -> &str {
    &text[..word_end(text, 0)]
}

/// The end of the plain or backquoted identifier at `at`.
pub fn name_end(text: &str, at: usize) -> usize {
    if byte_at(text, at) == b'`' { skip_quoted(text, at) } else { word_end(text, at) }
}

/// `name` without its backquotes.
pub fn unquoted(name: &str) -> &str {
    name.trim_matches('`')
}

/// The byte at `at`, or zero past the end.
#[inline]
pub fn byte_at(text: &str, at: usize) -> u8 {
    text.as_bytes().get(at).copied().unwrap_or(0)
}

#[inline]
pub fn skip_space(text: &str, mut at: usize) -> usize {
    while byte_at(text, at).is_ascii_whitespace() {
        at += 1;
    }
    at
}

/// `text` after a leading `keyword` and the spaces that follow it.
pub fn strip_keyword<'t>(text: &'t str, keyword: &str) -> Option<&'t str> {
    let rest = text.strip_prefix(keyword)?;
    (!is_word(byte_at(rest, 0))).then(|| rest.trim_ascii_start())
}

/// The position after the string or backquoted name that opens at `at`. Only a `"""` string
/// spans lines: any other quote that is not closed on its line is an ordinary character.
pub fn skip_quoted(text: &str, at: usize) -> usize {
    let bytes = text.as_bytes();
    let quote = bytes[at];
    if bytes[at..].starts_with(b"\"\"\"\n") {
        return text[at + 3..].find("\"\"\"").map_or(at + 3, |close| at + close + 6);
    }
    let mut from = at + 1;
    while let Some(found) = find_any(text, from, [quote, b'\\', b'\n']) {
        match bytes[found] {
            b'\\' if byte_at(text, found + 1) != b'\n' => from = found + 2,
            b'\\' | b'\n' => break,
            _ => return found + 1,
        }
    }
    at + 1
}

/// The position after the bracket that closes the one at `at`, or `None` if it is never closed.
pub fn group_end(text: &str, mut at: usize) -> Option<usize> {
    const OPENS: [bool; 256] = byte_set(b"([{<");
    const QUOTES: [bool; 256] = byte_set(b"\"`");
    let (bytes, mut depth) = (text.as_bytes(), 0i64);
    'chunks: while at < text.len() {
        let (chunk, mut marks) = (at, matches_from(text, at, *b"([{<)]}>\"`"));
        while marks != 0 {
            at = chunk + marks.trailing_zeros() as usize;
            marks &= marks - 1;
            if QUOTES[usize::from(bytes[at])] {
                at = skip_quoted(text, at);
                continue 'chunks;
            }
            let opens = OPENS[usize::from(bytes[at])];
            let closes = !opens & ([bytes[at.saturating_sub(1)], bytes[at]] != *b"->");
            depth += i64::from(opens) - i64::from(closes);
            if closes & (depth <= 0) {
                return Some(at + 1);
            }
        }
        at = chunk + CHUNK;
    }
    None
}

/// How deep brackets may nest in one type or line. Real types stay under 50.
pub const MAX_BRACKET_DEPTH: usize = 1000;

/// Whether brackets nest deeper than [`MAX_BRACKET_DEPTH`] in `text`.
#[inline]
pub fn nests_too_deep(text: &str) -> bool {
    text.len() > 2 * MAX_BRACKET_DEPTH && has_deep_brackets(text)
}

fn has_deep_brackets(text: &str) -> bool {
    let (mut depth, mut at) = (0usize, 0);
    while at < text.len() && depth <= MAX_BRACKET_DEPTH {
        match text.as_bytes()[at] {
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' if !text.as_bytes()[..at].ends_with(b"-") => depth = depth.saturating_sub(1),
            b'"' => at = skip_quoted(text, at) - 1,
            _ => {}
        }
        at += 1;
    }
    depth > MAX_BRACKET_DEPTH
}

/// Like [`group_end`], taking an unclosed group to run to the end.
pub fn skip_group(text: &str, at: usize) -> usize {
    group_end(text, at).unwrap_or(text.len())
}

/// What the group that opens `text` holds, and the text after it.
pub fn split_group(text: &str) -> (&str, &str) {
    match group_end(text, 0) {
        Some(end) if end >= 2 && text.is_char_boundary(1) => (&text[1..end - 1], &text[end..]),
        _ => ("", ""),
    }
}

/// The first occurrence of the ASCII `needle` outside brackets and quotes.
#[inline(always)]
pub fn find_top_level(text: &str, needle: &str) -> Option<usize> {
    let (bytes, needle) = (text.as_bytes(), needle.as_bytes());
    // Without it there is no need to walk the brackets.
    find_any(text, 0, [needle[needle.len() / 2]])?;
    let mut at = 0;
    loop {
        at = find_any(text, at, [needle[0], b'(', b'[', b'{', b'<', b'"', b'`'])?;
        at = match bytes[at] {
            _ if needle.iter().eq(bytes[at..].iter().take(needle.len())) => return Some(at),
            b'(' | b'[' | b'{' | b'<' => skip_group(text, at),
            b'"' | b'`' => skip_quoted(text, at),
            _ => at + 1,
        };
    }
}

/// The trimmed text before and after the first top-level `separator`.
#[inline]
pub fn split_once_top_level<'t>(text: &'t str, separator: &str) -> Option<(&'t str, &'t str)> {
    let at = find_top_level(text, separator)?;
    Some((text[..at].trim_ascii(), text[at + separator.len()..].trim_ascii()))
}

/// The trimmed, non-empty pieces of `text` between top-level occurrences of `separator`.
pub fn split_top_level<'t>(text: &'t str, separator: &'static str) -> impl Iterator<Item = &'t str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let split = split_once_top_level(text, separator);
        rest = split.map(|(_, after)| after);
        Some(split.map_or(text.trim_ascii(), |(before, _)| before))
    })
    .filter(|piece| !piece.is_empty())
}

/// The items of a comma-separated list.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        while !rest.is_empty() {
            let comma = find_comma(rest).unwrap_or(rest.len());
            let item = rest[..comma].trim_ascii();
            rest = rest.get(comma + 1..).unwrap_or("");
            if !item.is_empty() {
                return Some(item);
            }
        }
        None
    })
}

/// The first comma outside brackets and quotes.
pub fn find_comma(text: &str) -> Option<usize> {
    find_top_level(text, ",")
}

/// The end of the `@attribute` at `at`, with its arguments.
pub fn attribute_end(text: &str, at: usize) -> usize {
    let end = word_end(text, at + 1);
    if byte_at(text, end) != b'(' {
        return end;
    }
    // In `@callee_owned(Int) -> ()` the group is the parameter list.
    let close = skip_group(text, end);
    if text[skip_space(text, close)..].starts_with("->") { end } else { close }
}

/// A leading `@attribute` and the text after it.
pub fn split_attribute(text: &str) -> Option<(&str, &str)> {
    text.starts_with('@').then(|| {
        let end = attribute_end(text, 0);
        (&text[..end], text[end..].trim_ascii_start())
    })
}

fn is_type_prefix(word: &str) -> bool {
    matches!(
        word,
        "any"
            | "some"
            | "each"
            | "repeat"
            | "inout"
            | "sending"
            | "borrowing"
            | "consuming"
            | "isolated"
            | "__owned"
            | "__shared"
    )
}

/// The length of the type that `text` starts with.
pub fn type_end(text: &str) -> usize {
    let mut at = 0;
    loop {
        at = skip_space(text, at);
        let start = at;
        at = match byte_at(text, at) {
            b'*' | b'~' => at + 1,
            b'@' => attribute_end(text, at),
            b'<' => skip_group(text, at),
            _ if is_type_prefix(first_word(&text[at..])) => word_end(text, at),
            _ => {
                let end = primary_end(text, at);
                match continuation(text, end) {
                    Ok(next) => next,
                    Err(end) => return end,
                }
            }
        };
        debug_assert!(at > start);
    }
}

/// The end of a name, tuple, collection or box, with its member names and suffixes.
fn primary_end(text: &str, start: usize) -> usize {
    let mut at = match byte_at(text, start) {
        b'(' | b'[' => skip_group(text, start),
        b'{' => {
            let end = skip_group(text, start);
            let next = skip_space(text, end);
            return if byte_at(text, next) == b'<' { skip_group(text, next) } else { end };
        }
        b'-' => word_end(text, start + 1),
        _ => name_end(text, start),
    };
    loop {
        at = match byte_at(text, at) {
            b'<' => skip_group(text, at),
            b'{' if &text[start..at] == "Pack" => skip_group(text, at),
            b'.' => name_end(text, at + 1),
            b'?' | b'!' => at + 1,
            _ => return at,
        };
    }
}

/// Where the next part of a type starts, if the part that ends at `end` is followed by one;
/// otherwise, where the whole type ends.
fn continuation(text: &str, mut end: usize) -> Result<usize, usize> {
    loop {
        let next = skip_space(text, end);
        let rest = &text[next..];
        if rest.starts_with("->") {
            return Ok(next + 2);
        }
        if rest.starts_with('&') {
            return Ok(next + 1);
        }
        let after_word = word_end(text, next);
        end = match first_word(rest) {
            "throws" if byte_at(text, after_word) == b'(' => skip_group(text, after_word),
            "async" | "throws" | "rethrows" => after_word,
            "for" if byte_at(text, skip_space(text, after_word)) == b'<' => {
                skip_group(text, skip_space(text, after_word))
            }
            "__" => primary_end(text, next),
            _ => return Err(end),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_ends_where_the_instruction_resumes() {
        for (ty, rest) in [
            ("Int", " (%3)"),
            ("*Array<Int>.Index", " to $B"),
            ("@convention(thin) <T where T : P> (@in T) -> @out T", " {"),
            ("@callee_guaranteed @substituted <τ_0_0> () -> @out τ_0_0 for <Int>", ", normal bb1"),
            ("<τ_0_0> { var τ_0_0 } <T>", ", var"),
            ("@thick (@opened(\"A,B\", any P & Q) Self).Type", ")"),
            ("`Odd, name`", " : $T"),
            ("Pack{repeat each T}", ""),
        ] {
            assert_eq!(type_end(&format!("{ty}{rest}")), ty.len(), "{ty}");
        }
    }

    #[test]
    fn a_search_finds_the_first_needle_at_any_length_and_start() {
        for length in 0..50 {
            for (hit, start) in (0..=length).flat_map(|hit| (0..=length + 1).map(move |start| (hit, start))) {
                let text: String = (0..length).map(|at| if at == hit || at == 0 { ',' } else { 'x' }).collect();
                assert_eq!(find_any(&text, start, *b",;"), (start..length).find(|&at| at == hit || at == 0));
            }
        }
    }

    #[test]
    fn lists_split_outside_brackets() {
        let items: Vec<_> = list("(A, B) -> C, D<E, F>, \"g,h\"").collect();
        assert_eq!(items, ["(A, B) -> C", "D<E, F>", "\"g,h\""]);
    }
}
