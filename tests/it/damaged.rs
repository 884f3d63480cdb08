//! Seeded damage to real and hand-written files. Whatever comes of it, it is never our fault.
//!
//! `SILMILL_SEEDS=100000` tries more.

use std::collections::BTreeMap;

use fastrand::Rng;
use silmill::pipeline::{Config, Pipeline, Registry, Status, run_module};
use silmill::report::problem_record;
use silmill::syntax::Module;

use crate::support::{files_below, repository};

const SEEDS: u64 = 1500;
const PIECES: [&str; 24] = [
    "(", ")", "<", ">", "{", "}", "[", "]", "\"", "`", "\\", "//", "/*", "$", "@", "#", ",", ":", "\n", "τ", "%0",
    "undef", " -> ", "sil ",
];

/// The declarations of `text`, and a few of its functions.
fn excerpt(text: &str, random: &mut Rng) -> String {
    let module = Module::new(text);
    let definitions: Vec<_> = module.definitions().collect();
    let functions =
        definitions.iter().skip(random.usize(..definitions.len())).take(2).map(|&id| module.function_text(id));
    [&text[..module.function(definitions[0]).range.start]].into_iter().chain(functions).collect::<Vec<_>>().join("\n")
}

fn damage(text: &mut String, random: &mut Rng) {
    let mut place = || text.floor_char_boundary(random.usize(..=text.len()));
    let (at, other) = (place(), place());
    let near = |at: usize, reach| text.floor_char_boundary(at + reach);
    let line = |at: usize| {
        text[..at].rfind('\n').map_or(0, |start| start + 1)
            ..text[at..].find('\n').map_or(text.len(), |end| at + end + 1)
    };
    let (range, replacement) = match random.u8(..6) {
        0 => (at..near(at, random.usize(1..12)), String::new()),
        1 => (at..near(at, random.usize(..2)), PIECES[random.usize(..PIECES.len())].to_owned()),
        2 => (at..at, text[other..near(other, random.usize(..40))].to_owned()),
        3 => (line(at), String::new()),
        4 => (line(at).start..line(at).start, text[line(other)].to_owned()),
        _ => (near(at, text.len() / 2)..text.len(), String::new()),
    };
    text.replace_range(range, &replacement);
}

#[test]
fn damaged_files_never_cause_a_panic() {
    let files = ["datasets/sample", "tests/passes"].map(|folder| files_below(&repository(folder), "sil")).concat();
    let texts: Vec<_> = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let pipelines =
        ["aggressive", "full"].map(|name| Pipeline::new(Config::built_in(&Registry::default(), name).unwrap()));
    let mut panics = BTreeMap::new();
    for seed in 0..std::env::var("SILMILL_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap()) {
        let mut random = Rng::with_seed(seed);
        let mut text = excerpt(&texts[random.usize(..texts.len())], &mut random);
        (0..random.usize(1..4)).for_each(|_| damage(&mut text, &mut random));
        let module = Module::new(&text);
        let outcome =
            run_module(&module, &pipelines[random.usize(..pipelines.len())].plan(module.form().stage), true, &|_| {});
        outcome.write_sil(&module, &mut Vec::new()).unwrap();
        for problem in outcome.functions.iter().filter_map(|function| problem_record(&module, function)) {
            assert!(problem.render("damaged.sil", false).starts_with("error: damaged.sil:"));
            if problem.status == Status::RolledBack.name() && problem.message.starts_with("panicked") {
                panics
                    .entry(problem.message.rsplit(" at ").next().unwrap().to_owned())
                    .or_insert((seed, problem.message));
            }
        }
    }
    assert!(panics.is_empty(), "{panics:#?}");
}
