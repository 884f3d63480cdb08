//! Adds one run to the history, in one transaction.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::functions::FunctionResults;
use super::{GAIN_COLUMNS, History, HistoryError, ensure_schema, gains_of};
use crate::report::folder::{SUMMARY, TIMINGS};
use crate::report::rows::Sheet;
use crate::report::summary::short_hash;
use crate::report::{PackageSummary, PassTotals, Results, ResultsError, Summary};

/// What the user says of a run.
#[derive(Clone, Debug, Default)]
pub struct RunLabels {
    pub label: String,
    pub commit: String,
    /// By default, when the results were written.
    pub date: Option<String>,
    /// By default, what the dumps' manifests say.
    pub toolchain: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recorded {
    Added { id: i64, changed_functions: usize },
    AlreadyThere { id: i64 },
}

impl History {
    pub fn record(&mut self, results: &Results, labels: &RunLabels) -> Result<Recorded, HistoryError> {
        // Read first, so that other writers wait for the writing alone.
        let date = date(&self.connection, results, labels)?;
        let fingerprint = fingerprint(results, labels, &date)?;
        let (functions, input_hashes) = (FunctionResults::read(results)?, input_hashes(results)?);

        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        ensure_schema(&transaction)?;
        let earlier =
            transaction.query_row("SELECT id FROM runs WHERE fingerprint = ?", [&fingerprint], |row| row.get(0));
        if let Some(id) = earlier.optional()? {
            return Ok(Recorded::AlreadyThere { id });
        }
        let id = insert_run(&transaction, results, labels, &date, &fingerprint)?;
        insert_packages(&transaction, id, &results.summary, &input_hashes)?;
        insert_passes(&transaction, id, &results.summary)?;
        let changed_functions = functions.store_changes(&transaction, id)?;
        transaction.commit()?;
        Ok(Recorded::Added { id, changed_functions })
    }
}

fn date(connection: &Connection, results: &Results, labels: &RunLabels) -> Result<String, HistoryError> {
    let Some(given) = &labels.date else {
        let query = "SELECT strftime('%FT%TZ', ?, 'unixepoch')";
        return Ok(connection.query_row(query, [results.written_at()?.cast_signed()], |row| row.get(0))?);
    };
    // SQLite would also take a bare number, and carry 30 February into March.
    let query = "SELECT strftime('%FT%TZ', ?1) WHERE date(substr(?1, 1, 10)) = substr(?1, 1, 10)";
    let parsed: Option<Option<String>> = connection.query_row(query, [given], |row| row.get(0)).optional()?;
    parsed.flatten().ok_or_else(|| HistoryError::BadDate(given.clone()))
}

/// Tells runs apart. Two nights may have the same results, and then differ in the date if the
/// user gave one, or else in their timings. A folder's own date does not survive being copied.
fn fingerprint(results: &Results, labels: &RunLabels, date: &str) -> Result<String, ResultsError> {
    let mut hasher = blake3::Hasher::new();
    let given_date = labels.date.as_ref().map(|_| date);
    hasher
        .update(serde_json::json!([labels.label, labels.commit, labels.toolchain, given_date]).to_string().as_bytes());
    for name in [SUMMARY, Sheet::Functions.file_name()].into_iter().chain(given_date.is_none().then_some(TIMINGS)) {
        let path = results.path.join(name);
        File::open(&path).and_then(|file| hasher.update_reader(file)).map_err(ResultsError::io(&path))?;
    }
    Ok(short_hash(&hasher.finalize()))
}

/// A hash of the SIL of each package and stage, which tells a change of input from one of ours.
fn input_hashes(results: &Results) -> Result<BTreeMap<(String, String), blake3::Hasher>, ResultsError> {
    let mut hashers = BTreeMap::<_, blake3::Hasher>::new();
    for row in results.modules()? {
        let row = row?;
        let key = (row.place.package.to_string(), row.place.stage.to_string());
        hashers.entry(key).or_default().update(row.cells.hash.as_bytes());
    }
    Ok(hashers)
}

fn toolchains(summary: &Summary) -> String {
    let named = summary.packages.values().filter_map(|package| package.manifest.as_ref()?["toolchain"].as_str());
    Vec::from_iter(named.collect::<BTreeSet<_>>()).join(", ")
}

fn insert_run(
    connection: &Connection,
    results: &Results,
    labels: &RunLabels,
    date: &str,
    fingerprint: &str,
) -> Result<i64, HistoryError> {
    let (summary, timings) = (&results.summary, results.timings()?);
    let mut statement = connection.prepare(
        "INSERT INTO runs (fingerprint, label, date, commit_id, toolchain, silmill_version, config, config_hash,
                           corpus_hash, unprocessed, bytes, wall_seconds, threads, cached_modules)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    Ok(statement.insert(params![
        fingerprint,
        labels.label,
        date,
        labels.commit,
        labels.toolchain.clone().unwrap_or_else(|| toolchains(summary)),
        summary.silmill_version,
        serde_json::to_string(&summary.config)?,
        summary.config_hash,
        summary.corpus_hash,
        summary.unprocessed.len() as i64,
        timings.bytes.cast_signed(),
        timings.wall_seconds,
        timings.threads as i64,
        timings.modules_from_cache.cast_signed(),
    ])?)
}

fn insert_packages(
    connection: &Connection,
    run: i64,
    summary: &Summary,
    input_hashes: &BTreeMap<(String, String), blake3::Hasher>,
) -> Result<(), HistoryError> {
    let mut totals_statement = connection.prepare(&format!(
        "INSERT INTO package_totals (run_id, package, stage, input_hash, functions, instructions, copies, {GAIN_COLUMNS})
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    ))?;
    let mut pass_statement = connection.prepare("INSERT INTO package_passes VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (package, PackageSummary { stages, .. }) in &summary.packages {
        for (stage, totals) in stages {
            let hasher = input_hashes.get(&(package.clone(), stage.clone()));
            let hash = hasher.map(|hasher| short_hash(&hasher.finalize())).unwrap_or_default();
            let (functions, [a, b, c, d, e, f]) = (totals.functions.cast_signed(), gains_of(&totals.metrics));
            let (instructions, copies) = (totals.instructions, totals.copies);
            totals_statement.execute((run, package, stage, hash, functions, instructions, copies, a, b, c, d, e, f))?;
            for (name, pass) in &totals.passes {
                let (candidates, applied, limited, bailouts) = pass_columns(pass)?;
                pass_statement.execute((run, package, stage, name, candidates, applied, limited, bailouts))?;
            }
        }
    }
    Ok(())
}

fn insert_passes(connection: &Connection, run: i64, summary: &Summary) -> Result<(), HistoryError> {
    let mut pass_statement = connection.prepare("INSERT INTO pass_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    let mut reason_statement = connection.prepare("INSERT OR IGNORE INTO missing_information VALUES (?, ?)")?;
    for (stage, totals) in &summary.stages {
        for (name, pass) in &totals.passes {
            let position = totals.pipeline.iter().take_while(|&earlier| earlier != name).count() as i64 + 1;
            let (candidates, applied, limited, bailouts) = pass_columns(pass)?;
            pass_statement.execute((run, stage, name, position, candidates, applied, limited, bailouts))?;
            pass.missing_information
                .keys()
                .try_for_each(|reason| reason_statement.execute((name, reason)).map(drop))?;
        }
    }
    Ok(())
}

fn pass_columns(pass: &PassTotals) -> serde_json::Result<(i64, i64, i64, String)> {
    let [candidates, applied, limited] = [pass.candidates, pass.applied, pass.limited].map(u64::cast_signed);
    Ok((candidates, applied, limited, serde_json::to_string(&pass.bailouts)?))
}
