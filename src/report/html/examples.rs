//! Picks a few examples of each bailout, and cuts their SIL out of the dumps.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use serde::Serialize;

use super::InputPaths;
use crate::corpus::Source;
use crate::report::{Results, ResultsError};

const EXAMPLES_OF_A_REASON: usize = 3;
/// Lines shown on each side of the instruction that blocked the candidate.
const CONTEXT_LINES: usize = 14;
const LONGEST_LINE: usize = 400;

#[derive(Serialize)]
pub(super) struct Example {
    stage: String,
    pass: String,
    reason: String,
    file: String,
    name: String,
    /// The line of the blocking instruction.
    line: usize,
    /// Numbered lines: the function's header, and those around `line`.
    excerpt: Vec<(usize, String)>,
    #[serde(skip)]
    function_line: usize,
}

/// The examples are from the smallest functions, which are the easiest to read.
pub(super) fn collect(results: &Results, inputs: &InputPaths) -> Result<Vec<Example>, ResultsError> {
    let mut functions = HashMap::new();
    for row in results.functions()? {
        let row = row?;
        functions.insert((row.place.file, row.cells.function.clone()), row.cells);
    }
    let mut smallest = BTreeMap::<_, BTreeMap<_, _>>::new();
    for row in results.bailouts()? {
        let row = row?;
        let key = (row.place.file, row.cells.function);
        let Some(function) = functions.get(&key) else { continue };
        let of_reason = smallest.entry([row.place.stage, row.cells.pass, row.cells.reason]).or_default();
        // By symbol and not by file, since every module has its own copy of a shared function.
        of_reason.entry((function.instructions, key.1)).or_insert((key.0, row.cells.line, function));
        if of_reason.len() > EXAMPLES_OF_A_REASON {
            of_reason.pop_last();
        }
    }
    let mut examples = Vec::new();
    for (names, of_reason) in smallest {
        for (file, line, function) in of_reason.into_values() {
            let [stage, pass, reason] = names.each_ref().map(ToString::to_string);
            let name = if function.demangled.is_empty() { &function.function } else { &function.demangled }.to_string();
            let (file, function_line) = (file.to_string(), function.line);
            examples.push(Example { stage, pass, reason, file, name, line, excerpt: Vec::new(), function_line });
        }
    }
    examples.sort_by(|one, other| one.file.cmp(&other.file));
    examples.par_chunk_by_mut(|one, other| one.file == other.file).try_for_each(|group| cut_excerpts(group, inputs))?;
    Ok(examples)
}

fn cut_excerpts(of_one_file: &mut [Example], inputs: &InputPaths) -> Result<(), ResultsError> {
    let Some(path) = inputs.0.get(&of_one_file[0].file) else { return Ok(()) };
    let source = Source::read(path).map_err(ResultsError::malformed(path))?;
    let lines: Vec<_> = source.text().map_err(ResultsError::malformed(path))?.lines().collect();
    for example in of_one_file {
        let numbered = (1_usize..).zip(lines.iter().copied()).skip(example.function_line.saturating_sub(1));
        let from_header = numbered.skip_while(|(_, text)| text.is_empty() || text.starts_with("//"));
        for (position, (number, text)) in from_header.enumerate() {
            if position == 0 || number.abs_diff(example.line) <= CONTEXT_LINES {
                let end = text.floor_char_boundary(LONGEST_LINE);
                example.excerpt.push((number, format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })));
            }
            if text.starts_with('}') || number >= example.line + CONTEXT_LINES {
                break;
            }
        }
    }
    Ok(())
}
