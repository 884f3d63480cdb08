//! Decides what becomes of one load, and checks that every new instruction can be written.

use smallvec::SmallVec;

use super::Bail;
use super::search::{Load, Provider, Search, Searcher};
use crate::analysis::access_path::BaseKind;
use crate::analysis::decomposition::{is_small, may_decompose};
use crate::analysis::lexical::is_lexical;
use crate::analysis::places::Place;
use crate::ir::{Attrs, Function, Inst, Opcode};
use crate::passes::Refusal;
use crate::transform::memberwise::Memberwise;
use crate::types::{Convention, Ty};

pub(super) enum Plan<'a> {
    Forward(Forwarding<'a>),
    /// A field is available, so the load becomes one for each field.
    Split(Load, Memberwise<'a>),
}

pub(super) struct Forwarding<'a> {
    pub load: Load,
    /// An object type.
    pub ty: Ty,
    /// Each provider, and how to split it if a take wants only a part of its value.
    pub providers: Vec<(Provider, Option<Memberwise<'a>>)>,
    /// The `mark_dependence` instructions that the address comes through.
    pub dependences: SmallVec<Inst, 1>,
    /// A variable's memory kept the value alive across a deinit barrier, so now the value must do so itself.
    /// A noncopyable one does anyway.
    pub is_lexical: bool,
}

pub(super) fn plan<'a>(f: &Function<'a>, searcher: &Searcher<'_, 'a>, inst: Inst) -> Result<Plan<'a>, Refusal<Bail>> {
    let refuse = |why| Refusal { why, at: inst };
    let load = Load::of(f, inst).map_err(refuse)?;
    let place = Place::new(f, f.operand(inst, 0));
    if let Some(at) = place.dropped_deinit(f) {
        return Err(Refusal { why: Bail::DropDeinit, at });
    }
    let small_type = || match f.value_type(place.address).or_else(|| f.value_type(f.operands(inst).next_back()?)) {
        Some(ty) if !is_small(f, ty) => Err(refuse(Bail::OverSixFields)),
        ty => Ok(ty.map_or_else(|| f.types().unknown(), Ty::object)),
    };
    let mut search = Search::new(f, searcher, load, &place);
    match (search.providers(&place), search.part.take()) {
        (Ok(providers), _) => {
            let base = place.path.base;
            let is_variable = matches!(base.kind, BaseKind::Stack | BaseKind::Argument(Convention::In));
            let is_lexical = search.takes_across_barrier
                && is_variable
                && !is_lexical(f, base.address).is_no()
                && !f.is_value_copyable(place.address).is_no();
            plan_forwarding(f, load, small_type()?, providers, is_lexical).map(Plan::Forward)
        }
        (Err(refusal), None) => Err(refusal),
        (Err(refusal), Some(part)) => {
            search.providers(&part).map_err(|_| refusal)?;
            let memberwise = Memberwise::plan(f, small_type()?).map_err(|why| refuse(why.into()))?;
            Ok(Plan::Split(load, memberwise))
        }
    }
}

fn plan_forwarding<'a>(
    f: &Function<'a>,
    load: Load,
    ty: Ty,
    providers: SmallVec<Provider, 2>,
    is_lexical: bool,
) -> Result<Forwarding<'a>, Refusal<Bail>> {
    let address = f.operand(load.inst, 0);
    let dependences: SmallVec<Inst, 1> =
        f.address_chain(address).filter_map(|address| f.defined_by(address, Opcode::MarkDependence)).collect();
    if let Some(&at) = dependences.iter().find(|&&mark| load.is_owned() && f.has_attr(mark, Attrs::NONESCAPING)) {
        return Err(Refusal { why: Bail::ScopedDependence, at });
    }
    let may_need_phi = providers.len() > 1;
    if !f.can_be_operand(address) || (may_need_phi && !f.types().is_spellable(ty)) {
        return Err(Refusal { why: Bail::UnknownLayout, at: load.inst });
    }
    let with_split = |provider: Provider| match plan_projection(f, load, &provider) {
        Ok(split) => Ok((provider, split)),
        Err(why) => Err(Refusal { why, at: provider.inst }),
    };
    Ok(Forwarding {
        load,
        ty,
        providers: providers.into_iter().map(with_split).collect::<Result<_, _>>()?,
        dependences,
        is_lexical,
    })
}

/// Checks that the wanted part can be had from `provider`. A take has to split the provider for it.
fn plan_projection<'a>(f: &Function<'a>, load: Load, provider: &Provider) -> Result<Option<Memberwise<'a>>, Bail> {
    let Some(&outermost) = provider.projections.first() else { return Ok(None) };
    let whole = f.value_type(f.operand(outermost, 0)).ok_or(Bail::UnknownLayout)?;
    may_decompose(f, whole)?;
    if !provider.projections.iter().all(|&projection| f.can_be_operand(f.result(projection))) {
        return Err(Bail::UnknownLayout);
    }
    Ok(load.takes().then(|| Memberwise::plan(f, whole)).transpose()?)
}
