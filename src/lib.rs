//! Runs Swift's ownership passes over dumps of SIL, and counts what they do and why they decline.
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
