//! Bisects with a user's command as the judge of the emitted SIL.

use std::fs;
use std::path::Path;

use super::{Finding, Search, Suspect, rewrite, with_modules};
use crate::corpus::{Input, Scratch, write_output};
use crate::investigate::minimize::{first_where, minimize};
use crate::investigate::replay::Replay;
use crate::investigate::{InvestigateError, TestCommand};
use crate::pipeline::{ModuleOutcome, Pipeline, run_module};
use crate::syntax::Module;

/// With this exit code a command says that it cannot judge. That counts as not bad.
const CANNOT_TEST: i32 = 125;

/// A function, by the index of its module and of its outcome there.
type Position = (usize, usize);

struct Judge<'j> {
    command: &'j TestCommand,
    inputs: &'j [&'j Input],
    modules: &'j [Module<'j>],
    folder: &'j Path,
}

impl Judge<'_> {
    fn run(&self, pipeline: &Pipeline) -> Vec<ModuleOutcome> {
        self.modules
            .iter()
            .map(|module| run_module(module, &pipeline.plan(module.form().stage), true, &|_| {}))
            .collect()
    }

    /// The command's exit code. It is given the one file, or else the folder of them all.
    fn exit_code(&self, outcomes: &[ModuleOutcome]) -> Result<i32, InvestigateError> {
        for ((input, module), outcome) in self.inputs.iter().zip(self.modules).zip(outcomes) {
            let path = self.folder.join(&input.plain_file);
            fs::create_dir_all(path.parent().unwrap_or(self.folder))?;
            write_output(Some(&path), |out| outcome.write_sil(module, out))?;
        }
        match self.inputs {
            [only] => self.command.run(&self.folder.join(&only.plain_file)),
            _ => self.command.run(self.folder),
        }
    }

    fn is_bad(&self, outcomes: &[ModuleOutcome]) -> Result<bool, InvestigateError> {
        Ok(!matches!(self.exit_code(outcomes)?, 0 | CANNOT_TEST))
    }
}

pub(super) fn bisect(search: &Search<'_>, command: &TestCommand) -> Result<Finding, InvestigateError> {
    let (inputs, folder) = (search.corpus.inputs.iter().collect::<Vec<_>>(), Scratch::new()?);
    with_modules(&inputs, |modules| {
        let judge = Judge { command, inputs: &inputs, modules, folder: folder.path() };
        let good = judge.run(search.good);
        let code = judge.exit_code(&good)?;
        if code != 0 {
            return Err(InvestigateError::Premise(format!(
                "good is not good: the test exits with {code} on its output"
            )));
        }
        if let code @ (0 | CANNOT_TEST) = judge.exit_code(&judge.run(&search.pipeline_with(&search.differences)?))? {
            return Err(InvestigateError::Premise(format!("bad is not bad: the test exits with {code} on its output")));
        }
        let differences = search.culprits(|pipeline| judge.is_bad(&judge.run(pipeline)))?;
        let pipeline = search.pipeline_with(&differences)?;
        let bad = judge.run(&pipeline);
        let needed = minimize(&differing(&good, &bad), |chosen| judge.is_bad(&mixed(&good, &bad, chosen)))?;
        let id_at = |(module, function): Position| good[module].functions[function].id;
        let rewrites = match needed.last() {
            Some(&last) => {
                let replay = |pipeline| Replay { module: &modules[last.0], id: id_at(last), pipeline };
                let (subpasses, name) =
                    (replay(&pipeline).rewrites(), modules[last.0].function(id_at(last)).header.name);
                let is_bad_after = |count: usize| {
                    let limit = count
                        .checked_sub(1)
                        .map_or(crate::pipeline::Limit::new(0, None), |last| subpasses[last].limit());
                    let limited = judge.run(&Pipeline { limit: Some(limit.for_functions(name)), ..pipeline.clone() });
                    judge.is_bad(&mixed(&good, &limited, &needed))
                };
                match first_where(0, subpasses.len(), is_bad_after)?.checked_sub(1) {
                    Some(index) => vec![rewrite::describe(replay(&pipeline), subpasses[index], false)],
                    // It is bad with no rewrite at all, so the test wants one that only good makes.
                    None => rewrite::first_divergence(replay(search.good), replay(&pipeline)),
                }
            }
            None => Vec::new(),
        };
        let functions = needed.iter().map(|&at| Suspect::new(inputs[at.0], &modules[at.0], id_at(at), None)).collect();
        let (all_differences, shown) = (search.differences.len(), needed.len().saturating_sub(1));
        Ok(Finding { differences, all_differences, config: pipeline.config.clone(), functions, shown, rewrites })
    })
}

fn differing(good: &[ModuleOutcome], bad: &[ModuleOutcome]) -> Vec<Position> {
    let of_module = |(module, (good, bad)): (usize, (&ModuleOutcome, &ModuleOutcome))| {
        let pairs = good.functions.iter().zip(&bad.functions).enumerate();
        pairs
            .filter(|(_, (good, bad))| good.text != bad.text)
            .map(|(function, _)| (module, function))
            .collect::<Vec<_>>()
    };
    good.iter().zip(bad).enumerate().flat_map(of_module).collect()
}

/// The `good` output with the `chosen` functions from `bad`, and every clone that either may call.
fn mixed(good: &[ModuleOutcome], bad: &[ModuleOutcome], chosen: &[Position]) -> Vec<ModuleOutcome> {
    let mut mixed = good.to_vec();
    for &(module, function) in chosen {
        mixed[module].functions[function] = bad[module].functions[function].clone();
    }
    for (mixed, bad) in mixed.iter_mut().zip(bad) {
        let known: std::collections::HashSet<_> = mixed.clones.iter().map(|clone| clone.name.clone()).collect();
        mixed.clones.extend(bad.clones.iter().filter(|clone| !known.contains(&clone.name)).cloned());
        // A function from the other side may still call an original that this side erased.
        for function in mixed.functions.iter_mut().filter(|function| function.is_erased) {
            (function.is_erased, function.text) = (false, None);
        }
    }
    mixed
}
