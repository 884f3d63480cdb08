//! Checks that a temporary is only read and destroyed after its copy, and sorts those uses.
//!
//! Two options go past Swift. `across-blocks` is sound because the copy dominates every use, and the
//! source is checked on every path between them. `all-uses` is sound because, once each take is a
//! copy and each destroy is gone, nothing is done with the source but reading it; and if the source
//! was taken, it is consumed exactly as the temporary was.

use smallvec::SmallVec;

use super::{Bail, Planner, Transfer};
use crate::analysis::address_uses::{AddressUses, dependent_users};
use crate::analysis::liveness::{Interest, Liveness};
use crate::ir::{Attrs, Editor, Function, Inst, MemoryUse, Opcode, Use};
use crate::passes::Refusal;

#[derive(Default)]
pub struct TempUses {
    /// Everything that needs the value, with `takes`. Sorted.
    pub readers: SmallVec<Inst, 4>,
    pub takes: SmallVec<Inst, 2>,
    /// Sorted.
    pub destroys: SmallVec<Inst, 2>,
    pub deallocs: SmallVec<Inst, 2>,
    pub debug_values: SmallVec<Inst, 1>,
    /// Some take or destroy is of a part only, or happens on one edge only.
    pub is_consumed_in_parts: bool,
}

impl TempUses {
    pub fn is_reader(&self, inst: Inst) -> bool {
        self.readers.binary_search(&inst).is_ok()
    }

    pub fn is_destroy(&self, inst: Inst) -> bool {
        self.destroys.binary_search(&inst).is_ok()
    }

    /// From reading the source to the last reads of the temporary.
    pub fn read_range(&self, f: &Function<'_>, copy: Transfer) -> Liveness {
        let mut range = Liveness::from_inst(f, copy.read);
        self.readers.iter().for_each(|&reader| range.add(f, reader, Interest::NonEnding));
        range
    }

    /// From reading the source to the destroys of the temporary.
    pub fn whole_range(&self, f: &Function<'_>, copy: Transfer) -> Liveness {
        let mut range = self.read_range(f, copy);
        self.destroys.iter().for_each(|&destroy| range.add(f, destroy, Interest::Ending));
        range
    }
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn sort_uses(&self, f: &Function<'a>, copy: Transfer) -> Result<TempUses, Refusal<Bail>> {
        self.spend(1, copy.write)?;
        let (all, mut uses) = (AddressUses::of(f, copy.target), TempUses::default());
        self.spend(all.leaves.len() + all.projections.len(), copy.write)?;
        for &leaf in all.leaves.iter().filter(|&&leaf| leaf != f.operand_use(copy.write, 1)) {
            self.add_use(f, copy, leaf, &mut uses)?;
        }
        for &projection in &all.projections {
            let why = match f.opcode(projection) {
                Opcode::BeginAccess if !f.has_attr(projection, Attrs::READ) => Some(Bail::TempModified),
                Opcode::InitEnumDataAddr => Some(Bail::TempModified),
                Opcode::DropDeinit | Opcode::MarkUnresolvedNonCopyableValue => Some(Bail::UnknownUse),
                _ if f.address_effects(f.operand_use(projection, 0)).writes.is_no() => None,
                Opcode::UncheckedTakeEnumDataAddr => Some(Bail::DestructiveEnumProjection),
                Opcode::OpenExistentialAddr | Opcode::InitExistentialAddr | Opcode::StoreBorrow => {
                    Some(Bail::TempModified)
                }
                _ => None,
            };
            why.map_or(Ok(()), |why| Err(Refusal { why, at: projection }))?;
            uses.readers.push(projection);
        }
        uses.readers.sort_unstable();
        uses.readers.dedup();
        uses.destroys.sort_unstable();
        for &user in uses.readers.iter().chain(&uses.destroys) {
            if !self.crosses_blocks && uses.is_reader(user) && f.block_of(user) != f.block_of(copy.write) {
                return Err(Refusal { why: Bail::UseOutsideBlock, at: user });
            }
            if !f.strictly_dominates(copy.write, user) {
                return Err(Refusal { why: Bail::UseBeforeCopy, at: user });
            }
        }
        let new_copies = uses.takes.iter().filter(|&&take| f.opcode(take) != Opcode::CheckedCastAddrBr);
        match new_copies.copied().nth(1) {
            Some(second) if !copy.takes(f) => Err(Refusal { why: Bail::PartialTake, at: second }),
            _ => Ok(uses),
        }
    }

    fn add_use(&self, f: &Function<'a>, copy: Transfer, leaf: Use, uses: &mut TempUses) -> Result<(), Refusal<Bail>> {
        let (user, opcode) = (f.user(leaf), f.opcode(f.user(leaf)));
        let refuse = |why| Err(Refusal { why, at: user });
        let require_all_uses = |why| if self.knows_all_uses { Ok(()) } else { refuse(why) };
        match f.memory_use(leaf) {
            MemoryUse::None => return Ok(()),
            MemoryUse::Dealloc => {
                uses.deallocs.push(user);
                return Ok(());
            }
            MemoryUse::Read if opcode == Opcode::DebugValue && !self.preserves_debug_info => {
                uses.debug_values.push(user);
                return Ok(());
            }
            MemoryUse::Read | MemoryUse::EndScope if is_plain_read(opcode) => {}
            MemoryUse::Read | MemoryUse::EndScope => require_all_uses(Bail::UnknownUse)?,
            kind @ (MemoryUse::Destroy | MemoryUse::Take | MemoryUse::TakeOnSuccess) => {
                let is_whole = f.used_value(leaf) == copy.target && kind != MemoryUse::TakeOnSuccess;
                uses.is_consumed_in_parts |= !is_whole;
                match opcode {
                    Opcode::DestroyAddr | Opcode::Load | Opcode::CopyAddr if is_whole => {}
                    Opcode::DestroyAddr | Opcode::Load | Opcode::CopyAddr => require_all_uses(Bail::PartialTake)?,
                    Opcode::CheckedCastAddrBr => require_all_uses(Bail::ConsumingCall)?,
                    Opcode::PartialApply if !copy.takes(f) || !self.knows_all_uses => {
                        return refuse(Bail::EscapingClosure);
                    }
                    _ if copy.takes(f) => require_all_uses(Bail::ConsumingCall)?,
                    _ => return refuse(Bail::ConsumingCall),
                }
                if opcode == Opcode::DestroyAddr {
                    uses.destroys.push(user);
                    return Ok(());
                }
                uses.takes.push(user);
            }
            MemoryUse::Escape if opcode == Opcode::PartialApply => return refuse(Bail::EscapingClosure),
            MemoryUse::Escape => return refuse(Bail::UnknownUse),
            _ => return refuse(Bail::TempModified),
        }
        uses.readers.push(user);
        uses.readers.extend(dependent_users(f, leaf).map_err(|at| Refusal { why: Bail::UnknownUse, at })?);
        Ok(())
    }
}

/// The reads that Swift's pass understands.
fn is_plain_read(opcode: Opcode) -> bool {
    opcode.is_apply()
        || matches!(
            opcode,
            Opcode::Load
                | Opcode::LoadBorrow
                | Opcode::CopyAddr
                | Opcode::Yield
                | Opcode::FixLifetime
                | Opcode::EndAccess
                | Opcode::DebugValue
        )
}

/// Makes a `load`, `copy_addr` or `checked_cast_addr_br` leave its source as it is.
pub fn turn_into_copy(edit: &mut Editor<'_, '_>, take: Inst) {
    match edit.opcode(take) {
        Opcode::Load => edit.change_attrs(take, Attrs::TAKE, Attrs::COPY),
        Opcode::CopyAddr => edit.change_attrs(take, Attrs::TAKE, Attrs::empty()),
        _ => {
            let text = edit.body_text(take);
            let found =
                ["take_always", "take_on_success"].into_iter().find_map(|word| Some((text.find(word)?, word.len())));
            let (start, length) = found.expect("the cast takes its source");
            edit.splice(take, start..start + length, "copy_on_success");
        }
    }
}
