//! `silmill opt`: one module in, SIL out.

use std::io;
use std::path::{Path, PathBuf};

use super::arguments::PipelineArguments;
use super::exit::{in_color, note};
use super::{Exit, Failure};
use crate::corpus::{Source, write_output};
use crate::pipeline::{Registry, run_module};
use crate::report::{problem_record, unprocessed_file};
use crate::syntax::Module;

/// Run the pipeline on one module, and print the SIL that results
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill opt Module.ossa.sil.zst -o optimized.sil
  swiftc -emit-silgen main.swift | silmill opt - --passes box-to-stack")]
pub(super) struct Opt {
    /// A .sil, .sil.zst or .sil.gz file, or - for standard input
    file: PathBuf,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pipeline: PipelineArguments,
}

/// Reads the one file that a command works on, which may be `-`.
pub(super) fn read_file(file: &Path) -> Result<Source, Failure> {
    let source = if file == Path::new("-") { Source::from_reader(io::stdin()) } else { Source::read(file) };
    source.map_err(Failure::at(file))
}

impl Opt {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let pipeline = self.pipeline.resolve(registry)?;
        let source = read_file(&self.file)?;
        let module = Module::new(source.text().map_err(Failure::at(&self.file))?);
        let stage = module.form().stage;
        let plan = pipeline.plan(stage);
        let outcome = run_module(&module, &plan, true, &|_| {});
        for pass in &plan.skipped {
            let (name, wanted) = (pass.info().name, pass.info().stages.first().copied().unwrap_or(stage));
            note(format_args!(
                "note: {name} has nothing to do on {stage} SIL; it runs on `swiftc {}`",
                wanted.dump_flags()
            ));
        }
        let of_file = unprocessed_file(&module);
        let exit =
            Exit::from(outcome.worst_status()).max(if of_file.is_some() { Exit::Unprocessed } else { Exit::Done });
        for problem in outcome.functions.iter().filter_map(|function| problem_record(&module, function)).chain(of_file)
        {
            note(problem.render(&self.file.to_string_lossy(), in_color()));
        }
        let output = self.output.as_deref();
        write_output(output, |out| outcome.write_sil(&module, out))
            .map_err(Failure::at(output.unwrap_or(Path::new("standard output"))))?;
        // The process ends here, and freeing these piece by piece would keep it waiting on one thread.
        std::mem::forget((outcome, module));
        Ok(exit)
    }
}
