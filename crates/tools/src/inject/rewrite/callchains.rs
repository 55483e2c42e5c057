//! `--convert-callchain`: copied stacks become call chains, in the form that `record --call-graph unwind` gives them.

use ferf_abi::attr::{field, flag};
use ferf_abi::{Attr, CpuMode, Cut, Encoder, Kind, Record};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_process::Moment;
use ferf_recording::{Description, Metadata};
use ferf_samples::{Session, ThreadSample, Walk, Walker};

use super::copy::Editor;
use super::source::Source;
use super::{Error, Notice, Tell};

pub(crate) struct Converter {
    session: Session,
    walker: Walker,
    frames: Vec<u64>,
}

fn has_copied_stacks(attr: &Attr) -> bool {
    [field::CALLCHAIN, field::REGS_USER, field::STACK_USER].into_iter().all(|field| attr.samples(field))
}

impl Converter {
    pub fn new(source: &Source) -> Result<Converter, Error> {
        let mut session = source.session(Default::default())?;
        session.skim()?;
        let metadata = &session.recording().metadata;
        if !metadata.events.iter().any(|event| has_copied_stacks(&event.attr)) {
            return Err(Error::Unsuited(Diagnostic::new(
                "--convert-callchain requires DWARF call graph, and the recording has no copied stacks",
                "record with --call-graph dwarf",
            )));
        }
        if session.resolver().arch().is_none() {
            let arch = crate::shared::text::shown(metadata.arch());
            return Err(Error::Unsuited(
                diagnostic!("ferf cannot unwind the stacks of {arch}").fix("use perf"),
            ));
        }
        let walker = Walker::new(Walk { inlines: false, ..Walk::default() });
        Ok(Converter { session, walker, frames: Vec::new() })
    }
}

impl Editor for Converter {
    /// The size of the copy stays, as the sign that the chains were unwound.
    fn describe(&mut self, description: &mut Description) {
        let attrs = description.events.iter_mut().map(|event| &mut event.attr);
        for attr in attrs.filter(|attr| has_copied_stacks(attr)) {
            attr.sample_type &= !(field::REGS_USER | field::STACK_USER);
            attr.sample_regs_user = 0;
            attr.set(flag::EXCLUDE_CALLCHAIN_USER, false);
        }
    }

    fn edit(&mut self, metadata: &Metadata, record: &Record, moment: Moment, out: &mut Encoder) {
        let resolver = self.session.resolver();
        let event = (record.kind == Kind::SAMPLE).then(|| metadata.event_of(record)).flatten();
        let is_converted = |&event: &usize| {
            resolver.metadata.events.get(event).is_some_and(|event| has_copied_stacks(&event.attr))
        };
        let Some(event) = event.filter(is_converted) else {
            out.bytes(record.bytes());
            return;
        };
        let layout = &resolver.metadata.events[event].layout;
        let Ok((fields, Ok(details))) = layout.parse(record).map(|fields| (fields, layout.details(&fields)))
        else {
            out.bytes(record.bytes());
            return;
        };
        let thread = &resolver.processes.thread(fields.who.pid, fields.who.tid, moment);
        let frames = self.walker.walk(&resolver, &ThreadSample { event, fields, thread });
        let user = frames.iter().filter(|frame| frame.mode == CpuMode::User).enumerate();
        self.frames.clear();
        // The walker gives an address inside each call, and readers look at the byte before a stored one.
        self.frames.extend(user.map(|(depth, frame)| {
            let is_inside_call = depth > 0 && !frame.is_return() && Cut::at(frame.address).is_none();
            frame.address.wrapping_add(is_inside_call.into())
        }));
        let kept = record.size() - details.user_stack_room as usize;
        let room = (Encoder::LARGEST_BODY.saturating_sub(kept) / 8).saturating_sub(1);
        if self.frames.len() > room {
            self.frames.truncate(room);
            if let Some(last) = self.frames.last_mut() {
                *last = Cut::TooDeep.address();
            }
        }
        layout.write_unwound(record, &fields, &details, &self.frames, out);
    }

    fn finish(&mut self, tell: Tell) {
        tell(Notice::Unwound(&self.session));
    }
}
