//! The uses, within one function, of a box and of the closures that capture it.

use smallvec::SmallVec;

use super::Bail;
use crate::analysis::budget::Budget;
use crate::ir::{Attrs, Def, EntitySet, Function, Inst, Opcode, Use, Value};
use crate::passes::Refusal;

/// The attributes of a lifetime that pass from a box to its slot.
const LIFETIME_FLAGS: Attrs = Attrs::LEXICAL.union(Attrs::VAR_DECL);

/// How a value keeps the box alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    Box,
    Closure,
}

impl Holder {
    /// The reason to give when such a value gets out of sight.
    pub fn escapes(self) -> Bail {
        match self {
            Self::Box => Bail::UnknownBoxUse,
            Self::Closure => Bail::ClosureEscapes,
        }
    }
}

/// An argument of a call. Whether it escapes there is for the callee to say.
pub(super) struct Passing {
    pub operand: Use,
    pub holder: Holder,
}

#[derive(Default)]
pub(super) struct Uses {
    /// The uses of the box itself, through copies, borrows and moves.
    pub of_box: SmallVec<Use, 8>,
    pub passings: SmallVec<Passing, 2>,
    /// The users that give up a reference, and all the others.
    pub releases: SmallVec<Inst, 4>,
    pub other_users: SmallVec<Inst, 8>,
    pub mark_uninitialized: Option<Inst>,
    /// The first `mark_dependence` among the users.
    pub dependence: Option<Inst>,
    pub flags: Attrs,
}

impl Uses {
    /// Follows `root`, an `alloc_box` or an argument of the function, until it escapes.
    pub fn collect(f: &Function<'_>, root: Value, holder: Holder, budget: &Budget) -> Result<Self, Refusal<Bail>> {
        let (mut uses, mut seen) = (Self::default(), EntitySet::new());
        let mut pending: SmallVec<(Value, Holder), 8> = SmallVec::from([(root, holder)]);
        while let Some((value, holder)) = pending.pop() {
            for operand in f.uses(value) {
                let user = f.user(operand);
                budget.spend(1).map_err(|_| Refusal { why: Bail::OverBudget, at: user })?;
                let passed_on = uses.add(f, root, operand, holder).map_err(|why| Refusal { why, at: user })?;
                pending.extend(passed_on.filter(|_| seen.insert(user)).map(|holder| (f.result(user), holder)));
            }
        }
        Ok(uses)
    }

    /// There is no budget here, so that a clone can always repeat what planning found.
    pub fn of_argument(f: &Function<'_>, argument: Value, holder: Holder) -> Result<Self, Bail> {
        Self::collect(f, argument, holder, &Budget::with_steps(usize::MAX)).map_err(|refusal| refusal.why)
    }

    /// Records one use. Returns how the user's result holds the box, if it does.
    fn add(&mut self, f: &Function<'_>, root: Value, operand: Use, holder: Holder) -> Result<Option<Holder>, Bail> {
        let (user, is_first_operand) = (f.user(operand), f.operand_index(operand) == 0);
        let is_in_callee = matches!(f.def(root), Def::Argument(_));
        self.of_box.extend((holder == Holder::Box).then_some(operand));
        if f.opcode(user).is_apply() && !is_first_operand {
            self.passings.push(Passing { operand, holder });
        }
        let passed_on = match f.opcode(user) {
            opcode if opcode.is_apply() && is_first_operand && holder == Holder::Box => {
                return Err(Bail::UnknownBoxUse);
            }
            Opcode::DeallocBox if is_in_callee => return Err(Bail::DeallocBoxInCallee),
            Opcode::DestroyValue | Opcode::StrongRelease | Opcode::DeallocBox => {
                self.releases.push(user);
                return Ok(None);
            }
            Opcode::Apply | Opcode::TryApply | Opcode::BeginApply => {
                self.add_call(f, operand);
                return Ok(None);
            }
            Opcode::StrongRetain
            | Opcode::ProjectBox
            | Opcode::EndBorrow
            | Opcode::DebugValue
            | Opcode::DeallocStack => None,
            Opcode::PartialApply => Some(Holder::Closure),
            Opcode::CopyValue => Some(holder),
            Opcode::MoveValue if holder == Holder::Closure => Some(holder),
            Opcode::BeginBorrow | Opcode::MoveValue => {
                self.flags |= f.attrs(user) & LIFETIME_FLAGS;
                Some(holder)
            }
            Opcode::MarkUninitialized => {
                if is_in_callee || f.used_value(operand) != root || self.mark_uninitialized.replace(user).is_some() {
                    return Err(Bail::IndirectMarkUninitialized);
                }
                Some(holder)
            }
            // A slot has no value to carry a dependence of the box on something else.
            Opcode::MarkDependence | Opcode::MarkDependenceAddr if !is_first_operand || holder == Holder::Closure => {
                self.dependence.get_or_insert(user);
                is_first_operand.then_some(holder)
            }
            _ => return Err(holder.escapes()),
        };
        self.other_users.push(user);
        Ok(passed_on)
    }

    /// A coroutine holds its arguments until it ends.
    fn add_call(&mut self, f: &Function<'_>, operand: Use) {
        let call = f.user(operand);
        let mut ends: SmallVec<Inst, 2> = SmallVec::from([call]);
        if f.opcode(call) == Opcode::BeginApply {
            let users = f.results(call).flat_map(|result| f.users(result));
            ends = users.filter(|&user| matches!(f.opcode(user), Opcode::EndApply | Opcode::AbortApply)).collect();
            self.other_users.push(call);
        }
        if f.operand_ownership(operand).is_consume() {
            self.releases.extend(ends);
        } else {
            self.other_users.extend(ends);
        }
    }
}
