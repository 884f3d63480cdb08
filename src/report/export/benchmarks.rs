//! The JSON of services that track benchmarks: github-action-benchmark, Bencher and LNT.

use serde_json::{Map, Value, json};

use super::{Direction, ExportOptions, gains, packages};
use crate::report::{Results, ResultsError, StageTotals, TimingRecord};

/// A run that drew on the cache says nothing about speed.
fn timings_if_uncached(results: &Results) -> Result<Option<TimingRecord>, ResultsError> {
    Ok(Some(results.timings()?).filter(|timings| timings.modules_from_cache == 0 && timings.wall_seconds > 0.0))
}

fn megabytes_a_second(timings: &TimingRecord) -> f64 {
    timings.bytes as f64 / 1e6 / timings.wall_seconds
}

/// `STAGE` for the corpus, then `STAGE/PACKAGE`.
fn scopes(results: &Results) -> impl Iterator<Item = (String, &StageTotals)> {
    let stages = results.summary.stages.iter().map(|(stage, totals)| (stage.clone(), totals));
    stages.chain(packages(results).map(|(package, stage, totals)| (format!("{stage}/{package}"), totals)))
}

/// The action draws a chart for each entry, so these are of the whole corpus only.
pub(super) fn github(results: &Results, direction: Direction) -> Result<Value, ResultsError> {
    let entry = |name: &str, unit: &str, value: Value| json!({ "name": name, "unit": unit, "value": value });
    let (summary, timings, mut entries) = (&results.summary, timings_if_uncached(results)?, Vec::new());
    match direction {
        Direction::Bigger => {
            for (stage, totals) in &summary.stages {
                entries
                    .extend(gains(totals).map(|(name, gain)| entry(&format!("{stage}/{name}"), "count", gain.into())));
            }
            entries.extend(timings.map(|timings| entry("throughput", "MB/s", megabytes_a_second(&timings).into())));
        }
        Direction::Smaller => {
            for (stage, totals) in &summary.stages {
                entries.extend(totals.passes.iter().map(|(name, pass)| {
                    entry(&format!("{stage}/{name}/bailouts"), "count", pass.bailouts.values().sum::<u64>().into())
                }));
            }
            entries.push(entry("unprocessed", "count", summary.unprocessed.len().into()));
            entries.extend(timings.map(|timings| entry("wall_time", "s", timings.wall_seconds.into())));
        }
    }
    Ok(entries.into())
}

pub(super) fn bencher(results: &Results) -> Result<Value, ResultsError> {
    let measures = |totals| gains(totals).map(|(name, gain)| (name.replace('_', "-"), json!({ "value": gain })));
    let mut benchmarks: Map<_, _> = scopes(results).map(|(name, totals)| (name, measures(totals).collect())).collect();
    if let Some(timings) = timings_if_uncached(results)? {
        benchmarks
            .insert("run".to_owned(), json!({ "megabytes-per-second": { "value": megabytes_a_second(&timings) } }));
    }
    Ok(benchmarks.into())
}

/// LNT refuses a metric that its suite lacks, so each gain is a test of its own with a `score`.
pub(super) fn lnt(results: &Results, options: &ExportOptions) -> Result<Value, ResultsError> {
    let mut tests = Vec::new();
    for (scope, totals) in scopes(results) {
        tests.extend(gains(totals).map(|(name, gain)| json!({ "name": format!("{scope}/{name}"), "score": gain })));
    }
    if let Some(timings) = timings_if_uncached(results)? {
        let steps = timings.seconds.iter().map(|(step, &seconds)| (step.as_str(), seconds));
        let times = [("wall", timings.wall_seconds)].into_iter().chain(steps);
        tests.extend(times.map(|(step, seconds)| json!({ "name": format!("time/{step}"), "compile_time": seconds })));
    }
    let summary = &results.summary;
    Ok(json!({
        "format_version": "2",
        "machine": { "name": options.machine.as_deref().unwrap_or("silmill") },
        "run": {
            "llvm_project_revision": options.order.clone().unwrap_or(results.written_at()?.to_string()),
            "silmill_version": summary.silmill_version,
            "config_hash": summary.config_hash,
            "corpus_hash": summary.corpus_hash,
        },
        "tests": tests,
    }))
}
