//! Chooses the functions that a page has room for.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use rusqlite::Connection;
use serde::Serialize;

use super::series::page_bytes;
use crate::report::HistoryError;
use crate::report::history::{GAIN_COLUMNS, Gains, gains_in};

#[derive(Serialize)]
pub(super) struct PageFunction {
    /// Package, module, stage, symbol and demangled name.
    names: [String; 5],
    /// Before this run, no pass had a candidate in it.
    first: i64,
    /// Some of its rows of `function_results`. The page claims nothing of the runs between them.
    states: Vec<State>,
}

/// `since_run`, `until_run`, status, gains and outcomes.
#[derive(Serialize)]
struct State(i64, Option<i64>, String, Gains, serde_json::Value);

/// `runs` are newest first. The last run's changes get the first claim on `room`, then the busiest
/// functions of each package, then the changes of earlier runs in equal shares.
pub(super) fn choose(connection: &Connection, runs: &[i64], room: usize) -> Result<Vec<PageFunction>, HistoryError> {
    let mut chooser = Chooser { connection, chosen: BTreeMap::new(), bytes: 0 };
    let mut pairs = runs.windows(2);
    if let Some(pair) = pairs.next() {
        chooser.add_changes(pair[1], pair[0], room * 2 / 5)?;
    }
    chooser.add_busiest(runs[0], if pairs.len() == 0 { room } else { chooser.bytes + room / 4 })?;
    while let Some(pair) = pairs.next() {
        let share = room.saturating_sub(chooser.bytes) / (pairs.len() + 1);
        chooser.add_changes(pair[1], pair[0], chooser.bytes + share)?;
    }
    Ok(chooser.chosen.into_values().collect())
}

struct Chooser<'c> {
    connection: &'c Connection,
    chosen: BTreeMap<i64, PageFunction>,
    bytes: usize,
}

impl Chooser<'_> {
    /// Adds the functions that changed from run `old` to run `new`, until the page has `limit` bytes.
    /// Packages take turns, so that a large one hides no change in a small one.
    fn add_changes(&mut self, old: i64, new: i64, limit: usize) -> Result<(), HistoryError> {
        // Runs that the page leaves out may have been recorded between the two.
        let connection = self.connection;
        let mut between = connection.prepare_cached("SELECT id FROM runs WHERE id > ? AND id <= ? ORDER BY id DESC")?;
        let mut changed = connection
            .prepare_cached("SELECT function_id FROM function_results WHERE since_run = ? ORDER BY change_rank")?;
        for run in between.query_map((old.min(new), old.max(new)), |row| row.get::<_, i64>(0))? {
            for function in changed.query_map([run?], |row| row.get(0))? {
                if self.bytes >= limit {
                    return Ok(());
                }
                let function = function?;
                self.add(function, old)?;
                self.add(function, new)?;
            }
        }
        Ok(())
    }

    /// Adds those with the most candidates in `run`, packages taking turns.
    fn add_busiest(&mut self, run: i64, limit: usize) -> Result<(), HistoryError> {
        let connection = self.connection;
        let mut statement = connection.prepare(
            "SELECT id, package, stage, status = 'ok', outcomes FROM function_results JOIN functions ON id = function_id
             WHERE since_run <= ?1 AND coalesce(until_run > ?1, true) AND status != 'gone'",
        )?;
        let mut groups = HashMap::<(String, String), Vec<(bool, i64, i64)>>::new();
        for row in statement.query_map([run], |row| <(i64, String, String, bool, String)>::try_from(row))? {
            let (id, package, stage, is_ok, outcomes) = row?;
            let outcomes: BTreeMap<&str, BTreeMap<&str, i64>> = serde_json::from_str(&outcomes)?;
            let candidates: i64 = outcomes.values().flat_map(BTreeMap::values).sum();
            groups.entry((package, stage)).or_default().push((is_ok, -candidates, id));
        }
        groups.values_mut().for_each(|group| group.sort_unstable());
        let mut turns: Vec<_> = groups.values().flat_map(|group| group.iter().enumerate()).collect();
        turns.sort_unstable();
        for (_, &(_, _, function)) in turns {
            if self.bytes < limit {
                self.add(function, run)?;
            }
        }
        Ok(())
    }

    /// Adds the state that `function` had in `run`.
    fn add(&mut self, function: i64, run: i64) -> Result<(), HistoryError> {
        let entry = match self.chosen.entry(function) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let named = read_names(self.connection, function)?;
                self.bytes += page_bytes(&named);
                entry.insert(named)
            }
        };
        if run < entry.first || entry.states.iter().any(|state| state.0 <= run && state.1.is_none_or(|end| run < end)) {
            return Ok(());
        }
        let mut statement = self.connection.prepare_cached(&format!(
            "SELECT since_run, until_run, status, outcomes, {GAIN_COLUMNS} FROM function_results
             WHERE function_id = ? AND since_run <= ? ORDER BY since_run DESC LIMIT 1"
        ))?;
        let (since, until, status, outcomes, gains): (_, _, _, String, _) = statement
            .query_row((function, run), |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, gains_in(row, 4)?))
            })?;
        let state = State(since, until, status, gains, serde_json::from_str(&outcomes)?);
        self.bytes += page_bytes(&state);
        entry.states.push(state);
        Ok(())
    }
}

fn read_names(connection: &Connection, function: i64) -> rusqlite::Result<PageFunction> {
    let mut statement = connection.prepare_cached(
        "SELECT package, module, stage, symbol, demangled, (SELECT min(since_run) FROM function_results WHERE function_id = id)
         FROM functions WHERE id = ?",
    )?;
    statement.query_row([function], |row| {
        let names = [row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?];
        Ok(PageFunction { names, first: row.get(5)?, states: Vec::new() })
    })
}
