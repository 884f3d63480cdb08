//! The progress bar of commands that read a corpus.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar on standard error, drawn only if that is a terminal, and cleared when dropped.
pub(super) fn byte_bar(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  {eta} left");
    ProgressBar::new(total).with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear)
}
