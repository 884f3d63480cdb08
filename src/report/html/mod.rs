//! The dashboard: one HTML page that holds its data, its scripts and its style.
//!
//! Users' text reaches the page only as JSON, and the scripts only ever make text nodes of it.

mod data;
mod examples;
mod functions;
mod series;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use data::Selection;

use self::data::PageData;
use super::folder::PAGE;
use super::{History, HistoryError, Results, ResultsError, RunLabels};
use crate::corpus::{Input, write_output};
use crate::pipeline::Registry;

const HEAD: &str = concat!(
    include_str!("assets/head.html"),
    "<style>\n",
    include_str!("uplot/uPlot.min.css"),
    include_str!("assets/style.css"),
    "</style>\n",
    include_str!("assets/body.html"),
    r#"<script id="data" type="application/json">"#,
);

const TAIL: &str = concat!(
    "</script>\n<script>\n/* uPlot\n\n",
    include_str!("uplot/LICENSE"),
    "*/\n",
    include_str!("uplot/uPlot.iife.min.js"),
    "</script>\n<script>\n\"use strict\";\n",
    include_str!("assets/model.js"),
    include_str!("assets/widgets.js"),
    include_str!("assets/charts.js"),
    include_str!("assets/changes.js"),
    include_str!("assets/views.js"),
    include_str!("assets/app.js"),
    "</script>\n</body>\n</html>\n",
);

pub struct Page {
    json: String,
}

impl Page {
    pub fn of_history(history: &History, selection: &Selection, registry: &Registry) -> Result<Self, HistoryError> {
        Self::new(&PageData::read(history, selection, registry)?)
    }

    fn new(data: &PageData) -> Result<Self, HistoryError> {
        // Only `<` can end a script element early, and JSON has it only inside strings.
        Ok(Self { json: serde_json::to_string(data)?.replace('<', r"\u003c") })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        [HEAD, &self.json, TAIL].iter().try_for_each(|part| out.write_all(part.as_bytes()))
    }
}

/// Adds a page to the results folder at `folder`, with examples of each bailout from `inputs`.
pub fn write_run_page(folder: &Path, inputs: &InputPaths, registry: &Registry) -> Result<PathBuf, HistoryError> {
    let results = Results::open(folder)?;
    let read_data = || {
        let mut history = History::in_memory()?;
        history.record(&results, &RunLabels::default())?;
        PageData::read(&history, &Selection { label: None, last: 1 }, registry)
    };
    let (data, examples) = rayon::join(read_data, || examples::collect(&results, inputs));
    let mut data = data?;
    data.examples = examples?;
    let (page, path) = (Page::new(&data)?, folder.join(PAGE));
    write_output(Some(&path), |out| page.write(out)).map_err(ResultsError::io(&path))?;
    Ok(path)
}

/// Where each file that a results folder names is on this machine.
pub struct InputPaths(HashMap<String, PathBuf>);

impl InputPaths {
    pub fn new(inputs: &[Input]) -> Self {
        Self(inputs.iter().map(|input| (input.file.clone(), input.path.clone())).collect())
    }
}
