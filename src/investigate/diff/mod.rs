//! Compares two results folders, or two folders of dumps, over the functions that both processed.

mod gate;
mod render;
mod side;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Serialize;

pub use self::gate::Gate;
pub use self::render::{Format, signed};
use self::side::{Function, Names, PackageSide, Quantity, Section, Side};
use super::InvestigateError;
use crate::report::Results;

/// Which way a quantity is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Better {
    Higher,
    Lower,
    Neither,
}

/// One quantity on both sides, summed over matched functions.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub stage: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<FunctionName>,
    /// A metric, `PASS/QUANTITY`, `PASS/REASON` or an opcode.
    pub name: String,
    pub better: Better,
    pub old: i64,
    pub new: i64,
    pub change: i64,
}

impl Change {
    /// `None` if there was none before.
    pub fn percent(&self) -> Option<f64> {
        (self.old != 0).then(|| 100.0 * self.change as f64 / self.old.abs() as f64)
    }

    /// The change, positive if it is for the better.
    fn gain(&self) -> i64 {
        match self.better {
            Better::Higher => self.change,
            Better::Lower => -self.change,
            Better::Neither => 0,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct FunctionName {
    pub module: String,
    pub mangled: String,
    pub demangled: String,
}

/// A function that only one side has, or only one processed.
#[derive(Clone, Debug, Serialize)]
pub struct Unmatched {
    pub stage: String,
    pub package: String,
    pub function: FunctionName,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Comparison {
    pub matched_functions: u64,
    /// Keys of the configs that differ, with their old and new values.
    pub config_changes: BTreeMap<String, [Option<String>; 2]>,
    pub totals: Vec<Change>,
    /// These four list only what changed.
    pub passes: Vec<Change>,
    pub bailouts: Vec<Change>,
    pub opcodes: Vec<Change>,
    pub packages: Vec<Change>,
    pub regressions: Vec<Change>,
    pub improvements: Vec<Change>,
    pub added: Vec<Unmatched>,
    pub removed: Vec<Unmatched>,
    pub newly_unprocessed: Vec<Unmatched>,
    pub newly_processed: Vec<Unmatched>,
    /// Modules, as `PACKAGE/MODULE (STAGE)`, of which the new side has no function at all.
    pub lost_modules: BTreeSet<String>,
}

impl Comparison {
    /// Whether the new side processed less than the old one for a reason other than changed code.
    pub fn has_lost_coverage(&self) -> bool {
        !self.newly_unprocessed.is_empty() || !self.lost_modules.is_empty()
    }
}

/// Compares what is at `old` and `new`, keeping the `top` regressions and improvements.
pub fn compare(old: &Path, new: &Path, top: usize) -> Result<Comparison, InvestigateError> {
    if Results::is_at(old) != Results::is_at(new) && old.exists() && new.exists() {
        let (results, other) = if Results::is_at(old) { (old, new) } else { (new, old) };
        return Err(InvestigateError::Premise(format!(
            "{} is a results folder and {} is not: compare two of a kind",
            results.display(),
            other.display()
        )));
    }
    let is_file_pair = old.is_file() && new.is_file();
    let (mut old, mut new) = (Side::open(old)?, Side::open(new)?);
    let mut comparer = Comparer { top, is_file_pair, ..Comparer::default() };
    for key in old.config().keys().chain(new.config().keys()) {
        let values = [&old, &new].map(|side| side.config().get(key).cloned());
        comparer.comparison.config_changes.extend((values[0] != values[1]).then(|| (key.clone(), values)));
    }
    for package in old.packages().union(&new.packages()) {
        let (old, new) = rayon::join(|| old.take(package), || new.take(package));
        let mut sides = [old?, new?];
        sides.iter_mut().for_each(|side| comparer.names.adopt(side));
        comparer.package(package, sides);
    }
    Ok(comparer.finish())
}

/// Old and new sums, by stage and quantity.
type Sums = FxHashMap<(&'static str, usize), [i64; 2]>;

#[derive(Default)]
struct Comparer {
    top: usize,
    /// Two single files are compared whatever their names.
    is_file_pair: bool,
    names: Names,
    sums: Sums,
    comparison: Comparison,
}

impl Comparer {
    fn package(&mut self, package: &str, [old, new]: [PackageSide; 2]) {
        let is_file_pair = self.is_file_pair;
        let module_of = |function: &Function| {
            (if is_file_pair { String::new() } else { function.name.module.clone() }, function.stage)
        };
        let unmatched = |function: Function| Unmatched {
            stage: function.stage.to_owned(),
            package: package.to_owned(),
            function: function.name,
        };
        let new_modules: BTreeSet<_> = new.functions.iter().map(module_of).collect();
        // A name can repeat, as in the output of `-sil-print-function`: those pair off in order.
        let mut positions = FxHashMap::<_, VecDeque<usize>>::default();
        for (position, function) in new.functions.iter().enumerate() {
            positions.entry((module_of(function), function.name.mangled.clone())).or_default().push_back(position);
        }
        let (mut unclaimed, mut sums): (Vec<_>, _) = (new.functions.into_iter().map(Some).collect(), Sums::default());
        for function in old.functions {
            let position =
                positions.get_mut(&(module_of(&function), function.name.mangled.clone())).and_then(VecDeque::pop_front);
            match position.and_then(|position| unclaimed[position].take()) {
                Some(twin) if function.is_processed && twin.is_processed => {
                    self.matched(package, [function, twin], &mut sums)
                }
                Some(twin) if function.is_processed => self.comparison.newly_unprocessed.push(unmatched(twin)),
                Some(twin) if twin.is_processed => self.comparison.newly_processed.push(unmatched(twin)),
                Some(_) => {}
                None if new.unreadable_modules.contains(&function.name.module) => {
                    self.comparison.newly_unprocessed.push(unmatched(function))
                }
                None => {
                    if !new_modules.contains(&module_of(&function)) {
                        self.comparison
                            .lost_modules
                            .insert(format!("{package}/{} ({})", function.name.module, function.stage));
                    }
                    self.comparison.removed.push(unmatched(function));
                }
            }
        }
        for function in unclaimed.into_iter().flatten() {
            let list =
                if function.is_processed { &mut self.comparison.added } else { &mut self.comparison.newly_unprocessed };
            list.push(unmatched(function));
        }
        let of_package =
            self.changes(&sums, |quantity| quantity.is_major).into_iter().filter(|change| change.change != 0);
        self.comparison
            .packages
            .extend(of_package.map(|change| Change { package: Some(package.to_owned()), ..change }));
        for (key, [old, new]) in sums {
            let total = self.sums.entry(key).or_default();
            *total = [total[0] + old, total[1] + new];
        }
        self.keep_top();
    }

    fn matched(&mut self, package: &str, pair: [Function; 2], sums: &mut Sums) {
        self.comparison.matched_functions += 1;
        let add_to = |sums: &mut Sums| {
            for (side, function) in pair.iter().enumerate() {
                function
                    .counts
                    .iter()
                    .for_each(|&(quantity, count)| sums.entry((function.stage, quantity)).or_default()[side] += count);
            }
        };
        add_to(sums);
        if pair[0].counts != pair[1].counts {
            let mut own = Sums::default();
            add_to(&mut own);
            for change in
                self.changes(&own, |quantity| quantity.is_major).into_iter().filter(|change| change.gain() != 0)
            {
                let list = if change.gain() < 0 {
                    &mut self.comparison.regressions
                } else {
                    &mut self.comparison.improvements
                };
                list.push(Change { package: Some(package.to_owned()), function: Some(pair[1].name.clone()), ..change });
            }
        }
    }

    fn keep_top(&mut self) {
        for list in [&mut self.comparison.regressions, &mut self.comparison.improvements] {
            list.sort_by_key(|change| std::cmp::Reverse(change.gain().abs()));
            list.truncate(self.top);
        }
    }

    /// The `wanted` quantities of `sums`, by stage and then in order of first appearance.
    fn changes(&self, sums: &Sums, wanted: impl Fn(&Quantity) -> bool) -> Vec<Change> {
        let sorted: BTreeMap<_, _> =
            sums.iter().filter(|((_, quantity), _)| wanted(self.names.get(*quantity))).collect();
        let change = |(&(stage, quantity), &[old, new]): (&(&str, usize), &[i64; 2])| {
            let Quantity { name, better, .. } = self.names.get(quantity);
            Change {
                stage: stage.to_owned(),
                package: None,
                function: None,
                name: name.clone(),
                better: *better,
                old,
                new,
                change: new - old,
            }
        };
        sorted.into_iter().map(change).collect()
    }

    fn finish(self) -> Comparison {
        let changed = |section| {
            let mut changes = self.changes(&self.sums, |quantity| quantity.section == section);
            changes.retain(|change| change.change != 0);
            changes.sort_by_key(|change| {
                (change.stage.clone(), std::cmp::Reverse(change.change.abs()), change.name.clone())
            });
            changes
        };
        let totals = self.changes(&self.sums, |quantity| quantity.section == Section::Totals);
        Comparison {
            totals,
            passes: changed(Section::Passes),
            bailouts: changed(Section::Bailouts),
            opcodes: changed(Section::Opcodes),
            ..self.comparison
        }
    }
}
