//! Checks against real dumps and Swift's own test files. `SILMILL_SHARED` names the folder that
//! holds `corpus/` and `upstream/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;
use silmill::corpus::discover;
use silmill::ir::Function;
use silmill::pipeline::{Status, for_each_definition, run_module, verify_module};
use silmill::syntax::{Module, print_function};

use crate::support::{files_below, pipeline};
use crate::verifier::THOROUGH;

pub fn shared(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("SILMILL_SHARED").expect("SILMILL_SHARED is not set")).join(path)
}

fn for_each_dump(mut check: impl FnMut(&str, &Module<'_>)) {
    for release in std::fs::read_dir(shared("corpus")).unwrap() {
        for input in discover(&[release.as_ref().unwrap().path().join("input")]).unwrap().inputs {
            input.with_module(|module| check(&input.path.to_string_lossy(), module)).unwrap();
        }
    }
}

fn assert_round_trip(name: &str, module: &Module<'_>) {
    let (pipeline, mut printed) = (pipeline(["passes=none"]), Vec::new());
    let pipeline = silmill::pipeline::Pipeline { verify_each: false, ..pipeline };
    let outcome = run_module(module, &pipeline.plan(module.form().stage), true, &|_| {});
    assert_eq!(outcome.worst_status(), Status::Ok, "{name}");
    outcome.write_sil(module, &mut printed).unwrap();
    assert!(printed == module.text().as_bytes(), "{name} prints differently");
}

/// Everything about `f` that printing must keep.
fn outline<'a>(f: &Function<'a>) -> impl Iterator<Item = impl PartialEq> {
    f.all_insts().map(|inst| {
        let (operands, successors): (Vec<_>, _) = (f.operands(inst).collect(), f.successors(f.block_of(inst)));
        let arguments = f.arguments(f.block_of(inst)).iter().filter(|_| f.prev(inst).is_none());
        let arguments: Vec<_> = arguments.map(|&it| (f.argument_attributes(it), f.value_type(it))).collect();
        (f.body_text(inst), f.debug_suffix(inst), operands, f.results(inst).len(), successors, arguments)
    })
}

/// Takes each function through the printer that edited functions get, and reads it back.
fn assert_reprints(name: &str, module: &Module<'_>) {
    for_each_definition(module, &|_| {}, |reader, ids| {
        for id in ids {
            let (f, mut text) = (reader.parse(id).unwrap(), String::new());
            print_function(&f, &mut text);
            let again = reader.parse_text(&text).unwrap_or_else(|error| panic!("{name}: {error:?} in\n{text}"));
            let headers = [&f, &again].map(|f| (f.header().qualifiers, f.name(), f.header().ty));
            assert!(headers[0] == headers[1] && outline(&f).eq(outline(&again)), "{name}: changed to\n{text}");
        }
    });
}

#[test]
#[ignore = "needs SILMILL_SHARED"]
fn every_dump_is_printed_as_it_was_read() {
    for_each_dump(|name, module| {
        assert_round_trip(name, module);
        assert_reprints(name, module);
    });
}

#[test]
#[ignore = "needs SILMILL_SHARED"]
fn every_dump_verifies_with_few_unchecked_values() {
    for_each_dump(|name, module| {
        let verdict = verify_module(module, THOROUGH);
        assert!(verdict.faults.is_empty(), "{name}: {:?}", verdict.faults[0]);
        assert!(verdict.unchecked_values * 50 <= verdict.values, "{name}: {} unchecked", verdict.unchecked_values);
    });
}

/// The files that `notes.tsv` says Swift's parser or verifier refuses.
fn rejected_upstream_files() -> BTreeSet<PathBuf> {
    let notes = std::fs::read_to_string(shared("upstream/notes.tsv")).unwrap();
    let rows = notes.lines().filter(|row| row.contains("must be rejected"));
    rows.map(|row| shared("upstream").join(row.split('\t').take(2).collect::<PathBuf>())).collect()
}

#[test]
#[ignore = "needs SILMILL_SHARED"]
fn upstream_files_are_read_unless_swift_rejects_them() {
    let rejected = rejected_upstream_files();
    for path in files_below(&shared("upstream"), "sil") {
        let (text, name) = (std::fs::read_to_string(&path).unwrap(), path.to_string_lossy());
        let module = Module::new(&text);
        if !rejected.contains(&path) && !name.ends_with("_diagnostics.sil") {
            assert_round_trip(&name, &module);
            assert_reprints(&name, &module);
        } else if module.definitions().next().is_some() {
            assert!(!verify_module(&module, THOROUGH).faults.is_empty(), "{name} is accepted");
        }
    }
}

#[test]
#[ignore = "needs SILMILL_SHARED"]
fn the_verifier_faults_what_swift_does_in_upstream_tests_and_nothing_else() {
    let complaint = Regex::new(r"(?:Begin Error in [Ff]unction:? '?|memory lifetime failure in @)([^\s':]+)").unwrap();
    let (rejected, mut found, mut missed) = (rejected_upstream_files(), 0, Vec::new());
    for path in files_below(&shared("upstream/verifier"), "sil").into_iter().filter(|path| !rejected.contains(path)) {
        let expected = std::fs::read_to_string(path.with_extension("expected.txt")).unwrap_or_default();
        let swifts: BTreeSet<_> = complaint.captures_iter(&expected).map(|found| found.extract::<1>().1[0]).collect();
        let text = std::fs::read_to_string(&path).unwrap();
        let module = Module::new(&text);
        let faults = verify_module(&module, THOROUGH).faults;
        let ours: BTreeSet<_> = faults.iter().map(|fault| module.function(fault.function).header.name).collect();
        assert!(ours.is_subset(&swifts), "{}: Swift accepts {:?}", path.display(), ours.difference(&swifts));
        found += ours.len();
        missed.extend(swifts.difference(&ours).map(|&name| name.to_owned()));
    }
    println!("faulted {found} of {}; missed {missed:?}", found + missed.len());
    assert!(found > 0 && found * 100 >= (found + missed.len()) * 95);
}
