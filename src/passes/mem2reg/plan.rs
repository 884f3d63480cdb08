//! Decides whether a slot can be promoted, and where its values meet.

use smallvec::SmallVec;

use super::Bail;
use crate::analysis::budget::Budget;
use crate::ir::{Attrs, Block, EntityMap, Function, Inst, Opcode, OperandOwnership, Value};
use crate::passes::Refusal;
use crate::transform::ssa_update::Placement;
use crate::types::{Truth, Ty};

pub(super) struct Plan {
    pub alloc: Inst,
    /// An object type.
    pub ty: Ty,
    /// The function has ownership and the type is not trivial.
    pub is_owned: bool,
    /// The loads, stores, destroys and `debug_value`s, each after those that dominate it.
    pub accesses: SmallVec<Inst, 8>,
    /// The `store_borrow`s, each with the loads and `debug_value`s that go through it.
    pub lendings: SmallVec<(Inst, SmallVec<Inst, 2>), 1>,
    /// Projections, deallocations and ends of `store_borrow`s, which only have to go.
    pub scaffolding: SmallVec<Inst, 4>,
    /// A definition is the last store of its block, or the allocation for an empty slot.
    pub placement: Placement<Inst>,
}

pub(super) fn plan(
    f: &Function<'_>,
    alloc: Inst,
    allows_accesses: bool,
    budget: &Budget,
) -> Result<Plan, Refusal<Bail>> {
    let refuse = |why| Refusal { why, at: alloc };
    let slot = f.result(alloc);
    let mut uses = Uses { allows_accesses, scaffolding: SmallVec::new(), store_borrows: SmallVec::new() };
    let mut accesses = uses.collect(f, slot)?;
    let mut lendings = SmallVec::new();
    while let Some(store_borrow) = uses.store_borrows.pop() {
        lendings.push((store_borrow, uses.collect(f, f.result(store_borrow))?.into_iter().collect()));
    }

    let ty = f.spellable_type(slot).ok_or(refuse(Bail::UnknownLayout))?.object();
    let needs_value = accesses.iter().any(|&access| f.opcode(access) != Opcode::DebugValue) || !lendings.is_empty();
    let is_owned = needs_value && holds_owned_value(f, ty, &accesses).map_err(refuse)?;
    if is_owned && f.has_attr(alloc, Attrs::DYNAMIC_LIFETIME) {
        return Err(refuse(Bail::DynamicLifetime));
    }

    let home = f.block_of(alloc);
    let is_local = accesses.iter().all(|&access| f.block_of(access) == home);
    let position = |block| if is_local { Some(0) } else { f.cfg().position(block) };
    accesses.sort_by_key(|&access| {
        let block = f.block_of(access);
        (position(block).unwrap_or(usize::MAX), block, f.order(access))
    });
    let mut definitions = EntityMap::<Block, Inst>::new();
    definitions.insert(home, alloc);
    let mut needed = SmallVec::<Block, 4>::new();
    for &access in &accesses {
        let block = f.block_of(access);
        // A `debug_value` may follow the end of an owned value, so it must not keep one alive.
        let reads = match f.opcode(access) {
            Opcode::Store => f.has_attr(access, Attrs::ASSIGN),
            Opcode::DebugValue => needs_value && !is_owned,
            _ => true,
        };
        if reads && !definitions.contains_key(block) && position(block).is_some() {
            needed.push(block);
        }
        if f.opcode(access) == Opcode::Store {
            definitions.insert(block, access);
        } else if is_owned && empties(f, access) {
            // After a trap, Swift may read the slot all the same.
            definitions.insert(block, alloc);
        }
    }
    let over_budget = |_| refuse(Bail::OverBudget);
    for &access in &accesses {
        budget.spend(1).and_then(|()| budget.spend(uses_visited(f, access, is_owned))).map_err(over_budget)?;
    }
    let placement = Placement::new(f, needed, |block| definitions.get(block).copied());
    // A new phi has every branch to its block rebuilt, with all of its arguments.
    let rebuilt: usize =
        placement.phi_blocks().map(|block| f.predecessors(block).len() * f.arguments(block).len()).sum();
    budget.spend(placement.live_blocks().len() + rebuilt).map_err(over_budget)?;
    Ok(Plan { alloc, ty, is_owned, accesses, lendings, scaffolding: uses.scaffolding, placement })
}

/// How many uses of other values the rewrite of `access` goes through.
fn uses_visited(f: &Function<'_>, access: Inst, is_owned: bool) -> usize {
    let stored = (is_owned && f.opcode(access) == Opcode::Store).then(|| f.operand(access, 0));
    f.results(access).chain(stored).map(|value| f.uses(value).count()).sum()
}

/// Whether the values of a slot have ownership. It fails if they cannot be held in registers.
fn holds_owned_value(f: &Function<'_>, ty: Ty, accesses: &[Inst]) -> Result<bool, Bail> {
    let facts = f.facts(ty);
    let is_managed = |&access: &Inst| f.has_attr(access, Attrs::INIT | Attrs::ASSIGN | Attrs::TAKE | Attrs::COPY);
    match (facts.loadable, facts.trivial) {
        (Truth::No, _) => Err(Bail::AddressOnly),
        (Truth::Unknown, _) => Err(Bail::UnknownLayout),
        _ if !f.has_ownership() => Ok(false),
        _ if accesses.iter().any(is_managed) => Ok(true),
        (_, Truth::Unknown) => Err(Bail::UnknownLayout),
        (_, trivial) => Ok(trivial.is_no()),
    }
}

struct Uses {
    allows_accesses: bool,
    scaffolding: SmallVec<Inst, 4>,
    store_borrows: SmallVec<Inst, 1>,
}

impl Uses {
    /// The accesses of `whole`, which is the slot or a `store_borrow` to it.
    fn collect(&mut self, f: &Function<'_>, whole: Value) -> Result<SmallVec<Inst, 8>, Refusal<Bail>> {
        let is_lent = f.defined_by(whole, Opcode::StoreBorrow).is_some();
        let mut accesses = SmallVec::new();
        let mut pending = SmallVec::<(Value, bool), 4>::from([(whole, false)]);
        while let Some((address, is_part)) = pending.pop() {
            for operand in f.uses(address) {
                let user = f.user(operand);
                let refuse = |why| Err(Refusal { why, at: user });
                let opcode = f.opcode(user);
                let changes = empties(f, user) || matches!(opcode, Opcode::Store | Opcode::StoreBorrow);
                match opcode {
                    Opcode::StructElementAddr | Opcode::TupleElementAddr | Opcode::UncheckedAddrCast => {
                        self.scaffolding.push(user);
                        pending.push((f.result(user), true));
                    }
                    Opcode::BeginAccess if self.allows_accesses && f.has_attr(user, Attrs::STATIC) => {
                        self.scaffolding.push(user);
                        pending.push((f.result(user), is_part));
                    }
                    Opcode::DeallocStack | Opcode::EndBorrow | Opcode::EndAccess => self.scaffolding.push(user),
                    Opcode::Store | Opcode::StoreBorrow if f.operand_index(operand) == 0 => {
                        return refuse(Bail::AddressEscapes);
                    }
                    Opcode::Load if is_part && !changes => {
                        check_projections(f, whole, address).map_err(|why| Refusal { why, at: user })?;
                        accesses.push(user);
                    }
                    Opcode::Load
                    | Opcode::LoadBorrow
                    | Opcode::Store
                    | Opcode::StoreBorrow
                    | Opcode::DestroyAddr
                    | Opcode::DebugValue => match opcode {
                        _ if is_part || (changes && is_lent) => return refuse(Bail::PartialAccess),
                        Opcode::LoadBorrow if is_reborrowed(f, user) => return refuse(Bail::Reborrowed),
                        Opcode::StoreBorrow => self.store_borrows.push(user),
                        _ => accesses.push(user),
                    },
                    _ => return refuse(Bail::AddressEscapes),
                }
            }
        }
        Ok(accesses)
    }
}

fn empties(f: &Function<'_>, access: Inst) -> bool {
    f.has_attr(access, Attrs::TAKE) || f.opcode(access) == Opcode::DestroyAddr
}

fn is_reborrowed(f: &Function<'_>, load_borrow: Inst) -> bool {
    f.uses(f.result(load_borrow)).any(|operand| f.operand_ownership(operand) == OperandOwnership::Reborrow)
}

/// Whether each projection from `whole` to the loaded `address` can be made of a value instead.
fn check_projections(f: &Function<'_>, whole: Value, address: Value) -> Result<(), Bail> {
    for part in f.address_chain(address).take_while(|&part| part != whole) {
        if !f.can_be_operand(part) {
            return Err(Bail::UnknownLayout);
        }
        if part != address && f.defined_by(part, Opcode::UncheckedAddrCast).is_some() {
            // A cast gives an unowned value, which can be copied but not taken apart.
            let facts = f.value_facts(part);
            match facts.loadable.and(facts.trivial.or((!f.has_ownership()).into())) {
                Truth::Yes => {}
                Truth::No => return Err(Bail::PartialAccess),
                Truth::Unknown => return Err(Bail::UnknownLayout),
            }
        }
    }
    Ok(())
}
