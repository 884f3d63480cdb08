//! The vocabulary of the opcode table: what an instruction does with operands, results and memory.

/// What an instruction does with one operand. It decides both the operand's ownership
/// ([`super::OperandOwnership`]) and, for an address, its effect on memory ([`super::MemoryUse`]).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A trivial object.
    Trivial,
    /// An object that must be alive, or an address that is read.
    Inspect,
    /// Like `Inspect`, and the object may be unowned.
    InspectUnowned,
    /// Keeps the operand nominally alive, without reading it.
    Extend,
    /// The operand gets out of ownership's sight.
    Escape,
    /// The bits of the operand are copied to a value with no ownership.
    BitwiseEscape,
    /// Ends an owned value's lifetime.
    Destroy,
    /// Moves an owned value into the result, or passes an address through.
    Consume,
    /// The result has whatever ownership the operand has; an address is passed through.
    Forward,
    /// The result is a guaranteed part of a guaranteed operand.
    Extract,
    Borrow,
    /// The result is an address inside a guaranteed operand.
    Interior,
    /// The result is an address inside an owned or guaranteed operand.
    AnyInterior,
    /// Ends a borrow, coroutine or access.
    EndScope,
    Read,
    /// An address that is read, and left uninitialized if the instruction takes.
    Source,
    /// An address that is initialized or assigned, as the instruction's attributes say.
    Target,
    Init,
    Modify,
    Deinit,
    /// An address from which the result address is derived.
    Project,
    Dealloc,
    /// Decided by a convention, a block argument or a builtin's name.
    Varies,
}

/// Where a result's type comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeRule {
    /// The first type that the instruction spells out.
    First,
    Last,
    /// The type of the operand with this index.
    Operand(u8),
    /// The type stored at the first operand.
    Pointee,
    /// The named field or payload of the first operand.
    Member,
    /// The numbered element of the first operand.
    Element,
    Fixed(&'static str),
    /// Worked out for this opcode alone, if it can be.
    Special,
}

/// Where a result's ownership comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnershipRule {
    Address,
    None,
    Owned,
    Guaranteed,
    Unowned,
    OwnedUnlessTrivial,
    GuaranteedUnlessTrivial,
    UnownedUnlessTrivial,
    /// That of its forwarded operands, unless the result is trivial.
    Forwarded,
    /// Worked out for this opcode alone.
    Computed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultCount {
    Zero,
    One,
    Many,
}

bitflags::bitflags! {
    /// What an instruction may do beyond what the roles of its operands say.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u16 {
        /// Has no effect but its results, apart from the ownership that it forwards.
        const PURE = 1;
        /// May read memory that no operand names.
        const READS = 1 << 1;
        /// May write memory that no operand names.
        const WRITES = 1 << 2;
        /// May release a reference, and so run any deinit.
        const RELEASES = 1 << 3;
        const TRAPS = 1 << 4;
        /// Loads a weak reference or synchronizes, so it is always a deinit barrier.
        const BARRIER = 1 << 5;
        const TERMINATOR = 1 << 6;
        /// Leaves the function.
        const EXITS = 1 << 7;
        /// Defines an opened type, which other instructions use without naming the result.
        const OPENS_TYPE = 1 << 8;
        const OSSA_ONLY = 1 << 9;
        const NON_OSSA_ONLY = 1 << 10;
        /// Found only in raw SIL.
        const RAW_ONLY = 1 << 11;
        /// It names a field or case, after a `#`.
        const MEMBER = 1 << 12;
        /// May begin or end a stack allocation or a coroutine, as a few builtins do too.
        const NESTS = 1 << 13;
        /// A full apply or a `partial_apply`.
        const APPLIES = 1 << 14;
        const ANY_EFFECT = Self::READS.bits() | Self::WRITES.bits() | Self::RELEASES.bits() | Self::TRAPS.bits();
    }
}

/// One row of the opcode table.
#[derive(Debug)]
pub struct OpcodeInfo {
    pub name: &'static str,
    /// The roles of the operands that are always there.
    pub operands: &'static [Role],
    /// The role of any further operands.
    pub more_operands: Option<Role>,
    pub results: ResultCount,
    pub result_type: TypeRule,
    pub result_ownership: OwnershipRule,
    pub flags: Flags,
}

impl OpcodeInfo {
    pub fn role(&self, index: usize) -> Role {
        self.operands.get(index).copied().or(self.more_operands).unwrap_or(Role::Escape)
    }
}
