//! What a function knows of a type whose name or fields may mislead.

use silmill::syntax::Module;
use silmill::types::Truth::{self, No, Unknown, Yes};

const DECLARATIONS: &str = "sil_stage canonical
import Swift
struct Count {
  @_hasStorage var number: Int
}
class Node {
}
struct Stretch<Range> {
  @_hasStorage var indices: Range<Int>
}
struct Holder<Node> {
  @_hasStorage var node: Node
}
struct Tagged<Tag> : ~Copyable where Tag : ~Copyable {
  @_hasStorage var number: Int
}
extension Tagged : Copyable where Tag : Copyable {
}
struct Row<each Cell, Last> {
  @_hasStorage var last: Last
}
struct State {
  @_hasStorage var number: Int
}
// closure #1 in init() in State #1 in main()
sil @member_of_a_local_type : $@convention(thin) () -> ()
// Count #1 () in main()
sil @local_function : $@convention(thin) () -> ()";

/// Whether `ty` is trivial, and whether it is loadable, in a function with these `generics`.
fn layout(generics: &str, ty: &str) -> (Truth, Truth) {
    let text = format!(
        "{DECLARATIONS}\nsil [ossa] @f : $@convention(thin) {generics} (@inout {ty}) -> () {{\nbb0(%0 : $*{ty}):\n  \
         unreachable\n}}\n"
    );
    let module = Module::new(&text);
    module.read(|reader| {
        let facts = reader.parse(module.find("f").unwrap()).unwrap().facts(reader.types().intern(ty));
        (facts.trivial, facts.loadable)
    })
}

#[test]
fn a_name_with_arguments_is_no_generic_parameter() {
    assert_eq!(layout("<Range>", "Range"), (No, No));
    assert_eq!(layout("<Range>", "Range<Int>"), (Yes, Yes));
    assert_eq!(layout("", "Stretch<String>"), (Yes, Yes));
}

#[test]
fn a_name_of_two_types_has_the_facts_that_they_share() {
    assert_eq!(layout("<Count>", "Count"), (Unknown, Unknown));
    assert_eq!(layout("<Node>", "Node"), (No, Unknown));
    assert_eq!(layout("<Node where Node : AnyObject>", "Node"), (No, Yes));
    assert_eq!(layout("<Error>", "Error"), (No, No));
    assert_eq!(layout("", "Holder<Int>"), (Unknown, Unknown));
}

#[test]
fn a_name_that_a_local_type_has_too_gives_no_facts() {
    assert_eq!(layout("", "State"), (Unknown, Unknown));
    assert_eq!(layout("", "Count"), (Yes, Yes));
}

#[test]
fn an_argument_that_no_field_holds_can_make_a_type_noncopyable() {
    assert_eq!(layout("", "Tagged<Node>"), (Yes, Yes));
    assert_eq!(layout("<T where T : ~Copyable>", "Tagged<T>"), (Unknown, Yes));
}

#[test]
fn a_pack_is_not_substituted_as_one_type() {
    assert_eq!(layout("", "Row<Int, Node>"), (No, Yes));
    assert_eq!(layout("", "Row<Int, Int, Node>"), (Unknown, Unknown));
    Module::new(DECLARATIONS).read(|reader| {
        let types = reader.types();
        let cells = types.substitute(types.intern("(repeat each Cell)"), &["Cell"], &[types.intern("Int")]);
        assert!(!types.is_spellable(cells));
    });
}
