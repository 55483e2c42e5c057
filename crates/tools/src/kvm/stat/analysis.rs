//! How long a hypervisor took over each exit of its guests.
//!
//! One thread runs each virtual CPU, so events are paired by thread. An exit lasts until the next entry. An access to a
//! port or an MSR and a write to a device last from their tracepoint until then. A read from a device has its tracepoint
//! when the value is there, so it lasts from the exit to that.

use std::cmp::Reverse;

use ferf_profile::traced::{Analysis, ByTask, Traced, Tracepoint};
use foldhash::HashMap;

use super::names;

/// A `Subject` is what the table has a row for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Exits,
    Mmio,
    Ports,
    Msrs,
}

impl Subject {
    /// Returns the tracepoints that it needs beside `kvm_entry`.
    pub fn tracepoints(self) -> &'static [&'static str] {
        match self {
            Subject::Exits => &["kvm_exit"],
            Subject::Mmio => &["kvm_exit", "kvm_mmio"],
            Subject::Ports => &["kvm_pio"],
            Subject::Msrs => &["kvm_msr"],
        }
    }
}

/// A `Cause` is an exit's reason with its kind, or an address with its direction.
type Cause = (u64, u64);

/// Times are in nanoseconds.
#[derive(Clone, Default)]
pub struct Row {
    pub name: String,
    pub count: u64,
    pub total: u64,
    pub min: u64,
    pub max: u64,
    pub mean: f64,
    /// It is the sum of the squared distances from the mean.
    squares: f64,
}

impl Row {
    #[inline]
    fn add(&mut self, time: u64) {
        self.min = if self.count == 0 { time } else { self.min.min(time) };
        (self.count, self.total, self.max) =
            (self.count + 1, self.total.saturating_add(time), self.max.max(time));
        let distance = time as f64 - self.mean;
        self.mean += distance / self.count as f64;
        self.squares += distance * (time as f64 - self.mean);
    }

    /// Returns the standard error of the mean, as a percentage of it.
    pub fn error(&self) -> f64 {
        if self.count < 2 || self.mean == 0.0 {
            return 0.0;
        }
        100.0 * (self.squares / (self.count - 1) as f64 / self.count as f64).sqrt() / self.mean
    }
}

/// A `Slow` is one event that took longer than `--duration`.
#[derive(Clone)]
pub struct Slow {
    pub end: u64,
    pub pid: i32,
    pub vcpu: Option<u64>,
    pub row: usize,
    pub time: u64,
}

#[derive(Clone, Default)]
pub struct Table {
    /// A row can be without events.
    pub rows: Vec<Row>,
    pub slow: Vec<Slow>,
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.rows.iter().all(|row| row.count == 0)
    }

    /// Returns the rows that have events, with the largest `value` first, and equal ones by name.
    pub fn sorted(&self, value: impl Fn(&Row) -> u64) -> Vec<&Row> {
        let mut rows = Vec::from_iter(self.rows.iter().filter(|row| row.count > 0));
        rows.sort_by_key(|&row| (Reverse(value(row)), &row.name));
        rows
    }

    /// Returns what has been counted, and starts anew. The rows keep their places, because open events refer to those.
    pub fn take(&mut self) -> Table {
        let rows = self.rows.iter().map(|row| Row { name: row.name.clone(), ..Row::default() }).collect();
        std::mem::replace(self, Table { rows, slow: Vec::new() })
    }
}

#[derive(Clone, Copy, Default)]
struct VirtualCpu {
    /// It is true from the thread's first entry on, if it passes the filters. Only an entry says which CPU it runs.
    is_wanted: bool,
    pid: i32,
    number: Option<u64>,
    /// It holds the row and the start of the event that the next entry will end.
    open: Option<(usize, u64)>,
    /// It is when the next read from a device will have begun: at the exit, or at the end of the access before.
    waiting_since: Option<u64>,
}

pub struct Exits {
    pub table: Table,
    /// It is true once a virtual CPU that passes the filters has run.
    pub has_entered: bool,
    subject: Subject,
    /// It is empty for all processes.
    pids: Vec<i32>,
    vcpu: Option<u64>,
    slower_than: Option<u64>,
    rows: HashMap<Cause, usize>,
    cpus: ByTask<VirtualCpu>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Entry,
    Exit,
    Mmio,
    Port,
    Msr,
}

/// These are values of `kvm_mmio`'s `type`. The third only says that user space will have to answer a read.
const MMIO_READ: u64 = 1;
const MMIO_WRITE: u64 = 2;

impl Exits {
    pub fn new(subject: Subject, pids: Vec<i32>, vcpu: Option<u64>, slower_than: Option<u64>) -> Exits {
        let (table, rows, cpus) = Default::default();
        Exits { table, has_entered: false, subject, pids, vcpu, slower_than, rows, cpus }
    }

    #[inline]
    fn row(&mut self, cause: Cause, name: impl FnOnce() -> String) -> usize {
        let rows = &mut self.table.rows;
        *self.rows.entry(cause).or_insert_with(|| {
            rows.push(Row { name: name(), ..Row::default() });
            rows.len() - 1
        })
    }

    /// Returns the row of an access, whose fields are its address and its direction.
    #[inline]
    fn access_row(&mut self, sample: &Traced, is_write: bool, read: &str, write: &str) -> usize {
        let address = sample.number(0);
        self.row((address, is_write.into()), || names::access(address, if is_write { write } else { read }))
    }

    /// Counts an event that ends with `sample`.
    #[inline]
    fn finish(&mut self, cpu: &VirtualCpu, event: Option<(usize, u64)>, sample: &mut Traced) {
        let Some((row, start)) = event.filter(|&(_, start)| sample.losses.pairs(start)) else { return };
        let (end, time) = (sample.time, sample.time.saturating_sub(start));
        self.table.rows[row].add(time);
        if self.slower_than.is_some_and(|limit| time > limit) && !names::is_halt(&self.table.rows[row].name) {
            self.table.slow.push(Slow { end, pid: cpu.pid, vcpu: cpu.number, row, time });
        }
    }
}

impl Analysis for Exits {
    type Kind = Kind;
    const TRACEPOINTS: &'static [Tracepoint<Kind>] = &[
        Tracepoint { name: "kvm_entry", kind: Kind::Entry, fields: &["vcpu_id?"] },
        // arm64 has the kind of exception, and for a trap its class.
        Tracepoint { name: "kvm_exit", kind: Kind::Exit, fields: &["exit_reason|esr_ec", "isa?", "ret?"] },
        Tracepoint { name: "kvm_mmio", kind: Kind::Mmio, fields: &["gpa", "type"] },
        Tracepoint { name: "kvm_pio", kind: Kind::Port, fields: &["port", "rw"] },
        Tracepoint { name: "kvm_msr", kind: Kind::Msr, fields: &["ecx", "write"] },
    ];

    fn wants(&self, kind: Kind) -> bool {
        matches!(
            (kind, self.subject),
            (Kind::Entry, _)
                | (Kind::Exit, Subject::Exits | Subject::Mmio)
                | (Kind::Mmio, Subject::Mmio)
                | (Kind::Port, Subject::Ports)
                | (Kind::Msr, Subject::Msrs)
        )
    }

    #[inline]
    fn sample(&mut self, kind: Kind, sample: &mut Traced, _: &mut Vec<u8>) {
        let (task, now) = (sample.current(), sample.time);
        let mut cpu = *self.cpus.at(task);
        if kind != Kind::Entry && !cpu.is_wanted {
            return;
        }
        // One instruction can make several accesses, each of which ends the one before.
        let begun = match kind {
            Kind::Entry => None,
            Kind::Exit if self.subject == Subject::Exits => {
                let cause = names::reason(sample.number(0), sample.optional(1), sample.optional(2));
                let row = self.row(cause, || names::exit(sample, cause.0));
                self.cpus.at(task).open = Some((row, now));
                return;
            }
            Kind::Exit => {
                *self.cpus.at(task) = VirtualCpu { open: None, waiting_since: Some(now), ..cpu };
                return;
            }
            Kind::Mmio if sample.number(1) == MMIO_WRITE => Some(self.access_row(sample, true, "R", "W")),
            Kind::Mmio if sample.number(1) == MMIO_READ => {
                let row = self.access_row(sample, false, "R", "W");
                self.finish(&cpu, cpu.waiting_since.map(|start| (row, start)), sample);
                None
            }
            Kind::Mmio => return,
            Kind::Port => Some(self.access_row(sample, sample.number(1) != 0, "PIN", "POUT")),
            Kind::Msr => Some(self.access_row(sample, sample.number(1) != 0, "R", "W")),
        };
        self.finish(&cpu, cpu.open, sample);
        (cpu.open, cpu.waiting_since) = (begun.map(|row| (row, now)), (kind != Kind::Entry).then_some(now));
        if kind == Kind::Entry {
            (cpu.pid, cpu.number) = (sample.tasks[task].pid, sample.optional(0));
            cpu.is_wanted = (self.pids.is_empty() || self.pids.contains(&cpu.pid))
                && self.vcpu.is_none_or(|wanted| cpu.number == Some(wanted));
            self.has_entered |= cpu.is_wanted;
        }
        *self.cpus.at(task) = cpu;
    }
}
