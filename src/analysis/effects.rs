//! What a call may do, worked out bottom-up from the bodies, effects lines and attributes in a dump.
//!
//! A function is parsed for this at most once, and only if a pass asks about one of its callers.
//! Summaries describe the module as it was read, so they do not depend on the order of work.
//!
//! Swift attributes an access to a class instance to the argument that it was reached from. Here
//! that counts as a global effect; only memory passed by address has effects of its own.

use std::cell::OnceCell;
use std::ops::{BitOr, BitOrAssign};
use std::sync::{Arc, OnceLock};

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::access_path::BaseKind;
use crate::ir::{EntitySet, Function, Header, Inst, Linkage, MemoryUse, Opcode, Use, Value};
use crate::syntax::{FunctionId, Reader};
use crate::types::Truth::{self, No, Unknown, Yes};
use crate::types::lex;

/// What an instruction may do. `Yes` means that it may; `Unknown`, that it must be assumed to,
/// only because the dump does not reveal a callee. Only `No` licenses a rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: Truth,
    pub writes: Truth,
    /// It may release a reference, or look at a reference count.
    pub releases: Truth,
    /// It is a deinit barrier.
    pub barrier: Truth,
}

impl Effects {
    pub const NONE: Self = Self::all(No);
    pub const WORST: Self = Self::all(Yes);
    pub const READ: Self = Self { reads: Yes, ..Self::NONE };
    pub const WRITE: Self = Self { writes: Yes, ..Self::NONE };
    pub const READ_WRITE: Self = Self { reads: Yes, ..Self::WRITE };

    const fn all(truth: Truth) -> Self {
        Self { reads: truth, writes: truth, releases: truth, barrier: truth }
    }

    fn zip(self, other: Self, combine: fn(Truth, Truth) -> Truth) -> Self {
        Self {
            reads: combine(self.reads, other.reads),
            writes: combine(self.writes, other.writes),
            releases: combine(self.releases, other.releases),
            barrier: combine(self.barrier, other.barrier),
        }
    }

    /// Those of these effects that `limit` has too.
    pub fn within(self, limit: Self) -> Self {
        self.zip(limit, Truth::and)
    }

    pub fn reads_or_writes(self) -> Truth {
        self.reads.or(self.writes)
    }
}

impl BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.zip(other, Truth::or)
    }
}

impl BitOrAssign for Effects {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl From<MemoryUse> for Effects {
    fn from(kind: MemoryUse) -> Self {
        Self { reads: kind.may_read().into(), writes: kind.may_write().into(), ..Self::NONE }
    }
}

/// What calling one function may do.
#[derive(Clone, Debug)]
struct Summary {
    global: Effects,
    /// On the memory at each address argument. Those past the end may have any effect.
    arguments: SmallVec<Effects, 4>,
    /// It may reach a cycle of calls. Callers inherit this, so it does not matter where a search enters.
    is_recursive: bool,
}

impl Summary {
    fn with_any_arguments(global: Effects) -> Self {
        Self { global, arguments: SmallVec::new(), is_recursive: false }
    }

    fn argument(&self, index: usize) -> Effects {
        self.arguments.get(index).copied().unwrap_or(Effects::READ_WRITE)
    }

    fn add(&mut self, target: Target, effects: Effects) {
        match target {
            Target::Argument(index) => self.arguments[index] |= effects,
            Target::Global => self.global |= effects,
        }
    }
}

/// Whose memory an address is, if a caller can see it.
#[derive(Clone, Copy, Debug)]
enum Target {
    Argument(usize),
    Global,
}

/// A call of a function of the module.
struct Edge {
    callee: FunctionId,
    /// For each address that it passes, but for stack slots: its position, its memory, and what its convention allows.
    addresses: SmallVec<(usize, Target, Effects), 2>,
}

/// One function's effects, without those of its callees.
struct Body {
    own: Summary,
    edges: Vec<Edge>,
}

#[derive(Default)]
struct Entry {
    body: OnceLock<Box<Body>>,
    summary: OnceLock<Box<Summary>>,
}

struct Table(Vec<Entry>);

/// Answers what instructions may do, calls included. Making one costs nothing.
pub struct Callees<'c, 'a> {
    reader: &'c Reader<'a>,
    table: OnceCell<Arc<Table>>,
}

impl<'c, 'a> Callees<'c, 'a> {
    pub fn new(reader: &'c Reader<'a>) -> Self {
        Self { reader, table: OnceCell::new() }
    }

    pub fn reader(&self) -> &'c Reader<'a> {
        self.reader
    }

    /// What `inst` may do to memory that none of its operands is the address of.
    pub fn hidden_effects(&self, f: &Function<'a>, inst: Inst) -> Effects {
        let Some(call) = f.call_run_by(inst) else { return f.own_hidden_effects(inst) };
        match self.callee(f, call) {
            Ok(callee) => self.summary(callee).global,
            Err(assumed) => assumed,
        }
    }

    /// What the user of `operand`, an address, may do to the memory there.
    pub fn operand_effects(&self, f: &Function<'a>, operand: Use) -> Effects {
        let (user, allowed) = (f.user(operand), f.address_effects(operand));
        let is_inout = f.opcode(user).is_full_apply() && f.memory_use(operand) == MemoryUse::Modify;
        match is_inout.then(|| self.callee(f, user)) {
            Some(Ok(callee)) => allowed.within(self.summary(callee).argument(f.operand_index(operand) - 1)),
            _ => allowed,
        }
    }

    /// The function that `call` calls, or else the effects to assume.
    fn callee(&self, f: &Function<'a>, call: Inst) -> Result<FunctionId, Effects> {
        let name = f.referenced_function(call).ok_or(Effects::WORST)?;
        self.reader.module().find(name).ok_or(Effects::all(Unknown))
    }

    fn entry(&self, id: FunctionId) -> &Entry {
        let module = self.reader.module();
        let make = || Table(module.functions().map(|_| Entry::default()).collect());
        &self.table.get_or_init(|| module.shared(make)).0[id.index()]
    }

    fn summary(&self, root: FunctionId) -> &Summary {
        let (mut path, mut on_path) = (SmallVec::<(FunctionId, usize), 8>::new(), EntitySet::new());
        loop {
            if let Some(summary) = self.entry(root).summary.get() {
                return summary;
            }
            let (id, next_edge) = path.pop().unwrap_or((root, 0));
            on_path.insert(id);
            let body = self.entry(id).body.get_or_init(|| Box::new(self.read_body(id)));
            match body.edges.get(next_edge) {
                Some(&Edge { callee, .. }) => {
                    path.push((id, next_edge + 1));
                    if self.entry(callee).summary.get().is_none() && !on_path.contains(callee) {
                        path.push((callee, 0));
                    }
                }
                None => drop(self.entry(id).summary.get_or_init(|| Box::new(self.combine(id, body)))),
            }
        }
    }

    /// A callee that has no summary yet is waiting for this one, so the two are in a cycle.
    fn combine(&self, id: FunctionId, body: &Body) -> Summary {
        let limit = declared_limit(self.reader.module().function(id).header);
        let mut summary = body.own.clone();
        for edge in &body.edges {
            let Some(callee) = self.entry(edge.callee).summary.get().filter(|callee| !callee.is_recursive) else {
                return Summary { is_recursive: true, ..Summary::with_any_arguments(limit) };
            };
            summary.global |= callee.global;
            for &(index, target, allowed) in &edge.addresses {
                summary.add(target, callee.argument(index).within(allowed));
            }
        }
        Summary { global: summary.global.within(limit), ..summary }
    }

    fn read_body(&self, id: FunctionId) -> Body {
        let module = self.reader.module();
        let item = module.function(id);
        let leaf = |own| Body { own, edges: Vec::new() };
        // A library may change a function whose body it has published.
        if !item.is_definition || item.header.linkage() == Linkage::External {
            let stated = stated_summary(&module.text()[item.body.clone()]);
            return leaf(stated.unwrap_or_else(|| Summary::with_any_arguments(Effects::all(Unknown))));
        }
        let Ok(f) = self.reader.parse(id) else { return leaf(Summary::with_any_arguments(Effects::all(Unknown))) };
        let body = self.collect(&f);
        self.reader.recycle(f);
        body
    }

    fn collect(&self, f: &Function<'a>) -> Body {
        let arguments = f.arguments(f.entry()).iter().map(|_| Effects::NONE).collect();
        let (mut own, mut edges) = (Summary { global: Effects::NONE, arguments, is_recursive: false }, Vec::new());
        let target = |address: Value| match f.access_base(address) {
            base if base.kind == BaseKind::Stack => None,
            base if f.is_function_argument(base.address) => Some(Target::Argument(f.def_index(base.address))),
            _ => Some(Target::Global),
        };
        let has_address_arguments = f.arguments(f.entry()).iter().any(|&argument| f.is_address(argument));
        for inst in f.insts_unordered() {
            let addresses = f.address_operands(inst).filter_map(|operand| {
                let (index, target) = (f.operand_index(operand).saturating_sub(1), target(f.used_value(operand))?);
                Some((index, target, f.address_effects(operand)))
            });
            if own.global == Effects::WORST {
                if !has_address_arguments {
                    break;
                }
                addresses.for_each(|(_, target, effects)| own.add(target, effects));
                continue;
            }
            if !own.global.barrier.is_yes() && f.accesses_pointer_or_global(inst) {
                own.global.barrier = Yes;
            }
            match f.opcode(inst).is_full_apply().then(|| self.callee(f, inst)) {
                Some(Ok(callee)) => {
                    edges.push(Edge { callee, addresses: addresses.collect() });
                    continue;
                }
                Some(Err(assumed)) => own.global |= assumed,
                // The caller accounts for what it runs at a `yield`, and a `begin_apply` for its whole coroutine.
                None if matches!(f.opcode(inst), Opcode::Yield | Opcode::EndApply | Opcode::AbortApply) => {}
                None => {
                    let effects = f.own_hidden_effects(inst);
                    // A release may run a deinit, which may be a barrier.
                    own.global |=
                        if effects.releases.is_yes() && effects.writes.is_yes() { Effects::WORST } else { effects };
                }
            }
            addresses.for_each(|(_, target, effects)| own.add(target, effects));
        }
        if own.global == Effects::WORST {
            // Callees can add little now, so they are not worth parsing.
            let passed = edges.drain(..).flat_map(|edge| edge.addresses);
            passed.for_each(|(_, target, allowed)| own.add(target, allowed));
        }
        Body { own, edges }
    }
}

/// The most that a function's attributes let it do to memory that it is not passed.
fn declared_limit(header: Header<'_>) -> Effects {
    let never_returns = || header.semantics().any(|name| name == "programtermination_point");
    match () {
        _ if header.has_attribute("readnone") => Effects { barrier: Yes, ..Effects::NONE },
        _ if header.has_attribute("readonly") || never_returns() => Effects { barrier: Yes, ..Effects::READ },
        _ if header.has_attribute("releasenone") => Effects { releases: No, ..Effects::WORST },
        _ => Effects::WORST,
    }
}

/// What the effects lines at the start of `body` say. Without a `[global: …]` they say nothing of memory.
fn stated_summary(body: &str) -> Option<Summary> {
    let mut summary = Summary::with_any_arguments(Effects::NONE);
    let lines = body.lines().map(str::trim_ascii).filter(|line| !line.is_empty());
    for line in lines.map_while(|line| line.strip_prefix('[')) {
        let (subject, effects) = line.split_once(']')?.0.split_once(':')?;
        let argument = subject.strip_prefix('%').and_then(|index| index.parse::<u8>().ok()).map(usize::from);
        for effect in effects.split(',').map(str::trim_ascii) {
            let stated = match lex::first_word(effect) {
                "read" => Effects::READ,
                "write" => Effects::WRITE,
                "destroy" => Effects { releases: Yes, ..Effects::NONE },
                "deinit_barrier" => Effects { barrier: Yes, ..Effects::NONE },
                _ => continue,
            };
            let path = &effect[lex::first_word(effect).len()..];
            let leaves_argument = path.split(['.', ' ']).any(|step| step.starts_with(['c', '*']));
            if argument.is_none() || leaves_argument || stated.releases.is_yes() {
                summary.global |= stated;
            }
            if let Some(index) = argument {
                summary.arguments.resize(summary.arguments.len().max(index + 1), Effects::NONE);
                summary.arguments[index] |= stated;
            }
        }
        if subject == "global" {
            return Some(summary);
        }
    }
    None
}
