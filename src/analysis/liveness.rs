//! Pruned liveness: where something is live given only the uses that the client chooses.
//!
//! Its cost depends on the live blocks and the users, not on the size of the function or of a block.
//! It stays valid while instructions are added, but not once one of its users is erased or moved.

use smallvec::SmallVec;

use crate::ir::{Block, Def, EntityMap, EntitySet, Function, Inst, Point, Use, Value};

/// How an instruction keeps something live. One that does so in several ways has the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// It is no user, but must run within the lifetime, as a deinit barrier must.
    NonUse,
    /// It ends the lifetime, unless that goes on past it.
    Ending,
    /// The lifetime must outlast it.
    NonEnding,
}

/// An edge from a block that is live at its end to one that is dead at its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: Block,
    pub to: Block,
}

/// Where liveness ends.
#[derive(Clone, Debug, Default)]
pub struct Boundary {
    pub last_users: SmallVec<[Inst; 4]>,
    pub edges: SmallVec<[Edge; 4]>,
    pub dead_defs: SmallVec<[Def; 1]>,
}

impl Boundary {
    /// The first dead point on each path, once each. That needs a function without critical
    /// edges, as any with ownership is.
    pub fn points(&self, f: &Function<'_>) -> SmallVec<[Point; 4]> {
        let (mut points, mut starts) = (SmallVec::new(), EntitySet::new());
        let dead_defs = self.dead_defs.iter().copied();
        for place in self.last_users.iter().copied().map(Def::Result).chain(dead_defs) {
            match place {
                Def::Result(inst) if f.is_terminator(inst) => {
                    starts.extend(f.successors(f.block_of(inst)).iter().copied())
                }
                Def::Result(inst) => points.push(Point::After(inst)),
                Def::Argument(block) => starts.extend([block]),
                Def::Undef => {}
            }
        }
        starts.extend(self.edges.iter().map(|edge| edge.to));
        points.extend(starts.iter().map(Point::Start));
        points
    }
}

#[derive(Clone, Debug, Default)]
struct BlockState {
    is_live_in: bool,
    is_live_out: bool,
    last_user: Option<Inst>,
    /// In order.
    defs: SmallVec<[Def; 1]>,
    /// For each of `defs`, the last user before it and after the definition before that.
    last_users_before: SmallVec<[Option<Inst>; 1]>,
}

/// The liveness of one value, or of something with several definitions.
#[derive(Debug, Default)]
pub struct Liveness {
    blocks: EntityMap<Block, BlockState>,
    users: EntityMap<Inst, Interest>,
    /// With one SSA definition, nothing in its block counts as being before it.
    is_ssa: bool,
}

impl Clone for Liveness {
    fn clone(&self) -> Self {
        let mut copy = Self { is_ssa: self.is_ssa, ..Self::default() };
        for (block, state) in self.blocks.iter() {
            copy.blocks.insert(block, state.clone());
        }
        for (user, &interest) in self.users.iter() {
            copy.users.insert(user, interest);
        }
        copy
    }
}

/// A key that sorts a definition among the instructions of its block.
fn position(f: &Function<'_>, def: Def) -> Option<u64> {
    match def {
        Def::Result(inst) => Some(f.order(inst)),
        _ => None,
    }
}

impl Liveness {
    /// Liveness from the definition of `value`, with no users yet.
    pub fn of(f: &Function<'_>, value: Value) -> Self {
        Self { is_ssa: true, ..Self::of_defs(f, [f.def(value)]) }
    }

    /// Liveness of `value` with all of its direct uses.
    pub fn of_direct_uses(f: &Function<'_>, value: Value) -> Self {
        let mut liveness = Self::of(f, value);
        f.uses(value).for_each(|operand| liveness.add_use(f, operand));
        liveness
    }

    /// Liveness from several definitions. `Def::Result` may name any instruction, such as a store.
    /// One that is also a user uses the definition before it.
    pub fn of_defs(f: &Function<'_>, defs: impl IntoIterator<Item = Def>) -> Self {
        let mut defs: SmallVec<[Def; 4]> = defs.into_iter().collect();
        defs.sort_by_key(|&def| position(f, def));
        let mut liveness = Self::default();
        for def in defs {
            let block = match def {
                Def::Result(inst) => f.block_of(inst),
                Def::Argument(block) => block,
                Def::Undef => f.entry(),
            };
            let state = liveness.blocks.get_or_insert_with(block, BlockState::default);
            if state.defs.last() != Some(&def) {
                state.defs.push(def);
                state.last_users_before.push(None);
            }
        }
        liveness
    }

    /// Adds the user of `operand`, as ending the lifetime if the operand does.
    pub fn add_use(&mut self, f: &Function<'_>, operand: Use) {
        let ends = f.operand_ownership(operand).ends_lifetime();
        self.add(f, f.user(operand), if ends { Interest::Ending } else { Interest::NonEnding });
    }

    /// Makes it live up to `user`, which a definition must reach on every path.
    pub fn add(&mut self, f: &Function<'_>, user: Inst, interest: Interest) {
        let known = self.users.get_or_insert_with(user, || interest);
        *known = interest.max(*known);
        let block = f.block_of(user);
        let state = self.blocks.get_or_insert_with(block, BlockState::default);
        let defs_before = if self.is_ssa { state.defs.len() } else { state.defs_before(f, user) };
        let last = state.last_users_before.get_mut(defs_before).unwrap_or(&mut state.last_user);
        if last.is_none_or(|last| f.precedes(last, user)) {
            *last = Some(user);
        }
        if defs_before == 0 {
            self.make_live_in(f, block);
        }
    }

    /// Makes it live up to the point before `inst`, which does not become a user.
    pub fn extend_to_before(&mut self, f: &Function<'_>, inst: Inst) {
        match f.prev(inst) {
            Some(previous) => self.add(f, previous, Interest::NonUse),
            None => self.extend_to_start(f, f.block_of(inst)),
        }
    }

    /// Makes it live through the terminators that lead to `block`, unless it is an argument of `block`.
    pub fn extend_to_start(&mut self, f: &Function<'_>, block: Block) {
        if self.blocks.get(block).is_none_or(|state| state.defs.first() != Some(&Def::Argument(block))) {
            f.predecessors(block).iter().for_each(|&from| self.add(f, f.terminator(from), Interest::NonUse));
        }
    }

    fn make_live_in(&mut self, f: &Function<'_>, block: Block) {
        let mut pending: SmallVec<[Block; 8]> = SmallVec::from_slice(&[block]);
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.blocks.get_or_insert_with(block, BlockState::default).is_live_in, true) {
                continue;
            }
            for &from in f.predecessors(block) {
                let state = self.blocks.get_or_insert_with(from, BlockState::default);
                state.is_live_out = true;
                pending.extend((state.defs.is_empty() && !state.is_live_in).then_some(from));
            }
        }
    }

    pub fn is_live_in(&self, block: Block) -> bool {
        self.blocks.get(block).is_some_and(|state| state.is_live_in)
    }

    /// The blocks in which it is defined or live, in the order of their discovery.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        self.blocks.keys()
    }

    pub fn interest(&self, inst: Inst) -> Option<Interest> {
        self.users.get(inst).copied()
    }

    pub fn users(&self) -> impl Iterator<Item = (Inst, Interest)> + Clone {
        self.users.iter().map(|(user, &interest)| (user, interest))
    }

    /// Whether it is live just before `inst`. So a last user is within, and a definition is not.
    pub fn is_within(&self, f: &Function<'_>, inst: Inst) -> bool {
        let Some(state) = self.blocks.get(f.block_of(inst)) else { return false };
        let reaches = |last: Option<Inst>| last.is_some_and(|last| !f.precedes(last, inst));
        match state.last_users_before.get(state.defs_before(f, inst)) {
            Some(&last) => reaches(last),
            None => state.is_live_out || reaches(state.last_user),
        }
    }

    /// Whether it is live just after `inst`; for a terminator, in any successor.
    pub fn is_live_after(&self, f: &Function<'_>, inst: Inst) -> bool {
        match f.next(inst) {
            Some(next) => self.is_within(f, next),
            None => self.blocks.get(f.block_of(inst)).is_some_and(|state| state.is_live_out),
        }
    }

    pub fn boundary(&self, f: &Function<'_>) -> Boundary {
        let mut boundary = Boundary::default();
        for (block, state) in self.blocks.iter() {
            boundary.last_users.extend(state.last_users_before.first().copied().flatten());
            let ends = state.last_users_before.iter().skip(1).copied();
            let last_end = (!state.is_live_out).then_some(state.last_user);
            for (index, end) in ends.chain(last_end).enumerate() {
                match end {
                    Some(user) => boundary.last_users.push(user),
                    None => boundary.dead_defs.extend(state.defs.get(index).copied()),
                }
            }
            if state.is_live_out {
                let dead = f.successors(block).iter().filter(|&&to| !self.is_live_in(to));
                boundary.edges.extend(dead.map(|&to| Edge { from: block, to }));
            }
        }
        boundary
    }
}

impl BlockState {
    /// How many of the block's definitions come strictly before `inst`.
    fn defs_before(&self, f: &Function<'_>, inst: Inst) -> usize {
        self.defs.partition_point(|&def| position(f, def) < Some(f.order(inst)))
    }
}
