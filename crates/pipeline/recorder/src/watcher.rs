//! A thread that hears of each mapping at once.
//!
//! The recording's own rings wake the recorder only when they are half full, and a short process is gone by then: with
//! its container, its memfd, or a program that was deleted. So a second event, which the recording never shows, reports
//! mappings to small rings that wake this thread for every record.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use ferf_abi::attr::{field, flag, pmu, software};
use ferf_abi::sideband::Sideband;
use ferf_abi::{Attr, SampleId};
use ferf_capture::{Capture, Request, RingRecords, Target};
use ferf_events::{Event, EventSet};
use ferf_machine::Machine;
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::copied_text::CopiedText;
use crate::jit_maps::JitMaps;
use crate::mapped::{MappedFiles, is_code_file, room_for_files};
use crate::waker::Waker;

const RING_PAGES: usize = 16;
/// After some records the thread lets further ones gather for this long, which bounds its cost in a storm of forks.
const GATHERING: Duration = Duration::from_micros(500);

struct Shared {
    maps: Mutex<JitMaps>,
    stopping: AtomicBool,
    /// Ringing it makes the thread look at the other two.
    waker: Waker,
}

impl Shared {
    fn maps(&self) -> MutexGuard<'_, JitMaps> {
        self.maps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sleep(&self, time: Duration) {
        let _ = rustix::event::poll(
            &mut [PollFd::new(&self.waker, PollFlags::IN)],
            Timespec::try_from(time).ok().as_ref(),
        );
    }
}

pub(crate) struct Watcher {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

/// Opens an event that sees the mappings that the recording's does. A user who has no locked memory or no descriptors
/// left does without, and files are then looked for when the recording's rings are emptied.
fn open(recorded: &Capture, target: &Target, per_thread: bool, machine: &Machine) -> Option<Capture> {
    let tracker = recorded.set.events.iter().position(|event| event.attr.has(flag::MMAP))?;
    let like = &recorded.set.events[tracker].attr;
    let flags = flag::MMAP
        | flag::COMM
        | flag::TASK
        | flag::SAMPLE_ID_ALL
        | flag::WATERMARK
        | flag::EXCLUDE_KERNEL
        | flag::EXCLUDE_HV;
    let attr = Attr {
        sample_period: 1,
        sample_type: field::TIME,
        flags: flags
            | like.flags
                & (flag::MMAP2 | flag::COMM_EXEC | flag::INHERIT | flag::BUILD_ID | flag::USE_CLOCKID),
        clockid: like.clockid,
        wakeup: 1,
        ..Attr::new(pmu::SOFTWARE, software::DUMMY)
    };
    let set = EventSet { events: vec![Event { attr, ..Event::default() }], groups: Vec::new() };
    let ring_size = RING_PAGES * rustix::param::page_size();
    let request = Request { set, target: target.clone(), ring_size, per_thread, aux: Default::default() };
    (recorded.ids(tracker).len() < room_for_files()).then(|| Capture::open(request, machine).ok())?
}

impl Watcher {
    /// It is `None` if no thread can be started.
    pub fn start(
        recorded: &Capture,
        target: &Target,
        per_thread: bool,
        machine: &Machine,
        files: MappedFiles,
        copies: CopiedText,
    ) -> Option<Watcher> {
        let attr = &recorded.set.events.first()?.attr;
        let shared = Arc::new(Shared {
            maps: Mutex::new(JitMaps::new(machine.clone(), attr.chosen_clock())),
            stopping: AtomicBool::new(false),
            waker: Waker::new().ok()?,
        });
        let (capture, own) = (open(recorded, target, per_thread, machine), shared.clone());
        let thread = std::thread::Builder::new().spawn(move || watch(capture, &own, &files, &copies)).ok()?;
        Some(Watcher { shared, thread: Some(thread) })
    }

    /// Takes in a record that was made from `/proc`.
    pub fn note_running(&self, record: &Sideband) {
        self.shared.maps().note(record, 0);
    }

    /// Makes the thread plan its next look at the maps again.
    pub fn wake(&self) {
        self.shared.waker.ring();
    }

    pub fn maps(&self) -> MutexGuard<'_, JitMaps> {
        self.shared.maps()
    }

    /// Waits until the thread has taken in its last records and has ended.
    pub fn stop(&mut self) {
        self.shared.stopping.store(true, Ordering::Release);
        self.shared.waker.ring();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stop();
    }
}

fn watch(mut capture: Option<Capture>, shared: &Shared, files: &MappedFiles, copies: &CopiedText) {
    let mut rings = Vec::new();
    loop {
        let pause = shared.maps().look().unwrap_or(Duration::from_secs(3600));
        if let Some(open) = &mut capture {
            if open.wait(&[shared.waker.as_fd()], pause).is_err() {
                capture = None;
            }
        } else {
            shared.sleep(pause);
        }
        shared.waker.clear();
        let stopping = shared.stopping.load(Ordering::Acquire);
        rings.clear();
        if let Some(capture) = &mut capture {
            let _ = capture.drain(true, &mut rings, &mut ());
            let attr = &capture.set.events[0].attr;
            let parse =
                |record| Some((SampleId::parse(&record, attr).ok()?.time, Sideband::parse(&record).ok()?));
            let records = rings.iter().flat_map(RingRecords::iter);
            let mut records: Vec<_> = records.filter_map(parse).collect();
            records.sort_by_key(|(time, _)| *time);
            for (time, record) in records {
                if let Sideband::Mmap(map) = &record {
                    // Finding the file opens it, while its process is still there.
                    if is_code_file(map) {
                        files.find(map);
                    }
                    copies.note(map, files);
                }
                shared.maps().note(&record, time);
            }
        }
        if stopping {
            return;
        }
        if rings.iter().any(|ring| !ring.records.is_empty()) {
            shared.sleep(GATHERING);
        }
    }
}
