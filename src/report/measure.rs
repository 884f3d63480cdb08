//! Turns the outcome of one module into its rows and its share of the summary.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::rows::Sheet;
use super::summary::{short_hash, tally};
use super::{
    BailoutCells, FileStatus, FunctionCells, Metrics, ModuleCells, Origin, PackageSummary, PassCells, PassTotals,
    Place, ProblemRecord, StageTotals, Summary, TimingRecord,
};
use crate::corpus::Input;
use crate::ir::DebugLocation;
use crate::passes::Bailout;
use crate::pipeline::{FunctionOutcome, ModuleOutcome, Plan, StepOutcome};
use crate::syntax::{FunctionItem, Module};

/// How many functions one thread turns into rows at a time.
const FUNCTIONS_AT_ONCE: usize = 512;

/// All that a results folder holds of one file. It is also a cache entry.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ModuleReport {
    pub summary: Summary,
    pub timings: TimingRecord,
    /// The rows for each [`Sheet`], as CSV.
    #[serde(skip)]
    pub sheets: [Vec<u8>; Sheet::ALL.len()],
}

impl ModuleReport {
    pub fn unreadable(input: &Input, message: String) -> Self {
        let mut sheets = Sheets::new(input, "");
        sheets.add(
            Sheet::Modules,
            (ModuleCells { status: FileStatus::Unreadable, ..ModuleCells::default() }, Metrics::default()),
        );
        let problem = ProblemRecord { status: "unreadable".to_owned(), message, ..ProblemRecord::default() };
        let summary = Summary { files: 1, unprocessed: vec![placed(problem, input)], ..Summary::default() };
        Self { summary, sheets: sheets.finish(), ..Self::default() }
    }

    pub fn new(input: &Input, module: &Module<'_>, plan: &Plan<'_>, outcome: &ModuleOutcome) -> Self {
        let stage = module.form().stage.name();
        let new_measurer = || Measurer::new(input, module, plan);
        let name_of = |function: &FunctionOutcome| module.function(function.id).header.name;
        let measure = |functions: &[FunctionOutcome]| {
            let mut part = new_measurer();
            functions.iter().for_each(|function| {
                part.function(name_of(function), Origin::of(&module.function(function.id).header), function)
            });
            part
        };
        let (parts, hash) = rayon::join(
            || outcome.functions.par_chunks(FUNCTIONS_AT_ONCE).map(measure).collect::<Vec<_>>(),
            || blake3::hash(module.text().as_bytes()),
        );
        let mut measurer = parts.into_iter().reduce(Measurer::followed_by).unwrap_or_else(new_measurer);
        outcome.clones.iter().for_each(|clone| measurer.function(&clone.name, Origin::Clone, &clone.outcome));
        let Measurer { mut sheets, mut summary, mut totals, steps, .. } = measurer;
        (summary.files, totals.modules) = (1, 1);
        for (step, mut step_totals) in plan.steps.iter().zip(steps) {
            step.pass.info().counters.iter().for_each(|counter| tally(&mut step_totals.counters, counter.name, 0));
            if !totals.passes.contains_key(step.name()) {
                totals.pipeline.push(step.name().to_owned());
            }
            tally(&mut totals.passes, step.name(), step_totals);
        }
        totals.skipped = plan.skipped.iter().map(|pass| pass.info().name.to_owned()).collect();

        let status = file_status(module);
        let cells = ModuleCells {
            status,
            bytes: module.text().len() as u64,
            hash: short_hash(&hash),
            symbols_hash: short_hash(&blake3::hash(
                outcome.functions.iter().map(name_of).collect::<String>().as_bytes(),
            )),
            functions: totals.functions,
            unprocessed: summary.unprocessed.len() as u64,
            instructions: totals.instructions,
            copies: totals.copies,
        };
        sheets.add(Sheet::Modules, (cells, totals.metrics));
        summary.unprocessed = summary
            .unprocessed
            .into_iter()
            .chain(unprocessed_file(module))
            .map(|problem| placed(problem, input))
            .collect();
        if status == FileStatus::Ok {
            summary.stages = BTreeMap::from([(stage.to_owned(), totals)]);
            let package = PackageSummary { manifest: None, stages: summary.stages.clone() };
            summary.packages = BTreeMap::from([(input.package.name.clone(), package)]);
        }
        Self { summary, timings: timing_record(module, plan, outcome), sheets: sheets.finish() }
    }

    /// The report as a cache entry: its sheets, each after its length, and then JSON.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for sheet in &self.sheets {
            bytes.extend(sheet.len().to_le_bytes());
            bytes.extend_from_slice(sheet);
        }
        serde_json::to_writer(&mut bytes, self).expect("memory takes any write");
        bytes
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut sheets: [Vec<u8>; Sheet::ALL.len()] = Default::default();
        for sheet in &mut sheets {
            let (length, rest) = bytes.split_first_chunk()?;
            let (rows, rest) = rest.split_at_checked(usize::from_le_bytes(*length))?;
            (*sheet, bytes) = (rows.to_vec(), rest);
        }
        Some(Self { sheets, ..serde_json::from_slice(bytes).ok()? })
    }
}

fn placed(problem: ProblemRecord, input: &Input) -> ProblemRecord {
    ProblemRecord { package: input.package.name.clone(), file: input.file.clone(), ..problem }
}

fn file_status(module: &Module<'_>) -> FileStatus {
    match module.definitions().next() {
        Some(_) => FileStatus::Ok,
        None if module.other_items().iter().any(|item| item.keyword == "sil_stage")
            && module.text().ends_with('\n') =>
        {
            FileStatus::Empty
        }
        None => FileStatus::NoSil,
    }
}

/// The problem of a file that is not a dump at all.
pub fn unprocessed_file(module: &Module<'_>) -> Option<ProblemRecord> {
    let message =
        if module.text().trim_ascii().is_empty() { "the file is empty" } else { "the file holds no SIL function" };
    (file_status(module) == FileStatus::NoSil).then(|| ProblemRecord {
        status: "no_sil".to_owned(),
        message: message.to_owned(),
        ..ProblemRecord::default()
    })
}

/// The problem of a function that is not `ok`, without its package and file.
pub fn problem_record(module: &Module<'_>, function: &FunctionOutcome) -> Option<ProblemRecord> {
    let problem = function.problem.as_ref()?;
    let place = module.diagnostic(problem.offset, problem.message.clone());
    Some(ProblemRecord {
        function: Some(module.function(function.id).header.name.to_owned()),
        status: problem.status.name().to_owned(),
        pass: problem.pass.map(str::to_owned),
        message: place.message,
        line: place.line,
        column: place.column,
        excerpt: place.excerpt,
        excerpt_offset: place.excerpt_offset,
        ..ProblemRecord::default()
    })
}

fn timing_record(module: &Module<'_>, plan: &Plan<'_>, outcome: &ModuleOutcome) -> TimingRecord {
    let (timings, mut record) =
        (&outcome.timings, TimingRecord { bytes: module.text().len() as u64, ..TimingRecord::default() });
    let steps = plan.steps.iter().map(|step| step.name()).zip(timings.steps.iter().copied());
    for (name, time) in
        [("parse", timings.parse), ("verify", timings.verify), ("print", timings.print)].into_iter().chain(steps)
    {
        tally(&mut record.seconds, name, time.as_secs_f64());
    }
    record
}

fn sheet_writer(rows: Vec<u8>) -> csv::Writer<Vec<u8>> {
    csv::WriterBuilder::new().has_headers(false).from_writer(rows)
}

/// The CSV rows of one file.
struct Sheets<'m> {
    place: Place<'m>,
    writers: [csv::Writer<Vec<u8>>; Sheet::ALL.len()],
}

impl<'m> Sheets<'m> {
    fn new(input: &'m Input, stage: &'m str) -> Self {
        let place = Place {
            package: input.package.name.as_str().into(),
            module: input.module.as_str().into(),
            file: input.file.as_str().into(),
            stage: stage.into(),
        };
        Self { place, writers: std::array::from_fn(|_| sheet_writer(Vec::new())) }
    }

    fn add(&mut self, sheet: Sheet, cells: impl Serialize) {
        self.writers[sheet as usize]
            .serialize((&self.place, cells))
            .expect("rows are flat, and memory takes any write");
    }

    fn finish(self) -> [Vec<u8>; Sheet::ALL.len()] {
        self.writers.map(|writer| writer.into_inner().expect("memory takes any write"))
    }
}

struct Measurer<'m> {
    module: &'m Module<'m>,
    plan: &'m Plan<'m>,
    sheets: Sheets<'m>,
    summary: Summary,
    totals: StageTotals,
    /// For each step of the plan.
    steps: Vec<PassTotals>,
}

impl<'m> Measurer<'m> {
    fn new(input: &'m Input, module: &'m Module<'m>, plan: &'m Plan<'m>) -> Self {
        let (sheets, steps) =
            (Sheets::new(input, module.form().stage.name()), vec![PassTotals::default(); plan.steps.len()]);
        Self { module, plan, sheets, summary: Summary::default(), totals: StageTotals::default(), steps }
    }

    fn followed_by(mut self, next: Self) -> Self {
        for (writer, rows) in self.sheets.writers.iter_mut().zip(next.sheets.finish()) {
            let mut all =
                std::mem::replace(writer, sheet_writer(Vec::new())).into_inner().expect("memory takes any write");
            all.extend_from_slice(&rows);
            *writer = sheet_writer(all);
        }
        self.summary.absorb(next.summary);
        self.totals += next.totals;
        self.steps.iter_mut().zip(next.steps).for_each(|(totals, more)| *totals += more);
        self
    }

    fn function(&mut self, name: &str, origin: Origin, function: &FunctionOutcome) {
        let (item, metrics) = (self.module.function(function.id), Metrics::of_function(function));
        let (instructions, copies) = (function.before.instructions.into(), function.before.copies().into());
        let cells = FunctionCells {
            function: name.into(),
            demangled: item.demangled_name().into(),
            origin,
            status: function.status().name().into(),
            line: self.module.line_number(item.range.start),
            changed: function.is_changed,
            instructions,
            copies,
        };
        self.sheets.add(Sheet::Functions, (cells, metrics));
        if origin != Origin::Clone {
            tally(&mut self.summary.statuses, function.status().name(), 1);
            function.unknown_opcodes.iter().for_each(|opcode| tally(&mut self.summary.unknown_opcodes, opcode, 1));
            self.summary.unprocessed.extend(problem_record(self.module, function));
        }
        if origin.counts_in_totals() {
            self.totals += StageTotals {
                functions: 1,
                functions_changed: function.is_changed.into(),
                instructions,
                copies,
                metrics,
                ..StageTotals::default()
            };
            function.steps.iter().for_each(|step| self.step(item, step));
        }
    }

    fn step(&mut self, item: &FunctionItem<'_>, step: &StepOutcome) {
        let (record, pass, metrics) = (&step.record, self.plan.steps[step.step].name(), Metrics::of_step(step));
        let counters: Vec<_> =
            record.counters.iter().map(|(counter, count)| format!("{}={count}", counter.name)).collect();
        let cells = PassCells {
            function: item.header.name.into(),
            pass: pass.into(),
            step: step.step + 1,
            candidates: record.candidates(),
            applied: record.applied,
            limited: record.limited,
            bailouts: record.bailouts.len() as u32,
            counters: counters.join(" ").into(),
        };
        self.sheets.add(Sheet::Passes, (cells, metrics));
        record.bailouts.iter().for_each(|bailout| self.bailout(item, step.step, bailout));

        let totals = &mut self.steps[step.step];
        totals.candidates += u64::from(record.candidates());
        totals.applied += u64::from(record.applied);
        totals.limited += u64::from(record.limited);
        totals.metrics += metrics;
        record.counters.iter().for_each(|&(counter, count)| tally(&mut totals.counters, counter.name, count));
    }

    fn bailout(&mut self, item: &FunctionItem<'_>, step: usize, bailout: &Bailout) {
        let (reason, offset) = (bailout.reason, item.range.start + bailout.source_offset as usize);
        let source = DebugLocation::in_line(self.module.line_at(offset));
        let cells = BailoutCells {
            function: item.header.name.into(),
            pass: self.plan.steps[step].name().into(),
            reason: reason.name.into(),
            missing_information: reason.is_missing_information,
            opcode: bailout.opcode.name().into(),
            line: self.module.line_number(offset),
            source_file: source.map_or("", |source| source.file).into(),
            source_line: source.map(|source| source.line),
            source_column: source.map(|source| source.column),
        };
        self.sheets.add(Sheet::Bailouts, cells);
        tally(&mut self.steps[step].bailouts, reason.name, 1);
        if reason.is_missing_information {
            tally(&mut self.steps[step].missing_information, reason.name, 1);
        }
    }
}
