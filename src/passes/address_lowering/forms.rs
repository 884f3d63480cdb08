//! How instructions pass values while those are opaque.

use smallvec::SmallVec;

use crate::ir::{Attrs, Block, Def, Function, Inst, Opcode, Use, Value};
use crate::types::{Convention, Parameter, Signature, lex};

/// How an operand that will be an address is handed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Consumed,
    Lent,
}

/// Whether a parameter or yield is a value now and an address once lowered.
pub fn becomes_address(convention: Convention) -> bool {
    convention.is_indirect() && !convention.is_always_address()
}

/// How a call, a `yield` or a builtin takes `operand`, if it takes it by address whatever its type.
pub fn passing(f: &Function<'_>, operand: Use) -> Option<Passing> {
    let user = f.user(operand);
    if f.opcode(user) == Opcode::Builtin {
        return match (f.builtin_name(user), f.operand_index(operand)) {
            ("addressOfRawLayout", 0) => Some(Passing::Lent),
            (
                "resumeThrowingContinuationReturning"
                | "resumeNonThrowingContinuationReturning"
                | "addTaskLocalValue"
                | "taskLocalValuePush",
                1,
            ) => Some(Passing::Consumed),
            _ => None,
        };
    }
    let convention = f.parameter_of(operand).map(|parameter| parameter.convention).filter(|&c| becomes_address(c))?;
    let is_consumed = match f.opcode(user) {
        Opcode::PartialApply => !f.has_attr(user, Attrs::ON_STACK),
        _ => convention.is_consumed(),
    };
    Some(if is_consumed { Passing::Consumed } else { Passing::Lent })
}

pub fn is_out(output: &Parameter<'_>) -> bool {
    output.convention == Convention::Out
}

pub fn has_out_results(signature: &Signature<'_>) -> bool {
    signature.results.iter().any(is_out)
}

pub fn has_out_error(signature: &Signature<'_>) -> bool {
    signature.error.as_ref().is_some_and(is_out)
}

/// The argument that the terminator `inst` gives to its successor number `index`.
pub fn edge_result(f: &Function<'_>, inst: Inst, index: usize) -> Option<Value> {
    f.arguments(*f.successors(f.block_of(inst)).get(index)?).first().copied()
}

/// What an `apply` or `try_apply` returns: its one result, or a tuple of them all.
pub fn returned_value(f: &Function<'_>, call: Inst) -> Option<Value> {
    match f.opcode(call) {
        Opcode::Apply => f.results(call).next(),
        Opcode::TryApply => edge_result(f, call, 0),
        _ => None,
    }
}

/// The `destructure_tuple` that is the only use of `tuple`, in the same block.
pub fn sole_destructure(f: &Function<'_>, tuple: Value) -> Option<Inst> {
    let user = f.user(f.single_use(tuple)?);
    (f.opcode(user) == Opcode::DestructureTuple && f.block_of(user) == f.def_block(tuple)).then_some(user)
}

/// The `tuple` that exists only to be returned by `exit`, in the same block.
pub fn returned_tuple(f: &Function<'_>, exit: Inst) -> Option<Inst> {
    let value = f.operand(exit, 0);
    f.defined_by(value, Opcode::Tuple)
        .filter(|&tuple| f.single_use(value).is_some() && f.block_of(tuple) == f.block_of(exit))
}

/// The operands that a `return` or `throw` hands to the caller, each with the position of its
/// address among the lowered function's arguments if it has one. The function has been prepared.
pub fn exit_operands(f: &Function<'_>, exit: Inst) -> SmallVec<(Use, Option<usize>), 2> {
    let signature = f.signature();
    if f.opcode(exit) == Opcode::Throw {
        let position = has_out_error(signature).then(|| signature.indirect_outputs().count() - 1);
        return [(f.operand_use(exit, 0), position)].into_iter().collect();
    }
    let holder = returned_tuple(f, exit).filter(|_| signature.direct_results(true).count() > 1).unwrap_or(exit);
    let mut position = 0;
    let positions = signature.results.iter().filter_map(|result| {
        position += usize::from(result.convention.is_out());
        (result.convention != Convention::PackOut).then(|| is_out(result).then(|| position - 1))
    });
    f.operand_uses(holder).zip(positions).collect()
}

/// The instruction that initializes the storage of `value`, which is not a phi.
pub fn writer(f: &Function<'_>, value: Value) -> Option<Inst> {
    let inst = f.def_inst(value).or_else(|| f.producing_terminator(value))?;
    match f.opcode(inst) {
        // A destructure with storage of its own stands for the call that it takes apart.
        Opcode::DestructureTuple => match f.def(f.operand(inst, 0)) {
            Def::Result(call) => Some(call),
            _ => f.producing_terminator(f.operand(inst, 0)),
        },
        _ => Some(inst),
    }
}

/// Each successor of a `switch_enum` that has an argument, with the case whose payload that is.
/// Without a case, the argument is the enum itself.
pub fn switch_results<'a>(f: &Function<'a>, switch: Inst) -> SmallVec<(Block, Value, Option<&'a str>), 2> {
    let only_other_case = |argument| {
        let whole = f.value_type(f.operand(switch, 0)).filter(|&whole| Some(whole) != f.value_type(argument))?;
        let is_named = |name| f.switch_cases(switch).any(|(case, _)| case == Some(name));
        let mut others = f.type_scope().members(whole)?.iter().filter(|case| !is_named(case.name));
        others.next().filter(|case| case.ty.is_some() && others.next().is_none()).map(|case| case.name)
    };
    let result = |(case, block): (Option<&'a str>, Block)| {
        let &argument = f.arguments(block).first()?;
        Some((block, argument, case.or_else(|| only_other_case(argument))))
    };
    f.switch_cases(switch).filter_map(result).collect()
}

/// The text of a `checked_cast_br` or `unconditional_checked_cast`.
pub struct Cast<'a> {
    /// Each followed by a space.
    pub attributes: &'a str,
    /// The formal source type, which only `checked_cast_br` states.
    pub source: Option<&'a str>,
    pub target: &'a str,
}

impl<'a> Cast<'a> {
    pub fn of(f: &Function<'a>, inst: Inst) -> Option<Self> {
        let text = f.body_text(inst)[f.opcode_name(inst).len()..].trim_ascii_start();
        let mut rest = text;
        while rest.starts_with('[') && lex::byte_at(rest, 1).is_ascii_lowercase() {
            rest = lex::split_group(rest).1.trim_ascii_start();
        }
        let target = lex::strip_keyword(f.text_after_operands(inst).trim_ascii_start(), "to")?;
        Some(Self {
            attributes: &text[..text.len() - rest.len()],
            source: lex::split_once_top_level(rest, " in ").map(|(source, _)| source),
            target: lex::list(target).next()?,
        })
    }
}

/// The concrete type that an `init_existential_value` states.
pub fn formal_type<'a>(f: &Function<'a>, inst: Inst) -> Option<&'a str> {
    lex::list(f.text_after_operands(inst)).next()
}
