//! Every integration test, in one binary so that they link once.

mod sandbox;
mod support;

mod address_lowering;
mod clones;
mod corpus;
mod damaged;
mod dashboard;
mod destroy_hoisting;
mod dump;
mod export;
mod generated;
mod help;
mod history;
mod inputs;
mod investigate;
mod limits;
mod mem2reg;
mod pass_fixtures;
mod real_swift;
mod results;
mod rollback;
mod signatures;
mod ssa_update;
mod type_facts;
mod value_deinits;
mod verifier;
