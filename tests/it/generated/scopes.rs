//! Statements that lend a value or a place from somewhere else: a phi, an object, a coroutine or a closure.

use super::generator::{Generator, Place, Type, Value, define, emit};

impl Generator {
    pub fn lending_statement(&mut self) {
        match self.random.u8(..5) {
            0 => self.reborrow(),
            1 => self.forwarding_phi(),
            2 => self.local_holder(),
            3 => self.coroutine(),
            _ => _ = self.mutating_closure(),
        }
    }

    /// Passes what `incoming` makes in each of two arms to a phi, and returns the phi's `borrowed` value.
    fn guaranteed_phi(&mut self, attribute: &str, enclosing: &str, incoming: [String; 2]) -> Value {
        let (labels, join, phi) = (self.choose(), self.label(), self.name());
        for (label, instruction) in labels.iter().zip(incoming) {
            emit!(self, "{label}:");
            emit!(self, "br {join}({})", self.define(&instruction));
        }
        emit!(self, "{join}({phi} : {attribute} $Object):");
        Value { name: define!(self, "borrowed {phi} from ({enclosing})"), ty: Type::Object }
    }

    fn reborrow(&mut self) {
        let [first, second] = [(); 2].map(|()| self.usable(Some(Type::Object)).unwrap());
        let [outer, other] = [first, second].map(|value| define!(self, "copy_value {}", value.name));
        let incoming = [outer, other].map(|name| format!("begin_borrow {name}"));
        let phi = self.guaranteed_phi("@reborrow", &format!("{outer}, {other}"), incoming);
        self.borrow_scope(phi);
        self.owned.extend([outer, other].map(|name| Value { name, ty: Type::Object }));
    }

    fn forwarding_phi(&mut self) {
        let tuple = self.take(Type::Tuple);
        let borrow = define!(self, "begin_borrow {}{tuple}", self.lexical());
        let incoming = [0, 1].map(|index| format!("tuple_extract {borrow}, {index}"));
        let phi = self.guaranteed_phi("@guaranteed", &borrow.to_string(), incoming);
        self.pin(phi, Self::statements);
        emit!(self, "end_borrow {borrow}");
        self.owned.push(Value { name: tuple, ty: Type::Tuple });
    }

    fn local_holder(&mut self) {
        let holder = self.call("make_holder", None, &[]);
        let borrow = define!(self, "begin_borrow {}{holder}", self.lexical());
        let [variable, constant] = [0, 1].map(|index| {
            let address = define!(self, "ref_element_addr {borrow}, #Holder.f{index}");
            Place { address, ty: Type::Object, root: address, is_shared: index == 0 }
        });
        let places = if self.one_in(2) { [variable, constant] } else { [constant, variable] };
        self.places.extend(places);
        self.freeze(constant, Self::statements);
        self.places.truncate(self.places.len() - 2);
        emit!(self, "end_borrow {borrow}");
        emit!(self, "destroy_value {holder}");
    }

    fn coroutine(&mut self) {
        let (function, ty) = self.function("lend");
        let (value, address, token) = (self.name(), self.name(), self.name());
        emit!(self, "({value}, {address}, {token}) = begin_apply {function}() : {ty}");
        let value = Value { name: value, ty: Type::Object };
        self.with_place(address, Type::Object, |generator| generator.pin(value, Self::statements));
        define!(self, "end_apply {token} as $()");
    }

    fn mutating_closure(&mut self) -> Option<()> {
        // Only a variable may be captured, and not while it is borrowed.
        let is_variable = |generator: &Self, place: Place| {
            place.ty == Type::Object && !place.is_shared && !generator.frozen.contains(&place.root)
        };
        let place = self.place(Some(Type::Object), is_variable)?;
        let (function, ty) = self.function("replace_capture");
        let closure =
            define!(self, "partial_apply [callee_guaranteed] [on_stack] {function}({}) : {ty}", place.address);
        for _ in 0..2 {
            self.statements();
            self.call("run_closure", None, &[closure]);
        }
        emit!(self, "destroy_value {closure}");
        Some(())
    }
}
