//! A recording's samples, with names.

use std::path::Path;
use std::sync::Arc;

use ferf_abi::attr::field;
use ferf_abi::{CpuMode, Cut};
use ferf_recording::Input;
use ferf_samples::{Consumer, ObjectId, Options, Resolver, Session, Stream, ThreadSample, Walk, Walker};
use ferf_symbols::{Cache, Search, SymbolId};
use foldhash::HashMap;

use crate::Error;

/// A `Sample` is one sample of a recording. Bytes of a name that are not UTF-8 become U+FFFD.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// It is the event's name, such as `cycles:u`.
    pub event: Arc<str>,
    /// It says how many of the event it stands for.
    pub period: u64,
    /// The time is in nanoseconds of the recording's clock, if times were recorded.
    pub time: Option<u64>,
    /// The sample has a CPU if CPUs were recorded.
    pub cpu: Option<u32>,
    /// It is the id of the process, or -1 if it was not recorded.
    pub pid: i32,
    /// It is the id of the thread, or -1.
    pub tid: i32,
    /// It is the thread's name at that time.
    pub command: Arc<str>,
    /// It holds the sampled instruction, and then its callers if those were recorded. It is never empty.
    pub frames: Vec<Frame>,
    /// It is true if unwinding could not reach the outermost callers.
    pub is_cut: bool,
}

/// A `Frame` is one place in a sample's stack.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The address is the one in the process or the kernel, as it ran.
    pub address: u64,
    /// It is the demangled symbol. [`Recording::warnings`] says why an object has none.
    pub function: Option<Arc<str>>,
    /// It is the path of the file that was mapped there, or a name such as `[kernel.kallsyms]`.
    pub object: Option<Arc<str>>,
    /// It is true if the code is the kernel's.
    pub in_kernel: bool,
}

fn text(bytes: &[u8]) -> Arc<str> {
    String::from_utf8_lossy(bytes).into()
}

struct SampleReader {
    walker: Walker,
    /// An object's path has no symbol.
    names: HashMap<(ObjectId, Option<SymbolId>), Arc<str>>,
    events: HashMap<usize, Arc<str>>,
    latest: Option<Sample>,
}

impl Consumer for SampleReader {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let (event, fields, names) =
            (&resolver.metadata.events[sample.event], &sample.fields, &mut self.names);
        let name_frame = |&frame| {
            let located = resolver.locate(sample.thread, frame);
            let mut name = |object, symbol: Option<SymbolId>| {
                let path = || text(&resolver.object(object).path);
                let read = || symbol.map_or_else(path, |symbol| text(&resolver.symbol_name(object, symbol)));
                names.entry((object, symbol)).or_insert_with(read).clone()
            };
            let (object, symbol) = (located.place.object, located.symbol.map(|(symbol, _)| symbol));
            Frame {
                address: frame.address,
                function: object.filter(|_| symbol.is_some()).map(|object| name(object, symbol)),
                object: object.map(|object| name(object, None)),
                in_kernel: frame.mode == CpuMode::Kernel,
            }
        };
        let mut chain = self.walker.walk(resolver, sample);
        let is_cut = chain.last().is_some_and(|last| Cut::at(last.address).is_some());
        chain = &chain[..chain.len() - usize::from(is_cut)];
        // A chain of only the kernel or only user space need not start at the sampled instruction.
        let sampled = sample.step();
        let repeats = chain.first().is_some_and(|first| first.mode == sampled.mode);
        self.latest = Some(Sample {
            event: self.events.entry(sample.event).or_insert_with(|| event.name.as_str().into()).clone(),
            period: fields.period,
            time: event.attr.samples(field::TIME).then_some(fields.who.time),
            cpu: u32::try_from(fields.who.cpu).ok().filter(|_| event.attr.samples(field::CPU)),
            pid: fields.who.pid,
            tid: fields.who.tid,
            command: text(&resolver.command(sample.thread.name, fields.who.tid)),
            frames: [sampled].iter().chain(&chain[usize::from(repeats)..]).map(name_frame).collect(),
            is_cut,
        });
    }
}

/// A `Recording` is a `perf.data` file in any of its forms, as an iterator over its samples in time order.
///
/// Stacks are unwound, and symbols are found as `ferf script` finds them, but without debuginfod and the config
/// files. Memory does not follow the size of the file. An error ends the iteration.
pub struct Recording {
    session: Session,
    /// It is `None` after the end.
    stream: Option<Stream>,
    sample_reader: SampleReader,
}

impl Recording {
    /// Opens a file, or the directory of `record --threads`, whoever owns it.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is no recording, or is damaged. One that is merely cut short gives what it holds.
    pub fn open(path: impl AsRef<Path>) -> Result<Recording, Error> {
        let file =
            ferf_recording::Recording::open(&Input::Path(path.as_ref().into()), true).map_err(Error::of)?;
        let search = Search { cache: Cache::of_user(), ..Search::default() };
        let options = Options { search, ordered: true, symbols: true, ..Options::default() };
        let (walker, (names, events, latest)) = (Walker::new(Walk::default()), Default::default());
        let sample_reader = SampleReader { walker, names, events, latest };
        let session = Session::start(file, options).map_err(Error::of)?;
        Ok(Recording { session, stream: Some(Stream::new(&sample_reader)), sample_reader })
    }

    /// Returns how many samples the recorder lost. Ask after the last sample, by iterating over `&mut recording`.
    pub fn lost(&self) -> u64 {
        self.session.tally().lost()
    }

    /// Returns what is wrong with the file, and why objects that the samples so far are in have no symbols.
    pub fn warnings(&self) -> Vec<String> {
        let resolver = self.session.resolver();
        let mut met: Vec<_> =
            self.sample_reader.names.keys().filter(|(_, symbol)| symbol.is_none()).collect();
        met.sort_unstable();
        let missing = met.into_iter().map(|&(object, _)| resolver.object(object)).filter_map(|object| {
            Some(format!("{}: no symbols, because {}", text(&object.path), object.missing()?))
        });
        self.session.recording().flaws.iter().map(ToString::to_string).chain(missing).collect()
    }
}

impl Iterator for Recording {
    type Item = Result<Sample, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.sample_reader.latest.is_none() {
            let stream = self.stream.as_mut()?;
            let given = stream.peek(&mut self.session).and_then(|time| {
                time.map(|_| stream.give(&self.session, &mut self.sample_reader)).transpose()
            });
            if !matches!(given, Ok(Some(()))) {
                self.stream = None;
                return given.err().map(|cause| Err(Error::of(cause)));
            }
        }
        self.sample_reader.latest.take().map(Ok)
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Recording").finish_non_exhaustive()
    }
}
