//! Which parts of an argument a function uses.

use smallvec::SmallVec;

use super::Bail;
use crate::analysis::decomposition::{self, Indivisible, decompose};
use crate::ir::{EntitySet, Function, Inst, Opcode, Value};
use crate::types::{Truth, Ty};

/// An argument, or a field or element at any depth below it. It holds no [`Ty`], so that workers
/// can share it.
#[derive(Default)]
pub(super) struct Part {
    /// The values that stand for it in the function.
    pub values: SmallVec<Value, 1>,
    /// Empty unless it is only ever taken apart.
    pub parts: Vec<Part>,
    /// Its type, without a `$`. Empty for the argument itself.
    pub ty: String,
    pub trivial: Truth,
    /// It has no `parts`, and is used for more than a release that the caller takes over.
    pub is_live: bool,
    /// The releases for which the caller releases it as a whole.
    pub releases: SmallVec<Inst, 2>,
}

/// Works out the parts of one argument.
pub(super) struct Splitter<'s, 'a> {
    pub f: &'s Function<'a>,
    /// The releases that pass to the caller.
    pub releases: &'s EntitySet<Inst>,
    /// What kept a value whole that is only ever taken apart.
    pub obstacle: Option<Bail>,
}

impl Splitter<'_, '_> {
    pub fn split(&mut self, values: SmallVec<Value, 1>, ty: Ty) -> Part {
        let f = self.f;
        let mut part = Part { trivial: f.is_trivial(ty), ..Part::default() };
        let mut projections = SmallVec::<Inst, 4>::new();
        for user in values.iter().flat_map(|&value| f.users(value)) {
            match f.opcode(user) {
                Opcode::DebugValue => {}
                Opcode::StructExtract | Opcode::TupleExtract if !f.has_ownership() => projections.push(user),
                _ if self.releases.contains(user) => part.releases.push(user),
                _ => part.is_live = true,
            }
        }
        part.values = values;
        if !projections.is_empty() {
            match self.parts(&projections, ty) {
                Ok(parts) => part.parts = parts,
                Err(_) if part.is_live => {}
                Err(why) => (part.is_live, self.obstacle) = (true, self.obstacle.or(Some(why))),
            }
        }
        part.merge_releases();
        if part.is_live {
            part.parts.clear();
        }
        part
    }

    fn parts(&mut self, projections: &[Inst], ty: Ty) -> Result<Vec<Part>, Bail> {
        let f = self.f;
        let why =
            |kept_whole| if kept_whole == Indivisible::ValueDeinit { Bail::ValueDeinit } else { Bail::UnknownLayout };
        let aggregate = Some(decompose(f, ty).map_err(why)?).filter(|aggregate| aggregate.is_spellable(f));
        let aggregate = aggregate.ok_or(Bail::UnknownLayout)?;
        let mut values = vec![SmallVec::new(); aggregate.parts.len()];
        for &projection in projections {
            values[aggregate.projected_index(f, projection).ok_or(Bail::UnknownLayout)?].push(f.result(projection));
        }
        let split = |(values, part): (_, &decomposition::Part<'_>)| Part {
            ty: f.types().text(part.ty).to_owned(),
            ..self.split(values, part.ty)
        };
        Ok(values.into_iter().zip(&aggregate.parts).map(split).collect())
    }
}

impl Part {
    pub fn is_released(&self) -> bool {
        !self.releases.is_empty()
    }

    /// It and all below it, in order, each with whether the caller releases it or a whole that it is in.
    pub fn all(&self) -> Vec<(&Self, bool)> {
        let (mut all, mut pending) = (Vec::new(), vec![(self, self.is_released())]);
        while let Some((part, is_borrowed)) = pending.pop() {
            all.push((part, is_borrowed));
            pending.extend(part.parts.iter().rev().map(|inner| (inner, is_borrowed || inner.is_released())));
        }
        all
    }

    /// Those of [`Self::all`] that are not taken apart.
    pub fn leaves(&self) -> impl Iterator<Item = (&Self, bool)> + Clone {
        self.all().into_iter().filter(|(part, _)| part.parts.is_empty())
    }

    /// Makes one release of those of its parts, if they cover every reference in it.
    fn merge_releases(&mut self) {
        if self.parts.iter().all(|part| part.is_released() || part.trivial.is_yes()) {
            self.releases.extend(self.parts.iter_mut().flat_map(|part| part.releases.drain(..)));
        }
    }
}
