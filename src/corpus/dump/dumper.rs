//! Takes one package from its sources to its dumps.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rayon::prelude::*;

use super::checkout::{self, SourceTree};
use super::compile::{Frontend, SwiftModule, stage_flags, without_path};
use super::dependencies::{Dependencies, Home};
use super::manifest::{Inputs, PackageFolder};
use super::normalize::Normalizer;
use super::process::StepError;
use super::sources::{Origin, parent};
use super::swiftpm::Build;
use super::{DumpError, Manifest, Package, Toolchain};
use crate::corpus::frames;
use crate::ir::Stage;

pub struct Dumper<'a> {
    pub toolchain: &'a Toolchain,
    /// Canonical, and it exists.
    pub output: &'a Path,
    /// Canonical, and it exists. Each package is built in a new folder inside it.
    pub scratch: &'a Path,
    pub keeps_builds: bool,
    pub stages: &'a [Stage],
    /// For the frontend, after the stage's own.
    pub extra_flags: &'a [String],
    /// For each program that is run.
    pub time_limit: Duration,
    /// Whether to dump again what is up to date.
    pub force: bool,
    /// Told what is being started.
    pub progress: &'a (dyn Fn(&str) + Sync),
}

pub struct Outcome {
    pub manifest: Manifest,
    pub was_current: bool,
}

impl Dumper<'_> {
    /// What goes wrong in the package is in the manifest. An error is about the output folder.
    pub fn dump(&self, package: &Package) -> Result<Outcome, DumpError> {
        let mut folder = PackageFolder::open(self.output, &package.name)?;
        let mut builder = tempfile::Builder::new();
        let prefix = format!("{}.", package.name);
        let work = builder.prefix(&prefix).disable_cleanup(self.keeps_builds).tempdir_in(self.scratch);
        let work = work.map_err(DumpError::at(self.scratch))?;
        let mut job =
            Job { dumper: self, package, work: work.path(), ours: [self.output, self.scratch], checkout: None };

        let inputs = job.identify();
        if self.force || job.home().is_some_and(|home| folder.manifest.dependencies.has_changed_folder(home)) {
            folder.restart(Inputs::default(), BTreeMap::new())?;
        }
        let stages = self.stage_table();
        match inputs {
            Ok(inputs) if folder.is_current(&inputs, &stages) => {
                return Ok(Outcome { manifest: folder.manifest, was_current: true });
            }
            Ok(inputs) => {
                folder.restart(inputs, stages)?;
                job.build_and_print(&mut folder)?;
            }
            Err(error) => {
                // A host that is down for a night must not take a package out of the corpus.
                if folder.manifest.dumps.is_empty() {
                    folder.restart(self.inputs(None, None), stages)?;
                }
                folder.add_failure("fetch", error)?;
            }
        }
        Ok(Outcome { manifest: folder.finish()?, was_current: false })
    }

    fn stage_table(&self) -> BTreeMap<String, Vec<String>> {
        let flags = |stage| stage_flags(stage).iter().map(|&flag| flag.to_owned()).collect();
        self.stages.iter().map(|&stage| (stage.name().to_owned(), flags(stage))).collect()
    }

    fn inputs(&self, revision: Option<String>, source_hash: Option<String>) -> Inputs {
        let (toolchain, target) = (self.toolchain.version.clone(), self.toolchain.triple.clone());
        let extra_flags = self.extra_flags.iter().map(|flag| without_path(flag)).collect();
        Inputs { toolchain, target, revision, source_hash, extra_flags }
    }
}

struct Job<'a> {
    dumper: &'a Dumper<'a>,
    package: &'a Package,
    work: &'a Path,
    /// Folders that are not sources, even inside a package.
    ours: [&'a Path; 2],
    /// Our own copy of a SwiftPM package, once it is made.
    checkout: Option<PathBuf>,
}

impl Job<'_> {
    /// Finds out which sources these are, as cheaply as their origin allows.
    fn identify(&mut self) -> Result<Inputs, StepError> {
        let dumper = self.dumper;
        let (revision, source_hash) = match &self.package.origin {
            Origin::Folder(folder) => {
                (checkout::head_commit(folder, dumper.time_limit), Some(self.source_tree(folder)?.hash()?))
            }
            Origin::Git { revision, .. } if is_full_commit(revision) => (Some(revision.clone()), None),
            Origin::Git { .. } => (checkout::head_commit(&self.check_out()?, dumper.time_limit), None),
            Origin::LooseFiles(files) => {
                let named = files.iter().map(|file| (Path::new(file.file_name().unwrap_or_default()), file.as_path()));
                (None, Some(checkout::hash_files(named)?))
            }
            Origin::Libraries(interfaces) => {
                let named = interfaces.iter().map(|(name, file)| (Path::new(name), file.as_path()));
                (None, Some(checkout::hash_files(named)?))
            }
        };
        Ok(dumper.inputs(revision, source_hash))
    }

    fn source_tree<'f>(&self, folder: &'f Path) -> Result<SourceTree<'f>, StepError> {
        SourceTree::list(folder, &self.ours)
    }

    fn home(&self) -> Option<Home<'_>> {
        let Origin::Folder(folder) = &self.package.origin else { return None };
        Some(Home { folder, ours: &self.ours })
    }

    /// The folder that the compiler runs in.
    fn check_out(&mut self) -> Result<PathBuf, StepError> {
        let checkout = match (&self.checkout, &self.package.origin) {
            (Some(checkout), _) => checkout.clone(),
            (_, Origin::Folder(folder)) => self.source_tree(folder)?.copy_below(&self.work.join("tree"))?,
            (_, Origin::Git { url, revision, base }) => {
                (self.dumper.progress)("fetching");
                // SwiftPM names a package after its folder.
                let clone = self.work.join("clone").join(&self.package.name);
                checkout::clone(url, revision, base, &clone, self.dumper.time_limit).map(|()| clone)?
            }
            (_, Origin::LooseFiles(files)) => parent(&files[0]).to_owned(),
            (_, Origin::Libraries(_)) => self.dumper.toolchain.resources.clone(),
        };
        Ok(self.checkout.insert(checkout).clone())
    }

    fn build_and_print(&mut self, folder: &mut PackageFolder) -> Result<(), DumpError> {
        let checkout = match self.check_out() {
            Ok(checkout) => checkout,
            Err(error) => return folder.add_failure("fetch", error),
        };
        let modules = self.modules(&checkout, folder)?;
        folder.manifest.modules = modules.iter().map(|module| (module.name.clone(), module.portable_flags())).collect();
        let folders =
            [(&*self.dumper.toolchain.resources, "toolchain"), (&checkout, &self.package.name), (self.work, "scratch")];
        let normalizer = Normalizer::new(&folders).map_err(DumpError::at(&checkout))?;
        let printer = Printer { dumper: self.dumper, normalizer, folder: Mutex::new(folder) };
        modules.par_iter().try_for_each(|module| printer.print_module(module))
    }

    /// The modules that can be printed. A build that fails may still leave some.
    fn modules(&self, checkout: &Path, folder: &mut PackageFolder) -> Result<Vec<SwiftModule>, DumpError> {
        let toolchain = self.dumper.toolchain;
        let (built, modules) = match &self.package.origin {
            Origin::LooseFiles(files) => (Ok(()), loose_modules(files)),
            Origin::Libraries(interfaces) => {
                let modules = interfaces.iter().map(|(name, file)| Ok(SwiftModule::library(name, file, toolchain)?));
                (Ok(()), modules.collect())
            }
            Origin::Folder(_) | Origin::Git { .. } => {
                (self.dumper.progress)("building");
                let (products, module_cache) = (&self.work.join("build"), &self.dumper.scratch.join("module-cache"));
                fs::create_dir(products).map_err(DumpError::at(products))?;
                let build =
                    Build { toolchain, package: checkout, products, module_cache, limit: self.dumper.time_limit };
                let (built, modules) = (build.run(), build.built_modules());
                if modules.is_ok()
                    && let Some(dependencies) = Dependencies::of_build(products, checkout, self.home())
                {
                    folder.built_against(dependencies)?;
                }
                (built, modules)
            }
        };
        match (built, modules) {
            (Ok(()), Ok(modules)) => Ok(modules),
            (Err(error), modules) => folder.add_failure("build", error).map(|()| modules.unwrap_or_default()),
            (Ok(()), Err(error)) => folder.add_failure("build", error).map(|()| Vec::new()),
        }
    }
}

/// `a-b.swift` and `a_b.swift` would both be the module `a_b`, so a later one gains an underscore.
fn loose_modules(files: &[PathBuf]) -> Result<Vec<SwiftModule>, StepError> {
    let mut modules: Vec<SwiftModule> = Vec::new();
    for file in files {
        let mut module = SwiftModule::loose_file(file)?;
        while modules.iter().any(|earlier| earlier.name == module.name) {
            module.name.push('_');
        }
        modules.push(module);
    }
    Ok(modules)
}

fn is_full_commit(revision: &str) -> bool {
    matches!(revision.len(), 40 | 64) && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

struct Printer<'a> {
    dumper: &'a Dumper<'a>,
    normalizer: Normalizer,
    folder: Mutex<&'a mut PackageFolder>,
}

impl<'a> Printer<'a> {
    fn print_module(&self, module: &SwiftModule) -> Result<(), DumpError> {
        match module.frontend(self.dumper.toolchain, self.dumper.time_limit) {
            Ok(frontend) => self.dumper.stages.par_iter().try_for_each(|&stage| self.print_stage(&frontend, stage)),
            Err(error) => self.folder().add_failure(&module.name, error),
        }
    }

    /// Where the whole module fails, goes file by file and keeps what works.
    fn print_stage(&self, frontend: &Frontend<'_>, stage: Stage) -> Result<(), DumpError> {
        let module = frontend.module;
        let name = format!("{}.{stage}", module.name);
        if self.folder().has_dump(&name) || self.print(frontend, stage, None, &name)? || module.sources.len() < 2 {
            return Ok(());
        }
        module.sources.par_iter().try_for_each(|source| {
            let stem = Path::new(source).file_stem().unwrap_or_default().to_string_lossy();
            self.print(frontend, stage, Some(source), &format!("{}+{stem}.{stage}", module.name)).map(drop)
        })
    }

    /// Returns whether the compiler succeeded.
    fn print(&self, frontend: &Frontend<'_>, stage: Stage, only: Option<&str>, name: &str) -> Result<bool, DumpError> {
        (self.dumper.progress)(name);
        let sil = match frontend.print(stage, only, self.dumper.extra_flags) {
            Ok(sil) => self.normalizer.apply(&sil),
            Err(error) => return self.folder().add_failure(name, error).map(|()| false),
        };
        let compressed = frames::compress(&sil).map_err(DumpError::at(Path::new(name)))?;
        self.folder().add_dump(name, (&frontend.module.name, stage.name()), sil.len(), &compressed).map(|()| true)
    }

    fn folder(&self) -> MutexGuard<'_, &'a mut PackageFolder> {
        self.folder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
