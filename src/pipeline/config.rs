//! Configs: a list of passes for each stage, and a value for each option of each pass.
//!
//! A config is a flat set of keys. A TOML file and `--set` name them the same way.

use std::collections::BTreeMap;

use super::Registry;
use crate::ir::Stage;
use crate::passes::{OptionSpec, Options, Pass};

/// The name and TOML text of each built-in config.
pub static BUILT_IN_CONFIGS: &[(&str, &str)] = &[
    ("default", include_str!("../../configs/default.toml")),
    ("swift-6.0", include_str!("../../configs/swift-6.0.toml")),
    ("swift-6.2", include_str!("../../configs/swift-6.2.toml")),
    ("swift-6.3", include_str!("../../configs/swift-6.3.toml")),
    ("aggressive", include_str!("../../configs/aggressive.toml")),
    ("full", include_str!("../../configs/full.toml")),
];

/// The key that says how many times at most a stage's passes run. Rounds end early, for each
/// function, once one changes nothing.
pub const ROUNDS: &str = "rounds";
const MAX_ROUNDS: u32 = 32;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("unknown {what} `{name}`{hint}")]
    Unknown { what: &'static str, name: String, hint: String },
    #[error("`{value}` is not a value of `{key}`: expected {expected}")]
    BadValue { key: String, value: String, expected: String },
    #[error("{0}")]
    Toml(#[from] toml::de::Error),
}

impl ConfigError {
    /// An error that suggests the nearest of `known`, or lists them if none is near.
    pub fn unknown(what: &'static str, name: &str, known: impl Iterator<Item = String>) -> Self {
        let known: Vec<_> = known.collect();
        let scored = known
            .iter()
            .map(|candidate| (strsim::jaro(name, candidate).max(strsim::sorensen_dice(name, candidate)), candidate));
        let hint = match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((score, nearest)) if score > 0.7 => format!(": did you mean `{nearest}`?"),
            _ if known.len() <= 24 => format!(": expected one of {}", known.join(", ")),
            _ => ": `silmill passes` lists them".to_owned(),
        };
        Self::Unknown { what, name: name.to_owned(), hint }
    }
}

/// A config with every key resolved.
#[derive(Clone)]
pub struct Config {
    registry: Registry,
    passes: [Vec<&'static dyn Pass>; Stage::ALL.len()],
    options: BTreeMap<&'static str, Options>,
    rounds: u32,
}

impl Config {
    /// No passes, and every option at its default.
    pub fn empty(registry: &Registry) -> Self {
        let options =
            registry.passes().map(|pass| (pass.info().name, Options::defaults(pass.info().options))).collect();
        Self { registry: registry.clone(), passes: Default::default(), options, rounds: 1 }
    }

    pub fn built_in(registry: &Registry, name: &str) -> Result<Self, ConfigError> {
        let Some((_, text)) = BUILT_IN_CONFIGS.iter().find(|(known, _)| *known == name) else {
            return Err(ConfigError::unknown(
                "config",
                name,
                BUILT_IN_CONFIGS.iter().map(|(known, _)| (*known).to_owned()),
            ));
        };
        if name == "default" {
            Self::empty(registry).with_table(text.parse()?)
        } else {
            Self::from_toml(registry, text)
        }
    }

    /// The config that `text` describes: the built-in one that it `extends`, or else `default`,
    /// with the keys that it sets.
    pub fn from_toml(registry: &Registry, text: &str) -> Result<Self, ConfigError> {
        let mut table: toml::Table = text.parse()?;
        let base = table.remove("extends").map_or_else(|| "default".to_owned(), |name| plain_text(&name));
        Self::built_in(registry, &base)?.with_table(table)
    }

    fn with_table(mut self, table: toml::Table) -> Result<Self, ConfigError> {
        // A key for all passes goes first, so that a key for one pass overrides it.
        for (key, value) in table.iter().filter(|(_, value)| !value.is_table()) {
            self.set(key, &plain_text(value))?;
        }
        for (section, entries) in table.iter().filter_map(|(section, value)| Some((section, value.as_table()?))) {
            if section != "passes" {
                self.registry.find(section)?;
            }
            for (key, value) in entries {
                self.set(&format!("{section}.{key}"), &plain_text(value))?;
            }
        }
        Ok(self)
    }

    /// Sets `rounds`, `passes`, `passes.STAGE`, `PASS.OPTION`, or `OPTION` for every pass that has it.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), ConfigError> {
        if key == ROUNDS {
            let bad_value = || ConfigError::BadValue {
                key: key.to_owned(),
                value: value.to_owned(),
                expected: format!("1 to {MAX_ROUNDS}"),
            };
            self.rounds =
                value.parse().ok().filter(|rounds| (1..=MAX_ROUNDS).contains(rounds)).ok_or_else(bad_value)?;
            return Ok(());
        }
        let stages: Vec<_> = Stage::ALL
            .into_iter()
            .filter(|stage| key == "passes" || key.strip_prefix("passes.") == Some(stage.name()))
            .collect();
        if !stages.is_empty() {
            let names = value.split(',').map(str::trim).filter(|name| !matches!(*name, "" | "none"));
            let passes = names.map(|name| self.registry.find(name)).collect::<Result<Vec<_>, _>>()?;
            stages.into_iter().for_each(|stage| self.passes[stage as usize].clone_from(&passes));
            return Ok(());
        }
        let is_named =
            |&(pass, spec): &(&str, &OptionSpec)| key == spec.name || key.split_once('.') == Some((pass, spec.name));
        let named: Vec<_> = self.option_specs().filter(is_named).collect();
        if named.is_empty() {
            let bare = self.option_specs().map(|(_, spec)| spec.name.to_owned());
            return Err(ConfigError::unknown("key", key, self.keys().into_keys().chain(bare)));
        }
        for (pass, spec) in named {
            let bad_value =
                || ConfigError::BadValue { key: key.to_owned(), value: value.to_owned(), expected: spec.expected() };
            self.options.entry(pass).or_default().set(spec, spec.parse(value).ok_or_else(bad_value)?);
        }
        Ok(())
    }

    fn option_specs(&self) -> impl Iterator<Item = (&'static str, &'static OptionSpec)> {
        self.registry.passes().flat_map(|pass| pass.info().options.iter().map(|&spec| (pass.info().name, spec)))
    }

    /// Every key with its value, as [`Self::set`] takes them.
    pub fn keys(&self) -> BTreeMap<String, String> {
        let lists = Stage::ALL.map(|stage| {
            let names: Vec<_> = self.passes(stage).iter().map(|pass| pass.info().name).collect();
            (format!("passes.{stage}"), if names.is_empty() { "none".to_owned() } else { names.join(",") })
        });
        let options = self.options.iter().flat_map(|(pass, options)| {
            options.iter().map(move |(name, value)| (format!("{pass}.{name}"), value.to_string()))
        });
        lists.into_iter().chain(options).chain([(ROUNDS.to_owned(), self.rounds.to_string())]).collect()
    }

    /// The passes listed for input at `stage`, whether or not they apply to it.
    pub fn passes(&self, stage: Stage) -> &[&'static dyn Pass] {
        &self.passes[stage as usize]
    }

    pub fn options(&self, pass: &dyn Pass) -> &Options {
        &self.options[pass.info().name]
    }

    pub fn rounds(&self) -> u32 {
        self.rounds
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }
}

/// A TOML value as `--set` would spell it.
fn plain_text(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Array(items) => items.iter().map(plain_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
