//! The frames of a language's runtime, such as Python's, which stand among the native frames of a call chain.
//!
//! A chain has one word for each: an address at which no CPU has code, as it has for a cut. The word numbers an entry
//! of the session's table. Each runtime is an object there, and each function a symbol of it, so that such a frame is
//! grouped, filtered and named as native code is.

use std::sync::Arc;

use ferf_symbols::{FileOffset, Object, SymbolId, TextId};
use foldhash::HashMap;

use crate::{Located, ObjectId, Place};

/// A `RuntimeFrame` is a line of a function that a runtime ran. See [`crate::Session::add_runtime_frame`].
#[derive(Clone, Copy, Debug)]
pub struct RuntimeFrame<'a> {
    /// It is what is shown as its object, such as `[python]`.
    pub runtime: &'a [u8],
    pub function: &'a [u8],
    pub file: &'a [u8],
    pub line: u32,
}

impl RuntimeFrame<'_> {
    const FIRST_ADDRESS: u64 = 0xc0de_c0de << 32;

    /// Returns what a call chain has for the frame with this number. It goes after the sampled instruction, and before
    /// the native frame that ran it.
    pub fn address(number: u32) -> u64 {
        Self::FIRST_ADDRESS + u64::from(number)
    }
}

#[derive(Clone, Copy)]
struct Entry {
    object: ObjectId,
    function: SymbolId,
    line: TextId,
}

/// Two functions of one name in different files stay apart.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FunctionKey {
    object: ObjectId,
    name: Box<[u8]>,
    file: Box<[u8]>,
}

#[derive(Clone, Default)]
pub(crate) struct RuntimeFrames {
    entries: Vec<Entry>,
    /// The index is a function's symbol.
    names: Vec<Box<[u8]>>,
    functions: HashMap<FunctionKey, SymbolId>,
    /// A fleet gives objects other numbers, so they are also known by themselves.
    runtimes: Vec<(ObjectId, Arc<Object>)>,
}

impl RuntimeFrames {
    /// `runtime` is the object with the number `object`, and `line` is the text of the frame's file and line.
    pub fn add(&mut self, frame: RuntimeFrame, object: ObjectId, runtime: &Arc<Object>, line: TextId) -> u32 {
        if !self.has(runtime) {
            self.runtimes.push((object, runtime.clone()));
        }
        let key = FunctionKey { object, name: frame.function.into(), file: frame.file.into() };
        let function = *self.functions.entry(key).or_insert_with(|| {
            self.names.push(frame.function.into());
            SymbolId(self.names.len() as u32 - 1)
        });
        self.entries.push(Entry { object, function, line });
        self.entries.len() as u32 - 1
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn has(&self, object: &Object) -> bool {
        self.runtimes.iter().any(|(_, runtime)| std::ptr::eq(&**runtime, object))
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.runtimes.iter().map(|&(object, _)| object)
    }

    /// Finds the frame that a chain's address stands for. Its offset in the runtime's object is its number.
    pub fn locate(&self, address: u64) -> Option<Located> {
        let number = address.wrapping_sub(RuntimeFrame::FIRST_ADDRESS);
        let entry = self.entries.get(usize::try_from(number).ok()?)?;
        let place = Place { object: Some(entry.object), offset: FileOffset(number) };
        Some(Located { place, instruction: place, symbol: Some((entry.function, 0)) })
    }

    /// It is `None` unless `object` is a runtime.
    pub fn name(&self, object: &Object, function: SymbolId) -> Option<&[u8]> {
        self.has(object).then(|| &*self.names[function.0 as usize])
    }

    /// It is `None` unless `object` is a runtime.
    pub fn line(&self, object: &Object, offset: FileOffset) -> Option<TextId> {
        self.has(object).then(|| self.entries[offset.0 as usize].line)
    }
}
