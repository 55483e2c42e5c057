//! The programs that are recorded.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use crate::measure;

pub const FREQUENCY: u64 = 20_000;

/// With two programs running, this gives about 1.2 million samples.
const LENGTH: Duration = Duration::from_secs(28);

/// `timeout` ends with this status when it has ended its command.
const TIME_IS_UP: i32 = 124;

pub const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../bench/big.cpp");
const PYTHON: &str = "/usr/bin/python3";
const JAVASCRIPT: &str = "for (let n = 0; n < 200; n++) JSON.parse(JSON.stringify(Array.from({ length: 5000 }, \
    (_, i) => ({ key: 'k' + (i * 7919) % 5003 })))).sort((a, b) => a.key.localeCompare(b.key)).map(x => x.key.replace(/\\d/g, 'x'))";

/// Runs the C++ compiler on one CPU, and Python and Node in turn on another.
pub fn mix() -> Result<()> {
    let (mut compiler, mut python, mut node) =
        (Command::new("g++"), Command::new(PYTHON), Command::new("node"));
    compiler.args(["-O2", "-c", SOURCE, "-o", "/dev/null"]);
    // With no directory named, it compiles the modules at the top of its library.
    python.args(["-m", "compileall", "-f", "-q"]).env("PYTHONPYCACHEPREFIX", "pycache");
    node.args(["-e", JAVASCRIPT]);
    let start = Instant::now();
    let repeat = move |commands: &mut [Command]| -> Result<()> {
        while start.elapsed() < LENGTH {
            commands.iter_mut().try_for_each(|command| measure::run(command).map(drop))?;
        }
        Ok(())
    };
    let compiling = thread::spawn(move || repeat(&mut [compiler]));
    repeat(&mut [python, node])?;
    compiling.join().map_err(|_| anyhow!("the compiling thread failed"))?
}

/// Runs [`mix`] for as long as gives about 20,000 samples at 4 kHz.
pub fn short_mix() -> Result<()> {
    let status = Command::new("timeout").arg("2.6").arg(std::env::current_exe()?).arg("mix").status()?;
    if status.code() == Some(TIME_IS_UP) { Ok(()) } else { Err(anyhow!("the workload failed")) }
}

/// These are the commands of [`optimized`], and what each is.
pub const OPTIMIZED: [(&str, &str); 5] = [
    ("cc1plus", "the C++ compiler"),
    ("python3", "Python"),
    ("xz", "xz, in C"),
    ("ld.gold", "the gold linker, in C++"),
    ("ferf", "ferf, in Rust"),
];

/// Programs without frame pointers, for so long: the compiler on one CPU, and the others in turn on another.
pub fn optimized(milliseconds: u64) -> Result<()> {
    let ferf = std::env::current_exe()?.with_file_name("ferf");
    let repeat = |parts: u64, line: &str| {
        let mut command = Command::new("timeout");
        let seconds = (milliseconds / parts) as f64 / 1e3;
        command
            .arg(seconds.to_string())
            .args(["sh", "-c", &format!("while {line}; do :; done"), SOURCE])
            .arg(&ferf);
        command.env("PYTHONPYCACHEPREFIX", "pycache").env("RAYON_NUM_THREADS", "1");
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        if status.code() == Some(TIME_IS_UP) { Ok(()) } else { Err(anyhow!("`{line}` failed")) }
    };
    let others = [
        &format!("{PYTHON} -m compileall -f -q"),
        "xz -T1 -c /usr/bin/python3 -f",
        "ld.gold -r --whole-archive $(g++ -print-file-name=libstdc++.a) -o linked.o",
        "\"$1\" report --stdio -q -i stacks.data",
    ];
    thread::scope(|scope| {
        let compiling = scope.spawn(|| repeat(1, "g++ -O2 -c \"$0\" -o /dev/null"));
        others.iter().try_for_each(|line| repeat(others.len() as u64, line))?;
        compiling.join().map_err(|_| anyhow!("the compiling thread failed"))?
    })
}

/// Does a fixed amount of arithmetic on each of two CPUs, so that the recorder must compete. Returns the seconds.
pub fn spin() -> f64 {
    let work = || {
        (0..250_000_000u64)
            .fold(1u64, |state, step| black_box(state.wrapping_mul(6_364_136_223_846_793_005) ^ step))
    };
    let start = Instant::now();
    thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
    start.elapsed().as_secs_f64()
}
