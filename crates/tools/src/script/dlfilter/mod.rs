//! `script --dlfilter`: a shared library that was built for perf decides which samples are kept.

mod callbacks;
mod interface;
mod library;
pub mod text;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::ptr::{NonNull, null, null_mut};

use callbacks::{Current, State};
use ferf_abi::CpuMode;
use ferf_abi::branch::Branch;
use ferf_samples::{Resolver, ThreadSample};
use library::Library;
pub use library::list;

use super::sampled;
use super::text::motion;
use crate::shared::failure::{Result, failure};

pub struct Dlfilter {
    name: PathBuf,
    library: Library,
    /// It is the filter's own, from its `start`.
    data: *mut std::ffi::c_void,
    /// The filter may keep this pointer, so the state stays in its place and is never freed.
    state: NonNull<State>,
    /// It is the first negative result, after which no sample is kept.
    error: Option<i32>,
}

// SAFETY: The pointers are used only through `&mut self`, so the filter runs on one thread at a time.
unsafe impl Send for Dlfilter {}

/// Returns a `perf_branch_entry` in this machine's byte order.
fn branch_entry(branch: Branch) -> [u64; 3] {
    const EXTENDED: u64 = 15;
    let kind = u64::from(branch.kind);
    let kind = if kind > EXTENDED { EXTENDED << 20 | (kind - 16) << 26 } else { kind << 20 };
    let bits =
        [(branch.mispredicted, 0), (branch.predicted, 1), (branch.in_transaction, 2), (branch.aborted, 3)];
    let bits: u64 =
        bits.into_iter().chain([(branch.not_taken, 33)]).map(|(is_set, bit)| u64::from(is_set) << bit).sum();
    [
        branch.from,
        branch.to,
        bits | u64::from(branch.cycles) << 4 | kind | u64::from(branch.speculation) << 24,
    ]
}

fn start_of<T>(items: &[T]) -> *const T {
    if items.is_empty() { null() } else { items.as_ptr() }
}

impl Dlfilter {
    pub fn start(name: &Path, arguments: &[OsString]) -> Result<Dlfilter> {
        let (library, mut data) = (Library::load(name)?, null_mut());
        let state = NonNull::from(Box::leak(Box::new(State::new(arguments))));
        // SAFETY: The function has the interface's type, and both pointers are valid.
        let result = library.start.map_or(0, |start| unsafe { start(&raw mut data, state.as_ptr().cast()) });
        let filter = Dlfilter { name: name.into(), library, data, state, error: None };
        filter.check("start", result).map(|()| filter)
    }

    fn check(&self, function: &str, result: i32) -> Result<()> {
        if result < 0 {
            return Err(failure!(
                "`{function}` of the filter {} has returned the error {result}",
                self.name.display()
            )
            .fix("check the filter, and its arguments from --dlarg"));
        }
        Ok(())
    }

    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    /// `is_selected` says whether the flags keep the sample. Only `filter_event_early` sees those that they do not.
    pub fn keeps(&mut self, resolver: &Resolver, sample: &ThreadSample, is_selected: bool) -> bool {
        if self.has_failed() {
            return false;
        }
        let (fields, details, state) = (&sample.fields, resolver.details(sample), self.state.as_ptr());
        let branches = Vec::from_iter(details.branches.iter().map(branch_entry));
        let (chain, [id, stream_id]) =
            (Vec::from_iter(fields.callchain.iter()), sampled::ids(resolver, sample));
        let current = Current { resolver, sample, is_selected };
        // SAFETY: The filter is not running, so nothing else uses the state.
        let event = unsafe { (*state).name(resolver.metadata.events[sample.event].name.as_bytes()) };
        let described = interface::Sample {
            size: size_of::<interface::Sample>() as u32,
            latencies: details.latencies,
            ip: fields.ip,
            pid: fields.who.pid,
            tid: fields.who.tid,
            time: fields.who.time,
            addr: fields.addr,
            id,
            stream_id,
            period: fields.period,
            weight: details.weight,
            transaction: details.transaction.unwrap_or(0),
            instructions: 0,
            cycles: 0,
            cpu: fields.who.cpu,
            flags: sampled::branch_flags(motion(resolver, sample)).into(),
            data_src: details.data_src.unwrap_or(sampled::NO_DATA_SOURCE),
            phys_addr: details.phys_addr.unwrap_or(0),
            data_page_size: details.data_page_size.unwrap_or(0),
            code_page_size: details.code_page_size.unwrap_or(0),
            cgroup: details.cgroup.unwrap_or(0),
            cpu_mode: CpuMode::from_misc(fields.misc) as u8,
            has_code_address: sampled::target(resolver, sample).is_some(),
            misc: fields.misc,
            raw_size: details.raw.len() as u32,
            raw: start_of(details.raw),
            branch_count: branches.len() as u64,
            branches: start_of(&branches),
            chain_length: chain.len() as u64,
            chain: start_of(&chain),
            event,
            machine_pid: 0,
            vcpu: -1,
        };
        // SAFETY: The function has the interface's type. The state points to `current` only during the call.
        let ask = |function: interface::FilterEvent| unsafe {
            (*state).current = (&raw const current).cast();
            let result = function(self.data, &raw const described, state.cast());
            (*state).current = null();
            result
        };
        let result = match self.library.early.map_or(0, ask) {
            0 if is_selected => self.library.late.map_or(0, ask),
            early => early,
        };
        self.error = (result < 0).then_some(result);
        is_selected && result == 0
    }

    pub fn stop(self) -> Result<()> {
        // SAFETY: The function has the interface's type, and gets what `start` has made.
        let result =
            self.library.stop.map_or(0, |stop| unsafe { stop(self.data, self.state.as_ptr().cast()) });
        self.check("filter_event", self.error.unwrap_or(0)).and(self.check("stop", result)).and(text::flush())
    }
}
