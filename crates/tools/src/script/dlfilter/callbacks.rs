//! The functions that a filter calls to learn more about a sample.
//!
//! Each gets back the pointer to the [`State`] that ferf gave to the filter, and is called only while ferf waits for
//! one of the filter's functions. So nothing else uses the state then, and its sample is alive.

use std::collections::HashSet;
use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null;

use ferf_abi::{CpuMode, Encoder};
use ferf_samples::{Frame, Resolver, ThreadSample};

use super::interface::{Callbacks, Location};
use crate::script::sampled::{self, LONGEST_INSTRUCTION, LineFinder, object_path};

/// ferf does not keep whether a symbol is local, global or weak.
const UNKNOWN_BINDING: u8 = u8::MAX;

pub const ALL: Callbacks = Callbacks {
    resolve_ip,
    resolve_addr,
    args,
    resolve_address,
    insn,
    srcline,
    attr,
    object_code,
    al_cleanup,
};

pub struct Current<'a> {
    pub resolver: &'a Resolver<'a>,
    pub sample: &'a ThreadSample<'a>,
    /// It is true if the flags keep the sample.
    pub is_selected: bool,
}

/// A `State` owns all that a filter has pointers to. Names are never freed, so a filter may keep them.
#[derive(Default)]
pub struct State {
    /// It points to a [`Current`], or is null outside of a sample.
    pub current: *const c_void,
    names: HashSet<CString>,
    arguments: Vec<*const c_char>,
    sampled: Location,
    target: Location,
    instruction: [u8; LONGEST_INSTRUCTION],
    attr: [u64; 32],
    lines: LineFinder,
}

impl State {
    pub fn new(arguments: &[OsString]) -> State {
        let mut state = State::default();
        let pointers = Vec::from_iter(arguments.iter().map(|argument| state.name(argument.as_bytes())));
        state.arguments = [pointers, vec![null()]].concat();
        state
    }

    pub fn name(&mut self, name: &[u8]) -> *const c_char {
        let name = CString::new(ferf_abi::until_nul(name)).unwrap_or_default();
        if !self.names.contains(&name) {
            self.names.insert(name.clone());
        }
        self.names.get(&name).map_or(null(), |kept| kept.as_ptr())
    }

    fn locate(&mut self, &Current { resolver, sample, .. }: &Current, frame: Frame) -> Location {
        let located = resolver.locate(sample.thread, frame);
        let mut location = Location {
            size: size_of::<Location>() as u32,
            offset: located.place.offset.0,
            is_kernel: (frame.mode == CpuMode::Kernel).into(),
            ..Location::default()
        };
        let Some(object) = located.place.object else { return location };
        location.object = self.name(object_path(resolver, object));
        location.is_64_bit = (resolver.metadata.arch().contains("64") || frame.address >> 32 != 0).into();
        if let Some(id) = resolver.object(object).build_id.as_ref().map(|id| id.as_bytes()) {
            (location.build_id, location.build_id_size) = (id.as_ptr(), id.len() as u32);
        }
        if let Some((symbol, distance)) = located.symbol {
            let size = resolver.symbol_size(object, symbol).unwrap_or(0);
            location.symbol = self.name(&resolver.symbol_name(object, symbol));
            location.symbol_start = location.offset.wrapping_sub(distance);
            location.symbol_end = location.symbol_start.saturating_add(size.into());
            (location.distance, location.binding) = (distance as u32, UNKNOWN_BINDING);
        }
        location
    }
}

/// Returns `None` if there is no sample, as in `start` and `stop`.
///
/// # Safety
/// `context` is what ferf gave to the function of the filter's that is running.
unsafe fn opened<'a>(context: *mut c_void) -> Option<(&'a mut State, &'a Current<'a>)> {
    // SAFETY: The module's comment says why both are alive and not in use.
    unsafe {
        let state = context.cast::<State>().as_mut()?;
        let current = state.current.cast::<Current>().as_ref()?;
        Some((state, current))
    }
}

/// # Safety
/// The pointer is null, or the filter's place for a result.
unsafe fn give<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: The caller has promised this.
        unsafe { place.write(value) };
    }
}

unsafe extern "C" fn resolve_ip(context: *mut c_void) -> *const Location {
    // SAFETY: The filter passes its context on.
    let Some((state, current)) = (unsafe { opened(context) }) else { return null() };
    let Current { resolver, sample, is_selected } = *current;
    let command = state.name(&resolver.command(sample.thread.name, sample.fields.who.tid));
    state.sampled =
        Location { command, is_filtered: (!is_selected).into(), ..state.locate(current, sample.step()) };
    &raw const state.sampled
}

unsafe extern "C" fn resolve_addr(context: *mut c_void) -> *const Location {
    // SAFETY: The filter passes its context on.
    let Some((state, current)) = (unsafe { opened(context) }) else { return null() };
    let Some(frame) = sampled::target(current.resolver, current.sample) else { return null() };
    state.target = state.locate(current, frame);
    &raw const state.target
}

unsafe extern "C" fn args(context: *mut c_void, count: *mut c_int) -> *const *const c_char {
    // SAFETY: The filter passes its context on, with a place for the count.
    unsafe {
        let Some(state) = context.cast::<State>().as_ref() else { return null() };
        give(count, state.arguments.len() as c_int - 1);
        state.arguments.as_ptr()
    }
}

/// `place` is a location of either version, which starts with its size.
unsafe extern "C" fn resolve_address(context: *mut c_void, address: u64, place: *mut u32) -> i32 {
    // SAFETY: The filter passes its context on, with null or a location whose size is set.
    let (Some((state, current)), Some(&size)) = (unsafe { (opened(context), place.as_ref()) }) else {
        return -1;
    };
    let frame = Frame::at(current.resolver.mode_of(current.sample.thread, address), address);
    let location = Location { size, ..state.locate(current, frame) };
    let length = size_of::<Location>().min(size as usize);
    // SAFETY: Both have at least that many bytes.
    unsafe { place.cast::<u8>().copy_from_nonoverlapping((&raw const location).cast(), length) };
    0
}

unsafe extern "C" fn insn(context: *mut c_void, length: *mut u32) -> *const u8 {
    // SAFETY: The filter passes its context on.
    let found = unsafe { opened(context) }.map(|(state, current)| {
        (
            sampled::instruction(current.resolver, current.sample, &mut state.instruction),
            state.instruction.as_ptr(),
        )
    });
    let (size, code) = found.filter(|&(size, _)| size > 0).unwrap_or((0, null()));
    // SAFETY: That is its place for the length.
    unsafe { give(length, size as u32) };
    code
}

unsafe extern "C" fn srcline(context: *mut c_void, line: *mut u32) -> *const c_char {
    // SAFETY: The filter passes its context on.
    let found = unsafe { opened(context) }.and_then(|(state, current)| {
        let range = state.lines.find(current.resolver, current.sample.thread, current.sample.step())?;
        let (file, number) = (range.file.clone(), range.line);
        Some((state.name(&file), number))
    });
    let (file, number) = found.unwrap_or((null(), 0));
    // SAFETY: That is its place for the number.
    unsafe { give(line, number) };
    file
}

unsafe extern "C" fn attr(context: *mut c_void) -> *const u64 {
    // SAFETY: The filter passes its context on.
    let Some((state, current)) = (unsafe { opened(context) }) else { return null() };
    let mut encoder = Encoder::default();
    current.resolver.metadata.events[current.sample.event].attr.encode(&mut encoder);
    encoder.out.resize(size_of_val(&state.attr), 0);
    let words = encoder.out.as_chunks().0;
    state.attr = std::array::from_fn(|index| u64::from_ne_bytes(words[index]));
    state.attr.as_ptr()
}

unsafe extern "C" fn object_code(context: *mut c_void, address: u64, buffer: *mut u8, length: u32) -> i32 {
    // SAFETY: The filter passes its context on.
    let Some((_, current)) = unsafe { opened(context) }.filter(|_| !buffer.is_null()) else { return -1 };
    // SAFETY: The filter's buffer has that length, and is initialized here before it is borrowed.
    let code = unsafe {
        buffer.write_bytes(0, length as usize);
        std::slice::from_raw_parts_mut(buffer, length as usize)
    };
    current.resolver.read_code(current.sample.thread, address, code).map_or(-1, |read| read as i32)
}

/// A location owns nothing.
extern "C" fn al_cleanup(_context: *mut c_void, _location: *mut c_void) {}
