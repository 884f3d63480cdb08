//! The passes that configs can name.

use super::ConfigError;
use crate::passes::{self, Pass};

/// The built-in passes, and any that a library user adds.
#[derive(Clone)]
pub struct Registry(Vec<&'static dyn Pass>);

impl Default for Registry {
    fn default() -> Self {
        Self(passes::BUILT_IN.to_vec())
    }
}

impl Registry {
    /// Adds `pass`, in place of any of the same name.
    pub fn with(mut self, pass: &'static dyn Pass) -> Self {
        self.0.retain(|known| known.info().name != pass.info().name);
        self.0.push(pass);
        self
    }

    pub fn passes(&self) -> impl Iterator<Item = &'static dyn Pass> {
        self.0.iter().copied()
    }

    pub fn find(&self, name: &str) -> Result<&'static dyn Pass, ConfigError> {
        let found = self.passes().find(|pass| pass.info().name == name);
        found.ok_or_else(|| ConfigError::unknown("pass", name, self.passes().map(|pass| pass.info().name.to_owned())))
    }
}
