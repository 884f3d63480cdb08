//! Spells a `copy_addr` as the load and store that it stands for.

use crate::analysis::decomposition::may_be_resilient;
use crate::ir::{Attrs, Editor, Function, Inst, Opcode};
use crate::types::{Truth, Ty};

/// Why a `copy_addr` must stay as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unexpandable {
    AddressOnly,
    /// Without ownership, it also retains or releases.
    ImplicitRetain,
    /// The dump does not reveal whether its type is loadable or trivial.
    UnknownLayout,
}

/// The qualifier of a `load` that takes or copies a value of type `ty`, if it can be loaded.
pub fn load_qualifier(f: &Function<'_>, ty: Ty, takes: bool) -> Result<Attrs, Unexpandable> {
    let facts = f.facts(ty);
    match (facts.loadable, facts.trivial) {
        (Truth::No, _) => Err(Unexpandable::AddressOnly),
        (Truth::Unknown, _) => Err(Unexpandable::UnknownLayout),
        _ if may_be_resilient(f, ty) => Err(Unexpandable::UnknownLayout),
        _ if !f.has_ownership() => Ok(Attrs::empty()),
        (_, Truth::Unknown) => Err(Unexpandable::UnknownLayout),
        (_, Truth::Yes) => Ok(Attrs::TRIVIAL),
        _ => Ok(if takes { Attrs::TAKE } else { Attrs::COPY }),
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CopyExpansion {
    copy: Inst,
    /// The load's: `TAKE`, `COPY`, `TRIVIAL` or nothing.
    pub qualifier: Attrs,
}

impl CopyExpansion {
    pub fn plan(f: &Function<'_>, copy: Inst) -> Result<Self, Unexpandable> {
        if !f.has_ownership() && !f.attrs(copy).contains(Attrs::TAKE | Attrs::INIT) {
            return Err(Unexpandable::ImplicitRetain);
        }
        Self::ignoring_retains(f, copy)
    }

    /// For a caller that adds the retain and release which `copy` implies without ownership.
    pub fn ignoring_retains(f: &Function<'_>, copy: Inst) -> Result<Self, Unexpandable> {
        let ty = f.operands(copy).find_map(|address| f.spellable_type(address)).ok_or(Unexpandable::UnknownLayout)?;
        Ok(Self { copy, qualifier: load_qualifier(f, ty, f.has_attr(copy, Attrs::TAKE))? })
    }

    /// Whether a counted copy becomes instructions that are not counted, although it is still made.
    pub fn hides_a_copy(self, f: &Function<'_>) -> bool {
        !f.has_attr(self.copy, Attrs::TAKE) && self.qualifier != Attrs::COPY
    }

    /// Returns the load and the store.
    pub fn apply(self, edit: &mut Editor<'_, '_>) -> (Inst, Inst) {
        let (source, target) = (edit.operand(self.copy, 0), edit.operand(self.copy, 1));
        let qualifier = match self.qualifier {
            plain if !plain.intersects(Attrs::TAKE | Attrs::COPY) => plain,
            _ if edit.has_attr(self.copy, Attrs::INIT) => Attrs::INIT,
            _ => Attrs::ASSIGN,
        };
        if let Some(ty) = edit.spellable_type(target) {
            edit.know_type(source, ty);
        }
        let mut build = edit.before(self.copy);
        let load = build.unary(Opcode::Load, self.qualifier, source);
        let store = build.store(build.result(load), qualifier, target);
        edit.erase(self.copy);
        (load, store)
    }
}
