//! Rewrites an owned value and all its copies with the fewest copies and destroys.
//!
//! ```text
//! %c = copy_value %x
//! apply %use(%c)                  apply %use(%x)
//! store %c to [init] %p     =>    store %x to [init] %p
//! destroy_value %x
//! ```
//!
//! Liveness comes from every use but the copies and destroys. It is extended through dead ends,
//! deinit barriers and access scopes. A consume on its boundary then takes the value itself, one
//! inside it takes a copy, and the rest of the boundary gets destroys.

mod extend;
mod placement;

use smallvec::SmallVec;

pub use self::placement::{Plan, is_ignored_by_hoisting};
use crate::analysis::barriers::Barriers;
use crate::analysis::borrows::{EscapeKind, TransitiveUses};
use crate::analysis::budget::{Budget, Exhausted};
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Attrs, EntitySet, Function, Inst, Opcode, Ownership, Use, Value};
use crate::types::Truth;

/// What holds for every lifetime of one function.
pub struct Settings<'c, 'a> {
    pub barriers: Barriers<'c, 'a>,
    pub budget: Budget,
    pub has_dead_ends: bool,
    /// A `debug_value` is a use like any other.
    pub keeps_debug_values: bool,
    /// A lifetime is shortened only where that saves a copy.
    pub keeps_lifetimes: bool,
    /// A value whose bits are copied out is left alone, in case they are used as a reference later.
    pub respects_bitwise_escapes: bool,
    /// The uses of a box's contents are followed, rather than taken to be an escape.
    pub follows_boxes: bool,
}

/// Why a lifetime is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    NotOwned,
    Noncopyable,
    UnknownCopyability,
    UnspellableType,
    Escape(EscapeKind, Inst),
    OverBudget,
    NothingToGain,
}

impl From<Exhausted> for Obstacle {
    fn from(_: Exhausted) -> Self {
        Self::OverBudget
    }
}

/// The owned value that `value` is a copy of, at any depth. A copy of a guaranteed value is its own.
pub fn copied_root(f: &Function<'_>, mut value: Value) -> Value {
    while let Some(copy) = f.defined_by(value, Opcode::CopyValue)
        && f.ownership(f.operand(copy, 0)) == Ownership::Owned
    {
        value = f.operand(copy, 0);
    }
    value
}

/// Plans the canonical lifetime of `root` and its copies.
pub fn plan<'a>(f: &Function<'a>, root: Value, settings: &Settings<'_, 'a>) -> Result<Plan, Obstacle> {
    if f.ownership(root) != Ownership::Owned {
        return Err(Obstacle::NotOwned);
    }
    settings.budget.spend(1)?;
    let mut lifetime = Lifetime::of(f, root, settings)?;
    let hoisted = lifetime.extend(f, settings)?;
    let plan = Plan::new(f, lifetime, &hoisted, &settings.budget)?;
    // Types are looked at last, since most lifetimes are canonical already.
    match if plan.had_copies() { Truth::Yes } else { is_copyable(f, root) } {
        Truth::No => Err(Obstacle::Noncopyable),
        Truth::Unknown => Err(Obstacle::UnknownCopyability),
        Truth::Yes if !f.can_be_operand(root) => Err(Obstacle::UnspellableType),
        Truth::Yes => Ok(plan),
    }
}

/// Whether the type of `value` can be copied. A noncopyable value's lifetime is fixed.
pub fn is_copyable(f: &Function<'_>, value: Value) -> Truth {
    let is_copy = |def| f.opcode(def) == Opcode::CopyValue || f.has_attr(def, Attrs::COPY);
    if f.def_inst(value).is_some_and(is_copy) { Truth::Yes } else { f.is_value_copyable(value) }
}

/// An owned value with its transitive copies.
struct Lifetime {
    root: Value,
    /// Each after the one that it copies.
    copies: SmallVec<Inst, 4>,
    destroys: EntitySet<Inst>,
    /// The consuming uses other than `destroys`: those of the root, then of each copy in turn.
    consumes: SmallVec<Use, 4>,
    debug_values: SmallVec<Inst, 2>,
    /// Branches that must take the root itself, since they pass a borrow of it too.
    handovers: SmallVec<Inst, 1>,
    /// A variable borrows it or a copy, and keeps that alive wherever the borrow is left open.
    is_lexically_borrowed: bool,
    liveness: Liveness,
    /// Terminators in dead ends that the value reaches, and needs no destroy before.
    open_ends: EntitySet<Inst>,
}

impl Lifetime {
    fn of(f: &Function<'_>, root: Value, settings: &Settings<'_, '_>) -> Result<Self, Obstacle> {
        let mut lifetime = Self {
            root,
            copies: SmallVec::new(),
            destroys: EntitySet::new(),
            consumes: SmallVec::new(),
            debug_values: SmallVec::new(),
            handovers: SmallVec::new(),
            is_lexically_borrowed: false,
            liveness: Liveness::of(f, root),
            open_ends: EntitySet::new(),
        };
        let mut others: SmallVec<Use, 8> = SmallVec::new();
        let (mut next, mut visited) = (Some(root), 0);
        while let Some(value) = next {
            for operand in f.uses(value) {
                let user = f.user(operand);
                match (f.opcode(user), f.operand_ownership(operand)) {
                    (Opcode::CopyValue, _) => lifetime.copies.push(user),
                    (Opcode::DestroyValue, _) => drop(lifetime.destroys.insert(user)),
                    (Opcode::DebugValue, _) if !settings.keeps_debug_values => lifetime.debug_values.push(user),
                    (Opcode::DeallocStackRef, _) => {}
                    (Opcode::ProjectBox, _) if !settings.follows_boxes => {
                        return Err(Obstacle::Escape(EscapeKind::Pointer, user));
                    }
                    (_, ownership) if ownership.is_consume() => lifetime.consumes.push(operand),
                    _ => others.push(operand),
                }
            }
            next = lifetime.copies.get(visited).map(|&copy| f.result(copy));
            visited += 1;
        }
        for &consume in &lifetime.consumes {
            lifetime.liveness.add(f, f.user(consume), Interest::Ending);
        }
        lifetime.add_uses(f, TransitiveUses::through(f, root, others), settings)?;
        Ok(lifetime)
    }

    fn add_uses(
        &mut self,
        f: &Function<'_>,
        mut uses: TransitiveUses,
        settings: &Settings<'_, '_>,
    ) -> Result<(), Obstacle> {
        if let Some(escape) = if settings.respects_bitwise_escapes { uses.escape } else { uses.pointer_escape() } {
            return Err(Obstacle::Escape(escape.kind, escape.at));
        }
        let reborrows_inner_scope =
            |&&branch: &&Use| f.def_inst(f.used_value(branch)).is_some_and(|def| f.opcode(def) != Opcode::Borrowed);
        if let Some(&branch) = uses.reborrows.iter().find(reborrows_inner_scope) {
            return Err(Obstacle::Escape(EscapeKind::Scope, f.user(branch)));
        }
        uses.add_reborrows(f, self.root);
        self.handovers.extend(uses.reborrows.iter().map(|&branch| f.user(branch)));
        let handovers: EntitySet<Inst> = self.handovers.iter().copied().collect();
        for user in uses.users(f).filter(|&user| !handovers.contains(user)) {
            self.liveness.add(f, user, Interest::NonEnding);
            self.is_lexically_borrowed |= f.opcode(user) == Opcode::BeginBorrow && f.has_attr(user, Attrs::LEXICAL);
        }
        let phis_beside = if f.is_phi(self.root) { f.arguments(f.def_block(self.root)).len() } else { 0 };
        Ok(settings.budget.spend(phis_beside + uses.uses.len() + self.copies.len() + self.liveness.blocks().count())?)
    }
}
