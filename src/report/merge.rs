//! Joins the results of all the shards of a run into those that one run would have given.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::folder::{SIL_TREE, Staging};
use super::results::open_sheet;
use super::rows::Sheet;
use super::{Results, ResultsError, Summary, TimingRecord};

/// Merges the results folders at `paths`, and replaces the one at `output`.
pub fn merge(paths: &[PathBuf], output: &Path) -> Result<(Summary, TimingRecord), ResultsError> {
    let shards = paths.iter().map(|path| Results::open(path)).collect::<Result<Vec<_>, _>>()?;
    check_shards(&shards).map_err(ResultsError::Mismatch)?;
    let mut staging = Staging::new(output)?;
    let failed = staging.failed();
    staging.extend_sheets(|sheet, out| merge_sheet(&shards, sheet, out, &failed))?;
    let (mut summary, mut timings) = (Summary { shard: None, ..shards[0].summary.clone() }, TimingRecord::default());
    for (index, shard) in shards.into_iter().enumerate() {
        timings += shard.timings()?;
        copy_tree(&shard.path.join(SIL_TREE), &staging.path().join(SIL_TREE))?;
        if index > 0 {
            summary.absorb(shard.summary);
        }
    }
    summary.unprocessed.sort_by(|a, b| a.package.cmp(&b.package));
    staging.write_summary(&mut summary, &timings)?;
    staging.publish()?;
    Ok((summary, timings))
}

fn check_shards(shards: &[Results]) -> Result<(), String> {
    let records = shards.iter().map(|results| {
        let record = results.summary.shard.as_ref().map(|record| (results, record));
        record.ok_or_else(|| format!("{} is not a shard: it was not run with --shard", results.path.display()))
    });
    let records = records.collect::<Result<Vec<_>, _>>()?;
    let &(_, first_record) = records.first().ok_or("no shard was given")?;
    let has_sil =
        |results: &Results| (!results.summary.stages.is_empty()).then(|| results.path.join(SIL_TREE).exists());
    for (position, &(one, record)) in records.iter().enumerate() {
        for &(other, other_record) in &records[..position] {
            let differences = [
                (record.count != other_record.count, "are shards of different counts"),
                (record.index == other_record.index, "are the same shard"),
                (
                    one.summary.silmill_version != other.summary.silmill_version,
                    "come from different versions of silmill",
                ),
                (one.summary.config_hash != other.summary.config_hash, "were run with different configs"),
                (
                    differ(record.listing_hash.as_ref(), other_record.listing_hash.as_ref()),
                    "are shards of different corpora",
                ),
                (differ(has_sil(one), has_sil(other)), "were not both run with --emit-sil"),
            ];
            if let Some((_, difference)) = differences.iter().find(|(differs, _)| *differs) {
                return Err(format!("{} and {} {difference}", other.path.display(), one.path.display()));
            }
        }
    }
    let count = first_record.count;
    let missing = (1..=count).find(|&index| records.iter().all(|(_, record)| record.index != index));
    missing.map_or(Ok(()), |index| Err(format!("shard {index}/{count} is missing")))
}

fn differ<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}

/// The first cell of a row, without the guard of [`super::Text`].
fn package_of(row: &csv::ByteRecord) -> &[u8] {
    row[0].strip_prefix(b"'").unwrap_or(&row[0])
}

/// Each shard's rows are sorted by package, and no package is in two shards.
fn merge_sheet(
    shards: &[Results],
    sheet: Sheet,
    out: impl Write,
    failed: impl Fn(io::Error) -> ResultsError,
) -> Result<(), ResultsError> {
    let mut sources = Vec::new();
    for shard in shards {
        let malformed = ResultsError::malformed(&shard.path.join(sheet.file_name()));
        let (mut reader, mut head) = (open_sheet(&shard.path, sheet)?, csv::ByteRecord::new());
        let mut advance = move |row: &mut csv::ByteRecord| reader.read_byte_record(row).map_err(&malformed);
        if advance(&mut head)? {
            sources.push((head, advance));
        }
    }
    let mut out = csv::Writer::from_writer(out);
    while let Some(next) = (0..sources.len()).min_by_key(|&index| package_of(&sources[index].0)) {
        let (head, advance) = &mut sources[next];
        out.write_byte_record(head).map_err(|error| failed(error.into()))?;
        if !advance(head)? {
            drop(sources.remove(next));
        }
    }
    out.flush().map_err(failed)
}

fn copy_tree(from: &Path, to: &Path) -> Result<(), ResultsError> {
    for entry in walkdir::WalkDir::new(from).into_iter().filter(|_| from.exists()) {
        let entry = entry.map_err(ResultsError::malformed(from))?;
        let copy = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        let copied = if entry.file_type().is_dir() {
            fs::create_dir_all(&copy)
        } else {
            fs::copy(entry.path(), &copy).map(drop)
        };
        copied.map_err(ResultsError::io(&copy))?;
    }
    Ok(())
}
