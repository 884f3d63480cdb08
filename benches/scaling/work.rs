//! The pieces of code that the shapes repeat, each with the passes that it gives work to.
//!
//! A piece may use an owned `%c`, an `@inout` `%in`, a `%flag`, and the functions in [`CALLEES`].
//! `{i}` stands for the number of its subject, and `{j}` for that of one use.

/// What a piece makes, uses and ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Slot,
    Box,
    Copy,
}

#[derive(Clone, Copy)]
pub struct Work {
    pub passes: &'static [&'static str],
    pub subject: Subject,
    pub open: &'static str,
    /// May be repeated, and left out on some paths.
    pub uses: &'static str,
    pub close: &'static str,
    /// An instruction that makes an operand for a phi, and its type.
    pub phi: (&'static str, &'static str),
}

/// Each is called as `apply %NAME(…) : $NAME`.
pub const CALLEES: [(&str, &str); 7] = [
    ("make", "() -> @owned C"),
    ("use", "(@guaranteed C) -> ()"),
    ("take", "(@owned C) -> ()"),
    ("read", "(@in_guaranteed C) -> ()"),
    ("open_file", "() -> @owned File"),
    ("make_any", "() -> @out Any"),
    ("read_any", "(@in_guaranteed Any) -> ()"),
];

pub const DECLARATIONS: &str = "\
    sil_stage canonical\nimport Builtin\nclass C {}\n\
    struct Pair {\n  @_hasStorage var a: C\n  @_hasStorage var b: C\n}\n\
    enum Maybe {\n  case none\n  case some(C)\n}\n\
    struct File : ~Copyable {\n  @_hasStorage var owner: C\n  deinit\n}\n\
    sil @close_file : $@convention(method) (@owned File) -> ()\n\
    sil_moveonlydeinit File {\n  @close_file\n}\n";

const COPY: Work = Work {
    passes: &[
        "copy-propagation",
        "semantic-arc",
        "ownership-elimination",
        "release-hoisting",
        "function-signature-opts",
    ],
    subject: Subject::Copy,
    open: "%v{i} = copy_value %c\n",
    uses: "%b{j} = begin_borrow %v{i}\napply %use(%b{j}) : $use\nend_borrow %b{j}\n",
    close: "destroy_value %v{i}\n",
    phi: ("copy_value %c", "C"),
};

const SLOT: Work = Work { subject: Subject::Slot, ..COPY };

pub const WORK: [Work; 15] = [
    COPY,
    Work {
        passes: &["copy-propagation", "semantic-arc", "release-hoisting"],
        uses: "%w{j} = copy_value %v{i}\napply %take(%w{j}) : $take\n",
        ..COPY
    },
    Work {
        passes: &["semantic-arc", "redundant-load-elimination"],
        open: "%v{i} = load [copy] %in\n",
        uses: "%l{j} = load [copy] %in\napply %use(%l{j}) : $use\ndestroy_value %l{j}\n",
        ..COPY
    },
    Work {
        passes: &["closure-copy-cleanup"],
        open: "%v{i} = partial_apply [callee_guaranteed] [on_stack] %use(%c) : $use\n",
        uses: "%w{j} = copy_value %v{i}\napply %w{j}() : $@noescape @callee_guaranteed () -> ()\ndestroy_value %w{j}\n",
        ..COPY
    },
    Work {
        passes: &["lifetime-completion"],
        uses: "cond_br %flag, trap{j}, safe{j}\ntrap{j}:\nunreachable\nsafe{j}:\napply %use(%v{i}) : $use\n",
        ..COPY
    },
    Work {
        passes: &["lower-aggregates", "combine"],
        open: "%a{i} = copy_value %c\n%b{i} = copy_value %c\n%v{i} = struct $Pair (%a{i}, %b{i})\n",
        uses: "%w{j} = copy_value %v{i}\n(%x{j}, %y{j}) = destructure_struct %w{j}\n\
               apply %take(%x{j}) : $take\ndestroy_value %y{j}\n",
        ..COPY
    },
    Work {
        passes: &["early-code-motion"],
        open: "%a{i} = copy_value %c\n%v{i} = enum $Maybe, #Maybe.some!enumelt, %a{i}\n",
        uses: "%w{j} = copy_value %v{i}\n\
               switch_enum %w{j}, case #Maybe.some!enumelt: some{j}, case #Maybe.none!enumelt: none{j}\n\
               some{j}(%x{j} : @owned $C):\napply %take(%x{j}) : $take\nbr met{j}\nnone{j}:\nbr met{j}\nmet{j}:\n",
        ..COPY
    },
    Work {
        passes: &["address-lowering"],
        open: "%v{i} = apply %make_any() : $make_any\n",
        uses: "%w{j} = copy_value %v{i}\napply %read_any(%w{j}) : $read_any\ndestroy_value %w{j}\n",
        phi: ("apply %make_any() : $make_any", "Any"),
        ..COPY
    },
    Work {
        passes: &["destroy-hoisting", "temp-rvalue", "lower-aggregates"],
        open: "%s{i} = alloc_stack $C\ncopy_addr %in to [init] %s{i}\n",
        uses: "apply %read(%s{i}) : $read\n%n{j} = integer_literal $Builtin.Int1, 0\n",
        close: "destroy_addr %s{i}\ndealloc_stack %s{i}\n",
        ..SLOT
    },
    Work {
        passes: &["destroy-hoisting", "mem2reg", "redundant-load-elimination", "ownership-elimination"],
        open: "%s{i} = alloc_stack $C\n%v{i} = apply %make() : $make\nstore %v{i} to [init] %s{i}\n",
        uses: "%l{j} = load [copy] %s{i}\napply %take(%l{j}) : $take\n\
               %w{j} = apply %make() : $make\nstore %w{j} to [assign] %s{i}\n",
        close: "%t{i} = load [take] %s{i}\napply %take(%t{i}) : $take\ndealloc_stack %s{i}\n",
        ..SLOT
    },
    Work {
        passes: &["copy-propagation", "semantic-arc", "mem2reg"],
        open: "%s{i} = alloc_stack $C\n%v{i} = copy_value %c\nstore %v{i} to [init] %s{i}\n",
        uses: "%l{j} = load_borrow %s{i}\napply %use(%l{j}) : $use\nend_borrow %l{j}\n",
        close: "destroy_addr %s{i}\ndealloc_stack %s{i}\n",
        ..SLOT
    },
    Work {
        passes: &["sroa"],
        open: "%s{i} = alloc_stack $Pair\n%a{i} = copy_value %c\n%b{i} = copy_value %c\n\
               %v{i} = struct $Pair (%a{i}, %b{i})\nstore %v{i} to [init] %s{i}\n",
        uses: "%f{j} = struct_element_addr %s{i}, #Pair.b\napply %read(%f{j}) : $read\n",
        close: "%t{i} = load [take] %s{i}\ndestroy_value %t{i}\ndealloc_stack %s{i}\n",
        ..SLOT
    },
    Work {
        passes: &["dead-store-elimination", "mem2reg"],
        open: "%s{i} = alloc_stack $Builtin.Int1\nstore %flag to [trivial] %s{i}\n",
        uses: "%n{j} = integer_literal $Builtin.Int1, 0\nstore %n{j} to [trivial] %s{i}\n",
        close: "%t{i} = load [trivial] %s{i}\ndealloc_stack %s{i}\n",
        ..SLOT
    },
    Work {
        passes: &["deinit-devirtualization"],
        open: "%s{i} = alloc_stack $File\n",
        uses: "%w{j} = apply %open_file() : $open_file\nstore %w{j} to [init] %s{i}\ndestroy_addr %s{i}\n",
        close: "dealloc_stack %s{i}\n",
        ..SLOT
    },
    Work {
        passes: &["box-to-stack", "mandatory-box-to-stack", "copy-propagation"],
        subject: Subject::Box,
        open: "%v{i} = alloc_box ${ var C }\n%p{i} = project_box %v{i}, 0\n\
               %a{i} = apply %make() : $make\nstore %a{i} to [init] %p{i}\n",
        uses: "%w{j} = copy_value %v{i}\n%q{j} = project_box %w{j}, 0\napply %read(%q{j}) : $read\ndestroy_value %w{j}\n",
        ..COPY
    },
];
