//! How much longer each pass and the verifier take on ten times the input, in each direction.
//!
//! `cargo bench --bench scaling [-- [SIZE] [ROW…] [each]]` prints a table of the ratios. Linear is 10.
//! A cell has the worst of the row's kinds of work, or with `each` all of them and their times. A dash
//! means that it has no such work.
//!
//! A star marks work that is quadratic for the pass, and cut short by its step budget. It is timed with
//! a budget so small that both sizes use it up, which shows whether the budget really bounds the time.
//!
//! Times are the thread's CPU time, so other processes hardly show. The smaller input is run ten times
//! over in one module, so that both runs are equally long.

mod clock;
mod shapes;
mod work;

use std::time::Duration;

use clock::{Timed, cpu_time};
use shapes::{SHAPES, Shape};
use silmill::ir::Stage;
use silmill::pipeline::{Config, Pipeline, Registry, Status, run_module};
use silmill::syntax::Module;
use silmill::verify::verify;
use work::{WORK, Work};

/// Ten times this gives functions of about 25,000 instructions, as the largest real ones have.
const SIZE: usize = 250;
const FACTOR: usize = 10;
/// A time counts once another run has come this close to it, or after `MAX_RUNS`.
const AGREEMENT: f64 = 1.03;
const MAX_RUNS: usize = 6;
/// In percent of the usual one.
const SMALL_BUDGET: u32 = 10;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What a row times.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Verifier,
    LastPass,
    /// Parsing, the passes, their clones, verification and printing.
    Everything,
}

struct Row {
    name: &'static str,
    part: Part,
    /// They run once each, with the options of `aggressive`.
    passes: String,
    work: Vec<Work>,
}

struct Measurement {
    ratio: f64,
    large: Duration,
    is_over_budget: bool,
}

impl Row {
    /// The time of one run with `budget` percent of the usual steps, and whether they ran out.
    fn run(&self, text: &str, shape: &Shape, budget: u32) -> (Duration, bool) {
        let (module, place) = (Module::new(text), format!("{} on {}", self.name, shape.name));
        if self.part == Part::Verifier {
            return (time_verifier(&module), false);
        }
        let mut config = Config::built_in(&Registry::default(), "aggressive").expect("it is built in");
        for (key, value) in [("passes", &*self.passes), ("rounds", "1"), ("step-budget", &budget.to_string())] {
            config.set(key, value).expect("it is a setting");
        }
        let pipeline = Pipeline { verify_all_inputs: true, ..Pipeline::new(config) };
        let mut plan = pipeline.plan(module.form().stage);
        assert!(plan.skipped.is_empty(), "{place}: the module is at another stage");
        let last = plan.steps.len() - 1;
        let pass = Timed::wrap(&mut plan.steps[last]);
        let (outcome, whole) = cpu_time(|| run_module(&module, &plan, self.part == Part::Everything, &|_| {}));

        let problem = outcome.functions.iter().find_map(|function| Some(&function.problem.as_ref()?.message));
        assert_eq!(outcome.worst_status(), Status::Ok, "{place}: {problem:?}");
        let steps = outcome.functions.iter().flat_map(|function| &function.steps);
        let records = steps.filter(|done| done.step == last).map(|done| &done.record);
        assert!(records.clone().any(|record| record.candidates() > 0), "{place}: there is no candidate");
        let ran_out = records.flat_map(|record| &record.bailouts).any(|bailout| bailout.reason.name == "over-budget");
        (if self.part == Part::Everything { whole } else { pass.total() }, ran_out)
    }

    fn measure(&self, shape: &Shape, work: Work, size: usize) -> Measurement {
        let texts = [shape.module(work, size, FACTOR), shape.module(work, FACTOR * size, 1)];
        let (_, is_over_budget) = self.run(&texts[1], shape, 100);
        let budget = if is_over_budget { SMALL_BUDGET } else { 100 };
        let is_settled = |times: &Vec<Duration>| match times[..] {
            [best, second, ..] => second <= best.mul_f64(AGREEMENT) || times.len() == MAX_RUNS,
            _ => false,
        };
        let mut times = [Vec::new(), Vec::new()];
        while !times.iter().all(is_settled) {
            for (text, times) in texts.iter().zip(&mut times) {
                times.push(self.run(text, shape, budget).0);
                times.sort();
            }
        }
        let [small, large] = times.map(|times| times[0]);
        Measurement { ratio: FACTOR as f64 * large.div_duration_f64(small), large, is_over_budget }
    }

    fn cell(&self, shape: &Shape, size: usize, shows_each: bool) -> String {
        let fitting = self.work.iter().filter(|work| shape.subject.is_none_or(|subject| subject == work.subject));
        let all: Vec<_> = fitting.map(|&work| self.measure(shape, work, size)).collect();
        let show = |it: &Measurement| format!("{:.0}{}", it.ratio, if it.is_over_budget { "*" } else { "" });
        match all.iter().max_by(|one, other| one.ratio.total_cmp(&other.ratio)) {
            None => "–".to_owned(),
            Some(_) if shows_each => {
                all.iter().map(|it| format!("{} ({:.1?})", show(it), it.large)).collect::<Vec<_>>().join(", ")
            }
            Some(worst) => show(worst),
        }
    }
}

fn time_verifier(module: &Module<'_>) -> Duration {
    module.read(|reader| {
        let time_one = |id| {
            let f = reader.parse(id).expect("the generated function is well-formed");
            let (verdict, time) = cpu_time(|| verify(&f));
            assert!(verdict.violations.is_empty(), "@{} is not valid", f.name());
            reader.recycle(f);
            time
        };
        module.definitions().map(time_one).sum()
    })
}

fn rows() -> Vec<Row> {
    let work_for = |pass| {
        let work: Vec<_> = WORK.into_iter().filter(|work| work.passes.contains(&pass)).collect();
        assert!(!work.is_empty(), "nothing in work.rs is for {pass}");
        work
    };
    let mut rows = vec![Row { name: "verifier", part: Part::Verifier, passes: String::new(), work: WORK.to_vec() }];
    for info in Registry::default().passes().map(|pass| pass.info()) {
        // lower-aggregates has most of its work without ownership.
        let needs_lowering = info.stages == [Stage::Lowered] || info.name == "lower-aggregates";
        let passes = format!("{}{}", if needs_lowering { "ownership-elimination," } else { "" }, info.name);
        rows.push(Row { name: info.name, part: Part::LastPass, passes, work: work_for(info.name) });
    }
    let cloner = "mandatory-box-to-stack";
    rows.push(Row {
        name: "whole run, with clones",
        part: Part::Everything,
        passes: cloner.into(),
        work: work_for(cloner),
    });
    rows
}

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("there is no pool yet");
    let (arguments, mut rows): (Vec<_>, _) = (std::env::args().collect(), rows());
    let is_given = |name| arguments.iter().any(|argument| argument == name);
    let size = arguments.iter().find_map(|argument| argument.parse().ok()).unwrap_or(SIZE);
    if rows.iter().any(|row| is_given(row.name)) {
        rows.retain(|row| is_given(row.name));
    }
    println!("| | {} |\n|---|{}", SHAPES.map(|shape| shape.name).join(" | "), "--:|".repeat(SHAPES.len()));
    for row in rows {
        println!("| {} | {} |", row.name, SHAPES.map(|shape| row.cell(&shape, size, is_given("each"))).join(" | "));
    }
}
