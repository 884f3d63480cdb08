//! The budget of analysis steps that a pass's options ask for.

use super::{OptionSpec, PassCx, Reason};
use crate::analysis::budget::Budget;

pub static STEP_BUDGET: OptionSpec = OptionSpec::number(
    "step-budget",
    100,
    "The analysis steps that one function may take, as a percentage of the usual allowance for its size.",
);

impl<B: Reason> PassCx<'_, '_, B> {
    /// For a pass that lists the option [`STEP_BUDGET`].
    pub fn budget(&self) -> Budget {
        Budget::of(self.func()).scaled(self.options().number(&STEP_BUDGET))
    }
}
