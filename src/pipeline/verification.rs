//! Verifies the functions of one module as they stand, in parallel.

use super::contain::contain;
use super::{Status, for_each_definition};
use crate::syntax::{Diagnostic, FunctionId, Module, Reader};
use crate::verify::{Strictness, verify_with};

/// A rule that a function breaks, or the reason why it could not be verified.
#[derive(Clone, Debug)]
pub struct Fault {
    pub function: FunctionId,
    /// [`Status::InvalidInput`] for a broken rule.
    pub status: Status,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Debug, Default)]
pub struct ModuleVerdict {
    /// In file order.
    pub faults: Vec<Fault>,
    /// The functions that were verified, and their values.
    pub functions: usize,
    pub values: usize,
    pub unchecked_values: usize,
}

pub fn verify_module(module: &Module<'_>, strictness: Strictness) -> ModuleVerdict {
    let shares = for_each_definition(module, &|_| {}, |reader, ids| {
        let mut share = ModuleVerdict::default();
        for id in ids {
            if let Err(panic) = contain(|| share.verify(reader, id, strictness)) {
                let offset = module.function(id).range.start;
                share.add_fault(module, id, Status::RolledBack, offset, &format!("the verifier panicked: {panic}"));
            }
        }
        share
    });
    let mut whole = ModuleVerdict::default();
    for share in shares {
        whole.faults.extend(share.faults);
        whole.functions += share.functions;
        whole.values += share.values;
        whole.unchecked_values += share.unchecked_values;
    }
    whole.faults.sort_by_key(|fault| fault.function);
    whole
}

impl ModuleVerdict {
    fn verify(&mut self, reader: &Reader<'_>, id: FunctionId, strictness: Strictness) {
        let module = reader.module();
        let f = match reader.parse(id) {
            Ok(f) => f,
            Err(error) => {
                let status = if error.is_over_limit { Status::OverLimit } else { Status::ParseError };
                return self.add_fault(module, id, status, error.offset, &error.message);
            }
        };
        let verdict = verify_with(&f, strictness);
        for violation in verdict.violations {
            let offset = module.function(id).range.start + f.source_offset(violation.at);
            self.add_fault(module, id, Status::InvalidInput, offset, &violation.message);
        }
        self.functions += 1;
        self.values += f.value_capacity();
        self.unchecked_values += verdict.unchecked_values;
        reader.recycle(f);
    }

    fn add_fault(&mut self, module: &Module<'_>, function: FunctionId, status: Status, offset: usize, message: &str) {
        let message = format!("{message}, in @{}", module.function(function).header.name);
        self.faults.push(Fault { function, status, diagnostic: module.diagnostic(offset, message) });
    }
}
