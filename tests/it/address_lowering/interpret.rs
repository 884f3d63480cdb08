//! Runs a generated function, with opaque values or with addresses.
//!
//! A value is a set of numbered leaves, each under a path. An address is a path into memory.
//! Overwriting a leaf, or leaving one behind, fails the test.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;
use silmill::ir::{Attrs, Block, Function, Inst, Opcode, Value};
use silmill::types::{Shape, Ty};

type Path = Vec<usize>;
type Leaves = BTreeMap<Path, u32>;

/// Where an optional keeps its payload, and its case: 1 for `some` and 0 for `none`.
const PAYLOAD: usize = 2;
const CASE: usize = 3;

fn under(step: usize, leaves: Leaves) -> Leaves {
    leaves.into_iter().map(|(path, leaf)| ([vec![step], path].concat(), leaf)).collect()
}

fn part(leaves: &Leaves, prefix: &[usize]) -> Leaves {
    leaves.iter().filter_map(|(path, &leaf)| Some((path.strip_prefix(prefix)?.to_vec(), leaf))).collect()
}

fn optional(payload: Option<Leaves>) -> Leaves {
    let case = (vec![CASE], u32::from(payload.is_some()));
    under(PAYLOAD, payload.unwrap_or_default()).into_iter().chain([case]).collect()
}

struct Machine<'f, 'a> {
    f: &'f Function<'a>,
    random: Rng,
    values: HashMap<Value, Leaves>,
    addresses: HashMap<Value, Path>,
    memory: Leaves,
    trace: Vec<String>,
}

pub fn run(f: &Function<'_>, seed: u64) -> Vec<String> {
    let outputs = f.arguments(f.entry()).iter().enumerate().map(|(index, &output)| (output, vec![index]));
    let mut machine = Machine {
        f,
        random: Rng::with_seed(seed),
        values: HashMap::new(),
        addresses: outputs.collect(),
        memory: Leaves::new(),
        trace: Vec::new(),
    };
    let mut next = Some(f.entry());
    while let Some(block) = next {
        f.insts(block).filter(|&inst| !f.is_terminator(inst)).for_each(|inst| machine.step(inst));
        next = machine.leave(block);
    }
    machine.trace
}

impl Machine<'_, '_> {
    fn make(&mut self, ty: Ty) -> Leaves {
        match self.f.types().shape(ty) {
            Shape::Tuple(parts) => {
                parts.iter().enumerate().flat_map(|(index, part)| under(index, self.make(part.ty))).collect()
            }
            Shape::Named { arguments: &[payload], .. } => optional(self.random.bool().then(|| self.make(payload))),
            _ => Leaves::from([(vec![], self.random.u32(..))]),
        }
    }

    fn read(&self, value: Value) -> Leaves {
        self.addresses.get(&value).map_or_else(|| self.values[&value].clone(), |path| part(&self.memory, path))
    }

    fn take(&mut self, value: Value) -> Leaves {
        let leaves = self.read(value);
        if let Some(prefix) = self.addresses.get(&value) {
            self.memory.retain(|path, _| !path.starts_with(prefix));
        }
        leaves
    }

    fn write(&mut self, value: Value, leaves: Leaves) {
        let Some(prefix) = self.addresses.get(&value) else { return drop(self.values.insert(value, leaves)) };
        for (path, leaf) in leaves {
            let old = self.memory.insert([&prefix[..], &path].concat(), leaf);
            assert_eq!(old, None, "@{} overwrites a value", self.f.name());
        }
    }

    fn project(&mut self, inst: Inst, step: usize) {
        let path = [&self.addresses[&self.f.operand(inst, 0)][..], &[step]].concat();
        self.addresses.insert(self.f.result(inst), path);
    }

    fn note(&mut self, event: &str, leaves: &Leaves) {
        self.trace.push(format!("{event} {leaves:?}"));
    }

    /// Makes output number `index` of `call`, which goes to `value` if the call has no address for it.
    fn make_output(&mut self, call: Inst, index: usize, value: Option<Value>) {
        let (f, call) = (self.f, self.f.call(call).unwrap());
        let made = self.make(f.substituted(call, call.signature.indirect_outputs().nth(index).unwrap().ty));
        self.note("make", &made);
        self.write(f.operands(call.inst).nth(index + 1).or(value).unwrap(), made);
    }

    fn step(&mut self, inst: Inst) {
        let f = self.f;
        let operand = |index| f.operand(inst, index);
        match f.opcode(inst) {
            Opcode::Apply if f.call(inst).unwrap().signature.results.is_empty() => {
                self.note("look", &self.read(operand(1)))
            }
            Opcode::Apply => self.make_output(inst, 0, Some(f.result(inst))),
            Opcode::DestroyValue | Opcode::DestroyAddr => {
                let destroyed = self.take(operand(0));
                self.note("destroy", &destroyed);
            }
            Opcode::CopyValue => self.write(f.result(inst), self.read(operand(0))),
            Opcode::CopyAddr => {
                let leaves = if f.has_attr(inst, Attrs::TAKE) { self.take(operand(0)) } else { self.read(operand(0)) };
                self.write(operand(1), leaves);
            }
            Opcode::Tuple => {
                let leaves = f.operands(inst).enumerate().flat_map(|(index, element)| under(index, self.read(element)));
                self.write(f.result(inst), leaves.collect());
            }
            Opcode::DestructureTuple => {
                let whole = self.read(operand(0));
                f.results(inst).enumerate().for_each(|(index, element)| self.write(element, part(&whole, &[index])));
            }
            Opcode::Enum => {
                self.write(f.result(inst), optional(f.operands(inst).next().map(|payload| self.read(payload))))
            }
            Opcode::InjectEnumAddr => {
                self.write(operand(0), optional((f.member_name(inst) == Some("some")).then(Leaves::new)))
            }
            Opcode::TupleElementAddr => self.project(inst, f.element_index(inst).unwrap()),
            Opcode::InitEnumDataAddr | Opcode::UncheckedTakeEnumDataAddr => self.project(inst, PAYLOAD),
            Opcode::AllocStack => {
                let unused = vec![self.addresses.len()];
                self.addresses.entry(f.result(inst)).or_insert(unused);
            }
            Opcode::DeallocStack => assert_eq!(self.read(operand(0)), Leaves::new(), "@{} leaks", f.name()),
            other => panic!("cannot run `{}`", other.name()),
        }
    }

    /// Runs the terminator of `block`, and returns where it goes.
    fn leave(&mut self, block: Block) -> Option<Block> {
        let (f, inst) = (self.f, self.f.terminator(block));
        let result = |edge: usize| f.arguments(f.successors(block)[edge]).first().copied();
        let edge = match f.opcode(inst) {
            Opcode::Br => {
                let passed: Vec<_> = f.operands(inst).map(|value| self.read(value)).collect();
                self.values.extend(f.arguments(f.successors(block)[0]).iter().copied().zip(passed));
                0
            }
            Opcode::CondBr => self.random.usize(..2),
            Opcode::TryApply => {
                let edge = self.random.usize(..2);
                self.make_output(inst, edge, result(edge));
                edge
            }
            Opcode::SwitchEnum | Opcode::SwitchEnumAddr => {
                let (whole, address) = (self.read(f.operand(inst, 0)), self.addresses.get(&f.operand(inst, 0)));
                address.map(|path| self.memory.remove(&[&path[..], &[CASE]].concat()));
                self.values.extend(result(0).map(|payload| (payload, part(&whole, &[PAYLOAD]))));
                usize::from(whole[&vec![CASE]] == 0)
            }
            _ => {
                let returned = match f.signature().results.len() {
                    _ if !f.arguments(f.entry()).is_empty() => self.memory.clone(),
                    1 => under(0, self.read(f.operand(inst, 0))),
                    _ => self.read(f.operand(inst, 0)),
                };
                self.note("return", &returned);
                return None;
            }
        };
        Some(f.successors(block)[edge])
    }
}
