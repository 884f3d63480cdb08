//! `silmill passes`: lists passes, options, counters and bailout reasons from the registry.

use std::io::{self, Write};

use super::{Exit, Failure};
use crate::passes::Pass;
use crate::pipeline::{BUILT_IN_CONFIGS, Registry};

/// List the passes with their options and bailout reasons, and the built-in configs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill passes
  silmill passes temp-rvalue")]
pub(super) struct Passes {
    /// Only these passes
    #[arg(value_name = "PASS")]
    names: Vec<String>,
}

impl Passes {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let out = &mut io::stdout().lock();
        for name in &self.names {
            describe(registry.find(name)?, out)?;
        }
        if self.names.is_empty() {
            registry.passes().try_for_each(|pass| describe(pass, out))?;
            writeln!(out, "Configs")?;
            for (name, text) in BUILT_IN_CONFIGS {
                writeln!(out, "  {name:12} {}", text.lines().next().unwrap_or("").trim_start_matches("# "))?;
            }
        }
        Ok(Exit::Done)
    }
}

fn describe(pass: &dyn Pass, out: &mut impl Write) -> io::Result<()> {
    let info = pass.info();
    let stages: Vec<_> = info.stages.iter().map(|stage| stage.name()).collect();
    writeln!(
        out,
        "{}\n  {}\n  Stages: {}. A candidate is {}.",
        info.name,
        info.summary,
        stages.join(", "),
        info.candidate
    )?;
    let options = info
        .options
        .iter()
        .map(|option| (option.name, format!("{} [{}; default {}]", option.help, option.expected(), option.default)));
    section("Options", options, out)?;
    section("Counters", info.counters.iter().map(|counter| (counter.name, counter.help.to_owned())), out)?;
    let mark = |is_missing| if is_missing { " [missing information]" } else { "" };
    section(
        "Bailouts",
        pass.reasons()
            .iter()
            .map(|reason| (reason.name, format!("{}{}", reason.help, mark(reason.is_missing_information)))),
        out,
    )?;
    writeln!(out)
}

fn section(
    title: &str,
    rows: impl ExactSizeIterator<Item = (&'static str, String)>,
    out: &mut impl Write,
) -> io::Result<()> {
    if rows.len() > 0 {
        writeln!(out, "  {title}")?;
    }
    rows.into_iter().try_for_each(|(name, help)| writeln!(out, "    {name:32} {help}"))
}
