//! `silmill explain`: what the passes did to a function, or where a bailout comes from.

use std::path::PathBuf;

use super::arguments::PipelineArguments;
use super::exit::report_unread;
use super::{Exit, Failure};
use crate::corpus::{discover, write_output};
use crate::investigate::explain::{self, BailoutName};
use crate::pipeline::{Pipeline, Registry};

/// Show what each pass did to a function, or what blocks a pass most often
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill explain dumps 'Parser.advance'
  silmill explain dumps --bailout temp-rvalue/source-modified")]
pub(super) struct Explain {
    /// A file, or a folder to search for SIL
    path: PathBuf,
    /// A mangled name, or part of a demangled one
    #[arg(required_unless_present = "bailout")]
    function: Option<String>,
    /// Rank the instructions and callees that cause this bailout
    #[arg(long, value_name = "PASS/REASON", conflicts_with = "function")]
    bailout: Option<String>,
    /// How many of the bailout's smallest examples to show
    #[arg(long, value_name = "N", default_value_t = 3)]
    examples: usize,
    #[command(flatten)]
    pipeline: PipelineArguments,
}

impl Explain {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let pipeline = Pipeline { verify_all_inputs: self.bailout.is_none(), ..self.pipeline.resolve(registry)? };
        let bailout = self.bailout.map(|name| BailoutName::parse(registry, &name)).transpose()?;
        let corpus = discover(&[self.path])?;
        let pattern = self.function.unwrap_or_default();
        let found = match bailout {
            Some(name) => explain::bailouts(&corpus, &pipeline, name, self.examples),
            None => explain::functions(&corpus, &pipeline, &pattern),
        };
        let exit = report_unread(&found.unread).max(found.worst_status.into());
        if found.text.is_empty() {
            return Err(Failure::new(format!("no function with a body is named `{pattern}`, or has it in its name")));
        }
        write_output(None, |out| out.write_all(found.text.as_bytes()))?;
        Ok(exit)
    }
}
