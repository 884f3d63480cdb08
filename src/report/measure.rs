//! Turns the outcome of one module into its rows and its share of the summary.

use std::collections::BTreeMap;
use std::fmt::NumBuffer;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cells::{Cells, end_row};
use super::rows::Sheet;
use super::summary::{short_hash, tally};
use super::{
    BailoutCells, FileStatus, FunctionCells, Metrics, ModuleCells, Origin, PackageSummary, PassCells, PassTotals,
    Place, ProblemRecord, StageTotals, Summary, TimingRecord,
};
use crate::corpus::{Input, missing_function, why_not_sil};
use crate::ir::DebugLocation;
use crate::passes::{Bailout, ReasonInfo};
use crate::pipeline::{FunctionOutcome, ModuleOutcome, Plan, StepOutcome};
use crate::syntax::{FunctionItem, Module};

/// The fewest functions that are worth another thread.
const FUNCTIONS_AT_ONCE: usize = 512;
const WARMED_AT_ONCE: usize = 16;
const PART_BYTES: usize = 64 << 10;

/// The rows for each [`Sheet`], as parts of CSV.
type SheetParts = [Vec<Vec<u8>>; Sheet::ALL.len()];

/// All that a results folder holds of one file. It is also a cache entry.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ModuleReport {
    pub summary: Summary,
    pub timings: TimingRecord,
    #[serde(skip)]
    pub sheets: SheetParts,
}

impl ModuleReport {
    pub fn unreadable(input: &Input, message: String) -> Self {
        let mut sheets = Sheets::new(input, "");
        let cells = ModuleCells { status: FileStatus::Unreadable, ..ModuleCells::default() };
        sheets.add(Sheet::Modules, &cells, Some(&Metrics::default()));
        let problem = ProblemRecord { status: "unreadable".to_owned(), message, ..ProblemRecord::default() };
        let summary = Summary { files: 1, unprocessed: vec![placed(problem, input)], ..Summary::default() };
        Self { summary, sheets: sheets.rows, ..Self::default() }
    }

    /// `hash` is that of the module's text.
    pub fn new(
        input: &Input,
        module: &Module<'_>,
        hash: blake3::Hash,
        plan: &Plan<'_>,
        outcome: &ModuleOutcome,
    ) -> Self {
        let stage = module.form().stage.name();
        let new_measurer = || Measurer::new(input, module, plan);
        let name_of = |function: &FunctionOutcome| module.function(function.id).header.name;
        let measure = |functions: &[FunctionOutcome]| {
            let mut part = new_measurer();
            for neighbours in functions.chunks(WARMED_AT_ONCE) {
                neighbours.iter().for_each(|function| warm(module, module.function(function.id)));
                for function in neighbours {
                    part.function(name_of(function), Origin::of(&module.function(function.id).header), function);
                }
            }
            part
        };
        let share = FUNCTIONS_AT_ONCE.max(outcome.functions.len().div_ceil(4 * rayon::current_num_threads()));
        let (parts, symbols_hash) = rayon::join(
            || outcome.functions.par_chunks(share).map(measure).collect::<Vec<_>>(),
            || blake3::hash(outcome.functions.iter().map(name_of).collect::<String>().as_bytes()),
        );
        let mut measurer = parts.into_iter().reduce(Measurer::followed_by).unwrap_or_else(new_measurer);
        outcome.clones.iter().for_each(|clone| measurer.function(&clone.name, Origin::Clone, &clone.outcome));
        let Measurer { mut sheets, mut summary, mut totals, steps, .. } = measurer;
        (summary.files, totals.modules) = (1, 1);
        for (step, mut step_totals) in plan.steps.iter().zip(steps.into_iter().map(StepTally::into_totals)) {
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
            hash: short_hash(&hash).into(),
            symbols_hash: short_hash(&symbols_hash).into(),
            functions: totals.functions,
            unprocessed: summary.unprocessed.len() as u64,
            instructions: totals.instructions,
            copies: totals.copies,
        };
        sheets.add(Sheet::Modules, &cells, Some(&totals.metrics));
        summary.warnings.extend(
            missing_function(module)
                .map(|name| format!("{} looks cut short: it uses @{name}, and does not declare it", input.file)),
        );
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
        Self { summary, timings: timing_record(module, plan, outcome), sheets: sheets.rows }
    }

    /// The summary and timings of both.
    pub fn plus(mut self, next: Self) -> Self {
        self.summary.absorb(next.summary);
        self.timings += next.timings;
        self
    }

    /// The report as a cache entry: its sheets, each after its length, and then JSON.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for sheet in &self.sheets {
            bytes.extend(sheet.iter().map(Vec::len).sum::<usize>().to_le_bytes());
            sheet.iter().for_each(|part| bytes.extend_from_slice(part));
        }
        serde_json::to_writer(&mut bytes, self).expect("memory takes any write");
        bytes
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut sheets = SheetParts::default();
        for sheet in &mut sheets {
            let (length, rest) = bytes.split_first_chunk()?;
            let (rows, rest) = rest.split_at_checked(usize::from_le_bytes(*length))?;
            (*sheet, bytes) = (vec![rows.to_vec()], rest);
        }
        Some(Self { sheets, ..serde_json::from_slice(bytes).ok()? })
    }
}

/// Brings a function's text back into the cache. One sweep costs far less than a miss for each row that quotes it.
fn warm(module: &Module<'_>, item: &FunctionItem<'_>) {
    const CACHE_LINE: usize = 64;
    let bytes = &module.text().as_bytes()[item.range.start - item.comment.len()..item.range.end];
    std::hint::black_box(bytes.iter().step_by(CACHE_LINE).fold(0, |all, byte| all | byte));
}

fn placed(problem: ProblemRecord, input: &Input) -> ProblemRecord {
    ProblemRecord { package: input.package.name.clone(), file: input.file.clone(), ..problem }
}

fn file_status(module: &Module<'_>) -> FileStatus {
    match module.definitions().next() {
        Some(_) => FileStatus::Ok,
        None if why_not_sil(module).is_some() => FileStatus::NoSil,
        None => FileStatus::Empty,
    }
}

/// The problem of a file that is not a dump at all.
pub fn unprocessed_file(module: &Module<'_>) -> Option<ProblemRecord> {
    let message = why_not_sil(module)?.to_owned();
    Some(ProblemRecord { status: "no_sil".to_owned(), message, ..ProblemRecord::default() })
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

/// Rows of one file, as CSV.
struct Sheets {
    /// The cells that every row starts with.
    place: Vec<u8>,
    rows: SheetParts,
}

impl Sheets {
    fn new(input: &Input, stage: &str) -> Self {
        let (package, module, file) = (input.package.name.as_str(), input.module.as_str(), input.file.as_str());
        let mut place = Vec::new();
        Place { package: package.into(), module: module.into(), file: file.into(), stage: stage.into() }
            .write(&mut place);
        Self { place, rows: SheetParts::default() }
    }

    fn add(&mut self, sheet: Sheet, cells: &impl Cells, metrics: Option<&Metrics>) {
        let parts = &mut self.rows[sheet as usize];
        // Rows go in parts that seldom grow, so they are written to memory once.
        if parts.last().is_none_or(|part| part.len() > PART_BYTES - PART_BYTES / 8) {
            parts.push(Vec::with_capacity(if parts.is_empty() { 0 } else { PART_BYTES }));
        }
        let out = parts.last_mut().expect("there is a part");
        out.extend_from_slice(&self.place);
        cells.write(out);
        metrics.inspect(|metrics| metrics.write(out));
        end_row(out);
    }
}

/// What one step did, with names left unspelled until the end.
#[derive(Clone, Default)]
struct StepTally {
    totals: PassTotals,
    bailouts: Vec<(&'static ReasonInfo, u64)>,
}

impl StepTally {
    fn count(&mut self, reason: &'static ReasonInfo) {
        match self.bailouts.iter_mut().find(|(known, _)| std::ptr::eq(*known, reason)) {
            Some((_, count)) => *count += 1,
            None => self.bailouts.push((reason, 1)),
        }
    }

    fn into_totals(mut self) -> PassTotals {
        for (reason, count) in self.bailouts {
            tally(&mut self.totals.bailouts, reason.name, count);
            if reason.is_missing_information {
                tally(&mut self.totals.missing_information, reason.name, count);
            }
        }
        self.totals
    }
}

struct Measurer<'m> {
    module: &'m Module<'m>,
    plan: &'m Plan<'m>,
    sheets: Sheets,
    summary: Summary,
    totals: StageTotals,
    /// For each step of the plan.
    steps: Vec<StepTally>,
}

impl<'m> Measurer<'m> {
    fn new(input: &Input, module: &'m Module<'m>, plan: &'m Plan<'m>) -> Self {
        let (sheets, steps) =
            (Sheets::new(input, module.form().stage.name()), vec![StepTally::default(); plan.steps.len()]);
        Self { module, plan, sheets, summary: Summary::default(), totals: StageTotals::default(), steps }
    }

    fn followed_by(mut self, next: Self) -> Self {
        self.sheets.rows.iter_mut().zip(next.sheets.rows).for_each(|(parts, more)| parts.extend(more));
        self.summary.absorb(next.summary);
        self.totals += next.totals;
        self.steps.iter_mut().zip(next.steps).for_each(|(step, more)| step.totals += more.into_totals());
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
        self.sheets.add(Sheet::Functions, &cells, Some(&metrics));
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
        let mut counters = String::new();
        for (counter, count) in &record.counters {
            let space = if counters.is_empty() { "" } else { " " };
            counters.extend([space, counter.name, "=", count.format_into(&mut NumBuffer::new())]);
        }
        let cells = PassCells {
            function: item.header.name.into(),
            pass: pass.into(),
            step: step.step + 1,
            candidates: record.candidates(),
            applied: record.applied,
            limited: record.limited,
            bailouts: record.bailouts.len() as u32,
            counters: counters.into(),
        };
        self.sheets.add(Sheet::Passes, &cells, Some(&metrics));
        record.bailouts.iter().for_each(|bailout| self.bailout(item, step.step, bailout));

        let totals = &mut self.steps[step.step].totals;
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
        self.sheets.add(Sheet::Bailouts, &cells, None);
        self.steps[step].count(reason);
    }
}
