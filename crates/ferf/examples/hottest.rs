//! Prints the ten functions with the most samples in a recording.

use std::collections::HashMap;
use std::sync::Arc;

fn main() -> Result<(), ferf::Error> {
    let mut recording = ferf::Recording::open(std::env::args_os().nth(1).unwrap_or("perf.data".into()))?;
    let mut counts = HashMap::<Option<Arc<str>>, u64>::new();
    for sample in &mut recording {
        *counts.entry(sample?.frames[0].function.clone()).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
    for (function, samples) in counts.into_iter().take(10) {
        println!("{samples:>9}  {}", function.as_deref().unwrap_or("[unknown]").escape_debug());
    }
    eprintln!("{} samples were lost", recording.lost());
    recording.warnings().iter().for_each(|warning| eprintln!("{}", warning.escape_debug()));
    Ok(())
}
