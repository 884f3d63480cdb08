//! A results folder in the formats of other tools.

mod benchmarks;
mod compiler;
mod parquet;
mod prometheus;

use std::io::{self, Write};

use super::{Metric, Results, ResultsError, StageTotals};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// JSON for github-action-benchmark
    GithubBenchmark,
    /// Bencher Metric Format
    Bencher,
    /// An LNT report for the default `nts` suite
    Lnt,
    /// The CSV of Swift's optimizer counters
    SilStats,
    /// LLVM optimization remarks, as YAML
    Remarks,
    /// One of the CSV files, with types
    Parquet,
    /// Prometheus's text format
    Prometheus,
}

/// Which way is better. github-action-benchmark takes one file for each.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Direction {
    #[default]
    Bigger,
    Smaller,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Table {
    Modules,
    #[default]
    Functions,
    Passes,
    Bailouts,
}

/// Each concerns one format.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    pub direction: Direction,
    pub table: Table,
    /// LNT's machine and order.
    pub machine: Option<String>,
    pub order: Option<String>,
}

/// A fault in `results` is an error of kind `Other`, which names the file.
pub fn export(results: &Results, format: Format, options: &ExportOptions, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::GithubBenchmark => write_json(&benchmarks::github(results, options.direction)?, out),
        Format::Bencher => write_json(&benchmarks::bencher(results)?, out),
        Format::Lnt => write_json(&benchmarks::lnt(results, options)?, out),
        Format::SilStats => compiler::sil_stats(results, out),
        Format::Remarks => compiler::remarks(results, out),
        Format::Parquet => out.write_all(&parquet::encode(results, options.table)?),
        Format::Prometheus => prometheus::write(results, out),
    }
}

impl From<ResultsError> for io::Error {
    fn from(error: ResultsError) -> Self {
        Self::other(error)
    }
}

fn write_json(value: &serde_json::Value, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// The major metrics by name. Zeros are there too, so that a fall to zero is not a missing point.
fn gains(totals: &StageTotals) -> impl Iterator<Item = (&'static str, i64)> {
    Metric::major().iter().map(|metric| (metric.name, (metric.of)(&totals.metrics)))
}

/// Package, stage and totals.
fn packages(results: &Results) -> impl Iterator<Item = (&str, &str, &StageTotals)> {
    let packages = results.summary.packages.iter();
    packages.flat_map(|(name, package)| package.stages.iter().map(move |(stage, totals)| (&**name, &**stage, totals)))
}
