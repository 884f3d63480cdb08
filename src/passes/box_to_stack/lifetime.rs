//! Finds the releases that free a box.

use smallvec::SmallVec;

use super::Bail;
use super::uses::Uses;
use crate::analysis::budget::Budget;
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Block, EntitySet, Function, Inst, Opcode};
use crate::passes::Refusal;

/// The releases after which the slot must be cleaned up.
pub(super) fn final_releases(
    f: &Function<'_>,
    alloc: Inst,
    uses: &Uses,
    budget: &Budget,
) -> Result<SmallVec<Inst, 4>, Refusal<Bail>> {
    let shares = |&user: &Inst| matches!(f.opcode(user), Opcode::CopyValue | Opcode::PartialApply);
    let has_one_owner = f.has_ownership() && !uses.other_users.iter().any(shares);
    let mut releases = if has_one_owner { uses.releases.clone() } else { last_releases(f, alloc, uses, budget)? };
    // Another reference may have been leaked on the way into a dead end. Not in a loop, though,
    // which would leak a box each time round.
    releases.retain(|&release| {
        let block = f.block_of(release);
        f.opcode(release) == Opcode::DeallocBox || !f.is_dead_end(block) || f.is_in_loop(block)
    });
    Ok(releases)
}

/// The releases that no other use follows. Any other end of the lifetime must lead to a dead end.
fn last_releases(
    f: &Function<'_>,
    alloc: Inst,
    uses: &Uses,
    budget: &Budget,
) -> Result<SmallVec<Inst, 4>, Refusal<Bail>> {
    let mut liveness = Liveness::of(f, f.result(alloc));
    for &user in [alloc].iter().chain(&uses.other_users).chain(&uses.releases) {
        liveness.add(f, user, Interest::NonEnding);
    }
    // Many boxes can be live through the same blocks.
    budget.spend(liveness.blocks().count()).map_err(|_| Refusal { why: Bail::OverBudget, at: alloc })?;
    let boundary = liveness.boundary(f);
    let releases: EntitySet<Inst> = uses.releases.iter().copied().collect();
    let (last, unreleased): (SmallVec<_, _>, SmallVec<_, _>) =
        boundary.last_users.into_iter().partition(|&user| releases.contains(user));
    let may_leak = |block: Block| f.is_dead_end(block) && !(f.is_in_loop(block) && f.is_in_loop(f.block_of(alloc)));
    let mut other_ends = unreleased.iter().copied().chain(boundary.edges.iter().map(|edge| f.first_inst(edge.to)));
    match other_ends.find(|&end| !may_leak(f.block_of(end))) {
        Some(at) => Err(Refusal { why: Bail::NotReleased, at }),
        None => Ok(last),
    }
}
