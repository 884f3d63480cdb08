//! What the snapshots of destroy hoisting cannot show.

use crate::support::{files_below, optimize, pipeline, repository};

#[test]
fn a_second_run_rewrites_nothing() {
    for path in files_below(&repository("tests/passes/destroy-hoisting"), "sil") {
        let text = std::fs::read_to_string(&path).unwrap();
        let settings = text.lines().filter_map(|line| line.strip_prefix("// SET: "));
        let pipeline = pipeline(["passes=destroy-hoisting"].into_iter().chain(settings));
        let (_, once) = optimize(&text, &pipeline);
        let (outcome, twice) = optimize(&once, &pipeline);
        assert_eq!(once, twice, "{}", path.display());
        let mut records = outcome.functions.iter().flat_map(|function| &function.steps).map(|step| &step.record);
        assert!(records.all(|record| record.applied == 0 && record.counters.is_empty()), "{}", path.display());
    }
}
