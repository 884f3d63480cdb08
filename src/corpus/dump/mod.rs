//! Turns Swift sources into dumps of SIL, with a Swift toolchain.
//!
//! [`discover`] lists the packages that the user's paths name. [`Dumper::dump`] then takes one at
//! a time: it brings the sources into a scratch folder, builds them there, has the compiler print
//! each of the package's own modules at each stage, and keeps a manifest beside the dumps.

mod checkout;
mod compat_suite;
mod compile;
mod dependencies;
mod dumper;
mod manifest;
mod normalize;
mod process;
mod sources;
mod swiftpm;
mod toolchain;

use std::fmt::Display;
use std::path::Path;

pub use dumper::{Dumper, Outcome};
pub use manifest::{Failed, MANIFEST_FILE, Manifest};
pub use sources::{Discovery, Package, discover};
pub use toolchain::Toolchain;

/// Stops the whole command: bad usage, or an output folder that cannot be written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DumpError(String);

impl DumpError {
    /// For `map_err`: names the file that an error is about.
    fn at<E: Display>(path: &Path) -> impl Fn(E) -> Self {
        move |error| Self(format!("{}: {error}", path.display()))
    }
}
