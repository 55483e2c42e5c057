//! The names of a profile's frames, each worked out once.

use std::borrow::Cow;
use std::sync::OnceLock;

use ferf_abi::CpuMode;
use ferf_samples::Scene;
use ferf_symbols::{FileOffset, Object};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::histogram::ByEvent;
use crate::interner::Interner;
use crate::traced::grown;
use crate::{Code, FrameId, Key, Profile, Query, ResolvedFrame, Spot};

/// What a row has for one key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value<'a> {
    Text(Cow<'a, [u8]>),
    /// A thread or process: its id and its last name.
    Task(i32, Cow<'a, [u8]>),
    Function {
        name: Result<&'a [u8], u64>,
        mode: CpuMode,
        inlined: bool,
    },
    Cpu(i32),
    Time(u64),
    /// A payload or a field of one. If it is an integer, rows are ordered by that.
    Payload(Option<i128>, &'a [u8]),
    /// With how it is shown.
    Number(u64, Box<str>),
    /// So far into a symbol, or else at that address. A cache line that nothing maps has no mode.
    Place {
        name: Option<&'a [u8]>,
        number: u64,
        mode: Option<CpuMode>,
    },
}

impl Value<'_> {
    pub(crate) fn decimal(number: u64) -> Value<'static> {
        Value::Number(number, number.to_string().into())
    }

    pub fn is_of_kernel(&self) -> bool {
        matches!(self, Value::Function { mode: CpuMode::Kernel, .. })
    }

    /// Whether it is a function that goes by this name or address.
    pub fn names(&self, function: Result<&[u8], u64>) -> bool {
        matches!(self, Value::Function { name, .. } if *name == function)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Label {
    /// Into `Labels::names`, for a frame with a symbol.
    name: u32,
    /// Into `Labels::objects`. Objects with one name are one value of the key.
    pub object: u32,
    /// Its place among all frames: symbols by name, then addresses.
    pub rank: u32,
    /// Whether the filter lets the frame have a row.
    pub shown: bool,
    pub is_parent: bool,
    /// The frame that stands for its function, whatever the line.
    pub function: FrameId,
}

/// The values of one key that frames have, and for each frame the number of its own. Numbers follow their order.
#[derive(Default)]
pub(crate) struct Sources {
    pub texts: Vec<Box<[u8]>>,
    pub numbers: Vec<u32>,
}

impl Sources {
    fn new(frames: usize, text: impl Fn(FrameId) -> Box<[u8]> + Sync + Send) -> Sources {
        let each: Vec<Box<[u8]>> = (0..frames as FrameId).into_par_iter().map(text).collect();
        let mut texts = each.clone();
        texts.par_sort_unstable();
        texts.dedup();
        Sources {
            numbers: each.par_iter().map(|text| texts.partition_point(|other| other < text) as u32).collect(),
            texts,
        }
    }
}

pub struct Labels<'a> {
    pub scene: Scene<'a>,
    pub profile: &'a Profile,
    pub frames: Vec<Label>,
    pub(crate) objects: Vec<&'a [u8]>,
    pub(crate) lines: Sources,
    pub(crate) files: Sources,
    names: Vec<Box<[u8]>>,
    /// The first histogram that needs either of these makes it for the others.
    pub(crate) by_event: OnceLock<ByEvent>,
    pub(crate) merged_frames: OnceLock<Vec<FrameId>>,
}

impl<'a> Labels<'a> {
    pub fn new(scene: Scene<'a>, profile: &'a Profile, query: &Query) -> Labels<'a> {
        let (mut objects, mut named, mut functions) = (Interner::default(), Vec::new(), HashMap::default());
        let mut object_numbers = Vec::<Option<u32>>::new();
        let mut frames: Vec<Label> = Vec::with_capacity(profile.frames.len());
        for (frame, number) in profile.frames.iter().zip(0..) {
            let function = match frame.spot {
                _ if !query.has_lines() && !query.tree_lines => number,
                _ => *functions
                    .entry(ResolvedFrame { spot: Spot::Anywhere, distance: 0, ..*frame })
                    .or_insert(number),
            };
            let name = frames.get(function as usize).map_or(named.len() as u32, |first| first.name);
            named.extend((function == number && !matches!(frame.code, Code::Address(_))).then_some(frame));
            let known = grown(&mut object_numbers, frame.object.map_or(0, |object| object.index() + 1));
            let object = *known.get_or_insert_with(|| {
                objects.intern(frame.object.map_or(&b"[unknown]"[..], |object| &scene.object(object).name))
            });
            frames.push(Label { name, object, rank: 0, shown: true, is_parent: false, function });
        }
        let name = |frame: &&ResolvedFrame| match (frame.object, frame.code) {
            (Some(object), Code::Symbol(symbol)) => scene.symbol_name(object, symbol).into(),
            (_, Code::Inlined(_, name)) => Box::from(&*scene.text(name)),
            _ => Box::from(&b"[cut]"[..]),
        };
        let names: Vec<Box<[u8]>> = named.par_iter().map(name).collect();
        scene.objects().for_each(Object::release);
        let numbered = || profile.frames.iter().copied().zip(0u32..);
        let mut named: Vec<_> = numbered()
            .filter(|(frame, _)| !matches!(frame.code, Code::Address(_)))
            .map(|(frame, number)| (&*names[frames[number as usize].name as usize], frame, number))
            .collect();
        let address = |(frame, number): (ResolvedFrame, FrameId)| match frame.code {
            Code::Address(address) => Some((address, number)),
            _ => None,
        };
        let mut unnamed: Vec<_> = numbered().filter_map(address).collect();
        rayon::join(
            || named.par_sort_unstable(),
            || unnamed.par_sort_unstable_by_key(|&(address, _)| address),
        );
        for alike in unnamed.chunk_by_mut(|a, b| a.0 == b.0) {
            alike.sort_unstable_by_key(|&(_, number)| profile.frames[number as usize]);
        }
        let order =
            named.into_iter().map(|(.., number)| number).chain(unnamed.into_iter().map(|(_, number)| number));
        order.zip(0..).for_each(|(number, rank)| frames[number as usize].rank = rank);
        let parents = query.has(Key::Parent);
        if parents || query.filter.restricts_code() {
            frames.par_iter_mut().zip(&profile.frames).for_each(|(label, frame)| {
                let name = || &*names[label.name as usize];
                label.shown = match frame.code {
                    Code::Symbol(symbol) => query.filter.allows_code(&scene, frame.object, Ok(symbol)),
                    Code::Address(address) => query.filter.allows_code(&scene, frame.object, Err(address)),
                    _ => query.filter.allows_name(&scene, frame.object, name()),
                };
                label.is_parent = parents
                    && !matches!(frame.code, Code::Address(_))
                    && query.parent.is_match(&String::from_utf8_lossy(&names[label.name as usize]));
            });
        }
        let (lines, files, by_event, merged_frames) = Default::default();
        let mut labels = Labels {
            scene,
            profile,
            frames,
            objects: objects.values,
            lines,
            files,
            names,
            by_event,
            merged_frames,
        };
        if query.has(Key::Line) {
            labels.lines = Sources::new(profile.frames.len(), |frame| labels.line(frame, true).into());
        }
        if query.has(Key::File) {
            labels.files = Sources::new(profile.frames.len(), |frame| labels.file(frame).into());
        }
        labels
    }

    pub fn with_object_renamed(mut self, from: &[u8], to: &'a [u8]) -> Labels<'a> {
        self.objects.iter_mut().filter(|name| **name == from).for_each(|name| *name = to);
        self
    }

    /// The frame's symbol, or else its address.
    pub fn name(&self, frame: FrameId) -> Result<&[u8], u64> {
        match self.profile.frames[frame as usize].code {
            Code::Address(address) => Err(address),
            _ => Ok(&self.names[self.frames[frame as usize].name as usize]),
        }
    }

    pub fn is_inlined(&self, frame: FrameId) -> bool {
        matches!(self.profile.frames[frame as usize].code, Code::Inlined(..))
    }

    /// The frame's source line, or what perf shows for want of one. That repeats its name only if it stands `alone`.
    pub fn line(&self, frame: FrameId, alone: bool) -> Vec<u8> {
        let ResolvedFrame { object, spot, .. } = self.profile.frames[frame as usize];
        match (spot, self.name(frame), object) {
            (Spot::Line(line), ..) => self.scene.text(line).to_vec(),
            (Spot::Offset(offset), Ok(name), _) => {
                [if alone { name } else { b"" }, format!("+{offset}").as_bytes()].concat()
            }
            (Spot::Offset(offset), _, Some(object)) => {
                self.scene.bare_place(object, FileOffset(offset.into()))
            }
            (Spot::Anywhere, Err(address), Some(object)) => {
                self.scene.bare_place(object, FileOffset(address))
            }
            (Spot::Anywhere, Ok(name), _) if alone => name.to_vec(),
            (Spot::Anywhere, Ok(_), _) => Vec::new(),
            _ => b"??:0".to_vec(),
        }
    }

    fn file(&self, frame: FrameId) -> Vec<u8> {
        let Spot::Line(line) = self.profile.frames[frame as usize].spot else { return Vec::new() };
        let line = self.scene.text(line);
        line[..line.iter().rposition(|&byte| byte == b':').unwrap_or(0)].to_vec()
    }

    /// Whether any sample of these events is in the part of the recording that was asked for.
    pub fn has_samples(&self, mut events: std::ops::Range<usize>) -> bool {
        events.any(|event| self.profile.totals.get(event).is_some_and(|total| total.samples > 0))
    }

    pub fn object_name(&self, frame: FrameId) -> &[u8] {
        self.objects[self.frames[frame as usize].object as usize]
    }
}
