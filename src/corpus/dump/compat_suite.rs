//! Reads the index of a checkout of swift-source-compat-suite.

use std::path::Path;

use serde::Deserialize;

use super::sources::Origin;
use super::{Discovery, DumpError};

/// This machine, as the index spells it.
const PLATFORM: &str = if cfg!(target_os = "macos") { "Darwin" } else { "Linux" };

#[derive(Deserialize)]
struct Project {
    path: String,
    url: String,
    platforms: Option<Vec<String>>,
    compatibility: Vec<Pin>,
    actions: Vec<Action>,
}

#[derive(Deserialize)]
struct Pin {
    version: String,
    commit: String,
}

#[derive(Deserialize)]
struct Action {
    action: String,
    xfail: Option<OneOrMany<ExpectedFailure>>,
}

/// It applies when every condition that it states holds.
#[derive(Deserialize)]
struct ExpectedFailure {
    issue: String,
    compatibility: Option<OneOrMany<String>>,
    branch: Option<OneOrMany<String>>,
    platform: Option<OneOrMany<String>>,
    configuration: Option<OneOrMany<String>>,
    job: Option<OneOrMany<String>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> OneOrMany<T> {
    fn all(&self) -> &[T] {
        match self {
            Self::Many(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

pub(super) fn is_checkout(folder: &Path) -> bool {
    folder.join("runner.py").is_file() && (folder.join("projects").is_dir() || folder.join("projects.json").is_file())
}

/// Adds each project that should build here with a compiler from `branch`, and lists the others as skipped.
pub(super) fn read(checkout: &Path, branch: &str, found: &mut Discovery) -> Result<(), DumpError> {
    let split_index = checkout.join("projects");
    let index = if split_index.is_dir() { split_index } else { checkout.join("projects.json") };
    for entry in walkdir::WalkDir::new(&index).max_depth(1).sort_by_file_name() {
        let file = entry.map_err(DumpError::at(&index))?.into_path();
        if file.extension().is_none_or(|extension| extension != "json") {
            continue;
        }
        let bytes = std::fs::read(&file).map_err(DumpError::at(&file))?;
        let projects = if file == index {
            serde_json::from_slice(&bytes)
        } else {
            serde_json::from_slice::<Project>(&bytes).map(|project| vec![project])
        };
        for project in projects.map_err(DumpError::at(&file))? {
            match project.commit_to_build(branch) {
                Ok(revision) => {
                    found.add(&project.path, Origin::Git { url: project.url, revision, base: checkout.to_owned() });
                }
                Err(why) => found.skipped.push((project.path, why)),
            }
        }
    }
    Ok(())
}

impl Project {
    /// The commit pinned for the newest language version that is expected to build.
    fn commit_to_build(&self, branch: &str) -> Result<String, String> {
        if self.platforms.as_ref().is_some_and(|platforms| !platforms.iter().any(|platform| platform == PLATFORM)) {
            return Err(format!("not for {PLATFORM}"));
        }
        let build = self.actions.iter().find(|action| action.action == "BuildSwiftPackage");
        let expected_failures = build.ok_or("not built with SwiftPM")?.xfail.as_ref().map_or(&[][..], OneOrMany::all);
        let failure_of = |pin: &Pin| expected_failures.iter().find(|failure| failure.applies(&pin.version, branch));
        let rank = |pin: &&Pin| {
            let version: Vec<u32> = pin.version.split('.').map(|part| part.parse().unwrap_or(0)).collect();
            (failure_of(pin).is_none(), version)
        };
        let best = self.compatibility.iter().max_by_key(rank).ok_or("no commit is pinned")?;
        failure_of(best).map_or(Ok(best.commit.clone()), |failure| Err(format!("expected to fail: {}", failure.issue)))
    }
}

impl ExpectedFailure {
    fn applies(&self, version: &str, branch: &str) -> bool {
        let conditions = [
            (&self.compatibility, version),
            (&self.branch, branch),
            (&self.platform, PLATFORM),
            (&self.configuration, "debug"),
            (&self.job, "source-compat"),
        ];
        conditions.iter().all(|(listed, ours)| listed.as_ref().is_none_or(|list| list.all().iter().any(|v| v == ours)))
    }
}
