//! Every integration test, in one binary so that they link once.

mod support;

mod pass_fixtures;
mod value_deinits;
