//! A comparison as terminal text, Markdown, CSV or JSON.

use std::io::{self, Write};

use comfy_table::presets;
use serde::Serialize;

use super::{Better, Change, Comparison, Unmatched};
use crate::report::{Text, grouped, new_table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Csv,
    Json,
}

impl Format {
    /// Writes a table under `title`, as terminal text or as Markdown.
    pub fn table(
        self,
        title: &str,
        header: &[&str],
        numeric: std::ops::Range<usize>,
        rows: Vec<Vec<String>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut table = new_table(header, numeric);
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| self.escaped(cell))));
        if self == Self::Markdown {
            writeln!(out, "\n### {title}\n\n{}", table.load_style(presets::ASCII_MARKDOWN))
        } else {
            writeln!(out, "\n{title}\n{}", table.trim_fmt())
        }
    }

    /// `text` so that it shows as written.
    fn escaped(self, text: &str) -> String {
        let escape = |c: char| {
            (self == Self::Markdown && "\\`*_[]<>|&~$@#".contains(c))
                .then_some('\\')
                .into_iter()
                .chain([if c.is_control() { ' ' } else { c }])
        };
        text.chars().flat_map(escape).collect()
    }
}

#[derive(Default, Serialize)]
struct CsvRow<'c> {
    section: &'c str,
    stage: &'c str,
    package: Text<'c>,
    module: Text<'c>,
    function: Text<'c>,
    demangled: Text<'c>,
    name: Text<'c>,
    better: Option<Better>,
    old: Option<i64>,
    new: Option<i64>,
    change: Option<i64>,
}

impl Comparison {
    fn sections(&self) -> [(&'static str, &[Change]); 7] {
        [
            ("totals", &self.totals),
            ("passes", &self.passes),
            ("bailouts", &self.bailouts),
            ("opcodes", &self.opcodes),
            ("packages", &self.packages),
            ("regressions", &self.regressions),
            ("improvements", &self.improvements),
        ]
    }

    fn unmatched(&self) -> [(&'static str, &[Unmatched]); 4] {
        [
            ("newly_unprocessed", &self.newly_unprocessed),
            ("removed", &self.removed),
            ("added", &self.added),
            ("newly_processed", &self.newly_processed),
        ]
    }

    /// Text and Markdown show at most `top` rows of each list. CSV and JSON show all.
    pub fn write(&self, format: Format, top: usize, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Json => {
                serde_json::to_writer_pretty(&mut *out, self).map_err(io::Error::from).and_then(|()| writeln!(out))
            }
            Format::Csv => self.write_csv(out),
            Format::Text | Format::Markdown => self.write_tables(format, top, out),
        }
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        fn located<'c>(
            section: &'c str,
            stage: &'c str,
            package: Option<&'c String>,
            function: Option<&'c super::FunctionName>,
        ) -> CsvRow<'c> {
            let text = |text: Option<&'c String>| text.map_or("", String::as_str).into();
            let (module, demangled) =
                (text(function.map(|name| &name.module)), text(function.map(|name| &name.demangled)));
            CsvRow {
                section,
                stage,
                package: text(package),
                module,
                function: text(function.map(|name| &name.mangled)),
                demangled,
                ..CsvRow::default()
            }
        }
        let mut writer = csv::Writer::from_writer(out);
        for (section, change) in self
            .sections()
            .into_iter()
            .flat_map(|(section, changes)| changes.iter().map(move |change| (section, change)))
        {
            let place = located(section, &change.stage, change.package.as_ref(), change.function.as_ref());
            let (old, new) = (Some(change.old), Some(change.new));
            writer.serialize(CsvRow {
                name: change.name.as_str().into(),
                better: Some(change.better),
                old,
                new,
                change: Some(change.change),
                ..place
            })?;
        }
        for (section, functions) in self.unmatched() {
            functions.iter().try_for_each(|entry| {
                writer.serialize(located(section, &entry.stage, Some(&entry.package), Some(&entry.function)))
            })?;
        }
        writer.flush()
    }

    fn write_tables(&self, format: Format, top: usize, out: &mut dyn Write) -> io::Result<()> {
        let title = |section: &str, count: usize, shown: usize| {
            let more = if count > shown { format!(" ({shown} of {})", grouped(count as u64)) } else { String::new() };
            format!("{}{}{more}", section[..1].to_uppercase(), section[1..].replace('_', " "))
        };
        let counts = self
            .unmatched()
            .map(|(section, functions)| format!("{} {}", grouped(functions.len() as u64), section.replace('_', " ")));
        writeln!(
            out,
            "Compared {} matched functions. Left out: {}.",
            grouped(self.matched_functions),
            counts.join(", ")
        )?;
        let lost = self.lost_modules.iter().take(top).map(|module| vec![module.clone()]);
        format.table(&title("lost_modules", self.lost_modules.len(), top), &["module"], 0..0, lost.collect(), out)?;
        let keys = self.config_changes.iter().map(|(key, values)| {
            [Some(key)]
                .into_iter()
                .chain(values.iter().map(Option::as_ref))
                .map(|cell| cell.cloned().unwrap_or_default())
                .collect()
        });
        format.table("Config", &["key", "old", "new"], 0..0, keys.collect(), out)?;
        for (section, changes) in self.sections() {
            let changes: Vec<_> = changes.iter().filter(|change| change.old != 0 || change.new != 0).collect();
            let shown = if section == "totals" { usize::MAX } else { top };
            let where_header = changes.first().map_or("", |first| {
                if first.function.is_some() {
                    "function"
                } else if first.package.is_some() {
                    "package"
                } else {
                    ""
                }
            });
            let header = ["stage", "", "old", "new", "change", "", "", where_header];
            format.table(
                &title(section, changes.len(), shown),
                &header,
                2..6,
                changes.iter().take(shown).map(|change| change_cells(change)).collect(),
                out,
            )?;
        }
        for (section, functions) in self.unmatched() {
            let cells = |entry: &Unmatched| {
                vec![
                    entry.stage.clone(),
                    format!("{}/{}", entry.package, entry.function.module),
                    entry.function.demangled.clone(),
                ]
            };
            format.table(
                &title(section, functions.len(), top),
                &["stage", "module", "function"],
                0..0,
                functions.iter().take(top).map(cells).collect(),
                out,
            )?;
        }
        Ok(())
    }
}

fn change_cells(change: &Change) -> Vec<String> {
    let verdict = match change.gain().signum() {
        1 => "better",
        -1 => "worse",
        _ => "",
    };
    let place = match (&change.package, &change.function) {
        (Some(package), Some(function)) => format!("{package}/{}: {}", function.module, function.demangled),
        (package, _) => package.clone().unwrap_or_default(),
    };
    let percent =
        change.percent().filter(|_| change.change != 0).map(|percent| format!("{percent:+.2}%")).unwrap_or_default();
    vec![
        change.stage.clone(),
        change.name.clone(),
        grouped(change.old),
        grouped(change.new),
        signed(change.change),
        percent,
        verdict.to_owned(),
        place,
    ]
}

/// A change, with its sign.
pub fn signed(change: i64) -> String {
    format!("{}{}", if change > 0 { "+" } else { "" }, grouped(change))
}
