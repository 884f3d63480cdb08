//! Every SIL instruction. A row is: name, spelling, `[operands; further operands]`,
//! `(results, their type, their ownership)` and `[flags]`.

use super::opcode::{Flags, OpcodeInfo, OwnershipRule, ResultCount, Role, TypeRule};

macro_rules! opcodes {
    (@results ()) => { (ResultCount::Zero, TypeRule::Special, OwnershipRule::None) };
    (@results ($count:ident, $ty:ident $(($argument:expr))?, $ownership:ident)) => {
        (ResultCount::$count, TypeRule::$ty $(($argument))?, OwnershipRule::$ownership)
    };
    (@more) => { None };
    (@more $role:ident) => { Some(Role::$role) };
    ($($opcode:ident $name:literal [$($role:ident),* $(; $more:ident)?] $results:tt [$($flag:ident)*])*) => {
        /// An instruction's kind.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Opcode { $(#[doc = concat!("`", $name, "`")] $opcode),* }

        static TABLE: [OpcodeInfo; Opcode::ALL.len()] = [$({
            let (results, result_type, result_ownership) = opcodes!(@results $results);
            OpcodeInfo {
                name: $name,
                operands: &[$(Role::$role),*],
                more_operands: opcodes!(@more $($more)?),
                results,
                result_type,
                result_ownership,
                flags: Flags::empty()$(.union(Flags::$flag))*,
            }
        }),*];

        impl Opcode {
            pub const ALL: &'static [Self] = &[$(Self::$opcode),*];
        }
    };
}

impl Opcode {
    #[inline]
    pub const fn info(self) -> &'static OpcodeInfo {
        &TABLE[self as usize]
    }

    pub const fn name(self) -> &'static str {
        self.info().name
    }

    /// Whether the opcode has any of `flags`.
    #[inline]
    pub fn has(self, flags: Flags) -> bool {
        self.info().flags.intersects(flags)
    }

    /// `apply`, `try_apply` or `begin_apply`.
    pub fn is_full_apply(self) -> bool {
        matches!(self, Self::Apply | Self::TryApply | Self::BeginApply)
    }

    /// A full apply or a `partial_apply`.
    #[inline]
    pub fn is_apply(self) -> bool {
        self.has(Flags::APPLIES)
    }
}

opcodes! {
    // An instruction that this table does not list. It may do anything with its operands.
    Unknown "(unknown)" [; Escape] (Many, Special, Computed) [ANY_EFFECT BARRIER]

    // Allocation
    AllocStack "alloc_stack" [] (One, First, Address) [NESTS]
    AllocVector "alloc_vector" [Trivial] (One, First, Address) [NESTS]
    AllocPack "alloc_pack" [] (One, First, Address) [NESTS]
    AllocPackMetadata "alloc_pack_metadata" [] (One, First, Address) [NESTS]
    AllocRef "alloc_ref" [; Trivial] (One, Last, Owned) [NESTS]
    AllocRefDynamic "alloc_ref_dynamic" [Trivial; Trivial] (One, Last, Owned) [NESTS]
    AllocBox "alloc_box" [] (One, First, Owned) []
    AllocExistentialBox "alloc_existential_box" [] (One, First, Owned) []
    AllocGlobal "alloc_global" [] () [WRITES]
    DeallocStack "dealloc_stack" [Dealloc] () [NESTS]
    DeallocPack "dealloc_pack" [Dealloc] () [NESTS]
    DeallocPackMetadata "dealloc_pack_metadata" [Dealloc] () [NESTS]
    DeallocStackRef "dealloc_stack_ref" [Dealloc] () [NESTS]
    DeallocRef "dealloc_ref" [Destroy] () [WRITES]
    DeallocPartialRef "dealloc_partial_ref" [Destroy, Trivial] () [WRITES RELEASES]
    DeallocBox "dealloc_box" [Destroy] () [WRITES]
    DeallocExistentialBox "dealloc_existential_box" [Destroy] () [WRITES]
    ProjectBox "project_box" [AnyInterior] (One, Special, Address) [PURE]
    ProjectExistentialBox "project_existential_box" [Escape] (One, First, Address) [PURE]
    BeginDeallocRef "begin_dealloc_ref" [Consume, Escape] (One, Operand(0), Owned) [WRITES]
    EndInitLetRef "end_init_let_ref" [Consume] (One, Operand(0), Owned) []

    // Debugging, testing and profiling
    DebugValue "debug_value" [InspectUnowned] () []
    DebugStep "debug_step" [] () []
    SpecifyTest "specify_test" [] () []
    IncrementProfilerCounter "increment_profiler_counter" [] () [WRITES]
    IgnoredUse "ignored_use" [Inspect] () []
    MergeIsolationRegion "merge_isolation_region" [; Inspect] () []

    // Memory
    Load "load" [Source] (One, Pointee, Computed) []
    Store "store" [Destroy, Target] () []
    LoadBorrow "load_borrow" [Read] (One, Pointee, Guaranteed) [OSSA_ONLY]
    StoreBorrow "store_borrow" [Borrow, Init] (One, Operand(1), Address) [OSSA_ONLY]
    Assign "assign" [Destroy, Target] () [RELEASES RAW_ONLY]
    AssignByWrapper "assign_by_wrapper" [Destroy, Modify, Inspect, Inspect] () [ANY_EFFECT RAW_ONLY]
    AssignOrInit "assign_or_init" [Inspect, Destroy, Inspect, Inspect] () [ANY_EFFECT RAW_ONLY]
    MarkUninitialized "mark_uninitialized" [Consume] (One, Operand(0), OwnedUnlessTrivial) [RAW_ONLY]
    MarkFunctionEscape "mark_function_escape" [; Escape] () [RAW_ONLY]
    CopyAddr "copy_addr" [Source, Target] () []
    ExplicitCopyAddr "explicit_copy_addr" [Source, Target] () []
    MarkUnresolvedMoveAddr "mark_unresolved_move_addr" [Read, Init] () [RAW_ONLY]
    DestroyAddr "destroy_addr" [Deinit] () [RELEASES]
    TupleAddrConstructor "tuple_addr_constructor" [Target; Varies] () []
    IndexAddr "index_addr" [Project, Trivial] (One, Operand(0), Address) [PURE]
    TailAddr "tail_addr" [Project, Trivial] (One, Last, Address) [PURE]
    VectorBaseAddr "vector_base_addr" [Project] (One, Special, Address) [PURE]
    IndexRawPointer "index_raw_pointer" [Trivial, Trivial] (One, Fixed("Builtin.RawPointer"), None) [PURE]
    BindMemory "bind_memory" [Trivial, Trivial] (One, Fixed("Builtin.Word"), None) [READS WRITES]
    RebindMemory "rebind_memory" [Trivial, Trivial] (One, Fixed("Builtin.Word"), None) [READS WRITES]
    BeginAccess "begin_access" [Project] (One, Operand(0), Address) []
    EndAccess "end_access" [EndScope] () []
    BeginUnpairedAccess "begin_unpaired_access" [Escape, Escape] () [READS WRITES TRAPS]
    EndUnpairedAccess "end_unpaired_access" [Escape] () [READS WRITES]
    LoadWeak "load_weak" [Source] (One, Special, Owned) [BARRIER]
    StoreWeak "store_weak" [Inspect, Target] () []
    LoadUnowned "load_unowned" [Source] (One, Special, Owned) [BARRIER TRAPS]
    StoreUnowned "store_unowned" [Inspect, Target] () []

    // Ownership
    CopyValue "copy_value" [InspectUnowned] (One, Operand(0), Owned) [OSSA_ONLY]
    ExplicitCopyValue "explicit_copy_value" [InspectUnowned] (One, Operand(0), Owned) [OSSA_ONLY]
    DestroyValue "destroy_value" [Destroy] () [RELEASES OSSA_ONLY]
    MoveValue "move_value" [Destroy] (One, Operand(0), OwnedUnlessTrivial) []
    BeginBorrow "begin_borrow" [Borrow] (One, Operand(0), Guaranteed) [OSSA_ONLY]
    EndBorrow "end_borrow" [EndScope] () [OSSA_ONLY]
    Borrowed "borrowed" [Extract; Borrow] (One, Operand(0), Guaranteed) [OSSA_ONLY]
    EndLifetime "end_lifetime" [Destroy] () []
    ExtendLifetime "extend_lifetime" [Extend] () [OSSA_ONLY]
    FixLifetime "fix_lifetime" [Inspect] () []
    DropDeinit "drop_deinit" [Consume] (One, Operand(0), OwnedUnlessTrivial) []
    UncheckedOwnershipConversion "unchecked_ownership_conversion" [Varies] (One, Operand(0), Computed) [OSSA_ONLY]
    UncheckedOwnership "unchecked_ownership" [Forward] (One, Operand(0), Forwarded) []
    MarkDependence "mark_dependence" [Forward, Varies] (One, Operand(0), Forwarded) []
    MarkDependenceAddr "mark_dependence_addr" [Modify, Varies] () []
    MarkUnresolvedNonCopyableValue "mark_unresolved_non_copyable_value" [Forward] (One, Operand(0), Forwarded) [RAW_ONLY]
    MarkUnresolvedReferenceBinding "mark_unresolved_reference_binding" [Forward] (One, Operand(0), Forwarded) [RAW_ONLY]
    CopyableToMoveOnlyWrapper "copyable_to_moveonlywrapper" [Varies] (One, Special, Computed) []
    MoveOnlyWrapperToCopyable "moveonlywrapper_to_copyable" [Varies] (One, Special, Computed) []
    CopyableToMoveOnlyWrapperAddr "copyable_to_moveonlywrapper_addr" [Project] (One, Special, Address) []
    MoveOnlyWrapperToCopyableAddr "moveonlywrapper_to_copyable_addr" [Project] (One, Special, Address) []
    MoveOnlyWrapperToCopyableBox "moveonlywrapper_to_copyable_box" [Forward] (One, Special, Forwarded) []

    // Reference counting
    StrongRetain "strong_retain" [InspectUnowned] () [NON_OSSA_ONLY]
    StrongRelease "strong_release" [Destroy] () [RELEASES NON_OSSA_ONLY]
    RetainValue "retain_value" [InspectUnowned] () [NON_OSSA_ONLY]
    ReleaseValue "release_value" [Destroy] () [RELEASES NON_OSSA_ONLY]
    RetainValueAddr "retain_value_addr" [Read] () [NON_OSSA_ONLY]
    ReleaseValueAddr "release_value_addr" [Deinit] () [RELEASES NON_OSSA_ONLY]
    AutoreleaseValue "autorelease_value" [Destroy] () [ANY_EFFECT]
    UnmanagedRetainValue "unmanaged_retain_value" [InspectUnowned] () [WRITES OSSA_ONLY]
    UnmanagedReleaseValue "unmanaged_release_value" [InspectUnowned] () [WRITES RELEASES OSSA_ONLY]
    UnmanagedAutoreleaseValue "unmanaged_autorelease_value" [InspectUnowned] () [ANY_EFFECT OSSA_ONLY]
    StrongRetainUnowned "strong_retain_unowned" [InspectUnowned] () [BARRIER TRAPS NON_OSSA_ONLY]
    UnownedRetain "unowned_retain" [InspectUnowned] () [NON_OSSA_ONLY]
    UnownedRelease "unowned_release" [Destroy] () [RELEASES]
    StrongCopyUnownedValue "strong_copy_unowned_value" [Inspect] (One, Special, Owned) [BARRIER TRAPS]
    StrongCopyUnmanagedValue "strong_copy_unmanaged_value" [Inspect] (One, Special, Owned) [BARRIER]
    StrongCopyWeakValue "strong_copy_weak_value" [Inspect] (One, Special, Owned) [BARRIER]
    UnownedCopyValue "unowned_copy_value" [Inspect] (One, Special, Owned) []
    WeakCopyValue "weak_copy_value" [Inspect] (One, Special, Owned) []
    IsUnique "is_unique" [Modify] (One, Fixed("Builtin.Int1"), None) [RELEASES]
    BeginCowMutation "begin_cow_mutation" [Destroy] (Many, Special, Computed) [RELEASES]
    EndCowMutation "end_cow_mutation" [Destroy] (One, Operand(0), Owned) [WRITES]
    EndCowMutationAddr "end_cow_mutation_addr" [Modify] () [WRITES]
    IsEscapingClosure "is_escaping_closure" [Inspect] (One, Fixed("Builtin.Int1"), None) [READS RELEASES]
    DestroyNotEscapedClosure "destroy_not_escaped_closure" [Destroy] (One, Fixed("Builtin.Int1"), None) [READS RELEASES]
    CopyBlock "copy_block" [InspectUnowned] (One, Operand(0), Owned) [READS]
    CopyBlockWithoutEscaping "copy_block_without_escaping" [InspectUnowned, Consume] (One, Operand(0), Owned) [READS]

    // Literals and symbols
    FunctionRef "function_ref" [] (One, First, None) [PURE]
    DynamicFunctionRef "dynamic_function_ref" [] (One, First, None) [PURE]
    PreviousDynamicFunctionRef "prev_dynamic_function_ref" [] (One, First, None) [PURE]
    GlobalAddr "global_addr" [; Trivial] (One, First, Address) [PURE]
    GlobalValue "global_value" [] (One, First, None) []
    IntegerLiteral "integer_literal" [] (One, First, None) [PURE]
    FloatLiteral "float_literal" [] (One, First, None) [PURE]
    StringLiteral "string_literal" [] (One, Fixed("Builtin.RawPointer"), None) [PURE]
    BaseAddrForOffset "base_addr_for_offset" [] (One, First, Address) [PURE]
    HasSymbol "has_symbol" [] (One, Fixed("Builtin.Int1"), None) [PURE]
    TypeValue "type_value" [] (One, First, None) [PURE]
    KeyPath "keypath" [; Consume] (One, First, Owned) [ANY_EFFECT]

    // Dispatch and calls
    ClassMethod "class_method" [Inspect] (One, Last, None) [PURE]
    SuperMethod "super_method" [Inspect] (One, Last, None) [PURE]
    ObjCMethod "objc_method" [InspectUnowned] (One, Last, None) [PURE]
    ObjCSuperMethod "objc_super_method" [InspectUnowned] (One, Last, None) [PURE]
    WitnessMethod "witness_method" [; Extend] (One, Last, None) [PURE]
    Apply "apply" [Varies; Varies] (One, Special, Computed) [ANY_EFFECT APPLIES]
    BeginApply "begin_apply" [Varies; Varies] (Many, Special, Computed) [ANY_EFFECT NESTS APPLIES]
    EndApply "end_apply" [EndScope] (One, Last, OwnedUnlessTrivial) [ANY_EFFECT NESTS]
    AbortApply "abort_apply" [EndScope] () [ANY_EFFECT NESTS]
    PartialApply "partial_apply" [Varies; Varies] (One, Special, Owned) [NESTS APPLIES]
    Builtin "builtin" [; Varies] (One, Last, Computed) []
    Thunk "thunk" [Forward] (One, Special, Computed) [ANY_EFFECT]
    FunctionExtractIsolation "function_extract_isolation" [Extract] (One, Fixed("Optional<any Actor>"), Guaranteed) [PURE]

    // Metatypes
    Metatype "metatype" [] (One, First, None) [PURE]
    ValueMetatype "value_metatype" [Inspect] (One, First, None) [PURE]
    ExistentialMetatype "existential_metatype" [Inspect] (One, First, None) [PURE]
    ObjCProtocol "objc_protocol" [] (One, Last, Unowned) [PURE]

    // Aggregates
    Tuple "tuple" [; Forward] (One, Special, Forwarded) [PURE]
    Struct "struct" [; Forward] (One, First, Forwarded) [PURE]
    Object "object" [; Forward] (One, First, Forwarded) [PURE]
    Vector "vector" [; Forward] (One, Special, Forwarded) [PURE]
    TupleExtract "tuple_extract" [Extract] (One, Element, GuaranteedUnlessTrivial) [PURE]
    StructExtract "struct_extract" [Extract] (One, Member, GuaranteedUnlessTrivial) [PURE MEMBER]
    TupleElementAddr "tuple_element_addr" [Project] (One, Element, Address) [PURE]
    StructElementAddr "struct_element_addr" [Project] (One, Member, Address) [PURE MEMBER]
    DestructureTuple "destructure_tuple" [Forward] (Many, Special, Forwarded) [PURE]
    DestructureStruct "destructure_struct" [Forward] (Many, Special, Forwarded) [PURE]
    RefElementAddr "ref_element_addr" [Interior] (One, Member, Address) [PURE MEMBER]
    RefTailAddr "ref_tail_addr" [Interior] (One, Last, Address) [PURE]

    // Enums
    Enum "enum" [; Forward] (One, First, Forwarded) [PURE MEMBER]
    UncheckedEnumData "unchecked_enum_data" [Forward] (One, Member, Forwarded) [PURE MEMBER]
    InitEnumDataAddr "init_enum_data_addr" [Project] (One, Member, Address) [PURE MEMBER]
    InjectEnumAddr "inject_enum_addr" [Modify] () [MEMBER]
    UncheckedTakeEnumDataAddr "unchecked_take_enum_data_addr" [Project] (One, Member, Address) [MEMBER]
    SelectEnum "select_enum" [Inspect; Forward] (One, Last, Forwarded) [PURE]
    SelectEnumAddr "select_enum_addr" [Read; Trivial] (One, Last, None) []

    // Existentials
    InitExistentialAddr "init_existential_addr" [Project] (One, Last, Address) []
    InitExistentialValue "init_existential_value" [Consume] (One, Last, Owned) []
    InitExistentialRef "init_existential_ref" [Forward] (One, Last, Forwarded) [PURE]
    InitExistentialMetatype "init_existential_metatype" [Trivial] (One, Last, None) [PURE]
    DeinitExistentialAddr "deinit_existential_addr" [Deinit] () []
    DeinitExistentialValue "deinit_existential_value" [Consume] () []
    OpenExistentialAddr "open_existential_addr" [Project] (One, Last, Address) [OPENS_TYPE]
    OpenExistentialValue "open_existential_value" [Extract] (One, Last, GuaranteedUnlessTrivial) [OPENS_TYPE]
    OpenExistentialRef "open_existential_ref" [Forward] (One, Last, Forwarded) [OPENS_TYPE]
    OpenExistentialMetatype "open_existential_metatype" [Trivial] (One, Last, None) [OPENS_TYPE]
    OpenExistentialBox "open_existential_box" [Interior] (One, Last, Address) [OPENS_TYPE]
    OpenExistentialBoxValue "open_existential_box_value" [Extract] (One, Last, GuaranteedUnlessTrivial) [OPENS_TYPE]

    // Blocks
    ProjectBlockStorage "project_block_storage" [Project] (One, Special, Address) [PURE]
    InitBlockStorageHeader "init_block_storage_header" [Escape, Trivial] (One, Last, Unowned) []

    // Packs
    PackLength "pack_length" [] (One, Fixed("Builtin.Word"), None) [PURE]
    ScalarPackIndex "scalar_pack_index" [] (One, Fixed("Builtin.PackIndex"), None) [PURE]
    PackPackIndex "pack_pack_index" [Trivial] (One, Fixed("Builtin.PackIndex"), None) [PURE]
    DynamicPackIndex "dynamic_pack_index" [Trivial] (One, Fixed("Builtin.PackIndex"), None) [PURE]
    OpenPackElement "open_pack_element" [Trivial] (One, Fixed("Builtin.SILToken"), None) [OPENS_TYPE]
    PackElementGet "pack_element_get" [Trivial, Read] (One, Last, Address) []
    PackElementSet "pack_element_set" [Escape, Trivial, Modify] () []
    TuplePackElementAddr "tuple_pack_element_addr" [Trivial, Project] (One, Last, Address) [PURE]
    TuplePackExtract "tuple_pack_extract" [Trivial, Extract] (One, Last, GuaranteedUnlessTrivial) [PURE]

    // Conversions
    Upcast "upcast" [Forward] (One, Last, Forwarded) [PURE]
    AddressToPointer "address_to_pointer" [Escape] (One, Last, None) [PURE]
    PointerToAddress "pointer_to_address" [Trivial] (One, Last, Address) [PURE]
    UncheckedRefCast "unchecked_ref_cast" [Forward] (One, Last, Forwarded) [PURE]
    UncheckedRefCastAddr "unchecked_ref_cast_addr" [Source, Init] () []
    UncheckedAddrCast "unchecked_addr_cast" [Project] (One, Last, Address) [PURE]
    UncheckedTrivialBitCast "unchecked_trivial_bit_cast" [BitwiseEscape] (One, Last, None) [PURE]
    UncheckedBitwiseCast "unchecked_bitwise_cast" [BitwiseEscape] (One, Last, UnownedUnlessTrivial) [PURE]
    UncheckedValueCast "unchecked_value_cast" [Forward] (One, Last, Forwarded) [PURE]
    RefToRawPointer "ref_to_raw_pointer" [BitwiseEscape] (One, Last, None) [PURE]
    RawPointerToRef "raw_pointer_to_ref" [Trivial] (One, Last, Unowned) [PURE]
    RefToUnowned "ref_to_unowned" [Escape] (One, Last, Unowned) [PURE]
    UnownedToRef "unowned_to_ref" [Escape] (One, Last, Unowned) [PURE]
    RefToUnmanaged "ref_to_unmanaged" [Escape] (One, Last, None) [PURE]
    UnmanagedToRef "unmanaged_to_ref" [Trivial] (One, Last, Unowned) [PURE]
    ConvertFunction "convert_function" [Forward] (One, Last, Forwarded) [PURE]
    ConvertEscapeToNoescape "convert_escape_to_noescape" [Escape] (One, Last, Owned) []
    ThinToThickFunction "thin_to_thick_function" [Trivial] (One, Last, None) [PURE]
    ClassifyBridgeObject "classify_bridge_object" [Inspect] (One, Fixed("(Builtin.Int1, Builtin.Int1)"), None) [PURE]
    ValueToBridgeObject "value_to_bridge_object" [BitwiseEscape] (One, Fixed("Builtin.BridgeObject"), None) [PURE]
    RefToBridgeObject "ref_to_bridge_object" [Forward, Trivial] (One, Fixed("Builtin.BridgeObject"), Forwarded) [PURE]
    BridgeObjectToRef "bridge_object_to_ref" [Forward] (One, Last, Forwarded) [PURE]
    BridgeObjectToWord "bridge_object_to_word" [BitwiseEscape] (One, Fixed("Builtin.Word"), None) [PURE]
    ThickToObjCMetatype "thick_to_objc_metatype" [Trivial] (One, Last, None) [PURE]
    ObjCToThickMetatype "objc_to_thick_metatype" [Trivial] (One, Last, None) [PURE]
    ObjCMetatypeToObject "objc_metatype_to_object" [Trivial] (One, Last, Owned) []
    ObjCExistentialMetatypeToObject "objc_existential_metatype_to_object" [Trivial] (One, Last, Owned) []
    ImplicitActorToOpaqueIsolationCast "implicitactor_to_opaqueisolation_cast" [Extract] (One, Fixed("Optional<any Actor>"), Guaranteed) [PURE]
    UnconditionalCheckedCast "unconditional_checked_cast" [Forward] (One, Special, Forwarded) [READS TRAPS]
    UnconditionalCheckedCastAddr "unconditional_checked_cast_addr" [Source, Init] () [ANY_EFFECT]
    CondFail "cond_fail" [Trivial] () [TRAPS]

    // Concurrency
    GetAsyncContinuation "get_async_continuation" [] (One, Fixed("Builtin.RawUnsafeContinuation"), None) [ANY_EFFECT]
    GetAsyncContinuationAddr "get_async_continuation_addr" [Escape] (One, Fixed("Builtin.RawUnsafeContinuation"), None) [ANY_EFFECT]
    HopToExecutor "hop_to_executor" [Inspect] () [ANY_EFFECT BARRIER]
    ExtractExecutor "extract_executor" [Inspect] (One, Fixed("Builtin.Executor"), None) [READS]

    // Differentiation
    DifferentiableFunction "differentiable_function" [Forward; Forward] (One, Special, Forwarded) [PURE]
    LinearFunction "linear_function" [Forward; Forward] (One, Special, Forwarded) [PURE]
    DifferentiableFunctionExtract "differentiable_function_extract" [Extract] (One, Special, GuaranteedUnlessTrivial) [PURE]
    LinearFunctionExtract "linear_function_extract" [Extract] (One, Special, GuaranteedUnlessTrivial) [PURE]
    DifferentiabilityWitnessFunction "differentiability_witness_function" [] (One, Special, None) [PURE]

    // Terminators
    Unreachable "unreachable" [] () [TERMINATOR]
    Return "return" [Varies] () [TERMINATOR EXITS]
    ReturnBorrow "return_borrow" [Extract; EndScope] () [TERMINATOR EXITS OSSA_ONLY]
    Throw "throw" [Consume] () [TERMINATOR EXITS]
    ThrowAddr "throw_addr" [] () [TERMINATOR EXITS]
    Unwind "unwind" [] () [TERMINATOR EXITS]
    Yield "yield" [; Varies] () [TERMINATOR ANY_EFFECT]
    Br "br" [; Varies] () [TERMINATOR]
    CondBr "cond_br" [Trivial; Varies] () [TERMINATOR]
    SwitchValue "switch_value" [Trivial; Trivial] () [TERMINATOR]
    SwitchEnum "switch_enum" [Forward] () [TERMINATOR]
    SwitchEnumAddr "switch_enum_addr" [Read] () [TERMINATOR]
    DynamicMethodBr "dynamic_method_br" [Inspect] () [TERMINATOR]
    CheckedCastBr "checked_cast_br" [Forward] () [TERMINATOR READS]
    CheckedCastAddrBr "checked_cast_addr_br" [Source, Target] () [TERMINATOR ANY_EFFECT]
    TryApply "try_apply" [Varies; Varies] () [TERMINATOR ANY_EFFECT APPLIES]
    AwaitAsyncContinuation "await_async_continuation" [Trivial] () [TERMINATOR ANY_EFFECT BARRIER]
}
