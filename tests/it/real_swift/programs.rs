//! Differential execution: each `tests/programs/NAME.swift` is dumped, rewritten, compiled with
//! Swift's verifier on, and must still print `NAME.stdout`.

use std::path::Path;
use std::process::Command;

use rayon::prelude::*;
use silmill::ir::Stage;
use silmill::pipeline::{Config, Pipeline, Registry};

use super::run;
use crate::support::{files_below, optimize, repository};

const OPAQUE: &str = "-enable-sil-opaque-values";

/// The `default` and `aggressive` configs, and then every pass that there is with the latter's options.
fn pipelines() -> [(&'static str, Pipeline); 3] {
    let registry = Registry::default();
    let built_in = |name| Config::built_in(&registry, name).unwrap();
    let mut everything = built_in("aggressive");
    everything.set("passes", &registry.passes().map(|pass| pass.info().name).collect::<Vec<_>>().join(",")).unwrap();
    [("default", built_in("default")), ("aggressive", built_in("aggressive")), ("every pass", everything)]
        .map(|(name, config)| (name, Pipeline::new(config)))
}

/// One program, and a folder to build it in.
struct Program<'p> {
    source: &'p Path,
    folder: tempfile::TempDir,
}

impl Program<'_> {
    /// Runs `tool` on `sil`.
    fn with_sil(&self, tool: &str, sil: &str, flags: &[&str]) -> Result<String, String> {
        std::fs::write(self.folder.path().join("main.sil"), sil).unwrap();
        run(Command::new(tool).current_dir(&self.folder).args(["main.sil", "-module-name", "main"]).args(flags))
    }

    /// `swiftc` cannot compile its own canonical dumps, so later stages come from `sil-opt`.
    fn dump(&self, stage: Stage) -> Result<String, String> {
        let frontend: &[&str] = if stage == Stage::Opaque { &["-Xfrontend", OPAQUE] } else { &[] };
        let raw =
            run(Command::new("swiftc").arg(self.source).args(["-emit-silgen", "-module-name", "main"]).args(frontend))?;
        let steps: &[&[&str]] = match stage {
            Stage::Raw => &[&[]],
            Stage::Ossa => &[&["-diagnostics"]],
            Stage::Lowered => &[&["-diagnostics"], &["-ownership-model-eliminator"]],
            Stage::Opaque => {
                &[&[OPAQUE, "-allocbox-to-stack", "-noreturn-folding", "-definite-init", "-raw-sil-inst-lowering"]]
            }
        };
        steps.iter().try_fold(raw, |sil, flags| self.with_sil("sil-opt", &sil, flags))
    }

    fn prints_as_expected(&self, sil: &str) -> Result<(), String> {
        // That diagnostic normally runs before boxes are promoted, and misreads promoted captures.
        let skip_diagnostic = "-sil-disable-pass=diagnose-invalid-escaping-captures";
        self.with_sil("swiftc", sil, &["-Xfrontend", "-sil-verify-all", "-Xllvm", skip_diagnostic, "-o", "main"])?;
        let printed = run(&mut Command::new(self.folder.path().join("main")))?;
        let expected = std::fs::read_to_string(self.source.with_extension("stdout")).unwrap();
        if printed == expected { Ok(()) } else { Err(format!("it printed:\n{printed}")) }
    }

    /// Whether the toolchain can run the dump when we have not touched it.
    fn works_untouched(&self, stage: Stage, sil: &str) -> bool {
        let flags: &[&str] = if stage == Stage::Opaque { &[OPAQUE, "-address-lowering"] } else { &[] };
        self.with_sil("sil-opt", sil, flags).and_then(|sil| self.prints_as_expected(&sil)).is_ok()
    }

    /// Whether any rewrite of it was judged.
    fn check(&self, stage: Stage) -> Result<bool, String> {
        let Ok(sil) = self.dump(stage) else { return Ok(false) };
        let mut seen = vec![sil.clone()];
        for (name, pipeline) in pipelines() {
            let (_, rewritten) = optimize(&sil, &pipeline);
            if !seen.contains(&rewritten) {
                match self.prints_as_expected(&rewritten) {
                    Ok(()) => seen.push(rewritten),
                    Err(_) if !self.works_untouched(stage, &sil) => return Ok(false),
                    Err(error) => return Err(format!("{} with {name}: {error:.2000}", self.source.display())),
                }
            }
        }
        Ok(seen.len() > 1)
    }
}

fn programs_print_the_same(stage: Stage) {
    let sources = files_below(&repository("tests/programs"), "swift");
    let results: Vec<_> = sources
        .par_iter()
        .map(|source| Program { source, folder: tempfile::tempdir().unwrap() }.check(stage))
        .collect();
    let failures: Vec<_> = results.iter().filter_map(|result| result.clone().err()).collect();
    let judged = results.iter().filter(|&result| *result == Ok(true)).count();
    println!("{stage}: {judged} of {} programs were changed and ran as before", sources.len());
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(judged * 4 >= sources.len(), "too few programs were judged");
}

#[test]
#[ignore = "needs Swift"]
fn raw() {
    programs_print_the_same(Stage::Raw);
}

#[test]
#[ignore = "needs Swift"]
fn ossa() {
    programs_print_the_same(Stage::Ossa);
}

#[test]
#[ignore = "needs Swift"]
fn opaque() {
    programs_print_the_same(Stage::Opaque);
}

#[test]
#[ignore = "needs Swift"]
fn lowered() {
    programs_print_the_same(Stage::Lowered);
}
