//! Lowers what crosses a function's boundary: arguments, results, errors and yields.

use smallvec::SmallVec;

use super::forms::{self, becomes_address, has_out_results, is_out};
use super::rewriter::{Rewriter, Temporaries};
use super::storage::Home;
use super::values::Origin;
use crate::ir::{Attrs, Call, Inst, Opcode, Ownership, Value};
use crate::types::Convention;

impl<'a> Rewriter<'_, 'a> {
    pub fn lower_arguments(&mut self) {
        let (entry, signature) = (self.edit.entry(), self.edit.signature());
        let start = self.edit.first_inst(entry);
        let arguments: SmallVec<Value, 8> = self.edit.arguments(entry).into();
        for (index, &argument) in arguments.iter().enumerate() {
            let is_indirect = signature.argument(index, arguments.len()).is_some_and(|p| becomes_address(p.convention));
            if is_indirect && self.survey.held.contains_key(argument) {
                let kept = self.edit.argument_attributes(argument).split_inclusive(' ');
                let attributes: String =
                    kept.filter(|word| !matches!(word.trim_end(), "@owned" | "@guaranteed")).collect();
                self.edit.set_argument(argument, &attributes, self.survey.get(argument).ty.address());
                self.receive(argument, argument, start);
            }
        }
        for &(position, ty) in &self.survey.outputs {
            self.edit.insert_argument(entry, position, "", ty.address());
        }
    }

    pub fn lower_exit(&mut self, exit: Inst) {
        let mut direct = SmallVec::<Value, 4>::new();
        let operands = forms::exit_operands(&self.edit, exit);
        let at = operands.first().map_or(exit, |&(operand, _)| self.edit.user(operand));
        for (operand, position) in operands {
            let value = self.edit.used_value(operand);
            match position {
                Some(position) if self.storage.home(value) == Some(Home::Output(position)) => {}
                Some(position) => self.put(value, self.edit.arguments(self.edit.entry())[position], Attrs::INIT, at),
                None => direct.push(value),
            }
        }
        self.replaced.extend((at != exit).then_some(at));
        let mut build = self.edit.before(exit);
        if build.opcode(exit) == Opcode::Throw {
            build.emit(format_args!("throw_addr"));
        } else {
            let returned = match direct[..] {
                [only] => only,
                _ => build.emit_value(format_args!("tuple ({})", build.typed_list(&direct))),
            };
            build.unary(Opcode::Return, Attrs::empty(), returned);
        }
        self.edit.erase(exit);
    }

    /// Lowers a call, a `yield` or a builtin.
    pub fn lower_call(&mut self, inst: Inst) {
        let opcode = self.edit.opcode(inst);
        let mut temporaries = Temporaries::default();
        temporaries.outlast_it = opcode == Opcode::BeginApply || self.edit.has_attr(inst, Attrs::ON_STACK);
        for operand in self.edit.operand_uses(inst) {
            let value = self.edit.used_value(operand);
            if let Some(passing) = forms::passing(&self.edit, operand).filter(|_| self.survey.held.contains_key(value))
            {
                let address = self.pass(value, passing, inst, &mut temporaries);
                if opcode.is_apply() {
                    self.edit.set_operand(operand, address);
                } else {
                    self.edit.set_operand_and_type(operand, address);
                }
            }
        }
        let after = self.edit.next(inst).map_or_else(|| self.edge_starts(inst), |next| [next].into_iter().collect());
        match self.edit.call(inst) {
            Some(call) if opcode == Opcode::BeginApply => self.receive_yields(call, after[0]),
            Some(call) if opcode.is_full_apply() && call.signature.indirect_outputs().any(is_out) => {
                self.pass_outputs(call, &after, &mut temporaries);
            }
            _ => {}
        }
        after.into_iter().for_each(|next| self.release(&temporaries, next));
    }

    fn receive_yields(&mut self, call: Call<'a>, at: Inst) {
        for (value, yielded) in self.edit.results(call.inst).zip(call.signature.yields) {
            if becomes_address(yielded.convention) && self.survey.held.contains_key(value) {
                self.edit.set_result_type(value, self.survey.get(value).ty.address());
                self.receive(value, value, at);
                if self.survey.origin(value) == Some(Origin::Fresh) {
                    let target = self.address(value, at);
                    self.move_memory(value, target, Attrs::INIT, at);
                }
            }
        }
    }

    /// Gives a call an address for each indirect result and error. `after` is where it goes on.
    fn pass_outputs(&mut self, call: Call<'a>, after: &[Inst], temporaries: &mut Temporaries) {
        let (inst, signature) = (call.inst, call.signature);
        let returned = forms::returned_value(&self.edit, inst).expect("the survey saw it");
        let destructure = forms::sole_destructure(&self.edit, returned)
            .filter(|_| signature.results.len() > 1 && has_out_results(signature));
        let results: SmallVec<Value, 4> =
            destructure.map_or_else(|| [returned].into_iter().collect(), |inst| self.edit.results(inst).collect());
        let (mut addresses, mut received, mut direct) = (Vec::new(), Vec::new(), SmallVec::<Value, 4>::new());
        for (&value, result) in results.iter().zip(signature.results) {
            if is_out(result) {
                addresses.push(self.destination(value, inst, temporaries));
                received.push((value, addresses[addresses.len() - 1], after[0]));
            } else {
                direct.push(value);
            }
        }
        if let Some(error) = signature.error.filter(is_out) {
            match after.get(1).and_then(|&edge| Some((forms::edge_result(&self.edit, inst, 1)?, edge))) {
                Some((thrown, edge)) => {
                    addresses.push(self.destination(thrown, inst, temporaries));
                    received.push((thrown, addresses[addresses.len() - 1], edge));
                    self.dropped.push(thrown);
                }
                None => addresses.push(self.temporary(self.edit.substituted(call, error.ty), inst, temporaries)),
            }
        }
        // Only a trivial result may go unused. If its type does not show that, its memory is seen to be emptied.
        let seems_to_leak = |&&(value, _, at): &&(Value, Value, Inst)| {
            !self.edit.is_used(value)
                && self.survey.is_opaque(value)
                && self.edit.is_value_trivial(value).is_unknown()
                && !self.edit.is_dead_end(self.edit.block_of(at))
        };
        let unused: SmallVec<_, 1> = received.iter().filter(seems_to_leak).copied().collect();
        let lowered = self.call_with_outputs(inst, &addresses);
        if has_out_results(signature) {
            self.replace_direct_results(call, lowered, returned, &direct, after[0]);
        } else if self.edit.opcode(lowered) == Opcode::Apply {
            self.substitute(returned, self.edit.result(lowered));
        }
        received.into_iter().for_each(|(value, address, at)| self.receive(value, address, at));
        unused.into_iter().for_each(|(_, address, at)| _ = self.edit.before(at).destroy_addr(address));
        self.replaced.extend(destructure);
    }

    /// Replaces `call` by one whose arguments start with `outputs`.
    fn call_with_outputs(&mut self, call: Inst, outputs: &[Value]) -> Inst {
        let mut text = String::new();
        let callee_end = std::cell::Cell::new(0);
        self.edit.fill_holes(
            call,
            self.edit.body_text(call),
            &mut text,
            |out, operand| {
                *out += &self.edit.used_value(operand).to_string();
                if self.edit.operand_index(operand) == 0 {
                    callee_end.set(out.len() + self.edit.substitution_text(call).len());
                }
            },
            |out, block| *out += &block.to_string(),
        );
        let open = callee_end.get() + text[callee_end.get()..].find('(').expect("a call has an argument list");
        let names: Vec<_> = outputs.iter().map(Value::to_string).collect();
        let separator = if self.edit.operands(call).len() > 1 { ", " } else { "" };
        text.insert_str(open + 1, &(names.join(", ") + separator));
        let lowered = self.edit.before(call).emit(format_args!("{text}"));
        if self.edit.is_terminator(call) {
            self.edit.erase(call);
        } else {
            self.replaced.push(call);
        }
        lowered
    }

    /// Takes the `direct` parts of the old tuple or result `returned` from the `lowered` call.
    fn replace_direct_results(&mut self, call: Call<'a>, lowered: Inst, returned: Value, direct: &[Value], at: Inst) {
        let types: Option<SmallVec<_, 4>> = direct.iter().map(|&value| self.edit.spellable_type(value)).collect();
        let ty = types.map(|types| self.edit.types().tuple(&types));
        let new = if self.edit.opcode(lowered) == Opcode::TryApply {
            let is_owned = call.signature.results.iter().any(|result| result.convention == Convention::Owned);
            let (block, ty) = (self.edit.def_block(returned), ty.expect("a block argument states its type"));
            self.dropped.push(returned);
            self.edit.add_argument(block, if is_owned { Ownership::Owned } else { Ownership::None }, ty)
        } else {
            let new = self.edit.result(lowered);
            ty.into_iter().for_each(|ty| self.edit.set_result_type(new, ty));
            new
        };
        match *direct {
            [] => {}
            [only] => self.substitute(only, new),
            _ => {
                let mut build = self.edit.before(at);
                let parts = build.emit_many(direct.len(), format_args!("destructure_tuple {}", build.typed(new)));
                direct.iter().zip(self.edit.results(parts)).for_each(|(&old, new)| self.substitute(old, new));
            }
        }
    }
}
