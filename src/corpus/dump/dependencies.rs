//! What a package was built against, so that a rerun notices when only that has changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checkout::SourceTree;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Dependencies {
    /// The hash of each folder outside the package, by its path from the package.
    folders: BTreeMap<PathBuf, String>,
    /// The commit or version of each that SwiftPM fetched, by its identity.
    fetched: BTreeMap<String, String>,
}

/// A package's own folder, and the folders of ours that no hash may cover.
#[derive(Clone, Copy)]
pub(super) struct Home<'a> {
    pub folder: &'a Path,
    pub ours: &'a [&'a Path],
}

impl Home<'_> {
    fn hash(&self, relative: &Path) -> Option<String> {
        SourceTree::list(&self.folder.join(relative).canonicalize().ok()?, self.ours).ok()?.hash().ok()
    }
}

impl Dependencies {
    /// Those of a build in `products` of the copy at `checkout`. A clone has no `home`.
    pub fn of_build(products: &Path, checkout: &Path, home: Option<Home<'_>>) -> Option<Self> {
        let workspace: serde_json::Value =
            serde_json::from_slice(&fs::read(products.join("workspace-state.json")).ok()?).ok()?;
        let mut found = Self::default();
        for dependency in workspace["object"]["dependencies"].as_array()? {
            let state = &dependency["state"];
            if let Some(pin) = state["checkoutState"]["revision"].as_str().or(state["version"].as_str()) {
                found.fetched.insert(dependency["packageRef"]["identity"].as_str()?.to_owned(), pin.to_owned());
            } else if let Some((path, home)) = state["path"].as_str().map(Path::new).zip(home)
                && !path.starts_with(checkout)
            {
                // The copy reaches its neighbours through links, and is itself inside copies of its parents.
                let is_parent = checkout.starts_with(path);
                let relative = if is_parent {
                    path_from(checkout, path)
                } else {
                    path_from(home.folder, &path.canonicalize().ok()?)
                };
                found.folders.insert(relative.clone(), home.hash(&relative)?);
            }
        }
        Some(found)
    }

    pub fn has_changed_folder(&self, home: Home<'_>) -> bool {
        self.folders.iter().any(|(relative, hash)| home.hash(relative).as_ref() != Some(hash))
    }
}

/// The relative path that leads from the absolute `start` to `end`.
fn path_from(start: &Path, end: &Path) -> PathBuf {
    let shared = start.components().zip(end.components()).take_while(|(one, other)| one == other).count();
    start.components().skip(shared).map(|_| Component::ParentDir).chain(end.components().skip(shared)).collect()
}
