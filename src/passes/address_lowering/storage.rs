//! Chooses the storage of each opaque value.
//!
//! A value taken from another stays where it is: a def-projection. One that goes into an
//! aggregate or a result is made there in the first place: a use-projection. SSA form alone
//! keeps these from overlapping. Only coalescing phis has to look for interference.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::forms;
use super::survey::Survey;
use super::values::{Handling, Origin, Step};
use crate::ir::{Block, EntityMap, EntitySet, Flags, Function, Inst, Opcode, Use, Value};
use crate::types::Ty;

/// Where a value of [`Origin::Fresh`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Slot,
    /// The part of an aggregate that this operand initializes.
    Part(Use),
    /// The indirect result or error at this position among the function's arguments.
    Output(usize),
    /// The storage of this phi.
    Phi(Value),
}

pub type Path = SmallVec<Step, 4>;

/// A place in the storage of `root`, which lies in no other value's.
#[derive(Clone, Debug)]
pub struct Place {
    pub root: Value,
    pub path: Path,
}

impl Place {
    pub fn overlaps(&self, other: &Self) -> bool {
        let first_difference = self.path.iter().zip(&other.path).find(|&(a, b)| a != b);
        self.root == other.root && !matches!(first_difference, Some((Step::Field(_), Step::Field(_))))
    }
}

/// What restricts the values that may be made inside a value's storage.
#[derive(Clone, Copy, Default)]
struct Limit {
    /// The storage has a type that exists only from here on.
    opener: Option<Inst>,
    /// It is inside an existential, whose buffer would leak on a path that left this block early.
    block: Option<Block>,
    /// It is inside an enum's payload, whose address may be taken only while that is uninitialized.
    is_payload: bool,
}

#[derive(Default)]
pub struct Storage {
    homes: EntityMap<Value, Home>,
    /// For a value in another's storage, some value further out and the way from there.
    enclosing: EntityMap<Value, (Value, Path)>,
    /// The aggregates that have an operand made inside them.
    pub filled_in_place: EntitySet<Value>,
    /// The branch operands that share their phi's storage.
    pub coalesced: EntitySet<Use>,
    pub projections: usize,
    /// The instruction that opens each opened type, by its identifier.
    openers: FxHashMap<String, Inst>,
}

impl Storage {
    pub fn assign(f: &Function<'_>, survey: &Survey) -> Self {
        let mut storage = Self { openers: find_openers(f), ..Self::default() };
        let outputs = output_operands(f, survey);
        let mut limits = EntityMap::new();
        // An aggregate is placed before its operands.
        for &value in survey.opaque.iter().rev() {
            let held = survey.get(value);
            let (mut home, mut limit) = (Home::Slot, Limit::default());
            match held.origin {
                Some(Origin::Within(whole, step)) => storage.enclose(value, whole, step),
                Some(Origin::Fresh) if held.handling == Handling::Owned => {
                    let output = f.uses(value).find_map(|operand| outputs.get(operand));
                    let part = || f.uses(value).find_map(|operand| Some((operand, part_limit(f, operand, &limits)?)));
                    if let Some(&position) = output {
                        home = Home::Output(position);
                        storage.projections += 1;
                    } else if let Some((operand, outer)) = part() {
                        let whole = f.result(f.user(operand));
                        let has_fields = matches!(f.opcode(f.user(operand)), Opcode::Struct | Opcode::Tuple);
                        let step = if has_fields { Step::Field(f.operand_index(operand)) } else { Step::Inside };
                        storage.enclose(value, whole, Some(step));
                        storage.filled_in_place.insert(whole);
                        (home, limit) = (Home::Part(operand), outer);
                    }
                }
                _ => {}
            }
            if held.origin == Some(Origin::Fresh) {
                storage.homes.insert(value, home);
                limit.opener = later(f, limit.opener, storage.opener(f, held.ty));
                limits.insert(value, limit);
            }
        }
        storage
    }

    fn enclose(&mut self, value: Value, whole: Value, step: Option<Step>) {
        self.enclosing.insert(value, (whole, step.into_iter().collect()));
        self.projections += 1;
    }

    pub fn home(&self, value: Value) -> Option<Home> {
        self.homes.get(value).copied()
    }

    /// Gives up the slot of `value` for the storage of `phi`.
    pub fn move_into_phi(&mut self, value: Value, phi: Value) {
        self.homes.insert(value, Home::Phi(phi));
        self.enclosing.insert(value, (phi, Path::new()));
    }

    pub fn place(&mut self, value: Value) -> Place {
        let chain: SmallVec<Value, 8> =
            std::iter::successors(Some(value), |&inner| Some(self.enclosing.get(inner)?.0)).collect();
        let (&root, inner) = chain.split_last().expect("it holds the value");
        let mut path = Path::new();
        // Linking each value straight to the root keeps long chains of phis cheap.
        for &value in inner.iter().rev() {
            let link = self.enclosing.get_mut(value).expect("it is not the root");
            path.extend(&link.1);
            *link = (root, path.clone());
        }
        Place { root, path }
    }

    /// The last of the instructions that open a type which `ty` names.
    pub fn opener(&self, f: &Function<'_>, ty: Ty) -> Option<Inst> {
        let quoted = (!self.openers.is_empty()).then(|| f.types().text(ty).split('"').skip(1).step_by(2))?;
        quoted.fold(None, |last, identifier| later(f, last, self.openers.get(identifier).copied()))
    }
}

/// Of two instructions that both dominate something, the one that the other dominates.
fn later(f: &Function<'_>, first: Option<Inst>, second: Option<Inst>) -> Option<Inst> {
    match (first, second) {
        (Some(a), Some(b)) if f.strictly_dominates(a, b) => second,
        _ => first.or(second),
    }
}

fn find_openers(f: &Function<'_>) -> FxHashMap<String, Inst> {
    let openers = f.insts_unordered().filter(|&inst| f.opcode(inst).has(Flags::OPENS_TYPE));
    let identified = |inst| {
        let text = f.text_after_operands(inst);
        let (_, rest) = text.rsplit_once("uuid \"").or_else(|| text.split_once("@opened(\""))?;
        Some((rest.split_once('"')?.0.to_owned(), inst))
    };
    openers.filter_map(identified).collect()
}

/// For each indirect result and error, one operand that may be made there.
fn output_operands(f: &Function<'_>, survey: &Survey) -> EntityMap<Use, usize> {
    let (mut outputs, mut claimed) = (EntityMap::new(), SmallVec::<Opcode, 2>::new());
    for &exit in survey.work.iter().filter(|&&inst| matches!(f.opcode(inst), Opcode::Return | Opcode::Throw)) {
        if !claimed.contains(&f.opcode(exit)) {
            claimed.push(f.opcode(exit));
            for (operand, position) in forms::exit_operands(f, exit) {
                position.map(|position| outputs.insert(operand, position));
            }
        }
    }
    outputs
}

/// The limit on the part that `operand` initializes, if its value can be made there.
fn part_limit(f: &Function<'_>, operand: Use, limits: &EntityMap<Value, Limit>) -> Option<Limit> {
    let user = f.user(operand);
    let limit = match f.opcode(user) {
        Opcode::Struct | Opcode::Tuple => *limits.get(f.result(user))?,
        Opcode::Enum => Limit { is_payload: true, ..*limits.get(f.result(user))? },
        Opcode::InitExistentialValue => Limit { block: Some(f.block_of(user)), ..*limits.get(f.result(user))? },
        _ => return None,
    };
    let fits = match forms::writer(f, f.used_value(operand)) {
        Some(writer) => {
            limit.opener.is_none_or(|opener| f.strictly_dominates(opener, writer))
                && limit.block.is_none_or(|block| block == f.block_of(writer))
        }
        // What is coalesced with a phi may be made anywhere before it.
        None => limit.opener.is_none() && limit.block.is_none() && !limit.is_payload,
    };
    fits.then_some(limit)
}
