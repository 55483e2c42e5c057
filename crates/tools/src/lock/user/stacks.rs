//! The stacks of futex calls, each looked up once.

use std::ops::Index;

use ferf_abi::{CpuMode, Cut};
use ferf_process::Thread;
use ferf_profile::application::{is_standard_function, is_system_object};
use ferf_samples::{Frame, Place, Resolver, ThreadSample, Walk, Walker};
use foldhash::HashMap;

use super::kinds::{self, Evidence};
use crate::shared::text::shown;

/// These are the starts of the file names of glibc.
const GLIBC: [&str; 3] = ["libc.so.6", "libc-2.", "libpthread"];

/// A `Function` is one line of a stack. An instruction has several if functions were inlined there.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Function {
    /// It is empty if there is none.
    pub name: Box<str>,
    /// It is `None` where only the name matters.
    position: Option<Position>,
    is_library: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Position {
    instruction: Place,
    /// It counts the functions at the instruction from the innermost.
    scope: usize,
    /// It is the distance from the function's start, which an inlined one lacks.
    distance: Option<u64>,
}

impl Function {
    /// Returns the name with its source line, or else with its offset.
    pub fn describe(&self, resolver: &Resolver) -> String {
        let Some(Position { instruction, scope, distance }) = self.position else {
            return self.name.to_string();
        };
        if self.name.is_empty() {
            let bare =
                instruction.object.map(|object| shown(resolver.bare_place(object, instruction.offset)));
            return bare.unwrap_or_else(|| format!("{:#x}", instruction.offset.0));
        }
        let line = || resolver.scopes(instruction, true, true).0.get(scope)?.line;
        match ((!self.is_library).then(line).flatten(), distance) {
            (Some(line), _) => format!("{}  {}", self.name, shown(resolver.text(line))),
            (None, Some(distance @ 1..)) => format!("{}+{distance:#x}", self.name),
            _ => self.name.to_string(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackId(usize);

/// A `Stack` holds the frames that are shown, from the innermost outwards.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stack {
    pub functions: Vec<Function>,
    /// It is the place in `functions` of the program's innermost one.
    caller: usize,
}

impl Stack {
    pub fn caller(&self) -> Option<&Function> {
        self.functions.get(self.caller)
    }
}

#[derive(Clone, Copy)]
pub struct Walked {
    pub id: StackId,
    pub evidence: Evidence,
}

pub struct Stacks {
    walker: Walker,
    depth: usize,
    /// It is true if all of the libraries' frames are shown.
    verbose: bool,
    /// The key is the state of an address space, and then the frames' addresses.
    by_addresses: HashMap<Vec<u64>, Walked>,
    key: Vec<u64>,
    by_place: HashMap<Place, Vec<Function>>,
    ids: HashMap<Stack, StackId>,
    all: Vec<Stack>,
}

fn is_in_glibc(resolver: &Resolver, place: Place) -> bool {
    let name = place.object.map_or(&[][..], |object| &resolver.object(object).name);
    GLIBC.iter().any(|start| name.starts_with(start.as_bytes()))
}

fn functions_at(resolver: &Resolver, thread: &Thread, frame: Frame) -> Vec<Function> {
    let found = resolver.locate(thread, frame);
    let instruction = found.instruction;
    let in_library = instruction.object.is_some_and(|object| is_system_object(&resolver.object(object).name));
    // Unpacking a library's debug information would hold a live watch up, and its symbols are enough.
    let (scopes, _) = resolver.scopes(instruction, !in_library, false);
    let symbol = found.place.object.zip(found.symbol);
    let runtime_file = symbol.and_then(|(object, (function, _))| resolver.runtime_file(object, function));
    let functions = scopes.iter().enumerate().map(|(scope, function)| {
        let (name, distance) = match (function.inlined, symbol) {
            (Some(name), _) => (shown(resolver.text(name)), None),
            (None, Some((object, (symbol, distance)))) => {
                (shown(resolver.symbol_name(object, symbol)), Some(distance))
            }
            (None, None) => (String::new(), None),
        };
        let is_library = in_library || is_standard_function(name.as_bytes(), runtime_file);
        Function { name: name.into(), position: Some(Position { instruction, scope, distance }), is_library }
    });
    functions.collect()
}

/// Keeps the program's innermost `depth` frames, and the library's function that it called if that says anything.
fn trim(mut functions: Vec<Function>, depth: usize, verbose: bool) -> Stack {
    // Rust marks where the frames that start a thread end.
    let marker = functions.iter().position(|function| function.name.contains("__rust_begin_short_backtrace"));
    functions.truncate(marker.filter(|_| !verbose).map_or(usize::MAX, |marker| marker + 1));
    let own = functions.iter().position(|function| !function.is_library);
    let telling = || functions.iter().position(|function| !kinds::is_plain_locking(&function.name));
    let caller = own.or_else(telling).unwrap_or(0);
    functions.truncate(caller.saturating_add(depth));
    if verbose || own.is_none() {
        return Stack { functions, caller };
    }
    while functions.pop_if(|function| function.is_library).is_some() {}
    let entry = functions.drain(..caller).next_back().filter(|entry| !kinds::is_plain_locking(&entry.name));
    let caller = usize::from(entry.is_some());
    let unversioned = |entry: Function| Function {
        name: entry.name.split('@').next().unwrap_or_default().into(),
        position: None,
        ..entry
    };
    functions.splice(..0, entry.map(unversioned));
    Stack { functions, caller }
}

impl Stacks {
    /// `depth` must be at least 1.
    pub fn new(depth: usize, verbose: bool) -> Stacks {
        let (by_addresses, key, by_place, ids, all) = Default::default();
        Stacks { walker: Walker::new(Walk::default()), depth, verbose, by_addresses, key, by_place, ids, all }
    }

    pub fn walk(&mut self, resolver: &Resolver, sample: &ThreadSample) -> Walked {
        let frames = self.walker.walk(resolver, sample).iter().copied();
        let frames = frames.filter(|frame| frame.mode == CpuMode::User && Cut::at(frame.address).is_none());
        self.key.clear();
        self.key.push(sample.thread.maps.key());
        self.key.extend(frames.clone().map(|frame| frame.address));
        if let Some(&known) = self.by_addresses.get(&self.key) {
            return known;
        }
        let mut functions = Vec::new();
        for frame in frames {
            let instruction = resolver.locate(sample.thread, frame).instruction;
            let known = self.by_place.entry(instruction);
            functions
                .extend_from_slice(known.or_insert_with(|| functions_at(resolver, sample.thread, frame)));
        }
        let unnamed =
            functions.first().filter(|first| first.name.is_empty()).and_then(|first| first.position);
        let is_inside_glibc = unnamed.is_some_and(|position| is_in_glibc(resolver, position.instruction));
        let of_library = functions.iter().take_while(|function| function.is_library);
        let evidence = Evidence::of(of_library.map(|function| &*function.name), is_inside_glibc);
        let id = *self.ids.entry(trim(functions, self.depth, self.verbose)).or_insert_with_key(|stack| {
            self.all.push(stack.clone());
            StackId(self.all.len() - 1)
        });
        self.by_addresses.insert(self.key.clone(), Walked { id, evidence });
        Walked { id, evidence }
    }
}

impl Index<StackId> for Stacks {
    type Output = Stack;

    fn index(&self, id: StackId) -> &Stack {
        &self.all[id.0]
    }
}
