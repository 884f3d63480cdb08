//! Rewrites a function with ownership as one with retains and releases.
//!
//! ```text
//! %1 = load [copy] %0            %1 = load %0
//! %2 = begin_borrow %1           strong_retain %1
//! apply %f(%2)             =>    apply %f(%1)
//! end_borrow %2
//! destroy_value %1               strong_release %1
//! ```
//!
//! The whole function is one candidate, since no mixture of the two forms is valid. The plan holds
//! what only ownership can tell: where on-stack closures end, and which destroys skip a deinit.
//!
//! Unlike Swift, which stops at the first capture that is trivial or an address, an on-stack closure
//! gets a `mark_dependence` on every object that it borrows. A value whose type is not known gets
//! the general `retain_value` and `release_value`.

mod lower;

use smallvec::SmallVec;

use crate::analysis::decomposition::{Aggregate, Indivisible};
use crate::analysis::on_stack::{self, Untracked};
use crate::bailouts;
use crate::ir::{Attrs, Dialect, EntityMap, Function, Inst, Opcode, Ownership, Stage, Value, Worklist};
use crate::passes::{PassCx, PassDef, PassInfo, Refusal};
use crate::types::{DeclKind, Field, Ty};

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "ownership-elimination",
        summary: "Rewrites copies, destroys and borrows as retains, releases and plain loads and stores.",
        candidate: "a function with ownership",
        stages: &[Stage::Ossa],
        lowers_to: Some(Stage::Lowered),
        ..PassInfo::PLAIN
    },
    run,
};

bailouts! {
    pub enum Bail {
        /// An on-stack closure is passed to a phi, so its last destroy cannot be told.
        OnStackClosurePhi = "on-stack-closure-phi",
        /// An on-stack closure is consumed by something that neither destroys nor forwards it.
        NonForwardingConsume = "non-forwarding-consume",
        /// An instruction is not in the opcode table, so it may have no form without ownership.
        UnknownInstruction = "unknown-instruction" (missing),
        /// The dump does not reveal the members of a value that must be taken apart.
        UnknownLayout = "unknown-layout" (missing),
        /// A new instruction would have to state a type that the dump does not reveal.
        UnknownType = "unknown-type" (missing),
    }
}

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let f = cx.func();
    if f.has_ownership() {
        let (first, plan) = (f.first_inst(f.entry()), plan(f));
        cx.attempt(first, plan, |edit, plan| lower::lower_function(edit, &plan));
    }
}

#[derive(Default)]
struct Plan<'a> {
    closures: Vec<Closure>,
    /// For each `destructure_struct` that needs them, and each destroy of a `drop_deinit`.
    members: EntityMap<Inst, Members<'a>>,
}

/// A `partial_apply [on_stack]`.
struct Closure {
    inst: Inst,
    borrowed_captures: SmallVec<Value, 4>,
    ends: SmallVec<Inst, 2>,
}

#[derive(Clone)]
enum Members<'a> {
    Fields(Aggregate<'a>),
    Cases(Ty, &'a [Field<'a>]),
}

fn plan<'a>(f: &Function<'a>) -> Result<Plan<'a>, Refusal<Bail>> {
    let mut plan = Plan::default();
    for inst in f.all_insts() {
        let refuse = |why| Refusal { why, at: inst };
        match f.opcode(inst) {
            Opcode::Unknown => return Err(refuse(Bail::UnknownInstruction)),
            Opcode::PartialApply if f.has_attr(inst, Attrs::ON_STACK) => plan.closures.push(plan_closure(f, inst)?),
            Opcode::DestructureStruct if f.results(inst).any(|field| f.is_used(field)) => {
                let fields = members(f, f.operand(inst, 0)).filter(
                    |members| matches!(members, Members::Fields(fields) if fields.parts.len() == f.results(inst).len()),
                );
                plan.members.insert(inst, fields.ok_or(refuse(Bail::UnknownLayout))?);
            }
            Opcode::DropDeinit if !f.is_address(f.result(inst)) => {
                for destroy in destroys_through_moves(f, f.result(inst)) {
                    let members = members(f, f.result(inst)).ok_or(refuse(Bail::UnknownLayout))?;
                    if !members.can_be_released(f) {
                        return Err(refuse(Bail::UnknownType));
                    }
                    plan.members.insert(destroy, members);
                }
            }
            _ => {}
        }
    }
    Ok(plan)
}

fn plan_closure(f: &Function<'_>, inst: Inst) -> Result<Closure, Refusal<Bail>> {
    let ends = on_stack::lifetime_ends(f, inst).map_err(|untracked| match untracked {
        Untracked::Phi(at) => Refusal { why: Bail::OnStackClosurePhi, at },
        Untracked::NonForwardingConsume(at) => Refusal { why: Bail::NonForwardingConsume, at },
    })?;
    let captures = f.operands(inst).skip(1).filter(|&capture| f.ownership(capture) != Ownership::None);
    let borrowed_captures: SmallVec<_, _> = captures.collect();
    if !borrowed_captures.iter().chain([&f.result(inst)]).all(|&value| f.can_be_operand(value)) {
        return Err(Refusal { why: Bail::UnknownType, at: inst });
    }
    Ok(Closure { inst, borrowed_captures, ends: ends.into_iter().map(|end| f.user(end)).collect() })
}

fn members<'a>(f: &Function<'a>, value: Value) -> Option<Members<'a>> {
    let ty = f.value_type(value)?;
    match Aggregate::ignoring_deinits(f, ty) {
        Ok(fields) => Some(Members::Fields(fields)),
        Err(Indivisible::NotAggregate) if f.type_scope().declaration(ty)?.kind == DeclKind::Enum => {
            Some(Members::Cases(ty, f.type_scope().members(ty)?))
        }
        Err(_) => None,
    }
}

impl Members<'_> {
    fn can_be_released(&self, f: &Function<'_>) -> bool {
        let is_spellable = |ty| f.types().is_spellable(ty);
        match self {
            Self::Fields(fields) => fields.parts_can_be_operands(f),
            // A payload becomes a block argument, which states its type in either dialect.
            Self::Cases(ty, cases) => {
                cases.iter().filter_map(|case| case.ty).all(is_spellable)
                    && (f.form().dialect == Dialect::Untyped || is_spellable(*ty))
            }
        }
    }
}

fn destroys_through_moves(f: &Function<'_>, value: Value) -> SmallVec<Inst, 2> {
    let (mut destroys, mut pending) = (SmallVec::new(), Worklist::from_iter([value]));
    while let Some(value) = pending.pop() {
        for user in f.users(value) {
            match f.opcode(user) {
                Opcode::DestroyValue if !f.has_attr(user, Attrs::DEAD_END) => destroys.push(user),
                Opcode::MoveValue => pending.extend(f.results(user)),
                _ => {}
            }
        }
    }
    destroys
}
