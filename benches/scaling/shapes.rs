//! Valid modules that grow in one direction each.

use crate::work::{CALLEES, DECLARATIONS, Subject, Work};

pub struct Shape {
    pub name: &'static str,
    /// The only kind of work that it is for, if it is not for all.
    pub subject: Option<Subject>,
    /// The functions for some work at a size. Their names start with the given one.
    functions: fn(&str, Work, usize) -> String,
}

const fn shape(name: &'static str, subject: Option<Subject>, functions: fn(&str, Work, usize) -> String) -> Shape {
    Shape { name, subject, functions }
}

pub const SHAPES: [Shape; 9] = [
    shape("blocks", None, blocks),
    shape("instructions", None, instructions),
    shape("stack slots", Some(Subject::Slot), all_live),
    shape("boxes", Some(Subject::Box), all_live),
    shape("copies", Some(Subject::Copy), all_live),
    shape("uses", None, uses),
    shape("phi width", None, phi_width),
    shape("loop depth", None, loop_depth),
    shape("call depth", None, call_depth),
];

const TYPE: &str = "$@convention(thin) (@inout C, Builtin.Int1, @guaranteed { var C }) -> ()";

impl Shape {
    /// A module with `count` independent instances of the shape.
    pub fn module(&self, work: Work, size: usize, count: usize) -> String {
        let callees = CALLEES.map(|(name, _)| format!("sil @{name} : ${name}\n")).concat();
        let text = callees + &repeated(0..count, |index| (self.functions)(&format!("f{index}"), work, size));
        let spell =
            |text: String, (name, ty)| text.replace(&format!(": ${name}\n"), &format!(": $@convention(thin) {ty}\n"));
        DECLARATIONS.to_owned() + &CALLEES.into_iter().fold(text, spell)
    }
}

fn repeated(numbers: impl Iterator<Item = usize>, part: impl Fn(usize) -> String) -> String {
    numbers.map(part).collect()
}

fn fill(piece: &str, subject: usize, nth_use: usize) -> String {
    piece.replace("{i}", &subject.to_string()).replace("{j}", &nth_use.to_string())
}

/// Subject number `i`, with one use and then `more`.
fn whole(work: Work, i: usize, more: &str) -> String {
    fill(&[work.open, work.uses, more, work.close].concat(), i, i)
}

/// `body` on one side of a branch.
fn sometimes(i: usize, body: &str) -> String {
    format!("cond_br %flag, yes{i}, no{i}\nyes{i}:\n{body}br next{i}\nno{i}:\nbr next{i}\nnext{i}:\n")
}

fn function(name: &str, body: &str) -> String {
    let is_called = |(name, _): &(&str, &str)| *name == "make" || body.contains(&format!("%{name}("));
    let references = CALLEES.into_iter().filter(is_called);
    let references: String =
        references.map(|(name, _)| format!("%{name} = function_ref @{name} : ${name}\n")).collect();
    format!(
        "sil hidden [ossa] @{name} : {TYPE} {{\n\
         bb0(%in : $*C, %flag : $Builtin.Int1, %box : @guaranteed ${{ var C }}):\n\
         {references}%c = apply %make() : $make\n{body}destroy_value %c\n%done = tuple ()\n  return %done\n}}\n"
    )
}

fn blocks(name: &str, work: Work, size: usize) -> String {
    function(name, &repeated(0..size, |i| sometimes(i, &whole(work, i, ""))))
}

fn instructions(name: &str, work: Work, size: usize) -> String {
    function(name, &repeated(0..size, |i| whole(work, i, "")))
}

/// Subjects that are all live at once. Boxes die in the order of their birth, so that their slots
/// must be nested afresh.
fn all_live(name: &str, work: Work, size: usize) -> String {
    let each = |piece| repeated(0..size, |i| fill(piece, i, i));
    let ends = match work.subject {
        Subject::Box => each(work.close),
        _ => repeated((0..size).rev(), |i| fill(work.close, i, i)),
    };
    function(name, &[each(work.open), each(work.uses), ends].concat())
}

/// One subject, with each use in a block of its own.
fn uses(name: &str, work: Work, size: usize) -> String {
    function(name, &whole(work, 0, &repeated(1..size, |j| sometimes(j, &fill(work.uses, 0, j)))))
}

/// One subject, used on many paths that meet in one phi.
fn phi_width(name: &str, work: Work, size: usize) -> String {
    let (make, ty) = work.phi;
    let pass = |j| format!("%passed{j} = {make}\nbr join(%passed{j})\n");
    let arm = |j| format!("cond_br %flag, yes{j}, no{j}\nyes{j}:\n{}{}no{j}:\n", fill(work.uses, 0, j), pass(j));
    let join = format!("join(%phi : @owned ${ty}):\nfix_lifetime %phi\ndestroy_value %phi\n");
    function(name, &whole(work, 0, &[repeated(1..size, arm), pass(0), join].concat()))
}

fn loop_depth(name: &str, work: Work, size: usize) -> String {
    let head = |i| format!("br head{i}\nhead{i}:\n{}", whole(work, i, ""));
    let latch = |i| format!("cond_br %flag, again{i}, out{i}\nagain{i}:\nbr head{i}\nout{i}:\n");
    function(name, &(repeated(0..size, head) + &repeated((0..size).rev(), latch)))
}

/// A chain of functions, each of which calls the next while its subject is live. They pass one box
/// along, which is the first one's if it has any.
fn call_depth(name: &str, work: Work, size: usize) -> String {
    repeated(0..size, |depth| {
        let passed = if depth == 0 && work.subject == Subject::Box { "%v0" } else { "%box" };
        let call =
            format!("%f = function_ref @{name}_{} : {TYPE}\napply %f(%in, %flag, {passed}) : {TYPE}\n", depth + 1);
        function(&format!("{name}_{depth}"), &whole(work, 0, if depth + 1 < size { &call } else { "" }))
    })
}
