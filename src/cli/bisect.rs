//! `silmill bisect`: from two configs to the one rewrite at which they part.

use std::io::{self, Write};
use std::path::PathBuf;

use super::arguments::load_config;
use super::{Exit, Failure};
use crate::corpus::{discover, write_output};
use crate::investigate::bisect::{Finding, Rewrite, Suspect, Test, bisect};
use crate::investigate::{TestCommand, shell_word};
use crate::pipeline::{Config, Pipeline, Registry};
use crate::report::{Metric, grouped};

const SHOWN_FUNCTIONS: usize = 10;

/// Find the config keys, the functions and the rewrite that cause a regression
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill bisect dumps --good old.toml --bad new.toml --metric destroys_moved
  silmill bisect main.sil --good default --bad aggressive --test 'swiftc {} -o /tmp/main && /tmp/main'")]
pub(super) struct Bisect {
    /// Files, or folders to search for SIL
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The config without the regression
    #[arg(long, value_name = "NAME|FILE")]
    good: String,
    /// The config with it
    #[arg(long, value_name = "NAME|FILE")]
    bad: String,
    /// Bad is where this metric is lower
    #[arg(long, value_name = "NAME", default_value = "copies_removed", group = "judge")]
    metric: Metric,
    /// Bad is where a function is rolled back
    #[arg(long, group = "judge")]
    verifier: bool,
    /// Bad is where this fails on the emitted SIL: one file, or the folder of several. Exit codes are those of `git bisect run`
    #[arg(long, value_name = "'COMMAND {}'", group = "judge")]
    test: Option<TestCommand>,
}

impl Bisect {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let (good, bad) =
            (Pipeline::new(load_config(registry, &self.good)?), Pipeline::new(load_config(registry, &self.bad)?));
        let test = match &self.test {
            Some(command) => Test::Command(command.clone()),
            None if self.verifier => Test::Verifier,
            None => Test::Metric(self.metric),
        };
        let finding = bisect(&discover(&self.paths)?, &good, &bad, &test)?;
        write_output(None, |out| self.write(&finding, &good.config, out))?;
        Ok(Exit::Done)
    }

    fn write(&self, finding: &Finding, good: &Config, out: &mut dyn Write) -> io::Result<()> {
        writeln!(
            out,
            "Config differences that cause it ({} of {}):",
            finding.differences.len(),
            finding.all_differences
        )?;
        finding.differences.iter().try_for_each(|difference| writeln!(out, "  {difference}"))?;
        writeln!(out, "\nFunctions ({}):", grouped(finding.functions.len() as u64))?;
        for function in finding.functions.iter().take(SHOWN_FUNCTIONS) {
            let loss = function.loss.map(|loss| format!("{} {:+}  ", self.metric.name, -loss)).unwrap_or_default();
            writeln!(out, "  {loss}{}", function.demangled)?;
        }
        for rewrite in &finding.rewrites {
            let (function, side) = (&finding.functions[finding.shown], if rewrite.is_of_good { "good" } else { "bad" });
            writeln!(
                out,
                "\nFirst rewrite that only {side} makes: {}, subpass {}, in {}",
                rewrite.pass, rewrite.subpass, function.demangled
            )?;
            writeln!(out, "{}\nReplay:\n  {}", rewrite.diff, self.replay_command(finding, rewrite, good))?;
        }
        Ok(())
    }

    /// The `opt` command whose last rewrite is `rewrite`.
    fn replay_command(&self, finding: &Finding, rewrite: &Rewrite, good: &Config) -> String {
        let function = &finding.functions[finding.shown];
        let mut words =
            ["silmill", "opt", &function.path.to_string_lossy(), "-c", &self.good].map(str::to_owned).to_vec();
        let changed = finding
            .config
            .keys()
            .into_iter()
            .zip(good.keys().into_values())
            .filter(|((_, value), old)| value != old && !rewrite.is_of_good);
        words.extend(changed.flat_map(|((key, value), _)| ["--set".to_owned(), format!("{key}={value}")]));
        // Under a command, the other functions are needed for the failure too.
        let is_needed =
            |other: &&Suspect| std::ptr::eq(*other, function) || (self.test.is_some() && other.path == function.path);
        let needed: Vec<_> = finding.functions.iter().filter(is_needed).collect();
        words.extend(needed.iter().flat_map(|needed| ["--only".to_owned(), needed.name.clone()]));
        let limit =
            if needed.len() > 1 { rewrite.limit.clone().for_functions(&function.name) } else { rewrite.limit.clone() };
        words.extend(["--limit".to_owned(), limit.to_string()]);
        words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
    }
}
