//! From `script`'s options to how each event's lines look.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use ferf_abi::Kind;
use ferf_samples::{Filter, Scene, Walk};

use super::locations::Lookup;
use super::{Class, Fields, Selection, fields, traced};
use crate::shared::text::Text;

/// What times are counted from.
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
    /// The least width of the object before `callindent`.
    pub object_width: usize,
    /// The records other than samples to show.
    pub records: Vec<Kind>,
    /// Copies share it, so that several recordings count from one origin.
    pub times: Arc<PrintedTimes>,
    /// What host names are padded to.
    pub host_width: usize,
}

#[derive(Debug, Default)]
pub struct PrintedTimes {
    pub(super) first: OnceLock<u64>,
    /// 0 before the first line.
    pub(super) previous: AtomicU64,
}

/// How one event's lines look.
pub(super) struct Layout {
    pub(super) fields: Fields,
    /// Right-aligned to the longest, with its colon.
    pub(super) name: Vec<u8>,
    pub(super) call_chain: bool,
    pub(super) payload: bool,
    /// Each sample is a branch, and whether its target is shown.
    pub(super) branch: Option<bool>,
}

/// The options, worked out for one recording. Workers share it.
pub struct Script {
    pub(super) options: Options,
    pub(super) layouts: Vec<Layout>,
    pub(super) lookup: Lookup,
    /// What turns a sample's time into the wall clock's.
    pub(super) wall_offset: i128,
    /// Padded.
    pub(super) host: Vec<u8>,
}

impl Script {
    pub fn new(options: Options, scene: &Scene) -> Result<Script, String> {
        let metadata = scene.metadata;
        let width = metadata.events.iter().map(|event| event.name.len()).max().unwrap_or(0);
        let sampled_by_any = metadata.events.iter().fold(0, |all, event| all | event.attr.sample_type);
        let layouts = metadata.events.iter().map(|event| {
            let fields = fields::fields_for(
                event,
                sampled_by_any,
                &options.selections,
                options.call_chains,
                metadata.trace.is_some(),
            )?;
            let mut name = Vec::new();
            name.spaces(width - event.name.len()).name(event.name.as_bytes()).text(": ");
            let call_chain = options.call_chains && fields.has(Fields::IP) && event.has_call_chains();
            let mut own =
                options.selections.iter().filter(|one| one.class.is_none_or(|only| only == Class::Hardware));
            let target =
                fields.has(Fields::ADDR) || !own.any(|one| one.replaces || one.removed != Fields::default());
            Ok(Layout {
                branch: traced::is_branch(&event.attr).then_some(target),
                fields,
                name,
                call_chain,
                payload: fields.has(Fields::TRACE) && event.has_payloads(),
            })
        });
        let layouts = layouts.collect::<Result<Vec<Layout>, String>>()?;
        let any = |field| layouts.iter().any(|layout| layout.fields.has(field));
        let wall_offset = match metadata.wall_offset() {
            Some(offset) => i128::from(offset) - i128::from(scene.shift),
            _ if any(Fields::TOD) => {
                return Err(
                    "Can't provide 'tod' time, missing clock data. Please record with -k/--clockid option."
                        .to_owned(),
                );
            }
            _ => 0,
        };
        let lookup = Lookup {
            symbols: any(Fields::SYM | Fields::BRSTACKSYM | Fields::CALLINDENT)
                || !options.stop_at.is_empty(),
            kernel_path: options.kernel_path,
        };
        let mut host = Vec::new();
        host.left(crate::shared::text::shown(scene.host()), options.host_width).text(" ");
        Ok(Script { options, layouts, lookup, wall_offset, host })
    }
}
