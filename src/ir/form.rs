//! The stage and dialect of a file of SIL.

use std::fmt;

/// How far the compiler had got when it printed a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    /// Straight from SILGen: lifetimes are not settled yet.
    Raw,
    /// Canonical, with ownership.
    Ossa,
    /// Address-only values are still passed directly.
    Opaque,
    /// No ownership: retains and releases.
    Lowered,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Raw, Self::Ossa, Self::Opaque, Self::Lowered];

    pub fn name(self) -> &'static str {
        match self {
            Self::Raw => "raw",
            Self::Ossa => "ossa",
            Self::Opaque => "opaque",
            Self::Lowered => "lowered",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|stage| stage.name() == name)
    }

    /// The `swiftc` flags that print a module at this stage.
    pub fn dump_flags(self) -> &'static str {
        match self {
            Self::Raw => "-emit-silgen",
            Self::Ossa => "-emit-sil -Onone -Xfrontend -sil-stop-optzns-before-lowering-ownership",
            Self::Opaque => "-emit-silgen -Xfrontend -enable-sil-opaque-values",
            Self::Lowered => "-emit-sil",
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Whether a type follows each operand, as in Swift 6.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Typed,
    Untyped,
}

/// What holds for every function of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub stage: Stage,
    pub dialect: Dialect,
    /// The file says `sil_stage canonical` or `lowered`, so diagnostics have run.
    pub is_canonical: bool,
}
