//! `--iostat`: the events that count the traffic of each PCIe root port.

use std::process::ExitCode;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::Parser;
use ferf_machine::{Machine, RootPort};

use super::Flags;
use super::printer::Printer;
use super::text::ports::DIRECTIONS;
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure, usage};
use crate::shared::values;
use crate::shared::watching::events;

const LIST: &str = "list";

/// Returns the ports that `--iostat` names in that order, or else all. It is empty without the flag.
pub fn ports(flags: &Flags) -> Result<Vec<RootPort>> {
    let Some(asked) = &flags.iostat else { return Ok(Vec::new()) };
    let all = Machine::this().root_ports();
    if all.is_empty() {
        return Err(failure!("--iostat needs PMUs that say which root port they count, and there are none")
            .seen("no uncore_iio_* under /sys/bus/event_source/devices has a file `die0`")
            .fix("use an Intel Xeon since Skylake with Linux 5.9 or later, outside a virtual machine"));
    }
    if asked.text.is_empty() || asked.text == LIST {
        return Ok(all);
    }
    asked.parse(|list| {
        let mut chosen = Vec::new();
        for item in values::items(list) {
            let address = RootPort::parse_address(item)
                .ok_or_else(|| diagnostic!("`{item}` is not a domain and a bus, such as 0000:3d"))?;
            let port = all.iter().find(|port| (port.domain, port.bus) == address);
            let port = port.ok_or_else(|| {
                diagnostic!("{item} is not a root port").fix("see `ferf stat --iostat=list`")
            })?;
            chosen.extend((!chosen.contains(port)).then(|| port.clone()));
        }
        if chosen.is_empty() { Err("expected a root port, such as 0000:3d".into()) } else { Ok(chosen) }
    })
}

pub fn is_listing(flags: &Flags) -> bool {
    flags.iostat.as_ref().is_some_and(|asked| asked.text == LIST)
}

pub fn listing(ports: &[RootPort]) -> String {
    ports.iter().map(|port| format!("S{}-{}<{port}>\n", port.die, port.pmu)).collect()
}

pub fn list(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let text = listing(&ports(flags)?);
    Printer::new(cx, flags, None)?.write(text.as_bytes()).map(|()| ExitCode::SUCCESS)
}

/// Adds a group for each port, with an event for each direction. It returns the warnings.
pub fn add_events(parser: &mut Parser, flags: &Flags) -> Result<Vec<Diagnostic>> {
    let watch = &flags.watch;
    let conflicts = [
        (flags.show.aggregation().is_some(), "-A and the --per-* flags"),
        (watch.pid.is_some() || watch.tid.is_some() || watch.uid.is_some(), "-p, -t and -u"),
        (!watch.cgroup.is_empty() || flags.for_each_cgroup.is_some(), "-G and --for-each-cgroup"),
        (flags.wants_topdown() || flags.transaction || flags.smi_cost, "--topdown, -T and --smi-cost"),
        (flags.null || flags.detailed > 0, "-n and -d"),
    ];
    if let Some((_, others)) = conflicts.into_iter().find(|(is_given, _)| *is_given) {
        return Err(
            usage!("--iostat shows only the whole traffic of each port").fix(format!("leave out {others}"))
        );
    }
    let machine = parser.event_cache.machine;
    for RootPort { pmu, cpu, .. } in ports(flags)? {
        // A stack has four parts until the mask grew with Ice Lake, and eight since.
        let has_four = machine.pmu_detail(&pmu, "format/ch_mask").is_some_and(|bits| bits.ends_with("36-43"));
        let parts = if has_four { 0xf } else { 0xff };
        let members =
            DIRECTIONS.map(|(_, code)| format!("{pmu}/{code},ch_mask={parts:#x},fc_mask=0x07,cpu={cpu}/"));
        events::add(parser, &format!("{{{}}}", members.join(",")))?;
    }
    let dropped = Diagnostic::new(
        "--iostat has events of its own, so -e and -M are dropped",
        "count those in another run",
    );
    Ok(Vec::from_iter((watch.has_events() || !flags.metrics.is_empty()).then_some(dropped)))
}
