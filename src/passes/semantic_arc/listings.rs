//! Keeps `borrowed … from` right: it lists the lifetimes and scopes that enclose a guaranteed phi.

use smallvec::SmallVec;

use crate::analysis::borrows;
use crate::ir::{Dialect, Editor, EntitySet, Function, Inst, Opcode, Point, Use, Value};
use crate::syntax::Module;

/// The listings that name any of `values`.
pub(super) fn naming(f: &Function<'_>, values: impl IntoIterator<Item = Value>) -> EntitySet<Inst> {
    let values = values.into_iter().filter(|_| f.may_contain(Opcode::Borrowed));
    values.flat_map(|value| f.users(value)).filter(|&user| f.opcode(user) == Opcode::Borrowed).collect()
}

/// Replaces each listed value that no longer has a lifetime of its own by those that guarantee it.
pub(super) fn update(edit: &mut Editor<'_, '_>, listings: EntitySet<Inst>) {
    for listing in listings.iter() {
        let operands: SmallVec<Value, 4> = edit.operands(listing).collect();
        let updated = emit(edit, Point::Before(listing), operands[0], &operands[1..]);
        edit.replace(listing, updated);
    }
}

/// Gives a phi that has just become guaranteed its listing, unless `module` is from Swift 6.0,
/// which has no such instruction.
pub(super) fn add(edit: &mut Editor<'_, '_>, phi: Value, module: &Module<'_>) {
    struct HasListings(bool);
    let search = || HasListings(memchr::memmem::find(module.text().as_bytes(), b"= borrowed %").is_some());
    if edit.form().dialect == Dialect::Untyped || module.shared(search).0 {
        let uses: SmallVec<Use, 4> = edit.uses(phi).collect();
        let listed = emit(edit, Point::Start(edit.def_block(phi)), phi, &[phi]);
        uses.into_iter().for_each(|operand| edit.set_operand(operand, listed));
    }
}

fn emit(edit: &mut Editor<'_, '_>, at: Point, phi: Value, guarantors: &[Value]) -> Value {
    let mut enclosing = EntitySet::new();
    for &value in guarantors {
        match borrows::introducers(edit, value) {
            Some(scopes) => enclosing.extend(scopes.into_iter().map(|scope| edit.borrowed_from(scope))),
            None => enclosing.extend([value]),
        }
    }
    let (phi, enclosing) = (edit.typed(phi), edit.typed_list(&enclosing.iter().collect::<Vec<_>>()));
    edit.at(at).emit_value(format_args!("borrowed {phi} from ({enclosing})"))
}
