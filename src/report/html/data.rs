//! Reads from the history what a page shows. `assets/model.js` is the other side of this format.
//!
//! Totals of packages and passes are there for every run. Passes by package, and functions, share
//! what is left of [`PAGE_DATA_BYTES`], newest and largest first.

use std::collections::{BTreeMap, HashMap};

use rusqlite::Connection;
use serde::Serialize;

use super::examples::Example;
use super::functions::{self, PageFunction};
use super::series::{Numbering, SeriesTable, page_bytes};
use crate::pipeline::Registry;
use crate::report::history::{GAIN_COLUMNS, gains_in};
use crate::report::{History, HistoryError};

/// With the scripts, this keeps a page under 5 MB.
const PAGE_DATA_BYTES: usize = 4_400_000;

/// Which runs a page shows.
pub struct Selection {
    pub label: Option<String>,
    /// How many of the newest.
    pub last: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageData {
    metrics: Vec<&'static str>,
    /// Oldest first.
    runs: Vec<Run>,
    configs: Vec<serde_json::Value>,
    toolchains: Vec<String>,
    /// By package and stage: a number for its input, its functions, and its gains.
    packages: SeriesTable,
    /// By stage and pass: its position, `applied`, `limited`, then a reason's number and its count, in pairs.
    passes: SeriesTable,
    /// As `passes`, by package too, for the newest `detailed_runs`.
    package_passes: SeriesTable,
    detailed_runs: usize,
    reasons: Vec<String>,
    /// Pass and reason.
    missing_information: Vec<(String, String)>,
    /// By `PASS` and by `PASS/REASON`.
    help: BTreeMap<String, &'static str>,
    functions: Vec<PageFunction>,
    pub examples: Vec<Example>,
}

#[derive(Serialize)]
struct Run {
    id: i64,
    label: String,
    date: String,
    commit: String,
    version: String,
    toolchain: i64,
    config: i64,
    corpus: i64,
    unprocessed: i64,
    threads: i64,
    /// Megabytes a second. A run that drew on the cache has none.
    throughput: Option<f64>,
}

impl PageData {
    pub fn read(history: &History, selection: &Selection, registry: &Registry) -> Result<Self, HistoryError> {
        // One snapshot, though another process may be recording.
        let connection = history.connection.unchecked_transaction()?;
        let (mut configs, mut toolchains, mut reasons) = <(Numbering, Numbering, Numbering)>::default();
        let runs = read_runs(&connection, selection, &mut configs, &mut toolchains)?;
        let newest_first: Vec<_> = runs.iter().rev().map(|run| run.id).collect();

        let packages = read_packages(&connection, &newest_first)?;
        let (passes, _) = read_passes(&connection, CORPUS_PASSES, &newest_first, usize::MAX, &mut reasons)?;
        let room = PAGE_DATA_BYTES.saturating_sub(page_bytes(&runs) + packages.bytes + passes.bytes);
        let (package_passes, detailed_runs) =
            read_passes(&connection, PACKAGE_PASSES, &newest_first, room / 2, &mut reasons)?;
        let functions = functions::choose(&connection, &newest_first, room.saturating_sub(package_passes.bytes))?;

        let mut missing = connection.prepare("SELECT pass, reason FROM missing_information")?;
        let missing_information = missing.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
        let configs = configs.into_list();
        Ok(Self {
            metrics: GAIN_COLUMNS.split(", ").collect(),
            runs,
            configs: configs.iter().map(|config| serde_json::from_str(config)).collect::<Result<_, _>>()?,
            toolchains: toolchains.into_list(),
            packages,
            passes,
            package_passes,
            detailed_runs,
            reasons: reasons.into_list(),
            missing_information,
            help: help(registry),
            functions,
            examples: Vec::new(),
        })
    }
}

fn read_runs(
    connection: &Connection,
    selection: &Selection,
    configs: &mut Numbering,
    toolchains: &mut Numbering,
) -> Result<Vec<Run>, HistoryError> {
    let mut statement = connection.prepare(
        "SELECT id, label, date, commit_id, silmill_version, toolchain, config, corpus_hash, unprocessed, threads,
                iif(cached_modules = 0, round(bytes / wall_seconds / 1e6, 2), NULL)
         FROM runs WHERE ?1 IS NULL OR label = ?1 ORDER BY date DESC, id DESC LIMIT ?2",
    )?;
    let mut corpora = Numbering::default();
    let rows = statement.query_map((&selection.label, selection.last), |row| {
        Ok(Run {
            id: row.get(0)?,
            label: row.get(1)?,
            date: row.get(2)?,
            commit: row.get(3)?,
            version: row.get(4)?,
            toolchain: toolchains.of(&row.get::<_, String>(5)?),
            config: configs.of(&row.get::<_, String>(6)?),
            corpus: corpora.of(&row.get::<_, String>(7)?),
            unprocessed: row.get(8)?,
            threads: row.get(9)?,
            throughput: row.get(10)?,
        })
    })?;
    let mut runs = rows.collect::<Result<Vec<_>, _>>()?;
    if runs.is_empty() {
        let which = selection.label.as_ref().map(|label| format!(" with the label {label:?}"));
        return Err(HistoryError::NoRuns(which.unwrap_or_default()));
    }
    runs.reverse();
    Ok(runs)
}

fn read_packages(connection: &Connection, runs: &[i64]) -> rusqlite::Result<SeriesTable> {
    let mut statement = connection.prepare(&format!(
        "SELECT package, stage, input_hash, functions, {GAIN_COLUMNS} FROM package_totals WHERE run_id = ?"
    ))?;
    let (mut table, mut inputs) = (SeriesTable::default(), HashMap::<_, Numbering>::new());
    for (age, run) in runs.iter().enumerate() {
        let mut rows = statement.query([run])?;
        while let Some(row) = rows.next()? {
            let key = vec![row.get(0)?, row.get(1)?];
            let input = inputs.entry(key.clone()).or_default().of(&row.get::<_, String>(2)?);
            table.push(key, age, [input, row.get(3)?].into_iter().chain(gains_in(row, 4)?).collect());
        }
    }
    Ok(table)
}

/// The columns after the first four are the key.
const CORPUS_PASSES: &str =
    "SELECT position, applied, limited, bailouts, stage, pass FROM pass_totals WHERE run_id = ?";
const PACKAGE_PASSES: &str =
    "SELECT 0, applied, limited, bailouts, package, stage, pass FROM package_passes WHERE run_id = ?";

/// Reads the newest run, and then more until `room` is full. Returns how many.
fn read_passes(
    connection: &Connection,
    query: &str,
    runs: &[i64],
    room: usize,
    reasons: &mut Numbering,
) -> Result<(SeriesTable, usize), HistoryError> {
    let (mut statement, mut table) = (connection.prepare(query)?, SeriesTable::default());
    let key_columns = 4..statement.column_count();
    for (age, run) in runs.iter().enumerate() {
        let mut rows = statement.query([run])?;
        while let Some(row) = rows.next()? {
            let bailouts: BTreeMap<String, i64> = serde_json::from_str(&row.get::<_, String>(3)?)?;
            let mut numbers = vec![row.get(0)?, row.get(1)?, row.get(2)?];
            numbers.extend(bailouts.iter().flat_map(|(reason, &count)| [reasons.of(reason), count]));
            table.push(key_columns.clone().map(|column| row.get(column)).collect::<Result<_, _>>()?, age, numbers);
        }
        if table.bytes > room {
            return Ok((table, age + 1));
        }
    }
    Ok((table, runs.len()))
}

fn help(registry: &Registry) -> BTreeMap<String, &'static str> {
    let mut help = BTreeMap::new();
    for pass in registry.passes() {
        let name = pass.info().name;
        help.insert(name.to_owned(), pass.info().summary);
        help.extend(pass.reasons().iter().map(|reason| (format!("{name}/{}", reason.name), reason.help)));
    }
    help
}
