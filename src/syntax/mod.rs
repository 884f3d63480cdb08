//! Text in, text out: splitting a file into items, parsing and printing functions, diagnostics.

mod detect;
mod diagnostic;
mod items;
pub mod limits;
mod module;
mod parse;
mod print;
mod reader;
mod statements;

pub use diagnostic::{Diagnostic, ParseError};
pub use items::{FunctionItem, OtherItem};
pub use module::{FunctionId, Module};
pub use print::{print_function, print_inst};
pub use reader::Reader;
pub use statements::code_of;
