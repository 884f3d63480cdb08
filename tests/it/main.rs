//! Every integration test, in one binary so that they link once.

mod support;

mod destroy_hoisting;
mod pass_fixtures;
mod value_deinits;
