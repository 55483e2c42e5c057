//! What a recording says about itself, whether in its header or in records.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::auxtrace::{Format as TraceFormat, Info, TimeConversion};
use ferf_abi::stat::{Stat, Update};
use ferf_abi::{Attr, Cursor, Endian, Kind, Record, SampleLayout, Short, until_nul};
use ferf_tracepoints::{Format, KernelStrings, Machine};
use foldhash::HashMap;

use crate::feature::{Group, id};
use crate::{Buffer, BuildIdEntry, Error, Feature};

/// This is one event of a recording.
#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub attr: Attr,
    /// There is one id for each CPU and thread that the event was opened on.
    pub ids: Vec<u64>,
    pub layout: SampleLayout,
    /// This is set for a tracepoint that the tracing data describes.
    pub format: Option<Arc<Format>>,
}

impl Event {
    /// Returns whether its samples have payloads that can be printed.
    pub fn has_payloads(&self) -> bool {
        self.format.is_some() && self.attr.samples(field::RAW)
    }

    /// Returns whether its periods are the nanoseconds for which a thread was blocked.
    pub fn is_off_cpu(&self) -> bool {
        self.name.starts_with("offcpu-time")
    }

    /// Returns whether its sample with this `misc` is a sum of waits, although it has a real time.
    #[inline]
    pub fn is_early_sum(&self, misc: u16) -> bool {
        misc & ferf_abi::record::misc::EARLY_SUM != 0 && self.is_off_cpu()
    }

    /// Returns whether its samples are the spans of `record --wall`.
    pub fn is_wall_time(&self) -> bool {
        self.attr.is_clock() && self.attr.samples(field::RAW) && self.name.starts_with(ferf_abi::span::EVENT)
    }

    /// Returns whether its samples stand for spans of time, which a window can cut.
    pub fn has_spans(&self) -> bool {
        self.is_wall_time() || self.is_off_cpu()
    }

    /// Returns whether its periods are nanoseconds.
    pub fn counts_time(&self) -> bool {
        self.attr.is_clock() || self.is_off_cpu()
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.format.iter().flat_map(|format| &format.fields).map(|field| &*field.name)
    }

    /// A writer that knew no name may have stored the generic one, and a format's is better than that.
    fn rename(&mut self, name: String) {
        if self.format.is_none() || name != self.attr.generic_name() {
            self.name = name;
        }
        if self.is_off_cpu() && self.attr.is_bpf_output() {
            self.layout = SampleLayout::of_off_cpu_payloads(&self.attr);
        }
    }

    /// Returns whether its samples have call chains.
    pub fn has_call_chains(&self) -> bool {
        self.attr.samples(field::CALLCHAIN) || (self.is_off_cpu() && self.attr.samples(field::RAW))
    }
}

/// A `StoredFormat` holds a place among the formats of the tracing data, and that format once an event has needed it.
type StoredFormat = (usize, OnceLock<Option<Arc<Format>>>);

/// A kernel has some thousands of tracepoints, and `stat` can count each event once for each cgroup.
const MAX_EVENTS: usize = 1 << 14;

const ID_SLOTS: usize = 2048;

#[derive(Clone, Default)]
pub struct Metadata {
    pub endian: Endian,
    pub events: Vec<Event>,
    pub features: BTreeMap<u32, Feature>,
    /// They come from the feature and from records, in the order in which they were read.
    pub build_ids: Vec<BuildIdEntry>,
    pub kernel_strings: KernelStrings,
    /// This is set for a hardware trace of a kind that ferf knows.
    pub trace: Option<Info>,
    /// This converts the counter that stamps a hardware trace to the samples' clock.
    pub trace_clock: Option<TimeConversion>,
    /// These are the events that decoding it has added.
    pub decoded: Range<usize>,
    /// It is the event that carries `trace record`'s strings. It is not among `events`.
    pub arguments: Option<Event>,
    /// It is true if the user frames of any event's samples come in later records.
    pub defers_call_chains: bool,
    /// It holds the first event that asks for what ferf does not know, and what that is.
    unknown: Option<(usize, String)>,
    /// It is true if samples may have been read, so that the events must keep their numbers.
    pub(crate) numbered: bool,
    by_id: HashMap<u64, usize>,
    /// It does the same lookup without hashing. The kernel counts its ids up, so their low bits mostly differ.
    by_low_bits: Vec<Option<(u64, usize)>>,
    /// It is indexed by tracepoint id.
    formats: HashMap<u64, StoredFormat>,
}

impl Metadata {
    /// Returns the index of the event that a kernel record belongs to.
    #[inline(always)]
    pub fn event_of(&self, record: &Record) -> Option<usize> {
        match self.events.as_slice() {
            [] => None,
            [_] => Some(0),
            // Records that a tool made up have the id 0 and the first event's layout.
            [first, ..] => match first.layout.id(record) {
                None | Some(0) => Some(0),
                Some(id) => self.event_with_id(id),
            },
        }
    }

    #[inline(always)]
    pub fn event_with_id(&self, id: u64) -> Option<usize> {
        match self.by_low_bits.get(id as usize % ID_SLOTS) {
            Some(&Some((known, event))) if known == id => Some(event),
            _ => self.hashed_event(id),
        }
    }

    #[cold]
    fn hashed_event(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// Returns whether side-band records have times. Without them, the stored order is the only order.
    #[inline]
    pub fn is_timed(&self) -> bool {
        self.events.first().is_some_and(|event| event.attr.has(flag::SAMPLE_ID_ALL))
    }

    pub fn has_context_switches(&self) -> bool {
        self.events.iter().any(|event| event.attr.has(flag::CONTEXT_SWITCH))
    }

    pub fn text(&self, feature: u32) -> Option<&str> {
        if let Some(Feature::Text(_, text)) = self.features.get(&feature) { Some(text) } else { None }
    }

    pub fn host(&self) -> &str {
        self.text(id::HOSTNAME).filter(|name| !name.is_empty()).unwrap_or("[unknown]")
    }

    /// Returns whether it was recorded on a host of this one's name.
    pub fn is_from_this_host(&self) -> bool {
        self.text(id::HOSTNAME)
            .is_some_and(|host| rustix::system::uname().nodename().to_bytes() == host.as_bytes())
    }

    /// Returns the recorder's own command line. It is empty if the recording does not say.
    pub fn command_line(&self) -> &[String] {
        if let Some(Feature::CommandLine(words)) = self.features.get(&id::CMDLINE) { words } else { &[] }
    }

    /// Returns the recording machine's architecture, or this one's if the recording does not say.
    pub fn arch(&self) -> &str {
        self.text(id::ARCH).unwrap_or(std::env::consts::ARCH)
    }

    /// Returns each of the recording machine's PMUs, with its type.
    pub fn pmus(&self) -> &[(u32, String)] {
        if let Some(Feature::Pmus(pmus)) = self.features.get(&id::PMU_MAPPINGS) { pmus } else { &[] }
    }

    /// Returns the `system:name` of the tracepoint that `attr` counts, if the recording has its format.
    pub fn tracepoint_name(&self, attr: &Attr) -> Option<String> {
        let Feature::Tracing(data) = self.features.get(&id::TRACING_DATA)? else { return None };
        let (place, format) = self.formats.get(&attr.config).filter(|_| attr.pmu == pmu::TRACEPOINT)?;
        Some(format!("{}:{}", data.formats.get(*place)?.0, format.get()?.as_ref()?.name))
    }

    /// Returns what turns a sample's time into nanoseconds since 1970, if `record -k` has stored that.
    pub fn wall_offset(&self) -> Option<i64> {
        let &Feature::ClockReference { wall_ns, clock_ns, .. } = self.features.get(&id::CLOCK_DATA)? else {
            return None;
        };
        Some(wall_ns.wrapping_sub(clock_ns) as i64)
    }

    /// Returns the events in order, each alone or with the members of the group that it leads.
    pub fn groups(&self) -> Vec<(Option<&Group>, Range<usize>)> {
        let listed = if let Some(Feature::Groups(groups)) = self.features.get(&id::GROUP_DESC) {
            &groups[..]
        } else {
            &[]
        };
        let led =
            listed.iter().rev().filter(|group| group.len > 1).map(|group| (group.leader as usize, group));
        let (by_leader, mut groups) = (HashMap::from_iter(led), Vec::new());
        let mut start = 0;
        while start < self.events.len() {
            let group = by_leader.get(&start).copied();
            let end =
                self.events.len().min(start.saturating_add(group.map_or(1, |group| group.len as usize)));
            groups.push((group, start..end));
            start = end;
        }
        groups
    }

    /// Adds the events that a hardware trace is decoded to, each with its name and its id.
    pub fn add_decoded(&mut self, events: impl Iterator<Item = (&'static str, Attr, u64)>) {
        let first = self.events.len();
        let is_spe = matches!(self.trace, Some(Info { format: TraceFormat::Spe(_), .. }));
        for (index, (name, attr, id)) in (first..).zip(events) {
            self.add_event(attr, vec![id]);
            // Those of the kernel's own list have their name already, with its modifiers. SPE's go without.
            if is_spe || !self.events[index].name.starts_with(name) {
                self.events[index].name = name.to_owned();
            }
        }
        self.decoded = first..self.events.len();
    }

    /// `buffer` is what the latest addition came from.
    pub(crate) fn check_limits(&self, buffer: &Buffer) -> Result<(), Error> {
        if self.events.len() > MAX_EVENTS {
            let what = format!("it has more than {MAX_EVENTS} events");
            return Err(Error::TooLarge {
                path: buffer.path().to_path_buf(),
                what,
                fix: "record fewer at a time",
            });
        }
        Ok(())
    }

    /// Refuses to guess at the records of an event from a later kernel. They are in `buffer`.
    pub(crate) fn check_known(&self, buffer: &Buffer) -> Result<(), Error> {
        let Some((event, part)) = self.unknown.clone() else { return Ok(()) };
        let name = self.events.get(event).map_or("", |event| &event.name);
        let event = String::from_utf8_lossy(&ferf_abi::printable(name.as_bytes())).into_owned();
        Err(Error::TooNew { path: buffer.path().to_path_buf(), event, part })
    }

    pub(crate) fn add_event(&mut self, attr: Attr, ids: Vec<u64>) {
        self.defers_call_chains |= attr.has(flag::DEFER_CALLCHAIN);
        self.unknown = self.unknown.take().or_else(|| Some((self.events.len(), attr.unknown_part()?)));
        self.by_id.extend(ids.iter().map(|&id| (id, self.events.len())));
        self.by_low_bits.resize(ID_SLOTS, None);
        ids.iter().for_each(|&id| self.by_low_bits[id as usize % ID_SLOTS] = Some((id, self.events.len())));
        let (name, layout) = (attr.generic_name(), SampleLayout::new(&attr));
        self.events.push(Event { name, layout, attr, ids, format: None });
        self.describe_tracepoint(self.events.len() - 1);
    }

    /// The later events move up.
    pub(crate) fn remove_event(&mut self, index: usize) -> Event {
        let removed = self.events.remove(index);
        let ids = self
            .events
            .iter()
            .zip(0..)
            .flat_map(|(event, index)| event.ids.iter().map(move |&id| (id, index)));
        self.by_id = ids.clone().collect();
        self.by_low_bits.fill(None);
        ids.for_each(|known| self.by_low_bits[known.0 as usize % ID_SLOTS] = Some(known));
        removed
    }

    /// Gives an event its format, and a name if it has none. An event keeps the first format that it gets,
    /// because readers may hold places among its fields.
    fn describe_tracepoint(&mut self, index: usize) {
        let event = &mut self.events[index];
        if event.attr.pmu == pmu::TRACEPOINT
            && event.format.is_none()
            && let Some(Feature::Tracing(data)) = self.features.get(&id::TRACING_DATA)
            && let Some((place, parsed)) = self.formats.get(&event.attr.config)
            && let Some((system, text)) = data.formats.get(*place)
            && let Some(format) = parsed.get_or_init(|| {
                Format::parse(text, Machine::of(self.endian, &data.header_page)).map(Arc::new)
            })
        {
            if event.name == event.attr.generic_name() {
                event.name = format!("{system}:{}", format.name);
            }
            event.format = Some(format.clone());
        }
    }

    pub(crate) fn add_feature(&mut self, feature: u32, bytes: Cursor) -> Result<(), Short> {
        let cpus = if let Some(Feature::Cpus { available, .. }) = self.features.get(&id::NRCPUS) {
            *available
        } else {
            0
        };
        let decoded = Feature::decode(feature, bytes, cpus)?;
        match &decoded {
            Feature::Tracing(data) => {
                let ids = data.formats.iter().map(|(_, text)| Format::id_in(text));
                self.formats =
                    ids.enumerate().filter_map(|(place, id)| Some((id?, (place, OnceLock::new())))).collect();
                self.kernel_strings = KernelStrings::parse(&data.printk_formats);
            }
            Feature::BuildIds(entries) => self.build_ids.extend_from_slice(entries),
            Feature::Events(descriptions) => {
                for (index, description) in descriptions.iter().enumerate() {
                    let index =
                        description.ids.first().and_then(|&id| self.event_with_id(id)).unwrap_or(index);
                    if let Some(event) = self.events.get_mut(index) {
                        event.rename(description.name.clone());
                    }
                }
            }
            Feature::Pmus(pmus) => {
                for event in self.events.iter_mut().filter(|event| {
                    event.attr.pmu > pmu::BREAKPOINT && event.name == event.attr.generic_name()
                }) {
                    if let Some((_, pmu)) = pmus.iter().find(|(pmu, _)| *pmu == event.attr.pmu) {
                        event.name = format!("{pmu}/config={:#x}/", event.attr.config);
                    }
                }
            }
            _ => {}
        }
        self.features.insert(feature, decoded);
        if feature == id::TRACING_DATA {
            (0..self.events.len()).for_each(|index| self.describe_tracepoint(index));
        }
        Ok(())
    }

    /// Takes in what a tool's record says, if it says anything about the recording.
    pub(crate) fn absorb(&mut self, record: &Record) -> Result<(), Short> {
        let mut c = record.body();
        match record.kind {
            Kind::ATTR => {
                let attr = Attr::decode(&mut c)?;
                self.add_event(attr, c.words(c.rest().len() as u64 / 8)?.iter().collect());
            }
            Kind::FEATURE => {
                let feature = u32::try_from(c.u64()?).map_err(|_| Short)?;
                // The list ends with an empty feature whose number is one past the last that the writer knew.
                if !c.rest().is_empty() || matches!(feature, id::BRANCH_STACK | id::STAT) {
                    self.add_feature(feature, c)?;
                }
            }
            Kind::BUILD_ID => self.build_ids.extend(BuildIdEntry::parse(record)?),
            Kind::TIME_CONV => self.trace_clock = TimeConversion::parse(record).ok(),
            Kind::AUXTRACE_INFO => self.trace = Info::parse(record)?,
            Kind::EVENT_UPDATE => {
                if let Ok(Some(Stat::Update { id, update: Update::Name(name) })) = Stat::parse(record)
                    && let Some(index) = self.event_with_id(id)
                {
                    self.events[index].rename(String::from_utf8_lossy(name).into_owned());
                }
            }
            Kind::EVENT_TYPE => {
                let tracepoint = (pmu::TRACEPOINT, c.u64()?);
                for event in
                    self.events.iter_mut().filter(|event| (event.attr.pmu, event.attr.config) == tracepoint)
                {
                    event.name = String::from_utf8_lossy(until_nul(c.rest())).into_owned();
                }
            }
            _ => {}
        }
        Ok(())
    }
}
