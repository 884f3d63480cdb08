//! Takes a worker's functions through a plan, and rolls back those that fail.
//!
//! Neighbouring functions take each phase together. A phase is more code than the processor's
//! instruction cache holds beside another, and most functions are too small to repay loading it.

use super::contain::contain;
use super::function::{Cloning, Phases, Requests, Work};
use super::{FunctionOutcome, Plan, Problem, Status, Timings};
use crate::passes::CloneRequest;
use crate::syntax::{FunctionId, Reader};

/// One worker's run of a plan over functions of one module.
pub(super) struct Runner<'r, 'a> {
    phases: Phases<'r, 'a>,
    jobs: Vec<Job<'a>>,
}

struct Job<'a> {
    outcome: FunctionOutcome,
    /// `None` once it has failed. It is too large to move about.
    work: Option<Box<Work<'a>>>,
    requests: Requests,
}

impl<'r, 'a> Runner<'r, 'a> {
    pub fn new(reader: &'r Reader<'a>, plan: &'r Plan<'r>, keeps_text: bool) -> Self {
        Self { phases: Phases::new(reader, plan, keeps_text), jobs: Vec::new() }
    }

    pub fn timings(self) -> Timings {
        self.phases.clock.timings
    }

    /// The results of `ids`, in their order.
    pub fn run(&mut self, ids: &[FunctionId]) -> Vec<(FunctionOutcome, Requests)> {
        self.run_and_blame(ids, None)
    }

    /// Builds the clone that `step` requested, and takes it through the whole plan.
    pub fn run_clone(&mut self, step: usize, request: &CloneRequest) -> (FunctionOutcome, Requests) {
        self.run_and_blame(&[request.original], Some((step, request))).remove(0)
    }

    fn run_and_blame(&mut self, ids: &[FunctionId], cloning: Cloning<'_>) -> Vec<(FunctionOutcome, Requests)> {
        self.phases.clock.restart();
        let verify_each = self.phases.plan.pipeline.verify_each;
        let mut results = self.run_together(ids, cloning, verify_each);
        for result in results.iter_mut().filter(|(outcome, _)| outcome.status() == Status::RolledBack) {
            let id = result.0.id;
            if let Ok(Some(problem)) = contain(|| self.phases.hidden_fault_in_input(id)) {
                result.0.give_up(problem);
            } else if !verify_each {
                // Only verifying after each pass can name the one at fault.
                let again = self.run_together(&[id], cloning, true).remove(0);
                if again.0.problem.is_some() {
                    *result = again;
                }
            }
        }
        results
    }

    fn run_together(
        &mut self,
        ids: &[FunctionId],
        cloning: Cloning<'_>,
        verify_each: bool,
    ) -> Vec<(FunctionOutcome, Requests)> {
        self.jobs.extend(ids.iter().map(|&id| Job {
            outcome: FunctionOutcome::new(id),
            work: None,
            requests: Vec::new(),
        }));
        for job in &mut self.jobs {
            job.attempt(&mut self.phases, |phases, job| {
                let work = job.work.insert(phases.parse(job.outcome.id)?);
                phases.prepare(work, &mut job.outcome, cloning)
            });
        }
        self.phases.clock.charge(|timings| &mut timings.parse);
        if verify_each || self.phases.plan.pipeline.verify_all_inputs {
            self.advance(|timings| &mut timings.verify, |_, work, _| work.verify_input());
        }
        for index in 0..self.phases.plan.steps.len() {
            self.advance(
                |timings| &mut timings.steps[index],
                |phases, work, outcome| phases.step(work, outcome, index),
            );
            if verify_each {
                self.advance(|timings| &mut timings.verify, |_, work, _| work.verify_output());
            }
        }
        self.advance(|timings| &mut timings.verify, |_, work, _| work.verify_output());
        for job in &mut self.jobs {
            job.attempt(&mut self.phases, |phases, job| {
                job.requests = job.work.take().map_or_else(Vec::new, |work| phases.finish(*work, &mut job.outcome));
                Ok(())
            });
        }
        self.phases.clock.charge(|timings| &mut timings.print);
        self.jobs.drain(..).map(|job| (job.outcome, job.requests)).collect()
    }

    /// Takes each function that has not failed through `phase`.
    fn advance(
        &mut self,
        account: impl FnOnce(&mut Timings) -> &mut std::time::Duration,
        phase: impl Fn(&mut Phases<'r, 'a>, &mut Work<'a>, &mut FunctionOutcome) -> Result<(), Problem>,
    ) {
        for job in &mut self.jobs {
            job.attempt(&mut self.phases, |phases, job| {
                job.work.as_mut().map_or(Ok(()), |work| phase(phases, work, &mut job.outcome))
            });
        }
        self.phases.clock.charge(account);
    }
}

impl<'a> Job<'a> {
    /// Gives the function up if `phase` fails or panics.
    fn attempt<'r>(
        &mut self,
        phases: &mut Phases<'r, 'a>,
        phase: impl FnOnce(&mut Phases<'r, 'a>, &mut Self) -> Result<(), Problem>,
    ) {
        let result = contain(|| phase(phases, self)).unwrap_or_else(|panic| {
            let (offset, message) = (phases.start_of(self.outcome.id), format!("panicked: {panic}"));
            let pass = self.work.as_ref().and_then(|work| work.last_pass);
            Err(Problem { pass, ..Problem::new(Status::RolledBack, offset, message) })
        });
        if let Err(problem) = result {
            self.work = None;
            self.outcome.give_up(problem);
        }
    }
}
