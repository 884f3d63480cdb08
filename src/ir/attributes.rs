//! The bracketed attributes of instructions that passes ask about.

macro_rules! attributes {
    ($($constant:ident $name:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($constant),* }

        bitflags::bitflags! {
            /// A set of attributes. Others than these stay in the instruction's text.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct Attrs: u64 { $(const $constant = 1 << Bit::$constant as u64;)* }
        }

        impl Attrs {
            /// The attribute spelled `[name]`, or the empty set.
            #[inline]
            pub fn named(name: &[u8]) -> Self {
                $(const $constant: &[u8] = $name.as_bytes();)*
                match name { $($constant => Self::$constant,)* _ => Self::empty() }
            }

            /// The attributes as SIL spells them, each followed by a space.
            pub fn spelled(self) -> impl std::fmt::Display {
                std::fmt::from_fn(move |out| {
                    if self.is_empty() {
                        return Ok(());
                    }
                    $(if self.contains(Self::$constant) { out.write_str(concat!("[", $name, "] "))?; })*
                    Ok(())
                })
            }
        }
    };
}

// In the order in which Swift prints them.
attributes! {
    TAKE "take"
    COPY "copy"
    TRIVIAL "trivial"
    INIT "init"
    ASSIGN "assign"
    REASSIGN "reassign"
    REINIT "reinit"
    READ "read"
    MODIFY "modify"
    DEINIT "deinit"
    STATIC "static"
    DYNAMIC "dynamic"
    UNKNOWN "unknown"
    UNSAFE "unsafe"
    NO_NESTED_CONFLICT "no_nested_conflict"
    BUILTIN "builtin"
    DYNAMIC_LIFETIME "dynamic_lifetime"
    ALLOWS_DIAGNOSTICS "allows_diagnostics"
    LEXICAL "lexical"
    POINTER_ESCAPE "pointer_escape"
    VAR_DECL "var_decl"
    FIXED "fixed"
    MOVEABLE_VALUE_DEBUGINFO "moveable_value_debuginfo"
    CALLEE_GUARANTEED "callee_guaranteed"
    ON_STACK "on_stack"
    STACK "stack"
    NOTHROW "nothrow"
    NOASYNC "noasync"
    POISON "poison"
    DEAD_END "dead_end"
    NONESCAPING "nonescaping"
    UNRESOLVED "unresolved"
    NOT_GUARANTEED "not_guaranteed"
    IMMUTABLE "immutable"
    OWNED "owned"
    GUARANTEED "guaranteed"
    UNCHECKED "unchecked"
    STRICT "strict"
    NONATOMIC "nonatomic"
}
