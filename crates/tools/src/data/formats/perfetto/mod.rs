//! Perfetto's trace format: a list of packets, which its trace processor puts in time order.
//!
//! Each part has its native form, so that Perfetto's own tracks and queries find it.

mod fields;
mod packets;
mod samples;
mod sched;
mod schema;
mod states;
mod tracks;

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;

use ferf_profile::interner::Interner;
use ferf_recording::feature::id;
use ferf_samples::{Item, Print, Resolver, Session, ThreadSample};
use ferf_syscalls::Table;
use packets::{Ids, Packets};
use samples::Samples;
use sched::Sched;
use schema::{Data, SystemInfo, Utsname};
use states::States;
use tracks::Tracks;

use super::driver::{Writer, drive};
use super::timeline::{span_event, span_of};
use super::{Converted, Error, Options};
use crate::trace::analysis::{self as trace, Selection, Tracer};

/// An `Adder` adds one recording.
struct Adder<'a> {
    file: &'a mut (dyn Write + Send),
    out: Vec<u8>,
    samples: Samples<'a>,
    states: States,
    sched: Option<Sched<'a>>,
    tracer: Tracer<'a, Tracks<'a>>,
}

impl Adder<'_> {
    /// Gives the analyses a sample, and returns whether it is one of theirs.
    fn analyse(&mut self, resolver: &Resolver, sample: &ThreadSample) -> bool {
        self.tracer.sample(resolver, sample, &mut self.out);
        let is_scheduling =
            self.sched.as_mut().is_some_and(|sched| sched.sample(resolver, sample, &mut self.out));
        is_scheduling || self.tracer.is_of_syscalls(sample.event)
    }

    fn flush(&mut self, least: usize) -> io::Result<()> {
        if self.out.len() >= least {
            self.file.write_all(&self.out)?;
            self.out.clear();
        }
        Ok(())
    }
}

const BLOCK: usize = 256 << 10;

impl Writer for Adder<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) -> io::Result<()> {
        let (event, analysed) = (&resolver.metadata.events[sample.event], self.analyse(resolver, sample));
        let tracks = self.tracer.show();
        tracks.introduce(resolver, &sample.fields.who, sample.thread.name, &mut self.out);
        if event.has_payloads() && !analysed {
            tracks.tracepoint(resolver, sample, &mut self.out);
        }
        if let Some(span) =
            span_event(resolver.metadata).and_then(|event| Some((event, span_of(resolver, sample)?)))
        {
            self.states.add((resolver, sample), span, &mut self.samples, &mut self.out);
        } else if !(event.has_payloads() || analysed) || event.has_call_chains() {
            self.samples.add(resolver, sample, &mut self.out);
        }
        self.flush(BLOCK)
    }

    fn left_out(&mut self, resolver: &Resolver, sample: &ThreadSample) -> io::Result<()> {
        self.analyse(resolver, sample);
        self.flush(BLOCK)
    }

    fn record(&mut self, resolver: &Resolver, item: &Item) -> io::Result<()> {
        self.tracer.record(resolver, item, &mut self.out);
        self.sched.iter_mut().for_each(|sched| sched.record(item));
        self.flush(BLOCK)
    }
}

/// Each host is a machine of its own, so that their CPUs and process ids stay apart.
pub fn write(
    sessions: &mut [Session],
    options: &Options,
    file: &mut (dyn Write + Send),
) -> Result<Vec<Converted>, Error> {
    let (ids, done, mut hosts) = (Ids::default(), AtomicBool::new(false), Interner::default());
    let convert = |session: &mut Session| {
        let (metadata, mut out, mut warnings) = (&session.recording().metadata, Vec::new(), Vec::new());
        let packets =
            Packets::new(&ids, hosts.intern(metadata.host().to_owned()), session.shift, &options.filter);
        let text = |id| metadata.text(id).unwrap_or_default().to_owned();
        let utsname =
            Utsname { sysname: "Linux".into(), release: text(id::OSRELEASE), machine: text(id::ARCH) };
        packets.put(
            &mut out,
            None,
            Data::SystemInfo(SystemInfo { utsname, machine_name: metadata.host().into() }),
        );
        let tracing = trace::Options {
            syscalls: Some(Selection::default()),
            filter: options.filter.clone(),
            lines: true,
            ..trace::Options::default()
        };
        let table = Table::of(metadata.arch());
        let mut adder = Adder {
            file,
            out,
            samples: Samples::new(packets, options.walk, options.lines),
            states: States::default(),
            sched: Sched::new(packets, metadata).map_err(|why| warnings.push(why)).ok(),
            tracer: Tracer::new(
                tracing,
                table,
                metadata,
                Tracks::new(packets, metadata, options.disclosure),
                &done,
            ),
        };
        let samples = drive(session, &options.filter, &mut adder)?;
        adder.tracer.finish(&session.resolver(), &mut adder.out);
        warnings.extend(adder.tracer.unjoined_warning());
        warnings.extend(adder.sched.take().and_then(|sched| sched.finish(&mut adder.out)));
        if let Some(event) = span_event(&session.recording().metadata) {
            let Adder { file, out, samples, states, tracer, .. } = &mut adder;
            std::mem::take(states).write(
                &session.resolver(),
                (tracer.show(), samples),
                (event, out),
                |out| {
                    if out.len() >= BLOCK {
                        file.write_all(out)?;
                        out.clear();
                    }
                    Ok(())
                },
            )?;
        }
        adder.flush(0)?;
        Ok(Converted { samples, others: 0, unresolved: adder.samples.stack_resolver.unresolved, warnings })
    };
    sessions.iter_mut().map(convert).collect()
}
