//! Users' text in a CSV cell.

use std::borrow::Cow;
use std::fmt;

use serde::{Serialize, Serializer};

/// What makes a spreadsheet read a cell as a formula, and the quote that prevents it.
const GUARDED_STARTS: &[u8] = b"=+-@\t\r'";

/// Text that stays text in a spreadsheet. It is written with a `'` in front if it starts like
/// a formula, as `== infix(_:_:)` does, and read back without. Never put it in JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text<'t>(pub Cow<'t, str>);

impl Text<'_> {
    pub(super) fn guarded(&self) -> Cow<'_, str> {
        let is_guarded = self.bytes().next().is_some_and(|first| GUARDED_STARTS.contains(&first));
        if is_guarded { format!("'{}", self.0).into() } else { Cow::Borrowed(self) }
    }

    pub(super) fn unguarded(cell: &str) -> &str {
        cell.trim_prefix('\'')
    }
}

impl<'t> From<&'t str> for Text<'t> {
    fn from(text: &'t str) -> Self {
        Self(Cow::Borrowed(text))
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(Cow::Owned(text))
    }
}

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.guarded())
    }
}
