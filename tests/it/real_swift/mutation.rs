//! Breaks real functions at random, and compares our verifier's verdict with Swift's.

use std::collections::BTreeSet;
use std::process::Command;

use fastrand::Rng;
use rayon::prelude::*;
use regex::Regex;
use silmill::corpus::Source;
use silmill::ir::{Attrs, Function, Inst, Opcode};
use silmill::syntax::{Module, Reader, print_function, print_inst};
use silmill::verify::verify;

use super::run;
use crate::corpus::shared;

const FUNCTIONS: usize = 150;
const MUTANTS_OF_EACH: usize = 5;
/// Longer functions cost Swift's parser more, and are no harder to verify.
const MAX_INSTRUCTIONS: usize = 400;
/// An instruction moves by at most this many places.
const MAX_MOVE: usize = 8;

struct Mutant {
    what: String,
    text: String,
    we_reject: bool,
}

/// A function, with what Swift needs to read it alone.
struct Subject {
    declarations: String,
    text: String,
    mutants: Vec<Mutant>,
}

fn is_mutable(f: &Function<'_>, inst: Inst) -> bool {
    use Opcode::{CopyAddr, CopyValue, DeallocStack, DestroyAddr, DestroyValue, EndBorrow};
    matches!(f.opcode(inst), DestroyValue | DestroyAddr | EndBorrow | DeallocStack | CopyValue | CopyAddr)
        || f.has_attr(inst, Attrs::COPY)
}

/// How far `inst` can move over `neighbours` with each definition still before its uses.
fn reach(f: &Function<'_>, inst: Inst, neighbours: impl Iterator<Item = Inst>) -> usize {
    let feeds = |def, user| f.operands(user).any(|value| f.def_inst(value) == Some(def));
    neighbours.take(MAX_MOVE).take_while(|&it| !f.is_terminator(it) && !feeds(it, inst) && !feeds(inst, it)).count()
}

/// Drops, duplicates or moves `inst`, or makes its copy a take. `text` is `f` as we print it.
fn mutate(f: &Function<'_>, text: &str, inst: Inst, random: &mut Rng) -> Option<(&'static str, String)> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let index = f.all_insts().position(|other| other == inst)?;
    let at = (0..lines.len()).filter(|&at| lines[at].starts_with("  ")).nth(index)?;
    let line = lines[at].clone();
    let result = line.trim().split_once(" = ").filter(|_| f.results(inst).len() == 1);
    let what = match (random.u8(..4), f.opcode(inst), result) {
        (0, Opcode::CopyValue, Some((copy, instruction))) => {
            lines.remove(at);
            let uses = Regex::new(&format!(r"{copy}\b")).unwrap();
            return Some(("bypass", uses.replace_all(&lines.join("\n"), instruction.split(' ').nth(1)?).into_owned()));
        }
        (0, _, None) => {
            lines.remove(at);
            "drop"
        }
        (1, ..) => {
            lines.insert(at, result.map_or(line.clone(), |(_, instruction)| format!("  %again = {instruction}")));
            "duplicate"
        }
        (2, Opcode::Load | Opcode::CopyAddr, _) if !f.has_attr(inst, Attrs::TAKE) => {
            lines[at] = line.replace("load [copy]", "load [take]").replace("copy_addr ", "copy_addr [take] ");
            "take at"
        }
        _ => {
            let places = at - reach(f, inst, f.insts_before(inst))..=at + reach(f, inst, f.insts_after(inst));
            let to = random.choice(places.filter(|&to| to != at).collect::<Vec<_>>())?;
            lines.remove(at);
            lines.insert(to, line.clone());
            "move"
        }
    };
    Some((what, lines.join("\n")))
}

fn subject<'a>(reader: &Reader<'a>, f: &Function<'a>, random: &mut Rng) -> Option<Subject> {
    let targets: Vec<_> = f.all_insts().filter(|&inst| is_mutable(f, inst)).collect();
    if !f.has_ownership() || targets.len() < MUTANTS_OF_EACH || f.inst_capacity() > MAX_INSTRUCTIONS {
        return None;
    }
    let callees: BTreeSet<_> = f.find_all(&[Opcode::FunctionRef]).into_iter().filter_map(|it| f.symbol(it)).collect();
    let headers = callees.into_iter().filter(|&name| name != f.name()).filter_map(|name| reader.module().find(name));
    let declarations = headers.map(|id| reader.module().function(id).header);
    let declarations = declarations.map(|header| format!("sil @{} : {}\n", header.name, header.ty)).collect();
    let mut text = String::new();
    print_function(f, &mut text);
    let mutants = (0..MUTANTS_OF_EACH).filter_map(|_| {
        let inst = *random.choice(&targets)?;
        let (what, text) = mutate(f, &text, inst, random)?;
        let we_reject = !verify(&reader.parse_text(&text).unwrap()).violations.is_empty();
        Some(Mutant { what: format!("@{}: {what} `{}`", f.name(), print_inst(f, inst)), text, we_reject })
    });
    Some(Subject { mutants: mutants.collect(), declarations, text })
}

fn swift_verdict(declarations: &str, function: &str) -> Result<String, String> {
    let file = tempfile::NamedTempFile::with_suffix(".sil").unwrap();
    let imports = "import Builtin\nimport Swift\nimport SwiftShims";
    std::fs::write(&file, format!("sil_stage canonical\n{imports}\n{declarations}{function}\n")).unwrap();
    run(Command::new("sil-opt").arg(file.path()).args(["-module-name", "mutant", "-enable-sil-verify-all"]))
}

#[test]
#[ignore = "needs Swift and SILMILL_SHARED"]
fn we_reject_nearly_every_mutant_that_swift_rejects() {
    let version = run(Command::new("swiftc").arg("--version")).unwrap();
    let release = &Regex::new(r"Swift version (\d+\.\d+)").unwrap().captures(&version).unwrap()[1];
    let source = Source::read(&shared(&format!("corpus/swift-{release}/input/ossa/Swift.sil.zst"))).unwrap();
    let module = Module::new(source.text().unwrap());
    let (mut random, mut ids) = (Rng::with_seed(1), module.definitions().collect::<Vec<_>>());
    random.shuffle(&mut ids);
    let subjects: Vec<_> = module.read(|reader| {
        ids.iter().filter_map(|&id| subject(reader, &reader.parse(id).unwrap(), &mut random)).take(FUNCTIONS).collect()
    });
    let readable = subjects.par_iter().filter(|it| swift_verdict(&it.declarations, &it.text).is_ok());
    let verdicts: Vec<_> = readable
        .flat_map_iter(|it| it.mutants.iter().map(|mutant| (mutant, swift_verdict(&it.declarations, &mutant.text))))
        .collect();
    for (mutant, swifts) in verdicts.iter().filter(|(mutant, swifts)| mutant.we_reject != swifts.is_err()) {
        match swifts {
            Ok(_) => println!("only we reject {}", mutant.what),
            Err(complaint) => println!("only Swift rejects {}: {complaint:.300}", mutant.what),
        }
    }
    let rejected: Vec<_> = verdicts.iter().filter(|(_, swifts)| swifts.is_err()).collect();
    let caught = rejected.iter().filter(|(mutant, _)| mutant.we_reject).count();
    println!("of {} mutants Swift {release} rejects {}, and we {caught} of those", verdicts.len(), rejected.len());
    assert!(rejected.len() >= FUNCTIONS && caught * 100 >= rejected.len() * 98);
}
