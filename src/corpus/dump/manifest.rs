//! The record that lies beside a package's dumps, and the folder that holds both.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::DumpError;
use super::dependencies::Dependencies;
use super::process::StepError;
use super::sources::name_of;
use crate::corpus::{STAGING_PREFIX, write_output};

pub const MANIFEST_FILE: &str = "manifest.json";
const SCHEMA_VERSION: u32 = 1;

/// It holds no time and no path, so the same sources and toolchain give the same bytes anywhere.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    schema_version: u32,
    pub package: String,
    #[serde(flatten)]
    pub(super) inputs: Inputs,
    #[serde(default)]
    pub(super) dependencies: Dependencies,
    /// The frontend's flags for each stage that was asked for.
    pub(super) stages: BTreeMap<String, Vec<String>>,
    /// False while the package is being dumped, and after an interruption.
    pub(super) finished: bool,
    /// Each module's own flags.
    pub(super) modules: BTreeMap<String, Vec<String>>,
    /// By file name.
    pub dumps: BTreeMap<String, Dump>,
    /// By the file name of the log.
    pub failures: BTreeMap<String, Failed>,
}

/// What decides whether old dumps still stand.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Inputs {
    pub toolchain: String,
    pub target: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Absent where a clone of `revision` is the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_hash: Option<String>,
    pub extra_flags: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dump {
    module: String,
    stage: String,
    /// Of the SIL, before compression.
    bytes: usize,
    /// Of the file.
    blake3: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failed {
    /// `fetch`, `build`, or the dump's name without its extension.
    pub step: String,
    pub reason: String,
}

/// `DIR/PACKAGE`. Each file is put in place whole, and the manifest is rewritten after each.
pub(super) struct PackageFolder {
    path: PathBuf,
    pub manifest: Manifest,
}

impl PackageFolder {
    /// Refuses a folder that holds anything but an earlier dump.
    pub fn open(output: &Path, package: &str) -> Result<Self, DumpError> {
        let path = output.join(package);
        let earlier = fs::read(path.join(MANIFEST_FILE)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let manifest = match earlier.filter(|earlier: &Manifest| earlier.schema_version == SCHEMA_VERSION) {
            Some(manifest) => manifest,
            None if files_in(&path).all(|file| is_unfinished(&file)) => Manifest::default(),
            None => return Err(DumpError::at(&path)("this folder was not made by this version of `silmill dump`")),
        };
        fs::create_dir_all(&path).map_err(DumpError::at(&path))?;
        Ok(Self {
            path,
            manifest: Manifest { schema_version: SCHEMA_VERSION, package: package.to_owned(), ..manifest },
        })
    }

    /// Whether an earlier run left all that these inputs would give.
    pub fn is_current(&self, inputs: &Inputs, stages: &BTreeMap<String, Vec<String>>) -> bool {
        let manifest = &self.manifest;
        (manifest.finished && manifest.failures.is_empty() && manifest.inputs == *inputs && manifest.stages == *stages)
            && manifest.dumps.iter().all(|(file, dump)| self.is_intact(file, dump))
    }

    /// Keeps the dumps that still stand, and removes the rest with every log.
    pub fn restart(&mut self, inputs: Inputs, stages: BTreeMap<String, Vec<String>>) -> Result<(), DumpError> {
        let mut dumps = std::mem::take(&mut self.manifest.dumps);
        dumps.retain(|file, dump| {
            self.manifest.inputs == inputs
                && stages.get(&dump.stage) == self.manifest.stages.get(&dump.stage)
                && *file == format!("{}.{}.sil.zst", dump.module, dump.stage)
                && self.is_intact(file, dump)
        });
        let package = self.manifest.package.clone();
        let dependencies = if dumps.is_empty() { Dependencies::default() } else { self.manifest.dependencies.clone() };
        self.manifest = Manifest {
            schema_version: SCHEMA_VERSION,
            package,
            inputs,
            dependencies,
            stages,
            dumps,
            ..Manifest::default()
        };
        self.remove_unlisted()
    }

    /// Removes the dumps that were made against other dependencies.
    pub fn built_against(&mut self, dependencies: Dependencies) -> Result<(), DumpError> {
        if self.manifest.dependencies != dependencies {
            (self.manifest.dependencies, self.manifest.dumps) = (dependencies, BTreeMap::new());
        }
        self.remove_unlisted()
    }

    fn remove_unlisted(&self) -> Result<(), DumpError> {
        self.save()?;
        for file in files_in(&self.path) {
            let name = name_of(&file);
            let is_ours = name.ends_with(".sil.zst") || name.ends_with(".log") || is_unfinished(&file);
            if is_ours && !self.manifest.dumps.contains_key(&name) && !self.manifest.failures.contains_key(&name) {
                fs::remove_file(&file).map_err(DumpError::at(&file))?;
            }
        }
        Ok(())
    }

    fn is_intact(&self, file: &str, dump: &Dump) -> bool {
        fs::read(self.path.join(file)).is_ok_and(|bytes| blake3::hash(&bytes).to_string() == dump.blake3)
    }

    pub fn has_dump(&self, name: &str) -> bool {
        self.manifest.dumps.contains_key(&format!("{name}.sil.zst"))
    }

    /// `compressed` holds `bytes` bytes of SIL.
    pub fn add_dump(
        &mut self,
        name: &str,
        (module, stage): (&str, &str),
        bytes: usize,
        compressed: &[u8],
    ) -> Result<(), DumpError> {
        let file = format!("{name}.sil.zst");
        self.write(&file, compressed)?;
        let blake3 = blake3::hash(compressed).to_string();
        self.manifest.dumps.insert(file, Dump { module: module.to_owned(), stage: stage.to_owned(), bytes, blake3 });
        self.save()
    }

    pub fn add_failure(&mut self, step: &str, error: StepError) -> Result<(), DumpError> {
        let file = format!("{step}.log");
        self.write(&file, &error.log)?;
        self.manifest.failures.insert(file, Failed { step: step.to_owned(), reason: error.reason });
        self.save()
    }

    pub fn finish(mut self) -> Result<Manifest, DumpError> {
        self.manifest.finished = true;
        self.save().map(|()| self.manifest)
    }

    fn save(&self) -> Result<(), DumpError> {
        let text = serde_json::to_string_pretty(&self.manifest).map_err(DumpError::at(&self.path))?;
        self.write(MANIFEST_FILE, (text + "\n").as_bytes())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), DumpError> {
        let destination = self.path.join(name);
        write_output(Some(&destination), |out| out.write_all(bytes)).map_err(DumpError::at(&destination))
    }
}

fn is_unfinished(file: &Path) -> bool {
    name_of(file).starts_with(STAGING_PREFIX)
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
