//! What a function knows of a type whose name is also that of a generic parameter.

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
}";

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
