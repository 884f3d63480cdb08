//! Proves that a borrow scope covers the uses of a copy, or plans to make it do so.
//!
//! ```text
//! %1 = load_borrow %parent                    %1 = load_borrow %parent
//! %2 = ref_element_addr [immutable] %1        %2 = ref_element_addr [immutable] %1
//! %3 = load [copy] %2                         %3 = load_borrow %2
//! end_borrow %1                         =>    apply %f(%3)
//! apply %f(%3)                                end_borrow %3
//! destroy_value %3                            end_borrow %1
//! ```
//!
//! `extend-scopes`: a borrow may last for as long as what it borrows holds the same value, which is
//! the proof that turns a copy into a borrow, applied once more. No destroy moves, so no object
//! lives any longer.

use smallvec::SmallVec;

use super::lending::Lendings;
use super::lifetimes::Span;
use super::{Bail, Planned, Planner, refuse};
use crate::analysis::borrows;
use crate::ir::{EntitySet, Function, Inst, Opcode, Ownership, Point, Value};

/// How many scopes, each inside the next, one rewrite may extend.
const MAX_EXTENDED: usize = 8;

/// The borrow scopes that one rewrite opens or extends.
#[derive(Default)]
pub(super) struct Scopes {
    /// The instruction that opens each, outermost first, and where it is to end.
    pub ends: SmallVec<(Inst, SmallVec<Point, 4>), 1>,
    /// The destroys of the copies, and the old ends of the extended scopes.
    pub erased: EntitySet<Inst>,
    extended: SmallVec<Value, 2>,
    may_extend: bool,
}

impl Scopes {
    pub fn new(destroys: &[Inst], may_extend: bool) -> Self {
        Self { erased: destroys.iter().copied().collect(), may_extend, ..Self::default() }
    }

    pub fn add(&mut self, f: &Function<'_>, opener: Inst, span: &Span) {
        self.ends.push((opener, span.liveness.boundary(f).points(f)));
    }

    pub fn may_extend(&self) -> bool {
        self.may_extend && self.extended.len() < MAX_EXTENDED
    }
}

impl<'a> Planner<'_, 'a> {
    /// Refuses unless the owned or guaranteed `source` can be kept valid throughout `span`.
    pub(super) fn cover(&self, f: &Function<'a>, source: Value, span: &Span, scopes: &mut Scopes) -> Planned<()> {
        if f.ownership(source) == Ownership::Owned {
            return self.require_outliving(f, source, span);
        }
        let introducers = borrows::introducers(f, source).filter(|_| f.ownership(source) == Ownership::Guaranteed);
        let Some(introducers) = introducers else { return refuse(Bail::UnscopedSource, span.def) };
        for scope in introducers.into_iter().filter(|&scope| !f.is_function_argument(scope)) {
            match self.require_outliving(f, scope, span) {
                _ if scopes.extended.contains(&scope) => {}
                Err(refusal) if refusal.why == Bail::OutlivesSource && scopes.may_extend() => {
                    let is_borrow = |&def: &Inst| matches!(f.opcode(def), Opcode::BeginBorrow | Opcode::LoadBorrow);
                    self.extend(f, f.def_inst(scope).filter(is_borrow).ok_or(refusal)?, span, scopes)?;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn extend(&self, f: &Function<'a>, opener: Inst, span: &Span, scopes: &mut Scopes) -> Planned<()> {
        let (scope, source) = (f.result(opener), f.operand(opener, 0));
        for (_, &end) in self.lifetimes.ends(f, scope).iter() {
            if f.opcode(end) != Opcode::EndBorrow {
                return refuse(Bail::Reborrowed, end);
            }
            scopes.erased.insert(end);
        }
        scopes.extended.push(scope);
        match f.opcode(opener) {
            Opcode::LoadBorrow => self.require_unwritten(f, source, span, scopes)?,
            _ => self.cover(f, source, span, scopes)?,
        }
        let mut extended = self.span(f, opener, &Lendings::new())?;
        extended.require_bounded().and(span.require_bounded())?;
        span.liveness.users().for_each(|(user, interest)| extended.liveness.add(f, user, interest));
        scopes.add(f, opener, &extended);
        Ok(())
    }

    fn require_outliving(&self, f: &Function<'a>, source: Value, span: &Span) -> Planned<()> {
        let ends = self.lifetimes.ends(f, source);
        span.find_inside(f, &ends).map_or(Ok(()), |end| refuse(Bail::OutlivesSource, end))?;
        // An end that leads to an exit comes after a destroy of the copy, or the span would hold it.
        span.require_bounded()
            .or_else(|escape| if ends.keys().any(|block| f.is_dead_end(block)) { Err(escape) } else { Ok(()) })
    }
}
