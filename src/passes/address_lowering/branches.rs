//! Lowers the terminators that pass opaque values on: branches to phis, switches and casts.

use smallvec::SmallVec;

use super::PHI_MOVES;
use super::forms::{self, Cast, Passing};
use super::rewriter::{Rewriter, Temporaries};
use super::storage::Place;
use super::values::Handling;
use crate::ir::{Attrs, EntityMap, Inst, Opcode, Value};

/// One operand on its way to a phi's storage.
struct Move {
    value: Value,
    phi: Value,
    /// The moves that overwrite where `value` is, and so wait for it to be read.
    delays: SmallVec<usize, 2>,
    waits_for: usize,
    /// Where `value` was put to break a cycle.
    saved: Option<Value>,
}

impl Rewriter<'_, '_> {
    pub fn lower_branch(&mut self, branch: Inst) {
        let block = self.edit.block_of(branch);
        let (mut kept, mut moves) = (SmallVec::<Value, 4>::new(), Vec::new());
        for (operand, &phi) in self.edit.operand_uses(branch).zip(self.edit.arguments(self.edit.successors(block)[0])) {
            let value = self.edit.used_value(operand);
            if !self.survey.is_opaque(phi) {
                kept.push(value);
            } else if value != phi && !self.storage.coalesced.contains(operand) {
                moves.push(Move { value, phi, delays: SmallVec::new(), waits_for: 0, saved: None });
            }
        }
        self.find_dependencies(&mut moves);
        self.move_simultaneously(&mut moves, branch);
        self.edit.set_branch_arguments(block, 0, &kept);
    }

    fn find_dependencies(&mut self, moves: &mut [Move]) {
        let mut targets = EntityMap::<Value, SmallVec<(usize, Place), 1>>::new();
        for (index, pending) in moves.iter().enumerate() {
            let place = self.storage.place(pending.phi);
            targets.get_or_insert_with(place.root, SmallVec::new).push((index, place));
        }
        for reader in 0..moves.len() {
            let source = self.storage.place(moves[reader].value);
            for (writer, _) in
                targets.get(source.root).into_iter().flatten().filter(|(_, target)| target.overlaps(&source))
            {
                moves[reader].delays.push(*writer);
                moves[*writer].waits_for += 1;
            }
        }
    }

    /// Reads every source before it is overwritten. Where all wait, one source is saved in a temporary.
    fn move_simultaneously(&mut self, moves: &mut [Move], at: Inst) {
        let mut temporaries = Temporaries::default();
        let mut ready: Vec<_> = (0..moves.len()).rev().filter(|&index| moves[index].waits_for == 0).collect();
        let mut unsaved = 0..moves.len();
        loop {
            let next = ready.pop();
            let Some(index) = next.or_else(|| unsaved.find(|&index| !moves[index].delays.is_empty())) else { break };
            let Move { value, phi, saved, .. } = moves[index];
            let held = self.survey.get(value);
            let target = match next {
                Some(_) => self.address(phi, at),
                None => *moves[index].saved.insert(self.temporary(held.ty, at, &mut temporaries)),
            };
            match saved {
                Some(source) => self.move_memory(source, target, Attrs::INIT, at),
                None => self.put(value, target, Attrs::INIT, at),
            }
            self.edit.count(
                &PHI_MOVES,
                (saved.is_some() || (held.origin.is_some() && held.handling == Handling::Owned)).into(),
            );
            for delayed in std::mem::take(&mut moves[index].delays) {
                moves[delayed].waits_for -= 1;
                ready.extend((moves[delayed].waits_for == 0).then_some(delayed));
            }
        }
        self.release(&temporaries, at);
    }

    pub fn lower_switch(&mut self, switch: Inst) {
        let operand = self.edit.operand_use(switch, 0);
        let whole = self.edit.used_value(operand);
        let (ty, address) = (self.survey.get(whole).ty, self.address(whole, switch));
        for (block, argument, case) in forms::switch_results(&self.edit, switch) {
            let start = self.edit.first_inst(block);
            let found_at = case.map_or(address, |case| {
                let payload = self.edit.before(start).payload(ty, address, case);
                self.type_as(payload, argument)
            });
            self.receive(argument, found_at, start);
            self.dropped.push(argument);
        }
        self.edit.clear_stated_forwarding(switch);
        self.edit.set_opcode(switch, Opcode::SwitchEnumAddr);
        self.edit.set_operand_and_type(operand, address);
    }

    /// Lowers a `checked_cast_br` or an `unconditional_checked_cast`.
    pub fn lower_cast(&mut self, inst: Inst) {
        let (cast, value) = (Cast::of(&self.edit, inst).expect("the survey read it"), self.edit.operand(inst, 0));
        let result = self.edit.results(inst).next().or_else(|| forms::edge_result(&self.edit, inst, 0));
        let result = result.expect("the survey saw it");
        let mut temporaries = Temporaries::default();
        let source = self.pass(value, Passing::Consumed, inst, &mut temporaries);
        let target = self.destination(result, inst, &mut temporaries);
        let lowered_source = self.edit.types().text(self.survey.get(value).ty);
        let formal =
            cast.source.map_or_else(|| lowered_source.replace("@thick ", "").replace("@thin ", ""), str::to_owned);
        let sides =
            format!("{formal} in {} to {} in {}", self.edit.typed(source), cast.target, self.edit.typed(target));
        if !self.edit.is_terminator(inst) {
            self.edit.before(inst).emit(format_args!("unconditional_checked_cast_addr {}{sides}", cast.attributes));
            self.receive(result, target, inst);
            self.release(&temporaries, inst);
            self.replaced.push(inst);
            return;
        }
        let (starts, original) = (self.edge_starts(inst), forms::edge_result(&self.edit, inst, 1));
        self.receive(result, target, starts[0]);
        if let Some(original) = original {
            // A trivial opaque source was cast from a copy, which goes away.
            let address = if self.survey.is_opaque(value) { self.address(value, inst) } else { source };
            self.receive(original, address, starts[1]);
        }
        self.dropped.extend(original.into_iter().chain([result]));
        starts.iter().for_each(|&start| self.release(&temporaries, start));
        let [success, failure] = [0, 1].map(|edge| self.edit.block_of(starts[edge]));
        let attributes = cast.attributes;
        self.edit
            .before(inst)
            .emit(format_args!("checked_cast_addr_br {attributes}take_on_success {sides}, {success}, {failure}"));
        self.edit.erase(inst);
    }
}
