//! What the signatures of a module's functions show of the types that they pass.
//!
//! A type that is passed directly is loadable everywhere. One that a method passes by address,
//! where nothing generic forces it to, is address-only wherever its layout is not the function's
//! own business. Thunks and closures show no such thing, since they follow another's conventions.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::layout::Layout;
use crate::syntax::Reader;
use crate::types::Truth::{No, Unknown, Yes};
use crate::types::{Convention, Generics, Parameter, Representation, Shape, Signature, Ty, TypeScope, Types};

#[derive(Default)]
pub struct Conventions {
    /// By the text of a type that has no generic parameters in it.
    exact: FxHashMap<String, Layout>,
    /// By the name of a generic type.
    generic: FxHashMap<String, Generic>,
}

#[derive(Clone, Copy, Default)]
struct Generic {
    /// What holds whatever the arguments are.
    always: Layout,
    /// It is passed by address when some argument is address-only.
    holds_arguments: bool,
}

impl Conventions {
    pub fn of_module(reader: &Reader<'_>) -> Self {
        let (module, types, mut found) = (reader.module(), reader.types(), Self::default());
        for header in module.functions().map(|id| module.function(id).header) {
            let Some(signature) = types.signature(types.intern(header.ty)) else { continue };
            let generics = Generics { clauses: signature.generic_clauses, names: signature.generic_parameters };
            let scope = TypeScope::new(types, generics, false, "");
            let is_natural = signature.prefix.contains("@convention(method)")
                && !signature.prefix.contains("@substituted")
                && !header.qualifiers.contains("thunk]");
            for (passed, layout) in passed_directly(signature) {
                for_each_part(types, passed.ty, layout, &mut |ty, layout| found.add(types, &scope, ty, layout));
            }
            let is_by_address = |passed: &&Parameter<'_>| {
                is_natural && matches!(passed.convention, Convention::In | Convention::InGuaranteed | Convention::Out)
            };
            for passed in signature.parameters.iter().chain(signature.results).filter(is_by_address) {
                let layout = Layout { loadable: No, trivial: Unknown };
                for_each_part(types, passed.ty, layout, &mut |ty, layout| found.add(types, &scope, ty, layout));
            }
        }
        found
    }

    fn add<'a>(&mut self, types: &Types<'a>, scope: &TypeScope<'a>, ty: Ty, layout: Layout) {
        let text = types.text(ty);
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        if !words.any(|word| scope.generics().declares(word)) {
            merge(self.exact.entry(text.to_owned()).or_default(), layout);
        }
        let Shape::Named { name, arguments: arguments @ [_, ..] } = types.shape(ty) else { return };
        let loadable = || arguments.iter().map(|&argument| scope.facts(argument).loadable);
        let generic = self.generic.entry(name.to_owned()).or_default();
        let holds_always = match (layout.loadable, scope.declaration(ty)) {
            (Yes, _) => loadable().all(|loadable| loadable.is_no()),
            (_, Some(_)) => !scope.facts(ty).loadable.is_no(),
            (_, None) => loadable().all(|loadable| loadable.is_yes()),
        };
        if holds_always {
            merge(&mut generic.always, layout);
        }
        generic.holds_arguments |= layout.loadable.is_no();
    }

    /// `is_address_only` is asked about the generic arguments of `ty`.
    pub fn layout(&self, types: &Types<'_>, ty: Ty, mut is_address_only: impl FnMut(Ty) -> bool) -> Layout {
        let exact = self.exact.get(types.text(ty)).copied().unwrap_or_default();
        let Shape::Named { name, arguments } = types.shape(ty) else { return exact };
        let generic = self.generic.get(name).copied().unwrap_or_default();
        let holds_one = generic.holds_arguments && arguments.iter().any(|&argument| is_address_only(argument));
        let by_arguments = Layout { loadable: if holds_one { No } else { Unknown }, trivial: Unknown };
        exact.known_or(generic.always).known_or(by_arguments)
    }
}

/// Being passed directly is proof, and so outweighs being passed by address.
fn merge(known: &mut Layout, shown: Layout) {
    *known = if shown.loadable.is_yes() { shown.known_or(*known) } else { known.known_or(shown) };
}

/// The parameters, results and yields that `signature` passes directly, and what that shows.
pub fn passed_directly<'s, 'a>(signature: &'s Signature<'a>) -> impl Iterator<Item = (&'s Parameter<'a>, Layout)> {
    let is_foreign = matches!(signature.representation, Representation::Foreign | Representation::Block);
    let all = signature.parameters.iter().chain(signature.results).chain(signature.yields);
    all.filter(|passed| !passed.convention.is_indirect()).map(move |passed| {
        let trivial = if is_foreign { Unknown } else { (passed.convention == Convention::Unowned).into() };
        (passed, Layout { loadable: Yes, trivial })
    })
}

/// Visits `ty` and what its optionals and tuples hold, with what `layout` implies of each.
pub fn for_each_part(types: &Types<'_>, ty: Ty, layout: Layout, visit: &mut dyn FnMut(Ty, Layout)) {
    let mut pending: SmallVec<_, 4> = SmallVec::from([(ty, layout)]);
    while let Some((ty, layout)) = pending.pop() {
        match types.shape(ty) {
            Shape::Named { name: "Optional", arguments: &[wrapped] } => pending.push((wrapped, layout)),
            Shape::Tuple(elements) if layout.loadable.is_yes() => {
                let trivial = if layout.trivial.is_yes() { Yes } else { Unknown };
                pending.extend(elements.iter().map(|element| (element.ty, Layout { trivial, ..layout })));
            }
            _ => visit(ty, layout),
        }
    }
}
