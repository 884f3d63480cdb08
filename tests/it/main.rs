//! Every integration test, in one binary so that they link once.

mod sandbox;
mod support;

mod address_lowering;
mod clones;
mod dashboard;
mod destroy_hoisting;
mod dump;
mod export;
mod generated;
mod history;
mod corpus;
mod real_swift;
mod rollback;
mod verifier;
mod pass_fixtures;
mod signatures;
mod value_deinits;
