//! A pass that breaks a function or panics is rolled back, named, and left out of the gains.

use std::path::Path;
use std::process::ExitCode;

use silmill::ir::{Opcode, Stage};
use silmill::passes::{PassCx, PassDef, PassInfo};
use silmill::pipeline::Registry;

silmill::bailouts! {
    enum Bail {
        /// The copy is not used.
        Unused = "unused",
    }
}

const fn info(name: &'static str) -> PassInfo {
    PassInfo { name, stages: &[Stage::Ossa], ..PassInfo::PLAIN }
}

/// Removes each copy, and forgets that something consumes it.
static CARELESS: PassDef<Bail> = PassDef { info: info("careless"), run: remove_copies };

static PANICKY: PassDef<Bail> = PassDef {
    info: info("panicky"),
    run: |cx| {
        remove_copies(cx);
        assert_eq!(cx.func().revision(), 0, "in the middle of a rewrite");
    },
};

fn remove_copies(cx: &mut PassCx<'_, '_, Bail>) {
    for copy in cx.func().find_all(&[Opcode::CopyValue]) {
        let source = cx.func().operand(copy, 0);
        if !cx.func().is_used(cx.func().result(copy)) {
            cx.bail(Bail::Unused, copy);
        } else if let Some(mut edit) = cx.subpass(copy) {
            edit.replace(copy, source);
        }
    }
}

const MODULE: &str = "sil_stage canonical

sil [ossa] @returns_a_copy : $@convention(thin) (@guaranteed Builtin.NativeObject) -> @owned Builtin.NativeObject {
bb0(%0 : @guaranteed $Builtin.NativeObject):
  %1 = copy_value %0
  return %1
}

sil [ossa] @untouched : $@convention(thin) () -> () {
bb0:
  unreachable
}
";

fn silmill(arguments: &[&str], input: &Path, output: &Path) -> ExitCode {
    let registry = Registry::default().with(&CARELESS).with(&PANICKY);
    let paths = [input.to_str().unwrap(), "-o", output.to_str().unwrap()];
    silmill::cli::main(&registry, ["silmill"].iter().chain(arguments).chain(&paths))
}

/// Runs `pass` between two sound ones with `run` and with `opt`, which must leave `text` as it is.
fn summary_of(pass: &str, text: &str, expected_code: u8) -> serde_json::Value {
    let folder = tempfile::tempdir().unwrap();
    let [input, output, results] = ["Module.sil", "out.txt", "results"].map(|name| folder.path().join(name));
    std::fs::write(&input, text).unwrap();
    let passes = format!("temp-rvalue,{pass},destroy-hoisting");
    assert_eq!(silmill(&["opt", "--passes", &passes], &input, &output), ExitCode::from(expected_code));
    assert_eq!(std::fs::read_to_string(output).unwrap(), text);
    assert_eq!(silmill(&["run", "--passes", &passes], &input, &results), ExitCode::from(expected_code));
    serde_json::from_slice(&std::fs::read(results.join("summary.json")).unwrap()).unwrap()
}

#[test]
fn a_faulty_pass_is_rolled_back_and_named() {
    for (pass, message) in [("careless", "%0 is consumed, and is not owned"), ("panicky", "in the middle of a rewrite")]
    {
        let summary = summary_of(pass, MODULE, 4);
        assert_eq!((&summary["statuses"]["ok"], &summary["statuses"]["rolled_back"]), (&1.into(), &1.into()));
        assert_eq!(summary["stages"]["ossa"]["copies_removed"], 0);
        assert_eq!(summary["unprocessed"][0]["pass"], pass, "{summary:#}");
        assert!(summary["unprocessed"][0].to_string().contains(message), "{summary:#}");
    }
}

#[test]
fn a_function_that_was_invalid_is_left_alone_and_blames_no_pass() {
    let summary = summary_of("careless", &MODULE.replace("  return %1", "  destroy_value %1\n  return %1"), 3);
    assert_eq!((&summary["statuses"]["invalid_input"], &summary["statuses"]["rolled_back"]), (&1.into(), &0.into()));
}

#[test]
fn a_pass_that_fails_on_damaged_text_is_not_blamed() {
    for (line, message) in [
        ("%2 = metatype $@thin Array<[Int>>.Type", "a type is malformed"),
        ("%2 = apply undef(stray) : $@convention(thin) () -> ()", "a list of operands"),
    ] {
        let summary = summary_of("panicky", &MODULE.replace("  return %1", &format!("  {line}\n  return %1")), 3);
        assert_eq!(
            (&summary["statuses"]["invalid_input"], &summary["statuses"]["rolled_back"]),
            (&1.into(), &0.into())
        );
        assert!(summary["unprocessed"][0].to_string().contains(message), "{summary:#}");
    }
}
