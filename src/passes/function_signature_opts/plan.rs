//! Decides a function's new signature.

use rustc_hash::FxHashSet;

use super::Bail;
use super::epilogue::{Epilogue, Release};
use super::parts::{Part, Splitter};
use crate::analysis::decomposition::uses_resilient_layout;
use crate::ir::{Function, Inst, Linkage, Opcode, Value};
use crate::syntax::{FunctionId, Module};
use crate::transform::specialization::specialized_name;
use crate::types::{Convention, Parameter, Representation, Shape};

/// The digit of this pass in the name of a specialization.
const MANGLED_PASS: char = '4';

/// How many parts an argument may be passed as, if the thunk will stay and if it can be deleted.
const MAX_LIVE_PARTS_BEHIND_THUNK: usize = 3;
const MAX_LIVE_PARTS: usize = 6;

const KEEPING_ATTRIBUTES: &[&str] = &[
    "always_inline",
    "heuristic_always_inline",
    "signature_optimized_thunk",
    "dynamically_replacable",
    "distributed",
    "Onone",
    "Osize",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Settings {
    pub drops_dead_arguments: bool,
    pub moves_releases: bool,
    pub max_parts: usize,
    pub assumes_called: bool,
}

/// Its instructions and values are those of the function as parsed from the file.
pub(super) struct Plan {
    pub original: FunctionId,
    /// The name of the clone.
    pub name: String,
    pub arguments: Vec<Argument>,
    /// What a caller releases after the call, in order: an argument, and an index in its [`Part::all`].
    pub caller_releases: Vec<(usize, usize)>,
    /// The caller retains the result before that.
    pub caller_retains: bool,
    /// The releases and the retain that the clone lacks.
    pub moved: Vec<Inst>,
    pub returns: bool,
    pub uses_resilient_layout: bool,
}

pub(super) struct Argument {
    pub root: Part,
    pub is_dropped: bool,
    pub is_exploded: bool,
}

impl Argument {
    /// Whether a caller needs its parts, to pass or to release.
    pub fn is_taken_apart(&self) -> bool {
        self.is_exploded || (!self.root.is_released() && self.root.leaves().any(|(_, is_borrowed)| is_borrowed))
    }

    pub fn is_changed(&self) -> bool {
        self.is_dropped || self.is_exploded || self.root.is_released()
    }
}

impl Plan {
    pub fn new(
        f: &Function<'_>,
        original: FunctionId,
        module: &Module<'_>,
        settings: Settings,
        is_called: impl Fn() -> bool,
    ) -> Result<Self, Bail> {
        check_function(f, module.function_text(original))?;
        let may_move =
            settings.moves_releases && !f.header().semantics().any(|tag| tag.ends_with("owned2guarantee.never"));
        let (mut epilogue, mut obstacle) = if may_move { Epilogue::of(f) } else { Default::default() };
        let mut arguments = plan_arguments(f, &epilogue, settings, &mut obstacle);
        // A release that must stay holds back those before it, which may change the plan for others.
        for may_keep_some in [true, false] {
            let is_stuck = |release| place_of(release, &arguments).is_none();
            let Some(first) = epilogue.releases.iter().position(is_stuck) else { break };
            epilogue.shorten(if may_keep_some { first } else { 0 });
            arguments = plan_arguments(f, &epilogue, settings, &mut obstacle);
        }
        let has_moved = epilogue.retain.is_some() || !epilogue.releases.is_empty();
        if !has_moved && !arguments.iter().any(Argument::is_changed) {
            return Err(obstacle.unwrap_or(Bail::NothingToChange));
        }
        // Other modules gain from a guaranteed argument, once they inline the thunk.
        if (is_method(f) || !has_moved) && !is_called() {
            return Err(Bail::NoCaller);
        }
        let name = name_of_clone(f, &arguments, epilogue.retain.is_some());
        if module.find(&name).is_some() {
            return Err(Bail::NameTaken);
        }
        let types = f.signature().parameters.iter().chain(f.signature().results).chain(&f.signature().error);
        if !types.into_iter().all(|entry| f.types().is_spellable(entry.ty)) {
            return Err(Bail::UnknownLayout);
        }
        Ok(Self {
            original,
            name,
            caller_releases: caller_releases(&epilogue, &arguments),
            caller_retains: epilogue.retain.is_some(),
            moved: epilogue.release_insts().iter().chain(epilogue.retain).collect(),
            returns: f.may_contain(Opcode::Return),
            uses_resilient_layout: uses_resilient_layout(f),
            arguments,
        })
    }
}

pub(super) const METHOD_CONVENTION: &str = "@convention(method)";

fn is_method(f: &Function<'_>) -> bool {
    f.signature().prefix.contains(METHOD_CONVENTION)
}

/// Whether its signature shows that only a direct call could make a change pay.
pub(super) fn needs_caller(f: &Function<'_>) -> bool {
    let is_owned = |entry: &Parameter<'_>| matches!(entry.convention, Convention::Owned | Convention::In);
    is_method(f) || !f.signature().parameters.iter().chain(f.signature().results).any(is_owned)
}

/// Looks only at what no pass changes.
pub(super) fn check_function(f: &Function<'_>, text: &str) -> Result<(), Bail> {
    let (header, signature) = (f.header(), f.signature());
    if header.attributes().any(|attribute| KEEPING_ATTRIBUTES.contains(&attribute)) {
        return Err(Bail::KeptByAttribute);
    }
    let prefix_has = |part| signature.prefix.contains(part);
    let is_plain = signature.representation == Representation::Thin
        && (is_method(f) || prefix_has("@convention(thin)") || !prefix_has("@convention"))
        && !signature.is_coroutine
        && signature.indirect_outputs().next().is_none()
        && signature.results.iter().all(|result| matches!(result.convention, Convention::Owned | Convention::Unowned))
        && signature.parameters.len() == f.arguments(f.entry()).len()
        // The thunk could not spell its substitutions.
        && !["@substituted", "@pseudogeneric", "==", "each "].into_iter().any(prefix_has)
        && !["@lifetime", "@sil_i", "@sil_sending", "@noDerivative"].iter().any(|part| header.ty.contains(part))
        // A dynamic `Self` uses the last argument without naming it.
        && !text.contains("@dynamic_self");
    is_plain.ok_or(Bail::UnsupportedSignature)
}

fn is_generic(f: &Function<'_>, argument: Value) -> bool {
    f.own_parameter(argument).is_some_and(|parameter| {
        f.types().substitute(parameter.ty, f.signature().generic_parameters, &[]) != parameter.ty
    })
}

/// Of arguments in memory, as in Swift, only generic ones that are passed in.
pub(super) fn is_optimizable(f: &Function<'_>, argument: Value) -> bool {
    f.own_parameter(argument).is_some_and(|parameter| match parameter.convention {
        Convention::In | Convention::InGuaranteed => is_generic(f, argument),
        other => !other.is_indirect(),
    })
}

fn plan_arguments(
    f: &Function<'_>,
    epilogue: &Epilogue,
    settings: Settings,
    obstacle: &mut Option<Bail>,
) -> Vec<Argument> {
    let releases = epilogue.release_insts();
    let keeps_thunk = !matches!(f.header().linkage(), Linkage::Private | Linkage::Shared);
    let parameters = f.signature().parameters;
    let plan = |(&value, parameter): (&Value, &Parameter<'_>)| {
        let mut splitter = Splitter { f, releases: &releases, obstacle: *obstacle };
        let root = splitter.split([value].into(), parameter.ty);
        *obstacle = splitter.obstacle;
        let is_dropped =
            settings.drops_dead_arguments && is_optimizable(f, value) && !root.leaves().any(|(leaf, _)| leaf.is_live);
        let is_exploded =
            !is_dropped && !is_generic(f, value) && is_worth_exploding(&root, keeps_thunk, settings.max_parts);
        Argument { root, is_dropped, is_exploded }
    };
    let mut arguments: Vec<_> = f.arguments(f.entry()).iter().zip(parameters).map(plan).collect();
    // A generic function gets its type arguments more cheaply from metatypes than without them.
    let is_metatype = |index: usize| matches!(f.types().shape(parameters[index].ty), Shape::Metatype { .. });
    if !f.signature().generic_parameters.is_empty()
        && (0..arguments.len()).all(|index| !arguments[index].is_dropped || is_metatype(index))
    {
        arguments.iter_mut().for_each(|argument| argument.is_dropped = false);
    }
    arguments
}

/// Beside a thunk that stays, only a dead reference pays for the code.
fn is_worth_exploding(root: &Part, keeps_thunk: bool, max_parts: usize) -> bool {
    let (live, dead): (Vec<&Part>, Vec<_>) = root.leaves().map(|(leaf, _)| leaf).partition(|leaf| leaf.is_live);
    let max_live = if keeps_thunk { MAX_LIVE_PARTS_BEHIND_THUNK } else { MAX_LIVE_PARTS };
    (1..=max_live).contains(&live.len())
        && live.len() + dead.len() <= max_parts
        && live.iter().all(|leaf| leaf.trivial.is_yes() || leaf.trivial.is_no())
        && dead.iter().any(|leaf| !keeps_thunk || leaf.trivial.is_no())
}

/// What the caller releases instead of `release`. Only an argument that is no longer passed as one
/// can have some of its parts released.
fn place_of(release: &Release, arguments: &[Argument]) -> Option<(usize, usize)> {
    let argument = Some(&arguments[release.argument]).filter(|argument| argument.is_changed())?;
    let index = argument.root.all().iter().position(|(part, _)| part.releases.contains(&release.insts[0]))?;
    Some((release.argument, index))
}

fn caller_releases(epilogue: &Epilogue, arguments: &[Argument]) -> Vec<(usize, usize)> {
    let mut seen = FxHashSet::default();
    let places = epilogue.releases.iter().rev().filter_map(|release| place_of(release, arguments));
    places.filter(|&place| seen.insert(place)).collect()
}

/// Swift needs a second specialization for the releases of some parts, and the name shows it.
fn name_of_clone(f: &Function<'_>, arguments: &[Argument], caller_retains: bool) -> String {
    let (mut first, mut second) = (String::new(), String::new());
    for Argument { root, is_dropped, is_exploded } in arguments {
        first += match (is_dropped, root.is_released(), is_exploded) {
            (true, ..) => "d",
            (_, true, true) => "gX",
            (_, true, false) => "g",
            (_, false, true) => "x",
            (_, false, false) => "n",
        };
        if *is_exploded {
            second.extend(root.leaves().filter_map(|(leaf, is_borrowed)| {
                match (leaf.is_live, is_borrowed && !root.is_released()) {
                    (true, is_borrowed) => Some(if is_borrowed { 'g' } else { 'n' }),
                    (false, is_borrowed) => is_borrowed.then_some('d'),
                }
            }));
        } else if !is_dropped {
            second.push('n');
        }
    }
    let specialize =
        |name: &str, changes: String| specialized_name(name, f.header().is_serialized(), MANGLED_PASS, &changes);
    let name = specialize(f.name(), first + if caller_retains { "_g" } else { "_n" });
    if second.contains(['g', 'd']) { specialize(&name, second + "_n") } else { name }
}
