//! Random valid functions whose opaque values pass through aggregates, switches, loops and phis.

use std::fmt::Write;

use fastrand::Rng;

/// Each type with its parts: one for an optional, two for a tuple.
const TYPES: [(&str, &[usize]); 6] = [
    ("T", &[]),
    ("(T, T)", &[0, 0]),
    ("Optional<T>", &[0]),
    ("Optional<(T, T)>", &[1]),
    ("(Optional<T>, T)", &[2, 0]),
    ("((T, T), Optional<T>)", &[1, 2]),
];
const MAX_DEPTH: u32 = 3;

#[derive(Clone)]
struct Owned {
    name: String,
    ty: usize,
}

struct Generator {
    random: Rng,
    text: String,
    names: u32,
    /// The values that the current region must consume.
    live: Vec<Owned>,
    /// The values of enclosing regions, which it may only read.
    outer: Vec<Owned>,
}

pub fn module(seeds: impl Iterator<Item = u64>) -> String {
    let mut text = "sil_stage raw\n\nimport Builtin\nimport Swift\n".to_owned();
    for seed in seeds {
        let mut generator =
            Generator { random: Rng::with_seed(seed), text: String::new(), names: 0, live: vec![], outer: vec![] };
        let results = generator.types();
        generator.region(0);
        let returned = generator.leave(&results);
        let outputs: Vec<_> = results.iter().map(|&ty| format!("@out {}", TYPES[ty].0)).collect();
        let exit = match results.len() {
            1 => format!("return {returned}"),
            _ => format!("%all = tuple ({returned})\n  return %all"),
        };
        let (outputs, body) = (outputs.join(", "), generator.text);
        write!(text, "\nsil [ossa] @f{seed} : $@convention(thin) <T where T : Error> () -> ({outputs}) {{\nbb0:\n{body}  {exit}\n}}\n").unwrap();
    }
    text
}

impl Generator {
    fn line(&mut self, line: String) {
        writeln!(self.text, "  {line}").unwrap();
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn define(&mut self, ty: usize, instruction: String) -> Owned {
        let name = self.name("%v");
        self.line(format!("{name} = {instruction}"));
        Owned { name, ty }
    }

    fn types(&mut self) -> Vec<usize> {
        (0..self.random.usize(1..4)).map(|_| self.random.usize(..TYPES.len()) * self.random.usize(..2)).collect()
    }

    fn take(&mut self, is_wanted: impl Fn(usize) -> bool) -> Option<Owned> {
        self.random.shuffle(&mut self.live);
        let index = self.live.iter().position(|value| is_wanted(value.ty))?;
        Some(self.live.swap_remove(index))
    }

    /// A value of type `ty` to consume: a live one, one built from others, or a new one.
    fn produce(&mut self, ty: usize) -> Owned {
        if let Some(value) = (self.random.u8(..4) > 0).then(|| self.take(|other| other == ty)).flatten() {
            return value;
        }
        let (text, parts) = TYPES[ty];
        let instruction = match (parts, self.random.u8(..4)) {
            (&[first, second], 1..) => format!("tuple ({}, {})", self.produce(first).name, self.produce(second).name),
            (&[payload], 2..) => format!("enum ${text}, #Optional.some!enumelt, {}", self.produce(payload).name),
            (&[_], 1) => format!("enum ${text}, #Optional.none!enumelt"),
            _ => format!("apply undef<{text}>() : $@convention(thin) <U> () -> @out U"),
        };
        self.define(ty, instruction)
    }

    /// Produces values of `types`, destroys the other live ones, and returns the list of names.
    fn leave(&mut self, types: &[usize]) -> String {
        let names: Vec<_> = types.iter().map(|&ty| self.produce(ty).name).collect();
        for value in std::mem::take(&mut self.live) {
            self.line(format!("destroy_value {}", value.name));
        }
        names.join(", ")
    }

    fn start_block(&mut self, label: &str, types: &[usize]) {
        let arguments: Vec<_> = types.iter().map(|&ty| Owned { name: self.name("%p"), ty }).collect();
        let list: Vec<_> =
            arguments.iter().map(|value| format!("{} : @owned ${}", value.name, TYPES[value.ty].0)).collect();
        let list = if list.is_empty() { String::new() } else { format!("({})", list.join(", ")) };
        writeln!(self.text, "{label}{list}:").unwrap();
        self.live.extend(arguments);
    }

    fn region(&mut self, depth: u32) {
        for _ in 0..self.random.u8(..6) {
            match self.random.u8(..if depth < MAX_DEPTH { 10 } else { 6 }) {
                0 => {
                    let ty = self.types()[0];
                    let value = self.produce(ty);
                    self.live.push(value);
                }
                choice @ (1 | 2) => self.read(choice == 1),
                3 => {
                    self.take(|_| true).into_iter().for_each(|value| self.line(format!("destroy_value {}", value.name)))
                }
                4 => self.destructure(),
                5 => {
                    let label = self.name("next");
                    self.line(format!("br {label}"));
                    self.start_block(&label, &[]);
                }
                choice => {
                    let (count, outer) = (self.random.usize(..=self.live.len()) / 2, self.outer.len());
                    self.outer.extend(self.live.drain(..count));
                    if choice == 6 {
                        self.repeat(depth + 1)
                    } else {
                        self.fork(depth + 1)
                    }
                    self.live.extend(self.outer.drain(outer..));
                }
            }
        }
    }

    fn read(&mut self, copies: bool) {
        let visible: Vec<_> = self.live.iter().chain(&self.outer).cloned().collect();
        let Some(value) = self.random.choice(visible) else { return };
        if copies {
            let copy = self.define(value.ty, format!("copy_value {}", value.name));
            self.live.push(copy);
        } else {
            let (ty, name) = (TYPES[value.ty].0, value.name);
            self.line(format!("apply undef<{ty}>({name}) : $@convention(thin) <U> (@in_guaranteed U) -> ()"));
        }
    }

    fn destructure(&mut self) {
        let Some(whole) = self.take(|ty| TYPES[ty].1.len() == 2) else { return };
        let parts: Vec<_> = TYPES[whole.ty].1.iter().map(|&ty| Owned { name: self.name("%d"), ty }).collect();
        self.line(format!("({}, {}) = destructure_tuple {}", parts[0].name, parts[1].name, whole.name));
        self.live.extend(parts);
    }

    /// Two arms that meet in phis, after a `switch_enum`, a `try_apply` or a `cond_br`.
    fn fork(&mut self, depth: u32) {
        let [left, right, join] = ["left", "right", "join"].map(|prefix| self.name(prefix));
        let ty = self.types()[0];
        let (terminator, results): (_, [&[usize]; 2]) = match self.take(|ty| TYPES[ty].1.len() == 1) {
            Some(Owned { name, ty }) => (
                format!(
                    "switch_enum {name}, case #Optional.some!enumelt: {left}, case #Optional.none!enumelt: {right}"
                ),
                [TYPES[ty].1, &[]],
            ),
            None if self.random.u8(..3) == 0 => {
                let callee = "$@convention(thin) <U, E where E : Error> () -> (@out U, @error_indirect E)";
                (
                    format!("try_apply undef<{}, T>() : {callee}, normal {left}, error {right}", TYPES[ty].0),
                    [&[ty], &[0]],
                )
            }
            None => (format!("cond_br undef, {left}, {right}"), [&[], &[]]),
        };
        self.line(terminator);
        let (phis, live) = (self.types(), self.live.clone());
        for (label, results) in [left, right].into_iter().zip(results) {
            self.live = live.clone();
            self.start_block(&label, results);
            self.region(depth);
            self.branch(&join, &phis);
        }
        self.start_block(&join, &phis);
    }

    fn repeat(&mut self, depth: u32) {
        let [header, again, done] = ["loop", "again", "done"].map(|prefix| self.name(prefix));
        let phis = self.types();
        self.branch(&header, &phis);
        self.start_block(&header, &phis);
        self.region(depth + 1);
        self.line(format!("cond_br undef, {again}, {done}"));
        let live = self.live.clone();
        self.start_block(&again, &[]);
        self.region(depth);
        self.branch(&header, &phis);
        self.live = live;
        self.start_block(&done, &[]);
    }

    fn branch(&mut self, target: &str, phis: &[usize]) {
        let passed = self.leave(phis);
        self.line(format!("br {target}({passed})"));
    }
}
