//! Adds a pass of one's own to silmill, and measures it.
//!
//! ```sh
//! cargo run --example own_pass -- run datasets/sample --passes unused-copies
//! ```
//!
//! The result is the whole `silmill` command, so `impact`, `bisect` and the rest know the pass too.

use std::process::ExitCode;

use silmill::ir::{Function, Inst, Opcode, Stage};
use silmill::passes::{PassCx, PassDef, PassInfo, Refusal};
use silmill::pipeline::Registry;

silmill::bailouts! {
    enum Bail {
        /// The copy is used, or lives longer than the next instruction.
        Needed = "needed",
    }
}

static UNUSED_COPIES: PassDef<Bail> = PassDef {
    info: PassInfo {
        name: "unused-copies",
        summary: "Removes a copy that is destroyed as soon as it is made.",
        candidate: "a `copy_value`",
        stages: &[Stage::Ossa],
        ..PassInfo::PLAIN
    },
    run,
};

fn run(cx: &mut PassCx<'_, '_, Bail>) {
    for copy in cx.func().find_all(&[Opcode::CopyValue]) {
        let plan = plan(cx.func(), copy);
        cx.attempt(copy, plan, |edit, destroy| {
            edit.erase(destroy);
            edit.erase(copy);
        });
    }
}

/// The destroy that directly follows `copy` and is its only use.
fn plan(f: &Function<'_>, copy: Inst) -> Result<Inst, Refusal<Bail>> {
    let only_user = f.single_use(f.result(copy)).map(|operand| f.user(operand));
    let destroy = only_user.filter(|&user| f.opcode(user) == Opcode::DestroyValue && f.next(copy) == Some(user));
    destroy.ok_or(Refusal { why: Bail::Needed, at: copy })
}

fn main() -> ExitCode {
    silmill::cli::main(&Registry::default().with(&UNUSED_COPIES), std::env::args_os())
}
