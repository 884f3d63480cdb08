//! Removes a release together with the retains that it undoes.
//!
//! ```text
//!   strong_retain %0
//!   cond_br %1, bb1, bb2          cond_br %1, bb1, bb2
//! bb1:                      =>  bb1:
//!   strong_release %0           bb2:
//! bb2:                            strong_retain %0
//! ```
//!
//! A pair goes if nothing between the two may release, so that no object dies any earlier.

use super::{Bail, Cx, check_movable, new_search};
use crate::analysis::budget::Exhausted;
use crate::analysis::retains::{Above, RELEASES, RetainSearch};
use crate::ir::{Block, EntitySet, Function, Inst, Point, Value, Worklist};
use crate::passes::Refusal;
use crate::transform::dead_code::erase_with_operands;

pub(super) fn cancel_pairs(cx: &mut Cx<'_, '_>) {
    let search = new_search(cx);
    for release in cx.func().find_all(&RELEASES) {
        let plan = plan(cx.func(), &search, release);
        cx.attempt(release, plan, |edit, Pair { root, retains, exits }| {
            exits.into_iter().for_each(|exit| edit.at(Point::Start(exit)).retain(root));
            retains.into_iter().chain([release]).for_each(|old| erase_with_operands(edit, old));
        });
    }
}

/// The release goes with `retains`. `root` is retained at the start of each of `exits`, which avoid the release.
struct Pair {
    root: Value,
    retains: Vec<Inst>,
    exits: Vec<Block>,
}

/// The code between the retains and the release is entered only by a retain, and runs with one count less.
fn plan<'a>(f: &Function<'a>, search: &RetainSearch<'_, 'a>, release: Inst) -> Result<Pair, Refusal<Bail>> {
    check_movable(f, release).map_err(|why| why.at(release))?;
    let root = f.rc_root(f.operand(release, 0));
    let (mut retains, mut crossed_starts, mut crossed_ends) = (Vec::new(), EntitySet::new(), Worklist::new());
    let mut next = Some((f.block_of(release), f.prev(release)));
    while let Some((block, last)) = next {
        let above = last.map_or(Ok(Above::Start), |last| search.up_from(f, last, root));
        match above.map_err(|Exhausted| Bail::OverBudget.at(release))? {
            Above::Retain(retain) => retains.push(retain),
            Above::Start if f.def_block(root) != block && f.cfg().is_reachable(block) => {
                crossed_starts.insert(block);
                crossed_ends.extend(f.predecessors(block).iter().copied());
            }
            Above::Start | Above::Definition => return Err(Bail::NoRetain.at(release)),
            Above::MayRelease(at) => return Err(Bail::MayRelease.at(at)),
            Above::UnknownCallee(at) => return Err(Bail::UnknownCallee.at(at)),
        }
        next = crossed_ends.pop().map(|block| (block, Some(f.terminator(block))));
    }
    let targets = crossed_ends.seen().iter().flat_map(|block| f.successors(block).iter().copied());
    let exits: Vec<Block> =
        targets.filter(|&target| !crossed_starts.contains(target)).take(retains.len() + 1).collect();
    let why = match () {
        _ if exits.len() > retains.len() => Bail::Duplicates,
        _ if exits.iter().any(|&exit| f.single_predecessor(exit).is_none()) => Bail::CriticalEdge,
        _ if !exits.is_empty() && (!f.can_be_operand(root) || f.value_facts(root).copyable.is_no()) => {
            Bail::UnknownLayout
        }
        _ => return Ok(Pair { root, retains, exits }),
    };
    Err(why.at(release))
}
