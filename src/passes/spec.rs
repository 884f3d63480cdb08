//! How a pass is declared: its name, stages, options, counters and bailout reasons.

use super::counters::Counter;
use super::{Gate, OptionSpec, PassCx};
use crate::ir::Stage;

/// One reason for which a pass declines a candidate.
#[derive(Debug, PartialEq, Eq)]
pub struct ReasonInfo {
    /// Users' scripts match on it, so it never changes.
    pub name: &'static str,
    pub help: &'static str,
    /// The dump lacks a type or callee that Swift would have had.
    pub is_missing_information: bool,
}

/// A pass's bailout reasons. Declare them with [`crate::bailouts`].
pub trait Reason: Copy + 'static {
    const ALL: &'static [ReasonInfo];

    fn info(self) -> &'static ReasonInfo;
}

/// Declares the enum of a pass's bailout reasons. Each doc comment is its help text, and
/// `(missing)` marks one that comes from missing information.
///
/// ```
/// silmill::bailouts! {
///     pub enum Bail {
///         /// A use lets the box outlive the function.
///         Escapes = "escapes",
///         /// The dump does not reveal the field's layout.
///         UnknownLayout = "unknown-layout" (missing),
///     }
/// }
/// ```
#[macro_export]
macro_rules! bailouts {
    (@missing) => { false };
    (@missing missing) => { true };
    ($(#[$meta:meta])* $visibility:vis enum $reason:ident {
        $($(#[doc = $help:literal])+ $variant:ident = $name:literal $(($missing:ident))?),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $reason { $($(#[doc = $help])+ $variant),+ }

        impl $crate::passes::Reason for $reason {
            const ALL: &'static [$crate::passes::ReasonInfo] = &[$($crate::passes::ReasonInfo {
                name: $name,
                help: concat!($($help),+).trim_ascii(),
                is_missing_information: $crate::bailouts!(@missing $($missing)?),
            }),+];

            fn info(self) -> &'static $crate::passes::ReasonInfo {
                &Self::ALL[self as usize]
            }
        }
    };
}

/// What the driver, the configs and `silmill passes` know of a pass.
#[derive(Debug)]
pub struct PassInfo {
    pub name: &'static str,
    /// One sentence.
    pub summary: &'static str,
    /// What one candidate is, such as "an `alloc_box`".
    pub candidate: &'static str,
    /// The stages on which it is sound and has something to do.
    pub stages: &'static [Stage],
    pub options: &'static [&'static OptionSpec],
    pub counters: &'static [&'static Counter],
    /// For a pass that lowers: the stage that later passes see. Such a pass also runs on `[Onone]`
    /// functions, and the copies that it spells another way do not count as removed.
    pub lowers_to: Option<Stage>,
    /// Whether it also runs on `[Onone]` functions.
    pub is_mandatory: bool,
}

impl PassInfo {
    /// To fill in the fields that a pass does not need.
    pub const PLAIN: Self = Self {
        name: "",
        summary: "",
        candidate: "",
        stages: &[],
        options: &[],
        counters: &[],
        lowers_to: None,
        is_mandatory: false,
    };
}

/// A pass with bailout reasons `B`.
pub struct PassDef<B> {
    pub info: PassInfo,
    /// Runs on one function. Each candidate must end in one call of [`PassCx::bail`] or
    /// [`PassCx::subpass`].
    pub run: fn(&mut PassCx<'_, '_, B>),
}

/// A [`PassDef`] of any reason type.
pub trait Pass: Sync {
    fn info(&self) -> &PassInfo;
    fn reasons(&self) -> &'static [ReasonInfo];
    fn run(&self, gate: Gate<'_, '_>);
}

impl<B: Reason> Pass for PassDef<B> {
    fn info(&self) -> &PassInfo {
        &self.info
    }

    fn reasons(&self) -> &'static [ReasonInfo] {
        B::ALL
    }

    fn run(&self, gate: Gate<'_, '_>) {
        (self.run)(&mut PassCx::new(gate));
    }
}
