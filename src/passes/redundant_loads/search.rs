//! Walks backwards from a load to the instructions that provide its value.

use smallvec::SmallVec;

use super::Bail;
use crate::analysis::alias::{Aliases, Location};
use crate::analysis::barriers::Barriers;
use crate::analysis::budget::Budget;
use crate::analysis::places::Place;
use crate::ir::{Attrs, Block, Def, EntityMap, Flags, Function, Inst, Opcode};
use crate::passes::Refusal;
use crate::transform::copy_expansion::CopyExpansion;
use crate::types::Truth;

/// What every search in one function shares.
pub(super) struct Searcher<'c, 'a> {
    pub aliases: Aliases<'c, 'a>,
    pub barriers: Barriers<'c, 'a>,
    pub budget: Budget,
    pub expands_copies: bool,
}

/// A `load` or `copy_addr`, as the load that it is or stands for.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub inst: Inst,
    /// `TAKE`, `COPY`, `TRIVIAL` or nothing.
    pub qualifier: Attrs,
}

impl Load {
    pub fn of(f: &Function<'_>, inst: Inst) -> Result<Self, Bail> {
        let qualifier =
            if f.opcode(inst) == Opcode::Load { f.attrs(inst) } else { CopyExpansion::plan(f, inst)?.qualifier };
        Ok(Self { inst, qualifier })
    }

    pub fn takes(self) -> bool {
        self.qualifier == Attrs::TAKE
    }

    pub fn is_owned(self) -> bool {
        self.qualifier.intersects(Attrs::TAKE | Attrs::COPY)
    }
}

/// A `load`, `store` or `copy_addr` after which the memory holds a known value.
pub(super) struct Provider {
    pub inst: Inst,
    /// What leads from that value to the one wanted, outermost first.
    pub projections: SmallVec<Inst, 4>,
}

pub(super) struct Search<'s, 'c, 'a> {
    f: &'s Function<'a>,
    searcher: &'s Searcher<'c, 'a>,
    load: Load,
    location: Location<'a>,
    /// The first field of the loaded value that was seen to be available.
    pub part: Option<Place<'a>>,
    /// The load takes, and would move above a deinit barrier.
    pub takes_across_barrier: bool,
}

/// How the walk through one block ended.
enum Found {
    Provider(Provider),
    /// It came round a loop to the load.
    Load,
    Nothing,
}

impl<'s, 'c, 'a> Search<'s, 'c, 'a> {
    pub fn new(f: &'s Function<'a>, searcher: &'s Searcher<'c, 'a>, load: Load, place: &Place<'a>) -> Self {
        Self {
            f,
            searcher,
            load,
            location: Location::of_place(f, place.clone()),
            part: None,
            takes_across_barrier: false,
        }
    }

    /// One provider of `place` for each path. `place` is all or a part of what is loaded.
    pub fn providers(&mut self, place: &Place<'a>) -> Result<SmallVec<Provider, 2>, Refusal<Bail>> {
        let (f, load) = (self.f, self.load.inst);
        let refuse = |why| Err(Refusal { why, at: load });
        let mut providers = SmallVec::new();
        // The blocks that were walked from their end, and whether the value comes from above them.
        let mut walked = EntityMap::<Block, bool>::new();
        let mut pending = SmallVec::<Block, 8>::new();
        match self.walk(place, f.insts_before(load))? {
            Found::Provider(provider) => providers.push(provider),
            _ => pending.push(f.block_of(load)),
        }
        while let Some(block) = pending.pop() {
            if f.predecessors(block).is_empty() || block == place.defining_block(f) {
                return refuse(Bail::NotAvailable);
            }
            for &from in f.predecessors(block) {
                if walked.contains_key(from) {
                    continue;
                }
                let found = self.walk(place, f.insts_reversed(from))?;
                walked.insert(from, matches!(found, Found::Nothing));
                match found {
                    Found::Provider(provider) => providers.push(provider),
                    Found::Load if self.load.is_owned() => return refuse(Bail::NeedsCopy),
                    Found::Load => {}
                    Found::Nothing => pending.push(from),
                }
            }
        }
        match self.load.is_owned().then(|| self.side_exit(&walked)).flatten() {
            Some(at) => Err(Refusal { why: Bail::NeedsCopy, at }),
            None if providers.is_empty() => refuse(Bail::NotAvailable),
            None => Ok(providers),
        }
    }

    /// A branch by which a provided value would miss the load. A copy may be lost on the way to
    /// a trap, but the memory that a take has emptied could still be read there.
    fn side_exit(&self, walked: &EntityMap<Block, bool>) -> Option<Inst> {
        let (f, home) = (self.f, self.f.block_of(self.load.inst));
        let may_leak = |block| !self.load.takes() && f.is_dead_end(block) && !f.is_dead_end(home);
        let stays = |&next: &Block| next == home || walked.get(next) == Some(&true) || may_leak(next);
        walked.keys().find(|&block| !f.successors(block).iter().all(stays)).map(|block| f.terminator(block))
    }

    fn walk(&mut self, place: &Place<'a>, insts: impl Iterator<Item = Inst>) -> Result<Found, Refusal<Bail>> {
        for inst in insts {
            if inst == self.load.inst && self.f.opcode(inst) == Opcode::Load {
                return Ok(Found::Load);
            }
            if let Some(provider) = self.visit(place, inst).map_err(|why| Refusal { why, at: inst })? {
                return Ok(Found::Provider(provider));
            }
        }
        Ok(Found::Nothing)
    }

    /// `inst` as a provider of `place`. It fails if the value cannot be carried across `inst`.
    fn visit(&mut self, place: &Place<'a>, inst: Inst) -> Result<Option<Provider>, Bail> {
        let f = self.f;
        self.searcher.budget.spend(1).map_err(|_| Bail::OverBudget)?;
        // A `copy_addr` in a loop would need the value that it has to be rewritten to provide.
        if inst == self.load.inst {
            return Err(Bail::NotAvailable);
        }
        let opcode = f.opcode(inst);
        if opcode.has(Flags::PURE) && !self.load.takes() {
            return Ok(None);
        }
        if opcode == Opcode::AllocStack && f.result(inst) == place.path.base.address {
            return Err(Bail::NotAvailable);
        }
        let filled = match opcode {
            Opcode::Load if !f.has_attr(inst, Attrs::TAKE) => Some(0),
            Opcode::Store if f.def(f.operand(inst, 0)) != Def::Undef => Some(1),
            Opcode::CopyAddr if self.searcher.expands_copies => Some(1),
            _ => None,
        };
        if let Some(other) = filled.and_then(|index| place.neighbour(f, f.operand(inst, index))) {
            let can_provide =
                || other.dropped_deinit(f).is_none() && (opcode == Opcode::Store || Load::of(f, inst).is_ok());
            if let Some(projections) = other.projections_to(f, place).filter(|_| can_provide()) {
                return Ok(Some(Provider { inst, projections }));
            }
            if self.part.is_none()
                && place.projections_to(f, &other).is_some_and(|steps| !steps.is_empty())
                && can_provide()
            {
                self.part = Some(other);
            }
        }

        let is_marker = matches!(opcode, Opcode::BeginAccess | Opcode::EndAccess | Opcode::EndBorrow);
        let aliases = &self.searcher.aliases;
        let (writes, reads) = match self.load.takes() {
            false if is_marker || opcode == Opcode::FixLifetime => return Ok(None),
            false => (aliases.may_write(f, inst, &self.location), Truth::No),
            true => {
                self.takes_across_barrier =
                    self.takes_across_barrier || !self.searcher.barriers.is_barrier(f, inst).is_no();
                let effects = aliases.effects(f, inst, &self.location);
                (effects.writes, effects.reads)
            }
        };
        match writes.or(reads) {
            Truth::No => Ok(None),
            Truth::Unknown => Err(Bail::UnknownCallee),
            Truth::Yes if is_marker => Err(Bail::TakeInsideScope),
            Truth::Yes if writes.is_yes() => Err(Bail::MayWrite),
            Truth::Yes => Err(Bail::MayRead),
        }
    }
}
