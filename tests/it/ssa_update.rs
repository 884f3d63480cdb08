//! Phi placement on random control flow, against reaching definitions found by brute force.

use std::collections::BTreeSet;

use silmill::ir::{Block, Function};
use silmill::syntax::Module;
use silmill::transform::ssa_update::{Placement, Source};

/// A function of structured branches and loops, so that its control flow is reducible.
fn random_function(random: &mut fastrand::Rng) -> String {
    let (mut text, mut closers) = ("sil @f : $@convention(thin) () -> () {\nbb0:\n".to_owned(), Vec::new());
    let branch = "  cond_br undef";
    for n in 0..24 {
        match random.u8(0..4) {
            0 => {
                text += &format!("  br head{n}\nhead{n}:\n");
                closers.push(format!("{branch}, back{n}, done{n}\nback{n}:\n  br head{n}\ndone{n}:\n"));
            }
            1 => {
                text += &format!("{branch}, skip{n}, then{n}\nskip{n}:\n  br join{n}\nthen{n}:\n");
                closers.push(format!("  br join{n}\njoin{n}:\n"));
            }
            _ => text += &closers.pop().unwrap_or_default(),
        }
    }
    text + &closers.into_iter().rev().collect::<String>() + "  unreachable\n}\n"
}

/// The first block of `sources` on each path back from the start of `block`.
fn nearest(f: &Function<'_>, block: Block, is_source: impl Fn(Block) -> bool) -> BTreeSet<Block> {
    let (mut seen, mut pending) = (BTreeSet::new(), f.predecessors(block).to_vec());
    while let Some(block) = pending.pop() {
        if seen.insert(block) && !is_source(block) {
            pending.extend(f.predecessors(block));
        }
    }
    seen.into_iter().filter(|&block| is_source(block)).collect()
}

#[test]
fn phis_stand_exactly_where_different_sources_meet() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = random_function(&mut random);
        let module = Module::new(&text);
        module.read(|reader| {
            let f = reader.parse(module.find("f").unwrap()).unwrap();
            let defining: BTreeSet<_> =
                f.blocks().filter(|&block| block == f.entry() || random.u8(0..12) == 0).collect();
            let placement = Placement::new(&f, f.blocks().skip(1), |block| defining.get(&block).copied());
            for block in f.blocks().skip(1) {
                let reaching = nearest(&f, block, |block| defining.contains(&block));
                let incoming = f.predecessors(block).iter().map(|&from| placement.at_end(from));
                let mut merged: Vec<_> = incoming.filter(|&source| source != Source::Phi(block)).collect();
                merged.dedup();
                match placement.at_start(block) {
                    Source::Definition(only) => assert_eq!(reaching, [only].into(), "seed {seed}"),
                    Source::Phi(own) if own == block => assert!(reaching.len() > 1 && merged.len() > 1, "seed {seed}"),
                    inherited => assert!(reaching.len() > 1 && merged == [inherited], "seed {seed}"),
                }
            }
        });
    }
}
