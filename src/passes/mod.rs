//! The passes, and what a pass is given to work with. No pass imports another.

mod address_lowering;
mod barrier_rule;
mod box_to_stack;
mod clones;
mod closure_copy_cleanup;
mod code_motion;
mod combine;
mod context;
mod copy_propagation;
pub mod counters;
mod dead_stores;
mod deinit_devirtualization;
mod destroy_hoisting;
mod function_signature_opts;
mod lifetime_completion;
mod lower_aggregates;
mod mem2reg;
mod options;
mod ownership_elimination;
mod redundant_loads;
mod semantic_arc;
mod spec;
mod sroa;
mod step_budget;
mod temp_rvalue;

pub use barrier_rule::ACCESS_BARRIERS;
pub use clones::{CloneRequest, CloneRequests, Recipe};
pub use context::{Bailout, Gate, PassCx, PassRecord, Refusal, Rewrite};
pub use options::{BARRIERS, OptionSpec, OptionValue, Options, PRESERVE_DEBUG_INFO};
pub use spec::{Pass, PassDef, PassInfo, Reason, ReasonInfo};
pub use step_budget::STEP_BUDGET;

/// Every built-in pass, in the order in which `silmill passes` lists them.
#[rustfmt::skip]
pub static BUILT_IN: &[&dyn Pass] = &[
    // Boxes
    &box_to_stack::PASS,
    &box_to_stack::MANDATORY_PASS,

    // Copies and destroys in memory
    &destroy_hoisting::PASS,
    &temp_rvalue::PASS,

    // Copies and lifetimes of values
    &copy_propagation::PASS,
    &lifetime_completion::PASS,
    &closure_copy_cleanup::PASS,
    &semantic_arc::PASS,

    // Opaque values
    &address_lowering::PASS,

    // Memory
    &sroa::PASS,
    &mem2reg::PASS,
    &redundant_loads::PASS,
    &dead_stores::PASS,
    &deinit_devirtualization::PASS,

    // Retains and releases
    &ownership_elimination::PASS,
    &lower_aggregates::PASS,
    &combine::PASS,
    &code_motion::EARLY_PASS,
    &code_motion::RELEASE_HOISTING_PASS,
    &function_signature_opts::PASS,
];
