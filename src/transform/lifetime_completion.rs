//! Ends a lifetime or scope on the paths that lack an end.
//!
//! Inner scopes must be complete before the value that they borrow, so take values last first.

use smallvec::SmallVec;

use crate::analysis::availability::open_paths;
use crate::analysis::borrows::{TransitiveUses, introducers, is_after_ends, is_introducer, lifetime_ends};
use crate::analysis::liveness::{self, Interest, Liveness};
use crate::analysis::on_stack::is_on_stack_closure;
use crate::ir::{Attrs, Dialect, Editor, Function, Inst, Opcode, Ownership, Point, Value};
use crate::types::Shape;

/// Where missing ends go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    /// As early as possible: after the last use. It is wrong for a lexical value, or one that escapes.
    Liveness,
    /// As late as possible: before an `unreachable`, or a join with a path that has consumed it.
    Availability,
}

/// What a lifetime lacks.
#[derive(Debug)]
pub struct MissingEnds {
    value: Value,
    ends: SmallVec<Point, 4>,
    /// Points after uses in infinite loops, which no end can follow.
    extensions: SmallVec<Point, 1>,
    /// The scopes that borrow the value, at any depth.
    pub inner_scopes: SmallVec<Value, 4>,
    /// An instruction that lets a pointer to the value out of sight.
    pub escape: Option<Inst>,
    /// What it cost to find them.
    pub steps: usize,
}

/// Whether `value` has a lifetime or scope that must be ended on every path.
pub fn needs_ends(f: &Function<'_>, value: Value) -> bool {
    match f.def_inst(value).map(|inst| f.opcode(inst)) {
        Some(Opcode::StoreBorrow | Opcode::BeginAccess) => f.has_ownership(),
        Some(Opcode::BeginApply) if f.ownership(value) == Ownership::Guaranteed => false,
        _ => match f.ownership(value) {
            Ownership::Owned => true,
            Ownership::Guaranteed => !f.is_function_argument(value) && is_introducer(f, value),
            Ownership::None | Ownership::Unowned => false,
        },
    }
}

/// Finds where `value`, which [`needs_ends`], lacks them.
pub fn missing_ends(f: &Function<'_>, value: Value, boundary: Boundary) -> MissingEnds {
    let mut uses = TransitiveUses::of(f, value);
    uses.add_reborrows(f, value);
    let named = f.borrowed_from(value);
    let is_end = |operand| {
        f.used_value(operand) == named
            && (f.operand_ownership(operand).ends_lifetime() || f.opcode(f.user(operand)) == Opcode::EndAccess)
    };
    let (mut liveness, mut ended) = (Liveness::of(f, value), Liveness::of(f, value));
    for operand in f.uses(named) {
        if is_end(operand) {
            ended.add(f, f.user(operand), Interest::Ending);
        } else if f.opcode(f.user(operand)) == Opcode::ExtendLifetime {
            ended.add(f, f.user(operand), Interest::NonEnding);
        }
    }
    // Swift itself goes on using an address after its access has ended.
    let ends: SmallVec<Inst, 4> = ended.users().map(|(end, _)| end).collect();
    let is_stale = f.defined_by(value, Opcode::BeginAccess).map(|_| is_after_ends(f, value, &ends));
    for user in uses.users(f).filter(|&user| !is_stale.as_ref().is_some_and(|is_stale| is_stale(user))) {
        liveness.add(f, user, ended.interest(user).unwrap_or(Interest::NonEnding));
    }

    let opens_scope = |&user: &Inst| {
        matches!(f.opcode(user), Opcode::BeginBorrow | Opcode::LoadBorrow | Opcode::StoreBorrow | Opcode::BeginAccess)
            || is_on_stack_closure(f, user)
    };
    let mut missing = MissingEnds {
        value: named,
        ends: SmallVec::new(),
        extensions: SmallVec::new(),
        inner_scopes: uses.users(f).filter(opens_scope).map(|user| f.result(user)).collect(),
        escape: uses.pointer_escape().map(|escape| escape.at),
        steps: uses.uses.len() + liveness.blocks().count(),
    };
    if boundary == Boundary::Liveness {
        let mut open = liveness.boundary(f);
        open.last_users.retain(|user| liveness.interest(*user) != Some(Interest::Ending));
        missing.ends = open.points(f);
    } else {
        let paths = open_paths(f, value, &liveness);
        missing.steps += paths.blocks_visited;
        if !paths.ends.is_empty() && outlasts_its_source(f, value, &ends, &mut missing.steps) {
            return MissingEnds { steps: missing.steps, ..missing_ends(f, value, Boundary::Liveness) };
        }
        let ends = paths.ends.into_iter().filter(|&end| liveness.interest(end).is_none());
        for end in ends {
            ended.add(f, end, Interest::Ending);
            missing.ends.push(Point::Before(end));
        }
    }
    if f.spells_dead_ends() && !f.is_address(value) {
        for point in &missing.ends {
            point.resolve(f).1.into_iter().for_each(|next| ended.add(f, next, Interest::NonUse));
        }
        let mut outside = liveness::Boundary::default();
        outside.last_users.extend(liveness.users().map(|(user, _)| user).filter(|&user| !ended.is_within(f, user)));
        missing.extensions.extend(outside.points(f));
    }
    missing
}

/// Whether a dead end gives up what `scope` borrows, while it has met none of its own `ends`.
fn outlasts_its_source(f: &Function<'_>, scope: Value, ends: &[Inst], steps: &mut usize) -> bool {
    let Some(begin) = f.defined_by(scope, Opcode::BeginBorrow) else { return false };
    let (source, is_closed_at) = (f.operand(begin, 0), is_after_ends(f, scope, ends));
    let outer = introducers(f, source).unwrap_or_else(|| SmallVec::from([source]));
    *steps += outer.iter().map(|&outer| f.uses(outer).count()).sum::<usize>();
    let mut outer_ends = outer.iter().flat_map(|&outer| lifetime_ends(f, outer)).map(|end| f.user(end));
    outer_ends.any(|end| f.is_dead_end(f.block_of(end)) && f.strictly_dominates(begin, end) && !is_closed_at(end))
}

impl MissingEnds {
    /// How many instructions it takes.
    pub fn count(&self) -> usize {
        self.ends.len() + self.extensions.len()
    }

    /// Whether they can be written in the function's dialect.
    pub fn can_be_spelled(&self, f: &Function<'_>) -> bool {
        f.can_be_operand(self.value)
    }

    pub fn insert(&self, edit: &mut Editor<'_, '_>) {
        for &point in &self.extensions {
            edit.at(point).unary(Opcode::ExtendLifetime, Attrs::empty(), self.value);
        }
        for &point in &self.ends {
            end_lifetime(edit, self.value, point);
        }
    }
}

fn end_lifetime(edit: &mut Editor<'_, '_>, value: Value, point: Point) {
    let is_dead_end = edit.is_dead_end(point.resolve(edit).0);
    let attrs = if is_dead_end && edit.spells_dead_ends() { Attrs::DEAD_END } else { Attrs::empty() };
    let is_box = || edit.value_type(value).is_some_and(|ty| matches!(edit.types().shape(ty), Shape::Box(_)));
    let (opcode, attrs) = match edit.ownership(value) {
        _ if edit.defined_by(value, Opcode::BeginAccess).is_some() => (Opcode::EndAccess, Attrs::empty()),
        // The contents of a box may not be initialized on such a path.
        Ownership::Owned if is_dead_end && is_box() => (Opcode::DeallocBox, attrs),
        Ownership::Owned => (Opcode::DestroyValue, attrs),
        _ => (Opcode::EndBorrow, Attrs::empty()),
    };
    edit.at(point).unary(opcode, attrs, value);
}

impl Function<'_> {
    /// Whether the release that printed it reads `[dead_end]` and `extend_lifetime`, as 6.0 does not.
    pub fn spells_dead_ends(&self) -> bool {
        self.form().dialect == Dialect::Untyped || self.may_contain(Opcode::ExtendLifetime)
    }
}
