//! Finds the code after a call that never returns. SILGen goes on there, with cleanups that need not fit.

use cranelift_entity::EntityRef;

use crate::ir::{Function, Inst, Opcode};

pub(super) fn never_returns(f: &Function<'_>, inst: Inst) -> bool {
    let Some(call) = f.call(inst).filter(|_| f.opcode(inst) == Opcode::Apply) else { return false };
    // A failed `try!` calls this, and its type does not say that it traps.
    f.direct_callee(inst) == Some("swift_unexpectedError")
        || call.signature.results.iter().any(|result| f.types().text(result.ty) == "Never")
}

/// For each instruction, whether every path to it goes through such a call.
pub(super) struct Trapped(Vec<bool>);

impl Trapped {
    pub fn of(f: &Function<'_>) -> Self {
        let (mut trapped, mut is_entered) = (vec![true; f.inst_capacity()], vec![false; f.block_capacity()]);
        let mut pending = vec![f.entry()];
        while let Some(block) = pending.pop() {
            let mut runs_through = |inst: Inst| {
                trapped[inst.index()] = false;
                !never_returns(f, inst)
            };
            if !std::mem::replace(&mut is_entered[block.index()], true) && f.insts(block).all(&mut runs_through) {
                pending.extend(f.successors(block));
            }
        }
        Self(trapped)
    }

    pub fn contains(&self, inst: Inst) -> bool {
        self.0[inst.index()]
    }
}
