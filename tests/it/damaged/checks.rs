//! What must hold of any text. The fuzzers in `fuzz/` check it too.

use std::sync::LazyLock;

use silmill::pipeline::{Config, Pipeline, Registry, Status, run_module, verify_module};
use silmill::report::problem_record;
use silmill::syntax::{Module, print_function};
use silmill::verify::Strictness;

/// Between them they run every extension, and all but a few passes.
static PIPELINES: LazyLock<[Pipeline; 2]> = LazyLock::new(|| {
    ["aggressive", "full"].map(|name| Pipeline::new(Config::built_in(&Registry::default(), name).unwrap()))
});

/// Reading and verifying do not panic, and a function that was read prints as text that reads the same.
pub fn check_parser(text: &str) -> Result<(), String> {
    let module = Module::new(text);
    for fault in verify_module(&module, Strictness { is_thorough: true, forbids_closure_copies: true }).faults {
        let message = fault.diagnostic.render("damaged.sil", false);
        if fault.status == Status::RolledBack {
            return Err(message);
        }
    }
    module.read(|reader| {
        for f in module.definitions().filter_map(|id| reader.parse(id).ok()) {
            let (mut first, mut second) = (String::new(), String::new());
            print_function(&f, &mut first);
            let again = reader.parse_text(&first).map_err(|error| format!("{} in\n{first}", error.message))?;
            print_function(&again, &mut second);
            if first != second {
                return Err(format!("{first}\nwas read back as\n{second}"));
            }
        }
        Ok(())
    })
}

/// No pass panics, and a valid module stays valid when it is printed and read back. A rollback is
/// allowed: damage can leave a wrong type that the verifier sees only after a rewrite.
pub fn check_pipeline(text: &str) -> Result<(), String> {
    let module = Module::new(text);
    let first_fault = |module: &Module<'_>| verify_module(module, Strictness::default()).faults.into_iter().next();
    for pipeline in PIPELINES.iter() {
        let outcome = run_module(&module, &pipeline.plan(module.form().stage), true, &|_| {});
        for problem in outcome.functions.iter().filter_map(|function| problem_record(&module, function)) {
            let message = problem.render("damaged.sil", false);
            if problem.message.starts_with("panicked") || !message.starts_with("error: damaged.sil:") {
                return Err(message);
            }
        }
        let mut out = Vec::new();
        outcome.write_sil(&module, &mut out).unwrap();
        let out = String::from_utf8(out).unwrap();
        if out != text
            && let Some(fault) = first_fault(&Module::new(&out))
            && first_fault(&module).is_none()
        {
            return Err(fault.diagnostic.render("output.sil", false));
        }
    }
    Ok(())
}
