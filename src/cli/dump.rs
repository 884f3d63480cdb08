//! `silmill dump`: Swift sources in, SIL out.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};

use super::exit::note;
use super::{Exit, Failure};
use crate::corpus::dump::{Dumper, Outcome, Package, Toolchain, discover};
use crate::corpus::{Scratch, Shard};
use crate::ir::Stage;

/// Build Swift packages and dump their SIL. Building a package runs its code
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill dump path/to/Package -o dumps
  silmill dump corpus.toml --shard 2/8 --stages ossa -o dumps
  silmill dump --libraries Swift -o dumps")]
pub(super) struct Dump {
    /// A package, a folder of packages, .swift files, a .toml dataset, or a checkout of swift-source-compat-suite
    #[arg(value_name = "PATH", required_unless_present = "libraries")]
    paths: Vec<PathBuf>,
    /// Where to write PACKAGE/MODULE.STAGE.sil.zst
    #[arg(short, long, value_name = "DIR", required_unless_present = "list")]
    output: Option<PathBuf>,
    /// Library modules of the toolchain to dump, such as Swift or _Concurrency
    #[arg(long, value_name = "A,B|all", value_delimiter = ',')]
    libraries: Vec<String>,
    /// The stages to dump
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "raw,ossa", value_parser = stage_parser())]
    stages: Vec<Stage>,
    /// A toolchain's root, its bin folder or its swiftc [default: the one on PATH]
    #[arg(long, value_name = "DIR")]
    toolchain: Option<PathBuf>,
    /// Only the packages whose names match
    #[arg(long, value_name = "REGEX")]
    filter: Option<regex::Regex>,
    /// Only share I of N, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Print the names of the packages, and build nothing
    #[arg(long)]
    list: bool,
    /// Time allowed for each clone, build and run of the compiler
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// One more flag for the compiler's frontend when it prints SIL
    #[arg(long = "frontend-flag", value_name = "FLAG", allow_hyphen_values = true)]
    frontend_flags: Vec<String>,
    /// Build in this folder, and keep the builds [default: a temporary folder]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Dump again what is up to date
    #[arg(long)]
    force: bool,
}

fn stage_parser() -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(Stage::ALL.map(Stage::name))
        .try_map(|name| Stage::from_name(&name).ok_or("no such stage"))
}

impl Dump {
    pub fn execute(mut self) -> Result<Exit, Failure> {
        self.stages.sort();
        self.stages.dedup();
        let toolchain = Toolchain::find(self.toolchain.as_deref())?;
        let packages = self.chosen_packages(&toolchain)?;
        match &self.output {
            Some(output) if !self.list => self.dump_all(&packages, &toolchain, output),
            _ => {
                packages.iter().try_for_each(|package| writeln!(io::stdout(), "{}", package.name))?;
                Ok(Exit::Done)
            }
        }
    }

    fn chosen_packages(&self, toolchain: &Toolchain) -> Result<Vec<Package>, Failure> {
        let mut found = discover(&self.paths, &self.libraries, toolchain)?;
        if let Some(filter) = &self.filter {
            found.packages.retain(|package| filter.is_match(&package.name));
            found.skipped.retain(|(name, _)| filter.is_match(name));
            if found.packages.is_empty() && found.skipped.is_empty() {
                return Err(Failure::new(format!("--filter {filter} matches no package; --list shows their names")));
            }
        }
        let is_ours = |name: &str| self.shard.is_none_or(|shard| shard.contains(name));
        for (name, why) in found.skipped.iter().filter(|(name, _)| is_ours(name)) {
            note(format_args!("{name}: skipped, {why}"));
        }
        found.packages.retain(|package| is_ours(&package.name));
        Ok(found.packages)
    }

    fn dump_all(&self, packages: &[Package], toolchain: &Toolchain, output: &Path) -> Result<Exit, Failure> {
        let temporary = self.scratch.is_none().then(Scratch::new).transpose()?;
        let scratch = self.scratch.as_deref().or(temporary.as_ref().map(Scratch::path)).expect("one of the two is set");
        let style = ProgressStyle::with_template("{elapsed:>4} [{pos}/{len}] {prefix}: {wide_msg}")?;
        let bar = ProgressBar::new(packages.len() as u64).with_style(style);
        bar.enable_steady_tick(Duration::from_secs(1));
        let dumper = Dumper {
            toolchain,
            output: &make_folder(output)?,
            scratch: &make_folder(scratch)?,
            keeps_builds: self.scratch.is_some(),
            stages: &self.stages,
            extra_flags: &self.frontend_flags,
            time_limit: Duration::from_secs(self.timeout),
            force: self.force,
            progress: &|step| bar.set_message(step.to_owned()),
        };
        let (mut dumps, mut with_failures) = (0, 0);
        for (position, package) in packages.iter().enumerate() {
            bar.set_prefix(package.name.clone());
            let outcome = dumper.dump(package)?;
            bar.inc(1);
            bar.suspend(|| note(format_args!("[{}/{}] {}", position + 1, packages.len(), describe(&outcome, output))));
            dumps += outcome.manifest.dumps.len();
            with_failures += usize::from(!outcome.manifest.failures.is_empty());
        }
        bar.finish_and_clear();
        let (count, version) = (packages.len(), &toolchain.version);
        note(format_args!("Packages: {count}, with failures: {with_failures}. Dumps: {dumps}, by {version}."));
        note(format_args!("Next: silmill run {}", output.display()));
        Ok(if with_failures == 0 { Exit::Done } else { Exit::Unprocessed })
    }
}

fn make_folder(path: &Path) -> Result<PathBuf, Failure> {
    std::fs::create_dir_all(path).and_then(|()| path.canonicalize()).map_err(Failure::at(path))
}

fn describe(Outcome { manifest, was_current }: &Outcome, output: &Path) -> String {
    let state = if *was_current { "up to date" } else { "dumped" };
    let plural = if manifest.dumps.len() == 1 { "" } else { "s" };
    let mut text = format!("{}: {} file{plural} {state}", manifest.package, manifest.dumps.len());
    for (log, failed) in &manifest.failures {
        let log = output.join(&manifest.package).join(log);
        text += &format!("\n  {} {}: see {}", failed.step, failed.reason, log.display());
    }
    text
}
