//! Verifying only what edits reach finds a fault exactly when verifying everything does.

use fastrand::Rng;
use silmill::ir::{Point, Stage};
use silmill::passes::{PassCx, PassDef, PassInfo};
use silmill::pipeline::{Config, Pipeline, Registry, Status, run_module};
use silmill::syntax::Module;
use silmill::verify::{verify, verify_edits};

use super::{generator, seeds};

silmill::bailouts! {
    enum Bail {
        /// No instruction has an operand.
        Empty = "empty",
    }
}

static CARELESS: PassDef<Bail> =
    PassDef { info: PassInfo { name: "careless", stages: &[Stage::Ossa], ..PassInfo::PLAIN }, run: edit_at_random };

/// Erases, repeats or moves one instruction, or gives it another operand of the same kind.
fn edit_at_random(cx: &mut PassCx<'_, '_, Bail>) {
    let f = cx.func();
    let mut random = Rng::with_seed(cx.reader().module().text().len() as u64);
    let insts: Vec<_> = f.all_insts().filter(|&inst| f.operands(inst).len() > 0).collect();
    let inner: Vec<_> = insts.iter().copied().filter(|&inst| !f.is_terminator(inst)).collect();
    let (Some(&inst), Some(&other)) = (random.choice(&inner), random.choice(&insts)) else {
        return cx.bail(Bail::Empty, f.terminator(f.entry()));
    };
    let operand = random.choice(f.operand_uses(other)).unwrap();
    let old = f.used_value(operand);
    let alike: Vec<_> =
        insts.iter().flat_map(|&inst| f.operands(inst)).filter(|&it| f.value_type(it) == f.value_type(old)).collect();
    let operands: Vec<_> = f.operands(inst).collect();
    let mut edit = cx.subpass(inst).unwrap();
    match random.u8(..4) {
        0 => edit.erase(inst),
        1 => _ = edit.after(inst).duplicate(inst, &operands),
        2 => edit.move_to(inst, Point::Before(other)),
        _ => edit.set_operand(operand, *random.choice(&alike).unwrap()),
    }
    assert_eq!(verify_edits(&edit).is_empty(), verify(&edit).violations.is_empty());
}

#[test]
fn a_careless_edit_is_caught_whenever_a_whole_verification_would_catch_it() {
    let mut config = Config::built_in(&Registry::default().with(&CARELESS), "default").unwrap();
    config.set("passes", "careless").unwrap();
    let (pipeline, mut caught) = (Pipeline::new(config), 0);
    for seed in seeds() {
        let text = generator::module(Rng::with_seed(seed), 12);
        let module = Module::new(&text);
        let outcome = run_module(&module, &pipeline.plan(Stage::Ossa), false, &|_| {});
        for problem in outcome.functions.iter().filter_map(|function| function.problem.as_ref()) {
            assert!(!problem.message.contains("assertion"), "seed {seed}: {}", problem.message);
            caught += u64::from(problem.status == Status::RolledBack);
        }
    }
    assert!(caught > seeds().count() as u64 / 2, "only {caught} edits broke a function");
}
