//! What `function-signature-opts` must not do, and must not claim.

use silmill::analysis::decomposition::without_deinit_rule;

use crate::support::{optimize, pipeline, repository};

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository("tests/passes/function-signature-opts").join(name)).unwrap()
}

#[test]
fn a_name_that_is_defined_twice_is_left_alone() {
    let text = std::fs::read_to_string(repository("tests/fuzz-findings/defined_twice.sil")).unwrap();
    let pipeline = pipeline(["passes=function-signature-opts"]);
    assert_eq!(optimize(&text, &pipeline).1, text);
    let once = &text[..text.rfind("sil @f").unwrap()];
    assert!(optimize(once, &pipeline).1.contains("signature_optimized_thunk"));
}

#[test]
fn the_deinit_rule_keeps_an_argument_whole() {
    let text = fixture("deinit.sil");
    let is_kept_whole = || optimize(&text, &pipeline(["passes=function-signature-opts"])).1 == text;
    assert!(is_kept_whole());
    assert!(!without_deinit_rule(is_kept_whole), "the fixture does not depend on the rule");
}

#[test]
fn a_body_that_moves_to_a_clone_is_not_counted_as_removed() {
    let pipeline = pipeline(["passes=function-signature-opts", "rewrite-calls=false"]);
    let (outcome, _) = optimize(&fixture("changes.sil"), &pipeline);
    assert_eq!(outcome.clones.len(), 4);
    assert!(outcome.functions.iter().all(|function| function.removed() == Default::default()));
}

#[test]
fn running_twice_makes_no_second_thunk() {
    let text = fixture("changes.sil");
    let once = optimize(&text, &pipeline(["passes=function-signature-opts"])).1;
    assert_eq!(optimize(&text, &pipeline(["passes=function-signature-opts,function-signature-opts"])).1, once);
}
