//! A function's instructions, each with its share of the samples, among the source lines that they are from.
//!
//! The caller folds a session with [`Counter`]s, gets [`Counts`], and asks an [`Annotator`] for any function, from
//! any thread. Code, debug information and source files are read only then.

mod counts;
mod source;
mod targets;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub use counts::{Counter, Counts, Sampled};
use ferf_abi::attr::pmu;
pub use ferf_disassembly::{Flow, Syntax};
use ferf_recording::Event;
use ferf_samples::{ObjectId, Place, Scene};
pub use ferf_symbols::NoCode;
use ferf_symbols::{FileOffset, Function, Origin, Source, SymbolId};
use source::{Files, Interleaver};
use targets::Namer;
pub use targets::Target;

use crate::Weight;

#[derive(Clone, Debug)]
pub struct Options {
    pub syntax: Syntax,
    /// Whether to read source files.
    pub source: bool,
    /// Whether instructions need their [`Instruction::line`] even without those.
    pub lines: bool,
    /// The directory of the sources.
    pub prefix: Option<PathBuf>,
    /// How many leading directories `prefix` stands for.
    pub strip: usize,
}

impl Default for Options {
    fn default() -> Options {
        Options { syntax: Syntax::Att, source: true, lines: false, prefix: None, strip: 0 }
    }
}

pub struct Annotation {
    pub name: Box<[u8]>,
    /// The code, and where it is from.
    pub function: Function,
    pub events: Range<usize>,
    pub lines: Vec<Line>,
    /// For each event, the weight of the function.
    pub local: Vec<Weight>,
    /// For each event, the weight of all samples.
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
    /// A line of a file that cannot be read.
    Unread {
        file: Arc<[u8]>,
        number: u32,
    },
    Instruction(Instruction),
}

pub struct Instruction {
    /// From the function's start.
    pub distance: u64,
    pub size: u8,
    /// Without the target.
    pub text: String,
    pub flow: Flow,
    pub target: Option<Target>,
    /// How many of the function's jumps lead here.
    pub arrivals: u32,
    /// Its file, as the compiler named it, and its line.
    pub line: Option<(Arc<[u8]>, u32)>,
    /// One for each event, or none if it has no samples.
    pub weights: Vec<Weight>,
}

/// Why source lines are missing or may be wrong.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// Of this object.
    NoLines(PathBuf),
    NoSource(PathBuf),
    /// It was changed after the program was built.
    NewerSource(PathBuf),
}

/// What an instruction's share is a share of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Basis {
    /// All samples, and not only the function's.
    pub global: bool,
    /// Samples, and not their periods.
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

    /// Where in its own function it jumps to.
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

    /// The highest of an instruction's shares.
    pub fn heat(&self, instruction: &Instruction, basis: Basis) -> f64 {
        let shares =
            instruction.weights.iter().zip(0..).map(|(&weight, column)| self.percent(weight, column, basis));
        shares.fold(0.0, f64::max)
    }

    /// Each source line that has samples, with its weight for each event, the heaviest first.
    pub fn by_line(&self) -> Vec<(Option<&(Arc<[u8]>, u32)>, Vec<Weight>)> {
        let mut lines = std::collections::BTreeMap::new();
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

/// Whether an event's samples can lie after the instruction that caused them.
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

/// Keeps the source files that it has read.
#[derive(Default)]
pub struct Annotator {
    options: Options,
    files: Files,
}

impl Annotator {
    pub fn new(options: Options) -> Annotator {
        Annotator { options, files: Files::default() }
    }

    pub fn annotate(
        &self,
        scene: &Scene,
        counts: &Counts,
        object: ObjectId,
        symbol: SymbolId,
        events: Range<usize>,
    ) -> Result<Annotation, NoCode> {
        let (function, name) = (scene.function(object, symbol)?, scene.symbol_name(object, symbol));
        let mut instructions = self.instructions(scene, object, &function, &name)?;
        let mut local = vec![Weight::default(); events.len()];
        let end = FileOffset(function.start.0.saturating_add(function.bytes.len() as u64));
        for (offset, event, weight) in counts.within(object, function.start..end) {
            // A symbol can lie inside another. And code that the kernel has patched has other boundaries than its file.
            let own = scene
                .symbol(Place { object: Some(object), offset })
                .is_some_and(|(found, _)| found == symbol);
            let index =
                holder(&instructions, offset.0 - function.start.0).filter(|_| own && events.contains(&event));
            let Some(index) = index else { continue };
            instructions[index].weights.resize(events.len(), Weight::default());
            instructions[index].weights[event - events.start] += weight;
            local[event - events.start] += weight;
        }
        let (lines, notes) = self.interleave(scene, object, &function, &name, instructions);
        let global = events.clone().map(|event| counts.total(event)).collect();
        Ok(Annotation { name: name.into(), function, events, lines, local, global, notes })
    }

    fn instructions(
        &self,
        scene: &Scene,
        object: ObjectId,
        function: &Function,
        name: &[u8],
    ) -> Result<Vec<Instruction>, NoCode> {
        let Function { machine, ref bytes, address, .. } = *function;
        let decoded = ferf_disassembly::disassemble(machine, self.options.syntax, bytes, address);
        let namer = Namer::new(scene, object, function, name);
        let instruction = |decoded: ferf_disassembly::Instruction| Instruction {
            distance: decoded.address.wrapping_sub(address),
            size: decoded.size,
            flow: decoded.flow,
            target: namer.target(&decoded),
            text: decoded.text,
            arrivals: 0,
            line: None,
            weights: Vec::new(),
        };
        let mut all: Vec<_> = decoded.ok_or(NoCode::Machine(machine))?.into_iter().map(instruction).collect();
        for index in 0..all.len() {
            if let Some(destination) = all[index].destination().and_then(|distance| holder(&all, distance)) {
                all[destination].arrivals += 1;
            }
        }
        Ok(all)
    }

    fn interleave(
        &self,
        scene: &Scene,
        object: ObjectId,
        function: &Function,
        name: &[u8],
        instructions: Vec<Instruction>,
    ) -> (Vec<Line>, Vec<Note>) {
        let wanted = self.options.source || self.options.lines;
        let stretches = if wanted { scene.stretches(object, function) } else { Vec::new() };
        let program = (function.origin == Origin::File).then_some(&*function.file);
        let mut source = Interleaver::new((&self.files, &self.options), scene, name, program);
        if wanted && stretches.is_empty() && scene.object(object).source != Source::Vdso {
            source.notes.push(Note::NoLines(function.file.clone()));
        }
        let (mut lines, mut entered) = (Vec::with_capacity(instructions.len()), None);
        for instruction in instructions {
            let distance = instruction.distance;
            let index =
                stretches.partition_point(|stretch| stretch.distances.start <= distance).checked_sub(1);
            let stretch =
                index.map(|index| &stretches[index]).filter(|stretch| distance < stretch.distances.end);
            if let Some(stretch) = stretch.filter(|_| self.options.source && entered != index) {
                let offset = FileOffset(function.start.0.wrapping_add(distance));
                source.enter(stretch, Place { object: Some(object), offset }, &mut lines);
                entered = index;
            }
            let line = stretch.map(|stretch| (stretch.file.clone(), stretch.line));
            lines.push(Line::Instruction(Instruction { line, ..instruction }));
        }
        (lines, source.notes)
    }
}

/// The instruction that a distance from the function's start lies in.
fn holder(instructions: &[Instruction], distance: u64) -> Option<usize> {
    instructions.partition_point(|instruction| instruction.distance <= distance).checked_sub(1)
}
