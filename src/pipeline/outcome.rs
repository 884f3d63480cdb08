//! What came of running the pipeline on one function.

use std::time::{Duration, Instant};

use super::Census;
use crate::passes::PassRecord;
use crate::passes::counters::Counter;
use crate::syntax::FunctionId;

/// Whether a function was processed. With any status but `Ok`, it is copied through unchanged
/// and adds nothing to the gains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Ok,
    ParseError,
    /// It fails verification as it was read.
    InvalidInput,
    OverLimit,
    /// A pass panicked or left it invalid.
    RolledBack,
}

impl Status {
    pub const ALL: [Self; 5] = [Self::Ok, Self::ParseError, Self::InvalidInput, Self::OverLimit, Self::RolledBack];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::ParseError => "parse_error",
            Self::InvalidInput => "invalid_input",
            Self::OverLimit => "over_limit",
            Self::RolledBack => "rolled_back",
        }
    }
}

/// Why a function is not `Ok`.
#[derive(Clone, Debug)]
pub struct Problem {
    pub status: Status,
    /// The pass at fault, if it was rolled back.
    pub pass: Option<&'static str>,
    /// In bytes from the start of the file.
    pub offset: usize,
    pub message: String,
    /// The text that the verifier rejected, if a pass left one.
    pub rejected: Option<String>,
}

impl Problem {
    pub(super) fn new(status: Status, offset: usize, message: String) -> Self {
        Self { status, pass: None, offset, message, rejected: None }
    }
}

/// What one step of the plan did. Steps that found no candidate have none.
#[derive(Clone, Debug)]
pub struct StepOutcome {
    /// Its index in [`super::Plan::steps`].
    pub step: usize,
    pub record: PassRecord,
    pub removed: Census,
}

#[derive(Clone, Debug)]
pub struct FunctionOutcome {
    pub id: FunctionId,
    pub problem: Option<Box<Problem>>,
    pub before: Census,
    pub steps: Vec<StepOutcome>,
    pub is_changed: bool,
    /// Clones have taken all its uses, so the output lacks it. Its counts are of what passes did before.
    pub is_erased: bool,
    /// Its new text, if it changed. It may be left out unless text was asked for.
    pub text: Option<String>,
    /// One entry for each instruction that the opcode table lacks.
    pub unknown_opcodes: Vec<String>,
}

impl FunctionOutcome {
    pub(super) fn new(id: FunctionId) -> Self {
        Self {
            id,
            problem: None,
            before: Census::default(),
            steps: Vec::new(),
            is_changed: false,
            is_erased: false,
            text: None,
            unknown_opcodes: Vec::new(),
        }
    }

    /// Leaves the function as the file has it.
    pub(super) fn give_up(&mut self, problem: Problem) {
        (self.problem, self.steps, self.is_changed, self.text) = (Some(Box::new(problem)), Vec::new(), false, None);
    }

    pub fn status(&self) -> Status {
        self.problem.as_ref().map_or(Status::Ok, |problem| problem.status)
    }

    pub fn removed(&self) -> Census {
        let mut total = Census::default();
        self.steps.iter().for_each(|step| total += step.removed);
        total
    }

    /// The sum of `counter` over all steps.
    pub fn counter(&self, counter: &Counter) -> i64 {
        self.steps.iter().map(|step| step.record.counter(counter)).sum()
    }
}

/// A function that a pass made. It stays out of the totals, which its original is in.
#[derive(Clone, Debug)]
pub struct CloneOutcome {
    pub name: String,
    /// What the pipeline did to it after it was made. The `id` is that of the original, to whose text
    /// source offsets refer. The status is `Ok`: a clone that fails rolls back those that need it.
    pub outcome: FunctionOutcome,
}

/// Processor time, summed over workers.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    pub parse: Duration,
    pub verify: Duration,
    pub print: Duration,
    /// For each of [`super::Plan::steps`].
    pub steps: Vec<Duration>,
}

impl Timings {
    pub(super) fn add(&mut self, other: &Self) {
        self.parse += other.parse;
        self.verify += other.verify;
        self.print += other.print;
        self.steps.resize(self.steps.len().max(other.steps.len()), Duration::ZERO);
        self.steps.iter_mut().zip(&other.steps).for_each(|(total, time)| *total += *time);
    }
}

/// Shares out one worker's time among its [`Timings`].
pub(super) struct Clock {
    pub timings: Timings,
    lap_start: Instant,
}

impl Clock {
    pub fn new(steps: usize) -> Self {
        Self {
            timings: Timings { steps: vec![Duration::ZERO; steps], ..Timings::default() },
            lap_start: Instant::now(),
        }
    }

    /// Drops the time since the last charge.
    pub fn restart(&mut self) {
        self.lap_start = Instant::now();
    }

    /// Adds the time since the last charge to one of the timings.
    pub fn charge(&mut self, account: impl FnOnce(&mut Timings) -> &mut Duration) {
        let now = Instant::now();
        *account(&mut self.timings) += now - std::mem::replace(&mut self.lap_start, now);
    }
}
