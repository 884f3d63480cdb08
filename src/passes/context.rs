//! What a pass works through: it reads freely, and gets an editor only from the subpass gate.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::counters::Counter;
use super::{CloneRequest, CloneRequests, Options, Reason, ReasonInfo};
use crate::ir::{Editor, Function, Inst, Opcode};
use crate::syntax::Reader;

/// Why planning gave up on a candidate, and at which instruction.
#[derive(Clone, Copy, Debug)]
pub struct Refusal<B> {
    pub why: B,
    pub at: Inst,
}

/// One declined candidate.
#[derive(Clone, Debug)]
pub struct Bailout {
    pub reason: &'static ReasonInfo,
    /// The instruction that blocked it.
    pub at: Inst,
    pub opcode: Opcode,
    /// See [`Function::source_offset`].
    pub source_offset: u32,
}

/// What one pass did to one function.
#[derive(Clone, Debug, Default)]
pub struct PassRecord {
    pub applied: u32,
    /// Candidates that it would have rewritten but for `--limit`.
    pub limited: u32,
    pub bailouts: Vec<Bailout>,
    pub counters: SmallVec<(&'static Counter, i64), 2>,
}

impl PassRecord {
    pub fn candidates(&self) -> u32 {
        self.applied + self.limited + self.bailouts.len() as u32
    }

    /// Whether the pass found nothing to do, decline or count.
    pub fn is_empty(&self) -> bool {
        self.candidates() == 0 && self.counters.is_empty()
    }

    pub fn counter(&self, counter: &Counter) -> i64 {
        self.counters.iter().find(|(known, _)| known.name == counter.name).map_or(0, |&(_, count)| count)
    }

    pub(crate) fn count(&mut self, counter: &'static Counter, amount: i64) {
        match self.counters.iter_mut().find(|(known, _)| known.name == counter.name) {
            Some((_, count)) => *count += amount,
            None if amount != 0 => self.counters.push((counter, amount)),
            None => {}
        }
    }
}

/// What the driver hands to a pass for one function.
pub struct Gate<'c, 'a> {
    pub(crate) function: &'c mut Function<'a>,
    pub(crate) reader: &'c Reader<'a>,
    pub(crate) options: &'c Options,
    pub(crate) record: &'c mut PassRecord,
    pub(crate) clones: &'c mut CloneRequests,
    /// Asked before each rewrite, with the function as it stands and the candidate.
    pub(crate) allows: &'c mut dyn FnMut(&Function<'a>, Inst) -> bool,
}

/// A pass's view of one function. `B` is its enum of bailout reasons.
pub struct PassCx<'c, 'a, B> {
    gate: Gate<'c, 'a>,
    reasons: PhantomData<B>,
}

impl<'c, 'a, B: Reason> PassCx<'c, 'a, B> {
    pub(super) fn new(gate: Gate<'c, 'a>) -> Self {
        Self { gate, reasons: PhantomData }
    }

    pub fn func(&self) -> &Function<'a> {
        self.gate.function
    }

    /// The way to the module, and to other functions as the file has them.
    pub fn reader(&self) -> &'c Reader<'a> {
        self.gate.reader
    }

    /// The clones that this function has asked for so far. It may call them, but the module lacks them.
    pub fn requested_clones(&self) -> &CloneRequests {
        self.gate.clones
    }

    pub fn options(&self) -> &'c Options {
        self.gate.options
    }

    /// Declines a candidate. `at` is the instruction that blocks it.
    pub fn bail(&mut self, why: B, at: Inst) {
        let (opcode, source_offset) = (self.func().opcode(at), self.func().source_offset(at) as u32);
        self.gate.record.bailouts.push(Bailout { reason: why.info(), at, opcode, source_offset });
    }

    /// Asks to rewrite `candidate`. The rewrite must leave valid SIL by itself. On `None` the
    /// candidate counts as limited, and the pass goes on to the next.
    pub fn subpass(&mut self, candidate: Inst) -> Option<Rewrite<'_, 'a>> {
        if self.admit(candidate) { self.joint_rewrite() } else { None }
    }

    /// Takes `candidate` through the gate, to be rewritten later by [`Self::joint_rewrite`].
    pub fn admit(&mut self, candidate: Inst) -> bool {
        let is_allowed = (self.gate.allows)(self.gate.function, candidate);
        self.gate.record.applied += u32::from(is_allowed);
        self.gate.record.limited += u32::from(!is_allowed);
        is_allowed
    }

    /// The editor for work that the admitted candidates share, if there are any. The result must be
    /// valid SIL whichever of them they are.
    pub fn joint_rewrite(&mut self) -> Option<Rewrite<'_, 'a>> {
        let Gate { function, reader, record, clones, .. } = &mut self.gate;
        (record.applied > 0).then(|| Rewrite::new(function, reader, record, clones))
    }

    /// Ends `candidate` as its plan says: with a bailout, or with a rewrite through the gate.
    pub fn attempt<P>(
        &mut self,
        candidate: Inst,
        plan: Result<P, Refusal<B>>,
        rewrite: impl FnOnce(&mut Rewrite<'_, 'a>, P),
    ) {
        match plan {
            Err(Refusal { why, at }) => self.bail(why, at),
            Ok(plan) => {
                if let Some(mut edit) = self.subpass(candidate) {
                    rewrite(&mut edit, plan);
                }
            }
        }
    }

    /// Counts something that is not part of a rewrite.
    pub fn count(&mut self, counter: &'static Counter, amount: i64) {
        self.gate.record.count(counter, amount);
    }
}

/// One numbered rewrite: an [`Editor`] that can also count, and ask for clones.
pub struct Rewrite<'c, 'a> {
    editor: Editor<'c, 'a>,
    reader: &'c Reader<'a>,
    record: &'c mut PassRecord,
    clones: &'c mut CloneRequests,
}

impl<'c, 'a> Rewrite<'c, 'a> {
    pub(crate) fn new(
        function: &'c mut Function<'a>,
        reader: &'c Reader<'a>,
        record: &'c mut PassRecord,
        clones: &'c mut CloneRequests,
    ) -> Self {
        Self { editor: Editor::new(function), reader, record, clones }
    }

    pub fn reader(&self) -> &'c Reader<'a> {
        self.reader
    }

    pub fn requested_clones(&self) -> &CloneRequests {
        self.clones
    }

    /// Asks for a clone, unless the file defines it already. It is built only if the function
    /// still has a `function_ref` of it when the pipeline ends.
    pub fn request_clone(&mut self, request: CloneRequest) {
        let module = self.reader.module();
        if !module.find(&request.name).is_some_and(|id| module.function(id).is_definition) {
            self.clones.add(request);
        }
    }

    pub fn count(&mut self, counter: &'static Counter, amount: i64) {
        self.record.count(counter, amount);
    }
}

impl<'c, 'a> Deref for Rewrite<'c, 'a> {
    type Target = Editor<'c, 'a>;

    fn deref(&self) -> &Self::Target {
        &self.editor
    }
}

impl DerefMut for Rewrite<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.editor
    }
}
