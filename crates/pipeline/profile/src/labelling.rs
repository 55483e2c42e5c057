//! Working out the labels that a query needs.

use ferf_samples::Resolver;
use ferf_symbols::Object;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::columns::Source;
use crate::dense::grown;
use crate::frame_values::{FrameValues, Ranked};
use crate::interner::Interner;
use crate::labels::Label;
use crate::{Code, FrameId, Key, Labels, Profile, Query, ResolvedFrame, SourceLine};

impl<'a> Labels<'a> {
    /// A histogram of these labels must have a query with the same keys.
    pub fn new(resolver: Resolver<'a>, profile: &'a Profile, query: &Query) -> Labels<'a> {
        let (mut objects, mut named, mut functions) = (Interner::default(), Vec::new(), HashMap::default());
        let mut object_numbers = Vec::<Option<u32>>::new();
        let mut frames: Vec<Label> = Vec::with_capacity(profile.frames.len());
        for (frame, number) in profile.frames.iter().zip(0..) {
            let function = match frame.source_line {
                _ if !query.has_lines() && !query.tree_lines => number,
                _ => *functions
                    .entry(ResolvedFrame { source_line: SourceLine::Anywhere, distance: 0, ..*frame })
                    .or_insert(number),
            };
            let name = frames.get(function as usize).map_or(named.len() as u32, |first| first.name);
            named.extend((function == number && !matches!(frame.code, Code::Address(_))).then_some(frame));
            let known = grown(&mut object_numbers, frame.object.map_or(0, |object| object.index() + 1));
            let object = *known.get_or_insert_with(|| {
                objects.intern(frame.object.map_or(&b"[unknown]"[..], |object| &resolver.object(object).name))
            });
            frames.push(Label { name, object, rank: 0, shown: true, is_parent: false, function });
        }
        let name = |frame: &&ResolvedFrame| match (frame.object, frame.code) {
            (Some(object), Code::Symbol(symbol)) => resolver.symbol_name(object, symbol).into(),
            (_, Code::Inlined(_, name)) => Box::from(&*resolver.text(name)),
            _ => Box::from(&b"[cut]"[..]),
        };
        let names: Vec<Box<[u8]>> = named.par_iter().map(name).collect();
        resolver.objects().for_each(Object::release);
        rank(&mut frames, profile, &names);
        let parents = query.has(Key::Parent);
        if parents || query.filter.restricts_code() {
            frames.par_iter_mut().zip(&profile.frames).for_each(|(label, frame)| {
                let name = || &*names[label.name as usize];
                label.shown = match frame.code {
                    Code::Symbol(symbol) => query.filter.allows_code(&resolver, frame.object, Ok(symbol)),
                    Code::Address(address) => query.filter.allows_code(&resolver, frame.object, Err(address)),
                    _ => query.filter.allows_name(&resolver, frame.object, name()),
                };
                label.is_parent = parents
                    && !matches!(frame.code, Code::Address(_))
                    && query.parent.is_match(&String::from_utf8_lossy(&names[label.name as usize]));
            });
        }
        let (frame_values, by_event, merged_frames) = Default::default();
        let objects = objects.values;
        let labels =
            Labels { resolver, profile, frames, objects, names, frame_values, by_event, merged_frames };
        let ranked = query.frame_keys().map(|key| {
            let Source::Frame(value) = key.descriptor().source else { unreachable!("it is a key of frames") };
            Ranked::new(profile.frames.len(), |frame| value(&labels, frame))
        });
        Labels { frame_values: FrameValues::new(ranked.collect()), ..labels }
    }
}

/// Gives each frame its place in the order of all: symbols by name, and then addresses.
fn rank(frames: &mut [Label], profile: &Profile, names: &[Box<[u8]>]) {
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
    rayon::join(|| named.par_sort_unstable(), || unnamed.par_sort_unstable_by_key(|&(address, _)| address));
    for alike in unnamed.chunk_by_mut(|a, b| a.0 == b.0) {
        alike.sort_unstable_by_key(|&(_, number)| profile.frames[number as usize]);
    }
    let order =
        named.into_iter().map(|(.., number)| number).chain(unnamed.into_iter().map(|(_, number)| number));
    order.zip(0..).for_each(|(number, rank)| frames[number as usize].rank = rank);
}
