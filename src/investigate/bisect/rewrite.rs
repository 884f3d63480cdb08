//! Finds the one rewrite of a function at which things go wrong.

use super::Rewrite;
use crate::investigate::minimize::first_where;
use crate::investigate::replay::{Replay, Subpass};
use crate::pipeline::{Limit, Status};

pub(super) fn describe(replay: Replay<'_>, subpass: Subpass, is_of_good: bool) -> Rewrite {
    let pass = replay.plan().steps[subpass.step].name();
    Rewrite { is_of_good, pass, subpass: subpass.rewrites, limit: subpass.limit(), diff: replay.diff_of(subpass) }
}

fn first(low: usize, high: usize, mut holds: impl FnMut(usize) -> bool) -> usize {
    let Ok(found) = first_where(low, high, |number| Ok::<_, !>(holds(number)));
    found
}

/// The rewrite after which the function's text differs under the two pipelines.
pub(super) fn first_divergence(good: Replay<'_>, bad: Replay<'_>) -> Vec<Rewrite> {
    let (of_good, of_bad) = (good.rewrites(), bad.rewrites());
    let differs = |index: usize| good.text_at(of_good[index].limit()) != bad.text_at(of_bad[index].limit());
    let index = first(0, of_good.len().min(of_bad.len()), differs);
    let sides = [(good, of_good.get(index), true), (bad, of_bad.get(index), false)];
    let mut rewrites: Vec<_> = sides
        .into_iter()
        .filter_map(|(replay, subpass, is_of_good)| Some(describe(replay, *subpass?, is_of_good)))
        .collect();
    if let [by_good, by_bad] = &rewrites[..]
        && by_good.pass != by_bad.pass
    {
        // The later pass merely comes next. A pass that only one side has counts as the earlier.
        let position = |replay: Replay<'_>, pass| replay.plan().steps.iter().position(|step| step.name() == pass);
        let is_good_first =
            position(bad, by_good.pass).is_none() || position(good, by_good.pass) < position(good, by_bad.pass);
        rewrites.retain(|rewrite| rewrite.is_of_good == is_good_first);
    }
    rewrites
}

/// The rewrite that gets the function rolled back.
pub(super) fn first_fault(bad: Replay<'_>) -> Rewrite {
    let fails = |limit| bad.run(Some(limit)).status() == Status::RolledBack;
    let step = first(1, bad.plan().steps.len(), |passes| fails(Limit::new(passes, None))) - 1;
    let rewrites = first(0, u32::MAX as usize, |rewrites| fails(Subpass { step, rewrites: rewrites as u32 }.limit()));
    describe(bad, Subpass { step, rewrites: rewrites as u32 }, false)
}
