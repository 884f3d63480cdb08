//! Reads a results folder back.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::cells::Cells;
use super::folder::{SUMMARY, TIMINGS};
use super::rows::Sheet;
use super::{
    BailoutCells, FunctionCells, Metrics, ModuleCells, PassCells, Place, ResultsError, Row, SCHEMA_VERSION, Summary,
    TimingRecord,
};

/// A results folder. Its rows are read as they are asked for, sorted by package and file.
#[derive(Debug)]
pub struct Results {
    pub path: PathBuf,
    pub summary: Summary,
}

/// What the summaries of all versions share.
#[derive(serde::Deserialize)]
struct Versioned {
    schema_version: u64,
}

/// The rows of one CSV file.
pub trait Rows<Own>: Iterator<Item = Result<Row<Own>, ResultsError>> + Send {}

impl<Own, I: Iterator<Item = Result<Row<Own>, ResultsError>> + Send> Rows<Own> for I {}

impl Results {
    /// Whether `path` looks like a results folder.
    pub fn is_at(path: &Path) -> bool {
        path.join(SUMMARY).is_file()
    }

    pub fn open(path: &Path) -> Result<Self, ResultsError> {
        if !Self::is_at(path) {
            path.metadata().map_err(ResultsError::io(path))?;
            return Err(ResultsError::NotResults(path.to_owned()));
        }
        let file = path.join(SUMMARY);
        let Versioned { schema_version: found } = read_json(&file)?;
        if found > u64::from(SCHEMA_VERSION) {
            return Err(ResultsError::TooNew { path: path.to_owned(), found });
        }
        Ok(Self { path: path.to_owned(), summary: read_json(&file)? })
    }

    /// When the run ended, in seconds since 1970.
    pub fn written_at(&self) -> Result<u64, ResultsError> {
        let file = self.path.join(SUMMARY);
        let modified = file.metadata().and_then(|metadata| metadata.modified()).map_err(ResultsError::io(&file))?;
        Ok(modified.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_secs())
    }

    pub fn timings(&self) -> Result<TimingRecord, ResultsError> {
        read_json(&self.path.join(TIMINGS))
    }

    pub fn modules(&self) -> Result<impl Rows<ModuleCells> + use<>, ResultsError> {
        read_rows(&self.path, Sheet::Modules)
    }

    pub fn functions(&self) -> Result<impl Rows<FunctionCells<'static>> + use<>, ResultsError> {
        read_rows(&self.path, Sheet::Functions)
    }

    pub fn passes(&self) -> Result<impl Rows<PassCells<'static>> + use<>, ResultsError> {
        read_rows(&self.path, Sheet::Passes)
    }

    /// Their metrics are all zero.
    pub fn bailouts(&self) -> Result<impl Rows<BailoutCells<'static>> + use<>, ResultsError> {
        read_rows(&self.path, Sheet::Bailouts)
    }
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T, ResultsError> {
    serde_json::from_slice(&fs::read(file).map_err(ResultsError::io(file))?).map_err(ResultsError::malformed(file))
}

pub(super) fn open_sheet(folder: &Path, sheet: Sheet) -> Result<csv::Reader<fs::File>, ResultsError> {
    let file = folder.join(sheet.file_name());
    csv::ReaderBuilder::new().buffer_capacity(1 << 16).from_path(&file).map_err(ResultsError::malformed(&file))
}

pub(super) fn read_rows<Own: Cells>(folder: &Path, sheet: Sheet) -> Result<impl Rows<Own> + use<Own>, ResultsError> {
    let file = folder.join(sheet.file_name());
    let mut reader = open_sheet(folder, sheet)?;
    let header = reader.headers().map_err(ResultsError::malformed(&file))?;
    let [place, own, metrics] = [Place::COLUMNS, Own::COLUMNS, Metrics::COLUMNS]
        .map(|columns| Vec::from_iter(columns.iter().map(|&(name, _)| header.iter().position(|found| found == name))));
    let mut required = Place::COLUMNS.iter().chain(Own::COLUMNS).zip(place.iter().chain(&own));
    if let Some(((name, _), _)) = required.find(|(_, position)| position.is_none()) {
        return Err(ResultsError::malformed(&file)(format!("it has no column `{name}`")));
    }
    let mut record = csv::StringRecord::new();
    let mut next_row = move || {
        if !reader.read_record(&mut record).map_err(|error| error.to_string())? {
            return Ok(None);
        }
        Ok(Some(Row {
            place: read_cells(&record, &place)?,
            cells: read_cells(&record, &own)?,
            metrics: read_cells(&record, &metrics)?,
        }))
    };
    let malformed = ResultsError::malformed::<String>(&file);
    Ok(std::iter::from_fn(move || next_row().map_err(&malformed).transpose()))
}

fn read_cells<C: Cells>(record: &csv::StringRecord, positions: &[Option<usize>]) -> Result<C, String> {
    C::read(positions.iter().map(|&position| record.get(position?))).map_err(|column| {
        format!(
            "line {}: the cell does not fit the column `{column}`",
            record.position().map_or(0, csv::Position::line)
        )
    })
}
