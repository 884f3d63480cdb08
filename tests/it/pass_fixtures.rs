//! Runs each `tests/passes/PASS/NAME.sil` through `PASS`, and compares what changed and what was
//! counted with `NAME.snap` beside it. A line `// SET: KEY=VALUE` in a fixture changes the config.
//!
//! `INSTA_UPDATE=always cargo test pass_fixtures` rewrites the snapshots.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use silmill::passes::Pass;
use silmill::pipeline::{ModuleOutcome, Pipeline, Registry};
use silmill::syntax::Module;

use crate::support::{files_below, optimize, pipeline, repository};

struct Fixture {
    path: PathBuf,
    text: String,
    pipeline: Pipeline,
}

fn name_of(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

fn fixtures() -> impl Iterator<Item = Fixture> {
    files_below(&repository("tests/passes"), "sil").into_iter().map(|path| {
        println!("{}", path.display());
        let text = std::fs::read_to_string(&path).unwrap();
        let passes = format!("passes={}", name_of(path.parent().unwrap()));
        let pipeline = pipeline(
            [passes.as_str()].into_iter().chain(text.lines().filter_map(|line| line.strip_prefix("// SET: "))),
        );
        Fixture { path, text, pipeline }
    })
}

/// Each function's counts, then every function that is new or changed.
fn summary(fixture: &Fixture, outcome: &ModuleOutcome, output: &str) -> String {
    let (before, after, mut out) = (Module::new(&fixture.text), Module::new(output), String::new());
    let plan = fixture.pipeline.plan(before.form().stage);
    assert!(plan.skipped.is_empty(), "the pass does not apply to {} SIL", before.form().stage);
    for function in &outcome.functions {
        for step in &function.steps {
            let name = before.function(function.id).header.name;
            write!(out, "@{name}: {}: applied {}", plan.steps[step.step].name(), step.record.applied).unwrap();
            let copies = (step.removed.copies() != 0).then(|| ("copies_removed", step.removed.copies().into()));
            for (name, count) in
                copies.into_iter().chain(step.record.counters.iter().map(|(counter, count)| (counter.name, *count)))
            {
                write!(out, ", {name} {count}").unwrap();
            }
            for bailout in &step.record.bailouts {
                write!(out, ", {} at {}", bailout.reason.name, bailout.opcode.name()).unwrap();
            }
            out.push('\n');
        }
    }
    for id in after.definitions().filter(|&id| !fixture.text.contains(after.function_text(id))) {
        writeln!(out, "\n{}", after.function_text(id)).unwrap();
    }
    out
}

#[test]
fn output_and_counts_match_the_snapshots() {
    for fixture in fixtures() {
        let (outcome, output) = optimize(&fixture.text, &fixture.pipeline);
        // What was printed must also read back as valid SIL.
        optimize(&output, &pipeline(["passes=none"]));
        let folder = fixture.path.parent().unwrap();
        insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name_of(&fixture.path), summary(&fixture, &outcome, &output));
        });
    }
}

#[test]
fn any_prefix_of_the_rewrites_leaves_valid_sil() {
    for mut fixture in fixtures() {
        let (outcome, _) = optimize(&fixture.text, &fixture.pipeline);
        for (step, applied) in outcome
            .functions
            .iter()
            .flat_map(|function| &function.steps)
            .map(|step| (step.step, step.record.applied))
            .collect::<BTreeSet<_>>()
        {
            for subpasses in 0..applied {
                fixture.pipeline.limit = Some(format!("{}.{subpasses}", step + 1).parse().unwrap());
                let (limited, _) = optimize(&fixture.text, &fixture.pipeline);
                let records =
                    || limited.functions.iter().flat_map(|function| &function.steps).filter(|other| other.step == step);
                assert!(records().all(|other| other.record.applied <= subpasses));
                assert!(records().any(|other| other.record.limited > 0));
            }
        }
    }
}

#[test]
fn every_bailout_reason_has_a_fixture() {
    let registry = Registry::default();
    // Variants of one pass share their reasons, which go by the name of the first.
    let owner =
        |pass: &dyn Pass| registry.passes().find(|first| first.reasons() == pass.reasons()).unwrap().info().name;
    let reasons =
        registry.passes().flat_map(|pass| pass.reasons().iter().map(move |reason| (owner(pass), reason.name)));
    let mut unreached: BTreeSet<_> = reasons.collect();
    for fixture in fixtures() {
        let plan = fixture.pipeline.plan(Module::new(&fixture.text).form().stage);
        for step in optimize(&fixture.text, &fixture.pipeline).0.functions.iter().flat_map(|function| &function.steps) {
            for bailout in &step.record.bailouts {
                unreached.remove(&(owner(plan.steps[step.step].pass), bailout.reason.name));
            }
        }
    }
    assert!(unreached.is_empty(), "no fixture reaches {unreached:?}");
}
