//! The releases and the retain with which a function ends, which its callers could do instead.

use smallvec::SmallVec;

use super::Bail;
use super::plan::is_optimizable;
use crate::analysis::address_uses::AddressUses;
use crate::ir::{EntitySet, Flags, Function, Inst, Opcode, Value};
use crate::types::Convention;

/// Each release that moves is repeated at every call.
const MAX_RELEASES: usize = 32;

/// An argument, then a part at each level below it.
type Path = SmallVec<Step, 2>;

#[derive(Clone, PartialEq)]
enum Step {
    Argument(usize),
    Field(String),
    Element(usize),
}

/// One release that every exit has.
pub(super) struct Release {
    pub argument: usize,
    /// The release before each exit.
    pub insts: SmallVec<Inst, 2>,
}

#[derive(Default)]
pub(super) struct Epilogue {
    /// Last first. No two release the same value, or a value and a part of it.
    pub releases: Vec<Release>,
    /// The retain of the result that comes just before `releases`.
    pub retain: Option<Inst>,
}

impl Epilogue {
    /// Also says what ended it early, if a bailout should tell.
    pub fn of(f: &Function<'_>) -> (Self, Option<Bail>) {
        let exits = f.blocks().map(|block| f.terminator(block)).filter(|&last| f.opcode(last).has(Flags::EXITS));
        let mut tails: SmallVec<_, 2> = exits.map(|exit| (exit, effects_before(f, exit).peekable())).collect();
        let (mut epilogue, mut paths) = (Self::default(), Vec::<Path>::new());
        let obstacle = loop {
            let insts: Option<SmallVec<Inst, 2>> = tails.iter_mut().map(|(_, tail)| tail.peek().copied()).collect();
            let insts = insts.unwrap_or_default();
            let Some(path) = insts.first().and_then(|&first| released_path(f, first)) else { break None };
            let overlaps = |other: &Path| other.iter().zip(&path).all(|(a, b)| a == b);
            if paths.len() == MAX_RELEASES
                || paths.iter().any(overlaps)
                || insts.iter().any(|&inst| released_path(f, inst).as_ref() != Some(&path))
            {
                break None;
            }
            let Step::Argument(argument) = path[0] else { unreachable!("a path starts at an argument") };
            if let Err(obstacle) = may_be_guaranteed(f, f.arguments(f.entry())[argument], &insts) {
                break obstacle;
            }
            for (_, tail) in &mut tails {
                tail.next();
            }
            epilogue.releases.push(Release { argument, insts });
            paths.push(path);
        };
        let mut returns = tails.iter_mut().filter(|(exit, _)| f.opcode(*exit) == Opcode::Return);
        if let (Some((exit, tail)), None) = (returns.next(), returns.next()) {
            epilogue.retain = tail.next().filter(|&inst| retains_result(f, inst, *exit));
        }
        (epilogue, obstacle)
    }

    /// Keeps only the last `count` releases.
    pub fn shorten(&mut self, count: usize) {
        self.releases.truncate(count);
        self.retain = None;
    }

    pub fn release_insts(&self) -> EntitySet<Inst> {
        self.releases.iter().flat_map(|release| release.insts.iter().copied()).collect()
    }
}

/// The instructions before `exit` in its block that a release or retain cannot change places with.
fn effects_before(f: &Function<'_>, exit: Inst) -> impl Iterator<Item = Inst> {
    let is_inert = move |inst| {
        f.effects(inst).contains(Flags::PURE) || matches!(f.opcode(inst), Opcode::DebugValue | Opcode::DeallocStack)
    };
    f.insts_before(exit).filter(move |&inst| !is_inert(inst))
}

/// The argument, or the part of one, that `inst` releases.
fn released_path(f: &Function<'_>, inst: Inst) -> Option<Path> {
    if !matches!(
        f.opcode(inst),
        Opcode::ReleaseValue | Opcode::StrongRelease | Opcode::DestroyValue | Opcode::DestroyAddr
    ) {
        return None;
    }
    let (mut path, mut value) = (Path::new(), f.operand(inst, 0));
    while let Some(def) = f.def_inst(value).filter(|&def| f.cfg().is_reachable(f.block_of(def))) {
        path.push(match f.opcode(def) {
            Opcode::StructExtract => Step::Field(f.member_name(def)?.to_owned()),
            Opcode::TupleExtract => Step::Element(f.element_index(def)?),
            _ => return None,
        });
        value = f.operand(def, 0);
    }
    path.push(Step::Argument(f.is_function_argument(value).then(|| f.def_index(value))?));
    path.reverse();
    Some(path)
}

/// Whether the function could borrow `argument`, were `releases` gone.
fn may_be_guaranteed(f: &Function<'_>, argument: Value, releases: &[Inst]) -> Result<(), Option<Bail>> {
    let is_kept = |&operand: &_| !releases.contains(&f.user(operand));
    let is_only_borrowed = match f.own_parameter(argument).map(|parameter| parameter.convention) {
        Some(Convention::Owned) => {
            !f.has_ownership()
                || !f.uses(argument).filter(is_kept).any(|operand| f.operand_ownership(operand).is_consume())
        }
        Some(Convention::In) if is_optimizable(f, argument) => {
            let uses = AddressUses::of(f, argument);
            uses.projections.iter().all(|&projection| f.effects(projection).contains(Flags::PURE))
                && !uses.leaves.iter().copied().filter(is_kept).any(|operand| f.memory_use(operand).may_write())
        }
        _ => false,
    };
    let deallocations = [Opcode::DeallocRef, Opcode::DeallocPartialRef, Opcode::BeginDeallocRef];
    if !is_only_borrowed {
        Err(None)
    } else if f.value_facts(argument).copyable.is_no() {
        Err(Some(Bail::Noncopyable))
    } else if deallocations.iter().any(|&opcode| f.may_contain(opcode)) {
        Err(Some(Bail::ArgumentDeallocated))
    } else {
        Ok(())
    }
}

/// An async function may be suspended as it returns, so its result must stay owned.
fn retains_result(f: &Function<'_>, inst: Inst, exit: Inst) -> bool {
    matches!(f.opcode(inst), Opcode::RetainValue | Opcode::StrongRetain)
        && f.operand(inst, 0) == f.operand(exit, 0)
        && matches!(f.signature().results, [result] if result.text.starts_with("@owned "))
        && !f.signature().is_async
}
