//! Moves each release up past what cannot tell whether an object is alive.

use super::flow::{Direction, Flow, Insts, Web, by_root};
use super::{Bail, Cx, check_movable, new_search};
use crate::analysis::access_path::BaseKind;
use crate::analysis::alias::Aliases;
use crate::analysis::budget::Exhausted;
use crate::analysis::effects::Effects;
use crate::analysis::retains::{Above, RELEASES, RetainSearch};
use crate::ir::{Flags, Function, Inst, Opcode, Value};
use crate::passes::Rewrite;
use crate::passes::counters::RELEASES_MOVED;
use crate::transform::dead_code::erase_with_operands;

pub(super) fn hoist_releases(cx: &mut Cx<'_, '_>) {
    let (search, aliases) = (new_search(cx), Aliases::new(cx.reader()));
    let releases = cx.func().find_all(&RELEASES).into_iter().filter(|&it| check_movable(cx.func(), it).is_ok());
    for (root, releases) in by_root(cx.func(), releases).iter() {
        match plan(cx.func(), &search, &aliases, root, releases) {
            // Looking for its pair has given each release a reason to stay.
            Ok(hoists) if hoists.is_empty() => {}
            plan => {
                let plan = plan.map_err(|Exhausted| Bail::OverBudget.at(releases[0]));
                cx.attempt(releases[0], plan, |edit, hoists| rewrite(edit, root, &hoists));
            }
        }
    }
}

struct Hoist {
    /// Without the stops at which it meets a retain.
    web: Web,
    retains: Insts,
    /// It does more than take a cheaper form where it stands.
    is_earlier: bool,
}

fn plan<'a>(
    f: &Function<'a>,
    search: &RetainSearch<'_, 'a>,
    aliases: &Aliases<'_, 'a>,
    root: Value,
    releases: &[Inst],
) -> Result<Vec<Hoist>, Exhausted> {
    let is_in_the_way = &|inst| !is_indifferent(f, aliases, inst);
    let flow = Flow { f, direction: Direction::Up, budget: &search.budget, root, is_in_the_way };
    let mut hoists = Vec::new();
    for mut web in flow.webs(releases)?.into_iter().filter(|web| !web.is_settled(f, root) && f.can_be_operand(root)) {
        let (is_earlier, mut retains) = (web.stops != web.sources, Insts::new());
        for stop in std::mem::take(&mut web.stops) {
            match f.prev(stop).map(|last| search.up_from(f, last, f.rc_root(root))).transpose()? {
                Some(Above::Retain(retain)) => retains.push(retain),
                _ => web.stops.push(stop),
            }
        }
        if web.stops.len() <= web.sources.len() + retains.len() {
            hoists.push(Hoist { web, retains, is_earlier });
        }
    }
    Ok(hoists)
}

/// Whether `inst` and any deinit do the same in either order.
fn is_indifferent<'a>(f: &Function<'a>, aliases: &Aliases<'_, 'a>, inst: Inst) -> bool {
    let is_plain = |value| !f.is_address(value) && f.value_type(value).is_some_and(|ty| f.is_trivial(ty).is_yes());
    let is_private = |address| {
        let base = f.access_base(address);
        base.kind == BaseKind::Stack && aliases.exposure(f, base.address) == Effects::NONE
    };
    match f.opcode(inst) {
        Opcode::Br | Opcode::CondBr | Opcode::SwitchValue | Opcode::AllocStack => true,
        Opcode::DeallocStack => f.is_address(f.operand(inst, 0)),
        Opcode::Load | Opcode::Store => f
            .operands(inst)
            .chain(f.results(inst))
            .all(|it| if f.is_address(it) { is_private(it) } else { is_plain(it) }),
        Opcode::SwitchEnum | Opcode::DebugValue => f.operands(inst).all(is_plain),
        _ => f.effects(inst).contains(Flags::PURE) && f.operands(inst).all(is_plain),
    }
}

fn rewrite(edit: &mut Rewrite<'_, '_>, root: Value, hoists: &[Hoist]) {
    for Hoist { web, is_earlier, .. } in hoists {
        let (first_new, unmoved) = (edit.inst_capacity(), edit.first_moves(&web.sources));
        web.place(edit, root);
        if *is_earlier && !web.stops.is_empty() {
            edit.count(&RELEASES_MOVED, unmoved);
        }
        if *is_earlier || unmoved == 0 {
            edit.mark_moved_since(first_new);
        }
    }
    for &old in hoists.iter().flat_map(|hoist| hoist.retains.iter().chain(&hoist.web.sources)) {
        erase_with_operands(edit, old);
    }
}
