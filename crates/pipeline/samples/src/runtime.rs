//! The frames of a language's runtime, such as Python's, which stand among the native frames of a call chain.
//!
//! A chain has one word for each, which holds a function's number and a line. Each runtime is an object here, and each function
//! a symbol of it, so that such a frame is grouped, filtered and named as native code is.

use std::sync::Arc;

use ferf_abi::RuntimeFrame;
use ferf_recording::RuntimeFunction;
use ferf_symbols::{FileOffset, Object, Source, SymbolId};
use foldhash::HashMap;

use crate::catalog::Catalog;
use crate::{Located, ObjectId, Place};

/// Two functions of one name in different files stay apart.
#[derive(PartialEq, Eq, Hash)]
struct Function {
    object: ObjectId,
    name: Box<[u8]>,
    file: Box<[u8]>,
}

#[derive(Clone, Default)]
pub(crate) struct RuntimeFrames {
    /// The index is a function's number in the recording.
    symbols: Vec<SymbolId>,
    /// The index is a symbol.
    functions: Vec<Arc<Function>>,
    known: HashMap<Arc<Function>, SymbolId>,
    /// A fleet gives objects other numbers, so they are also known by themselves.
    runtimes: Vec<(ObjectId, Arc<Object>)>,
    /// These are the paths of the files that hold the runtimes' own code.
    interpreters: Vec<Box<[u8]>>,
}

impl RuntimeFrames {
    /// A number that is out of turn is of a damaged record, so frames with it stay nameless.
    pub fn define(&mut self, record: RuntimeFunction, catalog: &mut Catalog) {
        if record.number as usize != self.symbols.len() {
            return;
        }
        let object = ObjectId(catalog.intern(Source::Nameless, record.runtime, None));
        let runtime = &catalog.objects[object.index()];
        if !self.has(runtime) {
            self.runtimes.push((object, runtime.clone()));
        }
        if !self.interpreters.iter().any(|path| **path == *record.interpreter) {
            self.interpreters.push(record.interpreter.into());
        }
        let function = Arc::new(Function { object, name: record.name.into(), file: record.file.into() });
        self.symbols.push(*self.known.entry(function).or_insert_with_key(|function| {
            self.functions.push(function.clone());
            SymbolId(self.functions.len() as u32 - 1)
        }));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    /// Returns whether the object stands for a runtime's functions.
    pub fn has(&self, object: &Object) -> bool {
        self.runtimes.iter().any(|(_, runtime)| std::ptr::eq(&**runtime, object))
    }

    /// Returns whether the object holds a runtime's own machine code.
    pub fn is_interpreter(&self, object: &Object) -> bool {
        self.interpreters.contains(&object.path)
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.runtimes.iter().map(|&(object, _)| object)
    }

    fn function_of(&self, frame: RuntimeFrame) -> Option<(SymbolId, &Function)> {
        let symbol = *self.symbols.get(frame.function as usize)?;
        Some((symbol, &self.functions[symbol.0 as usize]))
    }

    /// Finds the frame that a chain's address stands for. That is also its offset in the runtime's object.
    pub fn locate(&self, address: u64) -> Option<Located> {
        let (symbol, function) = self.function_of(RuntimeFrame::at(address)?)?;
        let place = Place { object: Some(function.object), offset: FileOffset(address) };
        Some(Located { place, instruction: place, symbol: Some((symbol, 0)) })
    }

    /// It is `None` unless `object` is a runtime.
    pub fn name(&self, object: &Object, function: SymbolId) -> Option<&[u8]> {
        self.has(object).then(|| &*self.functions[function.0 as usize].name)
    }

    /// It is `None` unless `object` is a runtime, and empty if the function's file is not known.
    pub fn file(&self, object: &Object, function: SymbolId) -> Option<&[u8]> {
        self.has(object).then(|| &*self.functions[function.0 as usize].file)
    }

    /// Returns the file and the line at an offset of a runtime's object, if they are known.
    pub fn line(&self, FileOffset(address): FileOffset) -> Option<(&[u8], u32)> {
        let frame = RuntimeFrame::at(address).filter(|frame| frame.line > 0)?;
        Some((&*self.function_of(frame)?.1.file, frame.line)).filter(|(file, _)| !file.is_empty())
    }
}
