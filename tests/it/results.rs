//! `run` and `merge`: what a results folder holds, and how it gets there.

use std::collections::BTreeMap;
use std::fs;

use silmill::report::{Metrics, Origin, Results};

use crate::limits::{FULL_DISK, under};
use crate::sandbox::{NAMES, Sandbox};
use crate::support::{files_below, repository};

/// A sandbox with a copy of the sample dumps in `dumps`.
pub fn with_sample() -> Sandbox {
    let (sandbox, sample) = (Sandbox::new(), repository("datasets/sample"));
    for file in files_below(&sample, "sil") {
        sandbox.write(&format!("dumps/{}", file.strip_prefix(&sample).unwrap().display()), fs::read(&file).unwrap());
    }
    sandbox
}

/// Every file of a results folder but the timings.
fn contents(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, String> {
    let root = sandbox.path(folder);
    let files = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
    let files = files.filter(|entry| entry.file_type().is_file() && entry.file_name() != "timings.json");
    files
        .map(|entry| {
            (entry.path().strip_prefix(&root).unwrap().display().to_string(), fs::read_to_string(entry.path()).unwrap())
        })
        .collect()
}

#[test]
fn the_sample_gives_all_three_metrics_and_rows_that_add_up() {
    let sandbox = with_sample();
    assert!(sandbox.output("run dumps -o out").contains("-sil-stop-optzns-before-lowering-ownership"));
    let results = Results::open(&sandbox.path("out")).unwrap();
    let (raw, ossa) = (&results.summary.stages["raw"], &results.summary.stages["ossa"]);
    assert!(ossa.metrics.copies_removed > 0 && ossa.metrics.destroys_moved > 0 && raw.metrics.boxes_promoted > 0);
    assert!(!raw.passes.contains_key("copy-propagation"));
    for (stage, totals) in &results.summary.stages {
        let functions = results.functions().unwrap().map(Result::unwrap);
        let counted = functions.filter(|row| *row.place.stage == **stage && row.cells.origin.counts_in_totals());
        assert_eq!(counted.map(|row| row.metrics).sum::<Metrics>(), totals.metrics);
        for (name, pass) in &totals.passes {
            let bailouts = results.bailouts().unwrap().map(Result::unwrap);
            let declined =
                bailouts.filter(|row| *row.place.stage == **stage && *row.cells.pass == **name).count() as u64;
            assert_eq!(declined, pass.bailouts.values().sum::<u64>());
            assert_eq!(pass.candidates, pass.applied + pass.limited + declined);
        }
    }
    assert!(results.functions().unwrap().any(|row| row.unwrap().cells.origin == Origin::Clone));
}

#[test]
fn results_do_not_depend_on_threads_cache_or_shards() {
    let sandbox = with_sample();
    sandbox.silmill("run dumps -o plain --emit-sil -j 1 -c aggressive").success();
    sandbox.silmill("run dumps -o threads --emit-sil -j 4 -c aggressive").success();
    assert_eq!(contents(&sandbox, "threads"), contents(&sandbox, "plain"));
    for shard in 1..=3 {
        sandbox.silmill(&format!("run dumps -o shard{shard} --emit-sil -c aggressive --shard {shard}/3")).success();
    }
    sandbox.silmill("merge shard3 shard1 shard2 -o merged").success();
    assert_eq!(contents(&sandbox, "merged"), contents(&sandbox, "plain"));

    sandbox.silmill("run dumps -o plain").success();
    let reused = |flags: &str| {
        sandbox.silmill(&format!("run dumps -o cached --cache cache {flags}")).success();
        sandbox.json("cached/timings.json")["modules_from_cache"].as_u64().unwrap()
    };
    let files = sandbox.json("plain/summary.json")["files"].as_u64().unwrap();
    assert_eq!((reused(""), reused("")), (0, files));
    let mut entries = sandbox.list("cache");
    entries.sort_by_key(|name| sandbox.path("cache").join(name).metadata().unwrap().len());
    // The smallest entry is the hash of the executable.
    entries[..2].iter().for_each(|name| sandbox.write(&format!("cache/{name}"), "damaged"));
    assert_eq!(reused(""), files - 1);
    assert_eq!(contents(&sandbox, "cached"), contents(&sandbox, "plain"));
    assert_eq!(reused("--set barriers=lexical"), 0);
}

#[test]
fn runs_that_share_a_cache_at_once_give_the_plain_results() {
    let sandbox = with_sample();
    sandbox.silmill("run dumps -o plain").success();
    std::thread::scope(|scope| {
        for folder in ["a", "b", "c", "d"] {
            let sandbox = &sandbox;
            scope.spawn(move || {
                sandbox.silmill(&format!("run dumps -o {folder} --cache cache")).success();
                assert_eq!(contents(sandbox, folder), contents(sandbox, "plain"));
            });
        }
    });
}

#[test]
fn a_new_declaration_beside_a_module_misses_the_cache() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("dumps/p/A.sil", &[false]);
    sandbox.write("dumps/p/B.sil", "sil_stage raw\nstruct S {}\n");
    sandbox.silmill("run dumps -o out --cache cache").success();
    sandbox.write("dumps/p/B.sil", "sil_stage raw\nclass S {}\n");
    sandbox.silmill("run dumps -o out --cache cache").success();
    assert_eq!(sandbox.json("out/timings.json")["modules_from_cache"], 0);
}

#[test]
fn merge_refuses_shards_that_do_not_make_a_whole() {
    let sandbox = with_sample();
    for (folder, flags) in
        [("a", "--shard 1/2"), ("b", "--shard 2/2"), ("other", "--shard 2/2 --passes none"), ("whole", "")]
    {
        sandbox.silmill(&format!("run dumps -o {folder} {flags}")).success();
    }
    sandbox.write_boxes("dumps/late/A.sil", &[false]);
    sandbox.silmill("run dumps -o later --shard 2/2").success();
    for (shards, complaint) in [
        ("a", "shard 2/2 is missing"),
        ("a a b", "the same shard"),
        ("a other", "different configs"),
        ("a later", "different corpora"),
        ("a whole", "not a shard"),
    ] {
        let errors = sandbox.errors(&format!("merge {shards} -o merged"), 2);
        assert!(errors.contains(complaint), "{errors}");
    }
    assert!(!sandbox.path("merged").exists());
}

#[test]
fn only_a_folder_of_our_own_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("dumps/A.sil", &[false]);
    sandbox.write("theirs/summary.json", "{}");
    assert!(sandbox.errors("run dumps -o theirs", 2).contains("not written by silmill"));
    sandbox.silmill("run dumps -o out --emit-sil").success();
    assert!(sandbox.errors("run out/sil -o out", 2).contains("inside the results folder"));
    sandbox.write("out/notes.txt", "mine");
    assert!(sandbox.errors("run dumps -o out", 2).contains("notes.txt"));
    assert_eq!(sandbox.read("out/notes.txt"), "mine");
    assert_eq!(sandbox.list("."), ["dumps", "out", "theirs"]);
}

#[test]
fn a_run_that_cannot_write_leaves_the_earlier_results() {
    let sandbox = with_sample();
    sandbox.silmill("run dumps -o out --passes none").success();
    let before = contents(&sandbox, "out");
    assert_eq!(under(&sandbox, FULL_DISK, "run dumps -o out").0, Some(2));
    assert_eq!(contents(&sandbox, "out"), before);
    assert_eq!(sandbox.list("."), ["dumps", "out"]);
}

#[test]
fn an_interrupted_run_leaves_the_earlier_results_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("A.sil", &[false]);
    sandbox.silmill("run A.sil -o out").success();
    let before = contents(&sandbox, "out");
    assert!(sandbox.command("mkfifo", "stalled.sil").status().unwrap().success());
    let mut run = sandbox.command(crate::sandbox::SILMILL, "run stalled.sil -o out").spawn().unwrap();
    // Opening the pipe waits until the run is reading it.
    let _pipe = fs::OpenOptions::new().write(true).open(sandbox.path("stalled.sil")).unwrap();
    assert!(sandbox.command("sh", &format!("-c 'kill -INT {}'", run.id())).status().unwrap().success());
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_eq!(contents(&sandbox, "out"), before);
    assert_eq!(sandbox.list("."), ["A.sil", "out", "stalled.sil"]);
}

#[test]
fn names_stay_text_in_a_spreadsheet_and_read_back_exactly() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("dumps/=cmd/A.sil", &[false; 4]);
    sandbox.silmill("run dumps -o out").success();
    let mut cells =
        csv::Reader::from_path(sandbox.path("out/functions.csv")).unwrap().into_records().map(Result::unwrap);
    assert!(cells.all(|row| row.iter().all(|cell| !cell.starts_with(['=', '@', '+']))));
    let rows = Results::open(&sandbox.path("out")).unwrap().functions().unwrap();
    assert_eq!(rows.map(|row| row.unwrap().cells.demangled.to_string()).collect::<Vec<_>>(), NAMES);
    assert!(sandbox.json("out/summary.json")["packages"]["=cmd"].is_object());
}

#[test]
fn bodies_from_other_modules_stay_out_of_totals_and_a_repeated_module_is_noticed() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("dumps/p/A.sil", &[false, false]);
    sandbox
        .write("dumps/p/A.sil", sandbox.read("dumps/p/A.sil").replacen("sil [ossa]", "sil public_external [ossa]", 1));
    sandbox.write("dumps/p/Again.sil", sandbox.read("dumps/p/A.sil"));
    assert!(sandbox.output("run dumps -o out").contains("look like one module"));
    let summary = sandbox.json("out/summary.json");
    assert_eq!((&summary["statuses"]["ok"], &summary["stages"]["raw"]["boxes_promoted"]), (&4.into(), &2.into()));
}

#[test]
fn a_misspelt_name_gets_the_right_one() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("A.sil", &[false]);
    sandbox.write("typo.toml", "[destroy-hoisting]\nbarrier = \"all\"\n");
    for (flags, hint) in [
        ("--passes box-to-stak", "`box-to-stack`"),
        ("--set barrier=all", "`barriers`"),
        ("--set barriers=some", "all | lexical"),
        ("-c swift6.2", "`swift-6.2`"),
        ("-c typo.toml", "`destroy-hoisting.barriers`"),
        ("--limit temp-rvalu.1", "`temp-rvalue`"),
    ] {
        let errors = sandbox.errors(&format!("run A.sil -o out {flags}"), 2);
        assert!(errors.contains(hint), "{errors}");
    }
}

#[test]
fn a_limit_counts_what_it_holds_back() {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("A.sil", &[false, false, false]);
    for (flags, applied, limited) in
        [("--limit 1.0", 0, 3), ("--limit box-to-stack.0@f1", 2, 1), ("--only f2", 1, 0), ("--limit 0", 0, 0)]
    {
        sandbox.silmill(&format!("run A.sil -o out {flags}")).success();
        let pass = &sandbox.json("out/summary.json")["stages"]["raw"]["passes"]["box-to-stack"];
        assert_eq!((&pass["applied"], &pass["limited"]), (&applied.into(), &limited.into()), "{flags}");
    }
}

#[test]
fn a_destroy_that_two_steps_move_is_one_move() {
    let sandbox = Sandbox::new();
    // The destroy stops at the load, and goes further once that has been removed.
    let function = "
        sil_stage canonical
        class C {}
        struct S { var c: C; var n: Builtin.Int64 }
        sil [ossa] @f : $@convention(thin) (@in S) -> () {
        bb0(%0 : $*S):
          %1 = integer_literal $Builtin.Int64, 1
          %2 = struct_element_addr %0, #S.n
          store %1 to [trivial] %2
          %3 = integer_literal $Builtin.Int64, 2
          %4 = load [trivial] %2
          %5 = tuple ()
          destroy_addr %0
          return %5
        }";
    sandbox.write("A.sil", function);
    let moved = |passes: &str| {
        sandbox.silmill(&format!("run A.sil -o out --passes {passes}")).success();
        let totals = &sandbox.json("out/summary.json")["stages"]["ossa"];
        (totals["destroys_moved"].as_i64().unwrap(), totals["destroy_distance"].as_i64().unwrap())
    };
    let (once, twice) =
        (moved("destroy-hoisting"), moved("destroy-hoisting,redundant-load-elimination,destroy-hoisting"));
    assert_eq!((once, twice), ((1, 1), (1, 2)));
}
