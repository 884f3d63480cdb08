//! `silmill record`, and the scripts that drive whole runs.

use std::process::Stdio;

use assert_cmd::assert::OutputAssertExt;
use rusqlite::Connection;

use crate::sandbox::{NAMES, SILMILL, Sandbox};
use crate::support::repository;

/// The first column of each row, as text.
fn query(sandbox: &Sandbox, file: &str, sql: &str) -> Vec<String> {
    let connection = Connection::open(sandbox.path(file)).unwrap();
    let mut statement = connection.prepare(&format!("WITH found(x) AS ({sql}) SELECT '' || x FROM found")).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn with_results() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_boxes("dumps/app/App.sil", &[false, false, true, false]);
    sandbox.silmill("run dumps -o results").success();
    sandbox
}

#[test]
fn a_run_is_recorded_once_with_its_labels_and_exact_names() {
    let sandbox = with_results();
    let record = "record results --history new/h.sqlite --label \"it's\" --commit abc --date 2026-03-01T05:00:00+01:00";
    sandbox.silmill(record).success();
    let before = std::fs::read(sandbox.path("new/h.sqlite")).unwrap();
    assert!(sandbox.output(record).starts_with("Already recorded, as run 1"));
    assert_eq!(before, std::fs::read(sandbox.path("new/h.sqlite")).unwrap());

    let query = |sql| query(&sandbox, "new/h.sqlite", sql);
    assert_eq!(query("SELECT concat_ws(' ', label, commit_id, date) FROM runs"), ["it's abc 2026-03-01T04:00:00Z"]);
    assert_eq!(query("SELECT stage || boxes_promoted FROM stage_totals"), ["raw3"]);
    assert_eq!(query("SELECT demangled FROM functions ORDER BY symbol"), NAMES);
}

#[test]
fn a_function_is_stored_only_when_its_result_changes() {
    let sandbox = with_results();
    for (date, escapes) in [
        ("2026-03-01", &[false, false, true][..]),
        ("2026-03-02", &[false, false, true]),
        ("2026-03-03", &[false, true]),
    ] {
        sandbox.write_boxes("dumps/app/App.sil", escapes);
        sandbox.record_night(date, "");
    }
    let sql = "SELECT concat_ws(' ', symbol, since_run || '..' || coalesce(until_run, ''), status, boxes_promoted)
               FROM function_results JOIN functions ON id = function_id ORDER BY 1";
    let expected = ["f0 1.. ok 1", "f1 1..3 ok 1", "f1 3.. ok 0", "f2 1..3 ok 0", "f2 3.. gone 0"];
    assert_eq!(query(&sandbox, "history.sqlite", sql), expected);
}

#[test]
fn only_our_own_database_is_touched() {
    let sandbox = with_results();
    sandbox.record_night("2026-03-01", "");
    Connection::open(sandbox.path("history.sqlite")).unwrap().pragma_update(None, "user_version", 7).unwrap();
    Connection::open(sandbox.path("other.sqlite")).unwrap().execute_batch("CREATE TABLE mine (x)").unwrap();
    sandbox.write("notes.txt", "These are not a database. ".repeat(20));
    for (file, message) in [
        ("history.sqlite", "schema version 7"),
        ("other.sqlite", "some other program"),
        ("notes.txt", "not a database"),
    ] {
        let before = std::fs::read(sandbox.path(file)).unwrap();
        for command in ["record results", "dashboard -o page.html"] {
            let errors = sandbox.errors(&format!("{command} --history {file}"), 2);
            assert!(errors.contains(message) && errors.contains(file), "{errors}");
        }
        assert_eq!(before, std::fs::read(sandbox.path(file)).unwrap());
    }
    assert!(sandbox.errors("dashboard --history missing.sqlite", 2).contains("holds no runs"));
    for date in ["yesterday", "5", "2026-02-30", "2026-03-01x"] {
        assert!(sandbox.errors(&format!("record results --history h --date {date}"), 2).contains("expected a date"));
    }
}

#[test]
fn concurrent_writers_wait_for_each_other() {
    let sandbox = with_results();
    let start = |number| {
        let arguments = format!("record results --history history.sqlite --label {}", number % 6);
        sandbox.command(SILMILL, &arguments).stdout(Stdio::null()).spawn().unwrap()
    };
    let writers: Vec<_> = (0..12).map(start).collect();
    assert!(writers.into_iter().all(|mut writer| writer.wait().unwrap().success()));
    assert_eq!(query(&sandbox, "history.sqlite", "SELECT count(*) FROM runs"), ["6"]);
}

#[test]
fn a_killed_writer_leaves_a_whole_database() {
    let sandbox = Sandbox::new();
    for escapes in [false, true] {
        sandbox.write_boxes("dumps/app/App.sil", &[escapes; 200]);
        sandbox.silmill(&format!("run dumps -o {escapes}")).success();
    }
    let started = std::time::Instant::now();
    sandbox.silmill("record false --history history.sqlite").success();
    let (duration, mut random, mut runs) = (started.elapsed(), fastrand::Rng::with_seed(1), 1);
    for attempt in 0..100 {
        let arguments = format!("record {} --history history.sqlite --label {attempt}", runs % 2 == 1);
        let mut writer = sandbox.command(SILMILL, &arguments).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(duration.mul_f64(random.f64() * 1.3));
        writer.kill().unwrap();
        let has_finished = writer.wait().unwrap().success();

        let one = |sql| query(&sandbox, "history.sqlite", sql).remove(0);
        assert_eq!(one("SELECT * FROM pragma_integrity_check"), "ok");
        let now: usize = one("SELECT count(*) FROM runs").parse().unwrap();
        assert!(now == runs + 1 || (now == runs && !has_finished));
        runs = now;
        assert_eq!(one("SELECT count(*) FROM package_totals"), runs.to_string());
        assert_eq!(one("SELECT count(*) FROM function_results"), (200 * runs).to_string());
        assert_eq!(one("SELECT count(*) FROM function_results WHERE until_run IS NULL"), "200");
    }
}

#[test]
fn the_nightly_script_gates_records_and_can_be_rerun() {
    let sandbox = Sandbox::new();
    sandbox.write_package("app", "");
    let night = |date| sandbox.command(repository("scripts/nightly"), "'my state' app").env("DATE", date).assert();
    sandbox.write_boxes("my state/dumps/boxes/Boxes.sil", &[false, false]);
    night("2026-03-01").success();
    sandbox.write_boxes("my state/dumps/boxes/Boxes.sil", &[false, true]);
    night("2026-03-02").code(1);
    night("2026-03-02").code(1);
    assert!(sandbox.read("my state/site/changes.md").contains("boxes"));
    sandbox.write("app/Package.swift", "exit 1");
    night("2026-03-03").code(3);
    night("../..").code(2);
    assert_eq!(query(&sandbox, "my state/history.sqlite", "SELECT count(*) FROM runs"), ["3"]);
    assert_eq!(sandbox.list("my state/site"), ["changes.md", "index.html", "report.html"]);
}

#[test]
#[ignore = "needs GNU parallel"]
fn the_parallel_driver_gives_the_results_of_one_run() {
    let sandbox = Sandbox::new();
    ["a", "b", "c"].into_iter().for_each(|name| sandbox.write_package(&format!("my {{}} packages/{name}"), ""));
    let drive = || sandbox.command(repository("scripts/parallel-run"), "'my out' 5 'my {} packages'").assert();
    drive().success();
    sandbox.silmill("dump 'my {} packages' -o dumps").success();
    sandbox.silmill("run dumps -o plain").success();
    for file in ["summary.json", "modules.csv", "functions.csv"] {
        assert_eq!(sandbox.read(&format!("my out/results/{file}")), sandbox.read(&format!("plain/{file}")));
    }
    sandbox.write("my {} packages/b/Package.swift", "exit 1");
    drive().code(3);
}
