//! `silmill export`.

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::{Value, json};

use crate::sandbox::{NAMES, Sandbox};
use crate::support::repository;

const PACKAGE: &str = "it's \"a\\b\", é";

fn with_results() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_boxes(&format!("dumps/{PACKAGE}/App.sil"), &[false, true]);
    sandbox.silmill("run dumps -o results").success();
    sandbox
}

fn json_of(sandbox: &Sandbox, format: &str) -> Value {
    serde_json::from_str(&sandbox.output(&format!("export results --format {format}"))).unwrap()
}

fn has(list: &Value, item: &Value) -> bool {
    list.as_array().unwrap().contains(item)
}

#[test]
fn benchmark_services_get_totals_under_exact_names() {
    let sandbox = with_results();
    let entry = |name| json!({ "name": name, "unit": "count", "value": 1 });
    assert!(has(&json_of(&sandbox, "github-benchmark"), &entry("raw/boxes_promoted")));
    assert!(has(&json_of(&sandbox, "github-benchmark --direction smaller"), &entry("raw/box-to-stack/bailouts")));
    assert_eq!(json_of(&sandbox, "bencher")[format!("raw/{PACKAGE}")]["boxes-promoted"], json!({ "value": 1 }));

    let lnt = json_of(&sandbox, "lnt --machine box --order 12");
    assert_eq!(
        [&lnt["format_version"], &lnt["machine"]["name"], &lnt["run"]["llvm_project_revision"]],
        ["2", "box", "12"]
    );
    assert!(has(&lnt["tests"], &json!({ "name": format!("raw/{PACKAGE}/boxes_promoted"), "score": 1 })));
}

#[test]
fn a_cached_run_has_no_throughput() {
    let sandbox = with_results();
    let has_throughput = || {
        sandbox.silmill("run dumps -o results --cache cache").success();
        json_of(&sandbox, "bencher").get("run").is_some()
    };
    assert_eq!([has_throughput(), has_throughput()], [true, false]);
}

#[test]
fn text_formats_escape_names() {
    let sandbox = with_results();
    let prometheus = sandbox.output("export results --format prometheus");
    assert!(prometheus.contains(r#"silmill_boxes_promoted{package="it's \"a\\b\", é",stage="raw"} 1"#), "{prometheus}");
    let remarks = sandbox.output("export results --format remarks");
    let remarks: Vec<_> = remarks.split_terminator("...\n").collect();
    assert!(remarks[0].starts_with("--- !Passed\nPass: 'box-to-stack'\n") && remarks[1].starts_with("--- !Missed\n"));
    assert!(remarks[1].contains(r#"DebugLoc: { File: 'it''s "a\b", é/App.sil', Line: 21, Column: 0 }"#), "{remarks:?}");
}

#[test]
fn sil_stats_rows_add_up_to_the_summary() {
    let sandbox = Sandbox::new();
    sandbox.silmill(&format!("run '{}' -o results", repository("datasets/sample").display())).success();
    let mut removed = 0;
    for line in sandbox.output("export results --format sil-stats").lines() {
        let [kind, counter, stage, _, _, _, old, new, _, _] = line.split(", ").collect::<Vec<_>>()[..] else {
            panic!("not ten fields: {line}");
        };
        if [kind, counter, stage] == ["function", "copies", "ossa"] {
            removed += old.parse::<i64>().unwrap() - new.parse::<i64>().unwrap();
        }
    }
    assert!(removed > 0);
    assert_eq!(sandbox.json("results/summary.json")["stages"]["ossa"]["copies_removed"], removed);
}

#[test]
fn parquet_has_typed_columns_and_unguarded_text() {
    let sandbox = with_results();
    let column = |table: &str, name: &str| -> Vec<Field> {
        sandbox.silmill(&format!("export results --format parquet --table {table} -o out.parquet")).success();
        let reader = SerializedFileReader::new(std::fs::File::open(sandbox.path("out.parquet")).unwrap()).unwrap();
        let cells = reader.get_row_iter(None).unwrap().flat_map(|row| row.unwrap().into_columns());
        cells.filter(|(column, _)| column == name).map(|(_, cell)| cell).collect()
    };
    assert_eq!(column("functions", "demangled"), NAMES.map(|name| Field::Str(name.to_owned()))[..2]);
    assert_eq!(column("functions", "changed"), [Field::Bool(true), Field::Bool(false)]);
    assert_eq!(column("passes", "applied"), [Field::Long(1), Field::Long(0)]);
    assert_eq!(column("modules", "boxes_promoted"), [Field::Long(1)]);
    assert_eq!(column("bailouts", "source_line"), [Field::Null]);
}

#[test]
fn a_failed_export_leaves_the_earlier_file() {
    let sandbox = with_results();
    sandbox.write("out.yaml", "earlier");
    sandbox.write("results/bailouts.csv", sandbox.read("results/bailouts.csv") + "cut,short\n");
    assert!(sandbox.errors("export results --format remarks -o out.yaml", 2).contains("bailouts.csv"));
    assert_eq!(sandbox.read("out.yaml"), "earlier");
    assert!(sandbox.errors("export results --format lnt --table passes", 2).contains("--table does not apply"));
}
