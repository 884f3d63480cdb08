//! From two configs to one rewrite: the differences that matter, then the functions, then the subpass.

mod by_command;
mod by_score;
mod rewrite;

use std::path::PathBuf;

use super::minimize::minimize;
use super::{Difference, InvestigateError, TestCommand};
use crate::corpus::{Corpus, Input, Source};
use crate::pipeline::{Config, Limit, Pipeline};
use crate::report::Metric;
use crate::syntax::Module;

/// What tells good from bad.
pub enum Test {
    /// Bad is where the metric is lower.
    Metric(Metric),
    /// Bad is where a function is rolled back.
    Verifier,
    /// Bad is where the command fails on the emitted SIL.
    Command(TestCommand),
}

/// A function that the bad config gets wrong.
pub struct Suspect {
    pub path: PathBuf,
    pub name: String,
    pub demangled: String,
    /// How much of the metric it loses.
    pub loss: Option<i64>,
}

/// One rewrite of one function.
pub struct Rewrite {
    /// The good config makes it and the bad one does not, rather than the other way round.
    pub is_of_good: bool,
    pub pass: &'static str,
    /// Its number within the pass, from 1.
    pub subpass: u32,
    /// Stops the function just after it.
    pub limit: Limit,
    pub diff: String,
}

pub struct Finding {
    /// The differences that reproduce the regression, each of which is needed.
    pub differences: Vec<Difference>,
    pub all_differences: usize,
    /// The good config with `differences`.
    pub config: Config,
    /// Worst first. For a command, those that fail only together.
    pub functions: Vec<Suspect>,
    /// The index in `functions` of the one that `rewrites` are in.
    pub shown: usize,
    /// Where the two configs part: one rewrite, or one of each in the same pass.
    pub rewrites: Vec<Rewrite>,
}

pub fn bisect(corpus: &Corpus, good: &Pipeline, bad: &Pipeline, test: &Test) -> Result<Finding, InvestigateError> {
    let differences = Difference::between(&good.config, &bad.config);
    if differences.is_empty() {
        return Err(InvestigateError::Premise("the two configs are the same".to_owned()));
    }
    let search = Search { corpus, good, differences };
    match test {
        Test::Metric(metric) => by_score::bisect(&search, Some(*metric)),
        Test::Verifier => by_score::bisect(&search, None),
        Test::Command(command) => by_command::bisect(&search, command),
    }
}

struct Search<'s> {
    corpus: &'s Corpus,
    good: &'s Pipeline,
    differences: Vec<Difference>,
}

impl Search<'_> {
    fn pipeline_with(&self, differences: &[Difference]) -> Result<Pipeline, InvestigateError> {
        Ok(Pipeline { config: Difference::apply(&self.good.config, differences)?, ..self.good.clone() })
    }

    /// The fewest differences with which the pipeline `is_bad`.
    fn culprits(
        &self,
        mut is_bad: impl FnMut(&Pipeline) -> Result<bool, InvestigateError>,
    ) -> Result<Vec<Difference>, InvestigateError> {
        let mut suffices = |differences: &[Difference]| {
            Ok::<_, InvestigateError>(!differences.is_empty() && is_bad(&self.pipeline_with(differences)?)?)
        };
        let together = minimize(&self.differences, &mut suffices)?;
        // Several that only fail together may hide one that fails alone.
        for alone in self.differences.chunks(1).filter(|_| together.len() > 1) {
            if suffices(alone)? {
                return Ok(alone.to_vec());
            }
        }
        Ok(together)
    }
}

/// Keeps `inputs` in memory for the length of `work`.
fn with_modules<R>(
    inputs: &[&Input],
    work: impl FnOnce(&[Module<'_>]) -> Result<R, InvestigateError>,
) -> Result<R, InvestigateError> {
    let read = |input: &&Input| {
        Ok((Source::read(&input.path).map_err(InvestigateError::reading(input))?, input.package.declarations()))
    };
    let sources = inputs.iter().map(read).collect::<Result<Vec<_>, InvestigateError>>()?;
    let modules = sources.iter().zip(inputs).map(|((source, declarations), input)| {
        Ok(Module::new(source.text().map_err(InvestigateError::reading(input))?).with_package(declarations))
    });
    work(&modules.collect::<Result<Vec<_>, InvestigateError>>()?)
}

impl Suspect {
    fn new(input: &Input, module: &Module<'_>, id: crate::syntax::FunctionId, loss: Option<i64>) -> Self {
        let item = module.function(id);
        Self {
            path: input.path.clone(),
            name: item.header.name.to_owned(),
            demangled: item.demangled_name().to_owned(),
            loss,
        }
    }
}
