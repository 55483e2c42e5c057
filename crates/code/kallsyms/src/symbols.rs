//! The symbol tables of the kernel and its modules, from one kallsyms file.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use ferf_abi::BuildId;
use ferf_elf::files::unreadable;
use ferf_elf::{Claim, LinkAddress, Missing, Names, Segment, Symbol, Table};
use foldhash::HashMap;

use crate::KernelAnchor;
use crate::copy::BUILD_ID_SYMBOL;
use crate::line::{Line, read_lines};

/// These are the starts and ends of the sections that hold the scheduler's functions and those of spinning locks.
pub const WAITING_CODE: [&[u8]; 4] =
    [b"__sched_text_start", b"__sched_text_end", b"__lock_text_start", b"__lock_text_end"];

/// `Kallsyms` holds the symbols of one kallsyms file: the kernel's under the empty name, and each module's under its
/// own.
pub struct Kallsyms {
    parts: HashMap<Box<[u8]>, (Vec<Symbol>, Names)>,
    first_functions: HashMap<Box<[u8]>, u64>,
    /// It holds the modules' build ids, which only ferf's copies state.
    builds: HashMap<Box<[u8]>, BuildId>,
    /// It says where this file has the anchor's symbol.
    pub anchor: Option<u64>,
    /// It says where it has those of [`WAITING_CODE`], which a table can lose to their aliases.
    pub waiting_code: [Option<u64>; 4],
}

impl Kallsyms {
    /// Reads the kernel's own symbols, or else those of its modules.
    pub fn read(path: &Path, anchor: Option<&KernelAnchor>, modules: bool) -> Result<Kallsyms, Missing> {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        Kallsyms::parse(BufReader::with_capacity(1 << 16, file), path, anchor, modules)
    }

    /// Works as [`Self::read`] does, for `text` that has come from `path`.
    pub fn parse(
        text: impl BufRead,
        path: &Path,
        anchor: Option<&KernelAnchor>,
        modules: bool,
    ) -> Result<Kallsyms, Missing> {
        let mut kallsyms = Kallsyms {
            builds: HashMap::default(),
            parts: HashMap::default(),
            first_functions: HashMap::default(),
            anchor: None,
            waiting_code: [None; 4],
        };
        let (mut own, mut hidden) = (Default::default(), None);
        let read = read_lines(text, |line| {
            let Line { address, kind, name, module } = line;
            hidden = Some(hidden.unwrap_or(true) && address == 0);
            if kallsyms.anchor.is_none() && anchor.is_some_and(|anchor| *anchor.symbol == *name) {
                kallsyms.anchor = Some(address);
            }
            if let Some(mark) = WAITING_CODE.iter().position(|mark| *mark == name) {
                kallsyms.waiting_code[mark] = Some(address);
            }
            if let (b'a', Some(digits)) = (kind, name.strip_prefix(BUILD_ID_SYMBOL.as_bytes())) {
                let id = hex::decode(digits).ok().and_then(|bytes| BuildId::new(&bytes));
                kallsyms.builds.extend(id.map(|id| (module.into(), id)));
            }
            if !line.is_code_or_data() || module.is_empty() == modules {
                return true;
            }
            if modules && line.is_text() {
                let first = kallsyms.first_functions.entry(module.into()).or_insert(address);
                *first = address.min(*first);
            }
            let (symbols, names) =
                if modules { kallsyms.parts.entry(module.into()).or_default() } else { &mut own };
            // Of several names for one address, perf shows the last.
            symbols.pop_if(|symbol| symbol.start.0 == address);
            let (start, name) = (LinkAddress(address), names.add(&[name]));
            symbols.push(Symbol {
                start,
                size: u32::MAX,
                name,
                source: 0,
                claim: Claim::Global,
                open_ended: true,
            });
            true
        });
        read.map_err(|error| unreadable(path, &error))?;
        kallsyms.parts.insert(Box::default(), own);
        match hidden {
            None => Err(Missing::Unreadable(path.into(), io::ErrorKind::InvalidData, None)),
            Some(true) => Err(Missing::Hidden(path.into())),
            Some(false) => Ok(kallsyms),
        }
    }

    /// A module lies elsewhere each time that it is loaded, and starts with its code.
    pub fn start_of(&self, module: &[u8]) -> Option<u64> {
        self.first_functions.get(module).map(|first| first & !0xfff)
    }

    pub fn build_of(&self, module: &[u8]) -> Option<BuildId> {
        self.builds.get(module).copied()
    }

    /// A module stays, because a recording has an object for each time that it was loaded.
    pub fn take(&mut self, module: &[u8], segment: Segment) -> Option<Table> {
        let (mut symbols, names) =
            if module.is_empty() { self.parts.remove(module)? } else { self.parts.get(module)?.clone() };
        symbols.iter_mut().max_by_key(|symbol| symbol.start)?.size = 2 << 12;
        Some(Table::new(symbols, vec![names.into_bytes()], vec![segment]))
    }
}
