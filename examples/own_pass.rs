//! Adds a pass of one's own to silmill, and measures it.
//!
//! ```sh
//! cargo run --example own_pass -- run datasets/sample --passes unused-copies
//! ```
//!
//! The result is the whole `silmill` command, so `impact`, `bisect` and the rest know the pass too.

use std::process::ExitCode;

use silmill::ir::{Def, Function, Inst, Opcode, Ownership, Stage};
use silmill::passes::{PassCx, PassDef, PassInfo, Refusal};
use silmill::pipeline::Registry;

silmill::bailouts! {
    enum Bail {
        /// The original is not a guaranteed argument, so it may end before the copy does.
        ShortLived = "short-lived",
        /// Something other than a destroy takes ownership of the copy.
        Needed = "needed",
    }
}

static UNUSED_COPIES: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "unused-copies",
        summary: "Removes a copy of a guaranteed argument whose ownership nothing uses.",
        candidate: "a `copy_value`",
        stages: &[Stage::Ossa],
        ..PassInfo::PLAIN
    },
    run,
};

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    for copy in cx.func().find_all(&[Opcode::CopyValue]) {
        let plan = plan(cx.func(), copy);
        cx.attempt(copy, plan, |edit, destroys| {
            destroys.into_iter().for_each(|destroy| edit.erase(destroy));
            let original = edit.operand(copy, 0);
            edit.replace(copy, original);
        });
    }
}

/// The destroys of `copy`, if its original can stand in for it. The caller keeps that alive to the end.
fn plan(f: &Function<'_>, copy: Inst) -> Result<Vec<Inst>, Refusal<Bail>> {
    let original = f.operand(copy, 0);
    if f.def(original) != Def::Argument(f.entry()) || f.ownership(original) != Ownership::Guaranteed {
        return Err(Refusal { why: Bail::ShortLived, at: copy });
    }
    let consumes = f.uses(f.result(copy)).filter(|&operand| f.operand_ownership(operand).is_consume());
    let destroy = |user| match f.opcode(user) {
        Opcode::DestroyValue => Ok(user),
        _ => Err(Refusal { why: Bail::Needed, at: user }),
    };
    consumes.map(|operand| destroy(f.user(operand))).collect()
}

fn main() -> ExitCode {
    silmill::cli::main(&Registry::default().with(&UNUSED_COPIES), std::env::args_os())
}
