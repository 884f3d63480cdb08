//! Every integration test, in one binary so that they link once.

mod support;

mod clones;
mod destroy_hoisting;
mod generated;
mod pass_fixtures;
mod signatures;
mod value_deinits;
