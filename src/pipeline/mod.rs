//! Runs passes: the registry, configs, limits, metrics, verification and rollback.

mod census;
mod clone_text;
mod clones;
mod config;
mod contain;
mod erasure;
mod function;
mod limit;
mod module;
mod outcome;
mod plan;
mod registry;
mod runner;
mod verification;

pub use census::Census;
pub use config::{BUILT_IN_CONFIGS, Config, ConfigError, ROUNDS};
pub use limit::Limit;
pub use module::{ModuleOutcome, for_each_definition, run_functions, run_module};
pub use outcome::{CloneOutcome, FunctionOutcome, Problem, Status, StepOutcome, Timings};
pub use plan::{Pipeline, Plan, Step};
pub use registry::Registry;
pub use verification::{Fault, ModuleVerdict, verify_module};
