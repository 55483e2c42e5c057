//! The types that a function's instructions access.

use std::sync::{Arc, Mutex, PoisonError};

use ferf_data_types::{DataTypes, Instruction};
use ferf_elf::SymbolId;
use foldhash::HashMap;

use crate::dwarf::{self, Detail};
use crate::{Object, Origin, Symbolizer};

const EM_X86_64: u16 = 62;

/// `TypedCode` holds an object's types, and the functions that have been gone through.
pub(crate) struct TypedCode {
    types: Option<DataTypes>,
    functions: Mutex<HashMap<SymbolId, Arc<[Instruction]>>>,
}

impl Symbolizer {
    /// Returns a function's instructions in order. There are none unless its code can be had, and is for x86-64.
    pub fn typed_instructions(&self, object: &Object, symbol: SymbolId) -> Arc<[Instruction]> {
        let TypedCode { types, functions } = &**object.typed.get_or_init(|| {
            let load = |debug| {
                dwarf::load(debug, self.search().shared_file(object, debug).as_ref(), Detail::Variables)
            };
            let types = self.file_with_dwarf(object).and_then(load).map(DataTypes::new);
            Box::new(TypedCode { types, functions: Mutex::default() })
        });
        let follow = || {
            let function =
                self.function(object, symbol).ok().filter(|function| function.machine == EM_X86_64)?;
            // Only a file's code is at the addresses that its debug information has, and a module's are not settled.
            let types =
                types.as_ref().filter(|_| function.origin == Origin::File && function.relocations.is_empty());
            Some(ferf_data_types::accesses(types, &function.bytes, function.address))
        };
        let mut functions = functions.lock().unwrap_or_else(PoisonError::into_inner);
        functions.entry(symbol).or_insert_with(|| follow().unwrap_or_default().into()).clone()
    }
}
