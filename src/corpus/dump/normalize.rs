//! Removes from a dump what differs between two compilations of the same sources.

use std::collections::HashMap;
use std::path::Path;

use regex::bytes::{Captures, Regex};

pub(super) struct Normalizer {
    /// Group 1 and 2 are a UUID's introducer and the UUID. Any other match is one of `folders`.
    pattern: Regex,
    folders: HashMap<Vec<u8>, String>,
}

impl Normalizer {
    /// `folders` gives the name that stands for each folder of this machine, innermost first.
    pub fn new(folders: &[(&Path, &str)]) -> Result<Self, regex::Error> {
        let folders = folders.iter().map(|(path, name)| (format!("{}/", path.display()), format!("{name}/")));
        let folders: Vec<_> = folders.collect();
        let mut alternatives = vec![r#"(@opened\("|@pack_element\("| uuid ")([0-9A-F-]{36})"#.to_owned()];
        alternatives.extend(folders.iter().map(|(path, _)| regex::escape(path)));
        let folders = folders.into_iter().map(|(path, name)| (path.into_bytes(), name)).collect();
        Ok(Self { pattern: Regex::new(&alternatives.join("|"))?, folders })
    }

    /// Swift names each opened type with a UUID drawn from the clock; these are numbered in order.
    pub fn apply(&self, sil: &[u8]) -> Vec<u8> {
        let mut numbers = HashMap::new();
        let replacement = |found: &Captures<'_>| match found.get(2) {
            Some(uuid) => {
                let next = numbers.len() + 1;
                let number = *numbers.entry(uuid.as_bytes().to_vec()).or_insert(next);
                [&found[1], format!("00000000-0000-0000-0000-{number:012X}").as_bytes()].concat()
            }
            None => self.folders[&found[0]].clone().into_bytes(),
        };
        self.pattern.replace_all(sil, replacement).into_owned()
    }
}
