//! How a pass asks for a new function. It names a function of the file and a change to make to a
//! copy of it; the driver builds the copy later, once, and takes it through the pipeline.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Rewrite;
use crate::syntax::FunctionId;

/// Turns a copy of a function, as the file has it, into a clone.
pub trait Recipe: Any + Send + Sync {
    /// Makes the change, header included. It cannot refuse, and may request further clones.
    fn apply(&self, edit: &mut Rewrite<'_, '_>, name: &str);
}

/// A clone that a rewritten function refers to. Requests with one name must mean the same function.
#[derive(Clone)]
pub struct CloneRequest {
    pub name: String,
    pub original: FunctionId,
    pub recipe: Arc<dyn Recipe>,
    /// Erase the original if nothing is left that can reach it.
    pub erases_original: bool,
}

/// The requests of one function.
#[derive(Default)]
pub struct CloneRequests {
    /// Each with the step of the plan that made it.
    by_name: BTreeMap<String, (usize, CloneRequest)>,
    pub(crate) running_step: usize,
}

impl CloneRequests {
    pub(super) fn add(&mut self, request: CloneRequest) {
        self.by_name.entry(request.name.clone()).or_insert((self.running_step, request));
    }

    /// The original and the recipe of the requested clone `name`, if the recipe is an `R`.
    pub fn find<R: Recipe>(&self, name: &str) -> Option<(FunctionId, &R)> {
        let (_, request) = self.by_name.get(name)?;
        let recipe: &dyn Any = &*request.recipe;
        Some((request.original, recipe.downcast_ref()?))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// Removes the request for `name`, and returns it with the step that made it.
    pub(crate) fn take(&mut self, name: &str) -> Option<(usize, CloneRequest)> {
        self.by_name.remove(name)
    }
}
