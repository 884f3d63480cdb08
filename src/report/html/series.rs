//! Values over runs, stored once for each stretch of runs in which they do not change.

use std::collections::{BTreeMap, HashMap};

use serde::ser::{Serialize, SerializeSeq, Serializer};

/// About how many bytes `value` adds to the page.
pub(super) fn page_bytes(value: &impl Serialize) -> usize {
    let json = serde_json::to_vec(value).unwrap_or_default();
    json.len() + 5 * memchr::memchr_iter(b'<', &json).count() + 1
}

/// Rows of numbers under a key of names. Runs are added newest first.
#[derive(Default)]
pub(super) struct SeriesTable {
    series: BTreeMap<Vec<String>, Series>,
    pub bytes: usize,
}

/// In JSON, `[length, row, length, row, ...]` from the newest run back. `null` is no row.
#[derive(Default)]
struct Series {
    stretches: Vec<(usize, Option<Vec<i64>>)>,
    length: usize,
}

impl SeriesTable {
    /// `age` counts runs back from the newest. Zeros at the end of a row are left out.
    pub fn push(&mut self, key: Vec<String>, age: usize, mut row: Vec<i64>) {
        row.truncate(row.iter().rposition(|&number| number != 0).map_or(0, |last| last + 1));
        let series = self.series.entry(key).or_insert_with_key(|key| {
            self.bytes += page_bytes(key) + 4;
            Series::default()
        });
        let gap = (age > series.length).then(|| (age - series.length, None));
        for (length, row) in gap.into_iter().chain([(1, Some(row))]) {
            match series.stretches.last_mut() {
                Some((last_length, last_row)) if *last_row == row => *last_length += length,
                _ => {
                    self.bytes += page_bytes(&row) + 3;
                    series.stretches.push((length, row));
                }
            }
        }
        series.length = age + 1;
    }
}

impl Serialize for SeriesTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.series)
    }
}

impl Serialize for Series {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for (length, row) in &self.stretches {
            list.serialize_element(length)?;
            list.serialize_element(row)?;
        }
        list.end()
    }
}

/// Numbers each distinct string, in order of first appearance.
#[derive(Default)]
pub(super) struct Numbering(HashMap<String, i64>);

impl Numbering {
    pub fn of(&mut self, text: &str) -> i64 {
        let next = self.0.len() as i64;
        self.0.get(text).copied().unwrap_or_else(|| *self.0.entry(text.to_owned()).or_insert(next))
    }

    pub fn into_list(self) -> Vec<String> {
        let mut numbered: Vec<_> = self.0.into_iter().collect();
        numbered.sort_by_key(|&(_, number)| number);
        numbered.into_iter().map(|(text, _)| text).collect()
    }
}
