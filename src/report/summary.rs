//! `summary.json` and `timings.json`. The summary of a corpus is the sum of those of its files.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Metrics;
use crate::pipeline::{Pipeline, Status};
use crate::syntax::Diagnostic;

/// The version of the results folder's format.
pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub schema_version: u32,
    pub silmill_version: String,
    /// Every key of the resolved config, and `limit` and `only` if they were given.
    pub config: BTreeMap<String, String>,
    pub config_hash: String,
    /// Of the names and the decompressed contents of the files.
    pub corpus_hash: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<ShardRecord>,
    pub files: u64,
    /// How many functions ended in each status, those of other modules included.
    pub statuses: BTreeMap<String, u64>,
    pub unknown_opcodes: BTreeMap<String, u64>,
    pub stages: BTreeMap<String, StageTotals>,
    pub packages: BTreeMap<String, PackageSummary>,
    /// Each file and function that was not processed.
    pub unprocessed: Vec<ProblemRecord>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardRecord {
    pub index: u32,
    pub count: u32,
    /// A hash of the names and sizes of all shards' files, if this machine had the others' too.
    pub listing_hash: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PackageSummary {
    /// What `silmill dump` recorded, if it made the dumps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<serde_json::Value>,
    pub stages: BTreeMap<String, StageTotals>,
}

/// Totals over the functions of one stage that count in totals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StageTotals {
    pub modules: u64,
    pub functions: u64,
    pub functions_changed: u64,
    /// Before the passes, as is `copies`.
    pub instructions: i64,
    pub copies: i64,
    #[serde(flatten)]
    pub metrics: Metrics,
    /// The passes that ran, in order of first appearance in the pipeline.
    pub pipeline: Vec<String>,
    /// Passes that the config lists but that have nothing to do at this stage.
    pub skipped: Vec<String>,
    pub passes: BTreeMap<String, PassTotals>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PassTotals {
    pub candidates: u64,
    pub applied: u64,
    pub limited: u64,
    /// The reasons that occurred.
    pub bailouts: BTreeMap<String, u64>,
    /// The part of `bailouts` that comes from what the dump does not reveal.
    pub missing_information: BTreeMap<String, u64>,
    #[serde(flatten)]
    pub metrics: Metrics,
    pub counters: BTreeMap<String, i64>,
}

/// A file or function that was not processed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProblemRecord {
    pub package: String,
    pub file: String,
    /// `None` if the whole file is meant.
    pub function: Option<String>,
    pub status: String,
    /// The pass at fault.
    pub pass: Option<String>,
    pub message: String,
    pub line: usize,
    pub column: usize,
    pub excerpt: String,
    pub excerpt_offset: usize,
}

impl ProblemRecord {
    /// The problem as a compiler would print it, for a file at `path`.
    pub fn render(&self, path: &str, in_color: bool) -> String {
        let Some(function) = &self.function else { return format!("error: {path}: {}", self.message) };
        let message = match &self.pass {
            Some(pass) => format!("{pass} on @{function} {}; the function was rolled back", self.message),
            None if function.is_empty() => self.message.clone(),
            None => format!("in @{function}: {}", self.message),
        };
        let Self { line, column, excerpt_offset, .. } = *self;
        Diagnostic { message, line, column, excerpt: self.excerpt.clone(), excerpt_offset }.render(path, in_color)
    }
}

/// `timings.json`: the only file of a results folder that differs between runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TimingRecord {
    pub wall_seconds: f64,
    pub threads: usize,
    /// The size of the SIL after decompression.
    pub bytes: u64,
    pub modules_from_cache: u64,
    /// Processor seconds of `parse`, `verify`, `print` and each pass, summed over threads.
    pub seconds: BTreeMap<String, f64>,
}

impl Summary {
    /// The summary of no files under `pipeline`.
    pub fn new(pipeline: &Pipeline) -> Self {
        let config = pipeline.keys();
        let mut hasher = blake3::Hasher::new();
        for (key, value) in &config {
            hasher.update(format!("{key}={value}\n").as_bytes());
        }
        Self {
            schema_version: SCHEMA_VERSION,
            silmill_version: env!("CARGO_PKG_VERSION").to_owned(),
            config,
            config_hash: short_hash(&hasher.finalize()),
            statuses: Status::ALL.iter().map(|status| (status.name().to_owned(), 0)).collect(),
            ..Self::default()
        }
    }

    /// Adds the counts of `part`, which covers other files under the same config.
    pub fn absorb(&mut self, part: Self) {
        self.files += part.files;
        add_all(&mut self.statuses, part.statuses);
        add_all(&mut self.unknown_opcodes, part.unknown_opcodes);
        add_all(&mut self.stages, part.stages);
        add_all(&mut self.packages, part.packages);
        self.unprocessed.extend(part.unprocessed);
        self.warnings.extend(part.warnings);
    }

    /// The gravest status of any function, with a file that was not processed as a parse error.
    pub fn worst_status(&self) -> Status {
        let has_any = |status: &Status| self.statuses.get(status.name()).is_some_and(|&count| count > 0);
        let of_files = if self.unprocessed.is_empty() { Status::Ok } else { Status::ParseError };
        Status::ALL.into_iter().filter(has_any).fold(of_files, Status::max)
    }
}

impl AddAssign for PackageSummary {
    fn add_assign(&mut self, other: Self) {
        self.manifest = self.manifest.take().or(other.manifest);
        add_all(&mut self.stages, other.stages);
    }
}

impl AddAssign for StageTotals {
    fn add_assign(&mut self, other: Self) {
        self.modules += other.modules;
        self.functions += other.functions;
        self.functions_changed += other.functions_changed;
        self.instructions += other.instructions;
        self.copies += other.copies;
        self.metrics += other.metrics;
        (self.pipeline, self.skipped) = (other.pipeline, other.skipped);
        add_all(&mut self.passes, other.passes);
    }
}

impl AddAssign for PassTotals {
    fn add_assign(&mut self, other: Self) {
        self.candidates += other.candidates;
        self.applied += other.applied;
        self.limited += other.limited;
        self.metrics += other.metrics;
        add_all(&mut self.bailouts, other.bailouts);
        add_all(&mut self.missing_information, other.missing_information);
        add_all(&mut self.counters, other.counters);
    }
}

impl AddAssign for TimingRecord {
    fn add_assign(&mut self, other: Self) {
        self.wall_seconds += other.wall_seconds;
        self.threads = self.threads.max(other.threads);
        self.bytes += other.bytes;
        self.modules_from_cache += other.modules_from_cache;
        add_all(&mut self.seconds, other.seconds);
    }
}

fn add_all<T: AddAssign>(totals: &mut BTreeMap<String, T>, parts: BTreeMap<String, T>) {
    for (key, part) in parts {
        match totals.entry(key) {
            Entry::Vacant(slot) => drop(slot.insert(part)),
            Entry::Occupied(mut total) => *total.get_mut() += part,
        }
    }
}

/// Adds `amount` under `key`, copying the key only when it is new.
pub(super) fn tally<T: AddAssign>(totals: &mut BTreeMap<String, T>, key: &str, amount: T) {
    match totals.get_mut(key) {
        Some(total) => *total += amount,
        None => drop(totals.insert(key.to_owned(), amount)),
    }
}

/// The first 128 bits, in hexadecimal.
pub(super) fn short_hash(hash: &blake3::Hash) -> String {
    hash.to_hex()[..32].to_owned()
}
