//! What changes or watches a whole kernel, in a guest with ferf and perf. See `ferf_testkit::Scratch::guest`.

mod annotate;
mod bench;
mod compatibility;
mod convert;
mod doctor;
mod faults;
mod fleet;
mod ftrace;
mod kmem;
mod kvm;
mod kwork;
mod lock;
mod names;
mod old_kernel;
mod packages;
mod payloads;
mod probe_kernel;
mod probe_programs;
mod record;
mod sched;
mod scripts;
mod stat;
mod timechart;
mod top;
mod trace;
mod tracepoints;
mod upstream;
mod wall;

use ferf_testkit::Scratch;

/// Makes a directory in the guest, with these of the testkit's programs.
fn guest(programs: &[&str]) -> Scratch {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_ferf"));
    programs.iter().for_each(|program| scratch.compile(program, "-no-pie"));
    scratch.guest()
}

/// Runs a line in the guest, with the program `demands`, and brings its `perf.data` to the host. The kernel's symbols
/// come too: as `kallsyms`, and in the build-id cache.
fn recorded_for_host(line: &str) -> Scratch {
    let guest = guest(&["demands.c"]);
    guest.ok(&format!("{line} && tar cf all.tar --exclude=elf --exclude=debug perf.data .debug"));
    guest.fetch("all.tar");
    guest.host().ok("tar xf all.tar && cp .debug/*kallsyms*/*/kallsyms .");
    guest.host()
}

/// This prefix runs what follows as a user without privileges.
const AS_USER: &str = "setpriv --reuid 1234 --regid 1234 --clear-groups";

/// This command makes `./own` a ferf that any user can run. All cases share one copy, because the guest's files are in
/// its RAM.
const OWN: &str = "test -e /tmp/own || cp -L bin/ferf /tmp/own; ln -f /tmp/own own;";

/// Starts a script with `kernel.perf_event_paranoid` at `level`, and with [`OWN`].
fn paranoid(level: i32) -> String {
    let setting = "/proc/sys/kernel/perf_event_paranoid";
    format!("trap 'echo 3 > {setting}' EXIT; echo {level} > {setting}; {OWN}")
}

/// This command defines `inside CGROUP COMMAND...`, which makes the cgroup if need be.
const INSIDE: &str = r#"echo 'cd /sys/fs/cgroup; mkdir -p $1; echo $$ > $1/cgroup.procs; cd; shift; exec "$@"' > bin/inside; chmod +x bin/inside;"#;

/// This command spends its time under `brd_submit_bio`. With small blocks, nearly all samples can fall on reading the
/// emulated clock.
const IN_MODULE: &str =
    "sh -c 'for i in 1 2 3 4; do dd if=/dev/zero of=/dev/ram0 bs=1M count=15 oflag=direct; done'";
