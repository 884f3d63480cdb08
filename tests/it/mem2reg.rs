//! What is too large for a snapshot of mem2reg.

use crate::support::{optimize, pipeline};

#[test]
fn copies_of_one_value_in_many_slots_all_go_within_the_budget() {
    let slot = |i| {
        format!(
            "%slot{i} = alloc_stack $Builtin.NativeObject\n%copy{i} = copy_value %0\nstore %copy{i} to [init] %slot{i}\n\
             %lent{i} = load_borrow %slot{i}\nfix_lifetime %lent{i}\nend_borrow %lent{i}\n\
             destroy_addr %slot{i}\ndealloc_stack %slot{i}\n"
        )
    };
    let text = format!(
        "sil_stage canonical\nsil [ossa] @f : $@convention(thin) (@owned Builtin.NativeObject) -> @owned Builtin.NativeObject {{\n\
         bb0(%0 : @owned $Builtin.NativeObject):\n{}  return %0\n}}\n",
        (0..2000).map(slot).collect::<String>()
    );
    let (outcome, _) = optimize(&text, &pipeline(["passes=mem2reg"]));
    assert_eq!(outcome.functions[0].steps[0].record.applied, 2000);
    assert_eq!(outcome.functions[0].removed().copy_values, 2000);
}
