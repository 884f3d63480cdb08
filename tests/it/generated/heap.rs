//! The interpreter's values, memory and reference counts.

use std::collections::BTreeSet;

/// Why a run stops early.
pub enum Stop {
    /// It reached `unreachable`, or made as many calls as a run may.
    Halt,
    Fault(String),
}

pub type Outcome<T> = Result<T, Stop>;

pub fn fault<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Stop::Fault(message.into()))
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Data {
    #[default]
    Uninitialized,
    Integer(i64),
    Reference(usize),
    /// A struct or tuple. An `Optional` has one field if it is `some`, and else none.
    Fields(Vec<Data>),
    /// The fields of a struct whose deinit is yet to run.
    Unique(Vec<Data>),
    Address(Address),
    /// A function, and the arguments that it borrows.
    Function(String, Vec<Data>),
}

/// A cell, and the fields on the way into it.
#[derive(Clone, Debug, PartialEq)]
pub struct Address(pub usize, pub Vec<usize>);

/// A stack slot, or an object on the heap.
pub struct Cell {
    pub contents: Data,
    /// Zero once it is freed.
    pub references: usize,
    /// For an instance of `Object`, a number that does not depend on what else was allocated.
    pub identity: Option<usize>,
}

#[derive(Default)]
pub struct Heap {
    pub cells: Vec<Cell>,
    objects: usize,
}

impl Data {
    pub fn parts(&self) -> &[Data] {
        match self {
            Self::Fields(parts) | Self::Unique(parts) | Self::Function(_, parts) => parts,
            _ => &[],
        }
    }

    pub fn part(&self, index: usize) -> Outcome<Data> {
        self.parts().get(index).cloned().map_or_else(|| fault(format!("{self:?} has no field {index}")), Ok)
    }

    fn is_initialized(&self) -> bool {
        *self != Self::Uninitialized && self.parts().iter().all(Self::is_initialized)
    }

    /// The address of the field `index` at this address.
    pub fn project(&self, index: usize) -> Outcome<Data> {
        let Self::Address(Address(cell, path)) = self else { return fault("not an address") };
        Ok(Self::Address(Address(*cell, [path, &[index][..]].concat())))
    }
}

impl Heap {
    pub fn allocate(&mut self, contents: Data) -> usize {
        self.cells.push(Cell { contents, references: 1, identity: None });
        self.cells.len() - 1
    }

    pub fn slot(&mut self, contents: Data) -> Data {
        Data::Address(Address(self.allocate(contents), Vec::new()))
    }

    pub fn object(&mut self) -> Data {
        let cell = self.allocate(Data::Fields(Vec::new()));
        self.objects += 1;
        self.cells[cell].identity = Some(self.objects);
        Data::Reference(cell)
    }

    pub fn cell(&mut self, index: usize) -> Outcome<&mut Cell> {
        Some(&mut self.cells[index]).filter(|cell| cell.references > 0).map_or_else(|| fault("use after free"), Ok)
    }

    pub fn at(&mut self, address: &Data) -> Outcome<&mut Data> {
        let Data::Address(Address(cell, path)) = address else { return fault("not an address") };
        let mut data = &mut self.cell(*cell)?.contents;
        for &index in path {
            if *data == Data::Uninitialized {
                *data = Data::Fields(Vec::new());
            }
            let (Data::Fields(fields) | Data::Unique(fields)) = data else { return fault("not an aggregate") };
            fields.resize(fields.len().max(index + 1), Data::Uninitialized);
            data = &mut fields[index];
        }
        Ok(data)
    }

    pub fn read(&mut self, address: &Data) -> Outcome<Data> {
        let data = self.at(address)?.clone();
        if data.is_initialized() { Ok(data) } else { fault("read of uninitialized memory") }
    }

    pub fn take(&mut self, address: &Data) -> Outcome<Data> {
        self.read(address)?;
        Ok(std::mem::take(self.at(address)?))
    }

    pub fn retain(&mut self, data: &Data) -> Outcome<Data> {
        match data {
            Data::Reference(cell) => self.cell(*cell)?.references += 1,
            Data::Unique(_) => return fault("copy of a noncopyable value"),
            Data::Fields(fields) => fields.iter().try_for_each(|field| self.retain(field).map(drop))?,
            _ => {}
        }
        Ok(data.clone())
    }

    /// What a callee can see of `data`.
    pub fn describe(&mut self, data: &Data) -> Outcome<String> {
        Ok(match data {
            Data::Integer(number) => number.to_string(),
            Data::Reference(cell) => format!("#{}", self.cell(*cell)?.identity.unwrap_or(0)),
            Data::Address(_) => self.read(data).and_then(|contents| self.describe(&contents))?,
            _ => {
                let parts: Outcome<Vec<_>> = data.parts().iter().map(|part| self.describe(part)).collect();
                format!("({})", parts?.join(", "))
            }
        })
    }

    /// Adds the objects that `data` refers to directly or holds at its address.
    pub fn add_held(&mut self, data: &Data, held: &mut BTreeSet<usize>) {
        match data {
            Data::Reference(cell) => held.extend(self.cells[*cell].identity),
            Data::Address(_) => self.at(data).cloned().iter().for_each(|contents| self.add_held(contents, held)),
            _ => data.parts().iter().for_each(|part| self.add_held(part, held)),
        }
    }

    pub fn live_objects(&self) -> BTreeSet<usize> {
        self.cells.iter().filter(|cell| cell.references > 0).filter_map(|cell| cell.identity).collect()
    }
}
