//! Finds the storage whose destroys may move, and sorts its uses.
//!
//! Two options go past Swift, which gives up on all but plain loads, stores, copies and calls. Both
//! are sound because a destroy stops at every instruction that can reach the storage: `all-uses`
//! adds what is inside a borrow or dependence, and `closure-captures` every use of an on-stack
//! closure, of its copies and of the closures that capture it, up to their last destroy.

use std::cell::OnceCell;

use smallvec::SmallVec;

use super::{Bail, Planner};
use crate::analysis::access_path::{BaseKind, Step};
use crate::analysis::address_uses::{AddressUses, dependent_users, marks_capture};
use crate::analysis::effects::Effects;
use crate::analysis::lexical;
use crate::ir::{Attrs, EntityMap, EntitySet, Function, Inst, MemoryUse, Opcode, Use, Value};
use crate::passes::Refusal;
use crate::types::{Convention, Truth};

/// The addresses that are destroyed or assigned as a whole, in the order in which they are handled.
pub struct Roots(EntityMap<Value, Root>);

struct Root {
    rank: usize,
    has_known_uses: OnceCell<bool>,
}

/// The address whose old value `inst` destroys.
fn destroyed_address(f: &Function<'_>, inst: Inst) -> Option<Value> {
    match f.opcode(inst) {
        Opcode::DestroyAddr => Some(f.operand(inst, 0)),
        Opcode::Store if f.has_attr(inst, Attrs::ASSIGN) => Some(f.operand(inst, 1)),
        Opcode::CopyAddr if !f.has_attr(inst, Attrs::INIT) => Some(f.operand(inst, 1)),
        _ => None,
    }
}

impl Roots {
    pub fn find(f: &Function<'_>) -> Option<Self> {
        let mut destroyed = EntitySet::new();
        f.for_each_among(&[Opcode::DestroyAddr, Opcode::Store, Opcode::CopyAddr], |inst| {
            if let Some(address) = destroyed_address(f, inst) {
                destroyed.extend(f.through_accesses(address));
            }
        });
        if destroyed.is_empty() {
            return None;
        }
        let defs = f.find_all(&[Opcode::BeginAccess, Opcode::AllocStack]);
        let accesses = defs.iter().rev().filter(|&&def| f.has_attr(def, Attrs::MODIFY));
        let slots = defs.iter().filter(|&&def| f.opcode(def) == Opcode::AllocStack);
        let all = accesses.chain(slots).map(|&def| f.result(def)).chain(f.arguments(f.entry()).iter().copied());
        let mut roots = EntityMap::new();
        for (rank, root) in all.filter(|&root| destroyed.contains(root)).enumerate() {
            roots.insert(root, Root { rank, has_known_uses: OnceCell::new() });
        }
        (!roots.is_empty()).then_some(Self(roots))
    }

    pub fn in_order(&self) -> impl Iterator<Item = Value> {
        self.0.keys()
    }
}

/// Unique storage, all of whose uses are known.
pub struct Storage {
    pub root: Value,
    /// The destroys and assignments of all of it.
    pub origins: SmallVec<Inst, 4>,
    /// What no destroy may cross, with the definition of `root`.
    pub users: EntitySet<Inst>,
    /// Those that are deleted if a destroy crosses them.
    pub debug_values: EntitySet<Inst>,
    pub respects_barriers: bool,
    /// The barriers that it need not respect all the same.
    pub sheltered: EntitySet<Inst>,
}

impl<'a> Planner<'_, 'a> {
    /// The first destroy of `root`, if it still has one, and its uses.
    pub(super) fn storage(&self, f: &Function<'a>, root: Value) -> Option<(Inst, Result<Storage, Refusal<Bail>>)> {
        let uses = AddressUses::of(f, root);
        let destroys_whole = |&user: &Inst| {
            destroyed_address(f, user).is_some_and(|address| f.through_accesses(address).any(|whole| whole == root))
        };
        let mut origins: SmallVec<Inst, 4> =
            uses.leaves.iter().map(|&leaf| f.user(leaf)).filter(destroys_whole).collect();
        origins.sort_unstable();
        origins.dedup();
        let &first = origins.first()?;
        Some((first, self.sort_uses(f, &uses, origins)))
    }

    /// Whether `inst` is a destroy that will be hoisted after those of `root`, and so overtake them.
    pub(super) fn is_hoisted_after(&self, f: &Function<'a>, inst: Inst, root: Value) -> bool {
        let rank = self.roots.0.get(root).map_or(0, |root| root.rank);
        let is_later = |address| {
            self.roots.0.get(address).is_some_and(|other| {
                let check = || self.storage(f, address).is_some_and(|(_, storage)| storage.is_ok());
                other.rank > rank && *other.has_known_uses.get_or_init(check)
            })
        };
        f.opcode(inst) == Opcode::DestroyAddr && f.through_accesses(f.operand(inst, 0)).any(is_later)
    }

    fn sort_uses(
        &self,
        f: &Function<'a>,
        uses: &AddressUses,
        origins: SmallVec<Inst, 4>,
    ) -> Result<Storage, Refusal<Bail>> {
        let root = uses.root;
        let refuse = |why| Err(Refusal { why, at: origins[0] });
        let convention = f.own_parameter(root).map(|parameter| parameter.convention);
        match () {
            _ if !f.has_ownership() => return refuse(Bail::NotOssa),
            _ if convention == Some(Convention::InoutAliasable) => return refuse(Bail::StorageNotUnique),
            _ if !f.can_be_operand(root) => return refuse(Bail::UnknownCopyability),
            _ => {}
        }
        match f.is_value_copyable(root) {
            Truth::Yes => {}
            Truth::No => return refuse(Bail::Noncopyable),
            Truth::Unknown => return refuse(Bail::UnknownCopyability),
        }
        let users = f.def_inst(root).into_iter().collect();
        let respects_barriers = self.respects_barriers(f, root);
        let mut storage = Storage {
            root,
            origins,
            users,
            debug_values: EntitySet::new(),
            respects_barriers,
            sheltered: EntitySet::new(),
        };
        for &projection in &uses.projections {
            if f.opcode(projection) == Opcode::StoreBorrow
                || f.address_operands(projection).any(|operand| f.address_effects(operand) != Effects::NONE)
                    && f.opcode(projection) != Opcode::MarkDependence
            {
                self.require_all_uses(Bail::UnknownUse, projection)?;
                storage.users.insert(projection);
            }
        }
        uses.leaves.iter().try_for_each(|&leaf| self.add_use(f, &mut storage, leaf))?;
        Ok(storage)
    }

    fn add_use(&self, f: &Function<'a>, storage: &mut Storage, leaf: Use) -> Result<(), Refusal<Bail>> {
        let (user, address) = (f.user(leaf), f.used_value(leaf));
        let is_origin = storage.origins.binary_search(&user).is_ok();
        match f.opcode(user) {
            Opcode::DeallocStack => return Ok(()),
            Opcode::DebugValue if !self.preserves_debug_info => {
                storage.debug_values.insert(user);
                return Ok(());
            }
            Opcode::AddressToPointer if storage.respects_barriers => {
                storage.users.insert(user);
                return Ok(());
            }
            Opcode::AddressToPointer => return Err(Refusal { why: Bail::PointerEscape, at: user }),
            _ if !is_origin && destroyed_address(f, user) == Some(address) => {
                let is_payload = matches!(f.steps_between(storage.root, address)[..], [Step::Payload(_)]);
                self.require_all_uses(if is_payload { Bail::EnumPayloadDestroy } else { Bail::PartialDestroy }, user)?;
            }
            // An assignment from the storage itself must read it before destroying it.
            Opcode::CopyAddr if is_origin && f.operand_index(leaf) == 0 => {
                return Err(Refusal { why: Bail::UnknownUse, at: user });
            }
            Opcode::PartialApply | Opcode::MarkDependence if is_capture(f, leaf) => {
                if !self.knows_captures {
                    return Err(Refusal { why: Bail::UnknownUse, at: user });
                }
            }
            opcode if is_plain_use(opcode) => {}
            _ => self.require_all_uses(Bail::UnknownUse, user)?,
        }
        storage.users.insert(user);
        storage.users.extend(dependent_users(f, leaf).map_err(|at| Refusal { why: Bail::UnknownUse, at })?);
        Ok(())
    }

    fn require_all_uses(&self, why: Bail, at: Inst) -> Result<(), Refusal<Bail>> {
        self.knows_all_uses.ok_or(Refusal { why, at })
    }

    fn respects_barriers(&self, f: &Function<'a>, root: Value) -> bool {
        match f.access_base(root).kind {
            // A modified variable's lifetime is anchored to the modification, not to its scope.
            _ if f.defined_by(root, Opcode::BeginAccess).is_some() => false,
            BaseKind::Argument(Convention::Inout) => false,
            BaseKind::Argument(_) => !lexical::is_eager_move_argument(f, root).is_yes(),
            _ => self.barriers.bind(|| lexical::is_lexical(f, root).is_yes()),
        }
    }
}

fn is_capture(f: &Function<'_>, leaf: Use) -> bool {
    match f.user(leaf) {
        mark if f.opcode(mark) == Opcode::MarkDependence => marks_capture(f, mark),
        _ => f.memory_use(leaf) != MemoryUse::Take,
    }
}

/// The uses that Swift's pass understands.
fn is_plain_use(opcode: Opcode) -> bool {
    opcode.is_full_apply()
        || matches!(
            opcode,
            Opcode::Load
                | Opcode::LoadWeak
                | Opcode::LoadUnowned
                | Opcode::Store
                | Opcode::StoreWeak
                | Opcode::StoreUnowned
                | Opcode::CopyAddr
                | Opcode::ExplicitCopyAddr
                | Opcode::DestroyAddr
                | Opcode::InjectEnumAddr
                | Opcode::ExistentialMetatype
                | Opcode::EndAccess
                | Opcode::DebugValue
        )
}
