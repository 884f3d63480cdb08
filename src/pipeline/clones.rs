//! Builds the clones that passes request, in rounds, since a clone may request more.
//!
//! A clone depends on the file's text and its recipe alone, so the order of building cannot show.

use std::collections::VecDeque;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::clone_text::CloneWriter;
use super::erasure::erase_unreachable;
use super::function::Requests;
use super::runner::{Requesters, Runner};
use super::{CloneOutcome, FunctionOutcome, ModuleOutcome, Plan, Problem, Status, Timings};
use crate::passes::CloneRequest;
use crate::passes::counters::{CLONES_MADE, Counter, ORIGINALS_ERASED};
use crate::syntax::{FunctionId, Module};

/// Clones are keyed by sets of parameters, so bad input could ask for exponentially many.
const MAX_CLONES_OF_ONE_FUNCTION: u32 = 256;

/// How many clones one worker takes at a time.
const BATCH: usize = 32;

struct Built {
    request: CloneRequest,
    outcome: FunctionOutcome,
    requests: Requests,
}

/// A function of the file, and the step of the plan at which it asked for a clone.
#[derive(Clone, Copy)]
struct Cause {
    requester: FunctionId,
    step: usize,
}

/// Adds to `outcome` the clones that `requesters`, which are in file order, need. One that needs a
/// clone that failed is rolled back.
pub(super) fn add_clones(
    module: &Module<'_>,
    plan: &Plan<'_>,
    mut requesters: Requesters,
    outcome: &mut ModuleOutcome,
) {
    let first_round = requesters.iter().flat_map(|(_, requests)| requests.iter().cloned()).collect();
    let mut built = build_all(module, plan, first_round, &mut outcome.timings);
    let problems = spread_problems(&built);
    requesters.retain(|(id, requests)| {
        let problem = requests.iter().find_map(|(_, request)| problems.get(&request.name));
        problem.map(|problem| outcome.function_mut(*id).give_up(problem.clone())).is_none()
    });

    let mut pending = VecDeque::new();
    for (requester, requests) in &requesters {
        let caused = |&(step, ref request): &(usize, CloneRequest)| {
            (Cause { requester: *requester, step }, request.name.clone())
        };
        pending.extend(requests.iter().map(caused));
    }
    let mut superseded = FxHashMap::default();
    while let Some((cause, name)) = pending.pop_front() {
        let Some(Built { request, outcome: clone, requests }) = built.remove(&name) else { continue };
        pending.extend(requests.into_iter().map(|(_, request)| (cause, request.name)));
        count(outcome, cause, &CLONES_MADE);
        if request.erases_original {
            superseded.entry(request.original).or_insert(cause);
        }
        outcome.clones.push(CloneOutcome { name, outcome: clone });
    }
    outcome.clones.sort_by(|a, b| (a.outcome.id, &a.name).cmp(&(b.outcome.id, &b.name)));

    let rewritten: FxHashSet<_> = requesters.iter().map(|&(id, _)| id).collect();
    for id in erase_unreachable(module, superseded.keys().copied(), &rewritten, outcome) {
        count(outcome, superseded[&id], &ORIGINALS_ERASED);
    }
    let mut writer = CloneWriter::new(module);
    outcome.clones.iter_mut().for_each(|clone| writer.finish(clone));
}

fn count(outcome: &mut ModuleOutcome, cause: Cause, counter: &'static Counter) {
    let steps = &mut outcome.function_mut(cause.requester).steps;
    let step = steps.iter_mut().find(|step| step.step == cause.step).expect("only a rewrite requests a clone");
    step.record.count(counter, 1);
}

/// Builds what `round` asks for, and what that asks for in turn.
fn build_all(
    module: &Module<'_>,
    plan: &Plan<'_>,
    mut round: Requests,
    timings: &mut Timings,
) -> FxHashMap<String, Built> {
    let mut built = FxHashMap::<String, Built>::default();
    let mut counts = FxHashMap::<FunctionId, u32>::default();
    while !round.is_empty() {
        round.retain(|(_, request)| !built.contains_key(&request.name));
        round.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
        round.dedup_by(|(_, a), (_, b)| a.name == b.name);
        let is_one_too_many = |(_, request): &mut (usize, CloneRequest)| {
            let count = counts.entry(request.original).or_default();
            *count += 1;
            *count > MAX_CLONES_OF_ONE_FUNCTION
        };
        for (_, request) in round.extract_if(.., is_one_too_many) {
            built.insert(request.name.clone(), over_limit(module, request));
        }
        let build_batch = |batch: &[(usize, CloneRequest)]| {
            module.read(|reader| {
                let mut runner = Runner::new(reader, plan, true);
                let build = |&(step, ref request): &(usize, CloneRequest)| {
                    let (outcome, requests) = runner.run_clone(step, request);
                    Built { request: request.clone(), outcome, requests }
                };
                (batch.iter().map(build).collect::<Vec<_>>(), runner.timings())
            })
        };
        let batches: Vec<_> = round.par_chunks(BATCH).map(build_batch).collect();
        round.clear();
        for (clones, batch_timings) in batches {
            timings.add(&batch_timings);
            for clone in clones {
                round.extend(clone.requests.iter().cloned());
                built.insert(clone.request.name.clone(), clone);
            }
        }
    }
    built
}

fn over_limit(module: &Module<'_>, request: CloneRequest) -> Built {
    let mut outcome = FunctionOutcome::new(request.original);
    let message = format!("its original has reached the limit of {MAX_CLONES_OF_ONE_FUNCTION} clones");
    outcome.give_up(Problem::new(Status::OverLimit, module.function(request.original).range.start, message));
    Built { request, outcome, requests: Vec::new() }
}

/// For each clone that failed, or needs one that did, the problem of whatever requests it.
fn spread_problems(built: &FxHashMap<String, Built>) -> FxHashMap<String, Problem> {
    let mut clones: Vec<_> = built.iter().collect();
    clones.sort_by_key(|&(name, _)| name);
    let (mut requesters, mut pending) = (FxHashMap::<&str, Vec<&String>>::default(), VecDeque::new());
    for (name, clone) in clones {
        clone.requests.iter().for_each(|(_, request)| requesters.entry(&request.name).or_default().push(name));
        if let Some(problem) = &clone.outcome.problem {
            let message = format!("needs the clone @{name}: {}", problem.message);
            pending.push_back((name, Problem { message, ..(**problem).clone() }));
        }
    }
    let mut problems = FxHashMap::default();
    while let Some((name, problem)) = pending.pop_front() {
        pending.extend(requesters.remove(name.as_str()).into_iter().flatten().map(|name| (name, problem.clone())));
        problems.entry(name.clone()).or_insert(problem);
    }
    problems
}
