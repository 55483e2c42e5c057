//! `test -w`: the workloads' arguments, how they end, and the recorder that is told when they run.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::sync::atomic::Ordering::Relaxed;

use ferf_diagnostic::Diagnostic;

use super::functions::{self, IS_OVER};
use crate::bench::children::Children;
use crate::bench::threads;
use crate::shared::failure::{Describe, Failure, Result, failure, usage};
use crate::shared::values;

struct Workload {
    name: &'static str,
    arguments: &'static [&'static str],
    run: fn(&Arguments) -> Result<()>,
}

struct Arguments {
    microseconds: u64,
    threads: u32,
    rounds: u64,
}

const WORKLOADS: [Workload; 7] = [
    Workload { name: "noploop", arguments: &["seconds"], run: noploop },
    Workload { name: "thloop", arguments: &["seconds", "threads"], run: thloop },
    Workload { name: "leafloop", arguments: &["seconds"], run: |with| timed(with, || functions::leafloop()) },
    Workload { name: "sqrtloop", arguments: &["seconds"], run: sqrtloop },
    Workload { name: "brstack", arguments: &["rounds"], run: brstack },
    Workload { name: "datasym", arguments: &["seconds"], run: |with| timed(with, functions::datasym) },
    Workload { name: "landlock", arguments: &[], run: landlock },
];

/// These are the workloads of perf's that ferf lacks, each group with the reason.
const REFUSED: [(&str, &str); 4] = [
    ("deterministic inlineloop", "its users look for lines of perf's own source"),
    ("callchain context_switch_loop named_threads traploop", "it serves perf's own tests of Arm's tracers"),
    ("jitdump", "it serves perf's own test of `inject --jit`"),
    ("code_with_type", "its users look for types of perf's own source"),
];

pub fn listing() -> String {
    WORKLOADS.iter().map(|workload| format!("{}\n", workload.name)).collect()
}

extern "C" fn end(_signal: libc::c_int) {
    IS_OVER.store(true, Relaxed);
}

/// Ends the loops when their time is over, or at Ctrl-C. It makes only syscalls.
fn set_alarm(with: &Arguments) {
    // SAFETY: the handler only stores to an atomic, and the timer is plain integers that outlive the call.
    unsafe {
        for signal in [libc::SIGINT, libc::SIGALRM] {
            libc::signal(signal, end as *const () as libc::sighandler_t);
        }
        let mut timer: libc::itimerval = std::mem::zeroed();
        timer.it_value.tv_sec = (with.microseconds / 1_000_000).min(i32::MAX as u64) as _;
        timer.it_value.tv_usec = (with.microseconds % 1_000_000) as _;
        libc::setitimer(libc::ITIMER_REAL, &timer, std::ptr::null_mut());
    }
}

fn timed(with: &Arguments, spin: fn()) -> Result<()> {
    set_alarm(with);
    spin();
    Ok(())
}

fn noploop(with: &Arguments) -> Result<()> {
    rustix::thread::set_name(c"perf-noploop").describe("cannot name the workload")?;
    timed(with, || functions::noploop())
}

fn thloop(with: &Arguments) -> Result<()> {
    std::thread::scope(|scope| {
        set_alarm(with);
        (1..with.threads)
            .try_for_each(|_| threads::spawn(scope, || functions::thfunc()).map(drop))
            .inspect_err(|_| IS_OVER.store(true, Relaxed))?;
        functions::test_loop();
        Ok(())
    })
}

/// The loop runs in a child, so that it shows whether events are inherited.
fn sqrtloop(with: &Arguments) -> Result<()> {
    let mut children = Children::default();
    let work = || {
        set_alarm(with);
        functions::sqrtloop();
        Ok(())
    };
    // SAFETY: the child makes only syscalls, and computes.
    unsafe { children.fork_bound(work) }?;
    children.wait()
}

fn brstack(with: &Arguments) -> Result<()> {
    functions::brstack(with.rounds);
    Ok(())
}

/// Makes a call with each type of rule, for a tracer to name. The kernel refuses both, because of their flags.
fn landlock(_: &Arguments) -> Result<()> {
    const RULESET: libc::c_long = 11;
    const FLAGS: libc::c_long = 45;
    // The first lets files be read beneath descriptor 14, and the second lets TCP connect to port 19.
    let rules: [(libc::c_long, [u64; 2]); 2] = [(1, [1 << 2, 14]), (2, [1 << 1, 19])];
    for (kind, rule) in rules {
        // SAFETY: the kernel only reads the rule, which is as large as either type's.
        unsafe { libc::syscall(libc::SYS_landlock_add_rule, RULESET, kind, rule.as_ptr(), FLAGS) };
    }
    Ok(())
}

impl Workload {
    fn named(name: &str) -> Result<&'static Workload> {
        let name = name.to_ascii_lowercase();
        WORKLOADS.iter().find(|workload| workload.name == name).ok_or_else(|| {
            match REFUSED.iter().find(|(names, _)| names.split(' ').any(|refused| refused == name)) {
                Some((_, reason)) => {
                    usage!("the workload `{name}` is perf's, and ferf does not have it: {reason}")
                        .fix("use perf for this")
                }
                None => failure!("No workload found: {name}").fix("see `ferf test --list-workloads`"),
            }
        })
    }

    fn parse(&self, words: &[String]) -> Result<Arguments> {
        let form: String = self.arguments.iter().map(|argument| format!(" [{argument}]")).collect();
        let form = format!("use `ferf test -w {}{form}`", self.name);
        if let Some(extra) = words.get(self.arguments.len()) {
            return Err(usage!("'{extra}' is one argument too many").fix(form));
        }
        let mut parsed = Arguments { microseconds: 1_000_000, threads: 2, rounds: 999_999 };
        for (&argument, word) in self.arguments.iter().zip(words) {
            let above_zero =
                |number: u64| if number > 0 { Ok(number) } else { Err("expected more than 0".into()) };
            let read: Result<(), Diagnostic> = match argument {
                "seconds" => values::duration(word, Some(1_000_000_000))
                    .and_then(above_zero)
                    .map(|nanoseconds| parsed.microseconds = nanoseconds.div_ceil(1000)),
                "threads" => threads::count(word)
                    .and_then(|count| above_zero(count.into()).map(|_| parsed.threads = count)),
                _ => values::count(word).map(|rounds| parsed.rounds = rounds),
            };
            read.map_err(|why| {
                Failure::from(why.context(format!("{argument} '{word}'"))).fix(&form).with_status(1)
            })?;
        }
        Ok(parsed)
    }
}

/// A `Recorder` has the paths of the FIFOs of a `record --control`.
#[derive(Clone)]
pub struct Recorder {
    commands: String,
    acknowledgements: Option<String>,
}

impl Recorder {
    pub fn parse(text: &str) -> Result<Recorder, Diagnostic> {
        let mut paths = values::items(text.strip_prefix("fifo:").unwrap_or_default()).map(str::to_owned);
        match (paths.next(), paths.next(), paths.next()) {
            (Some(commands), acknowledgements, None) => Ok(Recorder { commands, acknowledgements }),
            _ => Err("expected fifo:CONTROL[,ACK]".into()),
        }
    }

    fn tell(&self, command: &str) -> Result<()> {
        const FIX: &str = "make the FIFOs with mkfifo, and give the same to `record --control`";
        // Without a reader, this fails where it would otherwise block for good.
        let commands = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&self.commands);
        let failed =
            |path: &str, cause| failure!("cannot reach a recorder through {path}").because(cause).fix(FIX);
        let mut commands = commands.map_err(|cause| failed(&self.commands, cause))?;
        if !commands.metadata().is_ok_and(|file| file.file_type().is_fifo()) {
            return Err(failure!("{} is not a FIFO", self.commands).fix(FIX));
        }
        commands
            .write_all(format!("{command}\n").as_bytes())
            .map_err(|cause| failed(&self.commands, cause))?;
        let Some(path) = &self.acknowledgements else { return Ok(()) };
        File::open(path)
            .and_then(|mut file| file.read(&mut [0; 16]))
            .map(drop)
            .map_err(|cause| failed(path, cause))
    }
}

pub fn run(name: &str, words: &[String], recorder: Option<&Recorder>) -> Result<()> {
    let workload = Workload::named(name)?;
    let (arguments, tell) =
        (workload.parse(words)?, |command| recorder.map_or(Ok(()), |it| it.tell(command)));
    tell("enable")?;
    (workload.run)(&arguments).and(tell("disable"))
}
