//! The barrier rule that a pass's options ask for.

use super::{BARRIERS, OptionSpec, PassCx, Reason};
use crate::analysis::barriers::{BarrierRule, Barriers};

pub static ACCESS_BARRIERS: OptionSpec = OptionSpec::flag(
    "access-barriers",
    true,
    "Treat a yield and the end of a dynamically checked access as deinit barriers, which Swift 6.3 does not.",
);

impl<'c, 'a, B: Reason> PassCx<'c, 'a, B> {
    /// For a pass that lists the options [`BARRIERS`] and [`ACCESS_BARRIERS`].
    pub fn barriers(&self) -> Barriers<'c, 'a> {
        let options = self.options();
        let rule = BarrierRule {
            binds_all_lifetimes: options.choice(&BARRIERS) == "all",
            includes_access_ends: options.flag(&ACCESS_BARRIERS),
        };
        Barriers::new(self.reader(), rule)
    }
}
