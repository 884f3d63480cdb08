//! `silmill run`: the main job.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;

use super::arguments::PipelineArguments;
use super::exit::{in_color, note};
use super::progress::byte_bar;
use super::{Exit, Failure};
use crate::corpus::{Cache, Corpus, DiscoverError, Shard, discover};
use crate::pipeline::{Pipeline, Registry};
use crate::report::{self, RunOptions, Summary, TimingRecord, render_summary};

/// How many problems the terminal shows. The summary has them all.
const SHOWN_PROBLEMS: usize = 20;

/// Run the pipeline on every dump, and write a results folder
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill run dumps
  silmill run dumps -c swift-6.2 -o results/runs/6.2
  silmill run dumps --passes destroy-hoisting,temp-rvalue --set barriers=lexical")]
pub(super) struct Run {
    /// Files, or folders to search for .sil, .sil.zst and .sil.gz
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The results folder. Earlier results there are replaced
    #[arg(short, long, value_name = "DIR", default_value = "results/runs/latest")]
    output: PathBuf,
    /// Also write the optimized SIL, to DIR/sil
    #[arg(long)]
    emit_sil: bool,
    /// Also write a page with examples of each bailout, to DIR/report.html
    #[arg(long)]
    html: bool,
    /// Reuse the results of modules that have not changed
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Run only share I of N of the packages, for `silmill merge`
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    pipeline: PipelineArguments,
}

impl Run {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let pipeline = Pipeline { verify_all_inputs: true, ..self.pipeline.resolve(registry)? };
        let corpus = match discover(&self.paths) {
            // `dump --shard` may have had no package, and `merge` still needs this shard.
            Err(DiscoverError::NoSil { .. }) if self.shard.is_some() && self.paths.len() == 1 => {
                Corpus { inputs: Vec::new() }
            }
            corpus => corpus?,
        };
        let replaced = self.output.canonicalize().ok();
        if let Some(input) =
            corpus.inputs.iter().find(|input| replaced.as_ref().is_some_and(|folder| input.path.starts_with(folder)))
        {
            return Err(Failure::new(format!(
                "{} is inside the results folder, which would be replaced: choose another with -o",
                input.path.display()
            )));
        }
        let cache = self.cache.as_deref().map(|folder| Cache::open(folder).map_err(Failure::at(folder))).transpose()?;
        let in_shard =
            corpus.inputs.iter().filter(|input| self.shard.is_none_or(|shard| shard.contains(&input.package.name)));
        let bar = byte_bar(in_shard.map(|input| input.stored_bytes).sum());
        let progress = |bytes| bar.inc(bytes);
        let options = RunOptions {
            emits_sil: self.emit_sil,
            cache: cache.as_ref(),
            shard: self.shard,
            progress: Some(&progress),
        };
        let page_inputs = self.html.then(|| report::InputPaths::new(&corpus.inputs));
        let (summary, timings) = report::run(corpus, &pipeline, &self.output, options)?;
        drop(bar);
        if let Some(inputs) = page_inputs {
            note(format_args!("The page is {}", report::write_run_page(&self.output, &inputs, registry)?.display()));
        }
        // The process ends here, and the totals of many packages are slow to free.
        conclude(&ManuallyDrop::new(summary), &timings, &self.output)
    }
}

/// Prints the account of the results at `folder`, and gives the exit code that they call for.
pub(super) fn conclude(summary: &Summary, timings: &TimingRecord, folder: &Path) -> Result<Exit, Failure> {
    for problem in summary.unprocessed.iter().take(SHOWN_PROBLEMS) {
        note(problem.render(&problem.file, in_color()));
    }
    let cached = if timings.modules_from_cache > 0 {
        format!(", {} of {} files from the cache", timings.modules_from_cache, summary.files)
    } else {
        String::new()
    };
    let footer = format!(
        "{} of SIL in {:.2} s{cached}. Results are in {}",
        HumanBytes(timings.bytes),
        timings.wall_seconds,
        folder.display()
    );
    Failure::unless_closed_pipe(writeln!(io::stdout(), "{}{footer}", render_summary(summary)))?;
    Ok(summary.worst_status().into())
}
