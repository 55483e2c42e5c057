//! A function's instructions, each with its share of the samples, among the source lines that they are from.
//!
//! The caller folds a session with [`Counter`]s, gets [`Counts`], and asks an [`Annotator`] for any function, from
//! any thread. Code, debug information and source files are read only then.

mod annotator;
mod options;
mod source;
mod targets;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub use annotator::Annotator;
use ferf_abi::attr::pmu;
pub use ferf_disassembly::{Flow, Syntax};
use ferf_profile::Weight;
use ferf_recording::Event;
use ferf_symbols::Function;
pub use ferf_symbols::NoCode;
pub use options::Options;
pub use targets::Target;

/// A `SourceLine` is a file, as the compiler named it, and a line of it.
pub type SourceLine = (Arc<[u8]>, u32);

pub struct Annotation {
    pub name: Box<[u8]>,
    /// It holds the code, and where it is from.
    pub function: Function,
    pub events: Range<usize>,
    pub lines: Vec<Line>,
    /// It holds the function's weight for each event.
    pub local: Vec<Weight>,
    /// It holds the weight of all samples for each event.
    pub global: Vec<Weight>,
    pub notes: Vec<Note>,
}

pub enum Line {
    /// The instructions that follow belong to this function, which may have been inlined.
    Function(Arc<[u8]>),
    Source {
        number: u32,
        text: Arc<str>,
    },
    /// The line is in a file that cannot be read.
    Unread {
        file: Arc<[u8]>,
        number: u32,
    },
    Instruction(Instruction),
}

pub struct Instruction {
    /// It is counted from the function's start.
    pub distance: u64,
    pub size: u8,
    /// The text leaves out the target.
    pub text: String,
    pub flow: Flow,
    pub target: Option<Target>,
    /// It counts how many of the function's jumps lead here.
    pub arrivals: u32,
    pub line: Option<SourceLine>,
    /// It says what is accessed, if that was asked for and is known.
    pub data_type: Option<String>,
    /// There is one for each event, or none if it has no samples.
    pub weights: Vec<Weight>,
}

/// A `Note` says why source lines are missing or may be wrong.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// This object has no line information.
    NoLines(PathBuf),
    NoSource(PathBuf),
    /// This file was changed after the program was built.
    NewerSource(PathBuf),
}

/// A `Basis` says what an instruction's share is a share of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Basis {
    /// Shares are of all samples, and not only the function's.
    pub global: bool,
    /// Shares count samples, and not their periods.
    pub hits: bool,
}

impl Line {
    pub fn instruction(&self) -> Option<&Instruction> {
        if let Line::Instruction(instruction) = self { Some(instruction) } else { None }
    }
}

impl Instruction {
    /// `column` counts from the annotation's first event.
    pub fn weight(&self, column: usize) -> Weight {
        self.weights.get(column).copied().unwrap_or_default()
    }

    /// Returns where the instruction jumps to within its own function.
    pub fn destination(&self) -> Option<u64> {
        self.target.as_ref().filter(|target| target.is_operand && self.flow == Flow::Jump)?.distance
    }
}

impl Annotation {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> + Clone {
        self.lines.iter().filter_map(Line::instruction)
    }

    pub fn percent(&self, weight: Weight, column: usize, basis: Basis) -> f64 {
        let whole = if basis.global { self.global[column] } else { self.local[column] };
        let [part, whole] =
            [weight, whole].map(|weight| if basis.hits { weight.samples } else { weight.period });
        if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
    }

    /// Returns the highest of an instruction's shares.
    pub fn heat(&self, instruction: &Instruction, basis: Basis) -> f64 {
        let shares =
            instruction.weights.iter().zip(0..).map(|(&weight, column)| self.percent(weight, column, basis));
        shares.fold(0.0, f64::max)
    }

    /// Returns each source line that has samples, with its weight for each event, the heaviest first.
    pub fn by_line(&self) -> Vec<(Option<&SourceLine>, Vec<Weight>)> {
        let mut lines = BTreeMap::new();
        for instruction in self.instructions().filter(|instruction| !instruction.weights.is_empty()) {
            let sums = lines
                .entry(instruction.line.as_ref())
                .or_insert_with(|| vec![Weight::default(); self.events.len()]);
            sums.iter_mut().zip(&instruction.weights).for_each(|(sum, &weight)| *sum += weight);
        }
        let mut lines: Vec<_> = lines.into_iter().collect();
        let period = |weight: &Weight| weight.period;
        lines.sort_by(|(_, a), (_, b)| b.iter().map(period).cmp(a.iter().map(period)));
        lines
    }
}

/// Returns whether an event's samples can lie after the instruction that caused them.
pub fn skids(event: &Event) -> bool {
    const CLOCKS: [u64; 2] = [0, 1];
    match event.attr.pmu {
        // A timer's interrupt comes between instructions, whatever precision was asked for.
        pmu::SOFTWARE => CLOCKS.contains(&event.attr.config),
        pmu::TRACEPOINT => false,
        // The first level promises only that the skid is constant.
        _ => event.attr.precise_ip() < 2 && !event.name.starts_with("ibs_"),
    }
}
