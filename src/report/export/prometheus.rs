//! Prometheus's text format, for a textfile collector or a Pushgateway.

use std::fmt::Display;
use std::io::{self, Write};

use super::packages;
use crate::report::{Metric, PassTotals, Results};

type Labels<'l> = Vec<(&'static str, &'l str)>;

pub(super) fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let by_package =
        || packages(results).map(|(name, stage, totals)| (vec![("package", name), ("stage", stage)], totals));
    for metric in Metric::major() {
        let help = format!("The {} in each package. Do not sum over stages.", metric.name.replace('_', " "));
        gauge(metric.name, &help, by_package().map(|(labels, totals)| (labels, (metric.of)(&totals.metrics))), out)?;
    }
    gauge(
        "functions",
        "Functions that count in totals.",
        by_package().map(|(labels, of)| (labels, of.functions)),
        out,
    )?;

    let summary = &results.summary;
    let mut passes: Vec<(Labels<'_>, &PassTotals)> = Vec::new();
    for (stage, totals) in &summary.stages {
        passes.extend(totals.passes.iter().map(|(name, pass)| (vec![("stage", &**stage), ("pass", name)], pass)));
    }
    let of_passes =
        |count: fn(&PassTotals) -> u64| passes.iter().map(move |(labels, pass)| (labels.clone(), count(pass)));
    gauge("pass_candidates", "Candidates that a pass found.", of_passes(|pass| pass.candidates), out)?;
    gauge("pass_applied", "Candidates that a pass rewrote.", of_passes(|pass| pass.applied), out)?;
    gauge("pass_limited", "Candidates that --limit stopped.", of_passes(|pass| pass.limited), out)?;
    let bailouts = passes.iter().flat_map(|(labels, pass)| {
        pass.bailouts.iter().map(|(reason, count)| {
            let is_missing = if pass.missing_information.contains_key(reason) { "true" } else { "false" };
            ([&labels[..], &[("reason", reason), ("missing_information", is_missing)]].concat(), count)
        })
    });
    gauge("pass_bailouts", "Candidates that a pass declined.", bailouts, out)?;

    let statuses = summary.statuses.iter().map(|(status, count)| (vec![("status", &**status)], count));
    gauge("function_statuses", "Functions that ended in each status.", statuses, out)?;
    let timings = results.timings()?;
    gauge("unprocessed", "Files and functions that were not processed.", [(vec![], summary.unprocessed.len())], out)?;
    gauge("input_bytes", "The size of the SIL after decompression.", [(vec![], timings.bytes)], out)?;
    gauge("wall_seconds", "How long the run took.", [(vec![], timings.wall_seconds)], out)?;
    gauge("cached_modules", "Modules whose results came from the cache.", [(vec![], timings.modules_from_cache)], out)?;
    let identity = vec![
        ("version", &*summary.silmill_version),
        ("config", &summary.config_hash),
        ("corpus", &summary.corpus_hash),
    ];
    gauge("run_info", "The version of silmill, and the hashes of config and corpus.", [(identity, 1)], out)
}

fn gauge<'l>(
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (Labels<'l>, impl Display)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "# HELP silmill_{name} {help}\n# TYPE silmill_{name} gauge")?;
    for (labels, value) in samples {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<_> = labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escaped(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        writeln!(out, "silmill_{name}{labels} {value}")?;
    }
    Ok(())
}
