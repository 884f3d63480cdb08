//! The passes on retains and releases, on files that have no ownership to begin with. They promise
//! more than the others: at every call, exactly the same objects are alive.

use fastrand::Rng;
use silmill::ir::Stage;

use super::{RUNS, Settings, generator, interpreter, seeds, subject};

const PASSES: [&str; 5] =
    ["lower-aggregates", "combine", "early-code-motion", "release-hoisting", "function-signature-opts"];

fn only(pass: &'static str) -> Settings {
    Settings { passes: vec![pass], ..Settings::default() }
}

/// For each run, every call with the objects that are alive at it.
fn trace(text: &str) -> Result<Vec<Vec<String>>, String> {
    let describe = |event: interpreter::Event| format!("{} with {:?}", event.call, event.live_objects);
    Ok(interpreter::run(text, RUNS)?.into_iter().map(|run| run.into_iter().map(describe).collect()).collect())
}

#[test]
fn every_object_dies_between_the_same_two_calls() {
    let mut changed = [0; PASSES.len()];
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let before = generator::module(random.fork(), random.usize(1..24));
        let before = only("ownership-elimination").apply(&before).unwrap();
        let expected = trace(&before).unwrap();
        let changes_subject = |settings: Settings| {
            let after = settings.apply(&before).unwrap_or_else(|error| panic!("seed {seed}, {settings:?}: {error}"));
            let found = trace(&after);
            assert_eq!(found.as_ref(), Ok(&expected), "seed {seed}, {settings:?}:\n{}\n{after}", subject(&before));
            subject(&before) != subject(&after)
        };
        let alone = seed as usize % PASSES.len();
        changed[alone] += usize::from(changes_subject(only(PASSES[alone])));
        changes_subject(Settings::default().extended(&mut random, Stage::Lowered, |pass| PASSES.contains(&pass)));
    }
    let tries = seeds().count() / PASSES.len();
    for (pass, changed) in PASSES.into_iter().zip(changed) {
        assert!(changed * 5 >= tries, "{pass} changed only {changed} of {tries} functions");
    }
}
