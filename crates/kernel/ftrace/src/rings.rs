//! Each CPU's binary events, and the formats that say what is in them.

use std::fs::File;
use std::io::{ErrorKind, Read};

use ferf_abi::Endian;
use ferf_diagnostic::diagnostic;
use ferf_tracepoints::{FieldReader, Format, Machine};
use rustix::fs::OFlags;
use rustix::time::{ClockId, clock_gettime};

use crate::directory::Directory;
use crate::page::Page;
use crate::{Ftrace, Result};

/// A round takes at most this many pages of one CPU, so that a busy one does not keep the others waiting.
const PAGES_PER_ROUND: usize = 64;

/// The kernel's pages can be set to be larger than the machine's, but none is larger than this.
const MAX_PAGE_BYTES: usize = 256 << 10;

pub(crate) enum Item<'a> {
    /// What follows is from this CPU's ring.
    Ring {
        index: usize,
    },
    Event {
        time: u64,
        payload: &'a [u8],
    },
    /// One CPU's events between these times are lost.
    Gap {
        start: u64,
        end: u64,
    },
}

pub(crate) struct Round {
    pub has_read: bool,
    /// Every event or gap before this time has been seen, if the buffer's clock is `mono`.
    pub complete_until: u64,
}

struct Ring {
    file: File,
    last_time: u64,
}

pub(crate) struct Rings {
    rings: Vec<Ring>,
    wide: bool,
    bytes: Vec<u8>,
}

impl Ftrace<'_> {
    fn layout(&self) -> Result<Machine> {
        Ok(Machine::of(Endian::Native, &self.top.read("events/header_page")?))
    }

    /// Returns the id in the format at `path`, and these of its fields.
    pub(crate) fn fields<const N: usize>(
        &self,
        path: &str,
        names: [&str; N],
    ) -> Result<(u64, [FieldReader; N])> {
        let find = |format: Format| {
            let readers: Vec<_> = names.iter().filter_map(|name| format.reader(name)).collect();
            Some((format.id, readers.try_into().ok()?))
        };
        Format::parse(&self.top.read(path)?, self.layout()?).and_then(find).ok_or_else(|| {
            diagnostic!("{path} in tracefs lacks one of the fields {}", names.join(", "))
                .fix("use `ftrace trace`, which lets the kernel print its events")
        })
    }
}

impl Rings {
    pub fn open(ftrace: &Ftrace, buffer: &Directory) -> Result<Rings> {
        let cpus =
            ftrace.machine.online_cpus().ok_or(diagnostic!("cannot list the CPUs").fix("mount sysfs"))?;
        let open = |cpu| {
            let file = buffer.open(&format!("per_cpu/cpu{cpu}/trace_pipe_raw"), OFlags::NONBLOCK)?;
            Ok(Ring { file, last_time: 0 })
        };
        let rings = cpus.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Rings { rings, wide: ftrace.layout()?.wide, bytes: vec![0; MAX_PAGE_BYTES] })
    }

    /// Takes what has arrived, one CPU after the other.
    pub fn read(&mut self, mut visit: impl FnMut(Item)) -> Result<Round> {
        let now = clock_gettime(ClockId::Monotonic);
        let complete_until = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
        let mut round = Round { has_read: false, complete_until };
        'rings: for (index, ring) in self.rings.iter_mut().enumerate() {
            visit(Item::Ring { index });
            for _ in 0..PAGES_PER_ROUND {
                let len = match ring.file.read(&mut self.bytes) {
                    Ok(0) => continue 'rings,
                    Ok(len) => len,
                    Err(error) if error.kind() == ErrorKind::WouldBlock => continue 'rings,
                    Err(error) => {
                        return Err(diagnostic!("cannot read trace_pipe_raw in tracefs").because(error));
                    }
                };
                let mut page = Page::parse(&self.bytes[..len], self.wide).ok_or_else(|| {
                    diagnostic!("the kernel's trace buffer has a form that ferf does not know")
                        .fix("use `ftrace trace`, which lets the kernel print its events")
                })?;
                if page.follows_loss {
                    visit(Item::Gap { start: ring.last_time.min(page.time), end: page.time });
                }
                page.by_ref().for_each(|(time, payload)| visit(Item::Event { time, payload }));
                (ring.last_time, round.has_read) = (page.time, true);
            }
            round.complete_until = round.complete_until.min(ring.last_time);
        }
        Ok(round)
    }
}
