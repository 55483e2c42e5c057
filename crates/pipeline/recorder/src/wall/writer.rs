//! From spans to the samples of `wall-time`.

use std::ops::RangeInclusive;

use ferf_abi::span::{Payload, Span, Waker};
use ferf_abi::{Attr, Cut, Encoder, Endian, Kind, Record, SampleId, SampleLayout};
use ferf_machine::Machine;
use foldhash::HashMap;

use super::changes::Stack;
use super::thread::{Sink, Thread};

pub(super) struct Writer {
    /// It is the layout of a [`Stack`], whose fields before the payload are those of the recording's samples.
    layout: SampleLayout,
    id: u64,
    machine: Machine,
    /// While it is false, spans are dropped.
    pub is_recording: bool,
    pub out: Encoder,
    payload: Encoder,
    /// The recording may know nothing of a waker, which can be any thread of the machine.
    waker_names: HashMap<i32, Vec<u8>>,
    pub written: u64,
    /// It reaches from the first span's start to the last one's end.
    pub times: Option<RangeInclusive<u64>>,
}

impl Writer {
    pub fn new(attr: &Attr, id: u64, machine: Machine, is_recording: bool) -> Writer {
        let (layout, (out, payload, waker_names)) = (SampleLayout::new(attr), Default::default());
        Writer { layout, id, machine, is_recording, out, payload, waker_names, written: 0, times: None }
    }

    /// Makes the stack of a thread from frames that the kernel did not give.
    pub fn stack(&self, who: SampleId, frames: &[u64], syscall: &'static str) -> Stack {
        let mut made = Encoder::default();
        self.layout.write_made_up(&who, frames, &mut made);
        Stack { sample: made.out, syscall }
    }

    /// Call it now and then, because threads change their names and ids are used again.
    pub fn forget_names(&mut self) {
        self.waker_names.clear();
    }

    fn append(&mut self, span: Span, stack: &Stack) -> Option<()> {
        let waker_name: &[u8] = match span.waker {
            Waker::Thread { tid, .. } => {
                let name = || self.machine.status(tid).map(|status| status.name).unwrap_or_default();
                self.waker_names.entry(tid).or_insert_with(name)
            }
            _ => b"",
        };
        self.payload.out.clear();
        Payload { span, syscall: stack.syscall.as_bytes(), waker_name }.encode(&mut self.payload);
        let sample = Record::first(&stack.sample, Endian::Native)?;
        self.layout.write_with_payload(&sample, &self.payload.out, &mut self.out)
    }
}

impl Sink for Writer {
    fn write(&mut self, time: u64, thread: &Thread, span: Span, stack: Option<&Stack>) {
        if !self.is_recording {
            return;
        }
        let first = self.out.out.len();
        if stack.and_then(|stack| self.append(span, stack)).is_none() {
            let who = SampleId { pid: thread.pid, tid: thread.tid, cpu: thread.cpu as i32, ..SampleId::ZERO };
            self.append(span, &self.stack(who, &[Cut::NoStack.address()], ""));
        }
        let sample = &mut self.out.out[first..];
        self.layout.restamp(sample, time, span.length);
        self.layout.set_id(Kind::SAMPLE, sample, self.id);
        self.written += 1;
        let known = self.times.take().unwrap_or(span.start..=time);
        self.times = Some(span.start.min(*known.start())..=time.max(*known.end()));
    }
}
