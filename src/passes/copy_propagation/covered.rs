//! Hoists the destroys of a value up to its last copy, and folds the two, when that copy keeps the
//! same objects alive meanwhile. It is what Swift's `-destroy-hoisting` and a second copy
//! propagation do together.
//!
//! ```text
//! %c = copy_value %x                %p = destructure_struct %x
//! %p = destructure_struct %c        %l = move_value [lexical] %p
//! apply %read(%p)             =>    apply %read(%l)
//! destroy_value %p                  destroy_value %l
//! destroy_value %x
//! ```
//!
//! Soundness: while the copy, a value that wholly contains it or the memory that it was stored to
//! holds the objects, destroying the original frees nothing, so nothing can tell when it happened.
//! That must hold across every deinit barrier and every end of an access between the copy and
//! the destroy; anything else may be crossed as usual. The holder must go on holding under later
//! passes too. So a value that takes over from a lexical one becomes lexical, and memory other than
//! a lexical slot is trusted only to the end of the access that wrote it. As for a direct copy in
//! Swift, a call that takes over the holder is no barrier: its parameter has a lifetime of its own.

use smallvec::SmallVec;

use super::hoisting::contained_uses;
use super::walk::walk_forward;
use super::{Bail, Planned, Propagation, refuse};
use crate::analysis::access_path::BaseKind;
use crate::analysis::alias::{Aliases, Location};
use crate::analysis::lexical::is_lexical;
use crate::analysis::movement::Movement;
use crate::analysis::on_stack::forwarded_values;
use crate::ir::{Attrs, Editor, EntitySet, Flags, Function, Inst, Opcode, Ownership, Point, Use, Value};

/// What keeps the copied objects alive.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Value(Value),
    /// An address in a stack slot.
    Slot(Value),
    /// Any other memory, as long as nothing at all is written or released.
    Memory,
    Nothing,
}

#[derive(Default)]
struct Plan {
    /// The destroys of the original, and its `debug_value`s after the copy.
    erased: SmallVec<Inst, 4>,
    /// The holders that take over a lexical lifetime.
    heirs: EntitySet<Value>,
    movement: Movement,
}

impl<'a> Propagation<'_, '_, 'a> {
    /// Tries each copy of the owned `original`.
    pub(super) fn fold_covered_destroys(&mut self, original: Value) {
        let f = self.func();
        let copies: SmallVec<Inst, 4> = f.users(original).filter(|&user| f.opcode(user) == Opcode::CopyValue).collect();
        if copies.is_empty() || !f.users(original).any(|user| f.opcode(user) == Opcode::DestroyValue) {
            return;
        }
        let (mut users, mut heirs) = (None, SmallVec::<Value, 2>::new());
        for copy in copies {
            let known = users.take().unwrap_or_else(|| self.users_of(original, copy));
            let plan = known.as_ref().map_err(|&refusal| refusal).and_then(|users| self.plan_folding(copy, users));
            let is_folded = self.attempt_move(copy, plan, |edit, plan| {
                heirs.extend(plan.apply(edit, copy));
                plan.movement
            });
            users = (!is_folded).then_some(known);
        }
        heirs.into_iter().for_each(|heir| self.definitions.add(self.cx.func(), heir));
    }

    fn users_of(&self, original: Value, at: Inst) -> Planned<EntitySet<Inst>> {
        let f = self.func();
        self.spend(1, at)?;
        let uses = contained_uses(f, original, f.uses(original))?;
        self.spend(uses.len(), at)?;
        Ok(uses.into_iter().map(|operand| f.user(operand)).collect())
    }

    fn plan_folding(&self, copy: Inst, users: &EntitySet<Inst>) -> Planned<Plan> {
        let (f, barriers, aliases) = (self.func(), &self.settings.barriers, Aliases::new(self.cx.reader()));
        let original = f.operand(copy, 0);
        let is_lexical_original = !is_lexical(f, original).is_no();
        let is_bound = barriers.bind(|| is_lexical_original);
        let mut plan = Plan::default();
        let start = (copy, Holder::Value(f.result(copy)));
        walk_forward(f, start, (&self.settings.budget, Bail::NotCovered), |inst, holder| {
            if users.contains(inst) {
                let is_direct = f.operand(inst, 0) == original && f.strictly_dominates(copy, inst);
                return match f.opcode(inst) {
                    Opcode::DestroyValue if is_direct => Ok(plan.fold(inst, None)),
                    Opcode::DebugValue if is_direct && !self.settings.keeps_debug_values => {
                        Ok(plan.fold(inst, Some(holder)))
                    }
                    _ => refuse(Bail::UsedAfterCopy, inst),
                };
            }
            let is_handed_over = holder.is_taken_by_call(f, inst);
            let holder = holder.after(f, inst, &aliases);
            let ends_access = matches!(f.opcode(inst), Opcode::EndAccess | Opcode::EndUnpairedAccess);
            if ends_access || (is_bound && !is_handed_over && !barriers.is_barrier(f, inst).is_no()) {
                match holder {
                    Holder::Value(value)
                        if is_lexical_original && value != f.result(copy) && !is_lexical(f, value).is_yes() =>
                    {
                        plan.heirs.insert(value);
                    }
                    Holder::Value(_) => {}
                    Holder::Slot(address) if is_lexical(f, f.access_base(address).address).is_yes() => {}
                    Holder::Slot(_) | Holder::Memory if ends_access => {}
                    Holder::Slot(_) | Holder::Memory | Holder::Nothing => return refuse(Bail::NotCovered, inst),
                }
            }
            plan.movement.distance += usize::from(f.opcode(inst) != Opcode::DestroyValue);
            Ok(Some(holder))
        })?;
        if plan.movement.destroys.is_empty() {
            refuse(Bail::NothingToGain, copy)
        } else if !plan.heirs.iter().all(|heir| f.can_be_operand(heir) && f.is_ownership_certain(heir)) {
            refuse(Bail::UnknownType, copy)
        } else {
            Ok(plan)
        }
    }
}

impl Holder {
    /// Whether `inst` is a call that takes over all that is held, and with it the duty to keep it alive.
    fn is_taken_by_call(self, f: &Function<'_>, inst: Inst) -> bool {
        let (Self::Value(held) | Self::Slot(held)) = self else { return false };
        let takes = |argument| {
            f.used_value(argument) == held
                && f.parameter_of(argument).is_some_and(|parameter| parameter.convention.is_consumed())
        };
        matches!(f.opcode(inst), Opcode::Apply | Opcode::TryApply) && f.call_arguments(inst).any(takes)
    }

    fn after<'a>(self, f: &Function<'a>, inst: Inst, aliases: &Aliases<'_, 'a>) -> Self {
        let still_holds = match self {
            Self::Value(value) => {
                let consumes =
                    |&operand: &Use| f.used_value(operand) == value && f.operand_ownership(operand).is_consume();
                return f.operand_uses(inst).find(consumes).map_or(self, |operand| Self::taking(f, operand));
            }
            _ if f.opcode(inst) == Opcode::EndAccess => true,
            Self::Slot(address) => aliases.may_write(f, inst, &Location::new(f, address)).is_no(),
            Self::Memory => {
                !f.effects(inst).intersects(Flags::WRITES | Flags::RELEASES)
                    && !f.address_operands(inst).any(|operand| f.memory_use(operand).may_write())
            }
            Self::Nothing => false,
        };
        if still_holds { self } else { Self::Nothing }
    }

    /// The holder of all that `consume` takes.
    fn taking(f: &Function<'_>, consume: Use) -> Self {
        let user = f.user(consume);
        if f.opcode(user) == Opcode::Store {
            let (address, base) = (f.operand(user, 1), f.access_base(f.operand(user, 1)));
            return if base.kind == BaseKind::Stack { Self::Slot(address) } else { Self::Memory };
        }
        let forwards =
            f.opcode(user).has(Flags::PURE) || matches!(f.opcode(user), Opcode::MoveValue | Opcode::PartialApply);
        match forwarded_values(f, consume)[..] {
            [whole] if forwards && f.ownership(whole) == Ownership::Owned => Self::Value(whole),
            _ => Self::Nothing,
        }
    }
}

impl Plan {
    /// Notes a user of the original that goes away, and returns `next`: the holder, or `None` for a destroy.
    fn fold(&mut self, user: Inst, next: Option<Holder>) -> Option<Holder> {
        self.erased.push(user);
        self.movement.destroys.extend(next.is_none().then_some(user));
        next
    }

    /// Returns the lexical values that it made.
    fn apply(&self, edit: &mut Editor<'_, '_>, copy: Inst) -> SmallVec<Value, 2> {
        self.erased.iter().for_each(|&inst| edit.erase(inst));
        edit.replace(copy, edit.operand(copy, 0));
        let make_lexical = |heir| {
            let uses: SmallVec<Use, 4> = edit.uses(heir).collect();
            let moved = edit.at(Point::After(edit.first_inst_of(heir))).move_value(Attrs::LEXICAL, heir);
            uses.into_iter().for_each(|operand| edit.set_operand(operand, moved));
            moved
        };
        self.heirs.iter().map(make_lexical).collect()
    }
}
