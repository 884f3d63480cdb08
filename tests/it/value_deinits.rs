//! No memory pass takes apart a value that has a deinit. Each case is also run with the rule off,
//! to show that the rule is what protects it.

use silmill::analysis::decomposition::without_deinit_rule;
use silmill::pipeline::run_module;
use silmill::syntax::Module;

use crate::support::{optimize, pipeline};

const DECLARATIONS: &str = "
sil_stage canonical

class Node {}

struct Connection : ~Copyable {
  @_hasStorage var key: Builtin.Int64
  @_hasStorage var node: Node
  deinit
}

struct File : ~Copyable {
  @_hasStorage var key: Builtin.Int64
  @_hasStorage var mode: Builtin.Int64
  deinit
}

enum State : ~Copyable {
  case idle
  case busy(Node)
  deinit
}

struct Machine : ~Copyable {
  @_hasStorage var key: Builtin.Int64
  @_hasStorage var state: State
}

struct Holder<T : ~Copyable> : ~Copyable {
  @_hasStorage var key: Builtin.Int64
  @_hasStorage var item: T
}

sil @connection_deinit : $@convention(method) (@owned Connection) -> ()
sil @file_deinit : $@convention(method) (@owned File) -> ()
sil @state_deinit : $@convention(method) (@owned State) -> ()

sil_moveonlydeinit Connection {
  @connection_deinit
}

sil_moveonlydeinit File {
  @file_deinit
}

sil_moveonlydeinit State {
  @state_deinit
}
";

/// A struct deinit, one with only trivial fields, an enum deinit, and one nested through generic
/// arguments; each with the deinit that destroying it must run.
const CASES: [(&str, &str); 4] = [
    ("Connection", "connection_deinit"),
    ("File", "file_deinit"),
    ("Machine", "state_deinit"),
    ("Holder<Holder<File>>", "file_deinit"),
];

/// Runs `pass` on `body` for every case, and checks `keeps_deinit` of the function that results.
/// In `body`, `%0` and `%1` are owned values of `TYPE`, and `NAME` is its name.
fn check(pass: &str, body: &str, keeps_deinit: impl Fn(&str, &str) -> bool + Sync) {
    for (ty, deinit) in CASES {
        let function = format!(
            "sil [ossa] @test : $@convention(thin) (@owned TYPE, @owned TYPE, Builtin.Int64) -> () {{
bb0(%0 : @owned $TYPE, %1 : @owned $TYPE, %2 : $Builtin.Int64):{body}
  %done = tuple ()
  return %done
}}\n"
        );
        let function = function.replace("TYPE", ty).replace("NAME", ty.split('<').next().unwrap());
        check_function(pass, ty, &function, |output| keeps_deinit(output, deinit));
    }
}

fn check_function(pass: &str, ty: &str, function: &str, keeps_deinit: impl Fn(&str) -> bool + Sync) {
    let text = DECLARATIONS.to_owned() + function;
    let pipeline = pipeline([format!("passes={pass}").as_str()]);
    let (_, output) = optimize(&text, &pipeline);
    assert!(keeps_deinit(&output[DECLARATIONS.len()..]), "{pass} loses the deinit of {ty}:\n{output}");

    let passes_without_rule = without_deinit_rule(|| {
        let module = Module::new(&text);
        let outcome = run_module(&module, &pipeline.plan(module.form().stage), true, &|_| {});
        let mut output = Vec::new();
        outcome.write_sil(&module, &mut output).unwrap();
        outcome.functions.iter().all(|function| function.problem.is_none())
            && keeps_deinit(&String::from_utf8(output).unwrap()[DECLARATIONS.len()..])
    });
    assert!(!passes_without_rule, "the test of {pass} on {ty} does not depend on the rule");
}

/// Checks that `pass` keeps the `release_value` in `body`, which has no ownership. `%0` is a
/// `Node`, `%1` an integer and `%2` a `State`.
fn check_lowered(pass: &str, ty: &str, body: &str) {
    let function = format!(
        "sil @test : $@convention(thin) (@owned Node, Builtin.Int64, @owned State) -> () {{
bb0(%0 : $Node, %1 : $Builtin.Int64, %2 : $State):{body}
  %done = tuple ()
  return %done
}}\n"
    );
    check_function(pass, ty, &function, |output| output.contains("release_value"));
}

fn stays_whole(function: &str, _: &str) -> bool {
    !function.contains("destructure_struct")
}

#[test]
fn sroa_keeps_the_slot_whole() {
    let body = "
  %slot = alloc_stack $TYPE
  store %0 to [init] %slot
  %key = struct_element_addr %slot, #NAME.key
  store %1 to [assign] %slot
  %last = load [take] %slot
  destroy_value %last
  dealloc_stack %slot";
    check("sroa", body, stays_whole);
}

#[test]
fn mem2reg_destroys_the_value_whole() {
    let body = "
  %slot = alloc_stack $TYPE
  store %0 to [init] %slot
  destroy_addr %slot
  dealloc_stack %slot
  destroy_value %1";
    check("mem2reg", body, |function, _| function.contains("destroy_value %0") && !function.contains("alloc_stack"));
}

#[test]
fn redundant_load_elimination_takes_the_value_whole() {
    let body = "
  %slot = alloc_stack $TYPE
  store %0 to [init] %slot
  %key = struct_element_addr %slot, #NAME.key
  store %2 to [trivial] %key
  %other = alloc_stack $TYPE
  copy_addr [take] %slot to [init] %other
  %again = struct_element_addr %other, #NAME.key
  %value = load [trivial] %again
  destroy_addr %other
  dealloc_stack %other
  dealloc_stack %slot
  destroy_value %1";
    check("redundant-load-elimination", body, |function, _| function.contains("copy_addr [take]"));
}

#[test]
fn dead_store_elimination_keeps_what_a_deinit_reads() {
    let body = "
  %slot = alloc_stack $TYPE
  store %0 to [init] %slot
  %key = struct_element_addr %slot, #NAME.key
  store %2 to [trivial] %key
  store %1 to [assign] %slot
  destroy_addr %slot
  dealloc_stack %slot";
    check("dead-store-elimination", body, |function, _| function.contains("store %2"));
}

#[test]
fn devirtualization_calls_each_deinit_once() {
    let body = "
  destroy_value %0
  destroy_value %1";
    check("deinit-devirtualization", body, |function, deinit| function.matches(deinit).count() == 2);
}

/// It does not ask the rule, as it takes apart nothing but the result of a `drop_deinit`.
#[test]
fn ownership_elimination_releases_the_value_whole() {
    for (ty, _) in CASES {
        let function = format!(
            "sil [ossa] @test : $@convention(thin) (@owned {ty}) -> () {{
bb0(%0 : @owned ${ty}):
  destroy_value %0
  unreachable
}}\n"
        );
        let (_, output) = optimize(&(DECLARATIONS.to_owned() + &function), &pipeline(["passes=ownership-elimination"]));
        assert!(output.contains("release_value %0"), "{output}");
    }
}

#[test]
fn lower_aggregates_releases_the_value_whole() {
    let body = "
  destroy_value %0
  destroy_value %1";
    check("ownership-elimination,lower-aggregates", body, |function, _| function.contains("release_value %0"));
}

#[test]
fn combine_releases_a_new_value_whole() {
    let body = "
  %whole = struct $Connection (%1, %0)
  release_value %whole";
    check_lowered("combine", "Connection", body);
}

#[test]
fn early_code_motion_releases_the_enum_whole() {
    let body = "
  switch_enum %2, case #State.idle!enumelt: bb1, case #State.busy!enumelt: bb2
bb1:
  unreachable
bb2(%node : $Node):
  release_value %2";
    check_lowered("early-code-motion", "State", body);
}

#[test]
fn release_hoisting_does_not_pair_a_field_with_the_whole() {
    let body = "
  strong_retain %0
  %whole = struct $Connection (%1, %0)
  release_value %whole";
    check_lowered("release-hoisting", "Connection", body);
}
