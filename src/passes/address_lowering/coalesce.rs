//! Lets a phi's operands be made in the phi's own storage, so that their edges need no move.
//!
//! The values that lie in one root's storage form a group. An operand's group may join the phi's
//! unless some block is occupied both by it and by a member of the phi's group whose place
//! overlaps the phi's. A value occupies every block from where it is written to its last use.

use smallvec::SmallVec;

use super::storage::{Home, Place, Storage};
use super::survey::Survey;
use super::values::{Handling, Origin, Step};
use super::{Bail, COALESCE, PHI_OPERANDS_COALESCED, forms};
use crate::analysis::borrows::TransitiveUses;
use crate::analysis::budget::{Budget, Exhausted};
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Block, EntityMap, Function, Opcode, Use, Value};
use crate::passes::PassCx;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    None,
    Simple,
    Projections,
    PhiWebs,
}

/// Ends each operand of each opaque phi in a bailout or a subpass.
pub fn coalesce_phis(cx: &mut PassCx<'_, '_, Bail>, survey: &Survey, storage: &mut Storage) {
    let f = cx.func();
    let mut operands: Vec<(Use, Value)> = Vec::new();
    for &branch in survey.work.iter().rev().filter(|&&inst| f.opcode(inst) == Opcode::Br) {
        let phis = f.arguments(f.successors(f.block_of(branch))[0]).iter().copied();
        operands.extend(f.operand_uses(branch).zip(phis).filter(|&(_, phi)| survey.is_opaque(phi)));
    }
    if operands.is_empty() {
        return;
    }
    // Phis go last, so that joining two never costs a plain value its place.
    operands
        .sort_by_cached_key(|&(operand, _)| f.is_phi(f.used_value(operand)) && survey.is_opaque(f.used_value(operand)));
    let level = match cx.options().choice(&COALESCE) {
        "none" => Level::None,
        "simple" => Level::Simple,
        "projections" => Level::Projections,
        _ => Level::PhiWebs,
    };
    let budget = cx.budget();
    let mut groups = EntityMap::<Value, Group>::new();
    for &value in &survey.opaque {
        groups.get_or_insert_with(storage.place(value).root, Group::default).unmeasured.push(value);
    }
    let mut coalescer = Coalescer { survey, storage, level, budget, groups };
    for (operand, phi) in operands {
        let (value, branch) = (cx.func().used_value(operand), cx.func().user(operand));
        match coalescer.check(cx.func(), value, phi) {
            Err(why) => cx.bail(why, branch),
            Ok(()) if cx.admit(branch) => {
                coalescer.join(value, phi);
                coalescer.storage.coalesced.insert(operand);
                cx.count(&PHI_OPERANDS_COALESCED, 1);
            }
            Ok(()) => {}
        }
    }
}

#[derive(Default)]
struct Group {
    /// The members whose blocks are not in `occupants` yet.
    unmeasured: Vec<Value>,
    occupants: EntityMap<Block, SmallVec<Value, 2>>,
}

struct Coalescer<'s> {
    survey: &'s Survey,
    storage: &'s mut Storage,
    level: Level,
    budget: Budget,
    /// By root.
    groups: EntityMap<Value, Group>,
}

impl Coalescer<'_> {
    fn check(&mut self, f: &Function<'_>, value: Value, phi: Value) -> Result<(), Bail> {
        let held = self.survey.get(value);
        let (source, target) = (self.storage.place(value), self.storage.place(phi));
        let is_there_already = self.storage.home(value) == Some(Home::Phi(phi))
            || (source.root == target.root && source.path == target.path && !source.path.contains(&Step::Inside));
        match (held.origin, self.storage.home(value)) {
            _ if self.level == Level::None => Err(Bail::CoalescingOff),
            _ if held.handling != Handling::Owned => Err(Bail::StorageNotStack),
            _ if is_there_already => Ok(()),
            (Some(Origin::Within(_, Some(Step::Field(_)))), _) => Err(Bail::IncomingIsProjection),
            (Some(Origin::Within(..)), _) => Err(Bail::IncomingReusesStorage),
            _ if self.level < Level::PhiWebs && f.is_phi(value) => Err(Bail::IncomingIsPhi),
            (_, None | Some(Home::Output(_))) => Err(Bail::StorageNotStack),
            (_, Some(Home::Part(_) | Home::Phi(_))) => Err(Bail::IncomingIsProjection),
            _ if self.level == Level::Simple && self.storage.filled_in_place.contains(value) => {
                Err(Bail::IncomingHasProjections)
            }
            _ => match self.interferes(f, value, &target) {
                Ok(false) => Ok(()),
                Ok(true) => Err(Bail::BlockInterference),
                Err(Exhausted) => Err(Bail::OverBudget),
            },
        }
    }

    /// Whether the group of the root `value` cannot lie at `target`.
    fn interferes(&mut self, f: &Function<'_>, value: Value, target: &Place) -> Result<bool, Exhausted> {
        if value == target.root {
            return Ok(true);
        }
        self.measure(f, value)?;
        self.measure(f, target.root)?;
        let [joining, joined] =
            [value, target.root].map(|root| &self.groups.get(root).expect("it is a root").occupants);
        let smaller = if joining.len() < joined.len() { joining } else { joined };
        self.budget.spend(smaller.len())?;
        for occupants in
            smaller.keys().filter(|&block| joining.contains_key(block)).filter_map(|block| joined.get(block))
        {
            self.budget.spend(occupants.len())?;
            if occupants.iter().any(|&occupant| self.storage.place(occupant).overlaps(target)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn measure(&mut self, f: &Function<'_>, root: Value) -> Result<(), Exhausted> {
        let group = self.groups.get_mut(root).expect("it is a root");
        while let Some(&member) = group.unmeasured.last() {
            self.budget.spend(1)?;
            let (uses, mut liveness) = (TransitiveUses::of(f, member), Liveness::of(f, member));
            uses.users(f).for_each(|user| liveness.add(f, user, Interest::NonEnding));
            self.budget.spend(uses.uses.len() + liveness.blocks().count())?;
            // A terminator writes its result before the block that defines it.
            let written_in = forms::writer(f, member).filter(|_| self.survey.origin(member) == Some(Origin::Fresh));
            for block in liveness.blocks().chain(written_in.map(|writer| f.block_of(writer))) {
                group.occupants.get_or_insert_with(block, SmallVec::new).push(member);
            }
            group.unmeasured.pop();
        }
        Ok(())
    }

    fn join(&mut self, value: Value, phi: Value) {
        let root = self.storage.place(phi).root;
        if self.storage.place(value).root == root {
            return;
        }
        self.storage.move_into_phi(value, phi);
        let mut smaller = self.groups.remove(value).expect("it was a root").occupants;
        let larger = &mut self.groups.get_mut(root).expect("it is a root").occupants;
        if smaller.len() > larger.len() {
            std::mem::swap(&mut smaller, larger);
        }
        for (block, occupants) in smaller.iter() {
            larger.get_or_insert_with(block, SmallVec::new).extend(occupants);
        }
    }
}
