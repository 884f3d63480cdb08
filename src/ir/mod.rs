//! Functions in memory: the opcode table, values with use lists, and the editor.
//!
//! An instruction keeps its source text, with holes where it names values and blocks. Whatever
//! we do not model stays in that text, and so survives an edit.

mod attributes;
mod builder;
mod builtins;
mod calls;
mod cfg;
mod dominators;
mod editor;
mod entities;
mod evidence;
mod form;
mod function;
mod header;
mod infer;
mod memory;
mod moves;
mod opcode;
mod opcode_names;
mod opcode_table;
mod ownership;
mod padded;
pub(crate) mod scan;
mod sets;
mod storage;
mod text;

pub use attributes::Attrs;
pub use builder::{Builder, Point};
pub use builtins::BuiltinEffect;
pub use calls::Call;
pub use cfg::Cfg;
pub use dominators::Dominators;
pub use editor::Editor;
pub use entities::{Block, Def, Inst, Use, Value};
pub use form::{Dialect, Form, Stage};
pub use function::Function;
pub use header::{Header, Linkage};
pub use memory::{CastConsumption, MemoryUse};
pub use opcode::{Flags, OpcodeInfo, OwnershipRule, ResultCount, Role, TypeRule};
pub use opcode_table::Opcode;
pub use ownership::{OperandOwnership, Ownership};
pub(crate) use padded::Padded;
pub use sets::{EntityMap, EntitySet, Worklist};
pub(crate) use storage::{InstData, Storage, SuccessorData};
pub use text::DebugLocation;
pub(crate) use text::without_debug_suffix;
