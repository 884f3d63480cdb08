//! `silmill reduce`: shrinks a module to a small file that keeps a property.

use std::path::PathBuf;

use super::arguments::PipelineArguments;
use super::exit::note;
use super::opt::read_file;
use super::{Exit, Failure};
use crate::corpus::write_output;
use crate::investigate::TestCommand;
use crate::investigate::explain::BailoutName;
use crate::investigate::reduce::{Property, reduce};
use crate::pipeline::Registry;
use crate::syntax::Module;

/// Shrink a module to a small stand-alone file that keeps a bailout, a verifier failure or a test result
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill reduce Module.ossa.sil.zst --bailout temp-rvalue/source-modified -o small.sil
  silmill reduce main.sil --test 'sil-opt {} -copy-propagation 2>&1 | grep -q Assertion'")]
pub(super) struct Reduce {
    /// A .sil, .sil.zst or .sil.gz file, or - for standard input
    file: PathBuf,
    /// Keep this bailout
    #[arg(long, value_name = "PASS/REASON", group = "property")]
    bailout: Option<String>,
    /// Keep a verifier failure, in the input or after a pass [default]
    #[arg(long, group = "property")]
    verifier: bool,
    /// Keep the exit code that this command gives on the file
    #[arg(long, value_name = "'COMMAND {}'", group = "property")]
    test: Option<TestCommand>,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pipeline: PipelineArguments,
}

impl Reduce {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let pipeline = self.pipeline.resolve(registry)?;
        let property = match (self.bailout, self.test) {
            (Some(name), _) => Property::Bailout(BailoutName::parse(registry, &name)?),
            (_, Some(command)) => Property::Command(command),
            _ => Property::VerifierFailure,
        };
        let source = read_file(&self.file)?;
        let module = Module::new(source.text().map_err(Failure::at(&self.file))?);
        let reduced = reduce(&module, &pipeline, &property)?;
        write_output(self.output.as_deref(), |out| out.write_all(reduced.as_bytes()))?;
        note(format_args!("Reduced {} lines to {}.", module.text().lines().count(), reduced.lines().count()));
        Ok(Exit::Done)
    }
}
