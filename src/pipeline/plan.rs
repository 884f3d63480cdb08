//! A config and its run-time settings, and the steps that they come to for one stage.

use std::collections::BTreeMap;

use super::{Config, Limit};
use crate::ir::Stage;
use crate::passes::{Options, Pass};
use crate::syntax::{FunctionId, Module};

/// Everything that decides what happens to a function.
#[derive(Clone)]
pub struct Pipeline {
    pub config: Config,
    pub limit: Option<Limit>,
    /// If not empty, only the functions that one of these patterns names are run.
    pub only: Vec<String>,
    /// Verify after every pass, not only at the end.
    pub verify_each: bool,
    /// Verify every function as it was read, not only those that a pass goes on to change.
    pub verify_all_inputs: bool,
}

/// One pass with its options.
#[derive(Clone)]
pub struct Step {
    pub pass: &'static dyn Pass,
    pub options: Options,
    /// In a later round, the same step of the round before.
    pub repeats: Option<usize>,
}

impl Step {
    pub fn name(&self) -> &'static str {
        self.pass.info().name
    }
}

/// What a pipeline does to input at one stage.
pub struct Plan<'p> {
    pub pipeline: &'p Pipeline,
    pub steps: Vec<Step>,
    /// Listed passes that have nothing to do at this stage.
    pub skipped: Vec<&'static dyn Pass>,
}

impl Pipeline {
    pub fn new(config: Config) -> Self {
        Self { config, limit: None, only: Vec::new(), verify_each: false, verify_all_inputs: false }
    }

    /// Every setting that can change a result, by name.
    pub fn keys(&self) -> BTreeMap<String, String> {
        let mut keys = self.config.keys();
        keys.extend(self.limit.iter().map(|limit| ("limit".to_owned(), limit.to_string())));
        keys.extend((!self.only.is_empty()).then(|| ("only".to_owned(), self.only.join("\n"))));
        keys
    }

    /// The definitions of `module` that are run, in file order.
    pub fn selection(&self, module: &Module<'_>) -> Vec<FunctionId> {
        let is_chosen =
            |&id: &FunctionId| self.only.is_empty() || self.only.iter().any(|pattern| module.is_named_by(id, pattern));
        module.definitions().filter(is_chosen).collect()
    }

    pub fn plan(&self, input: Stage) -> Plan<'_> {
        let mut plan = Plan { pipeline: self, steps: Vec::new(), skipped: Vec::new() };
        let mut stage = input;
        for &pass in self.config.passes(input) {
            if pass.info().stages.contains(&stage) {
                plan.steps.push(Step { pass, options: self.config.options(pass).clone(), repeats: None });
                stage = pass.info().lowers_to.unwrap_or(stage);
            } else {
                plan.skipped.push(pass);
            }
        }
        plan.repeat(self.config.rounds());
        plan
    }
}

impl Plan<'_> {
    /// Unrolls the rounds of the steps before the first that lowers.
    fn repeat(&mut self, rounds: u32) {
        let length = self.steps.iter().take_while(|step| step.pass.info().lowers_to.is_none()).count();
        let later_rounds = (length..length * rounds as usize)
            .map(|index| Step { repeats: Some(index - length), ..self.steps[index % length].clone() });
        let later_rounds: Vec<_> = later_rounds.collect();
        self.steps.splice(length..length, later_rounds);
    }
}
