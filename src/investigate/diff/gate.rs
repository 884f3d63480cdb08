//! `--fail-on`: a bound on the change of one total.

use std::str::FromStr;

use super::side::DUMP_TOTALS;
use super::{Change, Comparison};
use crate::ir::Stage;
use crate::pipeline::ConfigError;
use crate::report::Metric;

/// `[STAGE:]METRIC<AMOUNT[%]`, or the same with `>`, `<=` or `>=`. It trips when the change does that.
#[derive(Clone, Debug)]
pub struct Gate {
    text: String,
    stage: Option<Stage>,
    metric: String,
    is_below: bool,
    is_inclusive: bool,
    amount: f64,
    is_percent: bool,
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || "expected METRIC<AMOUNT or METRIC>AMOUNT, such as 'copies_removed<-0.5%'".to_owned();
        let (subject, bound) = text.split_once(['<', '>']).ok_or_else(malformed)?;
        let (stage, metric) = match subject.trim().split_once(':') {
            Some((stage, metric)) => {
                let unknown =
                    || ConfigError::unknown("stage", stage, Stage::ALL.iter().map(Stage::to_string)).to_string();
                (Some(Stage::from_name(stage).ok_or_else(unknown)?), metric)
            }
            None => (None, subject.trim()),
        };
        let known = Metric::ALL.iter().map(|metric| metric.name).chain(DUMP_TOTALS);
        if !known.clone().any(|name| name == metric) {
            return Err(ConfigError::unknown("metric", metric, known.map(str::to_owned)).to_string());
        }
        let amount = bound.trim_start_matches('=').trim();
        Ok(Self {
            text: text.to_owned(),
            stage,
            metric: metric.to_owned(),
            is_below: text[subject.len()..].starts_with('<'),
            is_inclusive: bound.starts_with('='),
            amount: amount
                .trim_end_matches('%')
                .parse()
                .ok()
                .filter(|amount: &f64| amount.is_finite())
                .ok_or_else(malformed)?,
            is_percent: amount.ends_with('%'),
        })
    }
}

impl Gate {
    /// A message for each stage at which it trips. It is an error if it has nothing to look at.
    pub fn check(&self, comparison: &Comparison) -> Result<Vec<String>, String> {
        let is_watched = |change: &&Change| {
            change.name == self.metric && self.stage.is_none_or(|stage| stage.name() == change.stage)
        };
        let watched: Vec<_> = comparison.totals.iter().filter(is_watched).collect();
        if watched.is_empty() && !comparison.has_lost_coverage() {
            return Err(format!("--fail-on '{}' names no total of this comparison", self.text));
        }
        let message = |change: &Change| {
            format!(
                "'{}' tripped at stage {}: {} went from {} to {}",
                self.text, change.stage, change.name, change.old, change.new
            )
        };
        Ok(watched.into_iter().filter(|change| self.is_tripped_by(change)).map(message).collect())
    }

    fn is_tripped_by(&self, change: &Change) -> bool {
        let from_nothing = if change.change == 0 { 0.0 } else { f64::INFINITY.copysign(change.change as f64) };
        let actual = if self.is_percent { change.percent().unwrap_or(from_nothing) } else { change.change as f64 };
        if actual == self.amount { self.is_inclusive } else { (actual < self.amount) == self.is_below }
    }
}
