//! Valid modules that grow in one direction each.

use std::fmt::Write;

/// A direction's name, and its module at a size.
pub type Shape = (&'static str, fn(usize) -> String);

pub const SHAPES: [Shape; 8] = [
    ("blocks", blocks),
    ("instructions", instructions),
    ("stack slots", stack_slots),
    ("boxes", boxes),
    ("copies", copies),
    ("phi width", phi_width),
    ("loop depth", loop_depth),
    ("call depth", call_depth),
];

const USE: &str = "$@convention(thin) (@guaranteed C) -> ()";
const READ: &str = "$@convention(thin) (@in_guaranteed C) -> ()";
const PASS_BOX: &str = "$@convention(thin) (@guaranteed { var C }) -> ()";

fn repeated(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

/// A module whose one function runs `body`, with an owned `%c`, an `@in` `%in` and a `%flag`.
fn module(other_functions: &str, body: &str) -> String {
    format!(
        "sil_stage canonical\nimport Builtin\nclass C {{}}\nstruct Pair {{\n  var a: C\n  var b: C\n}}\n\
         sil @use : {USE}\nsil @read : {READ}\n{other_functions}\
         sil [ossa] @main : $@convention(thin) (@owned C, @in C, Builtin.Int1) -> () {{\n\
         bb0(%c : @owned $C, %in : $*C, %flag : $Builtin.Int1):\n\
         %use = function_ref @use : {USE}\n%read = function_ref @read : {READ}\n{body}\
         destroy_value %c\ndestroy_addr %in\n%done = tuple ()\n  return %done\n}}\n"
    )
}

/// A copy, a load and a temporary, each of which some pass removes.
fn work(i: usize) -> String {
    format!(
        "%v{i} = copy_value %c\napply %use(%v{i}) : {USE}\ndestroy_value %v{i}\n\
         %l{i} = load [copy] %in\napply %use(%l{i}) : {USE}\ndestroy_value %l{i}\n\
         %t{i} = alloc_stack $C\ncopy_addr %in to [init] %t{i}\napply %read(%t{i}) : {READ}\n\
         destroy_addr %t{i}\ndealloc_stack %t{i}\n"
    )
}

fn blocks(size: usize) -> String {
    module(
        "",
        &repeated(size, |i| {
            format!("cond_br %flag, yes{i}, no{i}\nyes{i}:\n{}br next{i}\nno{i}:\nbr next{i}\nnext{i}:\n", work(i))
        }),
    )
}

fn instructions(size: usize) -> String {
    module("", &repeated(size, work))
}

/// Slots that are all live at once.
fn stack_slots(size: usize) -> String {
    let fill = |i| {
        format!(
            "%s{i} = alloc_stack $Pair\n%a{i} = struct_element_addr %s{i}, #Pair.a\n%b{i} = struct_element_addr %s{i}, #Pair.b\n\
             copy_addr %in to [init] %a{i}\n%v{i} = copy_value %c\nstore %v{i} to [init] %b{i}\n"
        )
    };
    let read = |i| format!("%l{i} = load [copy] %b{i}\napply %use(%l{i}) : {USE}\ndestroy_value %l{i}\n");
    let free = |i| format!("destroy_addr %s{0}\ndealloc_stack %s{0}\n", size - 1 - i);
    module("", &[repeated(size, fill), repeated(size, read), repeated(size, free)].concat())
}

fn make_box(i: usize) -> String {
    format!(
        "%box{i} = alloc_box ${{ var C }}\n%p{i} = project_box %box{i}, 0\n%v{i} = copy_value %c\nstore %v{i} to [init] %p{i}\n"
    )
}

/// Boxes that die in the order of their birth, so that their slots must be nested afresh.
fn boxes(size: usize) -> String {
    module(
        "",
        &(repeated(size, make_box)
            + &repeated(size, |i| format!("apply %read(%p{i}) : {READ}\ndestroy_value %box{i}\n"))),
    )
}

/// Copies of one value that are all live at once.
fn copies(size: usize) -> String {
    let uses = repeated(size, |i| format!("apply %use(%v{i}) : {USE}\ndestroy_value %v{i}\n"));
    module("", &(repeated(size, |i| format!("%v{i} = copy_value %c\n")) + &uses))
}

fn phi_width(size: usize) -> String {
    let arm = |i| format!("cond_br %flag, yes{i}, no{i}\nyes{i}:\n%v{i} = copy_value %c\nbr join(%v{i})\nno{i}:\n");
    let join = format!(
        "%last = copy_value %c\nbr join(%last)\njoin(%phi : @owned $C):\napply %use(%phi) : {USE}\ndestroy_value %phi\n"
    );
    module("", &(repeated(size, arm) + &join))
}

fn loop_depth(size: usize) -> String {
    let close = |i| format!("cond_br %flag, again{0}, out{0}\nagain{0}:\nbr head{0}\nout{0}:\n", size - 1 - i);
    module("", &(repeated(size, |i| format!("br head{i}\nhead{i}:\n{}", work(i))) + &repeated(size, close)))
}

/// A chain of functions that pass one box along.
fn call_depth(size: usize) -> String {
    let mut chain = String::new();
    for i in 0..=size {
        let call = if i < size {
            format!("%f = function_ref @link{} : {PASS_BOX}\napply %f(%b) : {PASS_BOX}\n", i + 1)
        } else {
            String::new()
        };
        let _ = write!(
            chain,
            "sil private [ossa] @link{i} : {PASS_BOX} {{\nbb0(%b : @guaranteed ${{ var C }}):\n{call}%r = tuple ()\n  return %r\n}}\n"
        );
    }
    module(
        &chain,
        &format!(
            "{}%f = function_ref @link0 : {PASS_BOX}\napply %f(%box0) : {PASS_BOX}\ndestroy_value %box0\n{}",
            make_box(0),
            work(1)
        ),
    )
}
