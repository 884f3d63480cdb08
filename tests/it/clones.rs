//! The functions that passes make: their text, their order, and what happens when one fails.

use std::fmt::Write;

use silmill::pipeline::{Status, run_module};
use silmill::syntax::Module;

use crate::support::{optimize, pipeline};

const CALLEE: &str = "$@convention(thin) (@guaranteed { var Builtin.Int1 }) -> ()";
const NEW_BOX: &str = "  %box = alloc_box ${ var Builtin.Int1 }
  %field = project_box %box, 0
  %zero = integer_literal $Builtin.Int1, 0
  store %zero to [trivial] %field
";
const RETURN: &str = "  %void = tuple ()\n  return %void\n}\n\n";

fn call(callee: &str) -> String {
    format!("  %f = function_ref @{callee} : {CALLEE}\n  %r = apply %f(%box) : {CALLEE}\n")
}

fn receiver(name: &str, body: &str) -> String {
    format!(
        "sil private [ossa] @{name} : {CALLEE} {{\nbb0(%box : @guaranteed ${{ var Builtin.Int1 }}):\n{body}{RETURN}"
    )
}

fn allocator(name: &str, callee: &str) -> String {
    let header = format!("sil [ossa] @{name} : $@convention(thin) () -> () {{\nbb0:\n");
    format!("{header}{NEW_BOX}{}  destroy_value %box\n{RETURN}", call(callee))
}

fn promote(text: &str, pass: &str) -> String {
    optimize(text, &pipeline([format!("passes={pass}").as_str()])).1
}

#[test]
fn a_long_chain_of_callees_is_cloned_and_erased() {
    const LENGTH: usize = 10_000;
    let mut text = allocator("start", "link0");
    text.extend((0..LENGTH).map(|index| receiver(&format!("link{index}"), &call(&format!("link{}", index + 1)))));
    text += &receiver(&format!("link{LENGTH}"), "");
    let (outcome, output) = optimize(&text, &pipeline(["passes=mandatory-box-to-stack"]));
    assert_eq!(outcome.clones.len(), LENGTH + 1);
    assert_eq!(outcome.functions.iter().filter(|function| function.is_erased).count(), LENGTH + 1);
    assert!(outcome.functions.iter().all(|function| function.removed().copies() == 0));
    assert!(!output.contains("{ var"));
}

#[test]
fn clones_are_the_same_at_any_thread_count() {
    let mut text = receiver("shared", "");
    for index in 0..400 {
        text += &(allocator(&format!("start{index}"), &format!("own{index}"))
            + &receiver(&format!("own{index}"), &call("shared")));
    }
    let with_threads = |count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
        let (outcome, output) = pool.install(|| optimize(&text, &pipeline(["passes=box-to-stack"])));
        (format!("{:?}", (outcome.functions, outcome.clones)), output)
    };
    assert!(with_threads(1) == with_threads(3));
}

#[test]
fn a_clone_that_the_file_defines_is_reused_and_one_that_it_declares_is_defined() {
    let once = promote(&(allocator("first", "callee") + &receiver("callee", "")), "box-to-stack");
    let twice = promote(&(once + &allocator("second", "callee")), "box-to-stack");
    assert_eq!(twice.matches("function_ref @$s6calleeTf0s_n").count(), 2);
    assert_eq!(twice.matches("] @$s6calleeTf0s_n").count(), 1);

    let declaration = "sil @$s6calleeTf0s_n : $@convention(thin) (@inout_aliasable Builtin.Int1) -> ()\n\n";
    let defined = promote(&(allocator("first", "callee") + declaration + &receiver("callee", "")), "box-to-stack");
    assert!(!defined.contains(declaration.trim_end()) && defined.contains("] @$s6calleeTf0s_n"));
}

#[test]
fn a_clone_has_scopes_and_opened_types_of_its_own() {
    const ID: &str = "11111111-2222-3333-4444-555555555555";
    let scopes = format!(
        "sil @inlined : $@convention(thin) () -> ()\n\n\
         sil_scope 1 {{ loc \"a.swift\":1:1 parent @callee : {CALLEE} }}\n\
         sil_scope 2 {{ loc \"a.swift\":2:1 parent 1 }}\n\
         sil_scope 3 {{  parent @inlined : $@convention(thin) () -> () inlined_at 2 }}\n\n"
    );
    let body = format!(
        "  %text = string_literal utf8 \"a, scope 1\", loc \"a.swift\":3:1, scope 3\n\
         \x20 %open = open_existential_metatype undef : $@thick any Any.Type to $@thick (@opened(\"{ID}\", Any) Self).Type, scope 1\n\
         \x20 %type = metatype $@thick (@opened(\"{ID}\", Any) Self).Type, scope 2\n"
    );
    let output =
        promote(&(allocator("start", "callee") + &scopes + &receiver("callee", &body)), "mandatory-box-to-stack");
    assert!(!output.contains(ID));
    insta::assert_snapshot!(output[output.find("sil @inlined").unwrap()..].trim_end());
}

/// Each call permutes the boxes in another way, so the clones would number one for each subset.
#[test]
fn a_function_whose_clone_fails_is_left_as_it_was() {
    const COUNT: usize = 12;
    let ty = format!("$@convention(thin) ({}) -> ()", ["@guaranteed { var Builtin.Int1 }"; COUNT].join(", "));
    let names: Vec<_> = (0..COUNT).map(|index| format!("%{index}")).collect();
    let arguments: Vec<_> = names.iter().map(|name| format!("{name} : @guaranteed ${{ var Builtin.Int1 }}")).collect();
    let start = |name| {
        format!("sil [ossa] @{name} : {ty} {{\nbb0({}):\n  %f = function_ref @shuffle : {ty}\n", arguments.join(", "))
    };
    let mut text = start("shuffle");
    for index in 1..COUNT {
        let mut passed = names.clone();
        passed.swap(0, index);
        writeln!(text, "  apply %f({}) : {ty}", passed.join(", ")).unwrap();
    }
    text += &(RETURN.to_owned() + &start("needs_too_many") + NEW_BOX);
    let passed = [["%box"; COUNT / 2].join(", "), names[COUNT / 2..].join(", ")].join(", ");
    write!(text, "  apply %f({passed}) : {ty}\n  destroy_value %box\n{RETURN}").unwrap();
    let failing = text.clone();
    text += &(allocator("unaffected", "callee") + &receiver("callee", ""));

    let (module, pipeline) = (Module::new(&text), pipeline(["passes=box-to-stack"]));
    let outcome = run_module(&module, &pipeline.plan(module.form().stage), true, &|_| {});
    let statuses: Vec<_> = outcome.functions.iter().map(|function| function.status()).collect();
    assert_eq!(statuses, [Status::Ok, Status::OverLimit, Status::Ok, Status::Ok]);
    assert_eq!(outcome.clones.iter().map(|clone| clone.name.as_str()).collect::<Vec<_>>(), ["$s6calleeTf0s_n"]);
    let mut output = Vec::new();
    outcome.write_sil(&module, &mut output).unwrap();
    assert!(output.starts_with(failing.as_bytes()));
}
