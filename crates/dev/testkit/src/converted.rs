//! Loading the results of `data convert` into the programs that they are for.

use std::path::Path;

use crate::output::words;
use crate::{Scratch, needs};

/// Starts a line whose programs come from this directory.
pub fn using(programs: &Path) -> String {
    format!("export PATH='{}':$PATH;", programs.display())
}

/// Checks that babeltrace2 prints the same for ferf's trace as for perf's, and returns that. It is perf 6.1's,
/// because Debian builds 7.3 without a writer for CTF.
#[track_caller]
pub fn same_ctf(scratch: &Scratch, flags: &str) -> String {
    // perf puts all but samples on CPU 0, and events of one time can come in either order.
    let evened = r"sed -E 's/( perf_[a-z2]+: ). cpu_id = [0-9]+ ./\1/' | sort";
    let [ours, theirs] = [("ferf", "ferf".into()), ("perf", needs::old_perf())].map(|(name, tool)| {
        scratch.out(&format!(
            "'{}' data convert -f --to-ctf {name}.ctf {flags} && babeltrace2 --no-delta --clock-date {name}.ctf | {evened}",
            tool.display()
        ))
    });
    ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{flags}"));
    assert_eq!(ours.lines().count(), theirs.lines().count());
    ours
}

/// Converts with `flags`, and returns the rows of the queries. Perfetto must find nothing wrong with the trace.
#[track_caller]
pub fn perfetto(scratch: &Scratch, flags: &str, queries: &[&str]) -> Vec<String> {
    let faults = "SELECT 'fault', name FROM stats WHERE value > 0 AND severity != 'info'";
    let script = needs::checked_out("crates/dev/testkit/consumers/perfetto_sql.py");
    let rows = words(&scratch.out(&format!(
        "ferf data convert -f --to-perfetto out {flags} || exit; {} python '{}' out \"{faults}\" \"{}\"",
        using(&needs::consumers()),
        script.display(),
        queries.join("\" \"")
    )));
    assert!(!rows.iter().any(|row| row.starts_with("fault|")), "{rows:?}");
    rows
}
