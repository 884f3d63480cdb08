//! The ownership of values, and what each use does with it. Both are derived, so they follow edits.

use super::infer::with_stack;
use super::storage::ValueData;
use super::{Attrs, Def, Function, Inst, Opcode, OwnershipRule, Role, TypeRule, Use, Value};
use crate::types::{Convention, Facts, Parameter, Representation, Truth, Ty, lex};

/// How a value's lifetime is managed. Addresses, trivial values and everything in a function
/// without ownership have `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ownership {
    None,
    Owned,
    Guaranteed,
    Unowned,
}

impl Ownership {
    /// As a block argument spells it, with a space after.
    pub fn attribute(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Owned => "@owned ",
            Self::Guaranteed => "@guaranteed ",
            Self::Unowned => "@unowned ",
        }
    }

    fn named(attribute: &str) -> Option<Self> {
        match attribute {
            "@none" => Some(Self::None),
            "@owned" => Some(Self::Owned),
            "@guaranteed" | "@reborrow" => Some(Self::Guaranteed),
            "@unowned" => Some(Self::Unowned),
            _ => None,
        }
    }
}

/// What one use does with its value's lifetime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandOwnership {
    /// The value need not be alive.
    NonUse,
    /// Only a value with no ownership is allowed.
    Trivial,
    /// The value must be alive at this instruction.
    Instantaneous,
    /// Like `Instantaneous`, and an unowned value is allowed.
    UnownedInstantaneous,
    /// An unowned value is passed on to the result.
    ForwardingUnowned,
    /// A pointer into the value gets out of sight.
    PointerEscape,
    BitwiseEscape,
    /// The value must be alive until the scope that the user opens has ended.
    Borrow,
    DestroyingConsume,
    /// The lifetime ends here, and goes on in a result, a phi or a callee.
    ForwardingConsume,
    /// The result points into a guaranteed value.
    InteriorPointer,
    /// The result points into an owned or guaranteed value.
    AnyInteriorPointer,
    /// The results are guaranteed for as long as the operand is.
    GuaranteedForwarding,
    EndBorrow,
    /// A branch ends this borrow scope and goes on with it in a phi.
    Reborrow,
}

impl OperandOwnership {
    pub fn is_consume(self) -> bool {
        matches!(self, Self::DestroyingConsume | Self::ForwardingConsume)
    }

    /// Whether it ends an owned lifetime or a borrow scope.
    pub fn ends_lifetime(self) -> bool {
        self.is_consume() || matches!(self, Self::EndBorrow | Self::Reborrow)
    }
}

/// What is cached for each value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    None,
    Owned,
    Guaranteed,
    Unowned,
    Address,
    /// The value may really have no ownership, since its type may be trivial.
    MaybeOwned,
    MaybeGuaranteed,
    /// Also the result of an instruction that we do not model.
    MaybeUnowned,
    /// Such a result, where the text states that it is an address.
    UnknownAddress,
}

impl Kind {
    const UNKNOWN: Self = Self::MaybeUnowned;

    fn of(ownership: Ownership) -> Self {
        match ownership {
            Ownership::None => Self::None,
            Ownership::Owned => Self::Owned,
            Ownership::Guaranteed => Self::Guaranteed,
            Ownership::Unowned => Self::Unowned,
        }
    }

    fn uncertain(ownership: Ownership) -> Self {
        match ownership {
            Ownership::None => Self::None,
            Ownership::Owned => Self::MaybeOwned,
            Ownership::Guaranteed => Self::MaybeGuaranteed,
            Ownership::Unowned => Self::MaybeUnowned,
        }
    }

    #[inline]
    fn ownership(self) -> Ownership {
        match self {
            Self::None | Self::Address => Ownership::None,
            Self::Owned | Self::MaybeOwned => Ownership::Owned,
            Self::Guaranteed | Self::MaybeGuaranteed => Ownership::Guaranteed,
            Self::Unowned | Self::MaybeUnowned | Self::UnknownAddress => Ownership::Unowned,
        }
    }

    #[inline]
    fn is_certain(self) -> bool {
        !matches!(self, Self::MaybeOwned | Self::MaybeGuaranteed | Self::MaybeUnowned | Self::UnknownAddress)
    }

    /// The kind of the results of `opcode`, if nothing else bears on it.
    #[inline(always)]
    pub(super) fn fixed_by(opcode: Opcode) -> Option<Self> {
        match opcode.info().result_ownership {
            OwnershipRule::Address => Some(Self::Address),
            OwnershipRule::None => Some(Self::None),
            OwnershipRule::Owned => Some(Self::Owned),
            OwnershipRule::Guaranteed => Some(Self::Guaranteed),
            OwnershipRule::Unowned => Some(Self::Unowned),
            _ => None,
        }
    }
}

impl ValueData<'_> {
    /// [`Function::is_plain_object`], if that has been worked out.
    #[inline(always)]
    pub fn is_known_to_be_plain(&self) -> bool {
        self.kind.get() == Some(Kind::None)
    }
}

impl<'a> Function<'a> {
    /// The ownership of `value`, taking its type not to be trivial where that is not known.
    #[inline]
    pub fn ownership(&self, value: Value) -> Ownership {
        if self.has_ownership { self.kind(value).ownership() } else { Ownership::None }
    }

    /// False if `value` may really have no ownership, for lack of type facts.
    pub fn is_ownership_certain(&self, value: Value) -> bool {
        !self.has_ownership || self.kind(value).is_certain()
    }

    /// Whether `value` comes from an instruction that we do not model, so that even
    /// [`Self::is_address`] is a guess.
    pub fn is_kind_unknown(&self, value: Value) -> bool {
        self.kind(value) == Kind::UNKNOWN
    }

    #[inline]
    pub fn is_address(&self, value: Value) -> bool {
        matches!(self.kind(value), Kind::Address | Kind::UnknownAddress)
    }

    /// Whether `value` is surely an object with no ownership.
    #[inline]
    pub fn is_plain_object(&self, value: Value) -> bool {
        self.kind(value) == Kind::None
    }

    #[inline]
    fn kind(&self, value: Value) -> Kind {
        self.storage.values[value].kind.get().unwrap_or_else(|| self.compute_kind(value))
    }

    #[inline(never)]
    fn compute_kind(&self, value: Value) -> Kind {
        let cached = &self.storage.values[value].kind;
        // Unreachable or invalid code can define a value by itself.
        cached.set(Some(Kind::UNKNOWN));
        let kind = match self.def(value) {
            Def::Result(inst) => with_stack(|| self.result_kind(inst, value)),
            _ => match lex::split_at_byte(self.storage.values[value].annotation, b'$') {
                Some((_, ty)) if ty.starts_with('*') => Kind::Address,
                Some(("", _)) | None => Kind::None,
                Some((attributes, _)) => {
                    attributes.split_ascii_whitespace().find_map(Ownership::named).map_or(Kind::None, Kind::of)
                }
            },
        };
        cached.set(Some(kind));
        kind
    }

    fn result_kind(&self, inst: Inst, value: Value) -> Kind {
        let info = self.opcode(inst).info();
        if let Some(kind) = Kind::fixed_by(self.opcode(inst)) {
            return kind;
        }
        match info.result_ownership {
            _ if matches!(info.result_type, TypeRule::Operand(0)) && self.is_address(self.operand(inst, 0)) => {
                Kind::Address
            }
            OwnershipRule::Computed => self.computed_kind(inst, value),
            _ if !self.has_ownership => Kind::None,
            OwnershipRule::OwnedUnlessTrivial => self.unless_trivial(value, Ownership::Owned),
            OwnershipRule::UnownedUnlessTrivial => self.unless_trivial(value, Ownership::Unowned),
            OwnershipRule::GuaranteedUnlessTrivial => match self.kind(self.operand(inst, 0)) {
                // A part of a trivial whole is trivial, whatever else is known of it.
                Kind::None if !self.is_managed_by_a_use(value) => Kind::None,
                _ => self.unless_trivial(value, Ownership::Guaranteed),
            },
            _ => self.forwarded_kind(inst, value),
        }
    }

    /// Uses come before types: they cost less, and an imported type can have a declared one's name.
    fn unless_trivial(&self, value: Value, ownership: Ownership) -> Kind {
        if self.is_managed_by_a_use(value) {
            return Kind::of(ownership);
        }
        match self.is_value_trivial(value) {
            Truth::Yes => Kind::None,
            Truth::No => Kind::of(ownership),
            Truth::Unknown if self.users(value).any(|user| self.has_attr(user, Attrs::TRIVIAL)) => Kind::None,
            Truth::Unknown => Kind::uncertain(ownership),
        }
    }

    /// Whether some use of `value` is valid only if its type is not trivial.
    fn is_managed_by_a_use(&self, value: Value) -> bool {
        self.users(value).any(|user| match self.opcode(user) {
            Opcode::CopyValue | Opcode::DestroyValue | Opcode::ExplicitCopyValue => true,
            Opcode::Store => self.has_attr(user, Attrs::INIT | Attrs::ASSIGN),
            _ => false,
        })
    }

    /// The ownership that `inst` takes from its forwarded operands and gives to its results.
    pub fn forwarding_ownership(&self, inst: Inst) -> Ownership {
        if self.has_ownership { self.forwarding_kind(inst).ownership() } else { Ownership::None }
    }

    fn forwarding_kind(&self, inst: Inst) -> Kind {
        if let Some(stated) = self.stated_forwarding(inst) {
            return Kind::of(stated);
        }
        let info = self.opcode(inst).info();
        let forwarded = self.operands(inst).enumerate().filter(|&(index, _)| info.role(index) == Role::Forward);
        let mut merged = Kind::None;
        for (_, operand) in forwarded {
            match self.kind(operand) {
                Kind::None | Kind::Address => {}
                kind if kind.is_certain() => return kind,
                kind => merged = kind,
            }
        }
        merged
    }

    /// The ownership after `forwarding:`, which Swift prints where it differs from the operand's.
    pub fn stated_forwarding(&self, inst: Inst) -> Option<Ownership> {
        let text = self.body_text(inst);
        let (before, attribute) =
            (text.ends_with("ed") || text.ends_with("none")).then(|| lex::split_at_last_byte(text, b' '))??;
        before.ends_with("forwarding:").then(|| Ownership::named(attribute))?
    }

    fn forwarded_kind(&self, inst: Inst, value: Value) -> Kind {
        let kind = self.forwarding_kind(inst);
        let opcode = self.opcode(inst);
        let is_aggregate = matches!(opcode, Opcode::Struct | Opcode::Tuple | Opcode::Enum);
        match kind.ownership() {
            // A noncopyable value is owned even if it is made of trivial parts.
            Ownership::None
                if matches!(opcode, Opcode::Struct | Opcode::Enum) && self.is_consumed_as_noncopyable(value) =>
            {
                Kind::Owned
            }
            Ownership::None => Kind::None,
            Ownership::Unowned if !kind.is_certain() => kind,
            _ if kind.is_certain() && (is_aggregate || opcode.info().result_type == TypeRule::Operand(0)) => kind,
            ownership => self.unless_trivial(value, ownership),
        }
    }

    fn is_consumed_as_noncopyable(&self, value: Value) -> bool {
        let ends_it = |user| matches!(self.opcode(user), Opcode::DestroyValue | Opcode::DropDeinit);
        self.users(value).any(ends_it) && self.value_type(value).is_some_and(|ty| self.facts(ty).copyable.is_no())
    }

    fn computed_kind(&self, inst: Inst, value: Value) -> Kind {
        match self.opcode(inst) {
            Opcode::Load if self.has_attr(inst, Attrs::COPY | Attrs::TAKE) => Kind::Owned,
            Opcode::Load => Kind::None,
            Opcode::Apply => self.apply_kind(inst, value),
            Opcode::Builtin => self.builtin_kind(inst, value),
            Opcode::BeginApply => {
                let Some(call) = self.call(inst) else { return Kind::UNKNOWN };
                let index = self.def_index(value);
                match call.signature.yields.get(index) {
                    Some(yielded) => self.received_kind(value, yielded),
                    None if index == call.signature.yields.len() => Kind::Guaranteed,
                    None => Kind::Address,
                }
            }
            Opcode::BeginCowMutation => {
                Kind::of(if self.def_index(value) == 0 { Ownership::None } else { Ownership::Owned })
            }
            Opcode::UncheckedOwnershipConversion => {
                self.ownership_conversion(inst).map_or(Kind::UNKNOWN, |(_, to)| Kind::of(to))
            }
            Opcode::CopyableToMoveOnlyWrapper | Opcode::MoveOnlyWrapperToCopyable => self.unless_trivial(
                value,
                if self.has_attr(inst, Attrs::OWNED) { Ownership::Owned } else { Ownership::Guaranteed },
            ),
            _ if self.storage.values[value].annotation.starts_with("$*") => Kind::UnknownAddress,
            _ => Kind::UNKNOWN,
        }
    }

    fn builtin_kind(&self, inst: Inst, value: Value) -> Kind {
        // The arithmetic of inlined code is so common that its types are not worth interning.
        let is_trivial = |name| Facts::of_builtin(name).trivial.is_yes();
        if !self.has_ownership || self.final_builtin_type(inst).is_some_and(is_trivial) {
            return Kind::None;
        }
        self.unless_trivial(value, self.builtin_result_ownership(inst))
    }

    fn apply_kind(&self, inst: Inst, value: Value) -> Kind {
        let Some(call) = self.call(inst) else { return Kind::UNKNOWN };
        let mut results = call.signature.direct_results(self.returns_opaque_values(call));
        let may_be_unowned = matches!(call.signature.representation, Representation::Foreign | Representation::Block);
        match results.find(|result| result.convention != Convention::Unowned) {
            Some(result) => self.received_kind(value, result),
            None if may_be_unowned => self.unless_trivial(value, Ownership::Unowned),
            None if self.is_managed_by_a_use(value) => Kind::Unowned,
            None => Kind::None,
        }
    }

    /// The kind of a value that a callee returns or yields as `output`.
    fn received_kind(&self, value: Value, output: &Parameter<'a>) -> Kind {
        let direct = |ownership| match self.is_declared_trivial(output.ty) && !self.is_managed_by_a_use(value) {
            true => Kind::None,
            false => Kind::of(ownership),
        };
        match output.convention {
            Convention::Owned => direct(Ownership::Owned),
            Convention::Guaranteed => direct(Ownership::Guaranteed),
            Convention::Unowned if self.is_managed_by_a_use(value) => Kind::Unowned,
            Convention::Unowned => Kind::None,
            convention if convention.is_always_address() || !self.has_opaque_values => Kind::Address,
            Convention::InGuaranteed => self.unless_trivial(value, Ownership::Guaranteed),
            _ => self.unless_trivial(value, Ownership::Owned),
        }
    }

    /// Only hand-written SIL gives a trivial type a managed convention, so evidence is not needed.
    fn is_declared_trivial(&self, ty: Ty) -> bool {
        self.type_scope().facts(ty).trivial.is_yes()
    }

    /// The two sides of an `unchecked_ownership_conversion`.
    pub fn ownership_conversion(&self, inst: Inst) -> Option<(Ownership, Ownership)> {
        let mut named = self.text_after_operands(inst).split_ascii_whitespace().filter_map(Ownership::named);
        Some((named.next()?, named.next()?))
    }

    /// Whether the guaranteed phi `value` goes on with a borrow scope, which must then be ended.
    pub fn is_reborrow(&self, value: Value) -> bool {
        if !self.is_phi(value) || self.ownership(value) != Ownership::Guaranteed {
            return false;
        }
        // Hand-written SIL leaves the attribute out.
        let opens_scope = |incoming| match self.def(self.used_value(incoming)) {
            Def::Result(inst) if self.opcode(inst) == Opcode::Borrowed => {
                self.has_argument_attribute(self.operand(inst, 0), "reborrow")
            }
            Def::Result(inst) => matches!(self.opcode(inst), Opcode::BeginBorrow | Opcode::LoadBorrow),
            _ => false,
        };
        self.has_argument_attribute(value, "reborrow")
            || self.users(self.borrowed_from(value)).any(|user| self.opcode(user) == Opcode::EndBorrow)
            || self.incoming(value).any(opens_scope)
    }

    /// The result of the `borrowed … from` that stands for the phi `value`, or else `value`.
    pub fn borrowed_from(&self, value: Value) -> Value {
        let forwards =
            |&operand: &Use| self.opcode(self.user(operand)) == Opcode::Borrowed && self.operand_index(operand) == 0;
        self.uses(value).find(forwards).map_or(value, |operand| self.result(self.user(operand)))
    }

    /// What `operand` does with its value's lifetime.
    pub fn operand_ownership(&self, operand: Use) -> OperandOwnership {
        let user = self.user(operand);
        match self.opcode(user).info().role(self.operand_index(operand)) {
            Role::Inspect => OperandOwnership::Instantaneous,
            Role::InspectUnowned => OperandOwnership::UnownedInstantaneous,
            Role::Extend | Role::Dealloc => OperandOwnership::NonUse,
            Role::Escape => OperandOwnership::PointerEscape,
            // A cast to a reference is alive only as long as its operand is.
            Role::BitwiseEscape if self.ownership(self.result(user)) == Ownership::Unowned => {
                OperandOwnership::PointerEscape
            }
            Role::BitwiseEscape => OperandOwnership::BitwiseEscape,
            Role::Destroy => OperandOwnership::DestroyingConsume,
            Role::Consume => OperandOwnership::ForwardingConsume,
            Role::Forward => forwarding(self.forwarding_ownership(user)),
            Role::Extract => OperandOwnership::GuaranteedForwarding,
            Role::Borrow => OperandOwnership::Borrow,
            Role::Interior => OperandOwnership::InteriorPointer,
            Role::AnyInterior => OperandOwnership::AnyInteriorPointer,
            Role::EndScope => OperandOwnership::EndBorrow,
            Role::Varies => self.varying_ownership(user, operand),
            Role::Trivial
            | Role::Read
            | Role::Source
            | Role::Target
            | Role::Init
            | Role::Modify
            | Role::Deinit
            | Role::Project => OperandOwnership::Trivial,
        }
    }

    fn varying_ownership(&self, user: Inst, operand: Use) -> OperandOwnership {
        let value = self.used_value(operand);
        if self.is_address(value) {
            return OperandOwnership::Trivial;
        }
        match self.opcode(user) {
            Opcode::Br | Opcode::CondBr => match self.phi_of(operand) {
                Some(phi) if self.is_reborrow(phi) => OperandOwnership::Reborrow,
                Some(phi) => forwarding(self.ownership(phi)),
                None => OperandOwnership::PointerEscape,
            },
            Opcode::Return => {
                let mut results =
                    self.signature().direct_results(self.has_opaque_values).map(|result| result.convention);
                match results.find(|&convention| convention != Convention::Unowned) {
                    Some(Convention::Guaranteed) => OperandOwnership::GuaranteedForwarding,
                    Some(_) => OperandOwnership::ForwardingConsume,
                    None => OperandOwnership::UnownedInstantaneous,
                }
            }
            Opcode::PartialApply if self.has_attr(user, Attrs::ON_STACK) => OperandOwnership::Borrow,
            Opcode::PartialApply | Opcode::TupleAddrConstructor => OperandOwnership::ForwardingConsume,
            Opcode::Builtin if self.ownership(value) == Ownership::None => OperandOwnership::Trivial,
            Opcode::Builtin => self.builtin_operand_ownership(user, self.operand_index(operand)),
            Opcode::MarkDependence | Opcode::MarkDependenceAddr => match self.has_attr(user, Attrs::NONESCAPING) {
                true if self.is_address(self.operand(user, 0)) => OperandOwnership::AnyInteriorPointer,
                true => OperandOwnership::Borrow,
                false => OperandOwnership::PointerEscape,
            },
            Opcode::UncheckedOwnershipConversion => OperandOwnership::PointerEscape,
            Opcode::CopyableToMoveOnlyWrapper | Opcode::MoveOnlyWrapperToCopyable => {
                forwarding(if self.has_attr(user, Attrs::OWNED) { Ownership::Owned } else { Ownership::Guaranteed })
            }
            _ => self.passed_ownership(user, operand),
        }
    }

    /// The ownership of an operand of a full apply or a `yield`.
    fn passed_ownership(&self, user: Inst, operand: Use) -> OperandOwnership {
        let convention = match (self.parameter_of(operand), self.call(user)) {
            (Some(parameter), _) => parameter.convention,
            (None, Some(call)) if self.operand_index(operand) == 0 => match call.signature.representation {
                Representation::CalleeOwned if !call.signature.is_noescape => Convention::Owned,
                Representation::Block => Convention::Unowned,
                _ => Convention::Guaranteed,
            },
            _ => return OperandOwnership::PointerEscape,
        };
        match convention {
            _ if convention.is_consumed() => OperandOwnership::ForwardingConsume,
            Convention::Unowned => OperandOwnership::UnownedInstantaneous,
            _ if self.opcode(user) == Opcode::BeginApply => OperandOwnership::Borrow,
            _ => OperandOwnership::Instantaneous,
        }
    }
}

fn forwarding(ownership: Ownership) -> OperandOwnership {
    match ownership {
        Ownership::None => OperandOwnership::Trivial,
        Ownership::Owned => OperandOwnership::ForwardingConsume,
        Ownership::Guaranteed => OperandOwnership::GuaranteedForwarding,
        Ownership::Unowned => OperandOwnership::ForwardingUnowned,
    }
}
