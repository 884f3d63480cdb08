//! Takes one function through a plan: parse, passes, verification, and printing or rollback.

use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::contain::contain;
use super::{Census, FunctionOutcome, Plan, Problem, Status, StepOutcome, Timings};
use crate::ir::{Function, Opcode};
use crate::passes::counters::{COPY_ADDRS_RESPELLED, THUNKS_MADE};
use crate::passes::{CloneRequest, CloneRequests, Gate, PassRecord, Rewrite};
use crate::syntax::{FunctionId, Reader, print_function, print_inst};
use crate::verify::{Strictness, Violation, verify, verify_with};

/// Requests for clones, each with the step of the plan that made it.
pub(super) type Requests = Vec<(usize, CloneRequest)>;

/// For a function that is to become a clone, the request and its step.
type Cloning<'c> = Option<(usize, &'c CloneRequest)>;

/// One worker's run of a plan over functions of one module.
pub(super) struct Runner<'r, 'a> {
    reader: &'r Reader<'a>,
    plan: &'r Plan<'r>,
    keeps_text: bool,
    /// Reused, so that each text that is kept takes only its own size.
    printed: String,
    pub timings: Timings,
    lap_start: Instant,
    /// The pass that is running, to blame for a panic.
    running: Option<&'static str>,
}

impl<'r, 'a> Runner<'r, 'a> {
    pub fn new(reader: &'r Reader<'a>, plan: &'r Plan<'r>, keeps_text: bool) -> Self {
        let timings = Timings { steps: vec![Duration::ZERO; plan.steps.len()], ..Timings::default() };
        Self { reader, plan, keeps_text, printed: String::new(), timings, lap_start: Instant::now(), running: None }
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
        let mut outcome = self.run_contained(id, cloning, verify_each);
        if outcome.0.status() == Status::RolledBack
            && let Some(problem) = self.wrong_type_in_input(id)
        {
            outcome.0.give_up(problem);
        }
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

    /// Types are checked only at edited instructions, so a fault there may have come with the input.
    fn wrong_type_in_input(&self, id: FunctionId) -> Option<Problem> {
        let strictness = Strictness { is_thorough: true, ..Strictness::default() };
        let first_fault = || {
            let f = self.reader.parse(id).ok()?;
            let violation = verify_with(&f, strictness).violations.into_iter().next()?;
            InputCheck::Invalid(violation).result(&f, self.reader.module().function(id).range.start).err()
        };
        contain(first_fault).ok().flatten()
    }

    /// Adds the time since the last charge to one of the timings.
    fn charge(&mut self, account: impl FnOnce(&mut Timings) -> &mut Duration) {
        let now = Instant::now();
        *account(&mut self.timings) += now - std::mem::replace(&mut self.lap_start, now);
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
                pass: self.running,
                ..Problem::new(Status::RolledBack, offset, format!("panicked: {panic}"))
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
        let f = self.reader.parse(outcome.id).map_err(|error| {
            Problem::new(
                if error.is_over_limit { Status::OverLimit } else { Status::ParseError },
                error.offset,
                error.message,
            )
        })?;
        let start = self.reader.module().function(outcome.id).range.start;
        let mut work =
            Work { f, start, input: InputCheck::Pending, clones: CloneRequests::default(), verified_revision: 0 };
        if let Some((step, request)) = cloning {
            self.make_clone(&mut work, step, request)?;
        }
        outcome.before = Census::of(&work.f);
        outcome.unknown_opcodes =
            work.f.find_all(&[Opcode::Unknown]).into_iter().map(|inst| work.f.opcode_name(inst).to_owned()).collect();
        self.charge(|timings| &mut timings.parse);

        if self.plan.pipeline.verify_all_inputs || verify_each {
            work.input.passes(&work.f);
            self.charge(|timings| &mut timings.verify);
            work.input.result(&work.f, start)?;
        }
        self.run_steps(&mut work, outcome, verify_each)?;
        self.verify_output(&mut work)?;

        let Work { f, clones, .. } = work;
        let requests = still_needed(&f, clones);
        outcome.is_changed = f.revision() > 0;
        // Whether an original is dead is read from the text of those that asked for its clones.
        if outcome.is_changed && (self.keeps_text || !requests.is_empty()) {
            self.printed.clear();
            print_function(&f, &mut self.printed);
            outcome.text = Some(self.printed.clone());
            self.charge(|timings| &mut timings.print);
        }
        self.reader.recycle(f);
        Ok(requests)
    }

    fn make_clone(&mut self, work: &mut Work<'a>, step: usize, request: &CloneRequest) -> Result<(), Problem> {
        (self.running, work.clones.running_step) = (Some(self.plan.steps[step].name()), step);
        let mut uncounted = PassRecord::default();
        request
            .recipe
            .apply(&mut Rewrite::new(&mut work.f, self.reader, &mut uncounted, &mut work.clones), &request.name);
        self.charge(|timings| &mut timings.steps[step]);
        work.input = InputCheck::Valid;
        self.verify_output(work)
    }

    fn run_steps(
        &mut self,
        work: &mut Work<'a>,
        outcome: &mut FunctionOutcome,
        verify_each: bool,
    ) -> Result<(), Problem> {
        let (steps, module) = (&self.plan.steps, self.reader.module());
        let limit = self.plan.pipeline.limit.as_ref().filter(|limit| limit.applies_to(module, outcome.id));
        let is_unoptimized = work.f.header().has_attribute("Onone");
        let mut census = outcome.before;
        // For each step so far, the revision in which it last found nothing to rewrite.
        let mut idle_at = SmallVec::<[Option<u32>; 16]>::new();
        for (index, step) in steps.iter().enumerate() {
            let Some(allowance) = limit.map_or(Some(u32::MAX), |limit| limit.allowance(steps, index)) else { break };
            let (info, revision) = (step.pass.info(), work.f.revision());
            let is_repeated_in_vain = step.repeats.is_some_and(|earlier| idle_at[earlier] == Some(revision));
            if is_repeated_in_vain || (is_unoptimized && !info.is_mandatory && info.lowers_to.is_none()) {
                idle_at.push(Some(revision));
                continue;
            }
            let record = self.run_step(work, index, allowance)?;
            let (before, is_idle) = (census, work.f.revision() == revision);
            idle_at.push(is_idle.then_some(revision));
            if !is_idle {
                census = Census::of(&work.f);
            }
            // A candidate that several rounds decline is one bailout.
            for earlier in std::iter::successors(step.repeats, |&earlier| steps[earlier].repeats) {
                outcome
                    .steps
                    .iter_mut()
                    .filter(|done| done.step == earlier)
                    .for_each(|done| done.record.bailouts.clear());
            }
            if record.candidates() > 0 || !record.counters.is_empty() {
                let mut removed = before - census;
                removed.copy_addrs -= record.counter(&COPY_ADDRS_RESPELLED) as i32;
                if info.lowers_to.is_some() {
                    removed = Census { instructions: removed.instructions, ..Census::default() };
                }
                if record.counter(&THUNKS_MADE) > 0 {
                    removed = Census::default();
                }
                outcome.steps.push(StepOutcome { step: index, record, removed });
                self.charge(|timings| &mut timings.steps[index]);
            }
            if verify_each {
                self.verify_output(work)?;
            }
        }
        outcome.steps.retain(|done| done.record.candidates() > 0 || !done.record.counters.is_empty());
        Ok(())
    }

    /// Runs step number `index`, letting it make at most `allowance` rewrites.
    fn run_step(&mut self, work: &mut Work<'a>, index: usize, mut allowance: u32) -> Result<PassRecord, Problem> {
        let (step, reader, mut record) = (&self.plan.steps[index], self.reader, PassRecord::default());
        let Work { f, start, input, clones, .. } = work;
        (self.running, clones.running_step) = (Some(step.name()), index);
        let allows = &mut |f: &Function<'a>, _| {
            if allowance > 0 && matches!(input, InputCheck::Pending) {
                self.charge(|timings| &mut timings.steps[index]);
                input.passes(f);
                self.charge(|timings| &mut timings.verify);
            }
            let is_allowed = allowance > 0 && input.passes(f);
            allowance -= u32::from(is_allowed);
            is_allowed
        };
        step.pass.run(Gate { function: f, reader, options: &step.options, record: &mut record, clones, allows });
        input.result(f, *start).map(|()| record)
    }

    fn verify_output(&mut self, work: &mut Work<'a>) -> Result<(), Problem> {
        let f = &work.f;
        if std::mem::replace(&mut work.verified_revision, f.revision()) == f.revision() {
            return Ok(());
        }
        let violation = verify(f).violations.into_iter().next();
        self.charge(|timings| &mut timings.verify);
        violation.map_or(Ok(()), |Violation { at, message }| {
            let message = format!("left invalid SIL at `{}`: {message}", print_inst(f, at));
            let mut rejected = String::new();
            print_function(f, &mut rejected);
            Err(Problem {
                pass: self.running,
                rejected: Some(rejected),
                ..Problem::new(Status::RolledBack, work.start + f.source_offset(at), message)
            })
        })
    }
}

/// A function on its way through the plan.
struct Work<'a> {
    f: Function<'a>,
    /// The offset of its text in the file.
    start: usize,
    input: InputCheck,
    clones: CloneRequests,
    verified_revision: u32,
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
        Err(Problem::new(Status::InvalidInput, start + f.source_offset(*at), message.clone()))
    }
}
