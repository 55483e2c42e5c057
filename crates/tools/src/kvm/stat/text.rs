//! The table of `kvm stat report` and `kvm stat live`.

use super::analysis::{Row, Slow, Subject, Table};
use crate::shared::text::shown;

#[derive(Clone, Copy)]
pub enum Key {
    Samples,
    Time,
    Mean,
    Max,
    Min,
    Name,
}

impl Key {
    pub const NAMES: &[(&str, Key)] = &[
        ("sample", Key::Samples),
        ("time", Key::Time),
        ("mean_t", Key::Mean),
        ("max_t", Key::Max),
        ("min_t", Key::Min),
        ("ev_name", Key::Name),
        ("percent_sample", Key::Samples),
        ("percent_time", Key::Time),
    ];

    fn of(self, row: &Row) -> u64 {
        match self {
            Key::Samples => row.count,
            Key::Time => row.total,
            Key::Mean => row.mean as u64,
            Key::Max => row.max,
            Key::Min => row.min,
            Key::Name => 0,
        }
    }
}

pub struct Heading<'a> {
    pub subject: Subject,
    pub key: Key,
    /// It is the value of `--pid`, as it was typed.
    pub pids: Option<&'a str>,
    pub vcpu: Option<u64>,
}

fn microseconds(ns: u64) -> f64 {
    ns as f64 / 1000.0
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64 * 100.0
}

pub fn table(table: &Table, heading: &Heading) -> String {
    let machines = heading.pids.map_or("all VMs".to_owned(), |pids| format!("pid(s) {}", shown(pids)));
    let cpus = heading.vcpu.map_or("all VCPUs".to_owned(), |vcpu| format!("VCPU {vcpu}"));
    let title = match heading.subject {
        Subject::Exits => "VM-EXIT",
        Subject::Mmio => "MMIO Access",
        Subject::Ports => "IO Port Access",
        Subject::Msrs => "MSR Access",
    };
    let mut text = format!(
        "\n\nAnalyze events for {machines}, {cpus}:\n\n\
         {title:>40}    Samples  Samples%     Time%    Min Time    Max Time         Avg time \n\n"
    );
    let rows = table.sorted(|row| heading.key.of(row));
    let count: u64 = rows.iter().map(|row| row.count).sum();
    let total = rows.iter().fold(0u64, |sum, row| sum.saturating_add(row.total));
    for row in rows {
        text += &format!(
            "{:>40} {:10} {:8.2}% {:8.2}% {:9.2}us {:9.2}us {:9.2}us ( +-{:7.2}% )\n",
            row.name,
            row.count,
            share(row.count, count),
            share(row.total, total),
            microseconds(row.min),
            microseconds(row.max),
            row.total as f64 / row.count as f64 / 1000.0,
            row.error(),
        );
    }
    text += &format!("\nTotal Samples:{count}, Total events handled time:{:.2}us.\n\n", microseconds(total));
    for Slow { end, pid, vcpu, row, time } in &table.slow {
        let vcpu = vcpu.map(|vcpu| format!(", vcpu {vcpu}")).unwrap_or_default();
        text += &format!("{end} VM {pid}{vcpu}: {} event took {}usec\n", table.rows[*row].name, time / 1000);
    }
    text
}
