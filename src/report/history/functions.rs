//! Stores what happened to each function, but only when that differs from the run before.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use rusqlite::Connection;

use super::{GAIN_COLUMNS, Gains, HistoryError, gains_in, gains_of};
use crate::pipeline::Status;
use crate::report::{Place, Results, ResultsError};

/// The status of a function that an earlier run had and this one has not.
const GONE: &str = "gone";

/// Package, module, stage and symbol.
type Key = [String; 4];

fn key(place: &Place<'_>, symbol: &str) -> Key {
    [&*place.package, &place.module, &place.stage, symbol].map(str::to_owned)
}

#[derive(Default)]
struct Function {
    demangled: String,
    /// `None` if it is `ok`.
    problem: Option<String>,
    gains: Gains,
    /// For each pass: `applied`, `limited` and each bailout reason that occurred.
    outcomes: BTreeMap<String, BTreeMap<String, u32>>,
}

/// The columns of `function_results` that are compared.
#[derive(PartialEq)]
struct State {
    status: String,
    outcomes: String,
    gains: Gains,
}

impl State {
    fn idle(status: &str) -> Self {
        Self { status: status.to_owned(), outcomes: "{}".to_owned(), gains: Gains::default() }
    }

    fn distance(&self, other: &Self) -> u64 {
        self.gains.iter().zip(other.gains).map(|(ours, theirs)| ours.abs_diff(theirs)).sum()
    }
}

struct Change<'f> {
    key: &'f Key,
    demangled: &'f str,
    /// If the function has been stored before.
    id: Option<i64>,
    state: State,
    size: u64,
}

/// Every function of one run that counts in totals.
pub(super) struct FunctionResults(HashMap<Key, Function>);

impl FunctionResults {
    pub fn read(results: &Results) -> Result<Self, ResultsError> {
        let mut functions = HashMap::<Key, Function>::new();
        for row in results.functions()? {
            let row = row?;
            if row.cells.origin.counts_in_totals() {
                let function = functions.entry(key(&row.place, &row.cells.function)).or_default();
                function.gains.iter_mut().zip(gains_of(&row.metrics)).for_each(|(total, gain)| *total += gain);
                function.demangled = row.cells.demangled.0.into_owned();
                if &*row.cells.status != Status::Ok.name() {
                    function.problem = Some(row.cells.status.0.into_owned());
                }
            }
        }
        let mut count = |key: Key, pass: &str, outcome: &str, count: u32| {
            if let Some(function) = functions.get_mut(&key).filter(|_| count > 0) {
                *function.outcomes.entry(pass.to_owned()).or_default().entry(outcome.to_owned()).or_default() += count;
            }
        };
        for row in results.passes()? {
            let row = row?;
            for (outcome, number) in [("applied", row.cells.applied), ("limited", row.cells.limited)] {
                count(key(&row.place, &row.cells.function), &row.cells.pass, outcome, number);
            }
        }
        for row in results.bailouts()? {
            let row = row?;
            count(key(&row.place, &row.cells.function), &row.cells.pass, &row.cells.reason, 1);
        }
        Ok(Self(functions))
    }

    /// Returns how many functions differ from what is stored.
    pub fn store_changes(&self, connection: &Connection, run: i64) -> Result<usize, HistoryError> {
        let stored = current_states(connection)?;
        let mut changes = self.changes_from(&stored)?;
        changes.sort_by_key(|change| (&change.key[0], Reverse(change.size), change.key));

        let mut name = connection
            .prepare("INSERT INTO functions (package, module, stage, symbol, demangled) VALUES (?, ?, ?, ?, ?)")?;
        let mut close = connection
            .prepare("UPDATE function_results SET until_run = ? WHERE function_id = ? AND until_run IS NULL")?;
        let mut open = connection.prepare(&format!(
            "INSERT INTO function_results (function_id, since_run, change_rank, status, outcomes, {GAIN_COLUMNS})
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        ))?;
        for of_one_package in changes.chunk_by(|one, other| one.key[0] == other.key[0]) {
            for (rank, Change { key, demangled, id, state, .. }) in (1_i64..).zip(of_one_package) {
                let id = match *id {
                    Some(id) => close.execute((run, id)).map(|_| id)?,
                    None => name.insert((&key[0], &key[1], &key[2], &key[3], demangled))?,
                };
                let [a, b, c, d, e, f] = state.gains;
                open.execute((id, run, rank, &state.status, &state.outcomes, a, b, c, d, e, f))?;
            }
        }
        Ok(changes.len())
    }

    /// A function that no pass has ever had anything to say about is not stored.
    fn changes_from<'f>(&'f self, stored: &'f HashMap<Key, (i64, State)>) -> serde_json::Result<Vec<Change<'f>>> {
        let (untouched, mut changes) = (State::idle(Status::Ok.name()), Vec::new());
        let mut compare = |key, demangled, state: State| {
            let (id, before) = stored.get(key).map_or((None, &untouched), |(id, before)| (Some(*id), before));
            if state != *before {
                changes.push(Change { key, demangled, id, size: state.distance(before), state });
            }
        };
        for (key, function) in &self.0 {
            let status = function.problem.as_deref().unwrap_or(Status::Ok.name()).to_owned();
            let outcomes = serde_json::to_string(&function.outcomes)?;
            compare(key, &function.demangled, State { status, outcomes, gains: function.gains });
        }
        stored.keys().filter(|&key| !self.0.contains_key(key)).for_each(|key| compare(key, "", State::idle(GONE)));
        Ok(changes)
    }
}

fn current_states(connection: &Connection) -> rusqlite::Result<HashMap<Key, (i64, State)>> {
    let mut statement = connection.prepare(&format!(
        "SELECT package, module, stage, symbol, id, status, outcomes, {GAIN_COLUMNS}
         FROM function_results JOIN functions ON id = function_id WHERE until_run IS NULL"
    ))?;
    let rows = statement.query_map([], |row| {
        let state = State { status: row.get(5)?, outcomes: row.get(6)?, gains: gains_in(row, 7)? };
        Ok(([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?], (row.get(4)?, state)))
    })?;
    rows.collect()
}
