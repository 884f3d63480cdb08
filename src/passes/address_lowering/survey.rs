//! Finds everything that lowering a function needs, so that nothing later can refuse.

use super::forms::{self, Cast, becomes_address, has_out_error, has_out_results, is_out};
use super::layout::OPAQUE_RESULT;
use super::values::{Classifier, Handling, Held, Origin};
use super::{Bail, Planned};
use crate::analysis::decomposition::Aggregate;
use crate::ir::{Def, EntityMap, Flags, Function, Inst, Opcode, Ownership, Use, Value};
use crate::passes::Refusal;
use crate::syntax::Reader;
use crate::types::{Convention, DeclKind, Shape, Ty, Wrapper};

#[derive(Default)]
pub struct Survey {
    pub held: EntityMap<Value, Held>,
    /// The opaque values, each after those that dominate it.
    pub opaque: Vec<Value>,
    /// The instructions to rewrite, in the same order.
    pub work: Vec<Inst>,
    /// The calls and returns whose several results are not taken apart, or put together, on the spot.
    pub ungrouped: Vec<Inst>,
    /// The indirect results and error, each with its position among the lowered arguments.
    pub outputs: Vec<(usize, Ty)>,
    changes_arguments: bool,
}

impl Survey {
    pub fn of<'a>(f: &Function<'a>, reader: &Reader<'a>) -> Planned<Self> {
        let mut surveyor = Surveyor { f, values: Classifier::new(f, reader), survey: Self::default() };
        surveyor.classify()?;
        surveyor.inspect_arguments()?;
        for inst in reachable_insts(f) {
            if surveyor.inspect(inst)? {
                surveyor.survey.work.push(inst);
            }
        }
        let survey = Self { held: surveyor.values.held, opaque: surveyor.values.opaque, ..surveyor.survey };
        if !survey.is_idle() && !f.has_ownership() {
            return Err(Refusal { why: Bail::NoOwnership, at: f.first_inst(f.entry()) });
        }
        Ok(survey)
    }

    pub fn is_idle(&self) -> bool {
        self.work.is_empty() && !self.changes_arguments
    }

    pub fn origin(&self, value: Value) -> Option<Origin> {
        self.held.get(value)?.origin
    }

    pub fn is_opaque(&self, value: Value) -> bool {
        self.origin(value).is_some()
    }

    pub fn get(&self, value: Value) -> Held {
        *self.held.get(value).expect("the survey missed a value that goes through memory")
    }
}

fn reachable_insts(f: &Function<'_>) -> impl Iterator<Item = Inst> {
    f.cfg().reverse_postorder().iter().flat_map(|&block| f.insts(block))
}

struct Surveyor<'f, 'a> {
    f: &'f Function<'a>,
    values: Classifier<'f, 'a>,
    survey: Survey,
}

fn require(condition: bool, why: Bail, at: Inst) -> Planned<()> {
    condition.ok_or(Refusal { why, at })
}

impl Surveyor<'_, '_> {
    fn classify(&mut self) -> Planned<()> {
        let f = self.f;
        for &block in f.cfg().reverse_postorder() {
            self.find_group(f.terminator(block));
            f.arguments(block).iter().try_for_each(|&argument| self.values.classify(argument, f.first_inst(block)))?;
            for inst in f.insts(block) {
                if f.opcode(inst) == Opcode::Apply {
                    self.find_group(inst);
                }
                for undef in f.operands(inst).filter(|&operand| f.def(operand) == Def::Undef) {
                    self.values.classify_undef(undef, inst)?;
                }
                f.results(inst).try_for_each(|result| self.values.classify(result, inst))?;
            }
        }
        Ok(())
    }

    /// Notes the tuple in which `inst` gets or returns several results, if some are indirect.
    fn find_group(&mut self, inst: Inst) {
        let f = self.f;
        let signature = match f.opcode(inst) {
            Opcode::Return => Some(f.signature()),
            Opcode::Apply | Opcode::TryApply => f.call(inst).map(|call| call.signature),
            _ => None,
        };
        if !signature.is_some_and(|signature| has_out_results(signature) && signature.direct_results(true).count() > 1)
        {
            return;
        }
        let group = match f.opcode(inst) {
            Opcode::Return => forms::returned_tuple(f, inst).map(|tuple| f.result(tuple)),
            _ => forms::returned_value(f, inst).filter(|&tuple| forms::sole_destructure(f, tuple).is_some()),
        };
        match group {
            Some(tuple) => drop(self.values.groups.insert(tuple)),
            None => self.survey.ungrouped.push(inst),
        }
    }

    fn inspect_arguments(&mut self) -> Planned<()> {
        let (f, at) = (self.f, self.f.first_inst(self.f.entry()));
        for (position, output) in f.signature().indirect_outputs().enumerate().filter(|(_, output)| is_out(output)) {
            self.survey.outputs.push((position, output.ty));
            require(f.types().is_spellable(output.ty), Bail::UnspelledType, at)?;
            self.survey.changes_arguments = true;
        }
        for &argument in f.arguments(f.entry()).iter().filter(|&&argument| !f.is_address(argument)) {
            if f.own_parameter(argument).is_some_and(|parameter| becomes_address(parameter.convention)) {
                self.values.hold(argument, None, true, at)?;
                self.survey.changes_arguments = true;
            }
        }
        Ok(())
    }

    /// Whether `inst` has to be rewritten.
    fn inspect(&mut self, inst: Inst) -> Planned<bool> {
        let (f, opcode) = (self.f, self.f.opcode(inst));
        let uses_opaque = f.operands(inst).any(|operand| self.values.is_opaque(operand));
        let defines_opaque = defined_values(f, inst).any(|value| self.values.is_opaque(value));
        let is_work = match opcode {
            Opcode::Apply | Opcode::TryApply | Opcode::BeginApply | Opcode::PartialApply => self.inspect_call(inst)?,
            Opcode::Yield => self.inspect_passed(inst)?,
            Opcode::Return | Opcode::Throw => self.inspect_exit(inst)?,
            Opcode::Br => self.inspect_branch(inst)?,
            Opcode::CheckedCastBr | Opcode::UnconditionalCheckedCast => {
                self.inspect_cast(inst, uses_opaque || defines_opaque)?
            }
            Opcode::Builtin if uses_opaque && f.builtin_name(inst).ends_with("ddressOfBorrowOpaque") => true,
            Opcode::Builtin => {
                require(!defines_opaque, Bail::Unsupported, inst).and_then(|()| self.inspect_passed(inst))?
            }
            Opcode::Tuple if self.values.groups.contains(f.result(inst)) => false,
            Opcode::DestructureTuple if self.values.groups.contains(f.operand(inst, 0)) => false,
            _ if uses_opaque || defines_opaque => self.inspect_opaque(inst, uses_opaque).map(|()| true)?,
            _ => false,
        };
        if is_work && opcode.has(Flags::TERMINATOR) && opcode != Opcode::Br {
            let has_own_edge = |&next: &_| f.single_predecessor(next).is_some();
            require(f.successors(f.block_of(inst)).iter().all(has_own_edge), Bail::Unsupported, inst)?;
        }
        Ok(is_work)
    }

    /// Checks an instruction other than a call, branch or cast that defines or uses an opaque value.
    fn inspect_opaque(&mut self, inst: Inst, uses_opaque: bool) -> Planned<()> {
        let f = self.f;
        match f.opcode(inst) {
            Opcode::Struct | Opcode::Tuple | Opcode::Enum | Opcode::InitExistentialValue => {
                if matches!(f.opcode(inst), Opcode::Struct | Opcode::Tuple) {
                    self.require_parts(f.result(inst), f.operands(inst).len(), inst)?;
                } else if f.opcode(inst) == Opcode::InitExistentialValue {
                    require(forms::formal_type(f, inst).is_some(), Bail::Unsupported, inst)?;
                }
                f.operand_uses(inst).try_for_each(|operand| self.hold_operand(operand, false))
            }
            Opcode::DestructureStruct | Opcode::DestructureTuple => {
                self.require_parts(f.operand(inst, 0), f.results(inst).len(), inst)?;
                self.hold_results(inst)
            }
            Opcode::UncheckedBitwiseCast | Opcode::UncheckedTrivialBitCast | Opcode::UncheckedValueCast => {
                require(uses_opaque, Bail::Unsupported, inst)?;
                self.values.hold(f.result(inst), None, true, inst)
            }
            Opcode::StructExtract
            | Opcode::TupleExtract
            | Opcode::TuplePackExtract
            | Opcode::UncheckedEnumData
            | Opcode::SwitchEnum
            | Opcode::OpenExistentialValue => self.hold_results(inst),
            Opcode::CopyableToMoveOnlyWrapper | Opcode::MoveOnlyWrapperToCopyable => {
                require(self.values.is_opaque(f.result(inst)), Bail::Unsupported, inst)
            }
            Opcode::Load
            | Opcode::LoadBorrow
            | Opcode::Store
            | Opcode::Assign
            | Opcode::StoreBorrow
            | Opcode::CopyValue
            | Opcode::ExplicitCopyValue
            | Opcode::MoveValue
            | Opcode::DestroyValue
            | Opcode::BeginBorrow
            | Opcode::EndBorrow
            | Opcode::ExtendLifetime
            | Opcode::EndLifetime
            | Opcode::FixLifetime
            | Opcode::DebugValue
            | Opcode::IgnoredUse
            | Opcode::MergeIsolationRegion
            | Opcode::DropDeinit
            | Opcode::MarkDependence
            | Opcode::MarkDependenceAddr
            | Opcode::MarkUnresolvedNonCopyableValue
            | Opcode::ValueMetatype
            | Opcode::ExistentialMetatype
            | Opcode::WitnessMethod
            | Opcode::OpenExistentialBoxValue
            | Opcode::WeakCopyValue
            | Opcode::UnownedCopyValue
            | Opcode::StrongCopyWeakValue
            | Opcode::StrongCopyUnownedValue => Ok(()),
            Opcode::SelectEnum => {
                require(!f.operands(inst).skip(1).any(|case| self.values.is_opaque(case)), Bail::Unsupported, inst)
            }
            Opcode::KeyPath => {
                let is_taken = |held: &Held| held.origin.is_none() || held.handling == Handling::Owned;
                require(
                    f.operands(inst).filter_map(|index| self.values.held.get(index)).all(is_taken),
                    Bail::Unsupported,
                    inst,
                )
            }
            _ => Err(Refusal { why: Bail::Unsupported, at: inst }),
        }
    }

    fn require_parts(&self, whole: Value, count: usize, at: Inst) -> Planned<()> {
        let aggregate = self.values.held.get(whole).and_then(|held| parts_of(self.f, held.ty));
        require(aggregate.is_some_and(|aggregate| aggregate.parts.len() == count), Bail::UnknownLayout, at)
    }

    fn hold_operand(&mut self, operand: Use, needs_slot: bool) -> Planned<()> {
        self.values.hold(
            self.f.used_value(operand),
            self.values.expected_type(operand),
            needs_slot,
            self.f.user(operand),
        )
    }

    fn hold_results(&mut self, inst: Inst) -> Planned<()> {
        defined_values(self.f, inst).try_for_each(|value| self.values.hold(value, None, false, inst))
    }

    /// Whether a call, `yield` or builtin has operands that become addresses.
    fn inspect_passed(&mut self, inst: Inst) -> Planned<bool> {
        let (f, mut is_work) = (self.f, false);
        for operand in f.operand_uses(inst) {
            let value = f.used_value(operand);
            // A call does not state its arguments' types, so an `undef` serves as an address too.
            let is_untyped = f.def(value) == Def::Undef && f.opcode(inst).is_apply() && !self.values.is_opaque(value);
            if forms::passing(f, operand).is_none() {
                require(!self.values.is_opaque(value), Bail::Unsupported, inst)?;
            } else if !f.is_address(value) && !is_untyped {
                self.hold_operand(operand, true)?;
                is_work = true;
            }
        }
        Ok(is_work)
    }

    fn inspect_call(&mut self, inst: Inst) -> Planned<bool> {
        let f = self.f;
        let call = f.call(inst).ok_or(Refusal { why: Bail::Unsupported, at: inst })?;
        let (signature, mut is_work) = (call.signature, self.inspect_passed(inst)?);
        if f.opcode(inst) == Opcode::PartialApply {
            return Ok(is_work);
        }
        for (value, yielded) in f.results(inst).zip(signature.yields) {
            if becomes_address(yielded.convention) && !f.is_address(value) {
                self.values.hold(value, Some(f.substituted(call, yielded.ty)), false, inst)?;
                is_work = true;
            }
        }
        if !has_out_results(signature) && !has_out_error(signature) {
            return Ok(is_work);
        }
        let has_packs = signature.results.iter().any(|result| result.convention == Convention::PackOut);
        let is_plain = !has_packs && f.opcode(inst) != Opcode::BeginApply && f.returns_opaque_values(call);
        require(is_plain, Bail::Unsupported, inst)?;
        if let Some(error) = signature.error.filter(is_out) {
            let ty = f.substituted(call, error.ty);
            match forms::edge_result(f, inst, 1).filter(|_| f.opcode(inst) == Opcode::TryApply) {
                Some(thrown) => self.values.hold(thrown, Some(ty), true, inst)?,
                None => require(f.types().is_spellable(ty), Bail::UnspelledType, inst)?,
            }
        }
        let returned = forms::returned_value(f, inst).ok_or(Refusal { why: Bail::Unsupported, at: inst })?;
        require(f.can_be_operand(returned) || signature.results.len() < 2, Bail::UnspelledType, inst)?;
        match signature.results {
            [only] if is_out(only) => self.values.hold(returned, Some(f.substituted(call, only.ty)), true, inst)?,
            results if self.values.groups.contains(returned) => {
                let parts = f.results(forms::sole_destructure(f, returned).expect("it is a group"));
                require(parts.len() == results.len(), Bail::Unsupported, inst)?;
                for (part, result) in parts.zip(results).filter(|(_, result)| is_out(result)) {
                    self.values.hold(part, Some(f.substituted(call, result.ty)), true, inst)?;
                }
            }
            _ if has_out_results(signature) => self.require_known_elements(returned, inst)?,
            _ => {}
        }
        Ok(true)
    }

    /// Checks the values that taking `tuple` apart will add.
    fn require_known_elements(&self, tuple: Value, at: Inst) -> Planned<()> {
        let (f, layouts) = (self.f, &self.values.layouts);
        let ty = f.spellable_type(tuple).ok_or(Refusal { why: Bail::UnspelledType, at })?;
        let elements = f.type_scope().component_types(ty).ok_or(Refusal { why: Bail::Unsupported, at })?;
        elements.into_iter().map(|element| layouts.of(element)).try_for_each(|layout| {
            require(!layout.loadable.is_unknown(), Bail::UnknownLayout, at)?;
            require(layout.loadable.is_no() || !layout.trivial.is_unknown(), Bail::UnknownTriviality, at)
        })
    }

    fn inspect_exit(&mut self, exit: Inst) -> Planned<bool> {
        let f = self.f;
        if self.survey.ungrouped.contains(&exit) {
            return self.require_known_elements(f.operand(exit, 0), exit).map(|()| true);
        }
        let is_work =
            if f.opcode(exit) == Opcode::Throw { has_out_error(f.signature()) } else { has_out_results(f.signature()) };
        for (operand, position) in forms::exit_operands(f, exit) {
            let value = f.used_value(operand);
            match self.survey.outputs.iter_mut().find(|(known, _)| Some(*known) == position) {
                // The function sees the type behind its own `some P`.
                Some((_, ty)) if f.types().text(*ty).contains(OPAQUE_RESULT) => {
                    self.values.hold(value, None, true, exit)?;
                    *ty = self.values.held.get(value).map_or(*ty, |held| held.ty);
                }
                Some((_, ty)) => self.values.hold(value, Some(*ty), false, exit)?,
                None => {
                    require(!self.values.is_opaque(value), Bail::Unsupported, exit)?;
                    require(!is_work || f.can_be_operand(value), Bail::UnspelledType, exit)?;
                }
            }
        }
        Ok(is_work)
    }

    fn inspect_branch(&mut self, branch: Inst) -> Planned<bool> {
        let (f, mut is_work) = (self.f, false);
        for (operand, &phi) in f.operand_uses(branch).zip(f.arguments(f.successors(f.block_of(branch))[0])) {
            if self.values.is_opaque(phi) {
                self.hold_operand(operand, true)?;
                is_work = true;
            } else {
                require(!self.values.is_opaque(f.used_value(operand)), Bail::Unsupported, branch)?;
            }
        }
        Ok(is_work)
    }

    /// Code generation casts only references and metatypes in registers.
    fn inspect_cast(&mut self, inst: Inst, has_opaque_side: bool) -> Planned<bool> {
        let (f, source) = (self.f, self.f.operand(inst, 0));
        let cast = Cast::of(f, inst).ok_or(Refusal { why: Bail::Unsupported, at: inst })?;
        let target = defined_values(f, inst).next().and_then(|result| self.values.own_type(result));
        let stays_in_registers = match (self.values.own_type(source).map(|ty| unwrapped(f, ty)), target) {
            // Releases and platforms differ in whether they can cast to an archetype in registers.
            (_, Some(to)) if f.type_scope().is_generic_parameter(to) => false,
            (Some(from), Some(to)) if is_metatype(f, from) => is_metatype(f, to) || self.is_reference(to),
            (Some(from), Some(to)) => self.is_reference(from) && self.is_reference(to),
            _ => false,
        };
        let is_borrowed = f.ownership(source) == Ownership::Guaranteed;
        if !has_opaque_side && (stays_in_registers || is_borrowed || cast.attributes.contains("[exact]")) {
            return Ok(false);
        }
        require(!is_borrowed && target.is_some(), Bail::Unsupported, inst)?;
        self.values.hold(source, cast.source.map(|source| f.types().intern(source)), true, inst)?;
        let has_formal_source = cast.source.is_some()
            || self.values.held.get(source).is_some_and(|held| !f.types().text(held.ty).contains("@callee_"));
        require(has_formal_source, Bail::UnspelledType, inst)?;
        // A cast of a trivial value has no ownership, so SILGen may leak it, which shows once it is in memory.
        let is_unended = |result| {
            f.ownership(result) == Ownership::None && !f.uses(result).any(|it| f.operand_ownership(it).is_consume())
        };
        let leaks = defined_values(f, inst).next().is_some_and(is_unended)
            && target.is_some_and(|ty| self.values.layouts.of(ty).trivial.is_no());
        require(!leaks, Bail::Unsupported, inst)?;
        defined_values(f, inst).try_for_each(|value| self.values.hold(value, None, true, inst))?;
        Ok(true)
    }

    fn is_reference(&self, ty: Ty) -> bool {
        let (types, scope) = (self.f.types(), self.f.type_scope());
        let is_loadable = || self.values.layouts.of(ty).loadable.is_yes();
        let is_boxed_error = |bounds: &str| bounds.split(" & ").all(|bound| matches!(bound, "Error" | "Sendable"));
        match (types.shape(ty), scope.declaration(ty).map(|decl| decl.kind)) {
            (_, Some(DeclKind::Class)) => true,
            (Shape::Existential(bounds), _) | (Shape::Named { name: bounds, .. }, Some(DeclKind::Protocol)) => {
                !is_boxed_error(bounds) && !bounds.contains('<') && is_loadable()
            }
            (Shape::Archetype(_), _) => is_loadable(),
            _ => scope.is_generic_parameter(ty) && is_loadable(),
        }
    }
}

/// The results of `inst`, or the arguments that it gives to its successors other than by a phi.
fn defined_values(f: &Function<'_>, inst: Inst) -> impl Iterator<Item = Value> {
    let gives_results = f.is_terminator(inst) && !matches!(f.opcode(inst), Opcode::Br | Opcode::CondBr);
    let successors = if gives_results { f.successors(f.block_of(inst)) } else { &[] };
    f.results(inst).chain(successors.iter().flat_map(|&next| f.arguments(next).iter().copied()))
}

/// The fields of a struct or tuple. They stay in place, so a deinit does not matter.
pub fn parts_of<'a>(f: &Function<'a>, ty: Ty) -> Option<Aggregate<'a>> {
    let ty = match f.types().shape(ty) {
        Shape::Wrapped(Wrapper::MoveOnly, inner) => inner,
        _ => ty,
    };
    Aggregate::ignoring_deinits(f, ty).ok()
}

fn is_metatype(f: &Function<'_>, ty: Ty) -> bool {
    matches!(f.types().shape(ty), Shape::Metatype { .. })
}

fn unwrapped(f: &Function<'_>, ty: Ty) -> Ty {
    match f.types().shape(ty) {
        Shape::Named { name: "Optional", arguments: &[wrapped] } => wrapped,
        _ => ty,
    }
}
