//! Records of a run, the results folder that holds them, and what is made from them.

mod cells;
pub mod export;
mod folder;
mod history;
mod html;
mod measure;
mod merge;
mod metrics;
mod results;
mod rows;
mod run;
mod summary;
mod table;
mod text;

pub use folder::ResultsError;
pub use history::{History, HistoryError, Recorded, RunLabels};
pub use html::{InputPaths, Page, Selection, write_run_page};
pub use measure::{problem_record, unprocessed_file};
pub use merge::merge;
pub use metrics::{Metric, Metrics};
pub use results::{Results, Rows};
pub use rows::{BailoutCells, FileStatus, FunctionCells, ModuleCells, Origin, PassCells, Place, Row};
pub use run::{RunOptions, run};
pub use summary::{
    PackageSummary, PassTotals, ProblemRecord, SCHEMA_VERSION, ShardRecord, StageTotals, Summary, TimingRecord,
};
pub use table::{grouped, new_table, render_summary};
pub use text::Text;
