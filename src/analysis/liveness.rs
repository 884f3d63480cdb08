//! Pruned liveness: where something is live given only the uses that the client chooses.
//!
//! Its cost depends on the live blocks and the users, not on the size of the function or of a block.
//! It stays valid while instructions are added, but not once one of its users is erased or moved.

use cranelift_entity::packed_option::PackedOption;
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
    pub last_users: SmallVec<Inst, 4>,
    pub edges: SmallVec<Edge, 4>,
    /// The definition, if nothing uses it.
    pub dead_def: Option<Def>,
}

impl Boundary {
    /// The first dead point on each path, once each. That needs a function without critical
    /// edges, as any with ownership is.
    pub fn points(&self, f: &Function<'_>) -> SmallVec<Point, 4> {
        let (mut points, mut starts) = (SmallVec::new(), EntitySet::new());
        for place in self.last_users.iter().copied().map(Def::Result).chain(self.dead_def) {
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

#[derive(Clone, Copy, Debug, Default)]
struct BlockState {
    is_live_in: bool,
    is_live_out: bool,
    last_user: PackedOption<Inst>,
}

/// The liveness of one value.
#[derive(Debug)]
pub struct Liveness {
    def: Def,
    def_block: Block,
    blocks: EntityMap<Block, BlockState>,
    users: EntityMap<Inst, Interest>,
}

impl Clone for Liveness {
    fn clone(&self) -> Self {
        let mut copy = Self::after(self.def, self.def_block);
        for (block, &state) in self.blocks.iter() {
            copy.blocks.insert(block, state);
        }
        for (user, &interest) in self.users.iter() {
            copy.users.insert(user, interest);
        }
        copy
    }
}

impl Liveness {
    /// Liveness from the definition of `value`, with no users yet.
    pub fn of(f: &Function<'_>, value: Value) -> Self {
        Self::after(f.def(value), f.def_block(value))
    }

    /// Liveness of something that `inst` defines, as a store does, with no users yet.
    pub fn from_inst(f: &Function<'_>, inst: Inst) -> Self {
        Self::after(Def::Result(inst), f.block_of(inst))
    }

    #[inline]
    fn after(def: Def, def_block: Block) -> Self {
        let mut liveness = Self { def, def_block, blocks: EntityMap::new(), users: EntityMap::new() };
        liveness.blocks.insert(def_block, BlockState::default());
        liveness
    }

    /// Liveness of `value` with all of its direct uses.
    pub fn of_direct_uses(f: &Function<'_>, value: Value) -> Self {
        let mut liveness = Self::of(f, value);
        f.uses(value).for_each(|operand| liveness.add_use(f, operand));
        liveness
    }

    /// Adds the user of `operand`, as ending the lifetime if the operand does.
    pub fn add_use(&mut self, f: &Function<'_>, operand: Use) {
        let ends = f.operand_ownership(operand).ends_lifetime();
        self.add(f, f.user(operand), if ends { Interest::Ending } else { Interest::NonEnding });
    }

    /// Makes it live up to `user`, which the definition must dominate.
    pub fn add(&mut self, f: &Function<'_>, user: Inst, interest: Interest) {
        let known = self.users.get_or_insert_with(user, || interest);
        *known = interest.max(*known);
        let block = f.block_of(user);
        let state = self.blocks.get_or_insert_with(block, BlockState::default);
        if state.last_user.expand().is_none_or(|last| f.precedes(last, user)) {
            state.last_user = user.into();
        }
        if !state.is_live_in && block != self.def_block {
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
        if self.def != Def::Argument(block) {
            f.predecessors(block).iter().for_each(|&from| self.add(f, f.terminator(from), Interest::NonUse));
        }
    }

    fn make_live_in(&mut self, f: &Function<'_>, block: Block) {
        let mut pending: SmallVec<Block, 8> = SmallVec::from([block]);
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.blocks.get_or_insert_with(block, BlockState::default).is_live_in, true) {
                continue;
            }
            for &from in f.predecessors(block) {
                let state = self.blocks.get_or_insert_with(from, BlockState::default);
                state.is_live_out = true;
                pending.extend((from != self.def_block && !state.is_live_in).then_some(from));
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
    #[inline]
    pub fn is_within(&self, f: &Function<'_>, inst: Inst) -> bool {
        let block = f.block_of(inst);
        let is_early = matches!(self.def, Def::Result(def) if block == self.def_block && !f.precedes(def, inst));
        !is_early && self.blocks.get(block).is_some_and(|state| state.reaches(f, inst))
    }

    /// The instructions that it is live just before, block by block.
    pub fn insts<'s>(&'s self, f: &'s Function<'_>) -> impl Iterator<Item = Inst> + 's {
        self.blocks.iter().flat_map(move |(block, state)| {
            let first = match self.def {
                Def::Result(def) if block == self.def_block => f.next(def),
                _ => Some(f.first_inst(block)),
            };
            std::iter::successors(first, |&inst| f.next(inst)).take_while(|&inst| state.reaches(f, inst))
        })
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
            if state.is_live_out {
                let dead = f.successors(block).iter().filter(|&&to| !self.is_live_in(to));
                boundary.edges.extend(dead.map(|&to| Edge { from: block, to }));
            } else if let Some(user) = state.last_user.expand() {
                boundary.last_users.push(user);
            } else if block == self.def_block {
                boundary.dead_def = Some(self.def);
            }
        }
        boundary
    }
}

impl BlockState {
    /// Whether liveness in the block lasts until `inst`.
    #[inline]
    fn reaches(&self, f: &Function<'_>, inst: Inst) -> bool {
        self.is_live_out || self.last_user.expand().is_some_and(|last| !f.precedes(last, inst))
    }
}
