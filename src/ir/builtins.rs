//! What `builtin` instructions do, by name.

use super::{Function, Inst, Opcode, OperandOwnership, Ownership};
use crate::types::lex;

/// How far a builtin's effects reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltinEffect {
    /// It computes its result from its operands and nothing else.
    Pure,
    /// It may stop the program or steer the optimizer, and touches no memory.
    NoMemory,
    /// It may read, write, release and synchronize.
    Any,
}

/// A builtin's name without the types that it is overloaded for: `cmp` for `cmp_eq_Int64`.
fn family(name: &str) -> &str {
    let name = name.strip_prefix("int_").or_else(|| name.strip_prefix("generic_")).unwrap_or(name);
    lex::split_at_byte(name, b'_').map_or(name, |(family, _)| family)
}

impl Function<'_> {
    pub fn builtin_effect(&self, inst: Inst) -> BuiltinEffect {
        match family(self.builtin_name(inst)) {
            "add"
            | "sub"
            | "mul"
            | "sdiv"
            | "udiv"
            | "srem"
            | "urem"
            | "and"
            | "or"
            | "xor"
            | "shl"
            | "ashr"
            | "lshr"
            | "cmp"
            | "fadd"
            | "fsub"
            | "fmul"
            | "fdiv"
            | "frem"
            | "fneg"
            | "fcmp"
            | "sadd"
            | "ssub"
            | "smul"
            | "uadd"
            | "usub"
            | "umul"
            | "trunc"
            | "truncOrBitCast"
            | "zext"
            | "zextOrBitCast"
            | "sext"
            | "sextOrBitCast"
            | "bitcast"
            | "fpext"
            | "fptrunc"
            | "fptosi"
            | "fptoui"
            | "sitofp"
            | "uitofp"
            | "itofp"
            | "ptrtoint"
            | "inttoptr"
            | "s"
            | "u"
            | "extractelement"
            | "insertelement"
            | "shufflevector"
            | "select"
            | "sizeof"
            | "strideof"
            | "alignof"
            | "ispod"
            | "isConcrete"
            | "isbitwisetakable"
            | "is"
            | "isOptional"
            | "canBeClass"
            | "assert"
            | "assumeNonNegative"
            | "assumeAlignment"
            | "stringObjectOr"
            | "isNegative"
            | "bitWidth"
            | "wordAtIndex"
            | "expect"
            | "ctlz"
            | "cttz"
            | "ctpop"
            | "bswap"
            | "bitreverse"
            | "fabs"
            | "sqrt"
            | "fma"
            | "floor"
            | "ceil"
            | "rint"
            | "round"
            | "nearbyint"
            | "copysign"
            | "fshl"
            | "fshr"
            | "globalStringTablePointer"
            | "COWBufferForReading"
            | "valueToBridgeObject" => BuiltinEffect::Pure,
            "zeroInitializer" if self.operand_uses(inst).len() == 0 => BuiltinEffect::Pure,
            "condfail"
            | "conditionallyUnreachable"
            | "unreachable"
            | "onFastPath"
            | "staticReport"
            | "assume"
            | "poundAssert" => BuiltinEffect::NoMemory,
            _ => BuiltinEffect::Any,
        }
    }

    /// The ownership of a builtin's result, if that is not trivial.
    pub(super) fn builtin_result_ownership(&self, inst: Inst) -> Ownership {
        let is_projection = |user| self.opcode(user) == Opcode::RefElementAddr;
        match family(self.builtin_name(inst)) {
            "getCurrentAsyncTask" => Ownership::None,
            // Later releases make it owned, and borrow it first.
            "initializeDistributedRemoteActor" if self.users(self.result(inst)).any(is_projection) => Ownership::None,
            "atomicload" | "cmpxchg" => Ownership::Unowned,
            _ => Ownership::Owned,
        }
    }

    /// What a builtin does with its operand number `index`, which is not trivial.
    pub(super) fn builtin_operand_ownership(&self, inst: Inst, index: usize) -> OperandOwnership {
        let is_last = index + 1 == self.operand_uses(inst).len();
        match self.builtin_name(inst) {
            "COWBufferForReading" => OperandOwnership::ForwardingConsume,
            // The task takes over its preferred executor.
            "createAsyncTask" if index == 4 => OperandOwnership::DestroyingConsume,
            "resumeThrowingContinuationThrowing"
            | "resumeThrowingContinuationReturning"
            | "resumeNonThrowingContinuationReturning"
            | "addTaskLocalValue"
            | "taskLocalValuePush"
            | "createAsyncTask"
                if is_last =>
            {
                OperandOwnership::DestroyingConsume
            }
            "willThrow"
            | "unexpectedError"
            | "errorInMain"
            | "initializeDefaultActor"
            | "destroyDefaultActor"
            | "globalStringTablePointer"
            | "endAsyncLetLifetime" => OperandOwnership::Instantaneous,
            _ => OperandOwnership::PointerEscape,
        }
    }
}
