//! Samples for the threads that are already blocked in a syscall, whose entry no tracepoint has seen.

use ferf_abi::attr::flag;
use ferf_abi::record::{Header, misc};
use ferf_abi::{Encoder, Endian, Record, SampleId, SampleLayout};
use ferf_diagnostic::Diagnostic;
use ferf_events::Event;
use ferf_machine::Machine;
use ferf_recording::feature::EventDescription;
use ferf_tracepoints::Format;

use crate::blocked::{BlockedReader, Call, Found};
use crate::unwinding::Unwinding;
use crate::{describe, formats};

pub(crate) struct OngoingCalls {
    syscall: String,
    format: Format,
    layout: SampleLayout,
    id: u64,
    clock_id: i32,
    reader: BlockedReader,
}

impl OngoingCalls {
    /// `event` is the tracepoint of the syscall's entry. Returns `None` if the recorder cannot read its clock or its format.
    pub fn new(event: &Event, stored: &EventDescription, machine: &Machine) -> Option<OngoingCalls> {
        let (system, name) = event.tracepoint.as_ref().filter(|_| stored.attr.has(flag::USE_CLOCKID))?;
        Some(OngoingCalls {
            syscall: name.strip_prefix("sys_enter_")?.to_owned(),
            format: formats::parse(machine, system, name)?,
            layout: SampleLayout::new(&stored.attr),
            id: *stored.ids.first()?,
            clock_id: stored.attr.clockid,
            reader: BlockedReader::new(machine.clone(), &stored.attr),
        })
    }

    fn payload(&self, tid: i32, call: &Call) -> Vec<u8> {
        let (mut payload, mut arguments) = (Vec::new(), call.registers.arguments.into_iter());
        for field in &self.format.fields {
            let value = match field.name.as_str() {
                "common_type" => self.format.id,
                "common_pid" => tid as u64,
                "__syscall_nr" => call.registers.syscall.unwrap_or(0).into(),
                _ if field.is_common() => 0,
                _ => arguments.next().unwrap_or(0),
            };
            // The architectures that ferf unwinds are little-endian.
            payload.resize(field.offset(), 0);
            payload.extend(value.to_le_bytes().iter().take(field.size));
        }
        // With the four bytes of its size, a payload fills whole words.
        payload.resize((payload.len() + 4).next_multiple_of(8) - 4, 0);
        payload
    }

    /// Returns a sample of the entry, if the thread is blocked in the syscall.
    pub fn sample(&mut self, pid: i32, tid: i32, unwinding: &mut Unwinding) -> Option<Vec<u8>> {
        let Found::Blocked(call) = self.reader.read(pid, tid) else { return None };
        let payload = (call.syscall == self.syscall).then(|| self.payload(tid, &call))?;
        let who = SampleId { pid, tid, id: self.id, time: describe::now(self.clock_id)?, ..SampleId::ZERO };
        let frames = self.reader.unwind(who, &call, unwinding);
        // If the thread has gone on meanwhile, the exit of its call comes before this time, and readers see that.
        let who = SampleId { time: describe::now(self.clock_id)?, ..who };
        let (mut bare, mut whole) = (Encoder::default(), Encoder::default());
        self.layout.write_made_up(&who, &frames, &mut bare);
        self.layout.write_with_payload(&Record::first(&bare.out, Endian::Native)?, &payload, &mut whole)?;
        Header::mark(&mut whole.out, misc::FOUND_BLOCKED);
        Some(whole.out)
    }

    pub fn refusal(&self) -> Option<Diagnostic> {
        self.reader.refusal("may be missing")
    }
}
