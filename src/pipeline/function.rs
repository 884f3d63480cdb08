//! The phases of one function: parsing, each pass, verification and printing.

use smallvec::SmallVec;

use super::outcome::Clock;
use super::{Census, FunctionOutcome, Plan, Problem, Status, StepOutcome};
use crate::ir::{Function, Opcode};
use crate::passes::counters::{COPY_ADDRS_RESPELLED, THUNKS_MADE};
use crate::passes::{CloneRequest, CloneRequests, Gate, PassRecord, Rewrite};
use crate::syntax::{FunctionId, Reader, print_function, print_inst};
use crate::verify::{Strictness, Violation, misspelling, verify, verify_edits, verify_with};

/// Requests for clones, each with the step of the plan that made it.
pub(super) type Requests = Vec<(usize, CloneRequest)>;

/// For a function that is to become a clone, the request and its step.
pub(super) type Cloning<'c> = Option<(usize, &'c CloneRequest)>;

/// What the phases of one worker's functions share.
pub(super) struct Phases<'r, 'a> {
    reader: &'r Reader<'a>,
    pub plan: &'r Plan<'r>,
    keeps_text: bool,
    /// Reused, so that each text that is kept takes only its own size.
    printed: String,
    pub clock: Clock,
}

/// A function on its way through the plan.
pub(super) struct Work<'a> {
    f: Function<'a>,
    /// The offset of its text in the file.
    start: usize,
    input: InputCheck,
    clones: CloneRequests,
    verified_revision: u32,
    census: Census,
    is_unoptimized: bool,
    /// For each step so far, the revision in which it last found nothing to rewrite.
    idle_at: SmallVec<Option<u32>, 16>,
    /// The one to blame for a panic or for invalid SIL.
    pub last_pass: Option<&'static str>,
}

impl<'r, 'a> Phases<'r, 'a> {
    pub fn new(reader: &'r Reader<'a>, plan: &'r Plan<'r>, keeps_text: bool) -> Self {
        Self { reader, plan, keeps_text, printed: String::new(), clock: Clock::new(plan.steps.len()) }
    }

    /// The offset of a function's text in the file.
    pub fn start_of(&self, id: FunctionId) -> usize {
        self.reader.module().function(id).range.start
    }

    /// Types are checked only at edited instructions, and their spelling nowhere, so a fault may have come with the input.
    pub fn hidden_fault_in_input(&self, id: FunctionId) -> Option<Problem> {
        let (f, strictness) = (self.reader.parse(id).ok()?, Strictness { is_thorough: true, ..Strictness::default() });
        let violation = misspelling(&f).or_else(|| verify_with(&f, strictness).violations.into_iter().next())?;
        InputCheck::Invalid(violation).result(&f, self.start_of(id)).err()
    }

    #[inline(always)]
    pub fn parse(&self, id: FunctionId) -> Result<Work<'a>, Problem> {
        let f = self.reader.parse(id).map_err(|error| {
            let status = if error.is_over_limit { Status::OverLimit } else { Status::ParseError };
            Problem::new(status, error.offset, error.message)
        })?;
        Ok(Work {
            f,
            start: self.start_of(id),
            input: InputCheck::Pending,
            clones: CloneRequests::default(),
            verified_revision: 0,
            census: Census::default(),
            is_unoptimized: false,
            idle_at: SmallVec::new(),
            last_pass: None,
        })
    }

    /// Makes the function a clone if it is to be one, and takes stock of it.
    pub fn prepare(
        &mut self,
        work: &mut Work<'a>,
        outcome: &mut FunctionOutcome,
        cloning: Cloning<'_>,
    ) -> Result<(), Problem> {
        if let Some((step, request)) = cloning {
            (work.last_pass, work.clones.running_step) = (Some(self.plan.steps[step].name()), step);
            let mut uncounted = PassRecord::default();
            let mut edit = Rewrite::new(&mut work.f, self.reader, &mut uncounted, &mut work.clones);
            request.recipe.apply(&mut edit, &request.name);
            self.clock.charge(|timings| &mut timings.steps[step]);
            work.input = InputCheck::Replaced;
            work.verify_output()?;
        }
        let f = &work.f;
        f.for_each_with(Opcode::Unknown, |inst| outcome.unknown_opcodes.push(f.opcode_name(inst).to_owned()));
        outcome.before = Census::of(f);
        (work.census, work.is_unoptimized) = (outcome.before, f.header().has_attribute("Onone"));
        Ok(())
    }

    /// Runs step number `index` of the plan, unless it is to be left out, and records what it did.
    pub fn step(&mut self, work: &mut Work<'a>, outcome: &mut FunctionOutcome, index: usize) -> Result<(), Problem> {
        let (steps, module) = (&self.plan.steps, self.reader.module());
        let (step, revision) = (&steps[index], work.f.revision());
        let limit = self.plan.pipeline.limit.as_ref().filter(|limit| limit.applies_to(module, outcome.id));
        let Some(allowance) = limit.map_or(Some(u32::MAX), |limit| limit.allowance(steps, index)) else {
            return Ok(());
        };
        let info = step.pass.info();
        let is_repeated_in_vain = step.repeats.is_some_and(|earlier| work.idle_at[earlier] == Some(revision));
        if is_repeated_in_vain || (work.is_unoptimized && !info.is_mandatory && info.lowers_to.is_none()) {
            work.idle_at.push(Some(revision));
            return Ok(());
        }
        let mut record = PassRecord::default();
        self.run_pass(work, index, allowance, &mut record)?;
        let (before, is_idle) = (work.census, work.f.revision() == revision);
        work.idle_at.push(is_idle.then_some(revision));
        if !is_idle {
            work.census = Census::of(&work.f);
        }
        // A candidate that several rounds decline is one bailout.
        for earlier in std::iter::successors(step.repeats, |&earlier| steps[earlier].repeats) {
            outcome.steps.iter_mut().filter(|done| done.step == earlier).for_each(|done| done.record.bailouts.clear());
        }
        if !record.is_empty() {
            let mut removed = before - work.census;
            removed.copy_addrs -= record.counter(&COPY_ADDRS_RESPELLED) as i32;
            if info.lowers_to.is_some() {
                removed = Census { instructions: removed.instructions, ..Census::default() };
            }
            if record.counter(&THUNKS_MADE) > 0 {
                removed = Census::default();
            }
            outcome.steps.push(StepOutcome { step: index, record, removed });
        }
        Ok(())
    }

    /// Runs the pass of step number `index`, letting it make at most `allowance` rewrites.
    fn run_pass(
        &mut self,
        work: &mut Work<'a>,
        index: usize,
        mut allowance: u32,
        record: &mut PassRecord,
    ) -> Result<(), Problem> {
        let (step, reader) = (&self.plan.steps[index], self.reader);
        (work.last_pass, work.clones.running_step) = (Some(step.name()), index);
        let Work { f, start, input, clones, .. } = work;
        let allows = &mut |f: &Function<'a>, _| {
            if allowance > 0 && matches!(input, InputCheck::Pending) {
                self.clock.charge(|timings| &mut timings.steps[index]);
                input.passes(f);
                self.clock.charge(|timings| &mut timings.verify);
            }
            let is_allowed = allowance > 0 && input.passes(f);
            allowance -= u32::from(is_allowed);
            is_allowed
        };
        step.pass.run(Gate { function: f, reader, options: &step.options, record, clones, allows });
        input.result(f, *start)
    }

    /// Prints the function if it has changed, and returns the clones that it needs. It leaves the work empty.
    #[inline]
    pub fn finish(&mut self, Work { f, clones, .. }: &mut Work<'a>, outcome: &mut FunctionOutcome) -> Requests {
        outcome.steps.retain(|done| !done.record.is_empty());
        let requests = still_needed(f, clones);
        outcome.is_changed = f.revision() > 0;
        // Whether an original is dead is read from the text of those that asked for its clones.
        if outcome.is_changed && (self.keeps_text || !requests.is_empty()) {
            self.printed.clear();
            print_function(f, &mut self.printed);
            outcome.text = Some(self.printed.clone());
        }
        self.reader.take_tables(f);
        requests
    }
}

impl Work<'_> {
    pub fn verify_input(&mut self) -> Result<(), Problem> {
        self.input.passes(&self.f);
        self.input.result(&self.f, self.start)
    }

    pub fn verify_output(&mut self) -> Result<(), Problem> {
        let f = &self.f;
        if std::mem::replace(&mut self.verified_revision, f.revision()) == f.revision() {
            return Ok(());
        }
        let violations = if matches!(self.input, InputCheck::Valid) { verify_edits(f) } else { verify(f).violations };
        violations.into_iter().next().map_or(Ok(()), |Violation { at, message }| {
            let message = format!("left invalid SIL at `{}`: {message}", print_inst(f, at));
            let mut rejected = String::new();
            print_function(f, &mut rejected);
            Err(Problem {
                pass: self.last_pass,
                rejected: Some(rejected),
                ..Problem::new(Status::RolledBack, self.start + f.source_offset(at), message)
            })
        })
    }
}

/// The requests for clones that `f` still refers to. A later rewrite may have superseded others.
fn still_needed(f: &Function<'_>, clones: &mut CloneRequests) -> Requests {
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
    /// It has become a clone, which is verified in its place.
    Replaced,
}

impl InputCheck {
    fn passes(&mut self, f: &Function<'_>) -> bool {
        if let Self::Pending = self {
            *self = verify(f).violations.into_iter().next().map_or(Self::Valid, Self::Invalid);
        }
        matches!(self, Self::Valid | Self::Replaced)
    }

    fn result(&self, f: &Function<'_>, start: usize) -> Result<(), Problem> {
        let Self::Invalid(Violation { at, message }) = self else { return Ok(()) };
        Err(Problem::new(Status::InvalidInput, start + f.source_offset(*at), message.clone()))
    }
}
