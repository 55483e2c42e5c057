//! Each sample's stack of functions, for a caller that keeps no profile.

use ferf_samples::{ObjectId, Resolver, ThreadSample, Unresolved, Walk, Walker};
use ferf_symbols::Source;

use crate::frames::Frames;
use crate::{Code, FrameId, ResolvedFrame, SourceLine};

/// A `Naming` says where a function's name is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Symbol,
    Inlined,
    /// All code of one object that has no symbol goes by the object's name, in brackets.
    Unnamed,
    /// It stands for what unwinding could not reach.
    Cut,
}

pub struct Function {
    pub name: String,
    pub naming: Naming,
    pub object: Option<ObjectId>,
    pub is_of_kernel: bool,
    /// It holds a source file, and a line in it.
    pub line: Option<(String, u32)>,
}

pub struct StackResolver {
    walker: Walker,
    frames: Frames,
    stack: Vec<FrameId>,
    pub unresolved: Unresolved,
}

impl StackResolver {
    /// With `lines`, each source line is a frame of its own.
    pub fn new(walk: Walk, lines: bool) -> StackResolver {
        let (stack, unresolved) = Default::default();
        StackResolver { walker: Walker::new(walk), frames: Frames::of_stacks(lines), stack, unresolved }
    }

    /// Returns the function that a report counts the sample for, and the frames from the innermost outwards. Those
    /// start with that function, after any that were inlined into it.
    #[inline]
    pub fn resolve(&mut self, resolver: &Resolver, sample: &ThreadSample) -> (FrameId, &[FrameId]) {
        let StackResolver { walker, frames, stack, unresolved } = self;
        let own = frames.sampled(resolver, sample.thread, sample.step());
        let walked = walker.walk(resolver, sample);
        walked.iter().for_each(|&frame| frames.prefetch(sample.thread, frame));
        stack.clear();
        walked.iter().for_each(|&frame| frames.push(resolver, sample.thread, frame, stack));
        let ResolvedFrame { code, object, .. } = frames.all.values[own as usize];
        let mut outer = stack.iter().map(|&frame| &frames.all.values[frame as usize]);
        let first = outer.find(|frame| !matches!(frame.code, Code::Inlined(..)));
        if first.is_none_or(|first| (first.code, first.object) != (code, object)) {
            stack.insert(0, own);
        }
        unresolved.add(sample.event, 1, object.filter(|_| matches!(code, Code::Address(_))));
        (own, stack)
    }

    /// Returns what [`Self::resolve`] gave last.
    #[inline]
    pub fn stack(&self) -> &[FrameId] {
        &self.stack
    }

    /// Frames are numbered from 0 up to this.
    #[inline]
    pub fn frame_count(&self) -> usize {
        self.frames.all.values.len()
    }

    pub fn function(&self, resolver: &Resolver, frame: FrameId) -> Function {
        let frame @ ResolvedFrame { code, object, source_line, .. } = self.frames.all.values[frame as usize];
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (name, naming) = match (code, object) {
            (Code::Symbol(symbol), Some(object)) => {
                (text(&resolver.symbol_name(object, symbol)), Naming::Symbol)
            }
            (Code::Inlined(_, name), _) => (text(&resolver.text(name)), Naming::Inlined),
            (Code::Cut, _) => ("[cut]".to_owned(), Naming::Cut),
            (Code::NoStack, _) => ("[no stack]".to_owned(), Naming::Cut),
            _ => match object.map(|object| resolver.object(object)) {
                None => ("[unknown]".to_owned(), Naming::Unnamed),
                Some(object) if matches!(object.source, Source::Jit(_)) => {
                    ("[JIT]".to_owned(), Naming::Unnamed)
                }
                Some(object) if object.name.starts_with(b"[") => (text(&object.name), Naming::Unnamed),
                Some(object) => (format!("[{}]", text(&object.name)), Naming::Unnamed),
            },
        };
        let line =
            if let SourceLine::Line(line) = source_line { text(&resolver.text(line)) } else { String::new() };
        let line = line.rsplit_once(':').and_then(|(file, line)| Some((file.to_owned(), line.parse().ok()?)));
        Function { name, naming, object, is_of_kernel: frame.is_of_kernel(), line }
    }
}
