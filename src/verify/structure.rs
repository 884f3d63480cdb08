//! The rules that need no knowledge of paths: dominance, terminators, edges, calls, and which
//! instructions may appear where.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::reach::Reach;
use super::{Findings, Strictness, named, typing};
use crate::ir::{Attrs, Block, Def, Flags, Function, Inst, InstData, Opcode, Ownership, Role, Value};
use crate::types::{Convention, DeclFlags, Parameter};

/// The message of the first rule that is broken.
pub(super) type Check = Result<(), &'static str>;

pub(super) fn require(holds: bool, message: &'static str) -> Check {
    holds.ok_or(message)
}

pub(super) fn check(f: &Function<'_>, strictness: Strictness, reach: Option<&Reach>, findings: &mut Findings) {
    // The other rules read edges and operands, so these come first.
    for block in f.blocks() {
        if f.insts(block).next().is_none() {
            let at = f.insts_unordered().next().expect("the function has no instruction");
            return findings.report(at, "a block is empty");
        }
    }
    let first = f.first_inst(f.entry());
    if let Err(message) = entry(f) {
        findings.report(first, message);
    }
    match reach {
        Some(reach) => {
            reach.insts.iter().for_each(|inst| check_run(f, inst.index()..inst.index() + 1, strictness, findings))
        }
        None => check_run(f, 0..f.inst_capacity(), strictness, findings),
    }
    if findings.violations.len() > 1 {
        let positions = f.layout_positions();
        findings.violations.sort_by_key(|fault| (positions[f.block_of(fault.at).index()], f.order(fault.at)));
    }
}

/// Checks the instructions with these numbers.
#[inline(never)]
fn check_run(f: &Function<'_>, numbers: Range<usize>, strictness: Strictness, findings: &mut Findings) {
    let tables = f.storage.tables();
    let forbidden = if f.has_ownership() { Flags::NON_OSSA_ONLY } else { Flags::OSSA_ONLY };
    for (inst, data) in numbers.map(Inst::new).map(|inst| (inst, tables.inst(inst))) {
        let is_just_above = |value| match tables.value(value).def {
            Def::Result(def) => tables.inst(def).block == data.block && tables.inst(def).order < data.order,
            _ => false,
        };
        let mut operands = tables.operands(data).iter();
        if data.block.is_none()
            || !operands.all(|used| is_just_above(used.value) || is_visible(f, used.value, inst, findings))
        {
            continue;
        }
        let checks_types = strictness.is_thorough || data.is_edited;
        let result = instruction(f, inst, data, forbidden);
        if let Err(message) = result.and_then(|()| if checks_types { typing::check(f, inst) } else { Ok(()) }) {
            findings.report(inst, message);
        }
    }
}

#[inline(never)]
fn entry(f: &Function<'_>) -> Check {
    require(!f.has_unspelled_type(), "a new instruction needs a type that the dump does not reveal")?;
    require(f.predecessors(f.entry()).is_empty(), "the entry block has a predecessor")?;
    let (signature, arguments) = (f.signature(), f.arguments(f.entry()));
    require(!signature.suffix.is_empty(), "the function's type cannot be read")?;
    let outputs = signature.indirect_outputs().filter(|output| is_passed_by_address(f, output)).count();
    require(
        arguments.len() == outputs + signature.parameters.len(),
        "the entry block's arguments do not match the function's type",
    )?;
    for (index, &argument) in arguments.iter().enumerate() {
        let Some(parameter) = signature.argument(index, arguments.len()) else { continue };
        passed_as(f, argument, parameter)?;
        let is_compatible = match f.ownership(argument) {
            Ownership::Owned => parameter.convention.is_consumed(),
            Ownership::Guaranteed => !parameter.convention.is_consumed(),
            Ownership::None | Ownership::Unowned => true,
        };
        require(is_compatible, "an argument's ownership does not match its convention")?;
    }
    Ok(())
}

/// Whether `value` is defined where `inst` can see it.
#[inline(never)]
fn is_visible(f: &Function<'_>, value: Value, inst: Inst, findings: &mut Findings) -> bool {
    let fault = match f.def(value) {
        Def::Result(def) if f.is_erased(def) => "was erased",
        _ if f.storage.values[value].is_removed => "was erased",
        _ if !f.is_available_at(value, inst) => "does not dominate this use",
        _ => return true,
    };
    findings.report(inst, format_args!("the definition of {} {fault}", named(f, value)));
    false
}

/// For each opcode, a bit for each operand that must be an address.
static ADDRESS_OPERANDS: [u8; Opcode::ALL.len()] = {
    use Role::{Deinit, Init, Modify, Read, Source, Target};
    let (mut masks, mut opcode) = ([0; _], 0);
    while opcode < masks.len() {
        let (roles, mut index) = (Opcode::ALL[opcode].info().operands, 0);
        while index < roles.len() {
            masks[opcode] |= (matches!(roles[index], Read | Source | Target | Init | Modify | Deinit) as u8) << index;
            index += 1;
        }
        opcode += 1;
    }
    masks
};

#[inline(always)]
fn instruction(f: &Function<'_>, inst: Inst, data: &InstData<'_>, forbidden: Flags) -> Check {
    let (opcode, is_last) = (data.opcode, data.next.is_none());
    if is_last || opcode.has(forbidden | Flags::TERMINATOR) {
        require(f.is_terminator(inst) == is_last, "a block must end in a terminator, and have no other")?;
        match f.has_ownership() {
            true => require(!opcode.has(forbidden), "this instruction is not allowed in an [ossa] function")?,
            false => require(!opcode.has(forbidden), "this instruction is allowed only in an [ossa] function")?,
        }
    }
    let mut addresses = ADDRESS_OPERANDS[opcode as usize];
    while addresses != 0 {
        let value = f.operand(inst, addresses.trailing_zeros() as usize);
        require(may_be_address(f, value, true), "an operand is not an address")?;
        addresses &= addresses - 1;
    }
    if is_last {
        edges(f, inst)?;
    }
    let operand_def = || f.def_inst(f.operand(inst, 0)).map(|def| f.opcode(def));
    let ends = |opener| operand_def().is_some_and(|def| def == opener || def == Opcode::Unknown);
    match opcode {
        Opcode::Load | Opcode::Store => {
            let qualifiers = Attrs::TAKE | Attrs::COPY | Attrs::TRIVIAL | Attrs::INIT | Attrs::ASSIGN;
            require(
                f.has_attr(inst, qualifiers) == f.has_ownership(),
                "a load or store has an ownership qualifier exactly when its function is [ossa]",
            )
        }
        Opcode::Apply | Opcode::TryApply | Opcode::BeginApply | Opcode::PartialApply => call(f, inst),
        Opcode::Return if f.signature().results.len() > 1 => typing::returns_each_result(f, inst),
        Opcode::Yield => {
            let yields = f.signature().yields;
            require(yields.len() == f.operand_uses(inst).len(), "the yield does not match the function's type")?;
            f.operands(inst).zip(yields).try_for_each(|(value, yielded)| passed_as(f, value, yielded))
        }
        Opcode::EndAccess => require(ends(Opcode::BeginAccess), "the operand is not a begin_access"),
        Opcode::EndApply | Opcode::AbortApply => require(ends(Opcode::BeginApply), "the operand is not a begin_apply"),
        Opcode::EndBorrow if f.is_address(f.operand(inst, 0)) => {
            require(ends(Opcode::StoreBorrow), "the address is not a store_borrow")
        }
        Opcode::DestroyValue | Opcode::DeallocBox if f.has_attr(inst, Attrs::DEAD_END) => {
            require(f.is_dead_end(f.block_of(inst)), "[dead_end] stands in a block that can reach an exit")
        }
        Opcode::ExtendLifetime if f.form().is_canonical && f.ownership(f.operand(inst, 0)) != Ownership::None => {
            require(f.is_dead_end(f.block_of(inst)), "extend_lifetime stands in a block that can reach an exit")
        }
        Opcode::DropDeinit if f.ownership(f.result(inst)) == Ownership::Owned => dropped_deinit(f, f.result(inst)),
        Opcode::DestructureStruct if f.ownership(f.operand(inst, 0)) == Ownership::Owned => {
            destructured(f, f.operand(inst, 0))
        }
        _ => Ok(()),
    }
}

#[inline(never)]
fn edges(f: &Function<'_>, terminator: Inst) -> Check {
    let (opcode, successors) = (f.opcode(terminator), f.successors(f.block_of(terminator)));
    for (index, &target) in successors.iter().enumerate() {
        let is_critical = successors.len() > 1 && f.predecessors(target).len() > 1;
        require(!is_critical || !f.has_ownership(), "an [ossa] function has a critical edge")?;
        if matches!(opcode, Opcode::Br | Opcode::CondBr) {
            branch_arguments(f, terminator, index, target)?;
        } else {
            let expected = match opcode {
                Opcode::SwitchEnumAddr | Opcode::SwitchValue | Opcode::CheckedCastAddrBr | Opcode::Yield => 0..=0,
                Opcode::TryApply if index == 0 => 1..=1,
                Opcode::Unknown => 0..=usize::MAX,
                _ => 0..=1,
            };
            require(expected.contains(&f.arguments(target).len()), "a successor has the wrong number of arguments")?;
        }
    }
    Ok(())
}

fn branch_arguments(f: &Function<'_>, branch: Inst, index: usize, target: Block) -> Check {
    let (passed, phis) = (f.branch_arguments(branch, index), f.arguments(target));
    require(passed.len() == phis.len(), "the branch passes the wrong number of arguments")?;
    for (operand, &phi) in passed.zip(phis) {
        require(
            may_be_address(f, f.used_value(operand), f.is_address(phi)),
            "the branch passes an address for an object, or an object for an address",
        )?;
    }
    Ok(())
}

#[inline(never)]
fn call(f: &Function<'_>, inst: Inst) -> Check {
    let call = f.call(inst).ok_or("the callee does not have a function type")?;
    let (signature, opcode) = (call.signature, f.opcode(inst));
    let outputs = || signature.indirect_outputs().filter(|output| is_passed_by_address(f, output)).count();
    let has_right_arity = match opcode {
        Opcode::PartialApply => call.argument_count <= signature.parameters.len(),
        _ => call.argument_count == outputs() + signature.parameters.len(),
    };
    require(has_right_arity, "the call has the wrong number of arguments")?;
    require(
        opcode == Opcode::PartialApply || signature.is_coroutine == (opcode == Opcode::BeginApply),
        "a coroutine is called with begin_apply, and nothing else is",
    )?;
    require(
        opcode != Opcode::Apply || signature.error.is_none() || f.has_attr(inst, Attrs::NOTHROW),
        "a function that throws is applied without [nothrow]",
    )?;
    // Arguments line up with the last parameters, and any before those are for outputs.
    let arguments = &f.storage.tables().operands(&f.storage.insts[inst])[1..];
    let (for_outputs, for_parameters) = arguments.split_at(arguments.len().saturating_sub(signature.parameters.len()));
    for (argument, output) in for_outputs.iter().zip(signature.indirect_outputs()) {
        passed_as(f, argument.value, output)?;
    }
    for (argument, parameter) in for_parameters.iter().rev().zip(signature.parameters.iter().rev()) {
        passed_as(f, argument.value, parameter)?;
    }
    Ok(())
}

fn is_passed_by_address(f: &Function<'_>, parameter: &Parameter<'_>) -> bool {
    if f.has_opaque_values() { parameter.convention.is_always_address() } else { parameter.convention.is_indirect() }
}

#[inline(always)]
fn passed_as(f: &Function<'_>, value: Value, parameter: &Parameter<'_>) -> Check {
    // Among opaque values, SILGen still passes a few arguments by address.
    let may_be_either =
        f.has_opaque_values() && matches!(parameter.convention, Convention::In | Convention::InGuaranteed);
    require(
        may_be_either || may_be_address(f, value, is_passed_by_address(f, parameter)),
        "an address is passed for a direct convention, or an object for an indirect one",
    )
}

/// Whether `value` is an address exactly if `is_address`, as far as can be told. `undef` need not
/// state its type.
#[inline]
fn may_be_address(f: &Function<'_>, value: Value, is_address: bool) -> bool {
    f.is_address(value) == is_address || f.def(value) == Def::Undef || f.is_kind_unknown(value)
}

/// A value whose deinit was dropped must not get where someone would run it.
fn dropped_deinit(f: &Function<'_>, dropped: Value) -> Check {
    let mut pending = vec![dropped];
    while let Some(value) = pending.pop() {
        for operand in f.uses(value).filter(|&operand| f.operand_ownership(operand).is_consume()) {
            let user = f.user(operand);
            match f.opcode(user) {
                Opcode::MoveValue | Opcode::MarkUnresolvedNonCopyableValue => pending.push(f.result(user)),
                Opcode::DestroyValue
                | Opcode::EndLifetime
                | Opcode::DestructureStruct
                | Opcode::SwitchEnum
                | Opcode::UncheckedEnumData => {}
                _ => return Err("the result of drop_deinit may only be destroyed or destructured"),
            }
        }
    }
    Ok(())
}

/// Taking an owned struct apart skips its deinit, which only `drop_deinit` may do.
fn destructured(f: &Function<'_>, whole: Value) -> Check {
    let declaration = f.value_type(whole).and_then(|ty| f.type_scope().declaration(ty));
    if !f.form().is_canonical || !declaration.is_some_and(|decl| decl.flags.contains(DeclFlags::HAS_DEINIT)) {
        return Ok(());
    }
    let moved_from = |&value: &Value| Some(f.operand(f.defined_by(value, Opcode::MoveValue)?, 0));
    let origin = std::iter::successors(Some(whole), moved_from).take(f.value_capacity()).last().unwrap_or(whole);
    require(
        f.defined_by(origin, Opcode::DropDeinit).is_some(),
        "a value with a deinit is destructured without drop_deinit",
    )
}
