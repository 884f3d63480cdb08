//! Prints the table of standard library facts for the dumps named. `scripts/stdlib-facts` runs it.

use silmill::syntax::Module;
use silmill::types::Declarations;

fn main() -> std::io::Result<()> {
    let mut library = Declarations::default();
    for path in std::env::args_os().skip(1) {
        library.merge(Module::declarations_in(&std::fs::read_to_string(path)?));
    }
    print!("{}", library.to_client_table());
    Ok(())
}
