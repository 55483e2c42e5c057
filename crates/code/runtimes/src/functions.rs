//! The functions that readers have found, by the numbers that call chains have for them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

/// An `Origin` is a runtime's file.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// It is [`crate::Runtime::object_name`].
    pub runtime: &'static str,
    pub path: Box<[u8]>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub origin: Arc<Origin>,
    pub name: Box<str>,
    pub file: Box<str>,
}

#[derive(Default)]
struct Table {
    all: Vec<Arc<Function>>,
    numbers: HashMap<Arc<Function>, u32>,
}

/// All readers share `Functions`, so a function has one number in however many processes it runs.
#[derive(Default)]
pub struct Functions(Mutex<Table>);

impl Functions {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn number(&self, function: Function) -> u32 {
        let Table { all, numbers } = &mut *self.table();
        *numbers.entry(Arc::new(function)).or_insert_with_key(|function| {
            all.push(function.clone());
            all.len() as u32 - 1
        })
    }

    /// Returns the functions from the number `first` on.
    pub fn since(&self, first: u32) -> Vec<Arc<Function>> {
        self.table().all.get(first as usize..).unwrap_or_default().to_vec()
    }
}
