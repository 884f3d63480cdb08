//! Decides which values are opaque, and how each that goes through memory is handled there.

use super::forms::{self, Passing, becomes_address, is_out};
use super::layout::{Layout, Layouts, OPAQUE_RESULT};
use super::{Bail, Planned};
use crate::analysis::borrows::{coroutine_token, introducers};
use crate::analysis::liveness::Liveness;
use crate::ir::{
    Attrs, Def, Dialect, EntityMap, EntitySet, Function, Inst, Opcode, Ownership, Role, Use, Value, Worklist,
};
use crate::passes::Refusal;
use crate::syntax::Reader;
use crate::types::{Shape, Truth, Ty};

/// How many copies of a value are followed in search of a use that states its type.
const MAX_COPIES_FOLLOWED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    /// A consuming use takes it.
    Owned,
    /// Someone else owns it, so a consuming use needs a copy.
    Borrowed,
    /// It needs no destroying, and may be used after a consuming use.
    Trivial,
}

/// The way from an address to one inside the same storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Field(usize),
    /// To some part that may overlap any other.
    Inside,
}

/// Where an opaque value is when it is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// At an address that the function is handed or already has.
    Given,
    /// In the storage of another opaque value, or of all of it if there is no step.
    Within(Value, Option<Step>),
    /// Wherever we choose.
    Fresh,
}

/// A value that is opaque, or that is loaded or stored by the lowered code.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub ty: Ty,
    pub handling: Handling,
    /// `None` for a loadable value.
    pub origin: Option<Origin>,
}

pub struct Classifier<'f, 'a> {
    pub f: &'f Function<'a>,
    pub layouts: Layouts<'f, 'a>,
    pub held: EntityMap<Value, Held>,
    /// In an order in which each follows those that dominate it.
    pub opaque: Vec<Value>,
    /// The tuples that only group the results of a call or of the function.
    pub groups: EntitySet<Value>,
    scopes: EntityMap<Value, Liveness>,
}

impl<'f, 'a> Classifier<'f, 'a> {
    pub fn new(f: &'f Function<'a>, reader: &'f Reader<'a>) -> Self {
        Self {
            f,
            layouts: Layouts::new(f, reader),
            held: EntityMap::new(),
            opaque: Vec::new(),
            groups: EntitySet::new(),
            scopes: EntityMap::new(),
        }
    }

    pub fn is_opaque(&self, value: Value) -> bool {
        self.held.get(value).is_some_and(|held| held.origin.is_some())
    }

    /// Decides on `value`, after every value that dominates it. `at` is blamed for a refusal.
    pub fn classify(&mut self, value: Value, at: Inst) -> Planned<()> {
        let f = self.f;
        if f.is_address(value) || self.groups.contains(value) {
            return Ok(());
        }
        let Some(inst) = f.def_inst(value).or_else(|| f.producing_terminator(value)) else {
            return match f.own_parameter(value) {
                Some(parameter) if !becomes_address(parameter.convention) => Ok(()),
                Some(_) => self.by_type(value, Origin::Given, at),
                None => self.classify_phi(value, at),
            };
        };
        let whole = f.operands(inst).next_back().filter(|&operand| self.is_opaque(operand));
        let part = |this: &mut Self, step| {
            whole.map_or(Ok(()), |whole| this.by_type(value, Origin::Within(whole, step), inst))
        };
        match f.opcode(inst) {
            Opcode::CopyValue | Opcode::ExplicitCopyValue => {
                whole.map_or(Ok(()), |source| self.copy(value, source, inst))
            }
            Opcode::BeginBorrow
            | Opcode::MoveValue
            | Opcode::DropDeinit
            | Opcode::MarkDependence
            | Opcode::MarkUnresolvedNonCopyableValue => match self.held.get(f.operand(inst, 0)) {
                Some(&Held { ty, origin: Some(_), .. }) => {
                    self.add(value, ty, Origin::Within(f.operand(inst, 0), None), inst)
                }
                _ => Ok(()),
            },
            Opcode::CopyableToMoveOnlyWrapper | Opcode::MoveOnlyWrapperToCopyable => part(self, None),
            Opcode::DestructureTuple if self.groups.contains(f.operand(inst, 0)) => {
                self.classify_call_result(value, forms::writer(f, value).unwrap_or(inst), f.def_index(value))
            }
            Opcode::DestructureTuple | Opcode::DestructureStruct => part(self, Some(Step::Field(f.def_index(value)))),
            Opcode::StructExtract
            | Opcode::TupleExtract
            | Opcode::TuplePackExtract
            | Opcode::UncheckedEnumData
            | Opcode::SwitchEnum
            | Opcode::OpenExistentialValue => part(self, Some(Step::Inside)),
            Opcode::UncheckedBitwiseCast | Opcode::UncheckedTrivialBitCast | Opcode::UncheckedValueCast => {
                match whole {
                    Some(_) => part(self, Some(Step::Inside)),
                    None => self.by_type(value, Origin::Fresh, inst),
                }
            }
            Opcode::CheckedCastBr if forms::edge_result(f, inst, 1) == Some(value) => part(self, None),
            Opcode::Struct | Opcode::Tuple | Opcode::Enum if f.operands(inst).any(|part| self.is_opaque(part)) => {
                self.add_fresh(value, inst)
            }
            // A struct is built only where its fields are visible, so they tell its layout.
            Opcode::Struct if f.operands(inst).len() > 0 => Ok(()),
            Opcode::LoadBorrow | Opcode::OpenExistentialBoxValue => self.by_type(value, Origin::Given, inst),
            Opcode::InitExistentialValue | Opcode::WeakCopyValue | Opcode::UnownedCopyValue => {
                self.add_fresh(value, inst)
            }
            Opcode::TryApply if forms::edge_result(f, inst, 1) == Some(value) => match f.call(inst) {
                Some(call) if !forms::has_out_error(call.signature) => Ok(()),
                _ => self.by_type(value, Origin::Fresh, inst),
            },
            Opcode::Apply | Opcode::TryApply => match f.call(inst) {
                Some(call) if !forms::has_out_results(call.signature) => Ok(()),
                _ => self.by_type(value, Origin::Fresh, inst),
            },
            Opcode::BeginApply => match f.call(inst).and_then(|call| call.signature.yields.get(f.def_index(value))) {
                // What a coroutine gives away must be moved out before it is resumed.
                Some(yielded) if yielded.convention.is_consumed() && becomes_address(yielded.convention) => {
                    self.by_type(value, Origin::Fresh, inst)
                }
                Some(yielded) if becomes_address(yielded.convention) => self.by_type(value, Origin::Given, inst),
                _ => Ok(()),
            },
            Opcode::Load
            | Opcode::Struct
            | Opcode::Enum
            | Opcode::CheckedCastBr
            | Opcode::UnconditionalCheckedCast
            | Opcode::UncheckedRefCast
            | Opcode::AwaitAsyncContinuation
            | Opcode::Unknown => self.by_type(value, Origin::Fresh, inst),
            Opcode::Builtin if f.body_text(inst).contains("\"<") => self.by_type(value, Origin::Fresh, inst),
            _ => Ok(()),
        }
    }

    /// An `undef` is opaque only if its type is known to be.
    pub fn classify_undef(&mut self, value: Value, at: Inst) -> Planned<()> {
        match self.type_and_layout(value) {
            Some((ty, layout)) if layout.loadable.is_no() && !self.f.is_address(value) => {
                self.add(value, ty, Origin::Given, at)
            }
            _ => Ok(()),
        }
    }

    fn classify_phi(&mut self, phi: Value, at: Inst) -> Planned<()> {
        let f = self.f;
        let comes_first = |&value: &Value| {
            f.def(value) != Def::Undef
                && f.cfg().position(f.def_block(value)).is_some_and(|at| Some(at) < f.cfg().position(f.def_block(phi)))
        };
        if self.type_and_layout(phi).is_none()
            && let Some(first) = f.incoming(phi).map(|operand| f.used_value(operand)).find(comes_first)
        {
            return if self.is_opaque(first) { self.add_fresh(phi, at) } else { Ok(()) };
        }
        self.by_type(phi, Origin::Fresh, at)
    }

    fn classify_call_result(&mut self, value: Value, call: Inst, index: usize) -> Planned<()> {
        match self.f.call(call).and_then(|call| call.signature.results.get(index)) {
            Some(result) if is_out(result) => self.by_type(value, Origin::Fresh, call),
            _ => Ok(()),
        }
    }

    /// A copy that is only stored, while its source is still there, is made by the store. The
    /// copy through which SILGen reads a borrowed noncopyable value is not made at all.
    fn copy(&mut self, value: Value, source: Value, inst: Inst) -> Planned<()> {
        let f = self.f;
        let ty = self.held.get(source).expect("the source is opaque").ty;
        let is_deferred = match f.single_use(value).map(|operand| f.user(operand)) {
            Some(_) if f.opcode(inst) != Opcode::CopyValue => false,
            Some(store) if matches!(f.opcode(store), Opcode::Store | Opcode::Assign) => self.is_there_at(source, store),
            Some(mark)
                if f.body_text(mark).starts_with("mark_unresolved_non_copyable_value [no_consume_or_assign]") =>
            {
                f.users(f.result(mark)).all(|user| self.is_there_at(source, user))
            }
            _ => false,
        };
        if !is_deferred {
            return self.add(value, ty, Origin::Fresh, inst);
        }
        self.opaque.push(value);
        self.held.insert(value, Held { ty, handling: Handling::Borrowed, origin: Some(Origin::Within(source, None)) });
        Ok(())
    }

    fn by_type(&mut self, value: Value, origin: Origin, at: Inst) -> Planned<()> {
        match self.type_and_layout(value) {
            Some((ty, layout)) if layout.loadable.is_no() => self.add(value, ty, origin, at),
            Some(_) => Ok(()),
            None if self
                .copies(value)
                .flat_map(|copy| self.f.uses(copy))
                .any(|operand| needs_loadable(self.f, operand)) =>
            {
                Ok(())
            }
            None => Err(Refusal { why: Bail::UnknownLayout, at }),
        }
    }

    /// Adds a value that is opaque whatever its type is known to be.
    fn add_fresh(&mut self, value: Value, at: Inst) -> Planned<()> {
        self.add(value, self.own_type(value).unwrap_or_else(|| self.f.types().unknown()), Origin::Fresh, at)
    }

    fn add(&mut self, value: Value, ty: Ty, origin: Origin, at: Inst) -> Planned<()> {
        let f = self.f;
        let handling = self.opaque_handling(value, origin);
        let may_need_spelling =
            origin == Origin::Fresh || handling != Handling::Borrowed || f.form().dialect == Dialect::Typed;
        let why = match handling {
            _ if may_need_spelling && !f.types().is_spellable(ty) => Some(Bail::UnspelledType),
            Handling::Borrowed if origin == Origin::Fresh => Some(match f.def_inst(value).map(|def| f.opcode(def)) {
                Some(Opcode::Struct | Opcode::Tuple | Opcode::Enum) => Bail::GuaranteedAggregate,
                _ if f.is_phi(value) => Bail::GuaranteedPhi,
                _ => Bail::Unsupported,
            }),
            _ => None,
        };
        why.map_or(Ok(()), |why| Err(Refusal { why, at }))?;
        self.opaque.push(value);
        self.held.insert(value, Held { ty, handling, origin: Some(origin) });
        // Nothing keeps the uses of a trivial value inside the scope that it was borrowed in.
        let may_be_trivial = f.ownership(value) == Ownership::None || !f.is_ownership_certain(value);
        if handling == Handling::Borrowed && may_be_trivial && !self.layouts.of(ty).trivial.is_no() {
            let mut uses = f.users(value).filter(|&user| f.opcode(user) != Opcode::EndBorrow);
            if let Some(late) = uses.find(|&user| !self.is_there_at(value, user)) {
                return Err(Refusal { why: Bail::UnknownTriviality, at: late });
            }
        }
        Ok(())
    }

    fn opaque_handling(&self, value: Value, origin: Origin) -> Handling {
        let f = self.f;
        let def = f.def_inst(value).or_else(|| f.producing_terminator(value));
        let is_lent = match origin {
            Origin::Given if f.def(value) == Def::Undef => return Handling::Owned,
            Origin::Given => !f.own_parameter(value).is_some_and(|parameter| parameter.convention.is_consumed()),
            Origin::Within(whole, _) => {
                let operand = def.and_then(|def| f.operand_uses(def).find(|&operand| f.used_value(operand) == whole));
                self.held.get(whole).is_none_or(|whole| whole.handling != Handling::Owned)
                    || !operand.is_some_and(|operand| may_consume(f, operand))
            }
            Origin::Fresh => {
                matches!(f.ownership(value), Ownership::Guaranteed | Ownership::Unowned)
                    && f.is_ownership_certain(value)
            }
        };
        if is_lent {
            return Handling::Borrowed;
        }
        // If it is used as an owned value would be, it does not matter whether it is trivial.
        if is_used_after_consume(f, value) { Handling::Trivial } else { Handling::Owned }
    }

    /// Whether the storage of the opaque `value` still holds it at `inst`.
    fn is_there_at(&mut self, mut value: Value, inst: Inst) -> bool {
        let f = self.f;
        let scope = loop {
            let held = self.held.get(value).expect("an opaque value lies only within another");
            match (f.def_inst(value).map(|def| (def, f.opcode(def))), held.origin) {
                _ if held.handling == Handling::Owned => break value,
                (Some((_, Opcode::BeginBorrow | Opcode::LoadBorrow)), _) => break value,
                (_, Some(Origin::Within(whole, _))) => value = whole,
                (Some((call, Opcode::BeginApply)), Some(Origin::Given)) => {
                    break coroutine_token(f, call).unwrap_or(value);
                }
                (Some((open, _)), Some(Origin::Given)) => match introducers(f, f.operand(open, 0)).as_deref() {
                    Some(&[argument]) if f.is_function_argument(argument) => return true,
                    Some(&[borrow]) => break borrow,
                    _ => return false,
                },
                _ => return true,
            }
        };
        self.scopes.get_or_insert_with(scope, || Liveness::of_direct_uses(f, scope)).is_within(f, inst)
    }

    /// Notes that `value` is loaded or stored, unless it is opaque. `stated` is the type of the
    /// memory, and `needs_slot` says that an `alloc_stack` will have to name it.
    pub fn hold(&mut self, value: Value, stated: Option<Ty>, needs_slot: bool, at: Inst) -> Planned<()> {
        let (f, types) = (self.f, self.f.types());
        if self.is_opaque(value) {
            let is_spelled = self
                .held
                .get(value)
                .is_some_and(|held| held.handling == Handling::Owned || types.is_spellable(held.ty));
            return if needs_slot && !is_spelled { Err(Refusal { why: Bail::UnspelledType, at }) } else { Ok(()) };
        }
        let stated = stated.map(|ty| types.fully_abstracted(f.type_scope(), ty));
        let earlier = self.held.get(value).map(|held| held.ty);
        let candidates = [earlier, self.type_and_layout(value).map(|(ty, _)| ty), stated, self.own_type(value)];
        let ty = match candidates.into_iter().flatten().find(|&ty| types.is_spellable(ty)) {
            Some(ty) => ty,
            None if needs_slot || f.form().dialect == Dialect::Typed => {
                return Err(Refusal { why: Bail::UnspelledType, at });
            }
            None => types.unknown(),
        };
        let by_type = candidates
            .into_iter()
            .flatten()
            .fold(Truth::Unknown, |known, ty| known.known_or(self.layouts.of(ty).trivial));
        let handling = match (by_type, f.ownership(value)) {
            (Truth::Yes, _) => Handling::Trivial,
            (Truth::Unknown, _) if !f.is_ownership_certain(value) => {
                return Err(Refusal { why: Bail::UnknownTriviality, at });
            }
            (Truth::Unknown, Ownership::None) => Handling::Trivial,
            (_, Ownership::Guaranteed | Ownership::Unowned) => Handling::Borrowed,
            _ => Handling::Owned,
        };
        self.held.insert(value, Held { ty, handling, origin: None });
        Ok(())
    }

    /// The type that the definition of `value` gives it.
    pub fn own_type(&self, value: Value) -> Option<Ty> {
        let (f, types) = (self.f, self.f.types());
        let ty = f.value_type(value)?;
        let is_substituted = forms::writer(f, value).is_some_and(|writer| {
            f.opcode(writer).is_full_apply() || f.opcode(writer) == Opcode::UnconditionalCheckedCast
        });
        // Where a function can see the type behind `some P`, its values have that type instead.
        let is_stated = f.form().dialect == Dialect::Typed || f.def_inst(value).is_none();
        if is_substituted && !is_stated && types.text(ty).contains(OPAQUE_RESULT) {
            return None;
        }
        Some(if is_substituted {
            types.fully_abstracted(f.type_scope(), ty)
        } else {
            types.without_aliases(f.type_scope(), ty)
        })
    }

    /// A spelling of the type of `value` that tells whether it is loadable: its own, or that of a use.
    fn type_and_layout(&self, value: Value) -> Option<(Ty, Layout)> {
        let known = |ty| Some((ty, self.layouts.of(ty))).filter(|(_, layout)| !layout.loadable.is_unknown());
        let uses = self.copies(value).flat_map(|copy| self.f.uses(copy));
        let mut by_uses = uses.filter_map(|operand| self.expected_type(operand)).filter_map(known);
        match self.own_type(value).and_then(known) {
            // A protocol may fix an associated type, and only the uses then name what it is.
            Some(own @ (ty, layout)) if layout.loadable.is_no() && self.f.types().text(ty).contains('.') => {
                by_uses.find(|(_, layout)| layout.loadable.is_yes()).or(Some(own))
            }
            own => own.or_else(|| by_uses.next()),
        }
    }

    /// `value`, and its first few copies and borrows.
    fn copies(&self, value: Value) -> impl Iterator<Item = Value> {
        let (f, mut pending) = (self.f, Worklist::from_iter([value]));
        let keeps_type =
            |&user: &Inst| matches!(f.opcode(user), Opcode::CopyValue | Opcode::MoveValue | Opcode::BeginBorrow);
        std::iter::from_fn(move || {
            let value = pending.pop()?;
            pending.extend(f.users(value).filter(keeps_type).map(|user| f.result(user)));
            Some(value)
        })
        .take(MAX_COPIES_FOLLOWED)
    }

    /// The type that the user of `operand` wants there.
    pub fn expected_type(&self, operand: Use) -> Option<Ty> {
        let (f, user, types) = (self.f, self.f.user(operand), self.f.types());
        let ty = match f.opcode(user) {
            Opcode::Store | Opcode::Assign => f.value_type(f.operand(user, 1))?,
            Opcode::Br => f.value_type(f.phi_of(operand)?)?,
            Opcode::Yield => f.parameter_of(operand)?.ty,
            Opcode::Throw => f.signature().error?.ty,
            Opcode::Return => types.tuple(&f.signature().results.iter().map(|result| result.ty).collect::<Vec<_>>()),
            Opcode::Enum => f.type_scope().member_type(f.value_type(f.result(user))?, f.member_name(user)?)?,
            Opcode::Struct => {
                f.type_scope().members(f.value_type(f.result(user))?)?.get(f.operand_index(operand))?.ty?
            }
            Opcode::SwitchEnum => {
                let is_optional =
                    matches!(types.shape(f.value_type(f.used_value(operand))?), Shape::Named { name: "Optional", .. });
                let (_, some) = f.switch_cases(user).find(|&(case, _)| is_optional && case == Some("some"))?;
                types.intern(&format!("Optional<{}>", types.text(f.value_type(*f.arguments(some).first()?)?)))
            }
            _ if f.operand_index(operand) == 0 => f.callee_type(user)?,
            _ => {
                let ty = f.substituted(f.call(user)?, f.parameter_of(operand)?.ty);
                return Some(types.fully_abstracted(f.type_scope(), ty));
            }
        };
        Some(types.without_aliases(f.type_scope(), ty))
    }
}

/// Whether only a loadable value can stand at `operand`.
fn needs_loadable(f: &Function<'_>, operand: Use) -> bool {
    let opcode = f.opcode(f.user(operand));
    matches!(opcode.info().role(f.operand_index(operand)), Role::Trivial | Role::Interior | Role::AnyInterior)
        || f.parameter_of(operand).is_some_and(|parameter| !parameter.convention.is_indirect())
        || matches!(
            opcode,
            Opcode::ClassMethod
                | Opcode::ObjCMethod
                | Opcode::Upcast
                | Opcode::ConvertFunction
                | Opcode::OpenExistentialRef
                | Opcode::InitExistentialRef
                | Opcode::RefToUnowned
                | Opcode::RefToUnmanaged
                | Opcode::HopToExecutor
        )
}

/// Whether `operand` would consume an opaque value that was owned.
fn may_consume(f: &Function<'_>, operand: Use) -> bool {
    let user = f.user(operand);
    match f.opcode(user).info().role(f.operand_index(operand)) {
        Role::Destroy | Role::Consume | Role::Forward => true,
        Role::Varies => match f.opcode(user) {
            Opcode::Br | Opcode::Return | Opcode::CopyableToMoveOnlyWrapper | Opcode::MoveOnlyWrapperToCopyable => {
                !f.has_attr(user, Attrs::GUARANTEED)
            }
            _ => forms::passing(f, operand) == Some(Passing::Consumed),
        },
        _ => false,
    }
}

fn is_used_after_consume(f: &Function<'_>, value: Value) -> bool {
    if f.single_use(value).is_some() || !f.uses(value).any(|operand| may_consume(f, operand)) {
        return false;
    }
    let (liveness, mut users, mut repeated) = (Liveness::of_direct_uses(f, value), EntitySet::new(), EntitySet::new());
    repeated.extend(f.users(value).filter(|&user| !users.insert(user)));
    f.uses(value).any(|operand| {
        let user = f.user(operand);
        // A part that is extracted without a borrow may be used at any time.
        f.opcode(user).info().role(f.operand_index(operand)) == Role::Extract
            || (may_consume(f, operand) && (repeated.contains(user) || liveness.is_live_after(f, user)))
    })
}
