//! Places the copies and destroys that a lifetime needs, reusing those that are there.

use smallvec::SmallVec;

use super::{Lifetime, Obstacle};
use crate::analysis::borrows::EscapeKind;
use crate::analysis::budget::{Budget, Exhausted};
use crate::analysis::liveness::{Interest, Liveness};
use crate::analysis::movement::Movement;
use crate::analysis::reachability::Reachability;
use crate::ir::{Attrs, Editor, EntityMap, EntitySet, Function, Inst, Opcode, Point, Use, Value};

/// Whether a destroy stays below `inst` rather than move up over it alone. Otherwise lifetimes
/// that end together would change places on every run.
pub fn is_ignored_by_hoisting(f: &Function<'_>, inst: Inst) -> bool {
    use Opcode::{BeginBorrow, CopyValue, DebugValue, DestroyValue, EndBorrow, Enum, FunctionRef, Struct};
    matches!(
        f.opcode(inst),
        DebugValue | DestroyValue | CopyValue | BeginBorrow | EndBorrow | FunctionRef | Enum | Struct
    )
}

/// The rewrite of one lifetime. It changes something.
#[derive(Debug)]
pub struct Plan {
    root: Value,
    copies: SmallVec<Inst, 4>,
    /// The copies that stay, each with the one use that it is for.
    kept_copies: EntityMap<Inst, Use>,
    new_copies: SmallVec<Use, 2>,
    new_destroys: SmallVec<(Point, Attrs), 4>,
    /// Destroys, and `debug_value`s that would be outside the lifetime.
    erased: SmallVec<Inst, 4>,
    pub movement: Movement,
}

impl Plan {
    pub(super) fn new(
        f: &Function<'_>,
        mut lifetime: Lifetime,
        hoisted: &Reachability,
        budget: &Budget,
    ) -> Result<Self, Obstacle> {
        let mut plan = Self {
            root: lifetime.root,
            copies: std::mem::take(&mut lifetime.copies),
            kept_copies: EntityMap::new(),
            new_copies: SmallVec::new(),
            new_destroys: SmallVec::new(),
            erased: SmallVec::new(),
            movement: Movement::default(),
        };
        let mut final_consumes = plan.place_destroys(f, &lifetime, budget)?;
        plan.erased.extend(lifetime.destroys.iter().filter(|&destroy| !final_consumes.contains(destroy)));
        final_consumes.iter().for_each(|consume| lifetime.liveness.add(f, consume, Interest::Ending));
        plan.erased
            .extend(lifetime.debug_values.iter().copied().filter(|&debug| !lifetime.liveness.is_within(f, debug)));
        let passes_root =
            |branch| final_consumes.contains(branch) && f.operands(branch).any(|value| value == plan.root);
        if let Some(&branch) = lifetime.handovers.iter().find(|&&branch| !passes_root(branch)) {
            return Err(Obstacle::Escape(EscapeKind::Scope, branch));
        }
        for &consume in lifetime.consumes.iter().filter(|&&consume| !final_consumes.remove(f.user(consume))) {
            plan.place_copy(f, consume);
        }

        let is_as_it_was = |&copy: &Inst| plan.kept_copies.contains_key(copy) && f.single_use(f.result(copy)).is_some();
        if plan.new_copies.is_empty()
            && plan.new_destroys.is_empty()
            && plan.erased.is_empty()
            && plan.copies.iter().all(is_as_it_was)
        {
            return Err(Obstacle::NothingToGain);
        }
        let removed: EntitySet<Inst> =
            plan.copies.iter().copied().filter(|&copy| !plan.kept_copies.contains_key(copy)).collect();
        plan.movement =
            Movement::measure(f, hoisted, |inst| removed.contains(inst) || lifetime.liveness.is_within(f, inst));
        Ok(plan)
    }

    /// Plans the new destroys, and returns the instructions that already end the lifetime.
    fn place_destroys(
        &mut self,
        f: &Function<'_>,
        lifetime: &Lifetime,
        budget: &Budget,
    ) -> Result<EntitySet<Inst>, Exhausted> {
        let mut boundary = lifetime.liveness.boundary(f);
        let is_consume = |&user: &Inst| lifetime.liveness.interest(user) == Some(Interest::Ending);
        let mut final_consumes: EntitySet<Inst> = boundary.last_users.iter().copied().filter(is_consume).collect();
        boundary.last_users.retain(|user| !final_consumes.contains(*user));
        let mut meaningful = None;
        for point in boundary.points(f) {
            let (block, Some(next)) = point.resolve(f) else { continue };
            if lifetime.is_lexically_borrowed && lifetime.open_ends.contains(next) {
                continue;
            }
            if let Some(destroy) = nearby_destroy(f, lifetime, next, matches!(point, Point::Start(_)), budget)? {
                final_consumes.insert(destroy);
            } else if !lifetime.open_ends.contains(next) {
                let is_formal = f.is_dead_end(block)
                    && f.spells_dead_ends()
                    && !meaningful.get_or_insert_with(|| meaningful_destroys(f, lifetime)).is_within(f, next);
                self.new_destroys.push((point, if is_formal { Attrs::DEAD_END } else { Attrs::empty() }));
            }
        }
        Ok(final_consumes)
    }

    fn place_copy(&mut self, f: &Function<'_>, consume: Use) {
        let value = f.used_value(consume);
        let is_reusable =
            |&copy: &Inst| f.block_of(copy) == f.block_of(f.user(consume)) && !self.kept_copies.contains_key(copy);
        match f.def_inst(value).filter(|_| value != self.root).filter(is_reusable) {
            Some(copy) => drop(self.kept_copies.insert(copy, consume)),
            None => self.new_copies.push(consume),
        }
    }

    pub(super) fn had_copies(&self) -> bool {
        !self.copies.is_empty()
    }

    /// How many copies the lifetime had, and how many it will have.
    pub fn copy_counts(&self) -> (usize, usize) {
        (self.copies.len(), self.kept_copies.len() + self.new_copies.len())
    }

    pub fn apply(&self, edit: &mut Editor<'_, '_>) {
        for &(point, attrs) in &self.new_destroys {
            edit.at(point).unary(Opcode::DestroyValue, attrs, self.root);
        }
        self.erased.iter().for_each(|&inst| edit.erase(inst));
        for &copy in &self.copies {
            edit.replace_uses(edit.result(copy), self.root);
            match self.kept_copies.get(copy) {
                Some(&consume) => edit.set_operand(consume, edit.result(copy)),
                None => edit.erase(copy),
            }
        }
        for &consume in &self.new_copies {
            edit.copy_operand(consume, self.root);
        }
    }
}

impl Editor<'_, '_> {
    /// Makes `value` the first operand of `inst`.
    pub fn set_source(&mut self, inst: Inst, value: Value) {
        self.set_operand(self.operand_use(inst, 0), value);
    }

    /// Gives `operand` a new copy of `value`, made just before its user, and returns that copy.
    pub fn copy_operand(&mut self, operand: Use, value: Value) -> Value {
        let copy = self.before(self.user(operand)).copy_value(value);
        self.set_operand(operand, copy);
        copy
    }
}

/// The last destroy of the lifetime that only ignored instructions part from the place before `next`.
fn nearby_destroy(
    f: &Function<'_>,
    lifetime: &Lifetime,
    next: Inst,
    starts_block: bool,
    budget: &Budget,
) -> Result<Option<Inst>, Exhausted> {
    // As in Swift, the first instruction of a block is passed over whatever it is, unless it is the destroy.
    if starts_block && lifetime.destroys.contains(next) {
        return Ok(Some(next));
    }
    let (mut found, mut unseen) = (None, lifetime.destroys.len());
    let rest = [next].into_iter().chain(f.insts_after(next)).skip(starts_block.into());
    for inst in rest.take_while(|&inst| is_ignored_by_hoisting(f, inst)) {
        if unseen == 0 {
            break;
        }
        budget.spend(1)?;
        if lifetime.destroys.contains(inst) {
            (found, unseen) = (Some(inst), unseen - 1);
        }
    }
    Ok(found)
}

/// Live up to each destroy that runs a deinit, as one marked `[dead_end]` does not.
fn meaningful_destroys(f: &Function<'_>, lifetime: &Lifetime) -> Liveness {
    let mut liveness = Liveness::of(f, lifetime.root);
    for destroy in lifetime.destroys.iter().filter(|&destroy| !f.has_attr(destroy, Attrs::DEAD_END)) {
        liveness.add(f, destroy, Interest::Ending);
    }
    liveness
}
