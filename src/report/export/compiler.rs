//! The formats that compilers write themselves: Swift's optimizer counters, and optimization remarks.

use std::collections::HashMap;
use std::io::{self, Write};

use crate::report::{FunctionCells, Results, ResultsError, Text};

/// By file and symbol, for the functions that changed.
fn changed_functions(results: &Results) -> Result<HashMap<[Text<'static>; 2], FunctionCells<'static>>, ResultsError> {
    let mut functions = HashMap::new();
    for row in results.functions()? {
        let row = row?;
        if row.cells.changed {
            functions.insert([row.place.file, row.cells.function.clone()], row.cells);
        }
    }
    Ok(functions)
}

/// A row for each step that changed a function's count of instructions or copies.
pub(super) fn sil_stats(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let mut functions = changed_functions(results)?;
    for row in results.passes()? {
        let row = row?;
        let Some(function) = functions.get_mut(&[row.place.file, row.cells.function]) else { continue };
        // The reader splits at every comma, and knows no quoting.
        let symbol = function.function.replace('%', "%25").replace(',', "%2C");
        let (stage, pass, step) = (&row.place.stage, &row.cells.pass, row.cells.step);
        for (counter, count, removed) in [
            ("inst", &mut function.instructions, row.metrics.instructions_removed),
            ("copies", &mut function.copies, row.metrics.copies_removed),
        ] {
            let (old, new) = (*count, *count - removed);
            *count = new;
            if old != new {
                let delta = (new - old) as f64 / old.max(1) as f64;
                writeln!(out, "function, {counter}, {stage}, {pass}, {step}, {delta:.3}, {old}, {new}, 0, {symbol}")?;
            }
        }
    }
    Ok(())
}

/// `Passed` for each step that rewrote a function, and `Missed` for each bailout.
pub(super) fn remarks(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let functions = changed_functions(results)?;
    for row in results.passes()? {
        let row = row?;
        let (cells, file) = (row.cells, row.place.file);
        let Some(function) = functions.get(&[file.clone(), cells.function]).filter(|_| cells.applied > 0) else {
            continue;
        };
        let (applied, candidates) = (cells.applied.to_string(), cells.candidates.to_string());
        let arguments =
            [("String", "rewrote "), ("Applied", &applied), ("String", " of "), ("Candidates", &candidates)];
        let place = (&*file, function.line, 0);
        Remark { kind: "Passed", pass: &cells.pass, name: "applied", place, function: &function.function }
            .write(&arguments, out)?;
    }
    for row in results.bailouts()? {
        let row = row?;
        let cells = &row.cells;
        let place = match cells.source_line {
            Some(line) => (&*cells.source_file, line as usize, cells.source_column.unwrap_or(0)),
            None => (&*row.place.file, cells.line, 0),
        };
        let lead = if cells.missing_information { "declined for missing information: " } else { "declined: " };
        let arguments = [("String", lead), ("Reason", &cells.reason), ("String", " at "), ("Inst", &cells.opcode)];
        Remark { kind: "Missed", pass: &cells.pass, name: &cells.reason, place, function: &cells.function }
            .write(&arguments, out)?;
    }
    Ok(())
}

struct Remark<'r> {
    kind: &'static str,
    pass: &'r str,
    name: &'r str,
    /// File, line and column.
    place: (&'r str, usize, u32),
    function: &'r str,
}

impl Remark<'_> {
    fn write(&self, arguments: &[(&str, &str)], out: &mut dyn Write) -> io::Result<()> {
        let (file, line, column) = self.place;
        let [pass, name, file, function] = [self.pass, self.name, file, self.function].map(yaml_string);
        writeln!(out, "--- !{}\nPass: {pass}\nName: {name}", self.kind)?;
        writeln!(out, "DebugLoc: {{ File: {file}, Line: {line}, Column: {column} }}\nFunction: {function}\nArgs:")?;
        arguments.iter().try_for_each(|(key, value)| writeln!(out, "  - {key}: {}", yaml_string(value)))?;
        writeln!(out, "...")
    }
}

/// Single quotes, as LLVM writes them. They cannot hold a control character or a line break.
fn yaml_string(text: &str) -> String {
    let printable = text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), "\u{fffd}");
    format!("'{}'", printable.replace('\'', "''"))
}
