//! Takes a worker's functions through a plan, and rolls back those that fail.
//!
//! Neighbouring functions take each phase together. A phase is more code than the processor's
//! instruction cache holds beside another, and most functions are too small to repay loading it.

use std::slice;

use super::contain::contain;
use super::function::{Cloning, Phases, Requests, Work};
use super::{FunctionOutcome, Plan, Problem, Status, Timings};
use crate::passes::CloneRequest;
use crate::syntax::{FunctionId, Reader};

/// One worker's run of a plan over functions of one module.
pub(super) struct Runner<'r, 'a> {
    phases: Phases<'r, 'a>,
    /// One for each function at hand, until it fails or is finished.
    works: Vec<Option<Work<'a>>>,
}

/// The functions that need clones, each with its requests.
pub(super) type Requesters = Vec<(FunctionId, Requests)>;

impl<'r, 'a> Runner<'r, 'a> {
    pub fn new(reader: &'r Reader<'a>, plan: &'r Plan<'r>, keeps_text: bool) -> Self {
        Self { phases: Phases::new(reader, plan, keeps_text), works: Vec::new() }
    }

    pub fn timings(self) -> Timings {
        self.phases.clock.timings
    }

    /// Fills in `outcomes`, which are new.
    pub fn run(&mut self, outcomes: &mut [FunctionOutcome]) -> Requesters {
        self.run_and_blame(outcomes, None)
    }

    /// Builds the clone that `step` requested, and takes it through the whole plan.
    pub fn run_clone(&mut self, step: usize, request: &CloneRequest) -> (FunctionOutcome, Requests) {
        let mut outcome = FunctionOutcome::new(request.original);
        let requester = self.run_and_blame(slice::from_mut(&mut outcome), Some((step, request))).pop();
        (outcome, requester.map(|(_, requests)| requests).unwrap_or_default())
    }

    fn run_and_blame(&mut self, outcomes: &mut [FunctionOutcome], cloning: Cloning<'_>) -> Requesters {
        self.phases.clock.restart();
        let verify_each = self.phases.plan.pipeline.verify_each;
        let requesters = self.run_together(outcomes, cloning, verify_each);
        for outcome in outcomes.iter_mut().filter(|outcome| outcome.status() == Status::RolledBack) {
            if let Ok(Some(problem)) = contain(|| self.phases.hidden_fault_in_input(outcome.id)) {
                outcome.give_up(problem);
            } else if !verify_each {
                // Only verifying after each pass can name the one at fault.
                let mut again = FunctionOutcome::new(outcome.id);
                self.run_together(slice::from_mut(&mut again), cloning, true);
                if again.problem.is_some() {
                    *outcome = again;
                }
            }
        }
        requesters
    }

    fn run_together(
        &mut self,
        outcomes: &mut [FunctionOutcome],
        cloning: Cloning<'_>,
        verify_each: bool,
    ) -> Requesters {
        self.works.resize_with(outcomes.len(), || None);
        self.attempt(outcomes, |phases, work, outcome| {
            let work = work.insert(phases.parse(outcome.id)?);
            phases.prepare(work, outcome, cloning)
        });
        self.phases.clock.charge(|timings| &mut timings.parse);
        if verify_each || self.phases.plan.pipeline.verify_all_inputs {
            self.advance(outcomes, |timings| &mut timings.verify, |_, work, _| work.verify_input());
        }
        for index in 0..self.phases.plan.steps.len() {
            self.advance(
                outcomes,
                |timings| &mut timings.steps[index],
                |phases, work, outcome| phases.step(work, outcome, index),
            );
            if verify_each {
                self.advance(outcomes, |timings| &mut timings.verify, |_, work, _| work.verify_output());
            }
        }
        self.advance(outcomes, |timings| &mut timings.verify, |_, work, _| work.verify_output());
        let mut requesters = Vec::new();
        self.advance(
            outcomes,
            |timings| &mut timings.print,
            |phases, work, outcome| {
                let requests = phases.finish(work, outcome);
                requesters.extend((!requests.is_empty()).then_some((outcome.id, requests)));
                Ok(())
            },
        );
        self.works.clear();
        requesters
    }

    /// Takes each function that has not failed through `phase`.
    fn advance(
        &mut self,
        outcomes: &mut [FunctionOutcome],
        account: impl FnOnce(&mut Timings) -> &mut std::time::Duration,
        mut phase: impl FnMut(&mut Phases<'r, 'a>, &mut Work<'a>, &mut FunctionOutcome) -> Result<(), Problem>,
    ) {
        self.attempt(outcomes, |phases, work, outcome| {
            work.as_mut().map_or(Ok(()), |work| phase(phases, work, outcome))
        });
        self.phases.clock.charge(account);
    }

    /// Gives up each function for which `phase` fails or panics.
    fn attempt(
        &mut self,
        outcomes: &mut [FunctionOutcome],
        mut phase: impl FnMut(&mut Phases<'r, 'a>, &mut Option<Work<'a>>, &mut FunctionOutcome) -> Result<(), Problem>,
    ) {
        for (work, outcome) in self.works.iter_mut().zip(outcomes) {
            let result = contain(|| phase(&mut self.phases, work, outcome)).unwrap_or_else(|panic| {
                let (offset, message) = (self.phases.start_of(outcome.id), format!("panicked: {panic}"));
                let pass = work.as_ref().and_then(|work| work.last_pass);
                Err(Problem { pass, ..Problem::new(Status::RolledBack, offset, message) })
            });
            if let Err(problem) = result {
                *work = None;
                outcome.give_up(problem);
            }
        }
    }
}
