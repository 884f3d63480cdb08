//! `--limit`: stops each function's pipeline at a pass and a subpass.

use std::fmt;
use std::str::FromStr;

use super::Step;
use crate::syntax::{FunctionId, Module};

/// Where to stop. Passes and subpasses are numbered within each function, so a limit means the
/// same at any thread count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    last_pass: LastPass,
    /// How many rewrites the last pass may make. `None` allows all.
    subpasses: Option<u32>,
    /// The functions that it is for, if not all.
    pattern: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum LastPass {
    /// This many passes run.
    Count(usize),
    Named(String),
}

impl Limit {
    /// Runs `passes` passes, the last of which makes at most `subpasses` rewrites.
    pub fn new(passes: usize, subpasses: Option<u32>) -> Self {
        Self { last_pass: LastPass::Count(passes), subpasses, pattern: None }
    }

    /// This limit for the functions that `pattern` names, and none for the others.
    pub fn for_functions(self, pattern: &str) -> Self {
        Self { pattern: Some(pattern.to_owned()), ..self }
    }

    pub(super) fn applies_to(&self, module: &Module<'_>, id: FunctionId) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| module.is_named_by(id, pattern))
    }

    /// The pass that it names, if it does not count them.
    pub fn pass_name(&self) -> Option<&str> {
        match &self.last_pass {
            LastPass::Named(name) => Some(name),
            LastPass::Count(_) => None,
        }
    }

    /// How many rewrites step number `index` may make, or `None` if it does not run.
    pub(super) fn allowance(&self, steps: &[Step], index: usize) -> Option<u32> {
        let count = match &self.last_pass {
            LastPass::Count(count) => *count,
            LastPass::Named(name) => {
                steps.iter().position(|step| step.name() == name).map_or(usize::MAX, |position| position + 1)
            }
        };
        (index < count).then(|| self.subpasses.filter(|_| index + 1 == count).unwrap_or(u32::MAX))
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (text, pattern) =
            text.split_once('@').map_or((text, None), |(text, pattern)| (text, Some(pattern.to_owned())));
        let (pass, subpasses) = text.split_once('.').map_or((text, None), |(pass, subpasses)| (pass, Some(subpasses)));
        let subpasses = subpasses
            .map(str::parse)
            .transpose()
            .map_err(|_| "expected N, N.M, PASS or PASS.M, then @FUNCTION if wanted".to_owned())?;
        Ok(Self {
            last_pass: pass.parse().map_or_else(|_| LastPass::Named(pass.to_owned()), LastPass::Count),
            subpasses,
            pattern,
        })
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.last_pass {
            LastPass::Count(count) => count.fmt(out)?,
            LastPass::Named(name) => name.fmt(out)?,
        }
        self.subpasses.map_or(Ok(()), |subpasses| write!(out, ".{subpasses}"))?;
        self.pattern.as_ref().map_or(Ok(()), |pattern| write!(out, "@{pattern}"))
    }
}
