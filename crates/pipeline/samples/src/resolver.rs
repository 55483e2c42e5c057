//! What workers see: the events, the processes and the objects.

use std::borrow::Cow;
use std::sync::Arc;

use ferf_abi::CpuMode;
use ferf_abi::sample::{Details, MADE_UP_TIMES};
use ferf_process::{Mapping, NameId, Processes, Thread};
use ferf_recording::Metadata;
use ferf_symbols::{
    FileOffset, Function, LineRange, NoCode, NoLine, Object, Referent, Scope, SearchStep, Source, SymbolId,
    Symbolizer, TextId, TypedInstruction,
};
use foldhash::HashMap;

use crate::runtime::RuntimeFrames;
use crate::state::MachineState;
use crate::{Backing, Frame, FrameKind, Gaps, Located, ObjectId, Place, ThreadSample, UnwindStats};

/// `FleetNames` holds what only a resolver of several recordings has.
#[derive(Default)]
pub(crate) struct FleetNames {
    pub hosts: Vec<String>,
    /// It holds the last name of each task of each host.
    pub tasks: HashMap<(u32, i32), NameId>,
    /// For each object, these two are those of a recording which has it.
    pub symbolizers: Vec<Arc<Symbolizer>>,
    pub runtime_frames: Vec<Arc<RuntimeFrames>>,
}

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub metadata: &'a Metadata,
    pub processes: &'a Processes,
    pub(crate) objects: &'a [Arc<Object>],
    pub(crate) kernel: Option<u32>,
    pub(crate) guests: &'a [crate::guests::GuestSpace],
    pub(crate) shared: &'a [Backing],
    pub(crate) symbolizer: &'a Symbolizer,
    pub(crate) runtime_frames: &'a RuntimeFrames,
    pub unwind_stats: &'a UnwindStats,
    /// The first pass has found these. Only a session in time order looks for them.
    pub gaps: &'a Gaps,
    pub(crate) state: &'a MachineState,
    /// It says how many the first pass has seen.
    pub(crate) samples: u64,
    /// It is what has been added to the times that workers get.
    pub shift: i64,
    /// Spans are cut to these first and last times, which are sorted and on the recording's own clock.
    pub(crate) windows: &'a [(u64, u64)],
    pub(crate) fleet_names: Option<&'a FleetNames>,
}

impl<'a> Resolver<'a> {
    /// A record that has no time keeps that.
    #[inline]
    pub(crate) fn shifted(&self, time: u64) -> u64 {
        if self.shift == 0 || matches!(time, 0 | MADE_UP_TIMES..) {
            time
        } else {
            time.saturating_add_signed(self.shift)
        }
    }

    pub fn host(&self) -> &'a str {
        self.metadata.host()
    }

    /// Returns the name of one of a fleet's hosts. A lone recording's has the number 0.
    pub fn host_name(&self, host: u32) -> &'a str {
        self.fleet_names.map_or(self.host(), |fleet_names| &fleet_names.hosts[host as usize])
    }

    /// Returns the last name of a thread or process.
    pub fn task_name(&self, host: u32, id: i32) -> Cow<'a, [u8]> {
        let of_fleet = |fleet_names: &FleetNames| fleet_names.tasks.get(&(host, id)).copied();
        self.command(self.fleet_names.map_or_else(|| self.processes.last_name(id), of_fleet), id)
    }

    /// Only an object's own knows whether its kernel is the one that runs here.
    fn symbolizer_of(&self, object: ObjectId) -> &'a Symbolizer {
        self.fleet_names.map_or(self.symbolizer, |fleet_names| &fleet_names.symbolizers[object.index()])
    }

    fn runtime_frames_of(&self, object: ObjectId) -> &'a RuntimeFrames {
        self.fleet_names
            .map_or(self.runtime_frames, |fleet_names| &fleet_names.runtime_frames[object.index()])
    }

    /// Returns whether the object stands for a runtime's functions, as `[python]` does.
    pub fn is_runtime(&self, object: ObjectId) -> bool {
        self.runtime_frames_of(object).has(self.object(object))
    }

    /// Returns the source file of a runtime's function, and `None` for native code.
    pub fn runtime_file(&self, object: ObjectId, function: SymbolId) -> Option<&'a [u8]> {
        self.runtime_frames_of(object).file(self.object(object), function)
    }

    /// Returns whether the object holds the machine code of a runtime whose functions the recording has.
    pub fn is_interpreter(&self, object: ObjectId) -> bool {
        self.runtime_frames_of(object).is_interpreter(self.object(object))
    }

    /// Returns the fields that follow a sample's call chain. They are empty if the record is cut short.
    pub fn details<'s>(&self, sample: &ThreadSample<'s>) -> Details<'s> {
        self.metadata.events[sample.event].layout.details(&sample.fields).unwrap_or_default()
    }

    pub fn object(&self, id: ObjectId) -> &'a Object {
        &self.objects[id.0 as usize]
    }

    pub fn objects(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.objects.iter().map(|object| &**object)
    }

    pub fn object_ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.objects.len() as u32).map(ObjectId)
    }

    pub fn search(&self) -> &'a ferf_symbols::Search {
        self.symbolizer.search()
    }

    #[inline]
    pub fn mapping(&self, thread: &Thread, mode: CpuMode, address: u64) -> Option<&'a Mapping> {
        match mode {
            CpuMode::Kernel => self.processes.find(thread.kernel, address),
            CpuMode::User => self.processes.find(thread.maps, address),
            CpuMode::GuestKernel | CpuMode::GuestUser => self.guest_mapping(thread, mode, address),
            _ => None,
        }
    }

    pub(crate) fn mapped_place(&self, thread: &Thread, mode: CpuMode, address: u64) -> Option<Place> {
        let mapping = self.mapping(thread, mode, address)?;
        Some(Place {
            object: Some(ObjectId(mapping.object)),
            offset: FileOffset((address - mapping.start).wrapping_add(mapping.offset)),
        })
    }

    pub fn place(&self, thread: &Thread, mode: CpuMode, address: u64) -> Place {
        if let Some(place) = self.mapped_place(thread, mode, address) {
            return place;
        }
        // The kernel's mapping covers its main code only. Its symbols know of the rest.
        let kernel = Place {
            object: self.kernel.filter(|_| mode == CpuMode::Kernel).map(ObjectId),
            offset: FileOffset(address),
        };
        let near = |(_, distance)| distance < 1 << 16;
        if self.symbol(kernel).is_some_and(near) { kernel } else { Place { object: None, ..kernel } }
    }

    /// Says what an address in user space is part of.
    pub fn backing(&self, thread: &Thread, address: u64) -> Backing {
        self.processes.find(thread.maps, address).map_or(Backing::Unmapped, |mapping| {
            let view = mapping.shared.checked_sub(1).and_then(|view| self.shared.get(view as usize));
            view.copied().unwrap_or(Backing::Private)
        })
    }

    /// Copies the code at an address. The error has the index of an object that is there and has none.
    pub fn read_code(&self, thread: &Thread, address: u64, code: &mut [u8]) -> Result<usize, Option<u32>> {
        let mode = CpuMode::of_address(address);
        let place = self.place(thread, mode, address);
        let object = place.object.ok_or(None)?;
        self.symbolizer.read_code(self.object(object), place.offset, code).ok_or(Some(object.index() as u32))
    }

    /// Returns whose code an end of a branch is in.
    pub fn mode_of(&self, thread: &Thread, address: u64) -> CpuMode {
        let is_mapped = |&mode: &CpuMode| self.mapped_place(thread, mode, address).is_some();
        let beyond = || (address >> 63 != 0).then_some(CpuMode::Kernel);
        [CpuMode::User, CpuMode::Kernel]
            .into_iter()
            .find(is_mapped)
            .or_else(beyond)
            .unwrap_or(CpuMode::Unknown)
    }

    /// Returns the symbol at a place, and the distance from its start. The first call for an object loads its symbols.
    pub fn symbol(&self, place: Place) -> Option<(SymbolId, u64)> {
        self.symbolizer_of(place.object?).find(self.object(place.object?), place.offset)
    }

    /// Returns where the function at a place starts, by the unwind table. That needs no symbol.
    pub fn function_start(&self, place: Place) -> Option<FileOffset> {
        let range =
            self.symbolizer_of(place.object?).function_range(self.object(place.object?), place.offset)?;
        Some(FileOffset(range.start))
    }

    pub fn symbol_name(&self, object: ObjectId, symbol: SymbolId) -> Cow<'a, [u8]> {
        let of_runtime = self.runtime_frames_of(object).name(self.object(object), symbol);
        of_runtime.map_or_else(|| self.symbolizer_of(object).name(self.object(object), symbol), Cow::Borrowed)
    }

    pub fn symbol_size(&self, object: ObjectId, symbol: SymbolId) -> Option<u32> {
        self.symbolizer_of(object).extent(self.object(object), symbol).map(|(_, size)| size)
    }

    /// Returns the addresses that a symbol has in its file.
    pub fn addresses_of(&self, id: ObjectId, symbol: SymbolId) -> Option<std::ops::Range<u64>> {
        let (symbolizer, object) = (self.symbolizer_of(id), self.object(id));
        let (offset, size) = symbolizer.extent(object, symbol)?;
        let start = symbolizer.link_address(object, offset);
        Some(start..start.saturating_add(size.into()))
    }

    /// Returns the size of the mapping that an address is in.
    pub fn mapping_size(&self, thread: &Thread, mode: CpuMode, address: u64) -> Option<u64> {
        self.mapping(thread, mode, address).map(|mapping| mapping.end - mapping.start)
    }

    /// Returns whether a place is in the kernel's functions for taking locks and for scheduling.
    pub fn is_waiting_code(&self, place: Place) -> bool {
        let kernel = place.object.filter(|object| Some(object.0) == self.kernel);
        kernel.is_some_and(|kernel| self.symbolizer.is_waiting_code(self.object(kernel), place.offset))
    }

    /// A thread without a name goes by its id.
    #[inline]
    pub fn command(&self, name: Option<NameId>, tid: i32) -> Cow<'a, [u8]> {
        name.map_or_else(|| format!(":{tid}").into_bytes().into(), |name| self.processes.name(name).into())
    }

    /// `symbols` says whether to look for one.
    pub fn locate_if(&self, thread: &Thread, frame: Frame, symbols: bool) -> Located {
        self.locate_at(frame, self.place(thread, frame.mode, frame.address), symbols)
    }

    /// Replaces `out` with what [`Self::locate_if`] gives for each frame. That is faster for many frames, because each
    /// step of the search is fetched for all of them before any is waited for.
    pub fn locate_all<'t>(
        &self,
        frames: impl Iterator<Item = (&'t Thread, Frame)> + Clone,
        symbols: bool,
        out: &mut Vec<Located>,
    ) {
        out.clear();
        out.extend(frames.clone().map(|(thread, frame)| {
            let place = self.place(thread, frame.mode, frame.address);
            Located { place, instruction: place, symbol: None }
        }));
        for step in [SearchStep::Bucket, SearchStep::Symbols].into_iter().filter(|_| symbols) {
            for Located { place, .. } in out.iter() {
                if let Some(object) = place.object {
                    self.symbolizer_of(object).prefetch(self.object(object), place.offset, step);
                }
            }
        }
        for (located, (_, frame)) in out.iter_mut().zip(frames) {
            *located = self.locate_at(frame, located.place, symbols);
        }
    }

    /// Returns for how many addresses from this one on the object and the symbol are those of `place`, which is where
    /// the address is. It is at least 1.
    pub fn same_for(
        &self,
        thread: &Thread,
        (mode, address): (CpuMode, u64),
        place: Place,
        symbols: bool,
    ) -> u64 {
        let maps = if mode == CpuMode::Kernel { thread.kernel } else { thread.maps };
        let (Some(object), Some(_)) = (place.object, self.mapped_place(thread, mode, address)) else {
            return 1;
        };
        let in_mapping = self.processes.same_below(maps, address) - address;
        let in_symbol =
            symbols.then(|| self.symbolizer_of(object).same_for(self.object(object), place.offset));
        in_mapping.min(in_symbol.unwrap_or(u64::MAX)).max(1)
    }

    #[inline]
    fn locate_at(&self, frame: Frame, place: Place, symbols: bool) -> Located {
        if frame.kind == FrameKind::Runtime
            && let Some(located) = self.runtime_frames.locate(frame.address)
        {
            return Located { symbol: located.symbol.filter(|_| symbols), ..located };
        }
        let instruction =
            Place { offset: FileOffset(place.offset.0.saturating_sub(frame.is_return().into())), ..place };
        let of_call = || {
            let (symbol, distance) = self.symbol(instruction)?;
            Some((symbol, distance + (place.offset.0 - instruction.offset.0)))
        };
        // A call that never returns can be its function's last instruction. The kernel's chains also hold the
        // addresses of interrupted code and of whatever it took for a frame, so those need the call as proof.
        let is_call = |object| {
            frame.kind == FrameKind::UnwoundReturn
                || self.symbolizer.follows_last_call(self.object(object), place.offset)
        };
        let symbol = symbols.then(|| match self.symbol(place) {
            exact @ (None | Some((_, 0))) if frame.is_return() && place.object.is_some_and(is_call) => {
                of_call().or(exact)
            }
            exact => exact,
        });
        Located { place, instruction, symbol: symbol.flatten() }
    }

    pub fn locate(&self, thread: &Thread, frame: Frame) -> Located {
        self.locate_if(thread, frame, true)
    }

    /// Returns the functions at an instruction, from the innermost outwards: all that were inlined if `inlines`, and
    /// with their source lines if `lines`. There is always one, and the last is the one that the symbol table knows.
    pub fn scopes(&self, instruction: Place, inlines: bool, lines: bool) -> (Vec<Scope>, Option<NoLine>) {
        let whole = |line| vec![Scope { inlined: None, line }];
        if let Some(object) = instruction.object.filter(|&object| self.is_runtime(object)) {
            let found = self.runtime_frames_of(object).line(instruction.offset).filter(|_| lines);
            return (whole(found.map(|(file, line)| self.symbolizer.intern_line(file, line))), None);
        }
        let found = match instruction.object.map(|object| self.object(object)) {
            Some(object) if inlines => self.symbolizer.scopes(object, instruction.offset, lines),
            Some(object) if lines => {
                self.symbolizer.line(object, instruction.offset).map(|line| whole(Some(line)))
            }
            _ => Err(NoLine::InObject),
        };
        found.map_or_else(|why| (whole(None), Some(why)), |scopes| (scopes, None))
    }

    /// Returns whether `why`, which [`Self::scopes`] has given for inlined functions without lines, holds for all of the
    /// object's instructions.
    pub fn rules_out_inlines(&self, object: ObjectId, why: Option<NoLine>) -> bool {
        why == Some(NoLine::InObject) && !self.object(object).has_stored_inlines()
    }

    /// Returns a symbol's machine code.
    pub fn function(&self, object: ObjectId, symbol: SymbolId) -> Result<Function, NoCode> {
        self.symbolizer_of(object).function(self.object(object), symbol)
    }

    pub fn typed_instructions(&self, object: ObjectId, symbol: SymbolId) -> Arc<[TypedInstruction]> {
        self.symbolizer_of(object).typed_instructions(self.object(object), symbol)
    }

    /// Returns what the instruction at a distance from a function's start accesses.
    pub fn typed_instruction(
        &self,
        object: ObjectId,
        symbol: SymbolId,
        distance: u64,
    ) -> Option<TypedInstruction> {
        let all = self.typed_instructions(object, symbol);
        all.binary_search_by_key(&distance, |instruction| instruction.distance)
            .ok()
            .map(|index| all[index].clone())
    }

    /// Returns the source lines of one of the object's functions.
    pub fn line_ranges(&self, object: ObjectId, function: &Function) -> Vec<LineRange> {
        self.symbolizer_of(object).line_ranges(self.object(object), function)
    }

    /// Returns what `object` has at an address that `function` holds.
    pub fn referent(&self, object: ObjectId, function: &Function, address: u64) -> Option<Referent> {
        self.symbolizer_of(object).referent(self.object(object), function, address)
    }

    pub fn intern_text(&self, text: &[u8]) -> TextId {
        self.symbolizer.intern_text(text)
    }

    pub fn text(&self, id: TextId) -> Arc<[u8]> {
        self.symbolizer.text(id)
    }

    /// Returns what perf shows in place of a source line for code without debug information.
    pub fn bare_place(&self, object: ObjectId, offset: FileOffset) -> Vec<u8> {
        let object = self.object(object);
        let name =
            if matches!(object.source, Source::Kernel(_)) { ferf_symbols::KERNEL_NAME } else { &object.name };
        [name, format!("[{:x}]", self.symbolizer.link_address(object, offset)).as_bytes()].concat()
    }
}
