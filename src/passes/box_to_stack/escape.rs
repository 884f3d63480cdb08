//! Whether a box, or a closure that captures one, escapes from the callees that receive it.
//!
//! The arguments of the module's functions form a graph, with an edge where one is passed on as
//! another. An argument's verdict joins those of all that it reaches. Both are worked out on demand
//! and kept, from the file's text alone, so any worker may find them first.

use std::sync::{Arc, OnceLock};

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::rewrite::{PromoteArguments, parameter_contents};
use super::uses::{Holder, Passing, Uses};
use super::{Bail, Contents};
use crate::ir::{Attrs, Function, Header, Opcode, Value};
use crate::passes::CloneRequests;
use crate::syntax::{FunctionId, Reader};
use crate::transform::specialization::may_refer_to_clone;
use crate::types::Shape;
use crate::verify::verify;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Verdict {
    pub obstacle: Option<Bail>,
    /// The lifetime attributes that callees give the box.
    pub flags: Attrs,
}

impl Verdict {
    fn refused(why: Bail) -> Self {
        Self { obstacle: Some(why), ..Self::default() }
    }

    fn join(self, other: Self) -> Self {
        Self { obstacle: self.obstacle.into_iter().chain(other.obstacle).min(), flags: self.flags | other.flags }
    }
}

/// Where a value is passed to.
#[derive(Clone, Copy)]
struct Target {
    callee: FunctionId,
    /// Counted from the last argument, as a `partial_apply` binds them.
    position: usize,
    holder: Holder,
}

/// What a function does with one argument that is a box or a closure.
struct Argument {
    holder: Holder,
    /// Leaves out what `passed_to` do.
    own_verdict: Verdict,
    passed_to: Vec<Target>,
    verdict: OnceLock<Verdict>,
}

/// A function's arguments, last first. `None` if it is unreadable.
type Summary = Option<Vec<Option<Argument>>>;

struct Summaries(Vec<OnceLock<Summary>>);

pub(super) struct Callees<'r, 'a> {
    reader: &'r Reader<'a>,
    summaries: Arc<Summaries>,
}

impl<'r, 'a> Callees<'r, 'a> {
    pub fn new(reader: &'r Reader<'a>) -> Self {
        let module = reader.module();
        Self { reader, summaries: module.shared(|| Summaries(module.functions().map(|_| OnceLock::new()).collect())) }
    }

    /// What becomes of an argument of a call in `f`, which has requested `clones`.
    pub fn verdict(&self, f: &Function<'a>, clones: &CloneRequests, passing: &Passing) -> Verdict {
        match self.target(f, clones, passing).and_then(|target| self.argument(target)) {
            Ok(argument) => argument.verdict.get().copied().unwrap_or_else(|| self.solve(argument)),
            Err(why) => Verdict::refused(why),
        }
    }

    fn target(&self, f: &Function<'a>, clones: &CloneRequests, passing: &Passing) -> Result<Target, Bail> {
        let (module, call) = (self.reader.module(), f.user(passing.operand));
        let name = f.direct_callee(call).ok_or(Bail::UnknownCallee)?;
        // A clone treats the arguments that it has kept as its original does.
        let callee = clones.find::<PromoteArguments>(name).map(|(original, _)| original).or_else(|| module.find(name));
        let callee = callee.filter(|&id| module.function(id).is_definition).ok_or(Bail::CalleeWithoutBody)?;
        may_specialize(f.header(), module.function(callee).header, f.opcode(call))?;
        if passing.holder == Holder::Box {
            let parameter = f.parameter_of(passing.operand);
            parameter.and_then(|parameter| parameter_contents(f.types(), parameter)).ok_or(Bail::UnknownLayout)?;
        }
        let position = f.operand_uses(call).len() - 1 - f.operand_index(passing.operand);
        Ok(Target { callee, position, holder: passing.holder })
    }

    fn argument(&self, target: Target) -> Result<&Argument, Bail> {
        let summary = self.summaries.0[target.callee.index()].get_or_init(|| self.summarize(target.callee));
        let argument = summary.as_ref().ok_or(Bail::CalleeWithoutBody)?.get(target.position).and_then(Option::as_ref);
        argument.filter(|argument| argument.holder == target.holder).ok_or(target.holder.escapes())
    }

    fn summarize(&self, id: FunctionId) -> Summary {
        let f = self.reader.parse(id).ok()?;
        let arguments = f.arguments(f.entry()).iter().rev();
        let is_valid = verify(&f).violations.is_empty();
        let summary = is_valid.then(|| arguments.map(|&argument| self.summarize_argument(&f, argument)).collect());
        self.reader.recycle(f);
        summary
    }

    fn summarize_argument(&self, f: &Function<'a>, value: Value) -> Option<Argument> {
        let ty = f.value_type(value).filter(|ty| !ty.is_address())?;
        let holder = match f.types().shape(ty) {
            Shape::Box(_) => Holder::Box,
            Shape::Function(_) | Shape::FormalFunction => Holder::Closure,
            _ => return None,
        };
        let can_be_rewritten = || {
            let contents = f.own_parameter(value).and_then(|parameter| parameter_contents(f.types(), parameter));
            contents.and(Contents::of(f.types(), ty)).is_some()
        };
        let follow = || {
            let uses = Uses::of_argument(f, value, holder)?;
            let targets = uses.passings.iter().map(|passing| self.target(f, &CloneRequests::default(), passing));
            let passed_to = targets.collect::<Result<_, _>>()?;
            if holder == Holder::Box && !can_be_rewritten() {
                return Err(Bail::UnknownLayout);
            }
            Ok((Verdict { obstacle: uses.dependence.map(|_| Bail::MarkDependence), flags: uses.flags }, passed_to))
        };
        let (own_verdict, passed_to) = follow().unwrap_or_else(|why| (Verdict::refused(why), Vec::new()));
        Some(Argument { holder, own_verdict, passed_to, verdict: OnceLock::new() })
    }

    /// Gives a verdict to `root` and to every argument without one that it reaches.
    fn solve(&self, root: &Argument) -> Verdict {
        struct Node<'s> {
            argument: &'s Argument,
            verdict: Verdict,
            passed_from: Vec<usize>,
        }
        let node = |argument| Node { argument, verdict: Verdict::default(), passed_from: Vec::new() };
        let mut nodes = vec![node(root)];
        let mut indices = FxHashMap::from_iter([(std::ptr::from_ref(root), 0)]);
        let mut changes = Vec::new();
        let mut from = 0;
        while let Some(&Node { argument, .. }) = nodes.get(from) {
            changes.push((from, argument.own_verdict));
            for &target in &argument.passed_to {
                match self.argument(target).map(|next| (next, next.verdict.get())) {
                    Err(why) => changes.push((from, Verdict::refused(why))),
                    Ok((_, Some(&known))) => changes.push((from, known)),
                    Ok((next, None)) => {
                        let index = *indices.entry(std::ptr::from_ref(next)).or_insert(nodes.len());
                        nodes.extend((index == nodes.len()).then(|| node(next)));
                        nodes[index].passed_from.push(from);
                    }
                }
            }
            from += 1;
        }
        // A verdict can change only once for each reason and flag.
        while let Some((index, verdict)) = changes.pop() {
            let Node { verdict: known, passed_from, .. } = &mut nodes[index];
            let joined = known.join(verdict);
            if std::mem::replace(known, joined) != joined {
                changes.extend(passed_from.iter().map(|&from| (from, joined)));
            }
        }
        for Node { argument, verdict, .. } in &nodes {
            argument.verdict.get_or_init(|| *verdict);
        }
        nodes[0].verdict
    }
}

fn may_specialize(caller: Header<'_>, callee: Header<'_>, call: Opcode) -> Result<(), Bail> {
    if !may_refer_to_clone(caller, callee) {
        Err(Bail::SerializationMismatch)
    } else if call.is_full_apply() && callee.has_attribute("Onone") {
        Err(Bail::CalleeUnoptimized)
    } else if call.is_full_apply()
        && ["always_inline", "heuristic_always_inline"].iter().any(|name| callee.has_attribute(name))
    {
        Err(Bail::CalleeAlwaysInlined)
    } else {
        Ok(())
    }
}
