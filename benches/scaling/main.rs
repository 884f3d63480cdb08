//! How much longer each pass and the verifier take on ten times the input, in each direction.
//!
//! `cargo bench --bench scaling [-- PASS…]` prints a table of the ratios. Linear is 10.

mod shapes;

use std::time::Duration;

use silmill::ir::Stage;
use silmill::pipeline::{Config, Pipeline, Registry, Status, run_module};
use silmill::syntax::Module;

const SMALL: usize = 500;
const REPEATS: usize = 5;
/// Below this, the larger time is too short for its ratio to mean anything.
const NOISE: Duration = Duration::from_millis(1);

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `passes` with the options of `aggressive`, once each.
fn pipeline(passes: &str) -> Pipeline {
    let mut config = Config::built_in(&Registry::default(), "aggressive").expect("it is built in");
    config.set("passes", passes).and_then(|()| config.set("rounds", "1")).expect("the passes exist");
    Pipeline { verify_all_inputs: true, ..Pipeline::new(config) }
}

/// The least time of the last of `passes` on `text`, or of the verifier if there is none.
fn time(text: &str, passes: &str) -> Duration {
    let pipeline = pipeline(passes);
    let once = |_| {
        let module = Module::new(text);
        let outcome = run_module(&module, &pipeline.plan(module.form().stage), false, &|_| {});
        assert_eq!(
            outcome.worst_status(),
            Status::Ok,
            "{passes}: {:?}",
            outcome.functions.iter().find_map(|function| Some(&function.problem.as_ref()?.message))
        );
        outcome.timings.steps.last().copied().unwrap_or(outcome.timings.verify)
    };
    (0..REPEATS).map(once).min().unwrap_or_default()
}

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let mut rows = vec![("verifier", "none".to_owned())];
    for info in Registry::default().passes().map(|pass| pass.info()) {
        if info.stages.contains(&Stage::Ossa) {
            rows.push((info.name, info.name.to_owned()));
        } else if info.stages.contains(&Stage::Lowered) {
            rows.push((info.name, format!("ownership-elimination,{}", info.name)));
        }
    }
    println!(
        "| | {} |\n|---|{}",
        shapes::SHAPES.map(|(name, _)| name).join(" | "),
        "--:|".repeat(shapes::SHAPES.len())
    );
    let modules = shapes::SHAPES.map(|(_, generate)| [generate(SMALL), generate(10 * SMALL)]);
    for (name, passes) in
        rows.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        let ratios = modules.each_ref().map(|[small, large]| match (time(small, passes), time(large, passes)) {
            (_, large) if large < NOISE => "–".to_owned(),
            (small, large) => format!("{:.0}", large.div_duration_f64(small)),
        });
        println!("| {name} | {} |", ratios.join(" | "));
    }
}
