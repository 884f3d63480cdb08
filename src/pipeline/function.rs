//! Takes one function through a plan: parse, passes, verification, and printing or rollback.

use std::time::{Duration, Instant};

use super::contain::contain;
use super::{Census, FunctionOutcome, Plan, Problem, Status, StepOutcome, Timings};
use crate::ir::{Function, Opcode};
use crate::passes::counters::COPY_ADDRS_RESPELLED;
use crate::passes::{CloneRequest, CloneRequests, Gate, PassRecord, Rewrite};
use crate::syntax::{FunctionId, Reader, print_function, print_inst};
use crate::verify::{Violation, verify};

/// Requests for clones, each with the step of the plan that made it.
pub(super) type Requests = Vec<(usize, CloneRequest)>;

/// For a function that is to become a clone, the request and its step.
type Cloning<'c> = Option<(usize, &'c CloneRequest)>;

/// One worker's run of a plan over functions of one module.
pub(super) struct Runner<'r, 'a> {
    reader: &'r Reader<'a>,
    plan: &'r Plan<'r>,
    keeps_text: bool,
    pub timings: Timings,
    lap_start: Instant,
    /// The pass that is running, to blame for a panic.
    running: Option<&'static str>,
}

impl<'r, 'a> Runner<'r, 'a> {
    pub fn new(reader: &'r Reader<'a>, plan: &'r Plan<'r>, keeps_text: bool) -> Self {
        let timings = Timings { steps: vec![Duration::ZERO; plan.steps.len()], ..Timings::default() };
        Self { reader, plan, keeps_text, timings, lap_start: Instant::now(), running: None }
    }

    pub fn run(&mut self, id: FunctionId) -> (FunctionOutcome, Requests) {
        self.run_and_blame(id, None)
    }

    /// Builds the clone that `step` requested, and takes it through the whole plan.
    pub fn run_clone(&mut self, step: usize, request: &CloneRequest) -> (FunctionOutcome, Requests) {
        self.run_and_blame(request.original, Some((step, request)))
    }

    fn run_and_blame(&mut self, id: FunctionId, cloning: Cloning<'_>) -> (FunctionOutcome, Requests) {
        self.lap_start = Instant::now();
        let verify_each = self.plan.pipeline.verify_each;
        let outcome = self.run_contained(id, cloning, verify_each);
        match &outcome.0.problem {
            // Only verifying after each pass can name the one at fault.
            Some(problem) if problem.status == Status::RolledBack && !verify_each => {
                Some(self.run_contained(id, cloning, true))
                    .filter(|(again, _)| again.problem.is_some())
                    .unwrap_or(outcome)
            }
            _ => outcome,
        }
    }

    fn lap(&mut self) -> Duration {
        let now = Instant::now();
        now - std::mem::replace(&mut self.lap_start, now)
    }

    fn run_contained(
        &mut self,
        id: FunctionId,
        cloning: Cloning<'_>,
        verify_each: bool,
    ) -> (FunctionOutcome, Requests) {
        let mut outcome = FunctionOutcome::new(id);
        self.running = None;
        let result = contain(|| self.process(&mut outcome, cloning, verify_each)).unwrap_or_else(|panic| {
            let offset = self.reader.module().function(id).range.start;
            Err(Problem {
                status: Status::RolledBack,
                pass: self.running,
                offset,
                message: format!("panicked: {panic}"),
            })
        });
        let requests = result.map_err(|problem| outcome.give_up(problem)).unwrap_or_default();
        (outcome, requests)
    }

    fn process(
        &mut self,
        outcome: &mut FunctionOutcome,
        cloning: Cloning<'_>,
        verify_each: bool,
    ) -> Result<Requests, Problem> {
        let mut f = self.reader.parse(outcome.id).map_err(|error| Problem {
            status: if error.is_over_limit { Status::OverLimit } else { Status::ParseError },
            pass: None,
            offset: error.offset,
            message: error.message,
        })?;
        let start = self.reader.module().function(outcome.id).range.start;
        let (mut input, mut clones) = (InputCheck::Pending, CloneRequests::default());
        if let Some((step, request)) = cloning {
            (self.running, clones.running_step) = (Some(self.plan.steps[step].name()), step);
            let mut uncounted = PassRecord::default();
            request.recipe.apply(&mut Rewrite::new(&mut f, self.reader, &mut uncounted, &mut clones), &request.name);
            let time = self.lap();
            self.timings.steps[step] += time;
            self.verify_output(&f, start, &mut 0)?;
            input = InputCheck::Valid;
        }
        outcome.before = Census::of(&f);
        outcome.unknown_opcodes =
            f.find_all(&[Opcode::Unknown]).into_iter().map(|inst| f.opcode_name(inst).to_owned()).collect();
        let time = self.lap();
        self.timings.parse += time;

        self.transform(&mut f, input, &mut clones, outcome, verify_each)?;
        let requests = still_needed(&f, clones);
        outcome.is_changed = f.revision() > 0;
        // Whether an original is dead is read from the text of those that asked for its clones.
        if outcome.is_changed && (self.keeps_text || !requests.is_empty()) {
            let mut text = String::with_capacity(self.reader.module().function_text(outcome.id).len());
            print_function(&f, &mut text);
            outcome.text = Some(text);
            let time = self.lap();
            self.timings.print += time;
        }
        self.reader.recycle(f);
        Ok(requests)
    }

    /// Runs the steps on `f`.
    fn transform(
        &mut self,
        f: &mut Function<'a>,
        mut input: InputCheck,
        clones: &mut CloneRequests,
        outcome: &mut FunctionOutcome,
        verify_each: bool,
    ) -> Result<(), Problem> {
        let start = self.reader.module().function(outcome.id).range.start;
        if self.plan.pipeline.verify_all_inputs || verify_each {
            input.passes(f);
            let time = self.lap();
            self.timings.verify += time;
            input.result(f, start)?;
        }
        let (mut census, mut verified_revision) = (outcome.before, f.revision());
        let is_unoptimized = f.header().has_attribute("Onone");
        for (index, step) in self.plan.steps.iter().enumerate() {
            let limit = self.plan.pipeline.limit.as_ref();
            let Some(mut allowance) = limit.map_or(Some(u32::MAX), |limit| limit.allowance(&self.plan.steps, index))
            else {
                break;
            };
            let info = step.pass.info();
            if is_unoptimized && !info.is_mandatory && info.lowers_to.is_none() {
                continue;
            }
            let (mut record, revision) = (PassRecord::default(), f.revision());
            let allows = &mut |f: &Function<'a>, _| {
                let is_allowed = allowance > 0 && input.passes(f);
                allowance -= u32::from(is_allowed);
                is_allowed
            };
            (self.running, clones.running_step) = (Some(info.name), index);
            step.pass.run(Gate {
                function: f,
                reader: self.reader,
                options: &step.options,
                record: &mut record,
                clones,
                allows,
            });
            input.result(f, start)?;

            let before = census;
            if f.revision() != revision {
                census = Census::of(f);
            }
            if record.candidates() > 0 || !record.counters.is_empty() {
                let mut removed = before - census;
                removed.copy_addrs -= record.counter(&COPY_ADDRS_RESPELLED) as i32;
                if info.lowers_to.is_some() {
                    removed = Census { instructions: removed.instructions, ..Census::default() };
                }
                outcome.steps.push(StepOutcome { step: index, record, removed });
            }
            let time = self.lap();
            self.timings.steps[index] += time;
            if verify_each {
                self.verify_output(f, start, &mut verified_revision)?;
            }
        }
        self.verify_output(f, start, &mut verified_revision)
    }

    fn verify_output(&mut self, f: &Function<'a>, start: usize, verified_revision: &mut u32) -> Result<(), Problem> {
        if std::mem::replace(verified_revision, f.revision()) == f.revision() {
            return Ok(());
        }
        let violation = verify(f).violations.into_iter().next();
        let time = self.lap();
        self.timings.verify += time;
        violation.map_or(Ok(()), |Violation { at, message }| {
            let message = format!("left invalid SIL at `{}`: {message}", print_inst(f, at));
            Err(Problem {
                status: Status::RolledBack,
                pass: self.running,
                offset: start + f.source_offset(at),
                message,
            })
        })
    }
}

/// The requests for clones that `f` still refers to. A later rewrite may have superseded others.
fn still_needed(f: &Function<'_>, mut clones: CloneRequests) -> Requests {
    if clones.is_empty() {
        return Vec::new();
    }
    f.find_all(&[Opcode::FunctionRef]).into_iter().filter_map(|inst| clones.take(f.symbol(inst)?)).collect()
}

/// The verification of a function as it was read. It is put off until the first rewrite.
enum InputCheck {
    Pending,
    Valid,
    Invalid(Violation),
}

impl InputCheck {
    fn passes(&mut self, f: &Function<'_>) -> bool {
        if let Self::Pending = self {
            *self = verify(f).violations.into_iter().next().map_or(Self::Valid, Self::Invalid);
        }
        matches!(self, Self::Valid)
    }

    fn result(&self, f: &Function<'_>, start: usize) -> Result<(), Problem> {
        let Self::Invalid(Violation { at, message }) = self else { return Ok(()) };
        Err(Problem {
            status: Status::InvalidInput,
            pass: None,
            offset: start + f.source_offset(*at),
            message: message.clone(),
        })
    }
}
