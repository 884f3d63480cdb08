//! The statements that the generator writes.

use super::generator::{Generator, Name, Place, Type, Value, define, emit};

impl Generator {
    pub fn statement(&mut self) {
        self.fuel = self.fuel.saturating_sub(1);
        match self.random.u8(..30) {
            0..4 => {
                let ty = self.any_type();
                let name = self.produce(ty);
                self.owned.push(Value { name, ty });
            }
            4..7 if !self.owned.is_empty() => self.consume_one(),
            4..9 => self.use_value(),
            9 | 10 => _ = self.read_place(),
            11 if self.one_in(2) => _ = self.move_into_place(),
            11 | 12 => _ = self.write_place(),
            13 => _ = self.call("replace_shared", None, &[]),
            14 | 15 => self.borrow(),
            16 => _ = self.borrow_memory(),
            17..20 => self.stack_slot(),
            20 => self.heap_box(),
            21 if self.one_in(2) => self.unique_value(),
            21 => _ = self.on_stack_closure(),
            22 | 23 => self.branch(),
            24 => self.repeat(),
            25..28 => self.lending_statement(),
            28 => _ = self.write_number(),
            _ => self.dead_end(),
        }
    }

    pub fn statements(&mut self) {
        for _ in 0..self.random.usize(1..4) {
            if self.fuel > 0 {
                self.statement();
            }
        }
    }

    fn use_value(&mut self) {
        let Value { name, ty } = self.usable(None).unwrap();
        match (self.random.u8(..6), ty) {
            (0, _) => emit!(self, "debug_value {name}, let, name \"value\""),
            (1, Type::Object) => _ = self.call("ignore", None, &[name]),
            (2.., Type::Object) => _ = self.call("inspect", None, &[name]),
            _ => {
                let slot = define!(self, "alloc_stack ${ty}");
                let borrow = define!(self, "store_borrow {name} to {slot}");
                self.call("inspect_memory", Some(ty), &[borrow]);
                emit!(self, "end_borrow {borrow}");
                emit!(self, "dealloc_stack {slot}");
            }
        }
    }

    fn read_place(&mut self) -> Option<Name> {
        let place = self.place(None, |_, _| true)?;
        Some(
            self.access("read", place, |generator, address| {
                generator.call("inspect_memory", Some(place.ty), &[address])
            }),
        )
    }

    fn write_place(&mut self) -> Option<()> {
        let ty = self.any_type();
        let target = self.writable_place(ty)?;
        let source = self.place(Some(ty), |_, place| place.root != target.root && !place.is_shared);
        self.access("modify", target, |generator, address| match (generator.random.u8(..4), ty, source) {
            (0, Type::Object, Some(source)) => {
                _ = generator.call("replace_then_inspect", Some(ty), &[address, source.address])
            }
            (1, Type::Object, _) => _ = generator.call("replace", None, &[address]),
            (2, _, Some(source)) => emit!(generator, "copy_addr {} to {address}", source.address),
            _ => {
                let places = generator.places.clone();
                generator.places.retain(|place| place.root != target.root);
                generator.vacate(address, ty);
                generator.initialize(address, ty);
                generator.places = places;
            }
        });
        Some(())
    }

    /// Fills a temporary before the access, since a destroy inside one ignores barriers.
    fn move_into_place(&mut self) -> Option<()> {
        let ty = self.any_type();
        let (target, slot) = (self.writable_place(ty)?, define!(self, "alloc_stack ${ty}"));
        self.initialize(slot, ty);
        self.access("modify", target, |generator, address| emit!(generator, "copy_addr [take] {slot} to {address}"));
        emit!(self, "dealloc_stack {slot}");
        Some(())
    }

    /// Stores a literal, or the number of another pair.
    fn write_number(&mut self) -> Option<()> {
        let (target, source) = (self.writable_place(Type::Pair)?, self.place(Some(Type::Pair), |_, _| true)?);
        let [target, source] =
            [target, source].map(|pair| define!(self, "struct_element_addr {}, #Pair.f2", pair.address));
        for _ in 0..2 {
            let number = match self.one_in(2) {
                true => define!(self, "load [trivial] {source}"),
                false => define!(self, "integer_literal $Builtin.Int64, {}", self.random.u8(..)),
            };
            emit!(self, "store {number} to [trivial] {target}");
            self.statements();
        }
        Some(())
    }

    /// Runs `work` while `value` cannot be consumed.
    pub fn pin(&mut self, value: Value, work: impl FnOnce(&mut Self)) {
        let was_owned = self.owned.contains(&value);
        self.owned.retain(|&other| other != value);
        self.pinned.push(value);
        work(self);
        self.pinned.pop();
        self.owned.extend(was_owned.then_some(value));
    }

    /// Runs `work` while nothing can write the root of `place`.
    pub fn freeze(&mut self, place: Place, work: impl FnOnce(&mut Self)) {
        self.frozen.push(place.root);
        work(self);
        self.frozen.pop();
    }

    fn borrow(&mut self) {
        let outer = self.usable(None).unwrap();
        let name = define!(self, "begin_borrow {}{}", self.lexical(), outer.name);
        self.pin(outer, |generator| generator.borrow_scope(Value { name, ty: outer.ty }));
    }

    fn borrow_memory(&mut self) -> Option<()> {
        let place = self.place(None, |_, place| !place.is_shared)?;
        self.freeze(place, |generator| {
            generator.access("read", place, |generator, address| {
                let name = define!(generator, "load_borrow {address}");
                generator.borrow_scope(Value { name, ty: place.ty });
            });
        });
        Some(())
    }

    /// Uses `borrow` or a part of it, and ends it.
    pub fn borrow_scope(&mut self, borrow: Value) {
        let part = match borrow.ty {
            Type::Pair => Value { name: define!(self, "struct_extract {}, #Pair.f0", borrow.name), ty: Type::Object },
            Type::Tuple => Value { name: define!(self, "tuple_extract {}, 1", borrow.name), ty: Type::Object },
            _ => borrow,
        };
        self.pin(borrow, |generator| generator.pin(part, Self::statements));
        emit!(self, "end_borrow {}", borrow.name);
    }

    pub fn with_place(&mut self, address: Name, ty: Type, work: impl FnOnce(&mut Self)) {
        let place = Place { address, ty, root: address, is_shared: false };
        self.places.push(place);
        if self.one_in(2) {
            self.freeze(place, work)
        } else {
            work(self)
        }
        self.places.pop();
    }

    fn stack_slot(&mut self) {
        let ty = self.any_type();
        let slot = define!(self, "alloc_stack {}${ty}", self.lexical());
        if ty == Type::Object && self.one_in(6) {
            self.try_initialize(slot);
        } else {
            self.initialize(slot, ty);
        }
        self.with_place(slot, ty, Self::statements);
        if ty == Type::Optional && self.one_in(2) {
            self.vacate_by_case(slot);
        } else if self.one_in(5) {
            self.choose_between(|generator, _| generator.vacate(slot, ty));
        } else {
            self.vacate(slot, ty);
        }
        emit!(self, "dealloc_stack {slot}");
    }

    fn vacate_by_case(&mut self, slot: Name) {
        let [some, none] = [self.label(), self.label()];
        emit!(
            self,
            "switch_enum_addr {slot}, case #Optional.some!enumelt: {some}, case #Optional.none!enumelt: {none}"
        );
        self.diamond([some, none], |generator, arm| {
            if arm == 0 {
                let payload = define!(generator, "unchecked_take_enum_data_addr {slot}, #Optional.some!enumelt");
                generator.with_place(payload, Type::Object, Self::statements);
                generator.vacate(payload, Type::Object);
            }
        });
    }

    fn try_initialize(&mut self, slot: Name) {
        let (function, ty) = self.function("try_make_in_place");
        let (labels, result, error) = ([self.label(), self.label()], self.name(), self.name());
        emit!(self, "try_apply {function}({slot}) : {ty}, normal {}, error {}", labels[0], labels[1]);
        let headers = [format!("{}({result} : $())", labels[0]), format!("{}({error} : @owned $any Error)", labels[1])];
        self.diamond(headers, |generator, arm| {
            if arm == 1 {
                emit!(generator, "destroy_value {error}");
                generator.initialize(slot, Type::Object);
            }
        });
    }

    fn heap_box(&mut self) {
        let ty = self.any_type();
        let boxed = define!(self, "alloc_box ${{ var {ty} }}");
        let borrow = define!(self, "begin_borrow {}{boxed}", self.lexical());
        let address = define!(self, "project_box {borrow}, 0");
        self.initialize(address, ty);
        self.with_place(address, ty, Self::statements);
        if ty == Type::Object && self.one_in(2) {
            let (function, function_type) = self.function("replace_in_box");
            let copy = define!(self, "copy_value {borrow}");
            let closure = define!(self, "partial_apply [callee_guaranteed] {function}({copy}) : {function_type}");
            self.with_place(address, ty, Self::statements);
            define!(self, "apply {closure}() : $@callee_guaranteed () -> ()");
            self.with_place(address, ty, Self::statements);
            emit!(self, "destroy_value {closure}");
        }
        emit!(self, "end_borrow {borrow}");
        emit!(self, "destroy_value {boxed}");
    }

    fn on_stack_closure(&mut self) -> Option<()> {
        let place = self.place(Some(Type::Object), |_, place| !place.is_shared)?;
        let (captured, (function, ty)) = (self.usable(Some(Type::Object))?, self.function("inspect_captures"));
        let arguments = format!("{}, {}", captured.name, place.address);
        let closure = define!(self, "partial_apply [callee_guaranteed] [on_stack] {function}({arguments}) : {ty}");
        let mut closure = define!(self, "mark_dependence [nonescaping] {closure} on {}", place.address);
        if self.one_in(2) {
            let copy = define!(self, "copy_value {closure}");
            emit!(self, "destroy_value {}", std::mem::replace(&mut closure, copy));
        }
        self.freeze(place, |generator| generator.pin(captured, Self::statements));
        define!(self, "apply {closure}() : $@noescape @callee_guaranteed () -> ()");
        emit!(self, "destroy_value {closure}");
        Some(())
    }

    /// A noncopyable value, whose deinit makes a call.
    fn unique_value(&mut self) {
        let value = define!(self, "struct $Unique ({})", self.take(Type::Object));
        if self.one_in(2) {
            self.statements();
            return emit!(self, "destroy_value {value}");
        }
        let slot = define!(self, "alloc_stack {}$Unique", self.lexical());
        emit!(self, "store {value} to [init] {slot}");
        let field = define!(self, "struct_element_addr {slot}, #Unique.f0");
        self.with_place(field, Type::Object, Self::statements);
        emit!(self, "destroy_addr {slot}");
        emit!(self, "dealloc_stack {slot}");
    }

    fn branch(&mut self) {
        let switched = self.usable(Some(Type::Optional)).filter(|_| self.one_in(2));
        let Some(switched) = switched else { return self.choose_between(|generator, _| generator.statements()) };
        let (labels, payload) = ([self.label(), self.label()], Value { name: self.name(), ty: Type::Object });
        let is_owned = self.owned.contains(&switched) || self.one_in(2);
        let operand = match self.owned.iter().position(|&value| value == switched) {
            Some(index) => self.owned.remove(index).name,
            None => define!(self, "{} {}", if is_owned { "copy_value" } else { "begin_borrow" }, switched.name),
        };
        let [some, none] = labels;
        emit!(self, "switch_enum {operand}, case #Optional.some!enumelt: {some}, case #Optional.none!enumelt: {none}");
        let some = format!("{some}({} : @{} $Object)", payload.name, if is_owned { "owned" } else { "guaranteed" });
        self.diamond([some, none], |generator, arm| match (arm, is_owned) {
            (0, false) => generator.pin(payload, Self::statements),
            _ => {
                generator.owned.extend((arm == 0).then_some(payload));
                generator.statements();
            }
        });
        if !is_owned {
            emit!(self, "end_borrow {operand}");
        }
    }

    /// Ends the block with a branch on a call, and returns the labels of its two successors.
    pub fn choose(&mut self) -> [String; 2] {
        let (condition, labels) = (self.call("choose", None, &[]), [self.label(), self.label()]);
        emit!(self, "cond_br {condition}, {}, {}", labels[0], labels[1]);
        labels
    }

    fn choose_between(&mut self, arm: impl FnMut(&mut Self, usize)) {
        let labels = self.choose();
        self.diamond(labels, arm);
    }

    /// Writes two arms that meet again. Both consume some of the owned values, and may pass one to a phi.
    fn diamond(&mut self, headers: [String; 2], mut arm: impl FnMut(&mut Self, usize)) {
        let (handed, kept): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.owned).into_iter().partition(|_| self.one_in(3));
        let (join, phi) = (self.label(), self.one_in(2).then(|| Value { name: self.name(), ty: self.any_type() }));
        self.pinned.extend(&kept);
        for (index, header) in headers.into_iter().enumerate() {
            emit!(self, "{header}:");
            self.owned = handed.clone();
            arm(self, index);
            self.jump(&join, phi);
        }
        self.pinned.truncate(self.pinned.len() - kept.len());
        self.owned = kept;
        self.start_block(&join, phi);
    }

    fn jump(&mut self, target: &str, phi: Option<Value>) {
        let argument = phi.map_or(String::new(), |phi| format!("({})", self.take(phi.ty)));
        self.consume_all();
        emit!(self, "br {target}{argument}");
    }

    fn start_block(&mut self, label: &str, phi: Option<Value>) {
        let argument = phi.map_or(String::new(), |phi| format!("({} : @owned ${})", phi.name, phi.ty));
        emit!(self, "{label}{argument}:");
        self.owned.extend(phi);
    }

    fn repeat(&mut self) {
        let (header, phi) = (self.label(), self.one_in(2).then(|| Value { name: self.name(), ty: self.any_type() }));
        let kept = std::mem::take(&mut self.owned);
        self.pinned.extend(&kept);
        self.jump(&header, phi);
        self.start_block(&header, phi);
        self.statements();
        let ([body, exit], at_exit) = (self.choose(), self.owned.clone());
        emit!(self, "{body}:");
        self.statements();
        self.jump(&header, phi);
        emit!(self, "{exit}:");
        self.pinned.truncate(self.pinned.len() - kept.len());
        self.owned = [kept, at_exit].concat();
    }

    /// A path that never returns, and leaves every lifetime open.
    fn dead_end(&mut self) {
        let ([trap, rest], owned) = (self.choose(), self.owned.clone());
        emit!(self, "{trap}:");
        self.statements();
        if self.one_in(4) {
            let (spin, leaked) = (self.label(), std::mem::take(&mut self.owned));
            emit!(self, "br {spin}\n{spin}:");
            self.pinned.extend(&leaked);
            self.use_value();
            self.call("choose", None, &[]);
            self.pinned.truncate(self.pinned.len() - leaked.len());
            emit!(self, "br {spin}");
        } else {
            emit!(self, "unreachable");
        }
        emit!(self, "{rest}:");
        self.owned = owned;
    }
}
