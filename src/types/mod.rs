//! Interned types, calling conventions, declarations and three-valued type facts.
//!
//! A type is its text. Its structure is parsed one level at a time, when something asks.

mod abstraction;
mod declarations;
mod declare;
mod facts;
mod generics;
mod grammar;
pub mod lex;
mod members;
mod shape;
mod signature;
mod standard_library;
mod substitute;
mod table;
mod truth;

pub use declarations::{Decl, DeclFlags, DeclKind, DeclarationSources, Declarations, Member};
pub use facts::{Facts, TypeScope};
pub use generics::Generics;
pub(crate) use grammar::is_well_formed;
pub use members::Field;
pub use shape::{BoxField, Element, Shape, Wrapper};
pub use signature::{Convention, Parameter, Representation, Signature};
pub use table::{Ty, Types};
pub use truth::Truth;
