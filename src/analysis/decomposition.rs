//! Whether a value may be treated as its parts, and what those parts are.
//!
//! Destroying a struct or enum that has a deinit is not the same as destroying its fields, even if
//! they are all trivial. Every pass that takes values apart asks [`may_decompose`] first, directly
//! or through [`decompose`].

use std::cell::Cell;

use smallvec::SmallVec;

use crate::ir::{Dialect, Function, Inst, Opcode};
use crate::types::{Decl, DeclFlags, DeclKind, Shape, Truth, Ty};

/// Why a type must be kept whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indivisible {
    /// It has a deinit, or stores a value that has one.
    ValueDeinit,
    /// The dump does not reveal whether it does.
    UnknownDeinit,
    /// It is neither a struct nor a tuple.
    NotAggregate,
    /// It has storage that no field names.
    UnreferenceableStorage,
    /// The dump does not reveal its fields.
    UnknownLayout,
}

impl Indivisible {
    /// The one of a pass's three reasons that stands for this. All but the deinit rule count as layout.
    pub fn as_reason<B>(self, value_deinit: B, unknown_deinit: B, unknown_layout: B) -> B {
        match self {
            Self::ValueDeinit => value_deinit,
            Self::UnknownDeinit => unknown_deinit,
            Self::NotAggregate | Self::UnreferenceableStorage | Self::UnknownLayout => unknown_layout,
        }
    }
}

/// The deinit rule: whether a value of type `ty` may be treated as its fields or payload. It holds
/// at every level below `ty` if it holds here. Fails with `ValueDeinit` or `UnknownDeinit` only.
pub fn may_decompose(f: &Function<'_>, ty: Ty) -> Result<(), Indivisible> {
    match f.facts(ty).contains_deinit {
        Truth::No => Ok(()),
        _ if IS_RULE_OFF.get() => Ok(()),
        Truth::Yes => Err(Indivisible::ValueDeinit),
        Truth::Unknown => Err(Indivisible::UnknownDeinit),
    }
}

/// The parts of a struct or tuple that the deinit rule allows to be taken apart.
pub fn decompose<'a>(f: &Function<'a>, ty: Ty) -> Result<Aggregate<'a>, Indivisible> {
    let aggregate = Aggregate::ignoring_deinits(f, ty)?;
    may_decompose(f, ty).map(|()| aggregate)
}

/// Whether `ty` itself is a struct or enum with a deinit, whatever its members have.
pub fn has_own_deinit(f: &Function<'_>, ty: Ty) -> Truth {
    match (f.type_scope().declaration(ty), f.types().shape(ty)) {
        _ if IS_RULE_OFF.get() => Truth::No,
        (Some(decl), _) => (decl.kind != DeclKind::Class && decl.flags.contains(DeclFlags::HAS_DEINIT)).into(),
        (None, Shape::Tuple(_) | Shape::Named { name: "Optional", .. }) => Truth::No,
        (None, _) if f.facts(ty).contains_deinit.is_no() => Truth::No,
        (None, _) => Truth::Unknown,
    }
}

thread_local! {
    static IS_RULE_OFF: Cell<bool> = const { Cell::new(false) };
}

/// For tests only: runs `work`, and any parallel work that it starts, with the deinit rule off.
/// It lets a test show that the rule is what protects it.
#[doc(hidden)]
pub fn without_deinit_rule<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).start_handler(|_| IS_RULE_OFF.set(true));
    pool.build().expect("cannot start a thread").install(work)
}

/// A field of a struct, or an element of a tuple.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// Empty for a tuple's element.
    pub name: &'a str,
    /// An object type.
    pub ty: Ty,
}

/// A struct or tuple type with its parts, in order.
#[derive(Clone, Debug)]
pub struct Aggregate<'a> {
    /// An object type.
    pub ty: Ty,
    /// What stands before the dot in a reference to a field. `None` for a tuple.
    pub struct_name: Option<&'a str>,
    pub parts: SmallVec<Part<'a>, 4>,
}

impl<'a> Aggregate<'a> {
    /// The parts of `ty`, for a caller that only looks at them or whose value has passed through
    /// `drop_deinit`. Any other wants [`decompose`].
    pub fn ignoring_deinits(f: &Function<'a>, ty: Ty) -> Result<Self, Indivisible> {
        let (ty, types, scope) = (ty.object(), f.types(), f.type_scope());
        match types.shape(ty) {
            Shape::Named { name, .. } if name != "Optional" && !scope.is_generic_parameter(ty) => {}
            Shape::Tuple(_) => {}
            _ => return Err(Indivisible::NotAggregate),
        }
        let Some(decl) = scope.declaration(ty) else {
            let elements = scope.component_types(ty).ok_or(Indivisible::UnknownLayout)?;
            if elements.iter().any(|&element| types.text(element).starts_with("repeat ")) {
                return Err(Indivisible::UnreferenceableStorage);
            }
            let parts = elements.into_iter().map(|ty| Part { name: "", ty }).collect();
            return Ok(Self { ty, struct_name: None, parts });
        };
        if decl.kind != DeclKind::Struct {
            return Err(Indivisible::NotAggregate);
        }
        if decl.flags.contains(DeclFlags::RAW_LAYOUT) {
            return Err(Indivisible::UnreferenceableStorage);
        }
        // A resilient struct read from an interface shows no fields, as an empty one does, but is not loadable.
        let is_complete = || decl.flags.contains(DeclFlags::FROZEN) || f.facts(ty).loadable.is_yes();
        let fields = scope.members(ty).filter(|fields| !fields.is_empty() || is_complete());
        let parts = fields.and_then(|fields| {
            fields.iter().map(|field| Some(Part { name: field.name, ty: field.ty? })).collect::<Option<_>>()
        });
        Ok(Self { ty, struct_name: scope.nominal_name(ty), parts: parts.ok_or(Indivisible::UnknownLayout)? })
    }

    /// Whether its own type and those of its parts can all be written in SIL.
    pub fn is_spellable(&self, f: &Function<'_>) -> bool {
        f.types().is_spellable(self.ty) && self.parts.iter().all(|part| f.types().is_spellable(part.ty))
    }

    /// Whether new instructions can take its parts as operands: the typed dialect needs their types.
    pub fn parts_can_be_operands(&self, f: &Function<'_>) -> bool {
        f.form().dialect == Dialect::Untyped || self.is_spellable(f)
    }

    /// The index of the part that `inst` extracts, or projects the address of.
    pub fn projected_index(&self, f: &Function<'_>, inst: Inst) -> Option<usize> {
        match f.opcode(inst) {
            Opcode::StructExtract | Opcode::StructElementAddr => {
                let name = f.member_name(inst)?;
                self.parts.iter().position(|part| part.name == name)
            }
            Opcode::TupleExtract | Opcode::TupleElementAddr => {
                f.element_index(inst).filter(|&index| index < self.parts.len())
            }
            _ => None,
        }
    }
}

/// Passes that would multiply an instruction by the fields of its type stop above this many.
const MAX_LEAVES: usize = 6;
/// The most types that one walk over a type looks at.
const MAX_TYPE_STEPS: usize = 256;

/// Whether `ty` has at most six scalar fields at any depth. An enum counts as its
/// largest payload, and a type whose fields are not known as one.
pub fn is_small(f: &Function<'_>, ty: Ty) -> bool {
    let mut steps = MAX_TYPE_STEPS;
    leaf_count(f, ty.object(), &mut steps) <= MAX_LEAVES
}

/// Whether all the parts of `ty`, at every depth, are few enough to visit.
pub fn is_of_bounded_size(f: &Function<'_>, ty: Ty) -> bool {
    let mut steps = MAX_TYPE_STEPS;
    leaf_count(f, ty.object(), &mut steps);
    steps > 0
}

fn leaf_count(f: &Function<'_>, ty: Ty, steps: &mut usize) -> usize {
    // Only a huge type, or one that contains itself in bad input, runs out of steps.
    let Some(remaining) = steps.checked_sub(1) else { return MAX_LEAVES + 1 };
    *steps = remaining;
    let scope = f.type_scope();
    let count = match scope.component_types(ty) {
        Some(parts) => parts.into_iter().map(|part| leaf_count(f, part, steps)).sum(),
        None if scope.declaration(ty).is_some_and(|decl| decl.kind == DeclKind::Class) => 1,
        None => {
            let payloads = scope.members(ty).unwrap_or(&[]).iter().filter_map(|case| case.ty);
            payloads.map(|payload| leaf_count(f, payload, steps)).max().unwrap_or(0)
        }
    };
    count.max(1)
}

/// Whether `f` may have to treat `ty` as address-only although its fields are loadable. Under
/// library evolution, which a dump does not show, inlinable code sees only frozen layouts.
pub fn may_be_resilient(f: &Function<'_>, ty: Ty) -> bool {
    let is_inlinable = f.header().is_serialized();
    stores_any(f, ty, |ty, decl| (is_inlinable && !decl.flags.contains(DeclFlags::FROZEN)) || is_resilient(f, ty))
}

/// Whether `f` depends on a layout that is known to be hidden from other modules, where it would be invalid.
pub fn uses_resilient_layout(f: &Function<'_>) -> bool {
    f.insts_unordered().any(|inst| match f.opcode(inst) {
        Opcode::StructElementAddr | Opcode::RefElementAddr => {
            f.value_type(f.operand(inst, 0)).is_some_and(|ty| is_resilient(f, ty))
        }
        Opcode::Load | Opcode::LoadBorrow | Opcode::Struct | Opcode::Enum => {
            f.value_type(f.result(inst)).is_some_and(|ty| stores_any(f, ty, |ty, _| is_resilient(f, ty)))
        }
        _ => false,
    })
}

fn is_resilient(f: &Function<'_>, ty: Ty) -> bool {
    matches!(f.types().shape(ty.object()), Shape::Named { name, .. } if f.types().declarations().is_resilient(name))
}

/// Whether `ty` is, or stores at any depth, a struct or enum that `is_wanted`. One too large to search counts too.
fn stores_any(f: &Function<'_>, ty: Ty, is_wanted: impl Fn(Ty, &Decl) -> bool) -> bool {
    let scope = f.type_scope();
    let (mut pending, mut seen) = (SmallVec::<Ty, 8>::from([ty.object()]), SmallVec::<Ty, 8>::new());
    while let Some(ty) = pending.pop() {
        match scope.declaration(ty) {
            _ if seen.contains(&ty) => continue,
            _ if seen.len() == MAX_TYPE_STEPS => return true,
            Some(decl) if !matches!(decl.kind, DeclKind::Struct | DeclKind::Enum) => continue,
            Some(decl) if is_wanted(ty, decl) => return true,
            _ => seen.push(ty),
        }
        match scope.members(ty) {
            Some(members) => pending.extend(members.iter().filter_map(|member| member.ty)),
            None => pending.extend(scope.component_types(ty).into_iter().flatten()),
        }
    }
    false
}
