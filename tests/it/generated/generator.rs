//! Writes a random valid OSSA function, `@subject`, after the declarations of `prelude.sil`.
//!
//! Statements nest, and each leaves what it found valid: a place stays initialized, and a value
//! that an enclosing statement relies on is pinned.

use fastrand::Rng;

const PRELUDE: &str = include_str!("prelude.sil");

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Object,
    Optional,
    Pair,
    Tuple,
}

impl std::fmt::Display for Type {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(["Object", "Optional<Object>", "Pair", "(Object, Object)"][*self as usize])
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Name(usize);

impl std::fmt::Display for Name {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "%{}", self.0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Value {
    pub name: Name,
    pub ty: Type,
}

/// Initialized memory.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: Name,
    pub ty: Type,
    pub root: Name,
    /// Calls may write it, so it is accessed dynamically and never borrowed.
    pub is_shared: bool,
}

pub struct Generator {
    pub random: Rng,
    text: String,
    names: usize,
    /// How many more statements may be written.
    pub fuel: usize,
    /// Owned values that the current statement may consume.
    pub owned: Vec<Value>,
    /// Owned or guaranteed values that it may only use.
    pub pinned: Vec<Value>,
    pub places: Vec<Place>,
    /// The roots of places that may only be read.
    pub frozen: Vec<Name>,
}

macro_rules! emit {
    ($generator:expr, $($format:tt)*) => {{ let line = format!($($format)*); $generator.line(&line) }};
}
macro_rules! define {
    ($generator:expr, $($format:tt)*) => {{ let line = format!($($format)*); $generator.define(&line) }};
}
pub(super) use {define, emit};

/// A module whose `@subject` has about `size` statements.
pub fn module(random: Rng, size: usize) -> String {
    let (owned, pinned, places, frozen) = Default::default();
    let mut generator =
        Generator { random, text: PRELUDE.to_owned(), names: 6, fuel: size, owned, pinned, places, frozen };
    generator.subject();
    generator.text
}

impl Generator {
    fn subject(&mut self) {
        self.text += "sil [ossa] @subject : $@convention(thin) (@owned Object, @guaranteed Object, @in Object, \
            @inout Object, @in_guaranteed Object, @guaranteed Holder) -> @owned Object {\n\
            bb0(%0 : @owned $Object, %1 : @guaranteed $Object, %2 : $*Object, %3 : $*Object, %4 : $*Object, \
            %5 : @guaranteed $Holder):\n";
        self.owned.push(Value { name: Name(0), ty: Type::Object });
        self.pinned.push(Value { name: Name(1), ty: Type::Object });
        let constant = self.define("ref_element_addr %5, #Holder.f1");
        let shared = [self.define("ref_element_addr %5, #Holder.f0"), self.define("global_addr @global : $*Object")];
        for address in [Name(2), Name(3), Name(4), constant].into_iter().chain(shared) {
            self.places.push(Place { address, ty: Type::Object, root: address, is_shared: shared.contains(&address) });
        }
        self.frozen = vec![Name(4), constant];
        while self.fuel > 0 {
            self.statement();
        }
        let result = self.take(Type::Object);
        self.places.remove(0);
        self.vacate(Name(2), Type::Object);
        self.consume_all();
        emit!(self, "return {result}\n}}");
    }

    pub fn line(&mut self, text: &str) {
        self.text.extend(["  ", text, "\n"].into_iter().skip(usize::from(text.starts_with("bb"))));
    }

    pub fn name(&mut self) -> Name {
        self.names += 1;
        Name(self.names - 1)
    }

    pub fn label(&mut self) -> String {
        format!("bb{}", self.name().0)
    }

    pub fn define(&mut self, instruction: &str) -> Name {
        let name = self.name();
        emit!(self, "{name} = {instruction}");
        name
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    pub fn lexical(&mut self) -> &'static str {
        if self.one_in(3) { "[lexical] " } else { "" }
    }

    pub fn any_type(&mut self) -> Type {
        use Type::{Object, Optional, Pair, Tuple};
        self.random.choice([Object, Object, Object, Optional, Pair, Tuple]).unwrap()
    }

    /// A reference to a function of the prelude, and its type.
    pub fn function(&mut self, callee: &str) -> (Name, &'static str) {
        let (_, rest) = PRELUDE.split_once(&format!("@{callee} : ")).unwrap();
        let ty = rest.lines().next().unwrap().trim_end_matches(" {");
        (define!(self, "function_ref @{callee} : {ty}"), ty)
    }

    pub fn call(&mut self, callee: &str, generic: Option<Type>, arguments: &[Name]) -> Name {
        let (function, ty) = self.function(callee);
        let generic = generic.map_or(String::new(), |ty| format!("<{ty}>"));
        let arguments: Vec<_> = arguments.iter().map(Name::to_string).collect();
        define!(self, "apply {function}{generic}({}) : {ty}", arguments.join(", "))
    }

    /// One of `items`, more often a late one, so that new values and places get used.
    fn pick<T>(&mut self, mut items: Vec<T>) -> Option<T> {
        let count = Some(items.len()).filter(|&count| count > 0)?;
        let index = if self.one_in(2) { count - 1 } else { self.random.usize(..count) };
        Some(items.swap_remove(index))
    }

    /// A live value, which the caller may use and not consume.
    pub fn usable(&mut self, ty: Option<Type>) -> Option<Value> {
        let live = self.pinned.iter().chain(&self.owned).filter(|value| ty.is_none_or(|ty| ty == value.ty));
        self.pick(live.copied().collect())
    }

    /// A place that passes `test`, or a field of one.
    pub fn place(&mut self, ty: Option<Type>, test: impl Fn(&Self, Place) -> bool) -> Option<Place> {
        let wanted = ty.unwrap_or_else(|| self.any_type());
        let holds = |outer| {
            outer == wanted
                || matches!((outer, wanted), (Type::Pair, Type::Optional) | (Type::Pair | Type::Tuple, Type::Object))
        };
        let candidates = self.places.iter().copied().filter(|&place| holds(place.ty) && test(self, place)).collect();
        let place = self.pick(candidates)?;
        let address = match place.ty {
            ty if ty == wanted => place.address,
            Type::Tuple => define!(self, "tuple_element_addr {}, {}", place.address, self.random.usize(..2)),
            _ => define!(self, "struct_element_addr {}, #Pair.f{}", place.address, wanted as usize),
        };
        Some(Place { address, ty: wanted, ..place })
    }

    pub fn writable_place(&mut self, ty: Type) -> Option<Place> {
        self.place(Some(ty), |generator, place| !generator.frozen.contains(&place.root))
    }

    /// Runs `work` on the address of `place`, inside an access if it needs one and sometimes if not.
    pub fn access<R>(&mut self, kind: &str, place: Place, work: impl FnOnce(&mut Self, Name) -> R) -> R {
        if !place.is_shared && !self.one_in(3) {
            return work(self, place.address);
        }
        let enforcement = if place.is_shared { "dynamic" } else { "static" };
        let access = define!(self, "begin_access [{kind}] [{enforcement}] {}", place.address);
        let result = work(self, access);
        emit!(self, "end_access {access}");
        result
    }

    /// An owned value for the caller to consume: one that is there already, or a new one.
    pub fn take(&mut self, ty: Type) -> Name {
        match self.owned.iter().rposition(|value| value.ty == ty) {
            Some(index) if self.one_in(2) => self.owned.remove(index).name,
            _ => self.produce(ty),
        }
    }

    pub fn produce(&mut self, ty: Type) -> Name {
        let choice = self.random.u8(..8);
        if choice < 3
            && let Some(source) = self.usable(Some(ty))
        {
            return define!(self, "copy_value {}", source.name);
        }
        if choice < 6
            && let Some(place) = self.place(Some(ty), |_, _| true)
        {
            return self.access("read", place, |generator, address| match ty {
                Type::Object if choice == 5 => generator.call("identity", None, &[address]),
                _ => define!(generator, "load [copy] {address}"),
            });
        }
        match ty {
            Type::Object => self.call("make", None, &[]),
            Type::Optional if self.one_in(3) => {
                let none = self.define("enum $Optional<Object>, #Optional.none!enumelt");
                define!(self, "copy_value {none}")
            }
            Type::Optional => {
                define!(self, "enum $Optional<Object>, #Optional.some!enumelt, {}", self.take(Type::Object))
            }
            Type::Pair => {
                let number = define!(self, "integer_literal $Builtin.Int64, {}", self.random.u8(..));
                define!(self, "struct $Pair ({}, {}, {number})", self.take(Type::Object), self.take(Type::Optional))
            }
            Type::Tuple => define!(self, "tuple ({}, {})", self.take(Type::Object), self.take(Type::Object)),
        }
    }

    pub fn consume_all(&mut self) {
        while !self.owned.is_empty() {
            self.consume_one();
        }
    }

    /// Consumes an owned value, which may leave its parts owned.
    pub fn consume_one(&mut self) {
        let index = self.random.usize(..self.owned.len());
        let Value { name, ty } = self.owned.remove(index);
        let choice = self.random.u8(..8);
        if choice == 0
            && let Some(place) = self.writable_place(ty)
        {
            return self
                .access("modify", place, |generator, address| emit!(generator, "store {name} to [assign] {address}"));
        }
        match (choice, ty) {
            (1, Type::Object) => _ = self.call("consume", None, &[name]),
            (2, Type::Object) => {
                let other = self.usable(Some(Type::Object)).unwrap().name;
                self.call("inspect_and_consume", None, &[other, name]);
            }
            (1 | 2, Type::Pair) => {
                let parts = [Type::Object, Type::Optional].map(|ty| Value { name: self.name(), ty });
                emit!(self, "({}, {}, {}) = destructure_struct {name}", parts[0].name, parts[1].name, self.name());
                self.owned.extend(parts);
            }
            (1 | 2, Type::Tuple) => {
                let parts = [Type::Object; 2].map(|ty| Value { name: self.name(), ty });
                emit!(self, "({}, {}) = destructure_tuple {name}", parts[0].name, parts[1].name);
                self.owned.extend(parts);
            }
            (4, Type::Pair) => {
                let name = self.call("take_first", None, &[name]);
                self.owned.push(Value { name, ty: Type::Object });
            }
            (4, Type::Tuple) => _ = self.call("consume_first", None, &[name]),
            (3, _) => {
                let name = define!(self, "move_value {}{name}", self.lexical());
                self.owned.push(Value { name, ty });
            }
            _ => emit!(self, "destroy_value {name}"),
        }
    }

    pub fn initialize(&mut self, address: Name, ty: Type) {
        let choice = self.random.u8(..8);
        if choice < 4
            && let Some(source) = self.place(Some(ty), |_, _| true)
        {
            return self.access("read", source, |generator, source| {
                emit!(generator, "copy_addr {source} to [init] {address}")
            });
        }
        match (choice, ty) {
            (4, Type::Object) => _ = self.call("make_in_place", None, &[address]),
            (..6, Type::Tuple) => {
                for index in 0..2 {
                    let element = define!(self, "tuple_element_addr {address}, {index}");
                    self.initialize(element, Type::Object);
                }
            }
            (..3, Type::Optional) => {
                let payload = define!(self, "init_enum_data_addr {address}, #Optional.some!enumelt");
                self.initialize(payload, Type::Object);
                emit!(self, "inject_enum_addr {address}, #Optional.some!enumelt");
            }
            (4, Type::Optional) => emit!(self, "inject_enum_addr {address}, #Optional.none!enumelt"),
            _ => emit!(self, "store {} to [init] {address}", self.take(ty)),
        }
    }

    /// Leaves the memory at `address`, which is not among the places, uninitialized.
    pub fn vacate(&mut self, address: Name, ty: Type) {
        let choice = self.random.u8(..8);
        if choice == 0
            && let Some(target) = self.writable_place(ty)
        {
            return self.access("modify", target, |generator, target| {
                emit!(generator, "copy_addr [take] {address} to {target}")
            });
        }
        match (choice, ty) {
            (1, _) => _ = self.call("consume_memory", Some(ty), &[address]),
            (2, _) => {
                let name = define!(self, "load [take] {address}");
                self.owned.push(Value { name, ty });
            }
            (3, Type::Tuple) => {
                for index in 0..2 {
                    let element = define!(self, "tuple_element_addr {address}, {index}");
                    self.vacate(element, Type::Object);
                }
            }
            (4, _) => {
                let other = self.usable(Some(Type::Object)).unwrap().name;
                self.call("inspect_and_discard", Some(ty), &[other, address]);
            }
            _ => emit!(self, "destroy_addr {address}"),
        }
    }
}
