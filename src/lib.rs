//! Runs Swift's ownership passes over dumps of SIL, and counts what they do and why they decline.
//!
//! | To | Start at |
//! |---|---|
//! | Run passes on SIL in memory | [`pipeline::run_module`], as below |
//! | Run a folder of dumps into a results folder | [`corpus::discover`], then [`report::run`] |
//! | Read a results folder | [`report::Results`] |
//! | Add a pass, and get the whole command line for it | [`passes::PassDef`] and [`cli::main`], as in `examples/own_pass.rs` |
//!
//! ```
//! use silmill::pipeline::{Config, Pipeline, Registry, run_module};
//! use silmill::report::Metrics;
//! use silmill::syntax::Module;
//!
//! let module = Module::new(
//!     "sil_stage canonical
//!      sil [ossa] @f : $@convention(thin) (@guaranteed String) -> () {
//!      bb0(%0 : @guaranteed $String):
//!        %1 = copy_value %0
//!        destroy_value %1
//!        %2 = tuple ()
//!        return %2
//!      }",
//! );
//! let pipeline = Pipeline::new(Config::built_in(&Registry::default(), "default")?);
//! let outcome = run_module(&module, &pipeline.plan(module.form().stage), true, &|_| {});
//! assert_eq!(Metrics::of_function(&outcome.functions[0]).copies_removed, 1);
//! outcome.write_sil(&module, &mut std::io::stdout())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each module imports only those listed before it in `ARCHITECTURE.md`.

pub mod analysis;
pub mod cli;
pub mod corpus;
pub mod investigate;
pub mod ir;
pub mod passes;
pub mod pipeline;
pub mod report;
pub mod syntax;
pub mod transform;
pub mod types;
pub mod verify;
