//! Runs `@subject` with real reference counts, with or without ownership, and records what the
//! functions that have no body can observe.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use silmill::ir::{Attrs, Block, Function, Inst, Opcode, Value};
use silmill::syntax::Module;
use silmill::types::Convention;

use super::heap::{Address, Data, Heap, Outcome, Stop, fault};

/// Ends infinite loops.
const MAX_EVENTS: usize = 80;

/// A call of a function that has no body, or the subject's return.
pub struct Event {
    pub call: String,
    pub live_objects: BTreeSet<usize>,
    /// The objects that a lexical lifetime holds, whose deinits may not come before this event.
    pub lexical_objects: BTreeSet<usize>,
}

/// Runs the module once for each seed, which decides the branches.
pub fn run(text: &str, seeds: std::ops::Range<u64>) -> Result<Vec<Vec<Event>>, String> {
    let module = Module::new(text);
    module.read(|reader| {
        let functions = module.definitions().map(|id| reader.parse(id).unwrap()).map(|f| (f.name(), f)).collect();
        let run_one = |seed| {
            let (heap, events, lexical, shared) = Default::default();
            let mut machine =
                Machine { functions: &functions, random: Rng::with_seed(seed), heap, events, lexical, shared };
            match machine.run_subject() {
                Ok(()) | Err(Stop::Halt) => Ok(machine.events),
                Err(Stop::Fault(message)) => Err(message),
            }
        };
        seeds.map(run_one).collect()
    })
}

struct Machine<'m, 'a> {
    functions: &'m HashMap<&'a str, Function<'a>>,
    random: Rng,
    heap: Heap,
    events: Vec<Event>,
    /// The subject's lexical values and slots whose lifetimes are open.
    lexical: HashMap<Value, Data>,
    /// The addresses of the global and of the holder's variable.
    shared: Vec<Data>,
}

enum Step {
    Results(Vec<Data>),
    Jump(Block, Vec<Data>),
    Return(Data),
}

const VOID: Data = Data::Fields(Vec::new());

impl<'a> Machine<'_, 'a> {
    fn run_subject(&mut self) -> Outcome<()> {
        let [owned, guaranteed, taken, inout, lent, variable, constant, global] = [(); 8].map(|()| self.heap.object());
        let [taken, inout, lent, global] = [taken, inout, lent, global].map(|object| self.heap.slot(object));
        let holder = self.heap.allocate(Data::Fields(vec![variable, constant]));
        self.shared = vec![global.clone(), Data::Address(Address(holder, vec![0]))];
        let holder = Data::Reference(holder);
        let result =
            self.call("subject", vec![owned, guaranteed.clone(), taken, inout.clone(), lent.clone(), holder.clone()])?;
        self.lexical.clear();
        self.record("return", &[result.clone(), inout.clone(), global.clone(), self.shared[1].clone()])?;
        [result, guaranteed, holder].iter().try_for_each(|data| self.release(data))?;
        [inout, lent, global].iter().try_for_each(|address| self.destroy(address))?;
        let leaked = self.heap.live_objects();
        if leaked.is_empty() { Ok(()) } else { fault(format!("objects {leaked:?} leak")) }
    }

    fn record(&mut self, callee: &str, arguments: &[Data]) -> Outcome<()> {
        let call = format!("{callee}{}", self.heap.describe(&Data::Fields(arguments.to_vec()))?);
        let mut lexical_objects = BTreeSet::new();
        self.lexical.values().for_each(|data| self.heap.add_held(data, &mut lexical_objects));
        self.events.push(Event { call, live_objects: self.heap.live_objects(), lexical_objects });
        if self.events.len() < MAX_EVENTS { Ok(()) } else { Err(Stop::Halt) }
    }

    fn release(&mut self, data: &Data) -> Outcome<()> {
        match data {
            Data::Reference(index) => {
                let cell = self.heap.cell(*index)?;
                cell.references -= 1;
                let contents = if cell.references == 0 { std::mem::take(&mut cell.contents) } else { VOID };
                contents.parts().iter().try_for_each(|part| self.release(part))?;
                if let Data::Reference(_) = contents { self.release(&contents) } else { Ok(()) }
            }
            Data::Unique(_) => self.call("unique_deinit", vec![data.clone()]).map(drop),
            Data::Fields(fields) => fields.iter().try_for_each(|field| self.release(field)),
            _ => Ok(()),
        }
    }

    /// Trivial fields need not be initialized.
    fn destroy(&mut self, address: &Data) -> Outcome<()> {
        let contents = std::mem::take(self.heap.at(address)?);
        self.release(&contents)
    }

    fn assign(&mut self, address: &Data, data: Data) -> Outcome<()> {
        let old = std::mem::replace(self.heap.at(address)?, data);
        self.release(&old)
    }

    fn replace(&mut self, address: &Data) -> Outcome<()> {
        let object = self.heap.object();
        self.assign(address, object)
    }

    /// Plays a function that has no body. `try_make_in_place` returns whether it failed.
    fn call_external(&mut self, callee: &str, arguments: &[Data]) -> Outcome<Data> {
        self.record(callee, if callee.ends_with("make_in_place") { &[] } else { arguments })?;
        match callee {
            "choose" => return Ok(Data::Integer((self.random.u8(..5) < 2).into())),
            "make" => return Ok(self.heap.object()),
            "try_make_in_place" if self.random.bool() => return Ok(Data::Integer(1)),
            "make_in_place" | "try_make_in_place" => *self.heap.at(&arguments[0])? = self.heap.object(),
            "make_holder" => {
                let fields = Data::Fields(vec![self.heap.object(), self.heap.object()]);
                return Ok(Data::Reference(self.heap.allocate(fields)));
            }
            "lend" => {
                let (value, variable) = (self.heap.object(), self.heap.object());
                return Ok(Data::Fields(vec![value, self.heap.slot(variable)]));
            }
            "end_lending" => {
                self.release(&arguments[0])?;
                self.destroy(&arguments[1])?;
            }
            "run_closure" => _ = self.apply(arguments)?,
            "inspect" | "inspect_memory" => {}
            "consume" => self.release(&arguments[0])?,
            "consume_memory" => self.destroy(&arguments[0])?,
            "replace" => self.replace(&arguments[0])?,
            "replace_shared" => self.shared.clone().iter().try_for_each(|address| self.replace(address))?,
            "inspect_and_consume" => {
                self.release(&arguments[1])?;
                self.heap.describe(&arguments[0])?;
            }
            "replace_then_inspect" => {
                let before = self.heap.describe(&arguments[1])?;
                self.replace(&arguments[0])?;
                if self.heap.describe(&arguments[1])? != before {
                    return fault("an @in_guaranteed argument aliases an @inout one");
                }
            }
            _ => return fault(format!("@{callee} is not defined")),
        }
        Ok(VOID)
    }

    fn call(&mut self, callee: &str, arguments: Vec<Data>) -> Outcome<Data> {
        let Some(f) = self.functions.get(callee) else { return self.call_external(callee, &arguments) };
        // A deinit is no barrier to other lifetimes.
        let lexical = (callee == "unique_deinit").then(|| std::mem::take(&mut self.lexical));
        let result = self.run_body(f, arguments);
        self.lexical.extend(lexical.into_iter().flatten());
        result
    }

    fn run_body(&mut self, f: &Function<'a>, mut arguments: Vec<Data>) -> Outcome<Data> {
        let callee = f.name();
        let (mut values, mut block, is_subject) = (HashMap::new(), f.entry(), callee == "subject");
        if is_subject {
            let consumed = f.arguments(block).iter().copied().zip(arguments.clone());
            self.lexical
                .extend(consumed.filter(|&(it, _)| f.own_parameter(it).unwrap().convention == Convention::Owned));
        }
        loop {
            values.extend(f.arguments(block).iter().copied().zip(std::mem::take(&mut arguments)));
            for inst in f.insts(block) {
                let operands: Vec<Data> =
                    f.operands(inst).map(|it| values.get(&it).cloned().unwrap_or_default()).collect();
                for operand in f.operand_uses(inst).filter(|&it| is_subject && f.operand_ownership(it).ends_lifetime())
                {
                    self.lexical.remove(&f.used_value(operand));
                }
                let step = self.execute(f, inst, &operands).map_err(|stop| match stop {
                    Stop::Fault(message) => Stop::Fault(format!("{message}, at `{}` in @{callee}", f.body_text(inst))),
                    halt => halt,
                });
                match step? {
                    Step::Results(results) => values.extend(f.results(inst).zip(results)),
                    Step::Jump(target, passed) => (block, arguments) = (target, passed),
                    Step::Return(result) => return Ok(result),
                }
                if is_subject && f.has_attr(inst, Attrs::LEXICAL) {
                    self.lexical.insert(f.result(inst), values[&f.result(inst)].clone());
                }
            }
        }
    }

    fn apply(&mut self, operands: &[Data]) -> Outcome<Data> {
        let callee = match &operands[0] {
            Data::Reference(context) => self.heap.cell(*context)?.contents.clone(),
            function => function.clone(),
        };
        let Data::Function(name, captures) = callee else { return fault("the callee is not a function") };
        self.call(&name, [&operands[1..], &captures].concat())
    }

    fn execute(&mut self, f: &Function<'a>, inst: Inst, operands: &[Data]) -> Outcome<Step> {
        use Opcode::*;
        let has = |attrs| f.has_attr(inst, attrs);
        // Fields are named `f0`, `f1` and so on.
        let field =
            || f.member_name(inst).map_or_else(|| f.element_index(inst), |name| name[1..].parse().ok()).unwrap();
        let successor = |index: usize| f.successors(f.block_of(inst))[index];
        let first = operands.first().unwrap_or(&Data::Uninitialized);
        let result = match f.opcode(inst) {
            IntegerLiteral => Data::Integer(f.body_text(inst).rsplit(' ').next().unwrap().parse().unwrap()),
            FunctionRef => Data::Function(f.symbol(inst).unwrap().to_owned(), Vec::new()),
            GlobalAddr => self.shared[0].clone(),
            Struct if f.body_text(inst).contains("$Unique") => Data::Unique(operands.to_vec()),
            Struct | Tuple | Enum => Data::Fields(operands.to_vec()),
            StructExtract | TupleExtract => first.part(field())?,
            UncheckedEnumData => first.part(0)?,
            DestructureStruct | DestructureTuple => return Ok(Step::Results(first.parts().to_vec())),
            DropDeinit => Data::Fields(first.parts().to_vec()),
            BeginBorrow | Borrowed | MoveValue | BeginAccess | MarkDependence | ThinToThickFunction => first.clone(),
            CopyValue | StrongRetain | RetainValue => self.heap.retain(first)?,
            DestroyValue | DeallocBox if has(Attrs::DEAD_END) => VOID,
            DestroyValue | StrongRelease | ReleaseValue => self.release(first).map(|()| VOID)?,
            DebugValue | EndBorrow | EndAccess | EndLifetime | ExtendLifetime => VOID,
            AllocStack => self.heap.slot(Data::Uninitialized),
            AllocBox => Data::Reference(self.heap.allocate(Data::Uninitialized)),
            ProjectBox | RefElementAddr => {
                let &Data::Reference(cell) = first else { return fault("not a reference") };
                Data::Address(Address(cell, Vec::from_iter((f.opcode(inst) == RefElementAddr).then(field))))
            }
            StructElementAddr | TupleElementAddr => first.project(field())?,
            InitEnumDataAddr | UncheckedTakeEnumDataAddr => first.project(0)?,
            Load if has(Attrs::TAKE) => self.heap.take(first)?,
            Load if has(Attrs::COPY) => self.heap.read(first).and_then(|data| self.heap.retain(&data))?,
            Load | LoadBorrow => self.heap.read(first)?,
            Apply => self.apply(operands)?,
            BeginApply => {
                let token = self.apply(operands)?;
                return Ok(Step::Results([token.parts(), std::slice::from_ref(&token)].concat()));
            }
            EndApply | AbortApply => self.call("end_lending", first.parts().to_vec())?,
            PartialApply => {
                let Data::Function(name, _) = first else { return fault("the callee is not a function") };
                let closure = Data::Function(name.clone(), operands[1..].to_vec());
                if has(Attrs::ON_STACK) { closure } else { Data::Reference(self.heap.allocate(closure)) }
            }
            TryApply => return Ok(Step::Jump(successor((self.apply(operands)? != VOID).into()), vec![VOID])),
            Br => return Ok(Step::Jump(successor(0), operands.to_vec())),
            CondBr => return Ok(Step::Jump(successor((*first == Data::Integer(0)).into()), Vec::new())),
            SwitchEnum | SwitchEnumAddr => {
                let switched = if f.opcode(inst) == SwitchEnum { first.clone() } else { self.heap.read(first)? };
                let case = if switched.parts().is_empty() { "none" } else { "some" };
                let (_, target) = f.switch_cases(inst).find(|(name, _)| name.is_none_or(|name| name == case)).unwrap();
                return Ok(Step::Jump(target, switched.parts().to_vec()));
            }
            Return => return Ok(Step::Return(first.clone())),
            Unreachable => return Err(Stop::Halt),
            _ => self.write(f, inst, operands)?,
        };
        Ok(Step::Results(vec![result]))
    }

    /// Runs an instruction that writes memory, and returns the address that it wrote.
    fn write(&mut self, f: &Function<'a>, inst: Inst, operands: &[Data]) -> Outcome<Data> {
        let has = |attrs| f.has_attr(inst, attrs);
        match (f.opcode(inst), operands) {
            (Opcode::Store, [data, target]) if has(Attrs::ASSIGN) => self.assign(target, data.clone())?,
            (Opcode::Store | Opcode::StoreBorrow, [data, target]) => *self.heap.at(target)? = data.clone(),
            (Opcode::CopyAddr, [source, target]) => {
                let data = match has(Attrs::TAKE) {
                    true => self.heap.take(source)?,
                    false => self.heap.read(source).and_then(|data| self.heap.retain(&data))?,
                };
                if has(Attrs::INIT) { *self.heap.at(target)? = data } else { self.assign(target, data)? }
            }
            (Opcode::InjectEnumAddr, [target]) if f.member_name(inst) == Some("none") => *self.heap.at(target)? = VOID,
            (Opcode::InjectEnumAddr, [target]) => _ = self.heap.read(target)?,
            (Opcode::DestroyAddr, [target]) => self.destroy(target)?,
            (Opcode::DeallocStack, [Data::Address(Address(cell, _))]) => self.heap.cell(*cell)?.references = 0,
            (Opcode::DeallocStack, [Data::Function(..)]) => {}
            _ => return fault("the interpreter does not know this instruction"),
        }
        Ok(operands[operands.len() - 1].clone())
    }
}
