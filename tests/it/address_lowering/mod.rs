//! Lowers random functions full of phis, and runs each before and after.

mod generate;
mod interpret;

use silmill::syntax::Module;

use crate::support::{optimize, pipeline};

const FUNCTIONS: u64 = 100;
const RUNS: u64 = 4;

/// For each function and run, what it made, looked at, destroyed and returned, in order.
fn traces(text: &str) -> Vec<Vec<String>> {
    let module = Module::new(text);
    module.read(|reader| {
        let functions = module.definitions().map(|id| reader.parse(id).unwrap());
        functions.flat_map(|f| (0..RUNS).map(move |seed| interpret::run(&f, seed))).collect()
    })
}

#[test]
fn lowered_functions_do_the_same_with_fewer_moves_at_each_level() {
    let input = generate::module(0..FUNCTIONS);
    let expected = traces(&input);
    let mut earlier_moves = usize::MAX;
    for level in ["none", "simple", "projections", "phi-webs"] {
        let (outcome, output) = optimize(&input, &pipeline([format!("address-lowering.coalesce={level}").as_str()]));
        assert!(outcome.functions.iter().all(|function| function.is_changed));
        for (index, (actual, expected)) in traces(&output).iter().zip(&expected).enumerate() {
            assert_eq!(actual, expected, "function {} with {level}", index as u64 / RUNS);
        }
        let moves = output.matches("copy_addr [take]").count();
        let records = outcome.functions.iter().flat_map(|function| &function.steps).map(|step| &step.record);
        let counted =
            records.flat_map(|record| &record.counters).filter(|(counter, _)| counter.name == "moves_inserted");
        assert_eq!(counted.map(|(_, count)| count).sum::<i64>(), moves as i64);
        assert_eq!(output.matches("copy_addr %").count(), input.matches("copy_value").count());
        assert!(moves < earlier_moves, "{level} leaves {moves} moves");
        earlier_moves = moves;
    }
}
