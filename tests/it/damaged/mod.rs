//! Seeded damage to real and hand-written files, and what the fuzzers found. It is never our fault.
//!
//! `SILMILL_SEEDS=1000` tries more.

mod checks;
mod damage;

use std::fs;

use fastrand::Rng;

use crate::support::{files_below, repository};

/// For each file.
const SEEDS: u64 = 8;

fn check(text: &str) -> Result<(), String> {
    checks::check_parser(text).and_then(|()| checks::check_pipeline(text))
}

#[test]
fn damaged_files_cause_no_panic_and_no_invalid_output() {
    let rounds = std::env::var("SILMILL_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let mut failures = String::new();
    for file in ["datasets/sample", "tests/passes"].map(|folder| files_below(&repository(folder), "sil")).concat() {
        // Seeds follow from the text, so a new file does not change the damage to the others.
        let whole = fs::read_to_string(&file).unwrap();
        let mut random = Rng::with_seed(whole.len() as u64);
        for round in 0..rounds {
            let mut text = damage::excerpt(&whole, &mut random);
            (0..random.usize(1..4)).for_each(|_| damage::damage(&mut text, &mut random));
            if let Err(message) = check(&text) {
                let kept = format!("{}/damaged-{}-{round}.sil", env!("CARGO_TARGET_TMPDIR"), whole.len());
                fs::write(&kept, text).unwrap();
                failures += &format!("{kept}, from {}: {message}\n", file.display());
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn what_the_fuzzers_found_stays_fixed() {
    let findings = files_below(&repository("tests/fuzz-findings"), "sil");
    assert!(!findings.is_empty());
    for file in findings {
        check(&fs::read_to_string(&file).unwrap()).unwrap_or_else(|message| panic!("{}: {message}", file.display()));
    }
}
