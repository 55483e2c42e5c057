//! `kwork top`: a bar for each CPU, and a row for each task.

use super::{milliseconds, percent};
use crate::kwork::analysis::usage::{CpuRow, TaskRow, Times, Top};
use crate::shared::text::{Text, printable, put};

const BAR_WIDTH: usize = 30;

/// Writes hundredths as a number with two decimals, right-aligned in `width`.
fn hundredths(out: &mut Vec<u8>, number: u64, width: usize) -> &mut Vec<u8> {
    out.decimal(number / 100, width - 3).text(".").zero_padded(number % 100, 2)
}

pub fn write(out: &mut Vec<u8>, top: &Top) {
    let Times { total, irq, softirq } = top.times;
    milliseconds(out.text("\nTotal  : "), total, 10);
    let [idle, irq, softirq] = [top.idle, irq, softirq].map(|part| percent(part, total));
    put!(out, " ms, {} cpus\n%Cpu(s): {idle:6.2}% id, {irq:6.2}% hi, {softirq:6.2}% si\n", top.cpus.len());
    for &CpuRow { cpu, load } in &top.cpus {
        put!(out, "%Cpu{cpu:<4}[{:BAR_WIDTH$}", "|".repeat(load as usize * BAR_WIDTH / 10_000));
        hundredths(out, load, 7).text("%]\n");
    }
    out.text("\n      PID    %CPU           RUNTIME  COMMAND         \n  ").fill(b'-', 52).text("\n");
    for TaskRow { tid, name, runtime, rate } in &top.tasks {
        hundredths(out.decimal(*tid, 9), *rate, 8);
        milliseconds(out, *runtime, 15).text(" ms  ").left(printable(name), 16).text("\n");
    }
    out.text("\n");
}
