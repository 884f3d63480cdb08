//! What the two fuzz targets share. `docs/fuzzing.md` says how to run them.

#[path = "../tests/it/damaged/checks.rs"]
pub mod checks;
#[path = "../tests/it/damaged/damage.rs"]
mod damage;

use fastrand::Rng;
use libfuzzer_sys::{Corpus, fuzzer_mutate};

/// A larger input is usually cut down before it is changed.
const SMALL_BYTES: usize = 3000;

/// Keeps all work on the thread that the fuzzer watches.
pub fn use_one_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("no pool exists yet");
}

/// Fails the run if `check` does. Bytes that are not UTF-8 never reach the parser.
pub fn judge(bytes: &[u8], check: fn(&str) -> Result<(), String>) -> Corpus {
    let Ok(text) = str::from_utf8(bytes) else { return Corpus::Reject };
    check(text).unwrap_or_else(|message| panic!("{message}"));
    Corpus::Keep
}

/// Changes bytes as libFuzzer does for `byte_share` of the inputs, and lines and words for the rest.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32, byte_share: f32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let mut text = String::from_utf8_lossy(&data[..size]).into_owned();
    if size > SMALL_BYTES && random.u8(..4) > 0 {
        text = damage::excerpt(&text, &mut random);
    } else if random.f32() < byte_share {
        return fuzzer_mutate(data, size, max_size);
    }
    damage::damage(&mut text, &mut random);
    let size = text.floor_char_boundary(max_size);
    data[..size].copy_from_slice(&text.as_bytes()[..size]);
    size
}
