//! A forward walk over every path from one instruction.

use smallvec::SmallVec;

use super::{Bail, Planned, refusal, refuse};
use crate::analysis::budget::Budget;
use crate::ir::{Block, EntityMap, Flags, Function, Inst};

/// Calls `step` on what follows `start`, with the state that the instruction before left. A path
/// stops where `step` returns `None`. It fails with `why` if a path leaves the function, or if
/// paths join in different states.
pub(super) fn walk_forward<S: Copy + PartialEq>(
    f: &Function<'_>,
    (start, state): (Inst, S),
    (budget, why): (&Budget, Bail),
    mut step: impl FnMut(Inst, S) -> Planned<Option<S>>,
) -> Planned<()> {
    let mut entered: EntityMap<Block, S> = EntityMap::new();
    let mut pending: SmallVec<(Inst, S), 4> = f.next(start).map(|next| (next, state)).into_iter().collect();
    while let Some((inst, state)) = pending.pop() {
        budget.spend(1).map_err(|exhausted| refusal(exhausted, start))?;
        let Some(state) = step(inst, state)? else { continue };
        if let Some(next) = f.next(inst) {
            pending.push((next, state));
            continue;
        }
        if f.opcode(inst).has(Flags::EXITS) {
            return refuse(why, inst);
        }
        for &block in f.successors(f.block_of(inst)) {
            match entered.insert(block, state) {
                None => pending.push((f.first_inst(block), state)),
                Some(other) if other != state => return refuse(why, inst),
                Some(_) => {}
            }
        }
    }
    Ok(())
}
