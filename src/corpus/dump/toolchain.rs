//! Finds a Swift toolchain, and the library modules that it ships.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;

use super::{DumpError, process};

const HOW_TO_GET_ONE: &str = "\
`silmill dump` needs a Swift toolchain: put its `swiftc` on PATH, or name it with --toolchain DIR.
Get one from https://www.swift.org/install, or on Debian and Ubuntu with `apt install swiftlang`.";

pub struct Toolchain {
    /// Empty for the toolchain on PATH.
    bin: PathBuf,
    /// As in `Swift version 6.2.3 (swift-6.2.3-RELEASE)`.
    pub version: String,
    pub(super) triple: String,
    /// Its `lib/swift`.
    pub(super) resources: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TargetInfo {
    compiler_version: String,
    target: Target,
    paths: Paths,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    module_triple: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Paths {
    runtime_resource_path: PathBuf,
}

impl Toolchain {
    /// `place` is a toolchain's root, its `bin` or its `swiftc`. Without it, PATH is searched.
    pub fn find(place: Option<&Path>) -> Result<Self, DumpError> {
        let bin = place.map_or(Ok(PathBuf::new()), bin_folder)?;
        let printed = process::run(Command::new(bin.join("swiftc")).arg("-print-target-info"), Duration::from_mins(2))
            .map_err(|error| DumpError(format!("swiftc {}\n{HOW_TO_GET_ONE}", error.reason)))?;
        let info: TargetInfo = serde_json::from_slice(&printed)
            .map_err(|error| DumpError(format!("swiftc -print-target-info: {error}\n{HOW_TO_GET_ONE}")))?;
        let (version, triple) = (info.compiler_version, info.target.module_triple);
        Ok(Self { bin, version, triple, resources: info.paths.runtime_resource_path })
    }

    pub(super) fn program(&self, name: &str) -> PathBuf {
        self.bin.join(name)
    }

    /// The branch of Swift that it was built from, as in `release/6.2` or `main`.
    pub(super) fn branch(&self) -> String {
        let number = self.version.split_once("Swift version ").and_then(|(_, rest)| rest.split(' ').next());
        match number.filter(|number| !number.ends_with("-dev")) {
            Some(number) => format!("release/{}", number.split('.').take(2).collect::<Vec<_>>().join(".")),
            None => "main".to_owned(),
        }
    }

    /// The textual interface of each library module. An interface holds the inlinable bodies.
    pub(super) fn interfaces(&self) -> BTreeMap<String, PathBuf> {
        let entries = walkdir::WalkDir::new(&self.resources).max_depth(2).sort_by_file_name().into_iter().flatten();
        entries
            .filter_map(|entry| {
                let name = entry.file_name().to_str()?.strip_suffix(".swiftmodule")?;
                let interface = entry.path().join(format!("{}.swiftinterface", self.triple));
                interface.is_file().then(|| (name.to_owned(), interface))
            })
            .collect()
    }
}

fn bin_folder(place: &Path) -> Result<PathBuf, DumpError> {
    let place = std::path::absolute(place).map_err(DumpError::at(place))?;
    let mut candidates = vec![place.join("usr/bin"), place.join("bin"), place.clone()];
    candidates.extend(place.parent().filter(|_| place.is_file()).map(Path::to_path_buf));
    let found = candidates.into_iter().find(|bin| bin.join("swiftc").is_file());
    found.ok_or_else(|| DumpError(format!("{}: there is no swiftc here\n{HOW_TO_GET_ONE}", place.display())))
}
