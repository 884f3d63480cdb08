//! Input as people really have it.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use silmill::syntax::{Module, code_of, print_function};
use silmill::types::Truth;

use crate::sandbox::Sandbox;
use crate::support::{files_below, repository};

fn clean_dump() -> String {
    fs::read_to_string(repository("datasets/sample/ledger-6.2/Ledger.ossa.sil")).unwrap()
}

/// The totals and statuses of a run on one file.
fn totals(name: &str, bytes: impl AsRef<[u8]>) -> serde_json::Value {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("dumps/{name}"), bytes);
    sandbox.silmill("run dumps -o out").success();
    let summary = sandbox.json("out/summary.json");
    serde_json::json!([summary["stages"], summary["statuses"]])
}

/// The standard error and summary of a run that exits 3.
fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> (String, serde_json::Value) {
    let sandbox = Sandbox::new();
    sandbox.write(name, bytes);
    (sandbox.errors(&format!("run {name} -o out"), 3), sandbox.json("out/summary.json"))
}

#[test]
fn a_dump_as_people_save_it_gives_the_same_result() {
    let clean = clean_dump();
    let warning = "/src/a.swift:3:8: warning: never used\n2 | struct Ledger {\n3 |   let x = \"\n  |       `- warning: never used\nstruct Entry {\n       ^\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let variants = [
        ("crlf.sil", clean.replace('\n', "\r\n").into_bytes()),
        ("bom.sil", format!("\u{feff}{clean}").into_bytes()),
        ("no-final-newline.sil", clean.trim_end().into()),
        ("log.sil", format!("Building for debugging...\n{warning}{clean}{warning}Build complete!\n").into_bytes()),
        ("verbose.sil", clean.replace("// id: ", "// line:3:5:auto_gen; id: ").into_bytes()),
        ("with spaces/и 漢.SIL", clean.clone().into_bytes()),
        ("a.sil.GZ", gzip.finish().unwrap()),
        ("a.sil.zst", zstd::encode_all(clean.as_bytes(), 1).unwrap()),
        (
            "frames.sil.ZST",
            clean.as_bytes().chunks(999).flat_map(|part| zstd::bulk::compress(part, 1).unwrap()).collect(),
        ),
        ("dense.sil.zst", zstd::encode_all(format!("{clean}{}", " ".repeat(4 << 20)).as_bytes(), 1).unwrap()),
    ];
    let expected = totals("clean.sil", &clean);
    for (name, bytes) in variants {
        assert_eq!(totals(name, bytes), expected, "{name}");
    }
}

#[test]
fn bare_functions_between_pass_banners_are_each_processed() {
    let function = "sil [ossa] @f : $@convention(thin) (@guaranteed String) -> () {\nbb0(%0 : @guaranteed $String):\n  %1 = copy_value %0\n  destroy_value %1\n  %3 = tuple ()\n  return %3\n} // end sil function 'f'\n";
    let banner = "  *** SIL function after  #3, stage Mandatory, pass 1: Cleanup (cleanup)\n// f(_:)\n";
    let found = totals("printed.sil", [banner, function, banner, function].concat());
    assert_eq!((&found[0]["ossa"]["functions"], &found[0]["ossa"]["copies_removed"]), (&2.into(), &2.into()));
}

#[test]
fn links_and_results_inside_the_corpus_count_nothing_twice() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("dumps/p/A.sil", &[false]);
    symlink("..", sandbox.path("dumps/p/loop")).unwrap();
    symlink("A.sil", sandbox.path("dumps/p/B.sil")).unwrap();
    for _ in 0..2 {
        sandbox.silmill("run dumps dumps/p -o dumps/results --emit-sil").success();
        assert_eq!(sandbox.json("dumps/results/summary.json")["statuses"]["ok"], 1);
    }
}

#[test]
fn a_file_that_gives_no_function_is_named_with_the_cause() {
    let compressed = zstd::encode_all(clean_dump().as_bytes(), 1).unwrap();
    let stamped = clean_dump().replace('\n', "\n2025-01-01T00:00:00Z ").replacen("sil_stage", "Z sil_stage", 1);
    let old_mac = clean_dump().replace('\n', "\r");
    let cases: [(&str, &[u8], &str); 11] = [
        ("old-mac.sil", old_mac.as_bytes(), "LF or CRLF"),
        ("stamped.sil", stamped.as_bytes(), "time stamps"),
        ("head.sil", b"sil_stage raw\n\nimport Buil", "cut short"),
        ("misnamed.sil", &compressed, "add .zst"),
        ("wide.sil", b"\xFF\xFEs\0i\0l\0", "UTF-16"),
        ("empty.sil", b"", "empty"),
        ("notes.sil", b"Build complete!\n", "no SIL function"),
        ("main.swift", b"print(1)\n", "Swift source"),
        ("main.sib", b"\xE2\x9C\xA8\x0E\x01\x08", "binary module"),
        ("latin.sil", b"sil_stage raw\n// caf\xE9\n", "line 2"),
        ("cut.sil.zst", &compressed[..compressed.len() / 2], "incomplete"),
    ];
    for (name, bytes, cause) in cases {
        let (errors, summary) = refusal(name, bytes);
        assert!(errors.contains(name) && errors.contains(cause), "{errors}");
        assert_eq!(summary["unprocessed"][0]["file"], name);
    }
    let sandbox = Sandbox::new();
    sandbox.write("folder/main.swift", "");
    assert!(sandbox.errors("run folder -o out", 2).contains("no .sil"));
    symlink("gone", sandbox.path("folder/dangling.sil")).unwrap();
    assert!(sandbox.errors("run folder -o out", 3).contains("dangling.sil"));
}

#[test]
fn every_command_names_a_file_without_sil_and_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("dumps/A.sil", &[true]);
    sandbox.write("dumps/notes.sil", "Build complete!\n");
    for command in
        ["verify dumps", "impact dumps", "explain dumps f0", "explain dumps --bailout box-to-stack/unknown-callee"]
    {
        let output = sandbox.silmill(command).code(3).get_output().clone();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "error: notes.sil: the file holds no SIL function\n");
        assert!(!output.stdout.is_empty(), "{command}");
    }
}

#[test]
fn a_dump_that_is_cut_between_two_functions_gets_a_warning() {
    let (sandbox, whole) = (Sandbox::new(), clean_dump());
    let call = whole.find(" = function_ref @").unwrap();
    sandbox.write("whole.sil", &whole);
    sandbox.write("cut.sil", &whole[..call + whole[call..].find("'\n\n").unwrap() + 2]);
    assert!(sandbox.output("run cut.sil -o out").contains("Warning: cut.sil looks cut short"));
    assert!(!sandbox.output("run whole.sil -o out").contains("Warning"));
}

#[test]
fn a_broken_function_is_located_copied_through_and_costs_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("A.sil", &[false, false, false]);
    let whole = sandbox.read("A.sil");
    let (errors, summary) = refusal("cut.sil", &whole[..whole.len() - 12]);
    assert!(errors.contains("cut short"), "{errors}");
    assert_eq!((&summary["statuses"]["ok"], &summary["statuses"]["parse_error"]), (&2.into(), &1.into()));

    sandbox.write("A.sil", whole.replacen("destroy_value %0", "destroy_value %7", 1));
    let errors = sandbox.errors("opt A.sil -o out.sil", 3);
    assert!(
        errors.contains("A.sil:11:3: in @f0: the value `%7` is not defined")
            && errors.contains("11 |   destroy_value %7"),
        "{errors}"
    );
    assert_eq!(
        (
            sandbox.read("out.sil").matches("alloc_box").count(),
            sandbox.read("out.sil").matches("= alloc_stack").count()
        ),
        (1, 2)
    );
}

#[test]
fn an_unknown_instruction_is_counted_and_costs_only_its_candidates() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("A.sil", &[false, false]);
    sandbox.write(
        "A.sil",
        sandbox.read("A.sil").replacen("  destroy_value", "  frobnicate [hard] %0\n  destroy_value", 1),
    );
    sandbox.silmill("run A.sil -o out").success();
    let summary = sandbox.json("out/summary.json");
    assert_eq!(
        (&summary["unknown_opcodes"]["frobnicate"], &summary["stages"]["raw"]["boxes_promoted"]),
        (&1.into(), &1.into())
    );
}

#[test]
fn the_printer_gives_back_the_code_of_every_function() {
    let code = |text: &str| {
        text.lines().map(code_of).filter(|line| !line.trim().is_empty()).map(str::to_owned).collect::<Vec<_>>()
    };
    for file in files_below(&repository("datasets/sample"), "sil") {
        let text = fs::read_to_string(&file).unwrap();
        let module = Module::new(&text);
        module.read(|reader| {
            for id in module.definitions() {
                let mut printed = String::new();
                print_function(&reader.parse(id).unwrap(), &mut printed);
                assert_eq!(code(&printed), code(module.function_text(id)), "{}", file.display());
            }
        });
        assert_eq!(Sandbox::new().output(&format!("opt '{}' --passes none", file.display())), text);
    }
}

#[test]
fn only_a_clause_of_its_own_names_a_successor() {
    for (terminator, expected) in [
        ("br bb2", &[2][..]),
        ("br bb2(%0, %0), loc \"a, bb1, b\":1:2", &[2]),
        ("cond_br %0, bb2, bb1(%0)", &[2, 1]),
        ("cond_br %0 : $(A, bb2, B), bb1(%0, %0), bb2 !true_count(1)", &[1, 2]),
        ("checked_cast_br Triple<A, bb2, C> in %0 to Pair<A, bb2>, bb1, bb2, scope 3", &[1, 2]),
        ("switch_enum %0, case #E.a!enumelt: bb2, default bb1", &[2, 1]),
    ] {
        let blocks = format!("bb0(%0 : $A):\n  {terminator}\nbb1:\n  unreachable\nbb2:\n  unreachable");
        let text = format!("sil @f : $@convention(thin) (A) -> () {{\n{blocks}\n}}\n");
        let module = Module::new(&text);
        module.read(|reader| {
            let f = reader.parse(module.find("f").unwrap()).unwrap();
            let blocks: Vec<_> = f.blocks().collect();
            assert_eq!(
                f.successors(f.entry()),
                expected.iter().map(|&n| blocks[n]).collect::<Vec<_>>(),
                "{terminator}"
            );
        });
    }
}

#[test]
fn a_raw_coroutine_need_not_yield_after_a_call_that_never_returns() {
    let trap = "$@convention(thin) () -> Never";
    let text = format!(
        "sil_stage raw\nsil @trap : {trap}\nsil [ossa] @f : $@yield_once @convention(thin) () -> @yields Int {{\nbb0:\n  \
         %0 = function_ref @trap : {trap}\n  %1 = apply %0() : {trap}\n  %2 = tuple ()\n  return %2\n}}\n"
    );
    assert_eq!(totals("raw.sil", &text)[1]["ok"], 1);
    assert_eq!(refusal("returns.sil", text.replace("Never", "Int")).1["statuses"]["invalid_input"], 1);
}

#[test]
fn declarations_count_wherever_they_stand_in_a_large_file() {
    let function =
        |number| format!("sil @f{number} : $() -> () {{\nbb0:\n  unreachable\n}} // end sil function 'f{number}'\n");
    let functions: String = (0..40_000).map(function).collect();
    let text = format!("sil_stage raw\nclass First {{}}\n{functions}class Last {{}}\n{}", function(40_000));
    let module = Module::new(&text);
    assert!(["First", "Last"].iter().all(|&name| module.declarations().types.contains_key(name)));
    assert!(module.functions().eq((0..=40_000).map(|number| module.find(&format!("f{number}")).unwrap())));
}

#[test]
fn files_of_a_package_lend_their_types_unless_they_disagree() {
    let sandbox = Sandbox::new();
    let declare = |file: &str, field: &str| {
        let padding = "// comment\n".repeat(3000);
        let text = format!("sil_stage canonical\n{padding}struct Helper {{\n  @_hasStorage var a: {field}\n}}\n");
        sandbox.write(&format!("dumps/p/{file}.sil.zst"), zstd::encode_all(text.as_bytes(), 1).unwrap());
    };
    // The value is never destroyed, which is right only if it is trivial.
    sandbox.write(
        "dumps/p/User.sil",
        "sil_stage canonical\nsil [ossa] @f : $@convention(thin) (@in Helper) -> () {\nbb0(%0 : $*Helper):\n  \
         %1 = tuple ()\n  return %1\n}\n",
    );
    (0..20).for_each(|number| declare(&format!("Agrees{number}"), "String"));
    sandbox.silmill("run dumps -o out -j 4").code(3);
    assert_eq!(sandbox.json("out/summary.json")["statuses"]["invalid_input"], 1);
    declare("Differs", "Int");
    sandbox.silmill("run dumps -o out -j 4").success();

    sandbox.write("other/User.sil", sandbox.read("dumps/p/User.sil"));
    sandbox.write("other/Protocol.sil", "sil_stage canonical\nprotocol Helper {\n}\n");
    sandbox.silmill("run other -o out").success();
}

#[test]
fn a_load_stays_a_copy_if_a_part_of_unknown_type_is_returned() {
    let text = "sil_stage canonical
        sil [ossa] @f : $@convention(thin) (@in_guaranteed (Imported, String)) -> Imported {
        bb0(%0 : $*(Imported, String)):
          %1 = load [copy] %0
          (%2, %3) = destructure_tuple %1
          destroy_value %3
          return %2
        }";
    assert_eq!(totals("part.sil", text)[0]["ossa"]["passes"]["semantic-arc"]["bailouts"]["unknown-type"], 1);
}

#[test]
fn only_a_trivial_load_proves_an_undeclared_type_trivial() {
    let is_trivial = |access: &str| {
        let text = format!(
            "sil_stage canonical\nsil [ossa] @f : $@convention(thin) (@inout Imported) -> () {{\nbb0(%0 : $*Imported):\n  \
             %1 = enum $Imported, #Imported.empty!enumelt\n  {access}\n  unreachable\n}}\n"
        );
        let module = Module::new(&text);
        module.read(|reader| {
            let f = reader.parse(module.find("f").unwrap()).unwrap();
            f.value_facts(f.arguments(f.entry())[0]).trivial
        })
    };
    assert_eq!(is_trivial("%2 = load [trivial] %0"), Truth::Yes);
    assert_eq!(is_trivial("store %1 to [trivial] %0"), Truth::Unknown);
}
