//! Builds a package with SwiftPM, and learns from it how each module is compiled.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;

use super::Toolchain;
use super::compile::{Flags, SwiftModule};
use super::process::{self, StepError};
use super::sources::is_file_name;

/// Flags that only concern a build's products. Testability would also make every internal function public.
const DROPPED_FLAGS: &[&str] = &[
    "-incremental",
    "-enable-batch-mode",
    "-serialize-diagnostics",
    "-parseable-output",
    "-color-diagnostics",
    "-no-color-diagnostics",
    "-emit-objc-header",
    "-enable-testing",
    "-warnings-as-errors",
    "-Onone",
    "-g",
    "-gnone",
];
const DROPPED_WITH_VALUE: &[&str] =
    &["-emit-objc-header-path", "-emit-module-interface-path", "-index-store-path", "-num-threads"];

pub(super) struct Build<'a> {
    pub toolchain: &'a Toolchain,
    pub package: &'a Path,
    pub products: &'a Path,
    /// Shared between packages, so that Foundation's C modules are compiled once.
    pub module_cache: &'a Path,
    pub limit: Duration,
}

/// What `swift package describe` prints.
#[derive(Deserialize)]
struct Description {
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    c99name: Option<String>,
    #[serde(rename = "type")]
    kind: String,
}

/// A build's `description.json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BuildPlan {
    swift_commands: BTreeMap<String, SwiftCommand>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SwiftCommand {
    module_name: String,
    module_output_path: PathBuf,
    import_path: String,
    sources: Vec<PathBuf>,
    other_arguments: Vec<String>,
}

impl Build<'_> {
    /// Builds the C targets, dependencies, macros and generated sources that modules need.
    pub fn run(&self) -> Result<(), StepError> {
        let mut build = self.swift("build");
        build.args(["-Xswiftc", "-module-cache-path", "-Xswiftc"]).arg(self.module_cache);
        build.args(["--configuration", "debug", "--disable-index-store", "-debug-info-format", "none", "--jobs"]);
        process::run(build.arg(rayon::current_num_threads().to_string()), self.limit).map(drop)
    }

    /// The package's own Swift modules that were built. A dependency's are left to its own
    /// package, so that one which many share is not counted many times.
    pub fn built_modules(&self) -> Result<Vec<SwiftModule>, StepError> {
        // The link `debug` is not made unless the build succeeds.
        let printed = process::run(self.swift("build").arg("--show-bin-path"), self.limit)?;
        let folder = PathBuf::from(String::from_utf8_lossy(&printed).lines().last().unwrap_or_default());
        let plan: BuildPlan = serde_json::from_slice(&std::fs::read(folder.join("description.json"))?)?;
        let printed = process::run(self.swift("package").args(["describe", "--type", "json"]), self.limit)?;
        // What a manifest prints comes first.
        let start = memchr::memmem::rfind(&printed, b"\n{\n").unwrap_or(0);
        let description: Description = serde_json::from_slice(&printed[start..])?;

        let mut commands: Vec<_> = plan.swift_commands.into_values().collect();
        // A module that a macro or plugin might use is listed again as a host tool, built or not.
        commands.retain(|command| command.module_output_path.exists());
        commands.sort_by_key(|command| command.import_path.ends_with("-tool"));
        let targets = description.targets.into_iter().filter(|target| !matches!(&*target.kind, "test" | "snippet"));
        let names = targets.filter_map(|target| target.c99name).filter(|name| is_file_name(name));
        let own = names.filter_map(|name| commands.iter().find(|command| command.module_name == name));
        Ok(own.map(|command| self.module(command)).collect())
    }

    fn module(&self, command: &SwiftCommand) -> SwiftModule {
        let mut flags = vec!["-I".to_owned(), command.import_path.clone()];
        let mut arguments = command.other_arguments.iter();
        while let Some(argument) = arguments.next() {
            let is_job_count = argument.strip_prefix("-j").is_some_and(|count| count.parse::<u32>().is_ok());
            if argument.starts_with("-X") {
                flags.extend([argument].into_iter().chain(arguments.next()).cloned());
            } else if DROPPED_WITH_VALUE.contains(&argument.as_str()) {
                arguments.next();
            } else if !is_job_count && !DROPPED_FLAGS.contains(&argument.as_str()) {
                flags.push(argument.clone());
            }
        }
        let relative = |file: &PathBuf| file.strip_prefix(self.package).unwrap_or(file).to_string_lossy().into_owned();
        SwiftModule {
            name: command.module_name.clone(),
            folder: self.package.to_owned(),
            sources: command.sources.iter().map(relative).collect(),
            flags: Flags::Driver(flags),
        }
    }

    fn swift(&self, subcommand: &str) -> Command {
        let mut swift = Command::new(self.toolchain.program("swift"));
        swift.current_dir(self.package);
        swift.env("GIT_TERMINAL_PROMPT", "0").args([subcommand, "--scratch-path"]).arg(self.products);
        swift
    }
}
