//! The main job: a corpus and a pipeline in, a results folder out.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use rayon::prelude::*;

use super::folder::{SIL_TREE, Staging};
use super::measure::ModuleReport;
use super::summary::short_hash;
use super::{ResultsError, ShardRecord, Summary, TimingRecord};
use crate::corpus::{Cache, Corpus, Input, Package, Shard, Stored, write_output};
use crate::pipeline::{Pipeline, run_module};
use crate::syntax::Module;

#[derive(Clone, Copy, Default)]
pub struct RunOptions<'o> {
    /// Also write the optimized SIL.
    pub emits_sil: bool,
    pub cache: Option<&'o Cache>,
    pub shard: Option<Shard>,
    /// Told how many more of the inputs' stored bytes are done.
    pub progress: Option<&'o (dyn Fn(u64) + Sync)>,
}

/// Runs `pipeline` on `corpus`, and replaces the results folder at `output`.
pub fn run(
    mut corpus: Corpus,
    pipeline: &Pipeline,
    output: &Path,
    options: RunOptions<'_>,
) -> Result<(Summary, TimingRecord), ResultsError> {
    let started = Instant::now();
    let mut staging = Staging::new(output)?;
    let (mut summary, mut timings) = (Summary::new(pipeline), TimingRecord::default());
    summary.shard = options.shard.map(|shard| take_shard(&mut corpus, shard));
    let sil_tree = options.emits_sil.then(|| staging.path().join(SIL_TREE));
    let job = Job { pipeline, options, config_hash: &summary.config_hash.clone(), sil_tree: sil_tree.as_deref() };
    corpus.process_waves(
        |input| job.report(input),
        |wave, reports| {
            let mut reports = reports.into_iter().collect::<Result<Vec<_>, _>>()?;
            let sheets: Vec<_> = reports.iter_mut().map(|report| std::mem::take(&mut report.sheets)).collect();
            let write = || {
                staging.extend_sheets(|sheet, out| {
                    sheets.iter().flat_map(|parts| &parts[sheet as usize]).try_for_each(|rows| out.write_all(rows))
                })
            };
            let (written, total) = rayon::join(write, || reports.into_par_iter().reduce_with(ModuleReport::plus));
            let total = total.unwrap_or_default();
            summary.absorb(total.summary);
            timings += total.timings;
            let packages = wave.par_chunk_by(|a, b| a.package.name == b.package.name).map(|inputs| &inputs[0].package);
            for (name, manifest) in packages.map(|package| (&package.name, manifest(package))).collect::<Vec<_>>() {
                summary.packages.entry(name.clone()).or_default().manifest = manifest;
            }
            written.map_err(staging.failed())
        },
    )?;
    (timings.wall_seconds, timings.threads) = (started.elapsed().as_secs_f64(), rayon::current_num_threads());
    staging.write_summary(&mut summary, &timings)?;
    staging.publish()?;
    Ok((summary, timings))
}

/// Keeps the inputs of `shard`, and records what they were a share of.
fn take_shard(corpus: &mut Corpus, shard: Shard) -> ShardRecord {
    let (mut listing, all) = (blake3::Hasher::new(), corpus.inputs.len());
    for input in &corpus.inputs {
        listing.update(format!("{:?} {}\n", input.file, input.stored_bytes).as_bytes());
    }
    corpus.inputs.retain(|input| shard.contains(&input.package.name));
    let listing_hash = (corpus.inputs.len() < all).then(|| short_hash(&listing.finalize()));
    ShardRecord { index: shard.index(), count: shard.count(), listing_hash }
}

/// What `silmill dump` recorded of the package. Any other `manifest.json` is not our business.
fn manifest(package: &Package) -> Option<serde_json::Value> {
    let json: serde_json::Value = serde_json::from_slice(&fs::read(package.manifest_path()).ok()?).ok()?;
    (json.get("schema_version").is_some() && json.get("toolchain").is_some()).then_some(json)
}

struct Job<'j> {
    pipeline: &'j Pipeline,
    options: RunOptions<'j>,
    config_hash: &'j str,
    sil_tree: Option<&'j Path>,
}

type Advance<'p> = &'p (dyn Fn(u64) + Sync);

impl Job<'_> {
    fn report(&self, input: &Input) -> Result<ModuleReport, ResultsError> {
        let reported = AtomicU64::new(0);
        let advance = |bytes| {
            reported.fetch_add(bytes, Ordering::Relaxed);
            self.options.progress.inspect(|progress| progress(bytes));
        };
        let report = match Stored::read(&input.path) {
            Ok(stored) => self.cached_or_computed(input, stored, &advance),
            Err(error) => Ok(ModuleReport::unreadable(input, error.to_string())),
        };
        advance(input.stored_bytes.saturating_sub(reported.load(Ordering::Relaxed)));
        report
    }

    fn cached_or_computed(
        &self,
        input: &Input,
        stored: Stored,
        advance: Advance<'_>,
    ) -> Result<ModuleReport, ResultsError> {
        // Rows hold the file's name and package, so those are part of the key.
        let cache = self.options.cache.map(|cache| {
            let (facts, verify_each) = (input.package.declarations_hash(), [u8::from(self.pipeline.verify_each)]);
            let names = [self.config_hash, &input.package.name, &input.file].map(str::as_bytes);
            (cache, cache.key(&[&names[..], &[&verify_each, facts.as_bytes(), stored.bytes()]].concat()))
        });
        // An entry holds no SIL.
        let entry = cache.as_ref().filter(|_| self.sil_tree.is_none()).and_then(|(cache, key)| cache.get(key));
        if let Some(report) = entry.and_then(|entry| ModuleReport::from_bytes(&entry)) {
            let timings =
                TimingRecord { bytes: report.timings.bytes, modules_from_cache: 1, ..TimingRecord::default() };
            return Ok(ModuleReport { timings, ..report });
        }
        let report = match stored
            .decompress()
            .and_then(|source| input.with_module_from(&source, |module| self.compute(input, module, advance)))
        {
            Ok(report) => report?,
            Err(error) => return Ok(ModuleReport::unreadable(input, error.to_string())),
        };
        if let Some((cache, key)) = cache {
            cache.put(&key, &report.to_bytes()).map_err(ResultsError::io(cache.folder()))?;
        }
        Ok(report)
    }

    fn compute(&self, input: &Input, module: &Module<'_>, advance: Advance<'_>) -> Result<ModuleReport, ResultsError> {
        let plan = self.pipeline.plan(module.form().stage);
        let progress = |bytes| advance(bytes as u64 * input.stored_bytes / module.text().len() as u64);
        // What takes one thread over the whole text goes beside the passes. After them, the others would wait.
        let scan = || {
            module.line_number(0);
            blake3::hash(module.text().as_bytes())
        };
        let (hash, outcome) = rayon::join(scan, || run_module(module, &plan, self.sil_tree.is_some(), &progress));
        let emit = |path: PathBuf| {
            fs::create_dir_all(path.parent().unwrap_or(&path))
                .and_then(|()| write_output(Some(&path), |out| outcome.write_sil(module, out)))
                .map_err(ResultsError::io(&path))
        };
        let (emitted, report) = rayon::join(
            || self.sil_tree.map_or(Ok(()), |tree| emit(tree.join(&input.plain_file))),
            || ModuleReport::new(input, module, hash, &plan, &outcome),
        );
        emitted.map(|()| report)
    }
}
