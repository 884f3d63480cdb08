//! Works out which packages the user's paths name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{DumpError, Toolchain, compat_suite};

/// The package that holds the toolchain's own library modules.
const LIBRARIES_PACKAGE: &str = "toolchain";

/// What goes into one folder of the output.
pub struct Package {
    pub name: String,
    pub(super) origin: Origin,
}

#[derive(PartialEq)]
pub(super) enum Origin {
    /// A SwiftPM package on this machine.
    Folder(PathBuf),
    /// A SwiftPM package in a repository. A `url` that is a relative path starts at `base`.
    Git { url: String, revision: String, base: PathBuf },
    /// Files of one folder, each a module by itself.
    LooseFiles(Vec<PathBuf>),
    /// Textual interfaces, by module name.
    Libraries(BTreeMap<String, PathBuf>),
}

#[derive(Default)]
pub struct Discovery {
    /// Sorted by name.
    pub packages: Vec<Package>,
    /// The name of each project that an index rules out, and why.
    pub skipped: Vec<(String, String)>,
}

/// Lists the packages at `paths`, and the toolchain's `libraries` as one more.
pub fn discover(paths: &[PathBuf], libraries: &[String], toolchain: &Toolchain) -> Result<Discovery, DumpError> {
    let mut found = Discovery::default();
    for given in paths {
        let path = given.canonicalize().map_err(DumpError::at(given))?;
        let before = found.packages.len() + found.skipped.len();
        if path.is_dir() && compat_suite::is_checkout(&path) {
            compat_suite::read(&path, &toolchain.branch(), &mut found)?;
        } else if path.is_dir() {
            found.add_folder(&path)?;
        } else if path.extension().is_some_and(|extension| extension == "toml") {
            found.add_dataset(&path)?;
        } else if path.ends_with("Package.swift") {
            found.add_folder(parent(&path))?;
        } else if is_swift(&path) {
            found.add_loose_file(path);
            continue;
        }
        if found.packages.len() + found.skipped.len() == before {
            return Err(DumpError::at(given)("expected a Swift package, a folder of them, .swift files or a .toml"));
        }
    }
    if !libraries.is_empty() {
        found.add(LIBRARIES_PACKAGE, Origin::Libraries(chosen_libraries(libraries, toolchain)?));
    }
    found.check_names()?;
    Ok(found)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dataset {
    package: Vec<DatasetEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DatasetEntry {
    name: Option<String>,
    path: Option<PathBuf>,
    git: Option<String>,
    revision: Option<String>,
}

impl Discovery {
    pub(super) fn add(&mut self, name: &str, origin: Origin) {
        self.packages.push(Package { name: name.to_owned(), origin });
    }

    fn add_folder(&mut self, folder: &Path) -> Result<(), DumpError> {
        let walk = walkdir::WalkDir::new(folder).follow_links(true).max_depth(3).sort_by_file_name().into_iter();
        let mut walk = walk.filter_entry(|entry| entry.depth() == 0 || !name_of(entry.path()).starts_with('.'));
        while let Some(entry) = walk.next() {
            let entry = entry.map_err(DumpError::at(folder))?;
            if entry.path().join("Package.swift").is_file() {
                let real = entry.path().canonicalize().map_err(DumpError::at(entry.path()))?;
                self.add(&name_of(entry.path()), Origin::Folder(real));
                walk.skip_current_dir();
            } else if entry.depth() == 1 && is_swift(entry.path()) {
                self.add_loose_file(entry.into_path());
            }
        }
        Ok(())
    }

    fn add_loose_file(&mut self, file: PathBuf) {
        let neighbours = self.packages.iter_mut().find_map(|package| match &mut package.origin {
            Origin::LooseFiles(files) if files[0].parent() == file.parent() => Some(files),
            _ => None,
        });
        match neighbours {
            Some(files) if files.contains(&file) => {}
            Some(files) => files.push(file),
            None => self.add(name_of(parent(&file)).trim_start_matches('.'), Origin::LooseFiles(vec![file])),
        }
    }

    fn add_dataset(&mut self, file: &Path) -> Result<(), DumpError> {
        let text = std::fs::read_to_string(file).map_err(DumpError::at(file))?;
        let dataset: Dataset = toml::from_str(&text).map_err(DumpError::at(file))?;
        for (position, entry) in dataset.package.into_iter().enumerate() {
            let (default_name, origin) = match (entry.path, entry.git, entry.revision) {
                (Some(path), None, None) => {
                    let folder = parent(file).join(path);
                    let folder = folder.canonicalize().map_err(DumpError::at(&folder))?;
                    (name_of(&folder), Origin::Folder(folder))
                }
                (None, Some(url), Some(revision)) => {
                    let name = name_of(Path::new(&url)).trim_end_matches(".git").to_owned();
                    (name, Origin::Git { url, revision, base: parent(file).to_owned() })
                }
                _ => {
                    let problem = format!("package {} needs either `path`, or `git` and `revision`", position + 1);
                    return Err(DumpError::at(file)(problem));
                }
            };
            self.add(&entry.name.unwrap_or(default_name), origin);
        }
        Ok(())
    }

    fn check_names(&mut self) -> Result<(), DumpError> {
        self.packages.sort_by_key(|package| package.name.to_lowercase());
        self.packages.dedup_by(|one, other| one.name == other.name && one.origin == other.origin);
        if let Some(package) = self.packages.iter().find(|package| !is_file_name(&package.name)) {
            return Err(DumpError(format!("{:?} cannot name a package: it must be a plain folder name", package.name)));
        }
        // Some file systems ignore case.
        match self.packages.windows(2).find(|pair| pair[0].name.to_lowercase() == pair[1].name.to_lowercase()) {
            Some(pair) => Err(DumpError(format!(
                "two packages are called {:?}: list them in a dataset file, with a `name` for each",
                pair[0].name
            ))),
            None => Ok(()),
        }
    }
}

fn chosen_libraries(names: &[String], toolchain: &Toolchain) -> Result<BTreeMap<String, PathBuf>, DumpError> {
    let mut interfaces = toolchain.interfaces();
    if let Some(name) = names.iter().find(|&name| name != "all" && !interfaces.contains_key(name)) {
        let known = interfaces.into_keys().collect::<Vec<_>>().join(", ");
        return Err(DumpError(format!("this toolchain has no interface for the library {name:?}; it has: {known}")));
    }
    interfaces.retain(|module, _| names.iter().any(|name| name == module || name == "all"));
    Ok(interfaces)
}

/// Whether `name`, joined to a folder, names something visible directly inside it.
pub(super) fn is_file_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(|c: char| c == '/' || c == '\\' || c.is_control())
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn is_swift(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|extension| extension == "swift")
}
