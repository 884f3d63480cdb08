//! The history of runs: one SQLite file, which `record` adds to and the dashboard reads.

mod functions;
mod record;

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Row};

pub use record::{Recorded, RunLabels};

use super::{Metrics, ResultsError};

/// SQLite's `user_version`.
const SCHEMA_VERSION: i64 = 1;
/// SQLite's `application_id`: "silm".
const APPLICATION_ID: i64 = 0x7369_6c6d;
/// How long to wait for another writer.
const PATIENCE: Duration = Duration::from_mins(30);

/// The metrics that have columns, in the order of [`Gains`].
pub(super) const GAIN_COLUMNS: &str =
    "copies_removed, destroys_moved, boxes_promoted, retains_removed, releases_removed, releases_moved";

pub(super) type Gains = [i64; 6];

fn gains_of(of: &Metrics) -> Gains {
    [
        of.copies_removed,
        of.destroys_moved,
        of.boxes_promoted,
        of.retains_removed,
        of.releases_removed,
        of.releases_moved,
    ]
}

/// Reads [`GAIN_COLUMNS`], which start at column `first`.
pub(super) fn gains_in(row: &Row<'_>, first: usize) -> rusqlite::Result<Gains> {
    let mut gains = Gains::default();
    for (offset, gain) in gains.iter_mut().enumerate() {
        *gain = row.get(first + offset)?;
    }
    Ok(gains)
}

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Results(#[from] ResultsError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it is a database of some other program: name another file with --history")]
    Foreign,
    #[error("it has schema version {0}, and this silmill knows version {SCHEMA_VERSION}: use a newer silmill")]
    TooNew(i64),
    #[error("it holds no runs{0}: add one with `silmill record DIR`")]
    NoRuns(String),
    #[error("--date {0}: expected a date such as 2026-03-01 or 2026-03-01T04:00:00Z")]
    BadDate(String),
}

pub struct History {
    pub(super) connection: Connection,
}

impl History {
    /// Opens the file, which is made if there is none.
    pub fn open_or_create(path: &Path) -> Result<Self, HistoryError> {
        Self::open_with(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)
    }

    /// Opens a file that has runs in it.
    pub fn open(path: &Path) -> Result<Self, HistoryError> {
        // Even a reader may have to write, to undo what a killed writer began.
        let history = path.exists().then(|| Self::open_with(path, OpenFlags::SQLITE_OPEN_READ_WRITE)).transpose()?;
        match history {
            Some(history) if has_schema(&history.connection)? => Ok(history),
            _ => Err(HistoryError::NoRuns(String::new())),
        }
    }

    pub(super) fn in_memory() -> Result<Self, HistoryError> {
        Ok(Self { connection: Connection::open_in_memory()? })
    }

    fn open_with(path: &Path, flags: OpenFlags) -> Result<Self, HistoryError> {
        // SQLite gives some bare names, such as `:memory:`, a meaning.
        let connection = Connection::open_with_flags(Path::new(".").join(path), flags)?;
        connection.busy_timeout(PATIENCE)?;
        Ok(Self { connection })
    }
}

/// False for an empty database. Any that is neither empty nor ours is an error.
fn has_schema(connection: &Connection) -> Result<bool, HistoryError> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match connection.query_row(query, [], |row| <(i64, i64, i64)>::try_from(row))? {
        (0, 0, 0) => Ok(false),
        (APPLICATION_ID, SCHEMA_VERSION, _) => Ok(true),
        (APPLICATION_ID, version, _) if version > SCHEMA_VERSION => Err(HistoryError::TooNew(version)),
        _ => Err(HistoryError::Foreign),
    }
}

fn ensure_schema(connection: &Connection) -> Result<(), HistoryError> {
    if !has_schema(connection)? {
        connection.execute_batch(include_str!("schema.sql"))?;
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        connection.pragma_update(None, "user_version", SCHEMA_VERSION)?;
    }
    Ok(())
}
