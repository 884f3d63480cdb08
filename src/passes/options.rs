//! Options of passes: their declarations and their values in one run.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionValue {
    Flag(bool),
    Number(u32),
    Choice(&'static str),
}

impl fmt::Display for OptionValue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(out),
            Self::Number(number) => number.fmt(out),
            Self::Choice(choice) => choice.fmt(out),
        }
    }
}

/// One option. Passes that list the same one can be set together, by its bare name.
#[derive(Debug)]
pub struct OptionSpec {
    pub name: &'static str,
    pub help: &'static str,
    pub default: OptionValue,
    /// The values of a choice.
    pub choices: &'static [&'static str],
}

impl OptionSpec {
    pub const fn flag(name: &'static str, default: bool, help: &'static str) -> Self {
        Self { name, help, default: OptionValue::Flag(default), choices: &[] }
    }

    pub const fn number(name: &'static str, default: u32, help: &'static str) -> Self {
        Self { name, help, default: OptionValue::Number(default), choices: &[] }
    }

    pub const fn choice(
        name: &'static str,
        default: &'static str,
        choices: &'static [&'static str],
        help: &'static str,
    ) -> Self {
        Self { name, help, default: OptionValue::Choice(default), choices }
    }

    /// The value spelled `text`, if it is one of this option's.
    pub fn parse(&self, text: &str) -> Option<OptionValue> {
        match self.default {
            OptionValue::Flag(_) => text.parse().ok().map(OptionValue::Flag),
            OptionValue::Number(_) => text.parse().ok().map(OptionValue::Number),
            OptionValue::Choice(_) => {
                self.choices.iter().find(|&&choice| choice == text).map(|&choice| OptionValue::Choice(choice))
            }
        }
    }

    /// The values that it takes, for messages.
    pub fn expected(&self) -> String {
        match self.default {
            OptionValue::Flag(_) => "true | false".to_owned(),
            OptionValue::Number(_) => "a whole number".to_owned(),
            OptionValue::Choice(_) => self.choices.join(" | "),
        }
    }
}

pub static BARRIERS: OptionSpec = OptionSpec::choice(
    "barriers",
    "all",
    &["all", "lexical"],
    "Which lifetimes a deinit barrier keeps alive: all, as since Swift 6.3, or only lexical ones.",
);

pub static PRESERVE_DEBUG_INFO: OptionSpec = OptionSpec::flag(
    "preserve-debug-info",
    false,
    "Keep every debug_value, and the lifetime that it needs, as Swift does at -Onone.",
);

/// The value of each option of one pass.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(Vec<(&'static str, OptionValue)>);

impl Options {
    pub fn defaults(specs: &[&'static OptionSpec]) -> Self {
        Self(specs.iter().map(|spec| (spec.name, spec.default)).collect())
    }

    pub fn set(&mut self, spec: &OptionSpec, value: OptionValue) {
        self.0.iter_mut().filter(|(name, _)| *name == spec.name).for_each(|(_, slot)| *slot = value);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, OptionValue)> {
        self.0.iter().copied()
    }

    fn get(&self, spec: &OptionSpec) -> OptionValue {
        // Passes ask for every function, and nearly always with the very string that they listed.
        let listed = self.iter().find(|&(name, _)| std::ptr::eq(name, spec.name));
        let found = listed.or_else(|| self.iter().find(|&(name, _)| name == spec.name));
        found.expect("the pass does not list this option").1
    }

    pub fn flag(&self, spec: &OptionSpec) -> bool {
        self.get(spec) == OptionValue::Flag(true)
    }

    pub fn number(&self, spec: &OptionSpec) -> u32 {
        match self.get(spec) {
            OptionValue::Number(number) => number,
            _ => panic!("`{}` is not a number", spec.name),
        }
    }

    pub fn choice(&self, spec: &OptionSpec) -> &'static str {
        match self.get(spec) {
            OptionValue::Choice(choice) => choice,
            _ => panic!("`{}` is not a choice", spec.name),
        }
    }
}
