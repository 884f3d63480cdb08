//! Bisects a drop in a metric, or a rollback. Both show function by function, so after one run of
//! each config the search needs only a sample of the functions that got worse.

use super::{Finding, Search, Suspect, rewrite, with_modules};
use crate::corpus::Input;
use crate::investigate::replay::Replay;
use crate::investigate::{Difference, InvestigateError};
use crate::pipeline::{FunctionOutcome, Pipeline, Status, run_functions, run_module};
use crate::report::{Metric, Metrics, Origin, grouped};
use crate::syntax::{FunctionId, Module};

/// A set of differences reproduces the regression if it causes this share of the loss.
const REPRODUCING_PERCENT: i64 = 90;
/// The sample is about this many functions, from this many files.
const SAMPLE_FUNCTIONS: usize = 200;
const SAMPLE_FILES: usize = 4;

/// A metric, or with `None` minus one for a rollback.
#[derive(Clone, Copy)]
struct Score(Option<Metric>);

/// A function that scores lower under the bad config.
struct Loser {
    id: FunctionId,
    good_score: i64,
    loss: i64,
    bytes: usize,
    suspect: Suspect,
}

/// The losers of one file, in file order.
struct Losers<'c> {
    input: &'c Input,
    functions: Vec<Loser>,
}

impl Score {
    fn of(self, module: &Module<'_>, function: &FunctionOutcome) -> i64 {
        match self.0 {
            Some(metric) if Origin::of(&module.function(function.id).header).counts_in_totals() => {
                (metric.of)(&Metrics::of_function(function))
            }
            Some(_) => 0,
            None => -i64::from(function.status() == Status::RolledBack),
        }
    }

    /// How much `pipeline` loses on each of `losers`.
    fn losses(self, module: &Module<'_>, losers: &[&Loser], pipeline: &Pipeline) -> Vec<i64> {
        let ids: Vec<_> = losers.iter().map(|loser| loser.id).collect();
        let outcome = run_functions(module, &ids, &pipeline.plan(module.form().stage), false, &|_| {});
        losers
            .iter()
            .zip(&outcome.functions)
            .map(|(loser, function)| loser.good_score - self.of(module, function))
            .collect()
    }

    /// Any one rollback reproduces a verifier failure.
    fn reproduces(self, loss: i64, whole_loss: i64) -> bool {
        if self.0.is_some() { loss * 100 >= whole_loss * REPRODUCING_PERCENT } else { loss > 0 }
    }
}

pub(super) fn bisect(search: &Search<'_>, metric: Option<Metric>) -> Result<Finding, InvestigateError> {
    let score = Score(metric);
    let mut files = find_losers(search, score)?;
    files.sort_by_key(|file| std::cmp::Reverse(file.functions.iter().map(|loser| loser.loss).sum::<i64>()));
    let whole_loss = files.iter().flat_map(|file| &file.functions).map(|loser| loser.loss).sum();
    let all_losses = |pipeline: &Pipeline| {
        let losses = files.iter().map(|file| {
            let losers: Vec<_> = file.functions.iter().collect();
            file.input
                .with_module(|module| score.losses(module, &losers, pipeline))
                .map_err(InvestigateError::reading(file.input))
        });
        Ok::<_, InvestigateError>(losses.collect::<Result<Vec<_>, _>>()?.concat())
    };
    let mut differences = culprits_in_sample(search, score, &files[..files.len().min(SAMPLE_FILES)])?;
    let mut losses = all_losses(&search.pipeline_with(&differences)?)?;
    if !score.reproduces(losses.iter().sum(), whole_loss) {
        differences =
            search.culprits(|pipeline| Ok(score.reproduces(all_losses(pipeline)?.iter().sum(), whole_loss)))?;
        losses = all_losses(&search.pipeline_with(&differences)?)?;
    }

    let losers = files.into_iter().flat_map(|file| file.functions.into_iter().map(move |loser| (file.input, loser)));
    let mut losers: Vec<_> = losers.zip(losses).filter(|&(_, loss)| loss > 0).collect();
    losers.sort_by_key(|&(_, loss)| std::cmp::Reverse(loss));
    // The smallest function makes the clearest example.
    let shown =
        (0..losers.len()).min_by_key(|&index| losers[index].0.1.bytes).expect("the differences reproduce a loss");
    let (bad, ((input, loser), _)) = (search.pipeline_with(&differences)?, &losers[shown]);
    let rewrites = input.with_module(|module| {
        let replay = |pipeline| Replay { module, id: loser.id, pipeline };
        match replay(&bad).run(None).status() {
            Status::RolledBack => vec![rewrite::first_fault(replay(&bad))],
            _ => rewrite::first_divergence(replay(search.good), replay(&bad)),
        }
    });
    let rewrites = rewrites.map_err(InvestigateError::reading(input))?;
    let functions =
        losers.into_iter().map(|((_, loser), loss)| Suspect { loss: metric.map(|_| loss), ..loser.suspect }).collect();
    Ok(Finding {
        differences,
        all_differences: search.differences.len(),
        config: bad.config,
        functions,
        shown,
        rewrites,
    })
}

/// Runs both configs on everything, and checks that good is good and bad is bad.
fn find_losers<'s>(search: &Search<'s>, score: Score) -> Result<Vec<Losers<'s>>, InvestigateError> {
    let (bad, mut files, mut totals) = (search.pipeline_with(&search.differences)?, Vec::new(), [0, 0]);
    let compare = |input: &Input| {
        input.with_module(|module| {
            let [good, bad] = [search.good, &bad]
                .map(|pipeline| run_module(module, &pipeline.plan(module.form().stage), false, &|_| {}).functions);
            let (mut totals, mut losers) = ([0, 0], Vec::new());
            for (good, bad) in good.iter().zip(&bad) {
                let (id, good_score, bad_score) = (good.id, score.of(module, good), score.of(module, bad));
                totals = [totals[0] + good_score, totals[1] + bad_score];
                losers.extend((bad_score < good_score).then(|| {
                    let (bytes, suspect) = (module.function(id).range.len(), Suspect::new(input, module, id, None));
                    Loser { id, good_score, loss: good_score - bad_score, bytes, suspect }
                }));
            }
            (totals, losers)
        })
    };
    search.corpus.process(compare, |input, compared| {
        let ([good, bad], functions) = compared.map_err(InvestigateError::reading(input))?;
        totals = [totals[0] + good, totals[1] + bad];
        files.extend((!functions.is_empty()).then_some(Losers { input, functions }));
        Ok::<_, InvestigateError>(())
    })?;
    let complaint = match (score.0, totals) {
        (Some(metric), [good, bad]) if bad >= good => {
            format!("bad is not bad: {} is {} under it, and {} under good", metric.name, grouped(bad), grouped(good))
        }
        (None, [good, _]) if good < 0 => format!("good is not good: it rolls back {} functions", grouped(-good)),
        (None, [_, 0]) => "bad is not bad: it rolls back no function".to_owned(),
        _ => return Ok(files),
    };
    Err(InvestigateError::Premise(complaint))
}

fn culprits_in_sample(
    search: &Search<'_>,
    score: Score,
    files: &[Losers<'_>],
) -> Result<Vec<Difference>, InvestigateError> {
    let stride = files.iter().map(|file| file.functions.len()).sum::<usize>().div_ceil(SAMPLE_FUNCTIONS);
    let samples: Vec<Vec<_>> = files.iter().map(|file| file.functions.iter().step_by(stride).collect()).collect();
    let whole_loss = samples.iter().flatten().map(|loser| loser.loss).sum();
    with_modules(&files.iter().map(|file| file.input).collect::<Vec<_>>(), |modules| {
        search.culprits(|pipeline| {
            let losses =
                modules.iter().zip(&samples).flat_map(|(module, sample)| score.losses(module, sample, pipeline));
            Ok(score.reproduces(losses.sum(), whole_loss))
        })
    })
}
