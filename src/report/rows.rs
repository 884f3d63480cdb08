//! The rows of the four CSV files. Each is a [`Place`], its own cells and, but for bailouts, [`Metrics`].

use serde::{Deserialize, Serialize};

use super::{Metrics, Text};
use crate::ir::{Header, Linkage};

/// A row as it is read back.
#[derive(Clone, Debug)]
pub struct Row<Cells> {
    pub place: Place<'static>,
    pub cells: Cells,
    pub metrics: Metrics,
}

/// The file that a row is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place<'t> {
    pub package: Text<'t>,
    pub module: Text<'t>,
    pub file: Text<'t>,
    /// Empty for a file that could not be read.
    pub stage: Text<'t>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    #[default]
    Ok,
    /// A whole dump of a module that defines no function.
    Empty,
    /// It holds no SIL.
    NoSil,
    Unreadable,
}

/// A row of `modules.csv`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModuleCells {
    pub status: FileStatus,
    /// After decompression, as is `hash`.
    pub bytes: u64,
    pub hash: String,
    /// A hash of the names of its functions, which two dumps of one module share.
    pub symbols_hash: String,
    /// Functions that count in totals.
    pub functions: u64,
    pub unprocessed: u64,
    pub instructions: i64,
    pub copies: i64,
}

/// Whose function it is. Only `Own` and `Shared` ones count in totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Own,
    /// A thunk or specialization that each module that needs it emits for itself.
    Shared,
    /// A body copied from another module.
    External,
    /// Made by a pass.
    Clone,
}

impl Origin {
    pub fn of(header: &Header<'_>) -> Self {
        match header.linkage() {
            Linkage::External => Self::External,
            Linkage::Shared => Self::Shared,
            _ => Self::Own,
        }
    }

    pub fn counts_in_totals(self) -> bool {
        matches!(self, Self::Own | Self::Shared)
    }
}

/// A row of `functions.csv`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FunctionCells<'t> {
    pub function: Text<'t>,
    pub demangled: Text<'t>,
    pub origin: Origin,
    pub status: Text<'t>,
    pub line: usize,
    pub changed: bool,
    /// Before the passes, as is `copies`.
    pub instructions: i64,
    pub copies: i64,
}

/// A row of `passes.csv`: one step of the pipeline on one function in which it had a candidate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PassCells<'t> {
    pub function: Text<'t>,
    pub pass: Text<'t>,
    /// The step's position in the pipeline, from 1.
    pub step: usize,
    pub candidates: u32,
    pub applied: u32,
    pub limited: u32,
    pub bailouts: u32,
    /// The pass's own counters, as `name=count` with spaces between.
    pub counters: Text<'t>,
}

/// A row of `bailouts.csv`: one declined candidate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BailoutCells<'t> {
    pub function: Text<'t>,
    pub pass: Text<'t>,
    pub reason: Text<'t>,
    pub missing_information: bool,
    /// The instruction that blocked it, and its line in the dump.
    pub opcode: Text<'t>,
    pub line: usize,
    /// Where that instruction comes from, if the dump has debug info.
    pub source_file: Text<'t>,
    pub source_line: Option<u32>,
    pub source_column: Option<u32>,
}

/// The four CSV files.
#[derive(Clone, Copy, Debug)]
pub(super) enum Sheet {
    Modules,
    Functions,
    Passes,
    Bailouts,
}

impl Sheet {
    pub const ALL: [Self; 4] = [Self::Modules, Self::Functions, Self::Passes, Self::Bailouts];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Modules => "modules.csv",
            Self::Functions => "functions.csv",
            Self::Passes => "passes.csv",
            Self::Bailouts => "bailouts.csv",
        }
    }

    /// The line of column names, which a file has even if it has no row.
    pub fn header(self) -> Vec<u8> {
        let (mut writer, place, metrics) = (csv::Writer::from_writer(Vec::new()), Place::default(), Metrics::default());
        let written = match self {
            Self::Modules => writer.serialize((place, ModuleCells::default(), metrics)),
            Self::Functions => writer.serialize((place, FunctionCells::default(), metrics)),
            Self::Passes => writer.serialize((place, PassCells::default(), metrics)),
            Self::Bailouts => writer.serialize((place, BailoutCells::default())),
        };
        let lines =
            written.ok().and_then(|()| writer.into_inner().ok()).expect("rows are flat, and memory takes any write");
        lines.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default().to_vec()
    }
}
