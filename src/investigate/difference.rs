//! The separate ways in which one config differs from another.

use std::fmt;

use similar::{Algorithm, ChangeTag, capture_diff_slices};

use crate::ir::Stage;
use crate::pipeline::{Config, ConfigError};

/// One change to a base config. Any subset of those between two configs can be applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    Set {
        key: String,
        from: String,
        to: String,
    },
    /// Drops the pass at `position` in the base's list for `stage`.
    Remove {
        stage: Stage,
        position: usize,
        pass: &'static str,
    },
    /// Adds a pass before `position` in the base's list for `stage`.
    Insert {
        stage: Stage,
        position: usize,
        pass: &'static str,
    },
}

fn pass_names(config: &Config, stage: Stage) -> Vec<&'static str> {
    config.passes(stage).iter().map(|pass| pass.info().name).collect()
}

impl Difference {
    /// What turns `base` into `other`.
    pub fn between(base: &Config, other: &Config) -> Vec<Self> {
        let mut differences = Vec::new();
        for stage in Stage::ALL {
            let (old, new, mut position) = (pass_names(base, stage), pass_names(other, stage), 0);
            for change in
                capture_diff_slices(Algorithm::Myers, &old, &new).iter().flat_map(|op| op.iter_changes(&old, &new))
            {
                let pass = change.value();
                match change.tag() {
                    ChangeTag::Insert => differences.push(Self::Insert { stage, position, pass }),
                    ChangeTag::Delete => differences.push(Self::Remove { stage, position, pass }),
                    ChangeTag::Equal => {}
                }
                position += usize::from(change.tag() != ChangeTag::Insert);
            }
        }
        let keys = base.keys().into_iter().zip(other.keys().into_values());
        let changed = keys.filter(|((key, from), to)| from != to && !key.starts_with("passes."));
        differences.extend(changed.map(|((key, from), to)| Self::Set { key, from, to }));
        differences
    }

    /// `base` with `differences`.
    pub fn apply(base: &Config, differences: &[Self]) -> Result<Config, ConfigError> {
        let mut config = base.clone();
        for stage in Stage::ALL {
            let mut list = Vec::new();
            for (index, kept) in pass_names(base, stage).into_iter().map(Some).chain([None]).enumerate() {
                let mut kept = kept;
                for difference in differences {
                    match *difference {
                        Self::Insert { stage: at, position, pass } if (at, position) == (stage, index) => {
                            list.push(pass)
                        }
                        Self::Remove { stage: at, position, .. } if (at, position) == (stage, index) => kept = None,
                        _ => {}
                    }
                }
                list.extend(kept);
            }
            config.set(&format!("passes.{stage}"), &list.join(","))?;
        }
        for difference in differences {
            if let Self::Set { key, to, .. } = difference {
                config.set(key, to)?;
            }
        }
        Ok(config)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set { key, from, to } => write!(out, "{key}: {from} -> {to}"),
            Self::Remove { stage, pass, .. } => write!(out, "passes.{stage}: without {pass}"),
            Self::Insert { stage, pass, .. } => write!(out, "passes.{stage}: with {pass}"),
        }
    }
}
