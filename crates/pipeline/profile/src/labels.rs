//! The names of a profile's frames, each worked out once.

use std::borrow::Cow;
use std::sync::OnceLock;

use ferf_samples::Resolver;
use ferf_symbols::FileOffset;

use crate::by_event::ByEvent;
use crate::frame_values::FrameValues;
use crate::profile::{Code, Command, FrameId, Profile, ResolvedFrame, SourceLine};

#[derive(Clone, Copy, Default)]
pub(crate) struct Label {
    /// It is an index into `Labels::names`, for a frame with a symbol.
    pub name: u32,
    /// It is an index into `Labels::objects`. Objects with one name are one value of the key.
    pub object: u32,
    /// It is the frame's place among all frames: symbols by name, then addresses.
    pub rank: u32,
    /// It is true if the filter lets the frame have a row.
    pub shown: bool,
    pub is_parent: bool,
    /// This frame stands for its function, whatever the line.
    pub function: FrameId,
}

pub struct Labels<'a> {
    pub resolver: Resolver<'a>,
    pub(crate) profile: &'a Profile,
    pub(crate) frames: Vec<Label>,
    pub(crate) objects: Vec<&'a [u8]>,
    pub(crate) frame_values: FrameValues,
    pub(crate) names: Vec<Box<[u8]>>,
    /// The first histogram that needs either of these makes it for the others.
    pub(crate) by_event: OnceLock<ByEvent>,
    pub(crate) merged_frames: OnceLock<Vec<FrameId>>,
}

impl<'a> Labels<'a> {
    pub fn with_object_renamed(mut self, from: &[u8], to: &'a [u8]) -> Labels<'a> {
        self.objects.iter_mut().filter(|name| **name == from).for_each(|name| *name = to);
        self
    }

    /// Returns the same labels for another profile that has the same frames, as [`crate::Folding::apply`] makes.
    pub fn for_same_frames<'b>(&self, profile: &'b Profile) -> Labels<'b>
    where
        'a: 'b,
    {
        Labels {
            resolver: self.resolver,
            profile,
            frames: self.frames.clone(),
            objects: self.objects.clone(),
            frame_values: self.frame_values.clone(),
            names: self.names.clone(),
            by_event: OnceLock::new(),
            merged_frames: OnceLock::new(),
        }
    }

    pub fn profile(&self) -> &'a Profile {
        self.profile
    }

    pub(crate) fn frame(&self, frame: FrameId) -> &'a ResolvedFrame {
        self.profile.frame(frame)
    }

    /// Tells whether the filter lets the frame have a row.
    pub fn is_shown(&self, frame: FrameId) -> bool {
        self.frames[frame as usize].shown
    }

    /// Returns the command of each context, by its number. As in perf, a thread's first name also counts for its
    /// samples before that.
    pub fn commands(&self) -> impl Iterator<Item = Cow<'a, [u8]>> {
        self.profile.contexts.iter().map(|context| {
            let Command { name, tid } = context.command;
            self.resolver.command(name.or_else(|| self.resolver.processes.name_in_hindsight(tid)), tid)
        })
    }

    /// Returns the frame's symbol, or else its address.
    pub fn name(&self, frame: FrameId) -> Result<&[u8], u64> {
        match self.profile.frames[frame as usize].code {
            Code::Address(address) => Err(address),
            _ => Ok(&self.names[self.frames[frame as usize].name as usize]),
        }
    }

    pub fn is_inlined(&self, frame: FrameId) -> bool {
        matches!(self.profile.frames[frame as usize].code, Code::Inlined(..))
    }

    /// Returns the frame's source line, or what perf shows for want of one. That repeats its name only if it stands
    /// `alone`.
    pub fn line(&self, frame: FrameId, alone: bool) -> Vec<u8> {
        let ResolvedFrame { object, source_line, .. } = self.profile.frames[frame as usize];
        match (source_line, self.name(frame), object) {
            (SourceLine::Line(line), ..) => self.resolver.text(line).to_vec(),
            (SourceLine::Offset(offset), Ok(name), _) => {
                [if alone { name } else { b"" }, format!("+{offset}").as_bytes()].concat()
            }
            (SourceLine::Offset(offset), _, Some(object)) => {
                self.resolver.bare_place(object, FileOffset(offset.into()))
            }
            (SourceLine::Anywhere, Err(address), Some(object)) => {
                self.resolver.bare_place(object, FileOffset(address))
            }
            (SourceLine::Anywhere, Ok(name), _) if alone => name.to_vec(),
            (SourceLine::Anywhere, Ok(_), _) => Vec::new(),
            _ => b"??:0".to_vec(),
        }
    }

    pub(crate) fn file(&self, frame: FrameId) -> Vec<u8> {
        let SourceLine::Line(line) = self.profile.frames[frame as usize].source_line else {
            return Vec::new();
        };
        let line = self.resolver.text(line);
        line[..line.iter().rposition(|&byte| byte == b':').unwrap_or(0)].to_vec()
    }

    /// Returns whether any sample of these events is in the part of the recording that was asked for.
    pub fn has_samples(&self, mut events: std::ops::Range<usize>) -> bool {
        events.any(|event| self.profile.totals.get(event).is_some_and(|total| total.samples > 0))
    }

    pub fn object_name(&self, frame: FrameId) -> &[u8] {
        self.objects[self.frames[frame as usize].object as usize]
    }
}
