//! What both scripts and filters are told about a sample.

use ferf_abi::CpuMode;
use ferf_abi::attr::field;
use ferf_abi::auxtrace::{BranchPayload, taken};
use ferf_process::Thread;
use ferf_samples::{Filter, Frame, ObjectId, Resolver, ThreadSample};
use ferf_symbols::{KERNEL_NAME, LineRange, Source, SymbolId};
use foldhash::HashMap;

use super::text::has_code_address;

/// This data source says of each of its parts that it is not available.
pub const NO_DATA_SOURCE: u64 = 0x1e_0508_0021;
pub const LONGEST_INSTRUCTION: usize = 15;

/// Returns whether flags such as `--time` and `--symbols` keep a sample.
pub fn is_selected(filter: &Filter, resolver: &Resolver, sample: &ThreadSample) -> bool {
    let address = sample.fields.ip;
    let allows_code = || {
        let place = resolver.place(sample.thread, CpuMode::from_misc(sample.fields.misc), address);
        let symbol = resolver.symbol(place).map(|(symbol, _)| symbol);
        filter.allows_code(resolver, place.object, symbol.ok_or(address))
    };
    filter.covers_sample(resolver, sample)
        && filter.allows_thread(resolver, sample)
        && (!filter.restricts_code() || allows_code())
}

pub fn object_path<'a>(resolver: &Resolver<'a>, object: ObjectId) -> &'a [u8] {
    let object = resolver.object(object);
    match object.source {
        Source::Kernel(_) => KERNEL_NAME,
        Source::Module(_) if object.build_id.is_none() => &object.name,
        _ => &object.path,
    }
}

/// Returns a sample's id and its stream's. One that was not recorded has all bits set.
pub fn ids(resolver: &Resolver, sample: &ThreadSample) -> [u64; 2] {
    let (attr, who) = (&resolver.metadata.events[sample.event].attr, &sample.fields.who);
    let has_id = attr.samples(field::ID) || attr.samples(field::IDENTIFIER);
    [
        if has_id { who.id } else { u64::MAX },
        if attr.samples(field::STREAM_ID) { who.stream_id } else { u64::MAX },
    ]
}

/// Returns the flags that have the same bits in perf's interfaces.
pub fn branch_flags(payload: BranchPayload) -> u16 {
    payload.flags & !(taken::MISPREDICTED | taken::NOT_TAKEN)
}

/// Returns the frame of a sample's data address, if that is in code.
pub fn target(resolver: &Resolver, sample: &ThreadSample) -> Option<Frame> {
    let (attr, address) = (&resolver.metadata.events[sample.event].attr, sample.fields.addr);
    (attr.samples(field::ADDR) && has_code_address(attr))
        .then(|| Frame::at(CpuMode::of_address(address), address))
}

/// A `LineFinder` gives files with their directories, whatever `--full-source-path` says, so that they can be opened.
#[derive(Default)]
pub struct LineFinder {
    functions: HashMap<(ObjectId, SymbolId), Vec<LineRange>>,
}

impl LineFinder {
    pub fn find(&mut self, resolver: &Resolver, thread: &Thread, frame: Frame) -> Option<&LineRange> {
        let located = resolver.locate(thread, frame);
        let (object, (symbol, distance)) = located.place.object.zip(located.symbol)?;
        let ranges = self.functions.entry((object, symbol)).or_insert_with(|| {
            let function = resolver.function(object, symbol);
            function.map(|function| resolver.line_ranges(object, &function)).unwrap_or_default()
        });
        let range = ranges[..ranges.partition_point(|range| range.distances.start <= distance)].last();
        range.filter(|range| distance < range.distances.end)
    }
}

/// Copies the sampled instruction, and returns its length. That is 0 if it is unknown.
pub fn instruction(
    resolver: &Resolver,
    sample: &ThreadSample,
    code: &mut [u8; LONGEST_INSTRUCTION],
) -> usize {
    let read = resolver.read_code(sample.thread, sample.fields.ip, code).unwrap_or(0);
    match resolver.metadata.arch() {
        "x86_64" => ferf_disassembly::transfers(64, &code[..read]).next().map_or(0, |(size, ..)| size.into()),
        "aarch64" if read >= 4 => 4,
        _ => 0,
    }
}
