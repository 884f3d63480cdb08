//! `silmill impact`: the marginal effect of each pass or option.

use std::io::{self, Write};
use std::path::PathBuf;

use super::arguments::{PipelineArguments, load_config};
use super::exit::{note, report_unread};
use super::progress::byte_bar;
use super::{Exit, Failure};
use crate::corpus::{discover, write_output};
use crate::investigate::diff::{Format, signed};
use crate::investigate::impact::{ImpactRow, Variant, impact};
use crate::pipeline::Registry;
use crate::report::{Metric, Metrics, Text, grouped};

/// Leave out each pass in turn, or vary options, and tabulate what each one is worth
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  silmill impact dumps
  silmill impact dumps --vary barriers
  silmill impact dumps -c aggressive --toward default")]
pub(super) struct Impact {
    /// Files, or folders to search for SIL
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// In place of leaving out passes, try this value, or each other value of this key
    #[arg(long, value_name = "KEY[=VALUE]")]
    vary: Vec<String>,
    /// In place of leaving out passes, try each way in which this config differs
    #[arg(long, value_name = "NAME|FILE")]
    toward: Option<String>,
    /// How to print the tables
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    pipeline: PipelineArguments,
}

impl Impact {
    pub fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        let base = self.pipeline.resolve(registry)?;
        let mut variants = match &self.toward {
            Some(other) => Variant::toward(&base.config, &load_config(registry, other)?)?,
            None if self.vary.is_empty() => Variant::leaving_out_each_pass(&base.config)?,
            None => Vec::new(),
        };
        for setting in &self.vary {
            variants.extend(Variant::varying(&base.config, setting)?);
        }
        let corpus = discover(&self.paths)?;
        let bar = byte_bar(corpus.stored_bytes());
        let found = impact(&corpus, &base, &variants, &|bytes| bar.inc(bytes));
        drop(bar);
        Failure::unless_closed_pipe(write_output(None, |out| write(&found.rows, self.format, out)))?;
        if found.unprocessed > 0 {
            note(format_args!(
                "{} runs of a function failed and were left out: `silmill run` names them",
                found.unprocessed
            ));
        }
        Ok(report_unread(&found.unread).max(found.worst_status.into()))
    }
}

fn write(rows: &[ImpactRow], format: Format, out: &mut dyn Write) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Labels<'r> {
        stage: &'r str,
        variant: Text<'r>,
        package: Text<'r>,
    }
    match format {
        Format::Json => {
            serde_json::to_writer_pretty(&mut *out, rows).map_err(io::Error::from).and_then(|()| writeln!(out))
        }
        Format::Csv => {
            let mut writer = csv::Writer::from_writer(out);
            for row in rows {
                let labels = Labels {
                    stage: row.stage,
                    variant: row.variant.as_deref().unwrap_or("base").into(),
                    package: row.package.as_str().into(),
                };
                writer.serialize((labels, row.metrics))?;
            }
            writer.flush()
        }
        Format::Text | Format::Markdown => {
            rows.chunk_by(|a, b| a.stage == b.stage).try_for_each(|of_stage| write_stage(of_stage, format, out))
        }
    }
}

/// The base's totals, then each variant's change over all packages and in each that it changes.
fn write_stage(rows: &[ImpactRow], format: Format, out: &mut dyn Write) -> io::Result<()> {
    let metrics: Vec<_> =
        Metric::major().iter().filter(|metric| rows.iter().any(|row| (metric.of)(&row.metrics) != 0)).collect();
    let mut lines = Vec::new();
    for group in rows.chunk_by(|a, b| a.variant == b.variant) {
        let number: fn(i64) -> String = if group[0].variant.is_some() { signed } else { grouped };
        let line = |variant: &str, package: &str, of: &Metrics| {
            [variant.to_owned(), package.to_owned()]
                .into_iter()
                .chain(metrics.iter().map(|metric| number((metric.of)(of))))
                .collect()
        };
        lines.push(line(
            group[0].variant.as_deref().unwrap_or("base"),
            "(all)",
            &group.iter().map(|row| row.metrics).sum(),
        ));
        let changed =
            group.iter().filter(|row| group.len() > 1 && metrics.iter().any(|metric| (metric.of)(&row.metrics) != 0));
        lines.extend(changed.map(|row| line("", &row.package, &row.metrics)));
    }
    let header: Vec<_> = ["variant", "package"].into_iter().chain(metrics.iter().map(|metric| metric.name)).collect();
    format.table(&format!("Stage {}", rows[0].stage), &header, 2..header.len(), lines, out)
}
