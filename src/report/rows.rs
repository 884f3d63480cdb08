//! The rows of the four CSV files. Each is a [`Place`], its own cells and, but for bailouts, [`Metrics`].

use super::cells::{Cells, Kind, cells, words};
use super::{Metrics, Text};
use crate::ir::{Header, Linkage};

/// A row as it is read back.
#[derive(Clone, Debug)]
pub struct Row<Own> {
    pub place: Place<'static>,
    pub cells: Own,
    pub metrics: Metrics,
}

cells! {
    /// The file that a row is about.
    #[derive(PartialEq, Eq)]
    pub struct Place<'t> {
        pub package: Text<'t>,
        pub module: Text<'t>,
        pub file: Text<'t>,
        /// Empty for a file that could not be read.
        pub stage: Text<'t>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileStatus {
    #[default]
    Ok,
    /// A whole dump of a module that defines no function.
    Empty,
    /// It holds no SIL.
    NoSil,
    Unreadable,
}

words!(FileStatus: Text { Self::Ok => "ok", Self::Empty => "empty", Self::NoSil => "no_sil", Self::Unreadable => "unreadable", });

cells! {
    /// A row of `modules.csv`.
    pub struct ModuleCells {
        pub status: FileStatus,
        /// After decompression, as is `hash`.
        pub bytes: u64,
        pub hash: Text<'static>,
        /// A hash of the names of its functions, which two dumps of one module share.
        pub symbols_hash: Text<'static>,
        /// Functions that count in totals.
        pub functions: u64,
        pub unprocessed: u64,
        pub instructions: i64,
        pub copies: i64,
    }
}

/// Whose function it is. Only `Own` and `Shared` ones count in totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

words!(Origin: Text { Self::Own => "own", Self::Shared => "shared", Self::External => "external", Self::Clone => "clone", });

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

cells! {
    /// A row of `functions.csv`.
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
}

cells! {
    /// A row of `passes.csv`: one step of the pipeline on one function in which it had a candidate.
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
}

cells! {
    /// A row of `bailouts.csv`: one declined candidate.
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

    pub fn columns(self) -> Vec<(&'static str, Kind)> {
        let (own, metrics) = match self {
            Self::Modules => (ModuleCells::COLUMNS, Metrics::COLUMNS),
            Self::Functions => (FunctionCells::COLUMNS, Metrics::COLUMNS),
            Self::Passes => (PassCells::COLUMNS, Metrics::COLUMNS),
            Self::Bailouts => (BailoutCells::COLUMNS, &[][..]),
        };
        [Place::COLUMNS, own, metrics].concat()
    }

    /// The line of column names, which a file has even if it has no row.
    pub fn header(self) -> String {
        self.columns().iter().map(|&(name, _)| name).collect::<Vec<_>>().join(",") + "\n"
    }
}
