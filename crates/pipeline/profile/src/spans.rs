//! Each span of time with its thread and its stack, for the views that show waits one by one.

use ferf_abi::span::{Payload, Span, Waker};
use ferf_samples::{Resolver, ThreadSample};
use ferf_symbols::TextId;

#[derive(Clone, Copy, Debug)]
pub struct ThreadSpan {
    pub pid: i32,
    pub tid: i32,
    /// It is the number of its stack in a profile, as [`crate::Collector::stack_of`] gives it.
    pub stack: u32,
    pub span: Span,
    /// These two are for [`Resolver::text`], and only a wait has them.
    pub syscall: Option<TextId>,
    pub waker_label: Option<TextId>,
}

impl ThreadSpan {
    /// Returns a sum of `--off-cpu`, whose waits have no times and no count.
    pub fn of_sum(resolver: &Resolver, sample: &ThreadSample, stack: u32) -> ThreadSpan {
        let span =
            Span { state: resolver.thread_state(sample), length: sample.fields.period, ..Span::default() };
        let syscall = resolver.syscall(sample).map(|text| resolver.intern_text(&text));
        let who = &sample.fields.who;
        ThreadSpan { pid: who.pid, tid: who.tid, stack, span, syscall, waker_label: None }
    }

    /// Returns `None` for a sample that stands for no span.
    pub fn of(resolver: &Resolver, sample: &ThreadSample, stack: u32) -> Option<ThreadSpan> {
        let (payload, who) = (resolver.span(sample)?, &sample.fields.who);
        let syscall = payload.span.state.is_waiting().then(|| resolver.syscall(sample)).flatten();
        let [syscall, waker_label] = [syscall, waker_label(resolver, &payload)]
            .map(|text| text.map(|text| resolver.intern_text(&text)));
        Some(ThreadSpan { pid: who.pid, tid: who.tid, stack, span: payload.span, syscall, waker_label })
    }
}

/// Returns what a span's waker goes by, such as `4711:postgres` or `[interrupt]`.
pub fn waker_label(resolver: &Resolver, payload: &Payload) -> Option<Vec<u8>> {
    match payload.span.waker {
        Waker::Unknown => None,
        Waker::Interrupt => Some("[interrupt]".into()),
        Waker::SoftInterrupt => Some("[soft interrupt]".into()),
        // The kernel has no id to give for a thread of another pid namespace.
        Waker::Thread { tid: ..=0, .. } => Some("[other thread]".into()),
        Waker::Thread { tid, .. } => {
            let known = resolver.processes.last_name(tid).map(|name| resolver.processes.name(name));
            let name = Some(payload.waker_name).filter(|name| !name.is_empty()).or(known);
            Some([format!("{tid}:").as_bytes(), name.unwrap_or(b"[unknown]")].concat())
        }
    }
}
