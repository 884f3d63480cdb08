//! Moves a function's body to a clone with a cheaper signature, and leaves a thunk in its place.
//!
//! ```text
//! sil @f : $(@owned Pair, Int) -> () {        sil @f : $(@owned Pair, Int) -> () {
//! bb0(%pair, %unused):                        bb0(%pair, %unused):
//!   %a = struct_extract %pair, #Pair.a          %a = struct_extract %pair, #Pair.a
//!   apply %use(%a)                       =>     apply %clone(%a) : $(@guaranteed A) -> ()
//!   release_value %pair                         release_value %pair
//! }                                           }
//! ```
//!
//! - An argument that nothing uses is dropped.
//! - The releases that end every exit, and a retain of the result just before them, pass to the
//!   caller: `@owned` becomes `@guaranteed`, and the result unowned. Nothing with an effect stands
//!   between them and the exit, so they run when they did. Releases that cover all the references
//!   in an aggregate become one release of it.
//! - A struct or tuple of which few parts are used is passed as those parts, if the deinit rule
//!   allows it to be taken apart.
//!
//! The plan for a function comes from the file's text, so the function and its callers agree on it
//! whichever is rewritten first. Swift leaves the callers to its inliner; here each direct call gets
//! the thunk's code. Swift also runs again on the clone, which here is planned for at once.

mod callers;
mod epilogue;
mod parts;
mod plan;
mod rewrite;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cranelift_entity::EntityRef;

use self::callers::Callers;
use self::plan::{Plan, Settings, check_function, needs_caller};
use super::counters::{CLONES_MADE, Counter, THUNKS_MADE};
use super::{OptionSpec, PassCx, PassDef, PassInfo, Refusal};
use crate::ir::{Function, Inst, Opcode, Stage};
use crate::syntax::{FunctionId, Reader};
use crate::transform::specialization::may_refer_to_clone;
use crate::verify::verify;

crate::bailouts! {
    pub enum Bail {
        /// Every argument is needed as it is passed.
        NothingToChange = "nothing-to-change",
        /// No function of the module calls it directly, and it is a method or has no release or retain to move.
        NoCaller = "no-caller",
        /// It is a coroutine or a witness, has indirect results, or has a type that ties its parameters together.
        UnsupportedSignature = "unsupported-signature",
        /// It is always inlined, optimized for size, replaceable, or such a thunk already.
        KeptByAttribute = "kept-by-attribute",
        /// An argument could be passed in parts but for a deinit.
        ValueDeinit = "value-deinit",
        /// An argument could be guaranteed, but is noncopyable.
        Noncopyable = "noncopyable",
        /// An argument could be guaranteed, but the function deallocates an object.
        ArgumentDeallocated = "argument-deallocated",
        /// The module has a function with the clone's name, which may differ in its parts.
        NameTaken = "name-taken",
        /// The call is in a serialized function, and the callee is not serialized.
        SerializationMismatch = "serialization-mismatch",
        /// The callee uses a layout that other modules cannot see, so only its thunk names its clone.
        ResilientLayout = "resilient-layout",
        /// The dump does not reveal the parts of an argument, or a type that new code must name.
        UnknownLayout = "unknown-layout" (missing),
    }
}

static DEAD_ARGUMENTS: OptionSpec = OptionSpec::flag("dead-arguments", true, "Drop arguments that nothing uses.");

static OWNED_TO_GUARANTEED: OptionSpec =
    OptionSpec::flag("owned-to-guaranteed", true, "Leave the releases that end a function to its callers.");

static MAX_PARTS: OptionSpec =
    OptionSpec::number("max-parts", 6, "Explode an argument only if that gives at most this many parts, used or not.");

static ASSUME_CALLED: OptionSpec =
    OptionSpec::flag("assume-called", false, "Treat every function as if the module called it directly.");

static REWRITE_CALLS: OptionSpec =
    OptionSpec::flag("rewrite-calls", true, "Make direct calls skip the thunk, as inlining it would.");

static ARGUMENTS_DROPPED: Counter = Counter { name: "arguments_dropped", help: "Dead arguments that clones lack." };

static ARGUMENTS_GUARANTEED: Counter =
    Counter { name: "arguments_guaranteed", help: "Arguments, or parts of them, that the caller now releases." };

static ARGUMENTS_EXPLODED: Counter =
    Counter { name: "arguments_exploded", help: "Arguments that are passed in parts." };

pub static PASS: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "function-signature-opts",
        summary: "Drops dead arguments, passes owned ones as guaranteed and aggregates in parts, behind a thunk.",
        candidate: "a function, or a direct call of one whose signature can change",
        stages: &[Stage::Lowered],
        options: &[&DEAD_ARGUMENTS, &OWNED_TO_GUARANTEED, &MAX_PARTS, &ASSUME_CALLED, &REWRITE_CALLS],
        counters: &[&THUNKS_MADE, &CLONES_MADE, &ARGUMENTS_DROPPED, &ARGUMENTS_GUARANTEED, &ARGUMENTS_EXPLODED],
        ..PassInfo::PLAIN
    },
    run,
};

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    let (reader, options) = (cx.reader(), cx.options());
    // A clone starts from the file's text, where arguments must be passed as they are by now.
    if cx.func().has_ownership() || !matches!(reader.module().form().stage, Stage::Ossa | Stage::Lowered) {
        return;
    }
    let settings = Settings {
        drops_dead_arguments: options.flag(&DEAD_ARGUMENTS),
        moves_releases: options.flag(&OWNED_TO_GUARANTEED),
        max_parts: options.number(&MAX_PARTS) as usize,
        assumes_called: options.flag(&ASSUME_CALLED),
    };
    let plans = Plans::shared(reader, settings);
    if try_thunk(cx, &plans) || !options.flag(&REWRITE_CALLS) {
        return;
    }
    for call in cx.func().find_all(&[Opcode::Apply, Opcode::TryApply]) {
        let callee = cx.func().direct_callee(call).and_then(|name| reader.module().only_definition(name));
        let Some(Ok(plan)) = callee.and_then(|id| plans.of(reader, id, None)) else { continue };
        let checked = check_call(cx.func(), reader, call, plan).map_err(|why| Refusal { why, at: call });
        cx.attempt(call, checked, |edit, ()| rewrite::bypass_thunk(edit, call, plan));
    }
}

/// Returns whether the function is a thunk now.
fn try_thunk(cx: &mut PassCx<'_, '_, Bail>, plans: &Plans) -> bool {
    let (f, start) = (cx.func(), cx.func().first_inst(cx.func().entry()));
    let Some(id) = cx.reader().module().only_definition(f.name()) else { return false };
    // Most functions end here, without being parsed again. So does one that an earlier run made a thunk.
    let plan = match check_function(f, cx.reader().module().function_text(id)) {
        Err(why) => Err(why),
        Ok(()) if needs_caller(f) && !plans.may_be_called(cx.reader(), id) => Err(Bail::NoCaller),
        Ok(()) => match plans.of(cx.reader(), id, Some(f).filter(|f| f.revision() == 0)) {
            None => return false,
            Some(plan) => plan.as_ref().map_err(|&why| why),
        },
    };
    let mut is_thunk = false;
    cx.attempt(start, plan.map_err(|why| Refusal { why, at: start }), |edit, plan| {
        edit.count(&THUNKS_MADE, 1);
        edit.count(&ARGUMENTS_DROPPED, plan.arguments.iter().filter(|argument| argument.is_dropped).count() as i64);
        edit.count(&ARGUMENTS_EXPLODED, plan.arguments.iter().filter(|argument| argument.is_exploded).count() as i64);
        edit.count(&ARGUMENTS_GUARANTEED, plan.caller_releases.len() as i64);
        rewrite::make_thunk(edit, plan);
        is_thunk = true;
    });
    is_thunk
}

fn check_call(f: &Function<'_>, reader: &Reader<'_>, call: Inst, plan: &Plan) -> Result<(), Bail> {
    if !may_refer_to_clone(f.header(), reader.module().function(plan.original).header) {
        return Err(Bail::SerializationMismatch);
    }
    if plan.uses_resilient_layout {
        return Err(Bail::ResilientLayout);
    }
    let arguments = f.operands(call).skip(1);
    let is_whole_call = arguments.len() == plan.arguments.len()
        && f.call(call).is_some_and(|call| {
            let mut stated = call.signature.parameters.iter().zip(&plan.arguments);
            call.signature.parameters.len() == call.argument_count
                && stated.all(|(parameter, it)| !it.is_taken_apart() || rewrite::has_parts(f, &it.root, parameter.ty))
        });
    let mut named =
        arguments.zip(&plan.arguments).filter(|(_, argument)| argument.is_taken_apart() || argument.root.is_released());
    let has_result_type = || f.results(call).all(|result| f.can_be_operand(result));
    let is_spellable = named.all(|(value, _)| f.can_be_operand(value)) && (!plan.caller_retains || has_result_type());
    (is_whole_call && is_spellable).ok_or(Bail::UnknownLayout)
}

type Decision = Result<Arc<Plan>, Bail>;

/// The plans for a module's functions under one choice of options, each made on first use.
struct Plans {
    settings: Settings,
    /// `None` for a function that is not valid SIL.
    by_function: Vec<OnceLock<Option<Decision>>>,
}

impl Plans {
    fn shared(reader: &Reader<'_>, settings: Settings) -> Arc<Self> {
        let all = reader.module().shared(Mutex::<Vec<Arc<Self>>>::default);
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        let index = all.iter().position(|plans| plans.settings == settings).unwrap_or_else(|| {
            let by_function = reader.module().functions().map(|_| OnceLock::new()).collect();
            all.push(Arc::new(Self { settings, by_function }));
            all.len() - 1
        });
        Arc::clone(&all[index])
    }

    fn may_be_called(&self, reader: &Reader<'_>, id: FunctionId) -> bool {
        self.settings.assumes_called || Callers::shared(reader).refer_to(id)
    }

    /// `None` unless the definition is valid. `unchanged` is the function as the file has it, if that is at hand.
    fn of(&self, reader: &Reader<'_>, id: FunctionId, unchanged: Option<&Function<'_>>) -> Option<&Decision> {
        let decide = |f: &Function<'_>| {
            let is_called = || self.settings.assumes_called || Callers::shared(reader).call_directly(reader, id);
            let plan = Plan::new(f, id, reader.module(), self.settings, is_called).map(Arc::new);
            (plan.is_err() || verify(f).violations.is_empty()).then_some(plan)
        };
        let parse_and_decide = || {
            let f = reader.parse(id).ok()?;
            let decision = decide(&f);
            reader.recycle(f);
            decision
        };
        self.by_function[id.index()].get_or_init(|| unchanged.map_or_else(parse_and_decide, decide)).as_ref()
    }
}
