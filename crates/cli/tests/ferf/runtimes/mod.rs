//! The frames of real runtimes, which run without any flag.
//!
//! The quick tests check call trees, which hold under any load. Shares of time, and all versions, are for the slow tests.

mod go;
mod java;
mod node;
mod python;

use ferf_testkit::{Scratch, needs};

/// This runs a command as a user without privileges, who can use what [`open_to_all`] has prepared.
const AS_USER: &str = "setpriv --reuid 1234 --regid 1234 --clear-groups";

/// Lets any user write to the directory, and run its copy of ferf, `./own`.
fn open_to_all(scratch: &Scratch) {
    scratch.ok("cp $(command -v ferf) own && chmod -R a+rwX .");
}

/// Returns the number of the line of a test program that has an ending.
fn line_ending_with(program: &str, ending: &str) -> usize {
    let source = std::fs::read_to_string(needs::program(program)).unwrap();
    1 + source.lines().position(|line| line.ends_with(ending)).unwrap()
}

#[derive(Clone, Debug)]
struct Frame {
    name: String,
    object: String,
    /// It is the file's name and the line, or empty.
    line: String,
}

/// `Stacks` holds the frames of each sample, from the outermost inwards.
struct Stacks(Vec<Vec<Frame>>);

impl Stacks {
    /// Reads `perf.data`. `flags` are for `script`, and can choose threads.
    #[track_caller]
    fn read(scratch: &Scratch, flags: &str) -> Stacks {
        let text = scratch.out(&format!("ferf script -f -F ip,sym,dso,srcline --max-stack 9999 {flags}"));
        let stack = |block: &str| {
            let mut frames = Vec::<Frame>::new();
            for line in block.lines() {
                match line.strip_prefix('\t').and_then(|frame| frame.trim().split_once(' ')) {
                    Some((_, frame)) => {
                        let (name, object) = frame.rsplit_once(" (").unwrap_or((frame, ""));
                        let object = object.trim_end_matches(')').to_owned();
                        frames.push(Frame { name: name.to_owned(), object, line: String::new() });
                    }
                    None => {
                        frames.last_mut().into_iter().for_each(|frame| frame.line = line.trim().to_owned())
                    }
                }
            }
            frames.reverse();
            frames
        };
        Stacks(text.split("\n\n").map(stack).filter(|frames| !frames.is_empty()).collect())
    }

    /// Returns the stacks that have a function.
    fn with(&self, name: &str) -> Stacks {
        Stacks(
            self.0.iter().filter(|frames| frames.iter().any(|frame| frame.name == name)).cloned().collect(),
        )
    }

    /// Returns each stack's frames that are `wanted`, as in `main app.py:9;work app.py:3`.
    fn paths(&self, wanted: impl Fn(&Frame) -> bool) -> Vec<String> {
        let text = |frame: &Frame| format!("{} {}", frame.name, frame.line).trim_end().to_owned();
        let path = |frames: &Vec<Frame>| {
            Vec::from_iter(frames.iter().filter(|frame| wanted(frame)).map(text)).join(";")
        };
        self.0.iter().map(path).collect()
    }

    /// Returns the percentage of the stacks that have a function.
    fn share_with(&self, name: &str) -> f64 {
        100.0 * self.with(name).0.len() as f64 / self.0.len() as f64
    }

    /// Returns the percentage of the stacks that reach their thread's start.
    fn share_whole(&self) -> f64 {
        let whole = self.0.iter().filter(|frames| !frames[0].name.starts_with("[cut"));
        100.0 * whole.count() as f64 / self.0.len() as f64
    }
}
