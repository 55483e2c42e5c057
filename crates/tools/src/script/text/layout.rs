//! From `script`'s options to how each event's lines look.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use ferf_abi::Kind;
use ferf_diagnostic::Diagnostic;
use ferf_samples::{Filter, Resolver, Walk};

use super::fields::Fields;
use super::locations::Lookup;
use super::selection::{Chooser, Selection};
use crate::shared::text::Text;

/// An `Origin` is what times are counted from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Clock,
    FirstLine,
    PreviousLine,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub selections: Vec<Selection>,
    pub filter: Filter,
    pub call_chains: bool,
    pub walk: Walk,
    /// A call chain ends after any of these functions.
    pub stop_at: Vec<Vec<u8>>,
    pub nanoseconds: bool,
    pub origin: Origin,
    pub kernel_path: bool,
    /// It is the least width of the object before `callindent`.
    pub object_width: usize,
    /// It holds the records other than samples to show.
    pub records: Vec<Kind>,
    /// Copies share it, so that several recordings count from one origin.
    pub times: Arc<PrintedTimes>,
    /// It is what host names are padded to.
    pub host_width: usize,
    /// Of a trace's calls, only these functions and their callees are shown, unless it is empty.
    pub graph_functions: Vec<Vec<u8>>,
    /// It is true if an instruction's text stands in for its bytes.
    pub disassembles: bool,
    pub max_blocks: Option<usize>,
    /// An address among the filter's symbols stands for so many.
    pub address_range: u64,
    /// It is true if commands and CPUs are shortened.
    pub is_terse: bool,
    /// It is true if samples are only checked for their order.
    pub only_checks: bool,
}

#[derive(Debug, Default)]
pub struct PrintedTimes {
    pub(super) first: OnceLock<u64>,
    /// This is 0 before the first line.
    pub(super) previous: AtomicU64,
}

/// A `Layout` says how one event's lines look.
pub(super) struct Layout {
    pub(super) fields: Fields,
    /// These are the fields that print something themselves.
    pub(super) printed: Fields,
    /// The event's name is aligned to the right of the longest, and has its colon.
    pub(super) name: Vec<u8>,
    pub(super) call_chain: bool,
}

/// A `Script` holds the options, worked out for one recording. Workers share it.
pub struct Script {
    pub(super) options: Options,
    pub(super) layouts: Vec<Layout>,
    pub(super) lookup: Lookup,
    /// It is what turns a sample's time into the wall clock's.
    pub(super) wall_offset: i128,
    /// The host's name is padded to that of the longest.
    pub(super) host: Vec<u8>,
    /// It is true if any field's text depends on earlier lines.
    pub(super) fields_need_history: bool,
    /// These are the addresses that the filter names among its symbols.
    pub(super) addresses: Vec<Range<u64>>,
}

impl Script {
    pub fn new(options: Options, resolver: &Resolver) -> Result<Script, Diagnostic> {
        let metadata = resolver.metadata;
        let width = metadata.events.iter().map(|event| event.name.len()).max().unwrap_or(0);
        let chooser = Chooser::new(metadata, &options.selections, options.call_chains);
        let layouts = metadata.events.iter().map(|event| {
            let fields = chooser.fields(event)?;
            let mut name = Vec::new();
            name.spaces(width - event.name.len()).name(event.name.as_bytes()).text(": ");
            let call_chain = options.call_chains && fields.has(Fields::IP) && event.has_call_chains();
            Ok(Layout { fields, printed: chooser.printed(event, fields), name, call_chain })
        });
        let layouts = layouts.collect::<Result<Vec<Layout>, Diagnostic>>()?;
        let any = |field| layouts.iter().any(|layout| layout.fields.has(field));
        let wall_offset = match metadata.wall_offset() {
            Some(offset) => i128::from(offset) - i128::from(resolver.shift),
            _ if any(Fields::TOD) => {
                return Err(
                    "Can't provide 'tod' time, missing clock data. Please record with -k/--clockid option."
                        .into(),
                );
            }
            _ => 0,
        };
        let lookup = Lookup {
            symbols: layouts.iter().any(|layout| layout.fields.need_symbols()) || !options.stop_at.is_empty(),
            kernel_path: options.kernel_path,
        };
        let mut host = Vec::new();
        host.left(crate::shared::text::shown(resolver.host()), options.host_width).text(" ");
        let fields_need_history = any(Fields::matching(|field| field.needs_history));
        let address =
            |word: &Vec<u8>| u64::from_str_radix(str::from_utf8(word).ok()?.strip_prefix("0x")?, 16).ok();
        let addresses = options.filter.symbols.iter().filter_map(address);
        let addresses =
            addresses.map(|start| start..start.saturating_add(options.address_range.max(1))).collect();
        Ok(Script { addresses, options, layouts, lookup, wall_offset, host, fields_need_history })
    }
}
