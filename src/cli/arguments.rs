//! The arguments that choose a pipeline, shared by the commands that run one.

use std::path::Path;

use super::Failure;
use crate::pipeline::{BUILT_IN_CONFIGS, Config, Limit, Pipeline, Registry};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Pipeline")]
pub(super) struct PipelineArguments {
    /// A built-in config (see `silmill passes`) or a TOML file
    #[arg(short, long, value_name = "NAME|FILE", default_value = "default")]
    pub config: String,
    /// Run these passes in place of the config's, at every stage that they apply to
    #[arg(long, value_name = "A,B|none")]
    pub passes: Option<String>,
    /// Set PASS.OPTION, OPTION for all passes, or passes.STAGE
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
    /// Run only functions with this mangled name, or with this in their name
    #[arg(long, value_name = "PATTERN")]
    pub only: Vec<String>,
    /// Stop after N passes, or after PASS, the last making at most M rewrites; with @, in those functions only
    #[arg(long, value_name = "N|PASS[.M][@PATTERN]")]
    pub limit: Option<Limit>,
    /// Verify after every pass, not only at the end
    #[arg(long)]
    pub verify_each: bool,
}

impl PipelineArguments {
    pub fn resolve(&self, registry: &Registry) -> Result<Pipeline, Failure> {
        let mut config = load_config(registry, &self.config)?;
        if let Some(passes) = &self.passes {
            config.set("passes", passes)?;
        }
        for setting in &self.settings {
            let (key, value) =
                setting.split_once('=').ok_or_else(|| Failure::new(format!("--set {setting}: expected KEY=VALUE")))?;
            config.set(key.trim(), value.trim())?;
        }
        if let Some(name) = self.limit.as_ref().and_then(Limit::pass_name) {
            registry.find(name)?;
        }
        Ok(Pipeline {
            limit: self.limit.clone(),
            only: self.only.clone(),
            verify_each: self.verify_each,
            ..Pipeline::new(config)
        })
    }
}

/// The built-in config of this name, or else the TOML file.
pub(super) fn load_config(registry: &Registry, name: &str) -> Result<Config, Failure> {
    let path = Path::new(name);
    let is_built_in = BUILT_IN_CONFIGS.iter().any(|(known, _)| *known == name);
    if is_built_in || !(path.exists() || name.contains('/') || name.ends_with(".toml")) {
        return Ok(Config::built_in(registry, name)?);
    }
    let text = std::fs::read_to_string(path).map_err(Failure::at(path))?;
    Config::from_toml(registry, &text).map_err(Failure::at(path))
}
