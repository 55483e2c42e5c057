//! From the stacks of one or two profiles to a tree of named functions.

use ferf_abi::CpuMode;
use ferf_profile::interner::{Interner, Lists};
use ferf_profile::{Code, Folding, FrameId, Labels, WeightedStack};
use ferf_symbols::Source;
use foldhash::HashMap;
use rayon::prelude::*;

use super::{Cell, Function, Graph, Kind, Node, Slicing, Timeline, Track, Tree};

#[derive(Default)]
pub struct Builder {
    functions: Interner<(Box<[u8]>, Kind)>,
    objects: Interner<Box<[u8]>>,
    /// It says which objects have which functions.
    homes: Vec<(u32, u32)>,
    /// It holds stacks of functions, from the command inwards.
    paths: Lists,
    /// If a folded tree is wanted, this has for each path what is left of it there, or nothing if it stays whole.
    folded_paths: Option<Lists>,
    tracks: Interner<Track>,
    /// Their nodes are numbers of `paths` until the tree is built.
    cells: Vec<Cell>,
    slicing: Slicing,
    /// It holds the samples of each of the recording's commands.
    commands: HashMap<u32, u64>,
}

fn name<'a>(labels: &'a Labels, number: FrameId) -> (&'a [u8], Kind) {
    let frame = labels.profile().frame(number);
    let object = frame.object.map(|object| labels.resolver.object(object));
    match (labels.name(number), object) {
        (Ok(name), _) if frame.code == Code::Cut => (name, Kind::Cut),
        (Ok(name), _) if frame.lacks_symbol() => (name, Kind::Stripped),
        (Ok(name), _) if frame.object.is_some_and(|object| labels.resolver.is_runtime(object)) => {
            (name, Kind::Runtime)
        }
        (Ok(name), _) => (name, if frame.mode == CpuMode::Kernel { Kind::Kernel } else { Kind::User }),
        // Its own name has the process's id, and would differ from run to run.
        (_, Some(object)) if matches!(object.source, Source::Jit(_)) => (b"JIT", Kind::Unnamed),
        (_, Some(object)) => (&object.name, Kind::Unnamed),
        (_, None) => (b"unknown", Kind::Unnamed),
    }
}

fn busiest(commands: &HashMap<u32, u64>) -> Option<u32> {
    commands.iter().map(|(&command, &samples)| (samples, command)).max().map(|(_, command)| command)
}

impl Builder {
    /// `folds` says whether [`Graph::folded`] is wanted.
    pub fn new(folds: bool) -> Builder {
        Builder { folded_paths: folds.then(Lists::default), ..Builder::default() }
    }

    /// Adds the recording. `events` gives each of its events a number in the graph, or leaves it out.
    pub fn add(&mut self, labels: &Labels, timeline: &Timeline, events: &[Option<u32>]) {
        let commands;
        (commands, self.commands) = self.name_commands(labels);
        self.slicing = timeline.slicing();
        self.add_samples(labels, timeline, events, &commands, false);
    }

    /// Adds a recording to compare with. If the busiest command of each is not in the other, they are taken for one
    /// program, and their names are returned: the base's first.
    pub fn add_base(
        &mut self,
        labels: &Labels,
        timeline: &Timeline,
        events: &[Option<u32>],
    ) -> Option<[&[u8]; 2]> {
        let (mut commands, samples) = self.name_commands(labels);
        let renamed = (busiest(&samples).zip(busiest(&self.commands)))
            .filter(|(old, new)| !self.commands.contains_key(old) && !samples.contains_key(new));
        if let Some((old, new)) = renamed {
            commands.iter_mut().filter(|command| **command == old).for_each(|command| *command = new);
        }
        self.add_samples(labels, timeline, events, &commands, true);
        renamed.map(|(old, new)| [old, new].map(|command| &*self.functions.values[command as usize].0))
    }

    /// Returns the command of each context, and the samples of each command.
    fn name_commands(&mut self, labels: &Labels) -> (Vec<u32>, HashMap<u32, u64>) {
        let commands: Vec<u32> =
            labels.commands().map(|command| self.functions.intern((command.into(), Kind::Command))).collect();
        let mut samples = HashMap::default();
        for stack in labels.profile().stacks() {
            *samples.entry(commands[stack.context]).or_default() += stack.weight.samples;
        }
        (commands, samples)
    }

    fn function(&mut self, labels: &Labels, frame: FrameId) -> u32 {
        let (name, kind) = name(labels, frame);
        let function = self.functions.intern((name.into(), kind));
        if matches!(kind, Kind::User | Kind::Runtime | Kind::Kernel) {
            self.homes.push((function, self.objects.intern_bytes(labels.object_name(frame))));
        }
        function
    }

    fn add_samples(
        &mut self,
        labels: &Labels,
        timeline: &Timeline,
        events: &[Option<u32>],
        commands: &[u32],
        base: bool,
    ) {
        let profile = labels.profile();
        let functions: Vec<u32> = profile.frame_ids().map(|frame| self.function(labels, frame)).collect();
        let folding = self.folded_paths.as_ref().and_then(|_| Folding::new(&labels.resolver, profile));
        // For each stack that is kept: its path, event and command.
        let mut kept = Vec::with_capacity(profile.stacks().len());
        for WeightedStack { event, context, leaf, chain, .. } in profile.stacks() {
            let event = events.get(event).copied().flatten();
            kept.push(event.filter(|_| labels.is_shown(leaf)).map(|event| {
                let (frames, command) = (if chain.is_empty() { &[leaf] } else { chain }, commands[context]);
                let frames = frames.iter().rev().map(|&frame| functions[frame as usize]);
                self.paths.push(std::iter::once(command).chain(frames));
                if let Some(folded_paths) = &mut self.folded_paths {
                    let shortened =
                        folding.as_ref().filter(|folding| folding.shortens(chain)).map(|folding| {
                            let kept = chain.iter().rev().filter(move |&&frame| folding.keeps(frame));
                            std::iter::once(command).chain(kept.map(|&frame| functions[frame as usize]))
                        });
                    folded_paths.push(shortened.into_iter().flatten());
                }
                (self.paths.len() as u32 - 1, event, command)
            }));
        }
        self.cells.reserve(timeline.visits.iter().map(Vec::len).sum());
        for visit in timeline.visits.iter().flatten() {
            let Some((node, event, command)) = kept[visit.stack as usize] else { continue };
            let (tid, slice) = if base { (0, 0) } else { (visit.tid, timeline.slice(visit.time)) };
            let track = self.tracks.intern(Track { base, event, command, tid });
            self.cells.push(Cell { node, track, slice, weight: visit.weight });
        }
    }

    /// Everything is put in order, so that the result does not depend on which worker took which samples.
    pub fn finish(self) -> Graph {
        let Builder {
            functions,
            objects,
            mut homes,
            paths,
            folded_paths,
            mut tracks,
            mut cells,
            slicing,
            ..
        } = self;
        let ((functions, function_ranks), (objects, object_ranks)) =
            (sorted(functions.values), sorted(objects.values));
        let mut functions: Vec<Function> =
            functions.into_iter().map(|(name, kind)| Function { name, kind, objects: Vec::new() }).collect();
        homes.iter_mut().for_each(|(_, object)| *object = object_ranks[*object as usize]);
        homes.sort_unstable();
        homes.dedup();
        for (function, object) in homes {
            functions[function_ranks[function as usize] as usize].objects.push(object);
        }
        tracks.values.iter_mut().for_each(|track| track.command = function_ranks[track.command as usize]);
        let (tracks, track_ranks) = sorted(tracks.values);
        cells.par_iter_mut().for_each(|cell| cell.track = track_ranks[cell.track as usize]);
        let folded = folded_paths.and_then(|shortened| completed(&shortened, &paths));
        let folded = folded.map(|paths| tree(paths, &function_ranks, cells.clone()));
        let Tree { nodes, cells } = tree(paths, &function_ranks, cells);
        Graph { functions, objects, nodes, tracks, cells, slicing, folded }
    }
}

/// Returns the shortened paths, with the whole one in place of each that is empty. It is `None` if all are.
fn completed(shortened: &Lists, whole: &Lists) -> Option<Lists> {
    (0..whole.len()).find(|&number| !shortened.get(number).is_empty())?;
    let mut paths = Lists::default();
    for number in 0..whole.len() {
        let path = Some(shortened.get(number)).filter(|path| !path.is_empty());
        paths.push(path.unwrap_or(whole.get(number)).iter().copied());
    }
    Some(paths)
}

/// The nodes of `cells` are numbers of `paths`.
fn tree(mut paths: Lists, function_ranks: &[u32], mut cells: Vec<Cell>) -> Tree {
    paths.renumber(function_ranks);
    let (nodes, ends) = nodes(&paths);
    cells.par_iter_mut().for_each(|cell| cell.node = ends[cell.node as usize]);
    let key = |cell: &Cell| (u64::from(cell.node) << 32 | u64::from(cell.track), cell.slice);
    cells.par_sort_unstable_by_key(key);
    cells.dedup_by(|next, kept| (key(next) == key(kept)).then(|| kept.weight += next.weight).is_some());
    Tree { nodes, cells }
}

/// Returns the values in order, and the place there of each.
fn sorted<T: Ord>(values: Vec<T>) -> (Vec<T>, Vec<u32>) {
    let mut numbered: Vec<(T, usize)> = values.into_iter().zip(0..).collect();
    numbered.sort_unstable();
    let mut ranks = vec![0; numbered.len()];
    numbered.iter().zip(0..).for_each(|((_, number), rank)| ranks[*number] = rank);
    (numbered.into_iter().map(|(value, _)| value).collect(), ranks)
}

/// Returns the nodes, and the one at which each path ends. In order, a path shares the most with the one before it.
fn nodes(paths: &Lists) -> (Vec<Node>, Vec<u32>) {
    let mut order: Vec<(&[u32], usize)> =
        (0..paths.len()).map(|number| (paths.get(number), number)).collect();
    order.par_sort_unstable_by_key(|&(path, _)| path);
    let (mut nodes, mut ends, mut before) = (Vec::new(), vec![0; paths.len()], &[][..]);
    for (path, number) in order {
        let shared = path.iter().zip(before).take_while(|(a, b)| a == b).count();
        nodes.extend((shared..path.len()).map(|depth| Node { function: path[depth], depth: depth as u32 }));
        (ends[number], before) = (nodes.len() as u32 - 1, path);
    }
    (nodes, ends)
}
