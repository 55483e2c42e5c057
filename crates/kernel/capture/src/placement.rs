//! The CPUs that an event is opened on.

use std::io;

use ferf_events::{Event, EventSet};
use ferf_machine::{CpuPlace, Machine, Reach};
use rustix::io::Errno;

/// Returns where the CPUs are, if [`cpus`] needs to know for any event: that takes six files a CPU.
pub(crate) fn places(set: &EventSet, machine: &Machine) -> Vec<CpuPlace> {
    let needs = |event: &Event| event.per_package || matches!(event.reach, Reach::Uncore(_));
    if set.events.iter().any(needs) { machine.cpu_places() } else { Vec::new() }
}

/// Returns the CPUs that cover `chosen`, with nothing counted twice.
pub(crate) fn cpus(event: &Event, chosen: &[u32], places: &[CpuPlace]) -> Vec<u32> {
    let place = |cpu: u32| places.get(cpu as usize).map(|place| [place.socket, place.die, place.core]);
    // How many of socket, die and core two CPUs have in common.
    let kinship = |a: u32, b: u32| {
        place(a).zip(place(b)).map_or(0, |(a, b)| a.iter().zip(b).take_while(|(a, b)| *a == b).count())
    };
    let chosen: Vec<u32> = chosen.iter().copied().filter(|&cpu| event.may_be_on(cpu)).collect();
    let mut cpus: Vec<u32> = match &event.reach {
        Reach::Anywhere => chosen,
        Reach::CoreType(own) => chosen.iter().copied().filter(|cpu| own.contains(cpu)).collect(),
        Reach::Uncore(agents) => {
            // The kernel makes the first CPU of an instance its agent.
            let first_thread = |cpu| (0..cpu).find(|&other| kinship(cpu, other) == 3).unwrap_or(cpu);
            let agent = |&cpu: &u32| {
                let first = first_thread(cpu);
                agents.iter().copied().max_by_key(|&agent| (kinship(cpu, agent), agent <= first, agent))
            };
            chosen.iter().filter_map(agent).collect()
        }
    };
    cpus.sort_unstable();
    cpus.dedup();
    let all = cpus.clone();
    cpus.retain(|&cpu| {
        !event.per_package || !all.iter().any(|&other| other < cpu && kinship(cpu, other) >= 2)
    });
    cpus
}

/// Opens an event on a CPU that has come online, if it belongs there. `was_there` says whether it had been before.
pub(crate) fn open_late<T>(
    event: &Event,
    was_there: bool,
    open: impl FnOnce() -> Result<T, Errno>,
) -> io::Result<Option<T>> {
    match event.reach {
        // The kernel has moved it to another CPU of the instance.
        Reach::Uncore(_) => Ok(None),
        _ if was_there => Ok(Some(open()?)),
        _ if event.per_package => Ok(None),
        // sysfs listed only the CPUs that were online, and the kernel refuses one of another type.
        Reach::CoreType(_) => match open() {
            Err(Errno::NOENT | Errno::INVAL) => Ok(None),
            opened => Ok(Some(opened?)),
        },
        Reach::Anywhere => Ok(Some(open()?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns two sockets of four cores. CPUs 8 to 15 are the second threads.
    fn places() -> Vec<CpuPlace> {
        let place = |cpu: i32| CpuPlace { socket: cpu / 4 % 2, die: 0, core: cpu % 4, ..CpuPlace::default() };
        (0..16).map(place).collect()
    }

    #[test]
    fn a_counter_outside_the_cores_is_opened_once_for_each_instance() {
        let all: Vec<u32> = (0..16).collect();
        for (agents, chosen, expected) in [
            (&[0, 4][..], &all[..], &[0, 4][..]),
            (&[0, 4], &[1, 2, 9], &[0]),
            (&[0, 2, 4, 6], &[9], &[0]),
            (&[0, 2, 4, 6], &[3, 13], &[2, 4]),
            (&[0], &[5], &[0]),
        ] {
            let event = Event { reach: Reach::Uncore(agents.to_vec()), ..Event::default() };
            assert_eq!(cpus(&event, chosen, &places()), expected, "{agents:?} for {chosen:?}");
        }
        assert_eq!(cpus(&Event { per_package: true, ..Event::default() }, &all[2..], &places()), [2, 4]);
    }
}
