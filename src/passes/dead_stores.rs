//! Removes stores whose value nothing reads before it is overwritten or freed.
//!
//! ```sil
//! store %a to [trivial] %pair                         (%0, %1) = destructure_struct %a
//! %first = struct_element_addr %pair, #Pair.first     %second = struct_element_addr %pair, #Pair.second
//! store %b to [trivial] %first                        store %1 to [trivial] %second
//!                                                     %first = struct_element_addr %pair, #Pair.first
//!                                                     store %b to [trivial] %first
//! ```
//!
//! Each store is followed forwards on every path. One that is dead in part is split, and its parts
//! are candidates in turn. With ownership only trivial stores go, since any other keeps its value
//! alive. Unlike in Swift, an assignment over a value with a deinit reads all of its fields.

use smallvec::SmallVec;

use super::{PassCx, PassDef, PassInfo, Refusal, STEP_BUDGET};
use crate::analysis::alias::{Aliases, Location};
use crate::analysis::budget::Budget;
use crate::analysis::decomposition::{Indivisible, is_small, may_decompose};
use crate::analysis::places::Place;
use crate::ir::{Attrs, EntityMap, EntitySet, Flags, Function, Inst, Opcode, Stage};
use crate::transform::memberwise::Memberwise;
use crate::types::Truth;

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "dead-store-elimination",
        summary: "Removes stores whose value is overwritten or freed before anything reads it.",
        candidate: "a `store`",
        stages: &[Stage::Ossa, Stage::Lowered],
        options: &[&STEP_BUDGET],
        ..PassInfo::PLAIN
    },
    run,
};

crate::bailouts! {
    pub enum Bail {
        /// The stored value has ownership, so the memory keeps it alive.
        NontrivialOssaStore = "nontrivial-ossa-store",
        /// An instruction may read the value.
        MayRead = "may-read",
        /// The value is still there when the function exits, or the address comes to name other memory.
        Outlives = "outlives",
        /// A deinit reads the value, or forbids storing it field by field.
        ValueDeinit = "value-deinit",
        /// The address comes from a `drop_deinit`.
        DropDeinit = "drop-deinit",
        /// The store is dead only in part, and its type has more than six scalar fields.
        OverSixFields = "over-six-fields",
        /// The function has used up its steps.
        OverBudget = "over-budget",
        /// A callee that the dump does not hold may read the value.
        UnknownCallee = "unknown-callee" (missing),
        /// The dump does not reveal whether the type has a deinit.
        UnknownDeinit = "unknown-deinit" (missing),
        /// The dump does not reveal the type's fields.
        UnknownLayout = "unknown-layout" (missing),
    }
}

impl From<Indivisible> for Bail {
    fn from(why: Indivisible) -> Self {
        why.as_reason(Self::ValueDeinit, Self::UnknownDeinit, Self::UnknownLayout)
    }
}

enum Plan<'a> {
    Erase,
    Split(Memberwise<'a>),
}

/// Where each store that a scan has passed writes to. In a table of constants, each passes all the later ones.
type Targets<'a> = EntityMap<Inst, Place<'a>>;

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let mut pending = cx.func().find_all(&[Opcode::Store]);
    if pending.is_empty() {
        return;
    }
    pending.reverse();
    let (aliases, budget, mut targets) = (Aliases::new(cx.reader()), cx.budget(), Targets::new());
    while let Some(store) = pending.pop() {
        cx.attempt(store, plan(cx.func(), &aliases, &budget, &mut targets, store), |edit, plan| match plan {
            Plan::Erase => edit.erase_store(store),
            Plan::Split(memberwise) => pending.extend(memberwise.split_in_place(edit, store).into_iter().rev()),
        });
    }
}

fn plan<'a>(
    f: &Function<'a>,
    aliases: &Aliases<'_, 'a>,
    budget: &Budget,
    targets: &mut Targets<'a>,
    store: Inst,
) -> Result<Plan<'a>, Refusal<Bail>> {
    let refuse = |why| Refusal { why, at: store };
    if f.has_attr(store, Attrs::INIT | Attrs::ASSIGN) {
        return Err(refuse(Bail::NontrivialOssaStore));
    }
    let place = targets.remove(store).unwrap_or_else(|| Place::new(f, f.operand(store, 1)));
    if let Some(at) = place.dropped_deinit(f) {
        return Err(Refusal { why: Bail::DropDeinit, at });
    }
    let location = Location::of_place(f, place.clone());
    let mut scan = Scan { f, aliases, budget, targets, store, location, part: None };
    let verdict = scan.check_dead(&place);
    let ty = || f.value_type(place.address).ok_or(refuse(Bail::UnknownLayout));
    // A case without a payload is stored as trivial, yet it initializes memory that is not.
    let is_tracked = || f.has_ownership() && f.value_type(place.address).is_some_and(|ty| f.is_trivial(ty).is_no());
    match (verdict, scan.part.take()) {
        (Err(refusal), None) => Err(refusal),
        _ if is_tracked() => Err(refuse(Bail::NontrivialOssaStore)),
        (Ok(()), _) => Ok(Plan::Erase),
        (Err(refusal), Some(part)) => {
            scan.check_dead(&part).map_err(|_| refusal)?;
            let memberwise = Memberwise::plan(f, ty()?).map_err(|why| refuse(why.into()))?;
            if is_small(f, ty()?) { Ok(Plan::Split(memberwise)) } else { Err(refuse(Bail::OverSixFields)) }
        }
    }
}

/// A walk forwards from one store.
struct Scan<'s, 'c, 'a> {
    f: &'s Function<'a>,
    aliases: &'s Aliases<'c, 'a>,
    budget: &'s Budget,
    targets: &'s mut Targets<'a>,
    store: Inst,
    location: Location<'a>,
    /// The first field of the stored value that was seen to be overwritten.
    part: Option<Place<'a>>,
}

impl<'a> Scan<'_, '_, 'a> {
    /// Whether every path overwrites or frees `place`, which is all or a part of what was stored.
    fn check_dead(&mut self, place: &Place<'a>) -> Result<(), Refusal<Bail>> {
        let f = self.f;
        let (mut entered, mut pending) = (EntitySet::new(), SmallVec::<Inst, 8>::from_iter(f.next(self.store)));
        'paths: while let Some(first) = pending.pop() {
            for inst in [first].into_iter().chain(f.insts_after(first)) {
                if self.ends_value(place, inst).map_err(|why| Refusal { why, at: inst })? {
                    continue 'paths;
                }
            }
            let block = f.block_of(first);
            for &next in f.successors(block).iter().filter(|&&next| entered.insert(next)) {
                if next == place.defining_block(f) {
                    return Err(Refusal { why: Bail::Outlives, at: f.terminator(block) });
                }
                pending.push(f.first_inst(next));
            }
        }
        Ok(())
    }

    /// Whether `inst` overwrites or frees `place`. It fails if `inst` may need the value.
    fn ends_value(&mut self, place: &Place<'a>, inst: Inst) -> Result<bool, Bail> {
        let f = self.f;
        self.budget.spend(1).map_err(|_| Bail::OverBudget)?;
        match f.opcode(inst) {
            Opcode::Store => {
                let other = self.targets.get_or_insert_with(inst, || Place::new(f, f.operand(inst, 1)));
                if let Some(projections) = other.projections_to(f, place) {
                    if f.has_attr(inst, Attrs::ASSIGN) {
                        if projections.is_empty() {
                            return Err(Bail::NontrivialOssaStore);
                        }
                        may_decompose(f, f.value_type(other.address).ok_or(Bail::UnknownDeinit)?)?;
                    }
                    return Ok(true);
                }
                if self.part.is_none() && place.projections_to(f, other).is_some() {
                    self.part = Some(other.clone());
                }
            }
            Opcode::DeallocStack | Opcode::DeallocRef | Opcode::DeallocStackRef | Opcode::DeallocBox => {
                return Ok(f.object_identity(f.operand(inst, 0)) == place.root(f));
            }
            Opcode::FixLifetime | Opcode::EndAccess => return Ok(false),
            opcode if opcode.has(Flags::EXITS) => return Err(Bail::Outlives),
            _ => {}
        }
        match self.aliases.may_read(f, inst, &self.location) {
            Truth::No => Ok(false),
            Truth::Yes => Err(Bail::MayRead),
            Truth::Unknown => Err(Bail::UnknownCallee),
        }
    }
}
