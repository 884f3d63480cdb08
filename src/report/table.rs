//! The short account of a run that the terminal gets.

use std::fmt::Write;

use comfy_table::{CellAlignment, Table, presets};

use super::{Metric, PassTotals, StageTotals, Summary};
use crate::ir::Stage;

const TOP_BAILOUTS: usize = 3;

/// `1234567` as `1,234,567`.
pub fn grouped(number: impl Into<i128>) -> String {
    let number = number.into();
    format!("{}{}", if number < 0 { "-" } else { "" }, indicatif::HumanCount(number.unsigned_abs() as u64))
}

/// A table with no rules, whose `numeric` columns are set to the right.
pub fn new_table(header: &[&str], numeric: std::ops::Range<usize>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table
        .column_iter_mut()
        .take(numeric.end)
        .skip(numeric.start)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}

/// A table for each stage, then the counts of what was not processed.
pub fn render_summary(summary: &Summary) -> String {
    let mut out = String::new();
    for stage in Stage::ALL {
        if let Some(totals) = summary.stages.get(stage.name()) {
            render_stage(stage, totals, &mut out);
            out.extend(advice(stage, totals).map(|advice| format!(" {advice}\n")));
            out.push('\n');
        }
    }
    let failed = summary.statuses.iter().filter(|&(status, &count)| status != "ok" && count > 0);
    let mut gaps: Vec<_> = failed.map(|(status, &count)| format!("{} {status}", counted(count, "function"))).collect();
    let files = summary.unprocessed.iter().filter(|problem| problem.function.is_none()).count();
    gaps.extend((files > 0).then(|| counted(files as u64, "file")));
    if !gaps.is_empty() {
        let _ = writeln!(out, "Not processed: {}. summary.json lists them.", gaps.join(", "));
    }
    if !summary.unknown_opcodes.is_empty() {
        let opcodes: Vec<_> =
            summary.unknown_opcodes.iter().map(|(name, &count)| format!("{name} {}", grouped(count))).collect();
        let _ = writeln!(out, "Unknown instructions, treated as barriers: {}.", opcodes.join(", "));
    }
    out.extend(summary.warnings.iter().map(|warning| format!("Warning: {warning}.\n")));
    out
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

fn render_stage(stage: Stage, totals: &StageTotals, out: &mut String) {
    let _ = writeln!(
        out,
        "{stage}: {} in {}, {} changed",
        counted(totals.functions, "function"),
        counted(totals.modules, "module"),
        grouped(totals.functions_changed)
    );
    let has_retains = stage == Stage::Lowered || totals.passes.contains_key("ownership-elimination");
    let shown = if has_retains { Metric::major() } else { Metric::headline() };
    let figures: Vec<_> = shown
        .iter()
        .map(|metric| format!("{} {}", metric.name.replace('_', " "), grouped((metric.of)(&totals.metrics))))
        .collect();
    let _ = writeln!(out, " {}", figures.join(", "));
    if totals.pipeline.is_empty() {
        return;
    }
    let mut table = new_table(&["pass", "candidates", "applied", "top bailouts"], 1..3);
    for (name, pass) in totals.pipeline.iter().filter_map(|name| totals.passes.get_key_value(name)) {
        table.add_row([name.clone(), grouped(pass.candidates), grouped(pass.applied), top_bailouts(pass)]);
    }
    let _ = writeln!(out, "{}", table.trim_fmt());
}

fn top_bailouts(pass: &PassTotals) -> String {
    let mut reasons: Vec<_> = pass.bailouts.iter().map(|(reason, &count)| (reason.as_str(), count)).collect();
    reasons.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    reasons.truncate(TOP_BAILOUTS);
    reasons.extend((pass.limited > 0).then_some(("(limited)", pass.limited)));
    reasons.iter().map(|&(reason, count)| format!("{reason} {}", grouped(count))).collect::<Vec<_>>().join(", ")
}

/// Why passes had nothing to do at `stage`, and how to dump the stage that they need.
fn advice(stage: Stage, totals: &StageTotals) -> Option<String> {
    let skipped =
        (!totals.skipped.is_empty()).then(|| format!("Nothing to do here for {}. ", totals.skipped.join(", ")));
    let why = match stage {
        Stage::Ossa => return skipped.map(|skipped| skipped + "`silmill passes` gives the stages of each pass."),
        Stage::Raw | Stage::Opaque => "Raw SIL is not ready for the copy passes",
        Stage::Lowered => "Plain -emit-sil output has no ownership, which the copy passes need",
    };
    Some(format!("{}{why}. For those, dump with:\n   swiftc {}", skipped.unwrap_or_default(), Stage::Ossa.dump_flags()))
}
