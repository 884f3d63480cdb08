//! Explains what the passes did to one function, or where one kind of bailout comes from.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::replay::{Replay, unified_diff};
use crate::corpus::{Corpus, Input, Unread};
use crate::ir::Opcode;
use crate::passes::Bailout;
use crate::pipeline::{ConfigError, Limit, Pipeline, Registry, Status, run_module};
use crate::report::{Metric, Metrics, Origin, grouped, new_table};
use crate::syntax::{FunctionId, Module, code_of};

/// How many functions one pattern may explain, and how many more are named.
const MAX_EXPLAINED: usize = 5;
const MAX_LISTED: usize = 20;
const TOP_ROWS: usize = 10;
/// Lines shown on each side of the blocking instruction of an example.
const EXAMPLE_CONTEXT: usize = 12;

/// A pass and one of its bailout reasons, written `PASS/REASON`.
#[derive(Clone, Copy, Debug)]
pub struct BailoutName {
    pub pass: &'static str,
    pub reason: &'static str,
}

impl BailoutName {
    pub fn parse(registry: &Registry, text: &str) -> Result<Self, ConfigError> {
        let (pass, reason) = text.split_once('/').unwrap_or((text, ""));
        let pass = registry.find(pass)?;
        let mut reasons = pass.reasons().iter().map(|known| known.name);
        let known = reasons.clone().map(|known| format!("{}/{known}", pass.info().name));
        let reason =
            reasons.find(|&known| known == reason).ok_or_else(|| ConfigError::unknown("bailout", text, known))?;
        Ok(Self { pass: pass.info().name, reason })
    }

    /// Runs `pipeline` on `module`, and gives each bailout of this kind with its function.
    pub(super) fn find(self, module: &Module<'_>, pipeline: &Pipeline) -> Vec<(FunctionId, Bailout)> {
        let (plan, mut found) = (pipeline.plan(module.form().stage), Vec::new());
        for function in run_module(module, &plan, false, &|_| {}).functions {
            let steps = function.steps.into_iter().filter(|done| plan.steps[done.step].name() == self.pass);
            let bailouts =
                steps.flat_map(|done| done.record.bailouts).filter(|bailout| bailout.reason.name == self.reason);
            found.extend(bailouts.map(|bailout| (function.id, bailout)));
        }
        found
    }
}

fn heading(input: &Input, module: &Module<'_>, id: FunctionId) -> String {
    let item = module.function(id);
    format!(
        "{}\n@{} at {}:{}",
        item.demangled_name(),
        item.header.name,
        input.file,
        module.line_number(item.range.start)
    )
}

pub struct Explanation {
    /// Empty if no function matches.
    pub text: String,
    /// Of the functions that it explains.
    pub worst_status: Status,
    pub unread: Vec<Unread>,
}

/// Each pass's diff and bailouts for the functions that `pattern` names.
pub fn functions(corpus: &Corpus, pipeline: &Pipeline, pattern: &str) -> Explanation {
    let mut found = Vec::new();
    let explain_matches = |input: &Input, module: &Module<'_>| {
        let matches = module.definitions().filter(|&id| module.is_named_by(id, pattern));
        let explain = |(index, id)| {
            (heading(input, module, id), (index < MAX_EXPLAINED).then(|| function(Replay { module, id, pipeline })))
        };
        matches.enumerate().map(explain).collect::<Vec<_>>()
    };
    let unread = corpus.process_modules(explain_matches, |_, matches| found.extend(matches));
    let (mut out, mut worst) = (String::new(), Status::Ok);
    let others = found.split_off(found.len().min(MAX_EXPLAINED));
    for (heading, (text, status)) in found.into_iter().filter_map(|(heading, explained)| Some((heading, explained?))) {
        let _ = writeln!(out, "{heading}\n{text}");
        worst = worst.max(status);
    }
    if !others.is_empty() {
        let _ = writeln!(out, "{} more functions match. Name one to explain it:", others.len());
        out.extend(others.iter().take(MAX_LISTED).map(|(heading, _)| format!("  {}\n", heading.replace('\n', "  "))));
    }
    Explanation { text: out, worst_status: worst, unread }
}

fn function(replay: Replay<'_>) -> (String, Status) {
    let (plan, whole, mut out) = (replay.plan(), replay.run(None), String::new());
    let start = replay.module.function(replay.id).range.start;
    let mut before = replay.text_at(Limit::new(0, None));
    for (index, step) in plan.steps.iter().enumerate() {
        let _ = write!(out, "\n== {}. {}: ", index + 1, step.name());
        let up_to_here = whole.problem.is_some().then(|| replay.run(Some(Limit::new(index + 1, None))));
        let outcome = up_to_here.as_ref().unwrap_or(&whole);
        if let Some(problem) = &outcome.problem {
            let _ = writeln!(out, "{}: {}", problem.status.name(), problem.message);
            out.extend(problem.rejected.iter().map(|rejected| unified_diff(&before, rejected)));
            break;
        }
        let Some(done) = outcome.steps.iter().find(|done| done.step == index) else {
            out.truncate(if step.repeats.is_some() { out.rfind("\n== ").unwrap_or(0) } else { out.len() });
            out += if step.repeats.is_some() { "" } else { "no candidates\n" };
            continue;
        };
        let metrics = Metrics::of_step(done);
        let gains = Metric::major().iter().filter(|metric| (metric.of)(&metrics) != 0);
        let gains: String = gains.map(|metric| format!(", {} {}", metric.name, (metric.of)(&metrics))).collect();
        let _ = writeln!(out, "{} of {} candidates applied{gains}", done.record.applied, done.record.candidates());
        if done.record.applied > 0 {
            let after = replay.text_at(Limit::new(index + 1, Some(done.record.applied)));
            out += &unified_diff(&std::mem::replace(&mut before, after), &before);
        }
        for bailout in &done.record.bailouts {
            let offset = start + bailout.source_offset as usize;
            let line = code_of(replay.module.line_at(offset));
            let beside = if line.contains(bailout.opcode.name()) || bailout.opcode == Opcode::Unknown {
                String::new()
            } else {
                format!("a new {} beside ", bailout.opcode.name())
            };
            let _ = writeln!(
                out,
                "bailout {}: {}\n  at {beside}line {}: {line}",
                bailout.reason.name,
                bailout.reason.help,
                replay.module.line_number(offset)
            );
        }
    }
    (out, whole.status())
}

/// Where the bailouts of one kind come from.
#[derive(Default)]
struct Blockers {
    opcodes: BTreeMap<&'static str, u64>,
    callees: BTreeMap<String, u64>,
    /// The size and text of the smallest examples.
    examples: Vec<(usize, String)>,
}

/// Ranks the instructions and callees that block `name`, and shows the `examples` smallest cases.
pub fn bailouts(corpus: &Corpus, pipeline: &Pipeline, name: BailoutName, examples: usize) -> Explanation {
    let mut all = Blockers::default();
    let search = |input: &Input, module: &Module<'_>| blockers(input, module, name.find(module, pipeline), examples);
    let unread = corpus.process_modules(search, |_, found| {
        found.opcodes.into_iter().for_each(|(opcode, count)| *all.opcodes.entry(opcode).or_default() += count);
        found.callees.into_iter().for_each(|(callee, count)| *all.callees.entry(callee).or_default() += count);
        all.examples.extend(found.examples);
        all.examples.sort();
        all.examples.truncate(examples);
    });
    let mut out = format!("{}/{}: {} bailouts\n", name.pass, name.reason, grouped(all.opcodes.values().sum::<u64>()));
    out += &ranking("blocking instruction", all.opcodes.iter().map(|(&opcode, &count)| (opcode, count)));
    out += &ranking("blocking callee", all.callees.iter().map(|(callee, &count)| (callee.as_str(), count)));
    out.extend(all.examples.iter().map(|(_, example)| format!("\n{example}")));
    Explanation { text: out, worst_status: Status::Ok, unread }
}

fn blockers(input: &Input, module: &Module<'_>, mut found: Vec<(FunctionId, Bailout)>, examples: usize) -> Blockers {
    let mut blockers = Blockers::default();
    found.retain(|&(id, _)| Origin::of(&module.function(id).header).counts_in_totals());
    module.read(|reader| {
        for group in found.chunk_by(|a, b| a.0 == b.0) {
            let f = group
                .iter()
                .any(|(_, bailout)| bailout.opcode.is_apply())
                .then(|| reader.parse(group[0].0).ok())
                .flatten();
            for (_, bailout) in group {
                *blockers.opcodes.entry(bailout.opcode.name()).or_default() += 1;
                // An instruction of the input has the same number in a fresh parse.
                let Some(f) = f
                    .as_ref()
                    .filter(|f| bailout.opcode.is_apply() && (bailout.at.as_u32() as usize) < f.inst_capacity())
                else {
                    continue;
                };
                let direct = f
                    .direct_callee(bailout.at)
                    .map(|name| module.find(name).map_or(name, |id| module.function(id).demangled_name()));
                let method = || {
                    f.def_inst(f.operand(bailout.at, 0))
                        .filter(|&def| f.opcode(def).name().ends_with("_method"))
                        .and_then(|def| f.member_reference(def))
                };
                *blockers.callees.entry(direct.or_else(method).unwrap_or("(a closure)").to_owned()).or_default() += 1;
            }
        }
    });
    found.dedup_by_key(|(id, _)| *id);
    found.sort_by_key(|&(id, _)| module.function(id).range.len());
    let example = |(id, bailout): &(FunctionId, Bailout)| {
        (
            module.function(*id).range.len(),
            format!("{}\n{}", heading(input, module, *id), excerpt(module, *id, bailout)),
        )
    };
    blockers.examples = found.iter().take(examples).map(example).collect();
    blockers
}

/// The code around the blocking instruction, which is marked.
fn excerpt(module: &Module<'_>, id: FunctionId, bailout: &Bailout) -> String {
    let text = module.function_text(id);
    let marked = text[..bailout.source_offset as usize].matches('\n').count();
    let is_code = |&(_, line): &(usize, &str)| !line.is_empty() && !line.trim_start().starts_with("//");
    let lines: Vec<_> = text.lines().enumerate().filter(is_code).collect();
    let first = lines.partition_point(|&(number, _)| number < marked).saturating_sub(EXAMPLE_CONTEXT);
    let shown = lines.iter().skip(first).take(2 * EXAMPLE_CONTEXT + 1);
    shown.map(|&(number, line)| format!("{} {}\n", if number == marked { '>' } else { ' ' }, code_of(line))).collect()
}

fn ranking<'n>(title: &str, counts: impl Iterator<Item = (&'n str, u64)>) -> String {
    let mut counts: Vec<_> = counts.collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let mut table = new_table(&["count", title], 0..1);
    table.add_rows(counts.iter().take(TOP_ROWS).map(|&(name, count)| [grouped(count), name.to_owned()]));
    if counts.is_empty() { String::new() } else { format!("\n{}\n", table.trim_fmt()) }
}
