//! `--sched-stat`: where a thread left the CPU, weighed by how long it was away.
//!
//! A `sched_switch` sample has the stack, and a later `sched_stat_*` sample has the time, but is taken in whichever
//! thread ends the wait. Rings are stored one after another, so the two are paired before the copy starts.

use ferf_abi::attr::field;
use ferf_abi::sideband::Sideband;
use ferf_abi::{Encoder, Kind, Record};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_process::Moment;
use ferf_recording::{Event, Metadata};
use foldhash::HashMap;

use super::copy::Editor;
use super::source::Source;
use super::{Error, Notice, Tell};

const HOW_TO_RECORD: &str = "set kernel.sched_schedstats to 1, and record with \
    `-a -g -P -e sched:sched_stat_sleep,sched:sched_switch,sched:sched_process_exit`";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Switch,
    Wait,
    /// The thread's earlier switch is of no further use, because it has exited or its id has been given out again.
    End,
}

impl Role {
    fn of(event: &Event) -> Option<Role> {
        match event.name.as_str() {
            "sched:sched_switch" => Some(Role::Switch),
            "sched:sched_process_exit" => Some(Role::End),
            name => name.starts_with("sched:sched_stat_").then_some(Role::Wait),
        }
    }
}

struct Occurrence {
    moment: Moment,
    role: Role,
    /// It is the thread that leaves the CPU, waits or ends.
    tid: i32,
    period: u64,
}

impl Occurrence {
    fn of(metadata: &Metadata, record: &Record, moment: Moment) -> Option<Occurrence> {
        if let (Kind::FORK, Ok(Sideband::Fork { task, .. })) = (record.kind, Sideband::parse(record)) {
            return Some(Occurrence { moment, role: Role::End, tid: task.tid, period: 0 });
        }
        let event = event_of_sample(metadata, record)?;
        let (role, sample) = (Role::of(event)?, event.layout.parse(record).ok()?);
        let tid = match role {
            Role::Wait => event.format.as_ref()?.reader("pid")?.number(event.layout.raw(&sample))? as i32,
            Role::Switch | Role::End => sample.who.tid,
        };
        Some(Occurrence { moment, role, tid, period: sample.period })
    }
}

fn event_of_sample<'a>(metadata: &'a Metadata, record: &Record) -> Option<&'a Event> {
    (record.kind == Kind::SAMPLE).then(|| metadata.events.get(metadata.event_of(record)?))?
}

/// A `Wait` is a `sched_stat_*` sample.
struct Wait {
    moment: Moment,
    length: u64,
}

/// Keys are the positions of records.
#[derive(Default)]
pub(crate) struct WaitMerger {
    by_switch: HashMap<u64, Vec<Wait>>,
    /// It holds merged samples until the copy has come to their waits, so that no round is given a later time.
    merged: HashMap<u64, Vec<u8>>,
    waits: usize,
    unpaired: usize,
}

impl WaitMerger {
    pub fn new(source: &Source) -> Result<WaitMerger, Error> {
        let mut all = Vec::new();
        let metadata =
            source.scan(|metadata, record, moment| all.extend(Occurrence::of(metadata, record, moment)))?;
        check(&metadata).map_err(|what| Error::Unsuited(what.fix(HOW_TO_RECORD)))?;
        all.sort_unstable_by_key(|occurrence| occurrence.moment);
        let (mut merger, mut last_switches) = (WaitMerger::default(), HashMap::default());
        for Occurrence { moment, role, tid, period } in all {
            match role {
                Role::Switch => _ = last_switches.insert(tid, moment.position),
                Role::End => _ = last_switches.remove(&tid),
                Role::Wait => {
                    merger.waits += 1;
                    match last_switches.get(&tid) {
                        Some(&switch) => {
                            merger.by_switch.entry(switch).or_default().push(Wait { moment, length: period })
                        }
                        None => merger.unpaired += 1,
                    }
                }
            }
        }
        Ok(merger)
    }
}

fn check(metadata: &Metadata) -> Result<(), Diagnostic> {
    for (role, name) in [(Role::Switch, "sched:sched_switch"), (Role::Wait, "sched:sched_stat_*")] {
        let mut events = metadata.events.iter().filter(|event| Role::of(event) == Some(role)).peekable();
        events.peek().ok_or_else(|| diagnostic!("--sched-stat needs {name}, which the recording lacks"))?;
        for event in events {
            let needed = [(field::TID, "threads"), (field::TIME, "times"), (field::PERIOD, "periods")];
            let lacking =
                needed.into_iter().find(|&(field, _)| !event.attr.samples(field)).map(|(_, what)| what);
            if let Some(what) =
                lacking.or((role == Role::Wait && !event.has_payloads()).then_some("payloads"))
            {
                return Err(diagnostic!("--sched-stat needs the {what} of {name}, which were not recorded"));
            }
        }
    }
    Ok(())
}

impl Editor for WaitMerger {
    fn edit(&mut self, metadata: &Metadata, record: &Record, moment: Moment, out: &mut Encoder) {
        let Some(event) = event_of_sample(metadata, record).filter(|event| Role::of(event).is_some()) else {
            out.bytes(record.bytes());
            return;
        };
        out.bytes(&self.merged.remove(&moment.position).unwrap_or_default());
        let stored = |word: u64| record.endian.u64(word.to_ne_bytes());
        for wait in self.by_switch.remove(&moment.position).unwrap_or_default() {
            let mut sample = record.bytes().to_vec();
            event.layout.restamp(&mut sample, stored(wait.moment.time), stored(wait.length));
            if wait.moment.position < moment.position {
                out.bytes(&sample);
            } else {
                self.merged.insert(wait.moment.position, sample);
            }
        }
    }

    fn finish(&mut self, tell: Tell) {
        let (waits, unpaired) = (self.waits, self.unpaired);
        if waits == 0 {
            tell(Notice::Warning(Diagnostic::new(
                "the recording has no samples of sched:sched_stat_*",
                HOW_TO_RECORD,
            )));
        } else if unpaired > 0 {
            tell(Notice::Warning(
                diagnostic!(
                    "{unpaired} of {waits} waits are left out, because no sched_switch shows where they began"
                )
                .fix("record with -a, from before the threads start"),
            ));
        }
    }
}
