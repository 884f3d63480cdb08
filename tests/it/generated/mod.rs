//! Runs random pipelines on generated functions. The result must verify, make the same calls with
//! the same values, free every object once, and keep lexical lifetimes across calls.
//!
//! `SILMILL_SEEDS=1000..50000 cargo test generated` tries other cases.

mod careless_edits;
mod generator;
mod heap;
mod interpreter;
mod lowered;
mod scopes;
mod statements;

use std::ops::Range;

use fastrand::Rng;
use silmill::ir::Stage;
use silmill::passes::OptionValue;
use silmill::pipeline::{Limit, Registry, run_module};
use silmill::syntax::Module;

use crate::support::pipeline;

const SEEDS: Range<u64> = 0..400;
/// The runs of each function, which take different branches.
const RUNS: Range<u64> = 0..4;

#[derive(Clone, Debug, Default)]
struct Settings {
    passes: Vec<&'static str>,
    options: Vec<String>,
    limit: Option<String>,
}

impl Settings {
    /// Passes for `stage`, after ownership elimination if that is lowered SIL.
    fn random(random: &mut Rng, stage: Stage) -> Self {
        let passes = Vec::from_iter((stage == Stage::Lowered).then_some("ownership-elimination"));
        Self { passes, ..Self::default() }.extended(random, stage, |_| true)
    }

    /// Adds random passes that are `wanted`, their options, and perhaps a limit.
    fn extended(self, random: &mut Rng, mut stage: Stage, wanted: impl Fn(&str) -> bool) -> Self {
        let (registry, mut settings) = (Registry::default(), self);
        for _ in 0..random.usize(1..8) {
            let all = registry.passes().map(|pass| pass.info());
            let fitting: Vec<_> = all.filter(|it| it.stages.contains(&stage) && wanted(it.name)).collect();
            let pass = random.choice(fitting).unwrap();
            stage = pass.lowers_to.unwrap_or(stage);
            settings.passes.push(pass.name);
            for option in pass.options {
                let value = match option.default {
                    OptionValue::Flag(_) => random.bool().to_string(),
                    OptionValue::Choice(_) => random.choice(option.choices).unwrap().to_string(),
                    OptionValue::Number(_) if random.u8(..10) == 0 => random.u8(..4).to_string(),
                    OptionValue::Number(_) => continue,
                };
                settings.options.push(format!("{}.{}={value}", pass.name, option.name));
            }
        }
        let limit = format!("{}.{}", random.usize(1..=settings.passes.len()), random.u8(..4));
        Self { limit: (random.u8(..4) == 0).then_some(limit), ..settings }
    }

    /// Drops every pass and option that `still_fails` does not need.
    fn minimized(mut self, still_fails: impl Fn(&Self) -> bool) -> Self {
        let mut try_without = |remove: &dyn Fn(&mut Self)| {
            let mut smaller = self.clone();
            remove(&mut smaller);
            if !smaller.passes.is_empty() && still_fails(&smaller) {
                self = smaller;
            }
            (self.passes.len(), self.options.len())
        };
        let (passes, options) = try_without(&|settings| settings.limit = None);
        (0..passes).rev().for_each(|index| _ = try_without(&|settings| _ = settings.passes.remove(index)));
        (0..options).rev().for_each(|index| _ = try_without(&|settings| _ = settings.options.remove(index)));
        self
    }

    /// The rewritten module.
    fn apply(&self, text: &str) -> Result<String, String> {
        let passes = format!("passes={}", self.passes.join(","));
        let mut pipeline = pipeline([&passes].into_iter().chain(&self.options).map(String::as_str));
        pipeline.limit = self.limit.as_ref().map(|limit| limit.parse::<Limit>().unwrap());
        let module = Module::new(text);
        let outcome = run_module(&module, &pipeline.plan(module.form().stage), true, &|_| {});
        if let Some(problem) = outcome.functions.iter().find_map(|function| function.problem.as_ref()) {
            return Err(format!("{}: {} {}", problem.status.name(), problem.pass.unwrap_or(""), problem.message));
        }
        let mut out = Vec::new();
        outcome.write_sil(&module, &mut out).unwrap();
        Ok(String::from_utf8(out).unwrap())
    }
}

fn behave_alike(before: &str, after: &str) -> Result<(), String> {
    let expected =
        interpreter::run(before, RUNS).map_err(|fault| format!("the generated function is wrong: {fault}"))?;
    for (expected, found) in expected.iter().zip(interpreter::run(after, RUNS)?) {
        for (index, (expected, found)) in expected.iter().zip(&found).enumerate() {
            if expected.call != found.call {
                return Err(format!("call {index} was {}, and is {}", expected.call, found.call));
            }
            if let Some(object) = expected.lexical_objects.difference(&found.live_objects).next() {
                return Err(format!("#{object} has a lexical lifetime, and dies before call {index}, {}", found.call));
            }
        }
        if expected.len() != found.len() {
            return Err(format!("there were {} calls, and are {}", expected.len(), found.len()));
        }
    }
    Ok(())
}

fn subject(text: &str) -> &str {
    let module = Module::new(text);
    module.function_text(module.find("subject").unwrap())
}

#[test]
fn random_pipelines_keep_what_generated_functions_do() {
    check_random_pipelines(Stage::Ossa);
}

#[test]
fn random_pipelines_without_ownership_do_so_too() {
    check_random_pipelines(Stage::Lowered);
}

fn seeds() -> Range<u64> {
    std::env::var("SILMILL_SEEDS").map_or(SEEDS, |seeds| {
        let (start, end) = seeds.split_once("..").expect("expected START..END");
        start.parse().unwrap()..end.parse().unwrap()
    })
}

fn check_random_pipelines(stage: Stage) {
    let seeds = seeds();
    let (mut failures, mut changed) = (Vec::new(), 0);
    for seed in seeds.clone() {
        let mut random = Rng::with_seed(seed);
        let (text, settings) =
            (generator::module(random.fork(), random.usize(1..24)), Settings::random(&mut random, stage));
        let check = |settings: &Settings| {
            let after = settings.apply(&text)?;
            behave_alike(&text, &after).map(|()| subject(&text) != subject(&after))
        };
        match check(&settings) {
            Ok(is_changed) => changed += u64::from(is_changed),
            Err(_) => {
                let settings = settings.minimized(|settings| check(settings).is_err());
                let title = format!("seed {seed}: {}\n  {settings:?}", check(&settings).unwrap_err());
                let after = settings.apply(&text).map_or(String::new(), |after| subject(&after).to_owned());
                failures.push((title, format!("{}\n\n{after}", subject(&text))));
            }
        }
    }
    failures.sort_by_key(|(_, functions)| functions.len());
    let titles: Vec<_> = failures.iter().map(|(title, _)| title.as_str()).collect();
    assert!(failures.is_empty(), "{}\n\nThe first, before and after:\n{}", titles.join("\n"), failures[0].1);
    assert!(changed * 3 >= seeds.end - seeds.start - 1, "the passes changed only {changed} functions");
}

#[test]
fn the_interpreter_notices_an_early_deinit_a_leak_and_a_use_after_free() {
    let call = "%f = function_ref @replace_shared : $@convention(thin) () -> ()\n  \
        %r = apply %f() : $@convention(thin) () -> ()";
    let with_body = |body: &str| {
        let module = generator::module(Rng::with_seed(0), 0);
        let (head, _) = module.split_once("%5 : @guaranteed $Holder):\n").unwrap();
        format!("{head}%5 : @guaranteed $Holder):\n  {body}\n  %t = load [take] %2\n  return %t\n}}\n")
    };
    let before = with_body(&format!("{call}\n  destroy_value %0"));
    let fault = |body: String| behave_alike(&before, &with_body(&body)).unwrap_err();
    assert!(fault(format!("destroy_value %0\n  {call}")).contains("has a lexical lifetime"));
    assert!(fault(call.to_owned()).contains("leak"));
    assert!(fault(format!("{call}\n  destroy_value %0\n  destroy_value %0")).contains("use after free"));
    assert!(fault("destroy_value %0".to_owned()).contains("call 0 was replace_shared()"));
}
