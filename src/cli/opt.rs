//! `silmill opt`: one module in, SIL out.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::arguments::PipelineArguments;
use super::exit::{in_color, note};
use super::{Exit, Failure};
use crate::corpus::Source;
use crate::pipeline::{Registry, run_module};
use crate::syntax::Module;

/// Run the pipeline on one module, and print the SIL that results
#[derive(clap::Args)]
pub(super) struct Opt {
    /// A .sil, .sil.zst or .sil.gz file, or - for standard input
    file: PathBuf,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pipeline: PipelineArguments,
}

impl Opt {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let pipeline = self.pipeline.resolve(registry)?;
        let source =
            if self.file == Path::new("-") { Source::from_reader(io::stdin(), 0) } else { Source::read(&self.file) };
        let source = source.map_err(Failure::at(&self.file))?;
        let module = Module::new(source.text().map_err(Failure::at(&self.file))?);
        let plan = pipeline.plan(module.form().stage);
        let outcome = run_module(&module, &plan, true, &|_| {});
        for pass in &plan.skipped {
            note(format_args!("note: {} has nothing to do on {} SIL", pass.info().name, module.form().stage));
        }
        for function in &outcome.functions {
            if let Some(problem) = &function.problem {
                let name = module.function(function.id).header.name;
                let message =
                    format!("{} @{name}: {} {}", problem.status.name(), problem.pass.unwrap_or(""), problem.message);
                note(module.diagnostic(problem.offset, message).render(&self.file.to_string_lossy(), in_color()));
            }
        }
        let out: Box<dyn Write> = match &self.output {
            Some(path) => Box::new(File::create(path).map_err(Failure::at(path))?),
            None => Box::new(io::stdout()),
        };
        let mut out = BufWriter::with_capacity(1 << 18, out);
        outcome.write_sil(&module, &mut out)?;
        out.flush()?;
        Ok(outcome.worst_status().into())
    }
}
