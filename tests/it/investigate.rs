//! `diff`, `impact`, `bisect`, `explain` and `reduce`.

use std::path::Path;

use silmill::corpus::discover;
use silmill::investigate::bisect::{Finding, Test, bisect};
use silmill::ir::{Opcode, Stage};
use silmill::passes::{PassCx, PassDef, PassInfo};
use silmill::pipeline::{Config, Pipeline, Registry};

use crate::results::with_sample;
use crate::sandbox::Sandbox;

#[test]
fn diff_gates_on_matched_functions_and_never_hides_lost_coverage() {
    let sandbox = Sandbox::new();
    let run = |name: &str, escapes: &[bool]| {
        sandbox.write_boxes("dumps/p/A.sil", escapes);
        sandbox.silmill(&format!("run dumps -o {name}")).success();
    };
    run("old", &[false, false, false]);
    run("worse", &[false, true, false, false]);
    run("shorter", &[false, false]);
    let comparison: serde_json::Value = serde_json::from_str(&sandbox.output("diff old worse --format json")).unwrap();
    let boxes =
        comparison["totals"].as_array().unwrap().iter().find(|total| total["name"] == "boxes_promoted").unwrap();
    assert_eq!((&boxes["old"], &boxes["new"]), (&3.into(), &2.into()));
    assert_eq!(comparison["added"][0]["function"]["mangled"], "f3");
    assert_eq!(comparison["regressions"][0]["function"]["demangled"], "== infix(_:_:)");
    assert!(sandbox.output("diff old worse --format csv").contains(",'== infix(_:_:),"));
    assert!(sandbox.errors("diff old worse --fail-on 'boxes_promoted<-30%'", 1).contains("from 3 to 2"));
    sandbox.silmill("diff old worse --fail-on 'boxes_promoted<-1'").success();
    sandbox.silmill("diff old shorter --fail-on 'boxes_promoted<0'").success();
    assert!(sandbox.errors("diff old worse --fail-on 'boxes_promotd<0'", 2).contains("`boxes_promoted`"));

    sandbox.write("dumps/p/A.sil", sandbox.read("dumps/p/A.sil").replacen("return %9", "return %8", 1));
    sandbox.silmill("run dumps -o broken").code(3);
    assert!(sandbox.errors("diff old broken", 3).contains("1 functions are newly unprocessed"));
    sandbox.write_boxes("elsewhere/p/B.sil", &[false]);
    sandbox.silmill("run elsewhere -o gone").success();
    assert!(sandbox.errors("diff old gone", 3).contains("1 modules are gone"));
}

#[test]
fn diff_compares_dumps_by_opcode() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("old/p/A.sil", &[false, false]);
    sandbox.write_boxes("new/p/A.sil", &[false, true]);
    let table = sandbox.output("diff old new --format csv");
    assert!(
        table.contains("opcodes,raw,,,,,apply,neither,0,1,1\n")
            && table.contains("totals,raw,,,,,destroys,lower,2,1,-1\n"),
        "{table}"
    );
}

#[test]
fn impact_is_the_difference_between_two_runs() {
    let sandbox = with_sample();
    let rows: Vec<serde_json::Value> =
        serde_json::from_str(&sandbox.output("impact dumps -c swift-6.3 --format json")).unwrap();
    let without = rows.iter().filter(|row| row["variant"] == "without temp-rvalue" && row["stage"] == "ossa");
    let removed = |flags: &str| {
        sandbox.silmill(&format!("run dumps -o out -c swift-6.3 {flags}")).success();
        sandbox.json("out/summary.json")["stages"]["ossa"]["copies_removed"].as_i64().unwrap()
    };
    let change = removed("--passes box-to-stack,destroy-hoisting,copy-propagation,semantic-arc") - removed("");
    assert!(change < 0);
    assert_eq!(without.map(|row| row["copies_removed"].as_i64().unwrap()).sum::<i64>(), change);
    assert!(sandbox.output("impact dumps --vary barriers").contains("barriers=lexical"));
}

#[test]
fn bisect_finds_differences_that_only_fail_together_and_replays_the_rewrite() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("A.sil", &[false, true]);
    sandbox.write("good.toml", "passes.raw = ['box-to-stack', 'mandatory-box-to-stack']");
    sandbox.write("bad.toml", "passes.raw = []\nbarriers = 'lexical'");
    let report = sandbox.output("bisect A.sil --good good.toml --bad bad.toml --metric boxes_promoted");
    let differences = "cause it (2 of";
    assert!(
        report.contains(differences)
            && report.contains("without box-to-stack\n  passes.raw: without mandatory-box-to-stack\n\n"),
        "{report}"
    );
    assert!(
        report.contains("only good makes: box-to-stack, subpass 1") && report.contains("\n-  %0 = alloc_box"),
        "{report}"
    );
    let replayed = sandbox.output(report.trim_end().rsplit_once("silmill ").unwrap().1);
    assert_eq!(replayed.matches("= alloc_stack").count(), 1);

    assert!(
        sandbox
            .errors("bisect A.sil --good bad.toml --bad good.toml --metric boxes_promoted", 2)
            .contains("bad is not bad")
    );
    assert!(
        sandbox
            .errors("bisect A.sil --good good.toml --bad bad.toml --test 'false {}'", 2)
            .contains("good is not good")
    );
}

silmill::bailouts! {
    enum Never {
        /// No literal is declined.
        Declined = "declined",
    }
}

const fn literal_pass(name: &'static str, run: fn(&mut PassCx<'_, '_, Never>)) -> PassDef<Never> {
    PassDef { info: PassInfo { name, stages: &[Stage::Raw, Stage::Ossa], ..PassInfo::PLAIN }, run }
}

/// Writes each integer literal again, and gets 4242 wrong.
static MISCOUNT: PassDef<Never> = literal_pass("miscount", |cx| {
    for literal in cx.func().find_all(&[Opcode::IntegerLiteral]) {
        cx.attempt(literal, Ok(()), |edit, ()| {
            let text = edit.body_text(literal).replace("4242", "4243");
            let again = edit.before(literal).emit_value(format_args!("{text}"));
            edit.replace(literal, again);
        });
    }
});

/// Erases each integer literal, used or not.
static ERASE: PassDef<Never> = literal_pass("erase", |cx| {
    for literal in cx.func().find_all(&[Opcode::IntegerLiteral]) {
        cx.attempt(literal, Ok(()), |edit, ()| edit.erase(literal));
    }
});

fn bisect_with(pass: &str, file: &Path, test: &Test) -> Finding {
    let good = Config::built_in(&Registry::default().with(&MISCOUNT).with(&ERASE), "swift-6.3").unwrap();
    let mut bad = good.clone();
    bad.set("passes.ossa", &format!("box-to-stack,{pass},temp-rvalue")).unwrap();
    let finding =
        bisect(&discover(&[file.to_owned()]).unwrap(), &Pipeline::new(good), &Pipeline::new(bad), test).unwrap();
    assert_eq!(
        finding.differences.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [format!("passes.ossa: with {pass}")]
    );
    finding
}

fn write_literals(sandbox: &Sandbox) {
    let function = |name, last| {
        let literals: String = [1, 2, last, 4]
            .iter()
            .enumerate()
            .map(|(index, n)| format!("  %{index} = integer_literal $Builtin.Int64, {n}\n"))
            .collect();
        format!("sil [ossa] @{name} : $@convention(thin) () -> Builtin.Int64 {{\nbb0:\n{literals}  return %2\n}}\n")
    };
    sandbox.write(
        "A.sil",
        ["sil_stage canonical\n".to_owned(), function("a", 3), function("b", 4242), function("c", 3)].concat(),
    );
}

#[test]
fn a_command_or_the_verifier_leads_to_one_subpass() {
    let sandbox = Sandbox::new();
    write_literals(&sandbox);
    let finding = bisect_with("miscount", &sandbox.path("A.sil"), &Test::Command("! grep -q 4243 {}".parse().unwrap()));
    assert_eq!((finding.functions.len(), finding.functions[0].name.as_str(), finding.rewrites[0].subpass), (1, "b", 3));
    let finding = bisect_with("erase", &sandbox.path("A.sil"), &Test::Verifier);
    assert_eq!((finding.rewrites[0].pass, finding.rewrites[0].subpass), ("erase", 3));
}

#[test]
#[ignore = "needs Swift"]
fn real_swift_judges_a_bisection_to_its_subpass() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.swift",
        "func other() -> Int { 7 }\nfunc answer(_ n: Int) -> Int { n > 1 ? 4242 : 9 }\nprint(answer(other()))\n",
    );
    let dump =
        "swiftc -emit-silgen main.swift -o raw.sil && sil-opt raw.sil -module-name main -diagnostics -o main.sil";
    assert!(
        std::process::Command::new("sh").args(["-c", dump]).current_dir(sandbox.path(".")).status().unwrap().success()
    );
    let program = sandbox.path("main").display().to_string();
    let test = format!("swiftc {{}} -module-name main -o {program} || exit 125; test \"$({program})\" = 4242");
    let finding = bisect_with("miscount", &sandbox.path("main.sil"), &Test::Command(test.parse().unwrap()));
    assert_eq!(finding.functions[0].demangled, "answer(_:)");
    assert!(finding.rewrites[0].diff.lines().any(|line| line.starts_with('+') && line.contains("4243")));
}

#[test]
fn explain_shows_each_diff_and_each_bailout_at_its_instruction() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("A.sil", &[false, true]);
    assert!(sandbox.output("explain A.sil f0").contains("\n-  %0 = alloc_box ${ var Builtin.Int64 }\n"));
    let declined = sandbox.output("explain A.sil infix");
    assert!(
        declined.contains("bailout callee-without-body") && declined.contains("at line 21: %3 = apply %2(%0)"),
        "{declined}"
    );
    let ranking = sandbox.output("explain A.sil --bailout box-to-stack/callee-without-body");
    assert!(
        ranking.contains("1  apply") && ranking.contains("1  keep") && ranking.contains(">   %3 = apply"),
        "{ranking}"
    );
    assert!(sandbox.errors("explain A.sil nothing", 2).contains("no function"));
}

#[test]
fn reduce_keeps_the_property_in_a_small_valid_file() {
    let sandbox = with_sample();
    sandbox
        .silmill("reduce dumps/graph-6.2/Graph.ossa.sil --bailout temp-rvalue/source-modified -o small.sil")
        .success();
    sandbox.silmill("run small.sil -o out").success();
    assert!(
        sandbox.json("out/summary.json")["stages"]["ossa"]["passes"]["temp-rvalue"]["bailouts"]["source-modified"]
            .is_u64()
    );
    assert!(sandbox.read("small.sil").lines().count() < 40, "{}", sandbox.read("small.sil"));

    write_literals(&sandbox);
    let reduced = sandbox.output("reduce A.sil --test 'grep -q 4242 {}'");
    assert_eq!((reduced.matches("integer_literal").count(), reduced.contains("4242")), (1, true));

    sandbox.write_boxes("B.sil", &[false, false]);
    sandbox.write(
        "B.sil",
        sandbox.read("B.sil").replacen("  destroy_value %0", "  destroy_value %0\n  destroy_value %0", 1),
    );
    sandbox.silmill("reduce B.sil -o invalid.sil").success();
    sandbox.silmill("verify invalid.sil").code(1);
    assert!(!sandbox.read("invalid.sil").contains("@f1"));
}

#[test]
fn the_commands_of_the_worked_examples_run() {
    for page in ["measuring-a-pass", "comparing-compilers", "bisecting"] {
        let text = std::fs::read_to_string(crate::support::repository(&format!("docs/{page}.md"))).unwrap();
        let blocks: Vec<_> = text.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect();
        assert!(!blocks.is_empty());
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(crate::support::repository("datasets"), sandbox.path("datasets")).unwrap();
        sandbox.write("script", format!("silmill() {{ \"$SILMILL\" \"$@\"; }}\n{}", blocks.concat()));
        let output = sandbox.command("sh", "-e script").output().unwrap();
        assert!(output.status.success(), "{page}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
