//! Whether the module calls a function directly. Only a function whose text names it is parsed to tell, and only once.

use std::sync::{Arc, OnceLock};

use cranelift_entity::EntityRef;
use memchr::memmem;
use rustc_hash::FxHashSet;

use crate::syntax::{FunctionId, Module, Reader};

const REFERENCE: &str = "function_ref @";

pub(super) struct Callers {
    /// For each function, those that have a `function_ref` of it.
    referrers: Vec<Vec<FunctionId>>,
    /// For each function, those that it calls directly.
    callees: Vec<OnceLock<FxHashSet<FunctionId>>>,
}

impl Callers {
    pub fn shared(reader: &Reader<'_>) -> Arc<Self> {
        reader.module().shared(|| Self::new(reader.module()))
    }

    fn new(module: &Module<'_>) -> Self {
        let (mut referrers, finder) = (vec![Vec::new(); module.functions().len()], memmem::Finder::new(REFERENCE));
        for id in module.definitions() {
            let text = module.function_text(id);
            let names = finder
                .find_iter(text.as_bytes())
                .filter_map(|at| text[at + REFERENCE.len()..].split([' ', ':']).next());
            names.filter_map(|name| module.find(name)).for_each(|named| referrers[named.index()].push(id));
        }
        Self { referrers, callees: module.functions().map(|_| OnceLock::new()).collect() }
    }

    pub fn refer_to(&self, callee: FunctionId) -> bool {
        !self.referrers[callee.index()].is_empty()
    }

    pub fn call_directly(&self, reader: &Reader<'_>, callee: FunctionId) -> bool {
        let callees_of =
            |caller: FunctionId| self.callees[caller.index()].get_or_init(|| direct_callees(reader, caller));
        self.referrers[callee.index()].iter().any(|&caller| callees_of(caller).contains(&callee))
    }
}

fn direct_callees(reader: &Reader<'_>, caller: FunctionId) -> FxHashSet<FunctionId> {
    let Ok(f) = reader.parse(caller) else { return FxHashSet::default() };
    let calls = f.insts_unordered().filter(|&inst| f.opcode(inst).is_full_apply());
    let callees = calls.filter_map(|call| reader.module().find(f.direct_callee(call)?)).collect();
    reader.recycle(f);
    callees
}
