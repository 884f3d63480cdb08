//! Splits a stack slot or an indirect argument into the leaves whose initialization is tracked.
//!
//! A leaf is a field that the function projects, or all the other fields of an aggregate. A
//! payload stands for its whole enum or existential. Memory whose address escapes has no leaves.

use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Function, Inst, MemoryUse, Opcode, Use, Value};
use crate::types::Ty;

/// Room for the leaves of most functions.
const USUAL_COUNT: usize = 16;

/// A field by its name or number, as the projection spells it.
type Field<'a> = &'a str;

/// A part of the memory of one root, while its uses are being found.
struct Node<'a> {
    /// An address of it. If it has fields, the address that they are projected from.
    address: Value,
    /// The payload that its fields belong to, as the projection spells it.
    payload: Option<&'a str>,
    field: Field<'a>,
    /// Its fields are a list through `next_sibling`, newest first.
    first_child: Option<usize>,
    next_sibling: Option<usize>,
    leaves: Range<u32>,
}

impl Node<'_> {
    fn at(address: Value) -> Self {
        Self { address, payload: None, field: "", first_child: None, next_sibling: None, leaves: 0..0 }
    }
}

pub(super) struct Leaf<'a> {
    pub address: Value,
    /// The fields at `address` that have leaves of their own.
    excluded: Vec<Field<'a>>,
}

#[derive(Default)]
pub(super) struct Locations<'a> {
    /// For each value, the start and end of its leaves. It has none unless it is tracked.
    ranges: Vec<[u32; 2]>,
    leaves: Vec<Leaf<'a>>,
    /// The parts of the root that is being added, and its addresses, each with its part and payload.
    nodes: SmallVec<Node<'a>, 4>,
    addresses: SmallVec<(Value, usize, Option<&'a str>), 8>,
    by_field: FxHashMap<(Value, usize, Field<'a>), usize>,
}

impl<'a> Locations<'a> {
    pub fn reset(&mut self) {
        self.ranges.clear();
        self.leaves.clear();
        self.by_field.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.leaves.is_empty()
    }

    /// The leaves at `address`, if it is tracked.
    #[inline]
    pub fn of(&self, address: Value) -> Option<Range<u32>> {
        self.ranges.get(address.index()).map(|&[start, end]| start..end).filter(|leaves| !leaves.is_empty())
    }

    pub fn leaf(&self, leaf: u32) -> &Leaf<'a> {
        &self.leaves[leaf as usize]
    }

    /// Starts tracking `root`, if every use of it is understood, and returns its leaves.
    #[inline(never)]
    pub fn add(&mut self, f: &Function<'a>, root: Value) -> Option<Range<u32>> {
        if self.ranges.is_empty() {
            (self.ranges, self.leaves) = (vec![[0; 2]; f.value_capacity()], Vec::with_capacity(USUAL_COUNT));
        }
        if f.uses(root).all(|operand| Step::of(f, operand) == Step::Access) {
            self.ranges[root.index()] = [self.leaves.len() as u32, self.leaves.len() as u32 + 1];
            self.leaves.push(Leaf { address: root, excluded: Vec::new() });
        } else {
            self.find_parts(f, root)?;
            self.number_leaves(f);
            for &(address, node, _) in &self.addresses {
                self.ranges[address.index()] = [self.nodes[node].leaves.start, self.nodes[node].leaves.end];
            }
        }
        self.of(root)
    }

    fn find_parts(&mut self, f: &Function<'a>, root: Value) -> Option<()> {
        let Self { nodes, addresses, by_field, .. } = self;
        nodes.clear();
        nodes.push(Node::at(root));
        addresses.clear();
        addresses.push((root, 0, None));
        let mut visited = 0;
        while let Some(&(address, parent, payload)) = addresses.get(visited) {
            visited += 1;
            for operand in f.uses(address) {
                let user = f.user(operand);
                match Step::of(f, operand) {
                    Step::Field if nodes[parent].first_child.is_some() && nodes[parent].payload != payload => {
                        return None;
                    }
                    Step::Field => {
                        let field = field_of(f, user)?;
                        let child = *by_field.entry((root, parent, field)).or_insert(nodes.len());
                        if child == nodes.len() {
                            let next_sibling = nodes[parent].first_child.replace(child);
                            nodes.push(Node { field, next_sibling, ..Node::at(f.result(user)) });
                            (nodes[parent].address, nodes[parent].payload) = (address, payload);
                        }
                        addresses.push((f.result(user), child, None));
                    }
                    Step::Payload => addresses.push((f.result(user), parent, Some(f.text_after_operands(user)))),
                    Step::SameMemory => addresses.push((f.result(user), parent, payload)),
                    Step::NotUnderstood => return None,
                    Step::Access => {}
                }
            }
        }
        Some(())
    }

    /// Numbers leaves depth first, so that those of each node are consecutive.
    fn number_leaves(&mut self, f: &Function<'a>) {
        let Self { nodes, leaves, .. } = self;
        let mut pending: SmallVec<(usize, bool), 8> = SmallVec::from([(0, false)]);
        while let Some((index, is_leaving)) = pending.pop() {
            if is_leaving {
                nodes[index].leaves.end = leaves.len() as u32;
                continue;
            }
            nodes[index].leaves.start = leaves.len() as u32;
            let Node { address, first_child, .. } = nodes[index];
            let children = std::iter::successors(first_child, |&child| nodes[child].next_sibling);
            let field_count = || Some(f.type_scope().component_types(f.value_type(address)?)?.len());
            if first_child.is_none() || field_count().is_some_and(|count| count > children.clone().count()) {
                leaves.push(Leaf { address, excluded: children.clone().map(|child| nodes[child].field).collect() });
            }
            pending.push((index, true));
            pending.extend(children.map(|child| (child, false)));
        }
    }
}

/// Where one use of an address leads.
#[derive(PartialEq)]
enum Step {
    Access,
    Field,
    Payload,
    SameMemory,
    NotUnderstood,
}

impl Step {
    #[inline(always)]
    fn of(f: &Function<'_>, operand: Use) -> Self {
        match f.opcode(f.user(operand)) {
            Opcode::StructElementAddr | Opcode::TupleElementAddr => Self::Field,
            Opcode::InitEnumDataAddr
            | Opcode::UncheckedTakeEnumDataAddr
            | Opcode::InitExistentialAddr
            | Opcode::OpenExistentialAddr => Self::Payload,
            Opcode::BeginAccess | Opcode::StoreBorrow => Self::SameMemory,
            Opcode::MarkDependence if f.operand_index(operand) == 0 => Self::SameMemory,
            // Swift makes no promise about memory with these uses.
            Opcode::Assign
            | Opcode::AssignByWrapper
            | Opcode::AssignOrInit
            | Opcode::MarkUnresolvedMoveAddr
            | Opcode::DeinitExistentialAddr
            | Opcode::EndLifetime
            | Opcode::StoreWeak
            | Opcode::Builtin => Self::NotUnderstood,
            _ if matches!(f.memory_use(operand), MemoryUse::Project | MemoryUse::Escape) => Self::NotUnderstood,
            _ => Self::Access,
        }
    }
}

fn field_of<'a>(f: &Function<'a>, projection: Inst) -> Option<Field<'a>> {
    match f.opcode(projection) {
        Opcode::StructElementAddr => f.member_name(projection),
        _ => Some(f.text_after_operands(projection).trim_start_matches([',', ' '])),
    }
}

impl Leaf<'_> {
    /// The types of what it holds, if they are known.
    pub fn types(&self, f: &Function<'_>) -> Option<SmallVec<Ty, 4>> {
        let whole = f.value_type(self.address)?;
        if self.excluded.is_empty() {
            return Some(SmallVec::from([whole]));
        }
        let mut types = f.type_scope().component_types(whole)?;
        let (members, mut index) = (f.type_scope().members(whole), 0);
        types.retain(|_| {
            index += 1;
            !self.excluded.iter().any(|&field| match members {
                Some(members) => members[index - 1].name == field,
                None => field.parse() == Ok(index - 1),
            })
        });
        Some(types)
    }
}
