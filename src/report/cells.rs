//! How the fields of a row become CSV cells, and back.
//!
//! A run writes several rows for each function, so this goes straight to bytes.

use super::Text;
use crate::types::lex;
use std::fmt::NumBuffer;

/// The type of a column, for formats that have types.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Flag,
    Integer,
    Text,
}

pub(super) trait Cell: Sized {
    const KIND: Kind;

    fn write(&self, out: &mut Vec<u8>);

    /// `cell` is what a CSV reader gives: it has no quotes.
    fn read(cell: &str) -> Option<Self>;
}

/// Neighbouring cells of a row. Declare them with [`cells`].
pub(super) trait Cells: Sized {
    const COLUMNS: &'static [(&'static str, Kind)];

    /// Appends each cell with a comma after it.
    fn write(&self, out: &mut Vec<u8>);

    /// `cells` has one for each of [`Self::COLUMNS`], or `None` where the file lacks the column.
    /// The error is the name of a column whose cell does not fit it.
    fn read<'c>(cells: impl Iterator<Item = Option<&'c str>>) -> Result<Self, &'static str>;
}

/// Declares a struct whose fields are the columns of its [`Cells`].
macro_rules! cells {
    ($(#[$meta:meta])* pub struct $name:ident $(<$text:lifetime>)? { $($(#[$doc:meta])* pub $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default)]
        pub struct $name $(<$text>)? { $($(#[$doc])* pub $field: $type,)* }

        impl $(<$text>)? $crate::report::cells::Cells for $name $(<$text>)? {
            const COLUMNS: &'static [(&'static str, $crate::report::cells::Kind)] =
                &[$((stringify!($field), <$type as $crate::report::cells::Cell>::KIND),)*];

            fn write(&self, out: &mut Vec<u8>) {
                $($crate::report::cells::Cell::write(&self.$field, out); out.push(b',');)*
            }

            fn read<'c>(mut cells: impl Iterator<Item = Option<&'c str>>) -> Result<Self, &'static str> {
                Ok(Self { $($field: match cells.next().flatten() {
                    Some(cell) => $crate::report::cells::Cell::read(cell).ok_or(stringify!($field))?,
                    None => Default::default(),
                },)* })
            }
        }
    };
}

/// Makes a [`Cell`] of a type with a few values, each written as a word.
macro_rules! words {
    ($type:ty: $kind:ident { $($value:tt $(::$variant:ident)? => $word:literal,)* }) => {
        impl $crate::report::cells::Cell for $type {
            const KIND: $crate::report::cells::Kind = $crate::report::cells::Kind::$kind;

            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(match self { $($value $(::$variant)? => $word,)* }.as_bytes());
            }

            fn read(cell: &str) -> Option<Self> {
                match cell { $($word => Some($value $(::$variant)?),)* _ => None }
            }
        }
    };
}

pub(super) use {cells, words};

/// Ends the row that [`Cells::write`] has begun.
pub(super) fn end_row(out: &mut [u8]) {
    *out.last_mut().expect("a row has a cell") = b'\n';
}

words!(bool: Flag { true => "true", false => "false", });

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Cell for $type {
            const KIND: Kind = Kind::Integer;

            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                match *self {
                    digit @ 0..=9 => out.push(b'0' + digit as u8),
                    number => out.extend_from_slice(number.format_into(&mut NumBuffer::new()).as_bytes()),
                }
            }

            fn read(cell: &str) -> Option<Self> {
                cell.parse().ok()
            }
        }
    )*};
}

integers!(u32, u64, usize, i64);

impl<T: Cell> Cell for Option<T> {
    const KIND: Kind = T::KIND;

    fn write(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|value| value.write(out));
    }

    fn read(cell: &str) -> Option<Self> {
        if cell.is_empty() { Some(None) } else { T::read(cell).map(Some) }
    }
}

impl Cell for Text<'_> {
    const KIND: Kind = Kind::Text;

    fn write(&self, out: &mut Vec<u8>) {
        let text = self.guarded();
        if lex::find_any(&text, 0, *b",\"\n\r").is_some() {
            out.push(b'"');
            out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
            out.push(b'"');
        } else {
            out.extend_from_slice(text.as_bytes());
        }
    }

    fn read(cell: &str) -> Option<Self> {
        Some(Text::unguarded(cell).to_owned().into())
    }
}
