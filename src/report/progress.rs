//! The progress bar for long work. It is drawn only on a terminal, and leaves nothing behind.

pub use indicatif::ProgressBar as Bar;
use indicatif::{ProgressFinish, ProgressStyle};
use rayon::prelude::*;

/// `label` is never a user's text, since a bar does not pass the secrets gate.
pub fn bar(label: &'static str, steps: usize) -> Bar {
    let style =
        ProgressStyle::with_template("{prefix} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}").expect("a constant");
    let bar = Bar::new(steps as u64).with_style(style.progress_chars("=> ")).with_prefix(label);
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(250));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

/// Does `work` for every item on all cores, under a bar. The results are in the items' order.
pub fn each<T: Send, R: Send>(label: &'static str, items: Vec<T>, work: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    let bar = bar(label, items.len());
    items.into_par_iter().map(work).inspect(|_| bar.inc(1)).collect()
}
