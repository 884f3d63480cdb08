//! What the passes gained, in the same columns for a step, a function, a module or a corpus.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::cells::cells;
use crate::passes::counters::{
    BOXES_PROMOTED, DESTROY_DISTANCE, DESTROYS_MOVED, RELEASES_MOVED, TRIVIAL_DESTROYS_MOVED,
};
use crate::pipeline::{ConfigError, FunctionOutcome, StepOutcome};

/// One of the fields of [`Metrics`]. For each, more is better.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    pub name: &'static str,
    pub of: fn(&Metrics) -> i64,
}

macro_rules! metrics {
    ($($name:ident = $of_step:expr;)*) => {
        cells! {
            /// `docs/results.md` defines each field.
            #[derive(Copy, PartialEq, Eq, Serialize, Deserialize)]
            #[serde(default)]
            pub struct Metrics { $(pub $name: i64,)* }
        }

        impl Metrics {
            pub fn of_step(step: &StepOutcome) -> Self {
                Self { $($name: ($of_step as fn(&StepOutcome) -> i64)(step),)* }
            }
        }

        impl AddAssign for Metrics {
            fn add_assign(&mut self, other: Self) {
                $(self.$name += other.$name;)*
            }
        }

        impl std::ops::Sub for Metrics {
            type Output = Self;

            fn sub(self, other: Self) -> Self {
                Self { $($name: self.$name - other.$name,)* }
            }
        }

        impl Metric {
            pub const ALL: &'static [Self] = &[$(Self { name: stringify!($name), of: |metrics| metrics.$name },)*];
        }
    };
}

metrics! {
    copies_removed = |step| step.removed.copies().into();
    destroys_moved = |step| step.record.counter(&DESTROYS_MOVED);
    boxes_promoted = |step| step.record.counter(&BOXES_PROMOTED);
    retains_removed = |step| step.removed.retains.into();
    releases_removed = |step| step.removed.releases.into();
    releases_moved = |step| step.record.counter(&RELEASES_MOVED);
    copy_values_removed = |step| step.removed.copy_values.into();
    load_copies_removed = |step| step.removed.load_copies.into();
    copy_addrs_removed = |step| step.removed.copy_addrs.into();
    destroy_distance = |step| step.record.counter(&DESTROY_DISTANCE);
    trivial_destroys_moved = |step| step.record.counter(&TRIVIAL_DESTROYS_MOVED);
    instructions_removed = |step| step.removed.instructions.into();
}

impl Metrics {
    pub fn of_function(function: &FunctionOutcome) -> Self {
        function.steps.iter().map(Self::of_step).sum()
    }
}

impl std::iter::Sum for Metrics {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

impl Metric {
    /// Copies removed, destroys moved and boxes promoted.
    pub fn headline() -> &'static [Self] {
        &Self::ALL[..3]
    }

    /// The headline metrics, then those of retains and releases.
    pub fn major() -> &'static [Self] {
        &Self::ALL[..6]
    }
}

impl std::str::FromStr for Metric {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        let found = Self::ALL.iter().copied().find(|metric| metric.name == name);
        found.ok_or_else(|| ConfigError::unknown("metric", name, Self::ALL.iter().map(|metric| metric.name.to_owned())))
    }
}
