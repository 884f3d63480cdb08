//! The verifier's rules, and `silmill verify`.
//!
//! In `tests/verifier/*.sil`, a line that ends in `// error: TEXT` must be reported with that text,
//! and each `// unchecked` marks a value that missing facts excuse.

use std::collections::BTreeMap;

use assert_cmd::cargo::cargo_bin_cmd;
use silmill::pipeline::verify_module;
use silmill::syntax::Module;
use silmill::verify::Strictness;

use crate::support::{files_below, repository};

pub const THOROUGH: Strictness = Strictness { is_thorough: true, forbids_closure_copies: false };

#[test]
fn fixtures_have_the_errors_that_they_mark_and_no_others() {
    let mut wrong = Vec::new();
    for path in files_below(&repository("tests/verifier"), "sil") {
        let text = std::fs::read_to_string(&path).unwrap();
        let marks = text.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once("// error: ")?.1)));
        let mut expected: BTreeMap<usize, _> = marks.collect();
        let verdict = verify_module(&Module::new(&text), THOROUGH);
        for found in verdict.faults.into_iter().map(|fault| fault.diagnostic) {
            if !expected.remove(&found.line).is_some_and(|text| found.message.contains(text)) {
                wrong.push(format!("{}:{}: unexpected: {}", path.display(), found.line, found.message));
            }
        }
        wrong.extend(expected.iter().map(|(line, text)| format!("{}:{line}: missing: {text}", path.display())));
        assert_eq!(verdict.unchecked_values, text.matches("// unchecked").count(), "{}", path.display());
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The exit code, standard output and standard error of `silmill verify` on a file with `text`.
fn verify_command(text: &str, flags: &[&str]) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("Module.sil"), text).unwrap();
    let output = cargo_bin_cmd!("silmill").arg("verify").arg(folder.path()).args(flags).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

const COPIED_CLOSURE: &str = "sil_stage canonical
sil [ossa] @copies : $@convention(thin) (Builtin.Int1) -> () {
bb0(%0 : $Builtin.Int1):
  %1 = partial_apply [callee_guaranteed] [on_stack] undef(%0) : $@convention(thin) (Builtin.Int1) -> ()
  %2 = copy_value %1
  destroy_value %1
  destroy_value %2
  return undef : $()
}
";

#[test]
fn valid_input_exits_0_and_states_what_was_not_checked() {
    let (code, summary, errors) = verify_command(COPIED_CLOSURE, &[]);
    assert_eq!((code, errors.as_str()), (0, ""));
    assert!(summary.starts_with("0 errors in 1 function of 1 file\n0 of 5 values (0.000%) could not be checked"));
}

#[test]
fn an_error_exits_1_with_its_place_and_source_line() {
    let (code, summary, errors) = verify_command(&COPIED_CLOSURE.replace("destroy_value %2", "destroy_value %1"), &[]);
    assert_eq!(code, 1);
    assert!(summary.starts_with("1 error in"));
    assert!(errors.contains("Module.sil:7:3: %1 is used after its lifetime has ended, in @copies"), "{errors}");
    assert!(errors.contains("7 |   destroy_value %1"), "{errors}");
}

#[test]
fn copies_of_on_stack_closures_are_reported_on_request() {
    let (code, _, errors) = verify_command(COPIED_CLOSURE, &["--closure-copies"]);
    assert_eq!(code, 1);
    assert!(errors.contains("Module.sil:5:3: an on-stack closure is copied"), "{errors}");
}

#[test]
fn a_function_that_cannot_be_parsed_exits_3() {
    let (code, summary, _) = verify_command(&COPIED_CLOSURE.replace("copy_value %1", "copy_value %9"), &[]);
    assert_eq!(code, 3);
    assert!(summary.contains("1 could not be read"), "{summary}");
}
