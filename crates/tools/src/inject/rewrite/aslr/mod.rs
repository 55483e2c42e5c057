//! `--aslr`: a copy that does not tell where anything was in memory.
//!
//! An address either gets its place in a new [`Layout`], or becomes 0. Only records that are known to hold no other
//! address are copied.

mod header;
mod layout;
mod text;

use std::collections::BTreeMap;
use std::io;

use ferf_abi::attr::field;
use ferf_abi::sample::DeferredChain;
use ferf_abi::sideband::{Sideband, SidebandWriter};
use ferf_abi::stat::{Stat, Update};
use ferf_abi::{CpuMode, Cut, Encoder, Kind, Record, RuntimeFrame, SampleId, SampleLayout};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_process::Moment;
use ferf_recording::{Description, Metadata};
use ferf_samples::Session;
use ferf_symbols::NewAddresses;
use layout::{Layout, Survey};

use super::copy::{Editor, LONGEST_PATH};
use super::source::Source;
use super::{Error, Notice, Tell};
use crate::shared::text::shown;

#[rustfmt::skip]
const WITHOUT_ADDRESSES: &[Kind] = &[
    Kind::COMM, Kind::FORK, Kind::EXIT, Kind::LOST, Kind::LOST_SAMPLES, Kind::THROTTLE, Kind::UNTHROTTLE, Kind::READ,
    Kind::SWITCH, Kind::SWITCH_CPU_WIDE, Kind::NAMESPACES, Kind::CGROUP, Kind::BUILD_ID, Kind::FINISHED_ROUND,
    Kind::ID_INDEX, Kind::THREAD_MAP, Kind::CPU_MAP, Kind::STAT_CONFIG, Kind::STAT, Kind::STAT_ROUND, Kind::TIME_CONV,
    Kind::FINISHED_INIT, Kind::SCHEDSTAT_CPU, Kind::SCHEDSTAT_DOMAIN,
];

pub(crate) struct Relocator {
    layout: Layout,
    /// It knows the kernel's symbols and the runtimes.
    session: Session,
    /// It is the number of events that the copy describes.
    events: usize,
    /// It counts the samples of each event that are left out.
    dropped: BTreeMap<usize, u64>,
    /// It is true if the copy will hold the input's stored names.
    keeps_names: bool,
}

impl Relocator {
    pub fn new(source: &Source, to_file: bool) -> Result<Relocator, Error> {
        let (mut session, mut survey) = (source.session(Default::default())?, Survey::default());
        session.skim()?;
        source.scan(|_, record, moment| survey.note(record, moment))?;
        let keeps_names = to_file && session.recording().names.is_some();
        Ok(Relocator { layout: survey.lay_out(), session, events: 0, dropped: BTreeMap::new(), keeps_names })
    }

    /// Returns what gives the addresses in `record` their new places.
    fn addresses_of(&self, record: &Record, who: SampleId, moment: Moment) -> impl Fn(u64) -> u64 + use<'_> {
        let is_of_guest = matches!(record.mode(), CpuMode::GuestKernel | CpuMode::GuestUser);
        let thread = self.layout.processes.thread(who.pid, who.tid, moment);
        // The kernel's mapping covers its main code only. Its symbols know of the rest.
        let beyond_mapping = move |address| {
            let (new, resolver) = (self.layout.in_kernel(address)?, self.session.resolver());
            let thread = resolver.processes.thread(who.pid, who.tid, moment);
            resolver.place(&thread, CpuMode::Kernel, address).object.map(|_| new)
        };
        move |address| match address {
            _ if is_of_guest => 0,
            0 => 0,
            // These words of an unwound chain are no addresses.
            _ if RuntimeFrame::at(address).is_some() || Cut::at(address).is_some() => address,
            _ => self.layout.of_mapped(&thread, address).or_else(|| beyond_mapping(address)).unwrap_or(0),
        }
    }

    fn sample(&mut self, metadata: &Metadata, record: &Record, moment: Moment, out: &mut Encoder) {
        let Some(number) = metadata.event_of(record) else { return };
        let event = &metadata.events[number];
        let (pid, tid) = event.layout.task(record).unwrap_or((-1, -1));
        let relocate = self.addresses_of(record, SampleId { pid, tid, ..SampleId::ABSENT }, moment);
        let can_move = number < self.events && !event.attr.samples(SampleLayout::UNRELOCATABLE);
        let is_written = can_move && event.layout.write_relocated(record, &relocate, out).is_ok();
        drop(relocate);
        if !is_written {
            *self.dropped.entry(number).or_default() += 1;
        }
    }

    /// Returns `None` if the record is left out.
    fn sideband(
        &self,
        metadata: &Metadata,
        record: &Record,
        moment: Moment,
        out: &mut Encoder,
    ) -> Option<()> {
        let attr = &metadata.events.get(metadata.event_of(record).unwrap_or(0))?.attr;
        let who = SampleId::parse(record, attr).ok()?;
        match Sideband::parse(record).ok()? {
            // A dump has the old addresses, and so would name nothing.
            Sideband::Mmap(map) if !ferf_jit::is_dump(map.path) && map.path.len() <= LONGEST_PATH => {
                SidebandWriter { encoder: out, attr, who }.mmap(&self.layout.of_record(&map)?);
            }
            Sideband::Ksymbol { start, .. } => {
                let (start, rest) = (self.layout.of_kernel_part(start)?, record.body().rest().get(8..)?);
                out.record(record.kind, record.misc, |e| _ = e.u64(start).bytes(rest));
            }
            _ if record.kind == Kind::CALLCHAIN_DEFERRED => {
                let chain = DeferredChain::parse(record).ok()?;
                let rest = record.body().rest().get(8 * (2 + chain.frames.len())..)?;
                out.record(record.kind, record.misc, |e| {
                    chain.write_relocated(self.addresses_of(record, who, moment), e);
                    e.bytes(rest);
                });
            }
            _ => return None,
        }
        Some(())
    }
}

impl NewAddresses for Layout {
    fn of_kernel(&self, address: u64) -> Option<u64> {
        self.in_kernel(address)
    }

    fn of_generated(&self, pid: i32, address: u64) -> Option<u64> {
        self.in_anonymous(pid, address)
    }

    fn blank_addresses(&self, name: &mut [u8]) {
        text::blank_addresses(name);
    }
}

impl Editor for Relocator {
    fn describe(&mut self, description: &mut Description) {
        self.events = description.events.len();
        header::blank(description, &self.session.recording().metadata);
    }

    fn edit(&mut self, metadata: &Metadata, record: &Record, moment: Moment, out: &mut Encoder) {
        let is_harmless = match record.kind {
            Kind::SAMPLE => return self.sample(metadata, record, moment, out),
            Kind::MMAP | Kind::MMAP2 | Kind::KSYMBOL | Kind::CALLCHAIN_DEFERRED => {
                self.sideband(metadata, record, moment, out);
                return;
            }
            // The writer names the events itself.
            Kind::EVENT_UPDATE => {
                !matches!(Stat::parse(record), Ok(Some(Stat::Update { update: Update::Name(_), .. })))
            }
            kind => WITHOUT_ADDRESSES.contains(&kind),
        };
        if is_harmless {
            out.bytes(record.bytes());
        }
    }

    fn names(&mut self, names: Vec<u8>) -> io::Result<Option<Vec<u8>>> {
        ferf_symbols::relocate_names(&names, &self.layout)
    }

    fn finish(&mut self, tell: Tell) {
        let session = &self.session;
        for (&number, count) in &self.dropped {
            let Some(event) = session.recording().metadata.events.get(number) else { continue };
            let (why, fix) = match event.attr.sample_type {
                held if held & field::RAW != 0 => {
                    ("their payloads can hold addresses", "record events that have no payloads")
                }
                held if held & field::PHYS_ADDR != 0 => {
                    ("they hold physical addresses", "record without --phys-data")
                }
                held if held & field::AUX != 0 => {
                    ("they hold hardware traces", "record without --aux-sample")
                }
                held if held & field::STACK_USER != 0 => {
                    ("their copied stacks hold addresses", "add --convert-callchain")
                }
                _ => ("they are damaged", "record them again"),
            };
            let name = shown(&event.name);
            tell(Notice::Warning(
                diagnostic!("{count} samples of `{name}` are left out, because {why}").fix(fix),
            ));
        }
        if session.jit_processes().any(|process| !process.dumps.is_empty() && !process.injected) {
            tell(Notice::Warning(Diagnostic::new(
                "the code of a jitdump has no names in the copy",
                "add --jit",
            )));
        }
        if !self.keeps_names && session.jit_processes().any(|process| session.has_jit_map(&process)) {
            tell(Notice::Warning(Diagnostic::new(
                "the code in a JIT's map has no names in the copy",
                "record to a file with ferf, which stores those, and give inject an output file",
            )));
        }
    }
}
