//! The definitions that are yet to be rewritten, by the kind of rewrite that each needs.

use cranelift_entity::EntityRef;

use super::forwards::is_rewritable_forward;
use crate::ir::{EntitySet, Function, Inst, Opcode, Ownership, Value, Worklist};
use crate::transform::owned_lifetime::copied_root;

/// A stack that holds each entity at most once at a time.
struct Pending<K> {
    stack: Vec<K>,
    members: EntitySet<K>,
}

impl<K: EntityRef> Pending<K> {
    fn new() -> Self {
        Self { stack: Vec::new(), members: EntitySet::new() }
    }

    fn push(&mut self, key: K) -> bool {
        let is_new = self.members.insert(key);
        self.stack.extend(is_new.then_some(key));
        is_new
    }

    fn pop(&mut self, exists: impl Fn(K) -> bool) -> Option<K> {
        let key = std::iter::from_fn(|| self.stack.pop()).find(|&key| exists(key))?;
        self.members.remove(key);
        Some(key)
    }
}

pub(super) struct Definitions {
    pub rewrites_borrows: bool,
    owned: Pending<Value>,
    /// Guaranteed arguments and, if borrows are rewritten, `begin_borrow`s.
    guaranteed: Pending<Value>,
    /// Owned forwarding instructions to sink, each pushed after the one that feeds it.
    forwards: Pending<Inst>,
}

fn exists(f: &Function<'_>, value: Value) -> bool {
    f.def_inst(value).is_none_or(|def| !f.is_erased(def))
}

impl Definitions {
    pub fn new(rewrites_borrows: bool) -> Self {
        Self { rewrites_borrows, owned: Pending::new(), guaranteed: Pending::new(), forwards: Pending::new() }
    }

    /// Queues the definition whose extended lifetime `value` is a part of.
    pub fn add(&mut self, f: &Function<'_>, member: Value) {
        let mut value = member;
        while f.ownership(value) == Ownership::Owned {
            let root = copied_root(f, value);
            let scope = f.defined_by(root, Opcode::CopyValue).and_then(|copy| self.scope_of(f, f.operand(copy, 0)));
            if let Some(scope) = scope {
                self.guaranteed.push(scope);
                return;
            }
            match f.def_inst(root).filter(|&def| self.rewrites_borrows && is_rewritable_forward(f, def)) {
                Some(forward) if f.ownership(f.operand(forward, 0)) == Ownership::Owned => {
                    value = f.operand(forward, 0)
                }
                _ => return self.add_root(f, root, member),
            }
        }
    }

    fn add_root(&mut self, f: &Function<'_>, root: Value, member: Value) {
        // Of a root that is queued already, only the forwards below `member` can be new.
        let start = if self.owned.push(root) { root } else { member };
        let mut values: Worklist<Value> = self.rewrites_borrows.then_some(start).into_iter().collect();
        while let Some(value) = values.pop() {
            for user in f.users(value) {
                if f.opcode(user) == Opcode::CopyValue || (is_rewritable_forward(f, user) && self.forwards.push(user)) {
                    values.extend(f.results(user));
                }
            }
        }
    }

    /// The argument or borrow that guarantees `value`, if copies of it are rewritten.
    fn scope_of(&self, f: &Function<'_>, mut value: Value) -> Option<Value> {
        while f.ownership(value) == Ownership::Guaranteed {
            if f.is_function_argument(value) || f.defined_by(value, Opcode::BeginBorrow).is_some() {
                return (self.rewrites_borrows || f.is_function_argument(value)).then_some(value);
            }
            value = f.operand(f.def_inst(value).filter(|&def| is_rewritable_forward(f, def))?, 0);
        }
        None
    }

    pub fn add_forward(&mut self, forward: Inst) {
        self.forwards.push(forward);
    }

    pub fn owned(&self) -> &[Value] {
        &self.owned.stack
    }

    pub fn next_owned(&mut self, f: &Function<'_>) -> Option<Value> {
        self.owned.pop(|value| exists(f, value))
    }

    pub fn next_guaranteed(&mut self, f: &Function<'_>) -> Option<Value> {
        self.guaranteed.pop(|value| exists(f, value))
    }

    pub fn next_forward(&mut self, f: &Function<'_>) -> Option<Inst> {
        self.forwards.pop(|forward| !f.is_erased(forward))
    }
}
