//! Runs a plan over the functions of one module, in parallel, and writes the module back.

use std::io::{self, IoSlice, Write};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::clones::add_clones;
use super::runner::Runner;
use super::{CloneOutcome, FunctionOutcome, Plan, Status, Timings};
use crate::syntax::{FunctionId, Module, Reader};

/// Workers take functions in batches of about this many bytes.
const BATCH_BYTES: usize = 32 << 10;
/// Fewer empty outcomes than this are not worth handing to another thread.
const OUTCOMES_AT_ONCE: usize = 2048;
/// About how many functions a worker reads for each type that is new to it.
const FUNCTIONS_PER_TYPE: usize = 2;

#[derive(Clone, Debug)]
pub struct ModuleOutcome {
    /// One for each definition that was run, in file order.
    pub functions: Vec<FunctionOutcome>,
    /// In the order of their originals, then by name.
    pub clones: Vec<CloneOutcome>,
    pub timings: Timings,
}

/// Has each worker call `work` once, with its own reader and an iterator that hands out the
/// module's definitions. `progress` is told the bytes of each batch that is handed out.
pub fn for_each_definition<R: Send>(
    module: &Module<'_>,
    progress: &(dyn Fn(usize) + Sync),
    work: impl for<'a> Fn(&Reader<'a>, &mut dyn Iterator<Item = FunctionId>) -> R + Sync,
) -> Vec<R> {
    let mut definitions: Vec<_> = module.definitions().collect();
    share_out(
        module,
        &mut definitions,
        |&id| id,
        progress,
        |reader, batches| work(reader, &mut batches.flatten().map(|id| *id)),
    )
}

/// Hands out `items` in batches. Each stands for a definition, and they are in file order.
fn share_out<'i, T: Send, R: Send>(
    module: &Module<'_>,
    items: &'i mut [T],
    id_of: impl Fn(&T) -> FunctionId + Sync,
    progress: &(dyn Fn(usize) + Sync),
    work: impl for<'a> Fn(&Reader<'a>, &mut dyn Iterator<Item = &'i mut [T]>) -> R + Sync,
) -> Vec<R> {
    let (count, range_of) = (items.len(), |item: &T| &module.function(id_of(item)).range);
    let batch_of = |item: &T| range_of(item).end / BATCH_BYTES;
    let mut batches: Vec<_> = items.chunk_by_mut(|first, second| batch_of(first) == batch_of(second)).collect();
    // Huge functions go first, so that no worker is left alone with one at the end. Each starts a batch.
    batches.sort_by_cached_key(|batch| std::cmp::Reverse(range_of(&batch[0]).len() / (4 * BATCH_BYTES)));
    let workers = rayon::current_num_threads().min(batches.len());
    let batches = Mutex::new(batches.into_iter());
    let worker = |_| {
        let taken = std::iter::from_fn(|| batches.lock().unwrap_or_else(PoisonError::into_inner).next());
        module.read(|reader| {
            reader.types().reserve(count / workers / FUNCTIONS_PER_TYPE);
            work(reader, &mut taken.inspect(|batch| progress(batch.iter().map(|item| range_of(item).len()).sum())))
        })
    };
    (0..workers).into_par_iter().map(worker).collect()
}

/// Runs `plan` on the definitions that its pipeline selects. With `keeps_text`, the outcome can
/// [`ModuleOutcome::write_sil`].
pub fn run_module(
    module: &Module<'_>,
    plan: &Plan<'_>,
    keeps_text: bool,
    progress: &(dyn Fn(usize) + Sync),
) -> ModuleOutcome {
    run_functions(module, &plan.pipeline.selection(module), plan, keeps_text, progress)
}

/// Like [`run_module`], for these definitions, which are in file order.
pub fn run_functions(
    module: &Module<'_>,
    definitions: &[FunctionId],
    plan: &Plan<'_>,
    keeps_text: bool,
    progress: &(dyn Fn(usize) + Sync),
) -> ModuleOutcome {
    let mut functions: Vec<_> =
        definitions.par_iter().with_min_len(OUTCOMES_AT_ONCE).map(|&id| FunctionOutcome::new(id)).collect();
    let shares = share_out(
        module,
        &mut functions,
        |function| function.id,
        progress,
        |reader, batches| {
            let mut runner = Runner::new(reader, plan, keeps_text);
            (batches.flat_map(|batch| runner.run(batch)).collect::<Vec<_>>(), runner.timings())
        },
    );
    let (mut requesters, mut timings) = (Vec::new(), Timings::default());
    for (share, time) in shares {
        requesters.extend(share);
        timings.add(&time);
    }
    requesters.sort_unstable_by_key(|&(id, _)| id);
    let mut outcome = ModuleOutcome { functions, clones: Vec::new(), timings };
    add_clones(module, plan, requesters, &mut outcome);
    outcome
}

impl ModuleOutcome {
    fn position(&self, id: FunctionId) -> usize {
        self.functions.binary_search_by_key(&id, |function| function.id).expect("the function has no body")
    }

    pub(super) fn has(&self, id: FunctionId) -> bool {
        self.functions.binary_search_by_key(&id, |function| function.id).is_ok()
    }

    pub(super) fn function(&self, id: FunctionId) -> &FunctionOutcome {
        &self.functions[self.position(id)]
    }

    pub(super) fn function_mut(&mut self, id: FunctionId) -> &mut FunctionOutcome {
        let position = self.position(id);
        &mut self.functions[position]
    }

    /// The gravest status of any function.
    pub fn worst_status(&self) -> Status {
        self.functions.iter().map(FunctionOutcome::status).max().unwrap_or(Status::Ok)
    }

    /// Writes the module: new text for the functions that changed, each clone after its original,
    /// and a copy of everything else.
    pub fn write_sil(&self, module: &Module<'_>, out: &mut dyn Write) -> io::Result<()> {
        let mut edits = Vec::new();
        for function in &self.functions {
            let item = module.function(function.id);
            let start = item.range.start - if function.is_erased { item.comment.len() } else { 0 };
            edits.extend(function.text.as_deref().map(|text| (start..item.range.end, text)));
        }
        for CloneOutcome { name, outcome } in &self.clones {
            let end = module.function(outcome.id).range.end;
            edits.extend([(end..end, "\n\n"), (end..end, outcome.text.as_deref().unwrap_or_default())]);
            // Swift does not take a definition beside a declaration.
            edits.extend(module.find(name).map(|declared| (module.function(declared).range.clone(), "")));
        }
        edits.sort_by_key(|(range, _)| range.start);
        let (source, mut copied, mut pieces) = (module.text().as_bytes(), 0, Vec::new());
        for (range, text) in edits {
            pieces.extend([&source[copied..range.start], text.as_bytes()].map(IoSlice::new));
            copied = range.end;
        }
        pieces.push(IoSlice::new(&source[copied..]));
        write_all_vectored(out, &mut pieces)
    }
}

/// Lets a file take the pieces where they are, with no copy into a buffer.
fn write_all_vectored(out: &mut dyn Write, mut pieces: &mut [IoSlice<'_>]) -> io::Result<()> {
    IoSlice::advance_slices(&mut pieces, 0);
    while !pieces.is_empty() {
        match out.write_vectored(pieces) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut pieces, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
