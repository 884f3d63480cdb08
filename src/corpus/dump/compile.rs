//! Has the compiler print one module's SIL.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::Toolchain;
use super::process::{self, StepError};
use super::sources::{name_of, parent};
use crate::ir::Stage;

/// The frontend's flags that stop at `stage` and print it.
pub(super) fn stage_flags(stage: Stage) -> &'static [&'static str] {
    match stage {
        Stage::Raw => &["-emit-silgen", "-Onone"],
        Stage::Ossa => &["-emit-sil", "-Onone", "-sil-stop-optzns-before-lowering-ownership"],
        // Without the verifier, a release compiler prints invalid SIL and says nothing.
        Stage::Opaque => &["-emit-silgen", "-Onone", "-enable-sil-opaque-values", "-sil-verify-all"],
        Stage::Lowered => &["-emit-sil", "-O"],
    }
}

pub(super) struct SwiftModule {
    pub name: String,
    /// Where the compiler runs.
    pub folder: PathBuf,
    /// Relative to `folder` where they can be, because `#filePath` ends up in the SIL.
    pub sources: Vec<String>,
    pub flags: Flags,
}

pub(super) enum Flags {
    Driver(Vec<String>),
    Frontend(Vec<String>),
}

impl SwiftModule {
    pub fn loose_file(file: &Path) -> io::Result<Self> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let mut name = stem.replace(|c: char| !c.is_alphanumeric(), "_");
        if name.starts_with(char::is_numeric) || name == "Swift" {
            name.insert(0, '_');
        }
        // A lone file is a script unless we say otherwise, and a script cannot have `@main`.
        let has_main = std::fs::read_to_string(file)?.lines().any(|line| line.starts_with("@main"));
        let flags = Flags::Driver(has_main.then(|| "-parse-as-library".to_owned()).into_iter().collect());
        Ok(Self { name, folder: parent(file).to_owned(), sources: vec![format!("./{}", name_of(file))], flags })
    }

    pub fn library(name: &str, interface: &Path, toolchain: &Toolchain) -> io::Result<Self> {
        let text = std::fs::read_to_string(interface)?;
        let line = text.lines().find_map(|line| line.strip_prefix("// swift-module-flags:"));
        let mut flags = line.and_then(shlex::split).ok_or(io::Error::other("the interface lists no flags"))?;
        flags.retain(|flag| !matches!(flag.as_str(), "-O" | "-static"));
        flags.extend(["-I".to_owned(), toolchain.resources.join("host").to_string_lossy().into_owned()]);
        let (folder, sources) = (parent(interface).to_owned(), vec![format!("./{}", name_of(interface))]);
        Ok(Self { name: name.to_owned(), folder, sources, flags: Flags::Frontend(flags) })
    }

    /// Its flags with every absolute path left out, for the manifest.
    pub fn portable_flags(&self) -> Vec<String> {
        let (Flags::Driver(flags) | Flags::Frontend(flags)) = &self.flags;
        flags.iter().map(|flag| without_path(flag)).collect()
    }

    /// The frontend's command line for the whole module, less the action. We run the frontend
    /// ourselves, so that a crash in one file cannot take the others' output with it.
    pub fn frontend(&self, toolchain: &Toolchain, limit: Duration) -> Result<Frontend<'_>, StepError> {
        let swiftc = toolchain.program("swiftc");
        let mut words = match &self.flags {
            Flags::Frontend(flags) => {
                let start = [&*swiftc.to_string_lossy(), "-frontend", "-o", "-"].map(str::to_owned);
                [&start[..], &self.sources, flags].concat()
            }
            Flags::Driver(flags) => {
                let mut driver = Command::new(swiftc);
                driver.current_dir(&self.folder).args(["-driver-print-jobs", "-driver-filelist-threshold=1000000"]);
                driver.args(["-emit-silgen", "-wmo", "-o", "-", "-module-name", &self.name]);
                driver.args(&self.sources).args(flags);
                let printed = process::run(&mut driver, limit)?;
                let printed = String::from_utf8_lossy(&printed);
                let job = printed.lines().find(|line| line.contains(" -emit-silgen ")).and_then(shlex::split);
                job.ok_or_else(|| io::Error::other(format!("swiftc planned no job: {printed}")))?
            }
        };
        words.retain(|word| word != "-emit-silgen");
        Ok(Frontend { module: self, words, limit })
    }
}

pub(super) fn without_path(flag: &str) -> String {
    flag.split_once('/').map_or_else(|| flag.to_owned(), |(option, _)| format!("{option}<path>"))
}

pub(super) struct Frontend<'m> {
    pub module: &'m SwiftModule,
    words: Vec<String>,
    limit: Duration,
}

impl Frontend<'_> {
    /// Prints the whole module, or only the functions of one of its sources.
    pub fn print(&self, stage: Stage, only: Option<&str>, extra_flags: &[String]) -> Result<Vec<u8>, StepError> {
        let mut frontend = Command::new(&self.words[0]);
        for word in &self.words[1..] {
            let is_primary =
                only.is_some_and(|source| self.module.folder.join(source) == self.module.folder.join(word));
            frontend.args(is_primary.then_some("-primary-file")).arg(word);
        }
        frontend.args(stage_flags(stage)).args(extra_flags);
        // A crash is common here, and naming its frames takes longer than compiling.
        frontend.current_dir(&self.module.folder).env("LLVM_DISABLE_SYMBOLIZATION", "1");
        process::run(&mut frontend, self.limit)
    }
}
