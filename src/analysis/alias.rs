//! Whether two addresses may name the same memory, and what an instruction may do to an address.
//!
//! Memory is out of an instruction's reach if it is a stack slot or exclusive argument whose
//! address has not escaped, or is inside a modify access. It cannot change if it is an
//! `@in_guaranteed` argument or yield, a `let`, or inside a read access.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::access_path::{AccessPath, Base, BaseKind, Overlap, overlap};
use super::address_uses;
use super::borrows;
use super::effects::{Callees, Effects};
use super::liveness::{Interest, Liveness};
use super::places::Place;
use crate::ir::{Attrs, EntityMap, EntitySet, Function, Inst, MemoryUse, Opcode, Ownership, Use, Value};
use crate::syntax::Reader;
use crate::types::{Convention, Truth};

/// An address, prepared for many queries. An edit to its access or borrow scopes makes it stale.
pub struct Location<'a> {
    pub address: Value,
    pub path: AccessPath<'a>,
    /// The innermost enforced access that it is derived from.
    access: Option<Inst>,
    access_range: OnceCell<Liveness>,
    keeper: OnceCell<Keeper>,
    exposure: Option<Effects>,
}

/// What keeps the memory of a location in existence.
enum Keeper {
    Function,
    /// It lasts until any of these instructions.
    Until(EntitySet<Inst>),
    /// Any borrow scope might.
    Unknown,
}

impl<'a> Location<'a> {
    pub fn new(f: &Function<'a>, address: Value) -> Self {
        Self::of_place(f, Place::new(f, address))
    }

    pub fn of_place(f: &Function<'a>, Place { address, path }: Place<'a>) -> Self {
        let access = f.enclosing_accesses(address).next().filter(|&access| !f.has_attr(access, Attrs::UNSAFE));
        Self { address, path, access, access_range: OnceCell::new(), keeper: OnceCell::new(), exposure: None }
    }

    /// For queries on a stretch of code in which its unique base is exposed to no more than `exposure`.
    pub fn exposed_to(self, exposure: Effects) -> Self {
        Self { exposure: Some(exposure), ..self }
    }

    /// Whether it holds one value for the whole function.
    pub fn is_constant(&self) -> bool {
        self.path.base.kind == BaseKind::Argument(Convention::InGuaranteed)
    }

    /// Its access, if `inst` is inside that.
    fn access_around(&self, f: &Function<'a>, inst: Inst) -> Option<Inst> {
        let access = self.access?;
        let range = self.access_range.get_or_init(|| {
            let mut range = Liveness::of(f, f.result(access));
            f.access_ends(access).for_each(|end| range.add(f, end, Interest::Ending));
            range
        });
        range.is_within(f, inst).then_some(access)
    }

    /// Whether `inst` ends the borrow, lifetime or coroutine that the address is valid within.
    fn expires_at(&self, f: &Function<'a>, inst: Inst) -> bool {
        match self.keeper.get_or_init(|| keeper(f, self.path.base)) {
            Keeper::Function => false,
            Keeper::Until(ends) => ends.contains(inst),
            Keeper::Unknown => matches!(f.opcode(inst), Opcode::EndBorrow | Opcode::EndApply | Opcode::AbortApply),
        }
    }
}

fn keeper(f: &Function<'_>, base: Base) -> Keeper {
    let ends_of = |owner| borrows::introducer_ends(f, owner).into_iter().map(|end| f.user(end));
    match (base.kind, f.def_inst(base.address)) {
        (BaseKind::Yield, _) => Keeper::Until(ends_of(base.address).collect()),
        (BaseKind::Field | BaseKind::Tail | BaseKind::Box, Some(projection)) => match f.operand(projection, 0) {
            object if f.ownership(object) == Ownership::Owned => Keeper::Until(ends_of(object).collect()),
            object => borrows::introducers(f, object).map_or(Keeper::Unknown, |owners| {
                let scoped = owners.into_iter().filter(|&owner| !f.is_function_argument(owner));
                Keeper::Until(scoped.flat_map(ends_of).collect())
            }),
        },
        (BaseKind::Pointer | BaseKind::Unidentified, _) => Keeper::Unknown,
        _ => Keeper::Function,
    }
}

/// The names of a module's `let` globals.
struct ConstantGlobals(FxHashSet<Box<str>>);

/// Answers alias queries on one function. Making one costs nothing.
///
/// It remembers which addresses escape. So a pass must not make a pointer, closure or dependence
/// from an address, and must announce redirecting such a use with [`Self::pass_on_uses`].
pub struct Aliases<'c, 'a> {
    callees: Callees<'c, 'a>,
    exposures: RefCell<EntityMap<Value, Effects>>,
    constant_globals: OnceCell<Arc<ConstantGlobals>>,
    trusts_let_fields: bool,
}

impl<'c, 'a> Aliases<'c, 'a> {
    pub fn new(reader: &'c Reader<'a>) -> Self {
        Self {
            callees: Callees::new(reader),
            exposures: RefCell::default(),
            constant_globals: OnceCell::new(),
            trusts_let_fields: false,
        }
    }

    /// Whether to take a `let` property as immutable by its declaration. Swift waits for `[immutable]`.
    pub fn trusting_let_fields(self, trusts_let_fields: bool) -> Self {
        Self { trusts_let_fields, ..self }
    }

    pub fn callees(&self) -> &Callees<'c, 'a> {
        &self.callees
    }

    /// To be called before the uses of the root `old` go to `new`.
    pub fn pass_on_uses(&self, f: &Function<'a>, old: Value, new: Value) {
        let is_remembered = f.address_chain(new).any(|address| self.exposures.borrow().contains_key(address));
        if is_remembered && self.exposure(f, old) != Effects::NONE {
            f.address_chain(new).for_each(|address| _ = self.exposures.borrow_mut().remove(address));
        }
    }

    /// See [`address_uses::exposure`].
    pub fn exposure(&self, f: &Function<'a>, root: Value) -> Effects {
        *self.exposures.borrow_mut().get_or_insert_with(root, || address_uses::exposure(f, root))
    }

    /// Whether a write to either address may change what is at the other.
    pub fn may_alias(&self, f: &Function<'a>, location: &Location<'a>, address: Value) -> bool {
        self.overlap(f, &location.path, address) != Overlap::Disjoint
    }

    /// How the memory at `path` lies to that at `address`.
    pub fn overlap(&self, f: &Function<'a>, path: &AccessPath<'a>, address: Value) -> Overlap {
        let (own, other) = (path.base, f.access_base(address));
        if own != other && own.is_unique() && other.is_unique() {
            return Overlap::Disjoint;
        }
        let by_steps = || overlap(&path.steps, &f.steps_between(other.address, address));
        if f.is_same_base(own, other) {
            by_steps()
        } else if self.are_distinct(f, own, other)
            || (own.kind == BaseKind::Field && other.kind == BaseKind::Field && by_steps() == Overlap::Disjoint)
        {
            Overlap::Disjoint
        } else {
            Overlap::Unknown
        }
    }

    /// Whether two bases that are not known to be the same are known to differ.
    fn are_distinct(&self, f: &Function<'a>, first: Base, second: Base) -> bool {
        use BaseKind::{Argument, Box, Field, Global, Pointer, Tail, Unidentified, Yield};
        let owner = |base: Base| f.def_inst(base.address).map(|inst| f.object_identity(f.operand(inst, 0)));
        let is_fresh = |base| {
            let allocation = owner(base).and_then(|owner| f.def_inst(owner)).map(|inst| f.opcode(inst));
            matches!(allocation, Some(Opcode::AllocRef | Opcode::AllocRefDynamic | Opcode::AllocBox))
        };
        let predates = |base| is_fresh(base) || owner(base).is_some_and(|owner| f.is_function_argument(owner));
        let member = |base: Base| f.def_inst(base.address).and_then(|inst| f.member_reference(inst));
        [(first, second), (second, first)].into_iter().any(|(one, other)| match (one.kind, other.kind) {
            (_, Pointer | Unidentified) => one.is_unique() && self.exposure(f, one.address) == Effects::NONE,
            // A yield may lie in what its coroutine was passed, which the coroutine's ends account for.
            _ if one.is_unique() => true,
            (Field | Tail | Box, Argument(_)) => is_fresh(one),
            (Pointer | Unidentified | Yield | Argument(_), _) | (_, Yield | Argument(_)) => false,
            (Field, Field) if member(one) != member(other) => true,
            (Field, Field) | (Tail, Tail) | (Box, Box) => {
                is_fresh(one) && predates(other) && owner(one) != owner(other)
            }
            (Global, Global) => true,
            _ => one.kind != other.kind,
        })
    }

    pub fn may_read(&self, f: &Function<'a>, inst: Inst, location: &Location<'a>) -> Truth {
        self.effects_among(f, inst, location, Effects::READ).reads
    }

    /// Whether `inst` may change, take, destroy or free what is at `location`.
    pub fn may_write(&self, f: &Function<'a>, inst: Inst, location: &Location<'a>) -> Truth {
        if location.is_constant() { Truth::No } else { self.effects_among(f, inst, location, Effects::WRITE).writes }
    }

    /// Whether `inst` may read and write `location`. The markers of an access count as what it is
    /// for, and the end of a `load_borrow` or coroutine as what its beginning did.
    pub fn effects(&self, f: &Function<'a>, inst: Inst, location: &Location<'a>) -> Effects {
        self.effects_among(f, inst, location, Effects::WORST)
    }

    /// Only the `wanted` ones of the effects are sure to be complete.
    #[inline]
    fn effects_among(&self, f: &Function<'a>, inst: Inst, location: &Location<'a>, wanted: Effects) -> Effects {
        let mut effects = if location.expires_at(f, inst) { Effects::READ_WRITE } else { Effects::NONE };
        let opener = scope_opener(f, inst).unwrap_or(inst);
        // An access that may modify some address cannot be of one that is immutable.
        let is_harmless = f.opcode(opener) == Opcode::BeginAccess && self.is_immutable(f, location.path.base);
        for operand in f.address_operands(opener) {
            let named = || if is_harmless { Effects::READ } else { self.named_effects(f, operand) };
            // What a call does to an argument takes its type to tell, and perhaps its callee's body.
            let may_touch = f.opcode(opener).is_full_apply() || named().within(wanted) != Effects::NONE;
            if may_touch && self.may_alias(f, location, f.used_value(operand)) {
                effects |= named();
            }
        }
        if !f.may_have_hidden_effects(inst) {
            return effects;
        }
        // Asking about a callee may mean parsing it, so that comes last.
        match self.reach(f, inst, location).within(wanted) {
            Effects::NONE => effects,
            reach => effects | self.callees.hidden_effects(f, inst).within(reach),
        }
    }

    fn named_effects(&self, f: &Function<'a>, operand: Use) -> Effects {
        match f.user(operand) {
            access if f.opcode(access) == Opcode::BeginAccess && f.has_attr(access, Attrs::READ) => Effects::READ,
            access if f.opcode(access) == Opcode::BeginAccess => Effects::READ_WRITE,
            // Taking a pointer does nothing yet.
            user if f.opcode(user) == Opcode::AddressToPointer => Effects::NONE,
            user if f.opcode(user) == Opcode::EndBorrow && f.memory_use(operand) == MemoryUse::EndScope => {
                Effects::READ_WRITE
            }
            _ => self.callees.operand_effects(f, operand),
        }
    }

    /// The most that `inst` can do to `location` without naming it.
    fn reach(&self, f: &Function<'a>, inst: Inst, location: &Location<'a>) -> Effects {
        let base = location.path.base;
        let exposure = || location.exposure.unwrap_or_else(|| self.exposure(f, base.address));
        let by_base = if base.is_unique() { exposure() } else { Effects::READ_WRITE };
        if by_base == Effects::NONE || self.is_immutable(f, base) {
            return by_base.within(Effects::READ);
        }
        by_base.within(match location.access_around(f, inst) {
            Some(access) if f.has_attr(access, Attrs::READ) => Effects::READ,
            Some(access) if f.has_attr(access, Attrs::MODIFY) => self.exposure(f, f.result(access)),
            _ => Effects::READ_WRITE,
        })
    }

    /// Whether nothing that is not passed `base` can change it, for as long as its address is valid.
    pub fn is_immutable(&self, f: &Function<'a>, base: Base) -> bool {
        let Some(def) = f.def_inst(base.address) else {
            return base.kind == BaseKind::Argument(Convention::InGuaranteed);
        };
        match base.kind {
            BaseKind::Field | BaseKind::Tail
                if f.has_attr(def, Attrs::IMMUTABLE) || (self.trusts_let_fields && is_let_field(f, def)) =>
            {
                let owner = f.own_parameter(f.object_identity(f.operand(def, 0)));
                f.has_ownership() || owner.is_some_and(|owner| owner.convention == Convention::Guaranteed)
            }
            BaseKind::Yield => {
                let yielded = f.call(def).and_then(|call| call.signature.yields.get(f.def_index(base.address)));
                yielded.is_some_and(|yielded| yielded.convention == Convention::InGuaranteed)
            }
            BaseKind::Global => {
                let may_initialize = f.name() == "main" || f.header().has_attribute("global_init_once_fn");
                !may_initialize && f.symbol(def).is_some_and(|name| self.constant_globals().0.contains(name))
            }
            _ => false,
        }
    }

    /// Whether `base` is a `let` global that its addressor has just initialized, and so never changes again.
    pub fn is_constant_behind_addressor(&self, f: &Function<'a>, base: Base) -> bool {
        let pointer = f.defined_by(base.address, Opcode::PointerToAddress).map(|inst| f.operand(inst, 0));
        let addressor = pointer.and_then(|pointer| f.direct_callee(f.defined_by(pointer, Opcode::Apply)?));
        // An addressor's symbol differs from that of its global or static property only at the end.
        addressor.and_then(|name| name.strip_suffix("vau")).is_some_and(|variable| {
            ["vp", "vpZ"].iter().any(|end| self.constant_globals().0.contains(&*format!("{variable}{end}")))
        })
    }

    fn constant_globals(&self) -> &ConstantGlobals {
        let module = self.callees.reader().module();
        let collect = || {
            let globals = module.other_items().iter().filter(|item| item.keyword == "sil_global");
            let constants =
                globals.filter_map(|item| item.text.split_once('@').filter(|(head, _)| head.contains("[let]")));
            ConstantGlobals(constants.filter_map(|(_, rest)| rest.split([' ', ':']).next()).map(Box::from).collect())
        };
        self.constant_globals.get_or_init(|| module.shared(collect))
    }
}

fn is_let_field(f: &Function<'_>, projection: Inst) -> bool {
    let fields = f.value_type(f.operand(projection, 0)).and_then(|class| f.type_scope().members(class));
    f.opcode(projection) == Opcode::RefElementAddr
        && fields.is_some_and(|fields| {
            fields.iter().any(|field| field.is_constant && Some(field.name) == f.member_name(projection))
        })
}

/// The instruction whose hold on memory `inst` ends.
fn scope_opener(f: &Function<'_>, inst: Inst) -> Option<Inst> {
    match f.opcode(inst) {
        Opcode::EndAccess => f.defined_by(f.operand(inst, 0), Opcode::BeginAccess),
        Opcode::EndBorrow => f.defined_by(f.operand(inst, 0), Opcode::LoadBorrow),
        _ => f.call_run_by(inst),
    }
}
