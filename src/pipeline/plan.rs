//! A config and its run-time settings, and the steps that they come to for one stage.

use std::collections::BTreeMap;

use super::{Config, Limit};
use crate::ir::Stage;
use crate::passes::{Options, Pass};

/// Everything that decides what happens to a function.
#[derive(Clone)]
pub struct Pipeline {
    pub config: Config,
    pub limit: Option<Limit>,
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
        Self { config, limit: None, verify_each: false, verify_all_inputs: false }
    }

    /// Every setting that can change a result, by name.
    pub fn keys(&self) -> BTreeMap<String, String> {
        let mut keys = self.config.keys();
        keys.extend(self.limit.iter().map(|limit| ("limit".to_owned(), limit.to_string())));
        keys
    }

    pub fn plan(&self, input: Stage) -> Plan<'_> {
        let mut plan = Plan { pipeline: self, steps: Vec::new(), skipped: Vec::new() };
        let mut stage = input;
        for &pass in self.config.passes(input) {
            if pass.info().stages.contains(&stage) {
                plan.steps.push(Step { pass, options: self.config.options(pass).clone() });
                stage = pass.info().lowers_to.unwrap_or(stage);
            } else {
                plan.skipped.push(pass);
            }
        }
        plan
    }
}
