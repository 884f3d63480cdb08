//! The marginal effect of each pass or option, by package.
//!
//! Each file is read and indexed once, and callee summaries are shared. A variant runs only on the
//! functions that it can affect.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Difference;
use crate::corpus::{Corpus, Input, Unread};
use crate::ir::Stage;
use crate::passes::OptionValue;
use crate::pipeline::{Config, ConfigError, FunctionOutcome, Pipeline, Plan, Status, run_functions, run_module};
use crate::report::{Metrics, Origin};
use crate::syntax::Module;

/// A config to set beside the base one.
pub struct Variant {
    pub name: String,
    pub config: Config,
}

impl Variant {
    /// One for each pass that `base` lists, without it.
    pub fn leaving_out_each_pass(base: &Config) -> Result<Vec<Self>, ConfigError> {
        let mut removals: Vec<(&str, Vec<Difference>)> = Vec::new();
        for stage in Stage::ALL {
            for (position, pass) in base.passes(stage).iter().map(|pass| pass.info().name).enumerate() {
                let removal = Difference::Remove { stage, position, pass };
                match removals.iter_mut().find(|(name, _)| *name == pass) {
                    Some((_, of_pass)) => of_pass.push(removal),
                    None => removals.push((pass, vec![removal])),
                }
            }
        }
        removals
            .iter()
            .map(|(pass, removals)| {
                Ok(Self { name: format!("without {pass}"), config: Difference::apply(base, removals)? })
            })
            .collect()
    }

    /// One for `KEY=VALUE`, or for a bare `KEY` one for each other value that it can have.
    pub fn varying(base: &Config, setting: &str) -> Result<Vec<Self>, ConfigError> {
        let (key, values) = match setting.split_once('=') {
            Some((key, value)) => (key, vec![value]),
            None => {
                let passes = base.registry().passes().map(|pass| pass.info());
                let mut specs = passes.flat_map(|pass| pass.options.iter().map(move |spec| (pass.name, spec)));
                match specs
                    .find(|&(pass, spec)| setting == spec.name || setting.split_once('.') == Some((pass, spec.name)))
                {
                    Some((_, spec)) if matches!(spec.default, OptionValue::Flag(_)) => (setting, vec!["true", "false"]),
                    Some((_, spec)) if !spec.choices.is_empty() => (setting, spec.choices.to_vec()),
                    // Setting it to nothing gives the error that says what it takes.
                    _ => (setting, vec![""]),
                }
            }
        };
        let mut variants = Vec::new();
        for value in values {
            let mut config = base.clone();
            config.set(key, value)?;
            variants.extend(
                (setting.contains('=') || config.keys() != base.keys())
                    .then(|| Self { name: format!("{key}={value}"), config }),
            );
        }
        Ok(variants)
    }

    /// One for each way in which `other` differs from `base`.
    pub fn toward(base: &Config, other: &Config) -> Result<Vec<Self>, ConfigError> {
        let variant = |difference: Difference| {
            Ok(Self { name: difference.to_string(), config: Difference::apply(base, &[difference])? })
        };
        Difference::between(base, other).into_iter().map(variant).collect()
    }
}

/// One variant on one package at one stage.
#[derive(Clone, Debug, Serialize)]
pub struct ImpactRow {
    pub stage: &'static str,
    /// `None` for the base config, whose metrics are its totals.
    pub variant: Option<String>,
    pub package: String,
    /// The variant's totals minus those of the base.
    #[serde(flatten)]
    pub metrics: Metrics,
}

pub struct Impact {
    /// By stage, then the base and the variants in order, then package.
    pub rows: Vec<ImpactRow>,
    /// How many functions some config could not process. They are left out of every change.
    pub unprocessed: u64,
    pub worst_status: Status,
    pub unread: Vec<Unread>,
}

/// The base's totals and each variant's change, for one module. A variant that is the base there has none.
struct ModuleImpact {
    stage: Stage,
    metrics: Vec<Option<Metrics>>,
    statuses: Vec<Status>,
}

pub fn impact(corpus: &Corpus, base: &Pipeline, variants: &[Variant], progress: &(dyn Fn(u64) + Sync)) -> Impact {
    let pipelines: Vec<_> =
        variants.iter().map(|variant| Pipeline { config: variant.config.clone(), ..base.clone() }).collect();
    let (mut totals, mut statuses) = (BTreeMap::<_, Metrics>::new(), Vec::new());
    let measure = |input: &Input, module: &Module<'_>| {
        let found = module_impact(module, base, &pipelines);
        progress(input.stored_bytes);
        found
    };
    let unread = corpus.process_modules(measure, |input, found| {
        for (index, metrics) in
            found.metrics.into_iter().enumerate().filter_map(|(index, metrics)| Some((index, metrics?)))
        {
            *totals.entry((found.stage, index, input.package.name.clone())).or_default() += metrics;
        }
        statuses.extend(found.statuses);
    });
    let row = |((stage, index, package), metrics): ((Stage, usize, _), _)| ImpactRow {
        stage: stage.name(),
        variant: index.checked_sub(1).map(|index| variants[index].name.clone()),
        package,
        metrics,
    };
    Impact {
        rows: totals.into_iter().map(row).collect(),
        unprocessed: statuses.len() as u64,
        worst_status: statuses.into_iter().max().unwrap_or(Status::Ok),
        unread,
    }
}

fn module_impact(module: &Module<'_>, base: &Pipeline, variants: &[Pipeline]) -> ModuleImpact {
    let (stage, base_plan) = (module.form().stage, base.plan(module.form().stage));
    let mut functions = run_module(module, &base_plan, false, &|_| {}).functions;
    let mut statuses: Vec<_> =
        functions.iter().map(FunctionOutcome::status).filter(|&status| status != Status::Ok).collect();
    functions.retain(|function| {
        function.problem.is_none() && Origin::of(&module.function(function.id).header).counts_in_totals()
    });
    let mut metrics = vec![Some(functions.iter().map(Metrics::of_function).sum())];
    for variant in variants {
        let plan = variant.plan(stage);
        let dropped = dropped_steps(&base_plan, &plan);
        if dropped.as_ref().is_some_and(Vec::is_empty) {
            metrics.push(None);
            continue;
        }
        // Dropping steps that rewrote nothing in a function changes nothing there.
        let is_affected = |function: &&FunctionOutcome| {
            dropped.as_ref().is_none_or(|dropped| {
                function.steps.iter().any(|done| done.record.applied > 0 && dropped.contains(&done.step))
            })
        };
        let affected: Vec<_> = functions.iter().filter(is_affected).collect();
        let varied = run_functions(
            module,
            &affected.iter().map(|function| function.id).collect::<Vec<_>>(),
            &plan,
            false,
            &|_| {},
        )
        .functions;
        statuses.extend(varied.iter().map(FunctionOutcome::status).filter(|&status| status != Status::Ok));
        let pairs = varied.iter().zip(affected).filter(|(varied, _)| varied.problem.is_none());
        metrics.push(Some(pairs.map(|(varied, base)| Metrics::of_function(varied) - Metrics::of_function(base)).sum()));
    }
    ModuleImpact { stage, metrics, statuses }
}

/// The steps of `base` that `plan` lacks, if it differs in no other way.
fn dropped_steps(base: &Plan<'_>, plan: &Plan<'_>) -> Option<Vec<usize>> {
    let mut kept = plan.steps.iter().peekable();
    let is_dropped = |&index: &usize| {
        kept.next_if(|step| step.name() == base.steps[index].name() && step.options == base.steps[index].options)
            .is_none()
    };
    let dropped: Vec<_> = (0..base.steps.len()).filter(is_dropped).collect();
    // A limit counts steps, so it means something else once one is gone.
    (kept.next().is_none() && (dropped.is_empty() || base.pipeline.limit.is_none())).then_some(dropped)
}
