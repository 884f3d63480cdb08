//! One side of a comparison, a package at a time: each function with its counts.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::{Better, FunctionName};
use crate::corpus::{Corpus, Input, discover};
use crate::investigate::InvestigateError;
use crate::ir::{Opcode, Stage};
use crate::pipeline::{Census, Status, for_each_definition};
use crate::report::{
    BailoutCells, FileStatus, FunctionCells, Metric, ModuleCells, Origin, PassCells, Results, ResultsError, Row, Rows,
};
use crate::syntax::{FunctionId, Module, Reader};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Section {
    Totals,
    Passes,
    Bailouts,
    Opcodes,
}

/// Something that is counted in each function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Quantity {
    pub section: Section,
    pub name: String,
    pub better: Better,
    /// It is also compared for each package and function.
    pub is_major: bool,
}

/// Numbers the quantities, in order of first appearance.
#[derive(Default)]
pub(super) struct Names {
    quantities: Vec<Quantity>,
    numbers: [FxHashMap<String, usize>; 4],
}

impl Names {
    pub fn get(&self, number: usize) -> &Quantity {
        &self.quantities[number]
    }

    /// Takes in the quantities of `side`, and gives its counts our numbers.
    pub fn adopt(&mut self, side: &mut PackageSide) {
        let theirs = side.names.quantities.iter();
        let numbers: Vec<_> = theirs.map(|it| self.number(it.section, &it.name, it.better, it.is_major)).collect();
        let counts = side.functions.iter_mut().flat_map(|function| &mut function.counts);
        counts.for_each(|(number, _)| *number = numbers[*number]);
    }

    fn number(&mut self, section: Section, name: &str, better: Better, is_major: bool) -> usize {
        self.numbers[section as usize].get(name).copied().unwrap_or_else(|| {
            self.numbers[section as usize].insert(name.to_owned(), self.quantities.len());
            self.quantities.push(Quantity { section, name: name.to_owned(), better, is_major });
            self.quantities.len() - 1
        })
    }
}

pub(super) struct Function {
    pub stage: &'static str,
    pub name: FunctionName,
    pub is_processed: bool,
    /// By the number of the quantity. One may appear several times.
    pub counts: Vec<(usize, i64)>,
}

#[derive(Default)]
pub(super) struct PackageSide {
    pub functions: Vec<Function>,
    pub unreadable_modules: BTreeSet<String>,
    /// The numbers in its counts, until [`Names::adopt`].
    names: Names,
}

type Stream<Cells> = Peekable<Box<dyn Rows<Cells>>>;

pub(super) struct ResultsSide {
    results: Results,
    modules: Stream<ModuleCells>,
    functions: Stream<FunctionCells<'static>>,
    passes: Stream<PassCells<'static>>,
    bailouts: Stream<BailoutCells<'static>>,
}

pub(super) enum Side {
    Results(Box<ResultsSide>),
    Dumps(Corpus),
}

/// The totals that are compared between dumps. For each, fewer is better.
pub(super) const DUMP_TOTALS: [&str; 7] =
    ["copies", "boxes", "retains", "releases", "destroys", "stack_slots", "instructions"];

impl Side {
    pub fn open(path: &Path) -> Result<Self, InvestigateError> {
        fn stream<Cells>(rows: impl Rows<Cells> + 'static) -> Stream<Cells> {
            (Box::new(rows) as Box<dyn Rows<Cells>>).peekable()
        }
        if !Results::is_at(path) {
            return Ok(Self::Dumps(discover(&[path.to_owned()])?));
        }
        let results = Results::open(path)?;
        let (modules, functions) = (stream(results.modules()?), stream(results.functions()?));
        let (passes, bailouts) = (stream(results.passes()?), stream(results.bailouts()?));
        Ok(Self::Results(Box::new(ResultsSide { results, modules, functions, passes, bailouts })))
    }

    pub fn config(&self) -> &BTreeMap<String, String> {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        match self {
            Self::Results(side) => &side.results.summary.config,
            Self::Dumps(_) => &NONE,
        }
    }

    pub fn packages(&self) -> BTreeSet<String> {
        match self {
            Self::Results(side) => side.results.summary.packages.keys().cloned().collect(),
            Self::Dumps(corpus) => corpus.inputs.iter().map(|input| input.package.name.clone()).collect(),
        }
    }

    /// The functions of `package` that count in totals. Packages must be taken in order.
    pub fn take(&mut self, package: &str) -> Result<PackageSide, InvestigateError> {
        match self {
            Self::Results(side) => Ok(side.take(package)?),
            Self::Dumps(corpus) => {
                let count = corpus.inputs.iter().take_while(|input| input.package.name == package).count();
                Ok(read_dumps(&Corpus { inputs: corpus.inputs.drain(..count).collect() }))
            }
        }
    }
}

fn rows_of<Cells: Send>(rows: &mut Stream<Cells>, package: &str) -> impl Rows<Cells> {
    std::iter::from_fn(move || rows.next_if(|row| row.as_ref().map_or(true, |row| *row.place.package == *package)))
}

impl ResultsSide {
    fn take(&mut self, package: &str) -> Result<PackageSide, ResultsError> {
        let (mut side, mut names) = (PackageSide::default(), Names::default());
        for row in rows_of(&mut self.modules, package) {
            let Row { place, cells, .. } = row?;
            side.unreadable_modules.extend(
                matches!(cells.status, FileStatus::Unreadable | FileStatus::NoSil).then(|| place.module.to_string()),
            );
        }
        let is_major = |metric: &Metric| Metric::major().iter().any(|major| major.name == metric.name);
        let totals: Vec<_> = Metric::ALL
            .iter()
            .map(|metric| (names.number(Section::Totals, metric.name, Better::Higher, is_major(metric)), metric))
            .collect();
        let mut positions = FxHashMap::default();
        for row in rows_of(&mut self.functions, package) {
            let Row { place, cells, metrics } = row?;
            if let Some(stage) = Stage::from_name(&place.stage).filter(|_| cells.origin.counts_in_totals()) {
                let name = FunctionName {
                    module: place.module.to_string(),
                    mangled: cells.function.to_string(),
                    demangled: cells.demangled.to_string(),
                };
                let counts = totals.iter().map(|&(number, metric)| (number, (metric.of)(&metrics))).collect();
                positions.insert((place.file, cells.function), side.functions.len());
                side.functions.push(Function {
                    stage: stage.name(),
                    name,
                    is_processed: *cells.status == *Status::Ok.name(),
                    counts,
                });
            }
        }
        for row in rows_of(&mut self.passes, package) {
            let Row { place, cells, metrics } = row?;
            let Some(&position) = positions.get(&(place.file, cells.function)) else { continue };
            let gains = Metric::major().iter().map(|metric| (metric.name, (metric.of)(&metrics), Better::Higher));
            let own = [
                ("candidates", cells.candidates.into(), Better::Neither),
                ("applied", cells.applied.into(), Better::Higher),
            ];
            for (name, count, better) in own.into_iter().chain(gains).filter(|&(_, count, _)| count != 0) {
                side.functions[position]
                    .counts
                    .push((names.number(Section::Passes, &[&cells.pass, "/", name].concat(), better, false), count));
            }
        }
        for row in rows_of(&mut self.bailouts, package) {
            let Row { place, cells, .. } = row?;
            let number =
                names.number(Section::Bailouts, &[&cells.pass, "/", &cells.reason].concat(), Better::Lower, false);
            positions
                .get(&(place.file, cells.function))
                .into_iter()
                .for_each(|&position| side.functions[position].counts.push((number, 1)));
        }
        Ok(PackageSide { names, ..side })
    }
}

/// A function's [`DUMP_TOTALS`] and its count of each opcode, if it can be parsed.
type Tally = Option<([i64; DUMP_TOTALS.len()], Vec<(Cow<'static, str>, i64)>)>;

fn read_dumps(corpus: &Corpus) -> PackageSide {
    let mut names = Names::default();
    let totals = DUMP_TOTALS
        .map(|name| names.number(Section::Totals, name, Better::Lower, !matches!(name, "destroys" | "stack_slots")));
    let mut side = PackageSide::default();
    let read = |input: &Input| {
        input.with_module(|module| tally_module(input, module)).ok().filter(|functions| !functions.is_empty())
    };
    let Ok(()) =
        corpus.process(read, |input, functions| {
            side.unreadable_modules.extend(functions.is_none().then(|| input.module.clone()));
            for (mut function, tally) in functions.into_iter().flatten() {
                if let Some((sums, opcodes)) = tally {
                    function.counts.extend(totals.into_iter().zip(sums));
                    function.counts.extend(opcodes.iter().map(|(opcode, count)| {
                        (names.number(Section::Opcodes, opcode, Better::Neither, false), *count)
                    }));
                }
                side.functions.push(function);
            }
            Ok::<_, !>(())
        });
    PackageSide { names, ..side }
}

fn tally_module(input: &Input, module: &Module<'_>) -> Vec<(Function, Tally)> {
    let counts_in_totals = |&id: &FunctionId| Origin::of(&module.function(id).header).counts_in_totals();
    let shares = for_each_definition(module, &|_| {}, |reader, ids| {
        ids.filter(counts_in_totals).map(|id| (id, tally(reader, id))).collect::<Vec<_>>()
    });
    let mut tallies: Vec<_> = shares.into_iter().flatten().collect();
    tallies.sort_by_key(|&(id, _)| id);
    let function = |(id, tally): (FunctionId, Tally)| {
        let item = module.function(id);
        let name = FunctionName {
            module: input.module.clone(),
            mangled: item.header.name.to_owned(),
            demangled: item.demangled_name().to_owned(),
        };
        (Function { stage: module.form().stage.name(), name, is_processed: tally.is_some(), counts: Vec::new() }, tally)
    };
    tallies.into_iter().map(function).collect()
}

fn tally(reader: &Reader<'_>, id: FunctionId) -> Tally {
    let f = reader.parse(id).ok()?;
    let (census, mut unknown) = (Census::of(&f), BTreeMap::new());
    let mut known = [0; Opcode::ALL.len()];
    for inst in f.insts_unordered() {
        match f.opcode(inst) {
            Opcode::Unknown => *unknown.entry(f.opcode_name(inst)).or_default() += 1,
            opcode => known[opcode as usize] += 1,
        }
    }
    let count = |opcode: Opcode| known[opcode as usize];
    let destroys = count(Opcode::DestroyValue) + count(Opcode::DestroyAddr);
    let totals = [
        census.copies().into(),
        count(Opcode::AllocBox),
        census.retains.into(),
        census.releases.into(),
        destroys,
        count(Opcode::AllocStack),
        census.instructions.into(),
    ];
    reader.recycle(f);
    let known =
        Opcode::ALL.iter().zip(known).filter(|&(_, count)| count > 0).map(|(it, count)| (it.name().into(), count));
    Some((totals, known.chain(unknown.into_iter().map(|(name, count)| (name.to_owned().into(), count))).collect()))
}
