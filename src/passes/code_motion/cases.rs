//! Which case an enum holds in a block.

use smallvec::SmallVec;

use super::{Bail, check_deinit};
use crate::ir::{Block, Builder, EntityMap, Function, Inst, Opcode, Value};
use crate::types::Ty;

/// How many of the latest findings on one enum a query looks at.
const MAX_FINDINGS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub name: &'a str,
    /// The block argument that a `switch_enum` has put the payload in.
    pub payload: Option<Value>,
}

/// What a walk in reverse postorder has found so far.
#[derive(Default)]
pub(super) struct KnownCases<'a>(EntityMap<Value, SmallVec<(Block, Case<'a>), 2>>);

impl<'a> KnownCases<'a> {
    /// Records that `whole` holds `case` from here on, in `block` and all that it dominates.
    pub fn learn(&mut self, whole: Value, block: Block, case: Case<'a>) {
        self.0.get_or_insert_with(whole, SmallVec::new).push((block, case));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_known_anywhere(&self, whole: Value) -> bool {
        self.0.contains_key(whole)
    }

    /// The case of `whole` as far as the walk has come in `block`.
    pub fn get(&self, f: &Function<'a>, whole: Value, block: Block) -> Option<Case<'a>> {
        if let Some(built) = f.defined_by(whole, Opcode::Enum) {
            return Some(Case { name: f.member_name(built)?, payload: None });
        }
        let mut findings = self.0.get(whole)?.iter().rev().take(MAX_FINDINGS);
        findings.find(|&&(from, _)| from == block || f.dominators().dominates(from, block)).map(|&(_, case)| case)
    }
}

/// A branch on the case of an enum.
pub(super) struct Fork<'a> {
    pub whole: Value,
    /// Each successor, with its case if only one leads there.
    pub edges: SmallVec<(Block, Option<Case<'a>>), 2>,
}

impl<'a> Fork<'a> {
    /// The `switch_enum` that ends `block`, or its `cond_br` on a `select_enum` of literals.
    pub fn of(f: &Function<'a>, block: Block) -> Option<Self> {
        let branch = f.terminator(block);
        match f.opcode(branch) {
            Opcode::SwitchEnum => Some(Self::of_switch(f, branch)),
            Opcode::CondBr => Self::of_select(f, f.defined_by(f.operand(branch, 0), Opcode::SelectEnum)?, block),
            _ => None,
        }
    }

    fn of_switch(f: &Function<'a>, switch: Inst) -> Self {
        let whole = f.operand(switch, 0);
        let edges = f.switch_cases(switch).map(|(name, target)| {
            let payload = name.and(f.arguments(target).first().copied());
            let name = name.or_else(|| other_case(f, whole, f.switch_cases(switch).map(|(name, _)| name)));
            (target, name.map(|name| Case { name, payload }))
        });
        Self { whole, edges: edges.collect() }
    }

    fn of_select(f: &Function<'a>, select: Inst, block: Block) -> Option<Self> {
        let whole = f.operand(select, 0);
        let choices = f.select_cases(select).map(|(name, result)| Some((name, literal_bit(f, result)?)));
        let choices: SmallVec<_, 2> = choices.collect::<Option<_>>()?;
        let edges = f.successors(block).iter().zip([true, false]).map(|(&target, outcome)| {
            let mut names = choices.iter().filter(|choice| choice.1 == outcome).map(|choice| choice.0);
            let only = names.next().filter(|_| names.next().is_none());
            let name = only.and_then(|name| name.or_else(|| other_case(f, whole, choices.iter().map(|it| it.0))));
            (target, name.map(|name| Case { name, payload: None }))
        });
        Some(Self { whole, edges: edges.collect() })
    }
}

fn literal_bit(f: &Function<'_>, value: Value) -> Option<bool> {
    let (_, digits) = f.body_text(f.defined_by(value, Opcode::IntegerLiteral)?).rsplit_once(',')?;
    digits.trim_ascii().parse::<i8>().ok().map(|number| number & 1 == 1)
}

/// The case that a `default` stands for, in an enum of two.
fn other_case<'a>(f: &Function<'a>, whole: Value, listed: impl Iterator<Item = Option<&'a str>>) -> Option<&'a str> {
    let listed: SmallVec<_, 2> = listed.flatten().collect();
    match (f.type_scope().members(f.value_type(whole)?)?, &listed[..]) {
        ([first, second], &[name]) if first.name == name => Some(second.name),
        ([first, second], &[name]) if second.name == name => Some(first.name),
        _ => None,
    }
}

/// What a retain or release of an enum comes to.
#[derive(Clone, Copy)]
pub(super) enum Counted<'a> {
    Nothing,
    Value(Value),
    /// The payload of this enum, type and case, which has yet to be projected.
    Payload(Value, Ty, &'a str),
}

impl<'a> Counted<'a> {
    pub fn of(f: &Function<'a>, whole: Value, case: Option<Case<'a>>) -> Result<Self, Bail> {
        check_deinit(f, whole)?;
        let ty = f.value_type(whole).filter(|_| f.can_be_operand(whole)).ok_or(Bail::UnknownLayout)?;
        let Some(Case { name, payload }) = case else { return Ok(Self::Value(whole)) };
        let declared = f.type_scope().members(ty).and_then(|cases| cases.iter().find(|known| known.name == name));
        match declared.map(|case| case.ty) {
            Some(None) => Ok(Self::Nothing),
            Some(Some(payload)) if f.is_trivial(payload).is_yes() => Ok(Self::Nothing),
            Some(Some(payload)) if f.types().is_spellable(payload) => Ok(Self::Payload(whole, ty, name)),
            _ => payload.map(Self::Value).ok_or(Bail::UnknownLayout),
        }
    }

    pub fn is_nothing(self) -> bool {
        matches!(self, Self::Nothing)
    }

    /// Adds a retain of it if `original` is a retain, and else a release.
    pub fn count_like(self, mut build: Builder<'_, '_>, original: Inst) {
        let value = match self {
            Self::Nothing => return,
            Self::Value(value) => value,
            Self::Payload(whole, ty, case) => build.payload(ty, whole, case),
        };
        build.count_like(original, value);
    }
}
