#![no_main]

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};
use silmill_fuzz::{checks, judge, mutate, use_one_thread};

fuzz_target!(init: use_one_thread(), |bytes: &[u8]| -> Corpus { judge(bytes, checks::check_parser) });

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| { mutate(data, size, max_size, seed, 0.7) });
