//! Where an address points: the storage that it is derived from, and the way from there.

use smallvec::SmallVec;

use crate::ir::{Def, Function, Inst, Opcode, Role, Value};
use crate::types::{Convention, lex};

/// Address chains are short. A longer one is a cycle in unreachable code, or is not worth following.
pub const MAX_CHAIN: usize = 256;

/// The kind of storage that an address lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BaseKind {
    Stack,
    /// An indirect argument of the function.
    Argument(Convention),
    Global,
    /// A stored property of a class instance.
    Field,
    /// The tail-allocated elements of a class instance.
    Tail,
    /// The contents of a box or of a boxed existential.
    Box,
    /// An address that a coroutine yields.
    Yield,
    Pointer,
    Unidentified,
}

/// The storage that an address is derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Base {
    pub kind: BaseKind,
    /// The address of all of it.
    pub address: Value,
}

impl Base {
    /// Whether, while the function runs, it can change only through addresses derived from this one.
    pub fn is_unique(self) -> bool {
        match self.kind {
            BaseKind::Stack => true,
            BaseKind::Argument(convention) => convention != Convention::InoutAliasable,
            _ => false,
        }
    }
}

/// One projection from an address to a part of what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step<'a> {
    /// A struct's stored property, by bare name.
    Field(&'a str),
    Element(usize),
    /// An enum's payload, by the bare name of its case.
    Payload(&'a str),
    /// The value inside an existential.
    Existential,
    /// An `index_addr` by a literal.
    Index(i64),
    /// A cast, or an offset that is not known. It may lead anywhere in the base.
    Opaque(Inst),
}

impl Step<'_> {
    /// Whether it picks a member of a struct or tuple.
    pub fn is_product(self) -> bool {
        matches!(self, Self::Field(_) | Self::Element(_))
    }
}

/// How the memory at one address lies to that at another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Disjoint,
    Equal,
    /// The other is a proper part of this.
    Contains,
    /// This is a proper part of the other.
    Within,
    Unknown,
}

/// A base, and the projections that lead from it to an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AccessPath<'a> {
    pub base: Base,
    /// Outermost first. Access markers and the like are not steps.
    pub steps: SmallVec<Step<'a>, 4>,
}

impl<'a> Function<'a> {
    /// The address that `address` is a projection, cast or marked version of.
    #[inline]
    pub fn parent_address(&self, address: Value) -> Option<Value> {
        let inst = self.def_inst(address)?;
        match self.opcode(inst) {
            Opcode::AllocStack => None,
            _ => self.forwarded_address(inst),
        }
    }

    fn forwarded_address(&self, inst: Inst) -> Option<Value> {
        let opcode = self.opcode(inst);
        let index = usize::from(matches!(opcode, Opcode::StoreBorrow | Opcode::TuplePackElementAddr));
        let parent = self.used_value(self.operand_uses(inst).nth(index)?);
        let passes_address = opcode == Opcode::StoreBorrow
            || matches!(opcode.info().role(index), Role::Project | Role::Forward | Role::Consume);
        (passes_address && self.is_address(parent)).then_some(parent)
    }

    /// `address`, then each address that it is derived from, up to its base.
    pub fn address_chain(&self, address: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(Some(address), |&address| self.parent_address(address)).take(MAX_CHAIN)
    }

    /// The `begin_access` instructions that `address` is derived from, innermost first.
    pub fn enclosing_accesses(&self, address: Value) -> impl Iterator<Item = Inst> {
        self.address_chain(address).filter_map(|address| self.defined_by(address, Opcode::BeginAccess))
    }

    /// `address`, and each address that it is directly an access of.
    pub fn through_accesses(&self, address: Value) -> impl Iterator<Item = Value> {
        let accessed = |&address: &Value| Some(self.operand(self.defined_by(address, Opcode::BeginAccess)?, 0));
        std::iter::successors(Some(address), accessed).take(MAX_CHAIN)
    }

    /// The last of [`Self::through_accesses`].
    pub fn strip_accesses(&self, address: Value) -> Value {
        self.through_accesses(address).last().unwrap_or(address)
    }

    /// The address of all the storage that `address` lies in.
    #[inline]
    pub fn base_address(&self, address: Value) -> Value {
        self.address_chain(address).last().unwrap_or(address)
    }

    pub fn access_base(&self, address: Value) -> Base {
        let address = self.base_address(address);
        let kind = match self.def(address) {
            Def::Result(inst) => match self.opcode(inst) {
                Opcode::AllocStack | Opcode::AllocPack | Opcode::AllocVector => BaseKind::Stack,
                Opcode::GlobalAddr => BaseKind::Global,
                Opcode::RefElementAddr => BaseKind::Field,
                Opcode::RefTailAddr => BaseKind::Tail,
                Opcode::ProjectBox | Opcode::ProjectExistentialBox | Opcode::OpenExistentialBox => BaseKind::Box,
                Opcode::BeginApply => BaseKind::Yield,
                Opcode::PointerToAddress => BaseKind::Pointer,
                _ => BaseKind::Unidentified,
            },
            _ => self.own_parameter(address).map_or(BaseKind::Unidentified, |own| BaseKind::Argument(own.convention)),
        };
        Base { kind, address }
    }

    pub fn access_path(&self, address: Value) -> AccessPath<'a> {
        let base = self.access_base(address);
        AccessPath { base, steps: self.steps_between(base.address, address) }
    }

    /// The projections from `root` to `address`, which is derived from it. Outermost first.
    pub fn steps_between(&self, root: Value, address: Value) -> SmallVec<Step<'a>, 4> {
        let mut steps = SmallVec::new();
        for address in self.address_chain(address).take_while(|&address| address != root) {
            if let Some(step) = self.def_inst(address).and_then(|projection| self.step(projection)) {
                steps.push(step);
            }
        }
        steps.reverse();
        steps
    }

    /// The step that `projection` takes, or `None` if its result is the same memory as its operand.
    pub fn step(&self, projection: Inst) -> Option<Step<'a>> {
        let step = match self.opcode(projection) {
            Opcode::BeginAccess
            | Opcode::StoreBorrow
            | Opcode::MarkDependence
            | Opcode::MarkUninitialized
            | Opcode::MarkUnresolvedNonCopyableValue
            | Opcode::CopyableToMoveOnlyWrapperAddr
            | Opcode::MoveOnlyWrapperToCopyableAddr
            | Opcode::DropDeinit => return None,
            Opcode::StructElementAddr => self.member_name(projection).map(Step::Field),
            Opcode::TupleElementAddr => self.element_index(projection).map(Step::Element),
            Opcode::InitEnumDataAddr | Opcode::UncheckedTakeEnumDataAddr => {
                self.member_name(projection).map(Step::Payload)
            }
            Opcode::InitExistentialAddr | Opcode::OpenExistentialAddr => Some(Step::Existential),
            Opcode::IndexAddr => self.literal_index(self.operand(projection, 1)).map(Step::Index),
            _ => None,
        };
        Some(step.unwrap_or(Step::Opaque(projection)))
    }

    fn literal_index(&self, index: Value) -> Option<i64> {
        let (_, digits) = self.body_text(self.defined_by(index, Opcode::IntegerLiteral)?).rsplit_once(',')?;
        lex::first_word(digits.trim_ascii()).parse().ok()
    }

    /// The reference that `object` is a copy, borrow or cast of.
    pub fn object_identity(&self, object: Value) -> Value {
        let same_object = |&object: &Value| {
            let inst = self.def_inst(object)?;
            let keeps_identity = matches!(
                self.opcode(inst),
                Opcode::BeginBorrow
                    | Opcode::CopyValue
                    | Opcode::MoveValue
                    | Opcode::Upcast
                    | Opcode::UncheckedRefCast
                    | Opcode::EndInitLetRef
                    | Opcode::BeginDeallocRef
                    | Opcode::MarkUninitialized
                    | Opcode::MarkDependence
            );
            keeps_identity.then(|| self.operand(inst, 0))
        };
        std::iter::successors(Some(object), same_object).take(MAX_CHAIN).last().unwrap_or(object)
    }

    /// Whether two bases are certainly the same storage.
    pub fn is_same_base(&self, first: Base, second: Base) -> bool {
        let (Some(one), Some(other)) = (self.def_inst(first.address), self.def_inst(second.address)) else {
            return first == second;
        };
        let same_object = || self.object_identity(self.operand(one, 0)) == self.object_identity(self.operand(other, 0));
        let same_type = || self.value_type(first.address).is_some_and(|ty| Some(ty) == self.value_type(second.address));
        first == second
            || (self.opcode(one) == self.opcode(other)
                && match self.opcode(one) {
                    Opcode::GlobalAddr => self.symbol(one) == self.symbol(other),
                    Opcode::RefElementAddr => {
                        same_object() && self.member_reference(one) == self.member_reference(other)
                    }
                    Opcode::ProjectBox => same_object() && self.element_index(one) == self.element_index(other),
                    Opcode::RefTailAddr => same_object() && same_type(),
                    Opcode::PointerToAddress => self.operand(one, 0) == self.operand(other, 0) && same_type(),
                    _ => false,
                })
    }
}

/// How the memory that `first` leads to lies to that of `second`, from the same address.
pub fn overlap(first: &[Step<'_>], second: &[Step<'_>]) -> Overlap {
    let common = first.iter().zip(second).take_while(|(one, other)| one == other).count();
    let (first, second) = (&first[common..], &second[common..]);
    let stays_inside = |steps: &[Step<'_>]| !steps.iter().any(|step| matches!(step, Step::Index(_) | Step::Opaque(_)));
    match (first, second) {
        ([], []) => Overlap::Equal,
        ([Step::Index(_), one @ ..], [Step::Index(_), other @ ..]) if stays_inside(one) && stays_inside(other) => {
            Overlap::Disjoint
        }
        _ if !stays_inside(first) || !stays_inside(second) => Overlap::Unknown,
        ([], _) => Overlap::Contains,
        (_, []) => Overlap::Within,
        ([one, ..], [other, ..]) if one.is_product() && other.is_product() => Overlap::Disjoint,
        _ => Overlap::Unknown,
    }
}
