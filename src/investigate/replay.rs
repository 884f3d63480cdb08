//! Shows one function at any point of the pipeline, by running it again up to a limit.

use similar::TextDiff;

use crate::pipeline::{FunctionOutcome, Limit, Pipeline, Plan, run_functions};
use crate::syntax::{FunctionId, Module, print_function};

/// A point in a function's way through the pipeline: after this many rewrites of this step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Subpass {
    pub step: usize,
    pub rewrites: u32,
}

impl Subpass {
    pub fn limit(self) -> Limit {
        Limit::new(self.step + 1, Some(self.rewrites))
    }

    /// The point just before its last rewrite.
    pub fn previous(self) -> Self {
        Self { rewrites: self.rewrites.saturating_sub(1), ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Replay<'r> {
    pub module: &'r Module<'r>,
    pub id: FunctionId,
    pub pipeline: &'r Pipeline,
}

impl<'r> Replay<'r> {
    pub fn plan(&self) -> Plan<'r> {
        self.pipeline.plan(self.module.form().stage)
    }

    /// The outcome up to `limit`, or else up to the pipeline's own.
    pub fn run(&self, limit: Option<Limit>) -> FunctionOutcome {
        let pipeline = Pipeline { limit: limit.or_else(|| self.pipeline.limit.clone()), ..self.pipeline.clone() };
        run_functions(self.module, &[self.id], &pipeline.plan(self.module.form().stage), true, &|_| {})
            .functions
            .remove(0)
    }

    /// The function's text at `limit`, valid or not. Values keep their names from one limit to the next.
    pub fn text_at(&self, limit: Limit) -> String {
        let outcome = self.run(Some(limit));
        let changed =
            outcome.problem.and_then(|problem| problem.rejected).or(outcome.text.filter(|_| !outcome.is_erased));
        changed.unwrap_or_else(|| {
            self.module.read(|reader| {
                let mut text = String::new();
                reader
                    .parse(self.id)
                    .inspect(|f| print_function(f, &mut text))
                    .map_or_else(|_| self.module.function_text(self.id).to_owned(), |_| text)
            })
        })
    }

    /// Every rewrite, in order.
    pub fn rewrites(&self) -> Vec<Subpass> {
        let steps = self.run(None).steps;
        steps
            .iter()
            .flat_map(|done| (1..=done.record.applied).map(|rewrites| Subpass { step: done.step, rewrites }))
            .collect()
    }

    /// What the last rewrite before `subpass` did.
    pub fn diff_of(&self, subpass: Subpass) -> String {
        unified_diff(&self.text_at(subpass.previous().limit()), &self.text_at(subpass.limit()))
    }
}

pub(super) fn unified_diff(before: &str, after: &str) -> String {
    TextDiff::from_lines(before, after).unified_diff().context_radius(3).missing_newline_hint(false).to_string()
}
