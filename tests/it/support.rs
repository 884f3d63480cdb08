//! Helpers that the integration tests share.

use std::path::{Path, PathBuf};

use silmill::pipeline::{Config, ModuleOutcome, Pipeline, Registry, run_module};
use silmill::syntax::Module;

/// A path inside the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files below `folder` that end in `.extension`, sorted.
pub fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    entries.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// The `default` config with these `KEY=VALUE` settings, verifying after every pass.
pub fn pipeline<'s>(settings: impl IntoIterator<Item = &'s str>) -> Pipeline {
    let mut config = Config::built_in(&Registry::default(), "default").unwrap();
    for setting in settings {
        let (key, value) = setting.split_once('=').unwrap();
        config.set(key, value).unwrap();
    }
    Pipeline { verify_each: true, ..Pipeline::new(config) }
}

/// Runs `pipeline` on `text`, and returns the outcome and the new text. Every function must be `ok`.
pub fn optimize(text: &str, pipeline: &Pipeline) -> (ModuleOutcome, String) {
    let module = Module::new(text);
    let outcome = run_module(&module, &pipeline.plan(module.form().stage), true, &|_| {});
    let problems: Vec<_> = outcome.functions.iter().filter_map(|function| function.problem.as_ref()).collect();
    let problems: Vec<_> = problems.iter().map(|problem| (module.line_number(problem.offset), problem)).collect();
    assert!(problems.is_empty(), "{problems:#?}");
    let mut out = Vec::new();
    outcome.write_sil(&module, &mut out).unwrap();
    (outcome, String::from_utf8(out).unwrap())
}
