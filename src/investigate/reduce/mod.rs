//! Shrinks a module to a small, valid, stand-alone file that keeps a property.

mod declarations;
mod excerpt;
mod shrink;

use self::excerpt::Excerpt;
use super::explain::BailoutName;
use super::minimize::minimize;
use super::{InvestigateError, TestCommand};
use crate::corpus::Scratch;
use crate::pipeline::{Pipeline, Status, run_module};
use crate::syntax::{FunctionId, Module};

/// How many of the smallest functions with the property are tried alone.
const SEEDS: usize = 8;

/// What the reduced file must keep.
pub enum Property {
    Bailout(BailoutName),
    /// A function that the verifier rejects, as input or after a pass.
    VerifierFailure,
    /// The exit code of a command on the file.
    Command(TestCommand),
}

/// The property as the original file has it.
enum Goal<'g> {
    Bailout(BailoutName),
    RolledBack(Option<&'static str>),
    InvalidInput(String),
    ExitCode(&'g TestCommand, i32),
}

struct Oracle<'o> {
    goal: Goal<'o>,
    pipeline: &'o Pipeline,
    /// Runs no pass, and verifies every function.
    verifier: Pipeline,
    /// Reducing must not make a valid file invalid.
    must_be_valid: bool,
}

impl Oracle<'_> {
    /// The functions that have the property. For a command that cannot be told.
    fn witnesses(&self, module: &Module<'_>) -> Vec<FunctionId> {
        if let Goal::Bailout(name) = self.goal {
            return name.find(module, self.pipeline).into_iter().map(|(id, _)| id).collect();
        }
        let functions = run_module(module, &self.pipeline.plan(module.form().stage), false, &|_| {}).functions;
        let failed = functions.into_iter().filter(|function| match (&self.goal, &function.problem) {
            (Goal::RolledBack(pass), Some(problem)) => problem.status == Status::RolledBack && problem.pass == *pass,
            (Goal::InvalidInput(message), Some(problem)) => {
                problem.status == Status::InvalidInput && problem.message == *message
            }
            _ => false,
        });
        failed.map(|function| function.id).collect()
    }

    fn is_valid(&self, module: &Module<'_>) -> bool {
        run_module(module, &self.verifier.plan(module.form().stage), false, &|_| {}).worst_status() == Status::Ok
    }

    fn holds(&self, text: &str) -> Result<bool, InvestigateError> {
        let module = Module::new(text);
        if self.must_be_valid && !self.is_valid(&module) {
            return Ok(false);
        }
        match self.goal {
            Goal::ExitCode(command, code) => Ok(exit_code(command, text)? == code),
            _ => Ok(!self.witnesses(&module).is_empty()),
        }
    }
}

fn exit_code(command: &TestCommand, text: &str) -> Result<i32, InvestigateError> {
    let folder = Scratch::new()?;
    let path = folder.path().join("main.sil");
    std::fs::write(&path, text)?;
    command.run(&path)
}

/// The text of the smallest module that is found to keep `property`.
pub fn reduce(module: &Module<'_>, pipeline: &Pipeline, property: &Property) -> Result<String, InvestigateError> {
    let pipeline = &Pipeline { verify_all_inputs: true, ..pipeline.clone() };
    let goal = match property {
        Property::Bailout(name) => Goal::Bailout(*name),
        Property::Command(command) => Goal::ExitCode(command, exit_code(command, module.text())?),
        Property::VerifierFailure => {
            let functions = run_module(module, &pipeline.plan(module.form().stage), false, &|_| {}).functions;
            let problems = functions.into_iter().filter_map(|function| function.problem);
            match problems
                .filter(|problem| matches!(problem.status, Status::InvalidInput | Status::RolledBack))
                .max_by_key(|problem| problem.status)
            {
                Some(problem) if problem.status == Status::RolledBack => Goal::RolledBack(problem.pass),
                Some(problem) => Goal::InvalidInput(problem.message),
                None => {
                    return Err(InvestigateError::Premise(
                        "the verifier rejects nothing here, before or after the passes".to_owned(),
                    ));
                }
            }
        }
    };
    let verifier = Pipeline {
        verify_all_inputs: true,
        ..Pipeline::new(crate::pipeline::Config::empty(pipeline.config.registry()))
    };
    let mut oracle = Oracle { goal, pipeline, verifier, must_be_valid: false };
    let mut excerpt = choose_functions(module, &oracle)?;
    let holds = |oracle: &Oracle<'_>, excerpt: &Excerpt<'_>| oracle.holds(&excerpt.text());
    oracle.must_be_valid = oracle.is_valid(&Module::new(&excerpt.text()));
    for simplify in Excerpt::SIMPLIFICATIONS {
        let simpler = simplify(&excerpt);
        if holds(&oracle, &simpler)? {
            excerpt = simpler;
        }
    }
    for index in 0..excerpt.functions.len() {
        let text = excerpt.functions[index].1.clone();
        let holds_with = |text: &str| holds(&oracle, &excerpt.with_function(index, text));
        let shrunk = shrink::shrink(module, text, holds_with)?;
        excerpt = excerpt.with_function(index, &shrunk);
    }
    // Smaller bodies may need fewer callees.
    excerpt.functions =
        minimize(&excerpt.functions, |functions| holds(&oracle, &excerpt.of(functions.to_vec(), &excerpt.tables)))?;
    Ok(excerpt.text())
}

/// As few whole functions and tables as keep the property.
fn choose_functions<'m>(module: &'m Module<'m>, oracle: &Oracle<'_>) -> Result<Excerpt<'m>, InvestigateError> {
    let whole = Excerpt::whole(module);
    let with = |ids: &[FunctionId], tables: &[_]| {
        whole.of(ids.iter().map(|&id| (id, module.function_text(id).to_owned())).collect(), tables)
    };
    let mut seeds = oracle.witnesses(module);
    if seeds.is_empty() && !matches!(oracle.goal, Goal::ExitCode(..)) {
        return Err(InvestigateError::Premise("no function here has that bailout under this config".to_owned()));
    }
    seeds.dedup();
    seeds.sort_by_key(|&id| module.function(id).range.len());
    for alone in seeds.chunks(1).take(SEEDS).map(|seed| with(seed, &[])) {
        if oracle.holds(&alone.text())? {
            return Ok(alone);
        }
    }
    if !oracle.holds(&whole.text())? {
        return Err(InvestigateError::Premise(
            "the test gives another result once comments between functions are dropped".to_owned(),
        ));
    }
    // Small functions first, since the search prefers those that come early.
    let mut all: Vec<_> = module.definitions().collect();
    all.sort_by_key(|&id| module.function(id).range.len());
    let tables = minimize(&whole.tables, |tables| oracle.holds(&with(&all, tables).text()))?;
    let ids = minimize(&all, |ids| oracle.holds(&with(ids, &tables).text()))?;
    Ok(with(&ids, &tables))
}
