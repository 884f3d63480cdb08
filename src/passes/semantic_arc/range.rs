//! The owned values that one or more copies are forwarded into, and their conversion to guaranteed.
//!
//! A range can be guaranteed if each of its values is only destroyed, or forwarded by an instruction
//! that takes a guaranteed operand just as well. Where a struct, tuple or phi joins it with other
//! owned values, those must come from copies too, and all are converted together.

use smallvec::SmallVec;

use super::lending::Lendings;
use super::{Bail, Planned, Planner, refuse};
use crate::analysis::decomposition::{Indivisible, may_decompose};
use crate::analysis::on_stack::forwarded_values;
use crate::ir::{Attrs, Def, Editor, EntitySet, Flags, Function, Inst, Opcode, Ownership, Role, Use, Value, Worklist};
use crate::types::{DeclKind, Shape, Truth, Ty};

#[derive(Default)]
pub(super) struct Range {
    /// The `copy_value` and `load [copy]` instructions that it starts from.
    pub roots: SmallVec<Inst, 2>,
    pub values: EntitySet<Value>,
    pub lendings: Lendings,
    /// `destroy_value`, `extend_lifetime`, and `destroy_addr` of the slots in `lendings`.
    pub destroys: SmallVec<Inst, 4>,
    pub moves: SmallVec<Inst, 1>,
    /// For each phi one of its branches, and each struct or tuple with several owned operands.
    pub joins: SmallVec<Inst, 1>,
    forwarders: SmallVec<Inst, 4>,
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn range(&self, f: &Function<'a>, root: Inst) -> Planned<Range> {
        let (mut range, mut pending) = (Range::default(), Worklist::from_iter([f.result(root)]));
        let mut forwarders = EntitySet::new();
        // Forwarding is followed in both directions, so that a join brings in its other sources.
        while let Some(value) = pending.pop() {
            for operand in f.uses(value) {
                let user = f.user(operand);
                self.spend(1, root)?;
                match f.opcode(user) {
                    Opcode::DestroyValue | Opcode::ExtendLifetime => range.destroys.push(user),
                    // It is trivial, though the dump does not say so. No scope could end after this use.
                    Opcode::Return if !f.operand_ownership(operand).is_consume() => {
                        return refuse(Bail::UnknownType, user);
                    }
                    _ if !f.operand_ownership(operand).is_consume() => {}
                    Opcode::Store if self.on.borrow_temporaries => {
                        let lending = self.lending(f, user)?;
                        range.destroys.extend(&lending.destroys);
                        range.lendings.insert(user, lending);
                    }
                    _ if !self.forwards_guaranteed(f, operand)? => {
                        return refuse(
                            if f.is_ownership_certain(value) { Bail::Consumed } else { Bail::UnknownType },
                            user,
                        );
                    }
                    _ => {
                        pending.extend(forwarded_values(f, operand));
                        // Its results may all be trivial.
                        if f.opcode(user) != Opcode::Br && forwarders.insert(user) {
                            pending.extend(range.add_forwarder(f, user));
                        }
                    }
                }
            }
            match f.def_inst(value).or_else(|| f.producing_terminator(value)) {
                Some(def) if f.opcode(def) == Opcode::CopyValue || f.has_attr(def, Attrs::COPY) => {
                    range.roots.push(def)
                }
                Some(def) if forwarders.contains(def) => {}
                Some(def)
                    if owned_operands(f, def).any(|operand| self.forwards_guaranteed(f, operand).unwrap_or(false)) =>
                {
                    pending.extend(owned_operands(f, def).map(|operand| f.used_value(operand)));
                }
                None if f.is_phi(value) => {
                    range.joins.extend(f.incoming(value).next().map(|operand| f.user(operand)));
                    self.spend(f.predecessors(f.def_block(value)).len(), root)?;
                    let incoming = f.incoming(value).map(|operand| f.used_value(operand));
                    pending.extend(incoming.filter(|&incoming| f.ownership(incoming) != Ownership::None));
                }
                _ => {
                    let why = if f.is_ownership_certain(value) { Bail::MeetsOwnedValue } else { Bail::UnknownType };
                    return refuse(why, range.joins.last().copied().unwrap_or(root));
                }
            }
            if range.joins.len() > usize::from(self.on.owned_phis) && !self.on.borrow_aggregates {
                return refuse(Bail::ComplexJoin, range.joins[range.joins.len() - 1]);
            }
        }
        range.values = pending.into_seen();
        Ok(range)
    }

    /// Whether the consuming use `operand` would be valid, and mean the same, with a guaranteed value.
    fn forwards_guaranteed(&self, f: &Function<'a>, operand: Use) -> Planned<bool> {
        let user = f.user(operand);
        let opcode = f.opcode(user);
        match opcode {
            Opcode::MoveValue => Ok(self.on.borrow_through_moves),
            Opcode::Br | Opcode::SwitchEnum | Opcode::MarkDependence | Opcode::OpenExistentialRef => Ok(true),
            Opcode::CheckedCastBr | Opcode::UnconditionalCheckedCast => match keeps_reference(f, user) {
                Truth::Yes => Ok(true),
                Truth::No => refuse(Bail::BridgingCast, user),
                Truth::Unknown => refuse(Bail::UnknownType, user),
            },
            Opcode::Struct | Opcode::Enum | Opcode::UncheckedValueCast => {
                match f.value_type(f.result(user)).map_or(Err(Indivisible::UnknownDeinit), |ty| may_decompose(f, ty)) {
                    Ok(()) => Ok(true),
                    Err(Indivisible::ValueDeinit) => refuse(Bail::ValueDeinit, user),
                    Err(_) => refuse(Bail::UnknownType, user),
                }
            }
            Opcode::DifferentiableFunction | Opcode::LinearFunction | Opcode::SelectEnum => Ok(false),
            _ => Ok(opcode.has(Flags::PURE) && opcode.info().role(f.operand_index(operand)) == Role::Forward),
        }
    }
}

fn owned_operands<'f>(f: &'f Function<'_>, inst: Inst) -> impl Iterator<Item = Use> + 'f {
    f.operand_uses(inst).filter(|&operand| {
        f.ownership(f.used_value(operand)) == Ownership::Owned && f.operand_ownership(operand).is_consume()
    })
}

/// Whether a checked cast yields the reference that it was given. One from `AnyObject` may unwrap
/// a boxed Swift value, and one to `AnyObject` may box it.
fn keeps_reference(f: &Function<'_>, cast: Inst) -> Truth {
    let result =
        f.results(cast).next().or_else(|| f.arguments(*f.successors(f.block_of(cast)).first()?).first().copied());
    let (Some(source), Some(target)) =
        (f.value_type(f.operand(cast, 0)), result.and_then(|result| f.value_type(result)))
    else {
        return Truth::Unknown;
    };
    let is_protocol_type = matches!(f.types().shape(source), Shape::Existential(bounds)
        if !["AnyObject", "Sendable", "Error"].iter().any(|&open| bounds.contains(open)));
    let is_any_reference =
        matches!(f.types().shape(target), Shape::Existential(_) | Shape::Named { name: "AnyObject", .. });
    let (from_class, to_class) = (is_class(f, source), is_class(f, target));
    from_class.and(to_class.or(is_any_reference.into())).or(to_class.and(is_protocol_type.into()))
}

fn is_class(f: &Function<'_>, ty: Ty) -> Truth {
    match f.types().shape(ty) {
        Shape::Builtin(name) => (name == "NativeObject").into(),
        Shape::Named { name: "AnyObject" | "Optional", .. } => Truth::No,
        Shape::Named { .. } if !f.type_scope().is_generic_parameter(ty) => {
            f.type_scope().declaration(ty).map_or(Truth::Unknown, |decl| (decl.kind == DeclKind::Class).into())
        }
        _ => Truth::No,
    }
}

impl Range {
    /// Notes an instruction that forwards part of the range, and returns the values that it consumes.
    fn add_forwarder(&mut self, f: &Function<'_>, inst: Inst) -> SmallVec<Value, 2> {
        let consumed: SmallVec<_, _> = owned_operands(f, inst).map(|operand| f.used_value(operand)).collect();
        self.joins.extend((consumed.len() > 1).then_some(inst));
        if f.opcode(inst) == Opcode::MoveValue {
            self.moves.push(inst)
        } else {
            self.forwarders.push(inst)
        }
        consumed
    }

    pub fn is_only_destroyed(&self) -> bool {
        self.forwarders.is_empty() && self.moves.is_empty() && self.joins.is_empty() && self.lendings.is_empty()
    }

    pub fn has_phi(&self, f: &Function<'_>) -> bool {
        self.joins.iter().any(|&join| f.opcode(join) == Opcode::Br)
    }

    /// Makes everything but the roots guaranteed. Its destroys must have given way to ends of scopes.
    pub fn make_guaranteed(&self, edit: &mut Editor<'_, '_>) {
        self.forwarders.iter().for_each(|&forwarder| edit.clear_stated_forwarding(forwarder));
        for &moved in &self.moves {
            edit.change_attrs(moved, Attrs::ALLOWS_DIAGNOSTICS, Attrs::empty());
            edit.set_opcode(moved, Opcode::BeginBorrow);
        }
        for value in self.values.iter() {
            if let Def::Argument(_) = edit.def(value) {
                let attributes = edit.argument_attributes(value).replace("@owned", "@guaranteed");
                edit.set_argument(value, &attributes, edit.value_type(value).expect("an argument states its type"));
            }
        }
    }
}
