//! Whether some events of one PMU can have counters at the same time.
//!
//! The kernel refuses a group that can never fit. But it takes one that fits only without the watchdog's counter, and
//! then never runs it.

use ferf_abi::Attr;
use ferf_abi::attr::pmu::HARDWARE;
use ferf_events::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Design {
    Intel,
    Amd,
    Arm,
    Uncore,
}

/// The bits of the fixed counters come after those of the general ones.
const fn fixed(counter: u64) -> u64 {
    1 << (32 + counter)
}

/// Returns a bit for each counter that can take an event.
fn seats(design: Design, event: &Event) -> u64 {
    const ANY_THREAD: u64 = 1 << 21;
    // Where no table says, the fewest that such a PMU has had of late.
    let usual = if matches!(design, Design::Amd | Design::Arm) { 0x3f } else { 0xf };
    let general = if event.counters == 0 { usual } else { event.counters.into() };
    let generic = event.generic().filter(|(pmu, _)| *pmu == HARDWARE).map(|(_, config)| config);
    match (design, generic, event.attr.config & !ANY_THREAD) {
        (Design::Intel, Some(1), _) | (Design::Intel, None, 0xc0) => general | fixed(0),
        (Design::Intel, Some(0), _) | (Design::Intel, None, 0x3c) => general | fixed(1),
        (Design::Intel, Some(9), _) => fixed(2),
        (Design::Intel, None, config @ 0x100..=0x1000) if config & 0xff == 0 => fixed((config >> 8) - 1),
        (Design::Arm, Some(0), _) | (Design::Arm, None, 0x11) => general | fixed(0),
        (Design::Uncore, _, 0xff) => fixed(0),
        _ => general,
    }
}

/// Finds a counter for the event at `index`, by moving others if need be.
fn seat(index: usize, seats: &[u64], holders: &mut [Option<usize>; 64], tried: &mut u64) -> bool {
    (0..64).any(|counter| {
        let open = seats[index] & !*tried & 1 << counter != 0;
        *tried |= u64::from(open) << counter;
        let free = open && holders[counter].is_none_or(|holder| seat(holder, seats, holders, tried));
        if free {
            holders[counter] = Some(index);
        }
        free
    })
}

/// Some events put `config1` in a register that they share: Intel's cores have two for offcore responses, one for
/// the front end and one for each other use, and an uncore PMU has one filter.
fn registers_suffice(design: Design, events: &[&Event]) -> bool {
    let register = |event: &Event| match (design, event.attr.config & 0xff) {
        _ if event.attr.config1 == 0 => None,
        (Design::Intel, code) => Some(match code {
            0xb7 | 0xbb | 0x2a | 0x2b => (0xb7, 2),
            0xc6 | 0xad | 0xc2 => (0xc6, 1),
            code => (code, 1),
        }),
        (Design::Uncore, _) => Some((0, 1)),
        _ => None,
    };
    events.iter().filter_map(|event| register(event)).all(|wanted @ (_, max)| {
        let rivals = events.iter().filter(|event| register(event) == Some(wanted));
        rivals.map(|event| event.attr.config1).collect::<std::collections::BTreeSet<_>>().len() <= max
    })
}

/// The NMI `watchdog` counts each core's cycles all the time.
pub(crate) fn fit(design: Design, events: &[&Event], watchdog: bool) -> bool {
    let mut all: Vec<u64> = events.iter().map(|event| seats(design, event)).collect();
    if watchdog && design != Design::Uncore {
        let cycles = seats(design, &Event { attr: Attr::new(HARDWARE, 0), ..Event::default() });
        // It was there first, and so has the fixed counter if there is one.
        all.push(Some(cycles & !u64::from(u32::MAX)).filter(|&own| own != 0).unwrap_or(cycles));
    }
    let mut holders = [None; 64];
    (0..all.len()).all(|index| seat(index, &all, &mut holders, &mut 0)) && registers_suffice(design, events)
}

#[cfg(test)]
mod tests {
    use ferf_abi::attr::pmu::RAW;

    use super::*;

    /// Each event is its config, its config1 and its counters.
    fn fits(design: Design, events: &[(u64, u64, u32)], watchdog: bool) -> bool {
        let event = |&(config, config1, counters)| Event {
            attr: Attr { config1, ..Attr::new(RAW, config) },
            counters,
            ..Event::default()
        };
        fit(design, &events.iter().map(event).collect::<Vec<_>>().iter().collect::<Vec<_>>(), watchdog)
    }

    #[test]
    fn an_event_moves_aside_for_one_that_has_no_choice() {
        assert!(fits(Design::Intel, &[(1, 0, 0b011), (2, 0, 0b110), (3, 0, 0b001)], false));
        assert!(!fits(Design::Intel, &[(1, 0, 0b011), (2, 0, 0b010), (3, 0, 0b001)], false));
    }

    #[test]
    fn the_watchdog_takes_the_counter_for_cycles() {
        let four = [(1, 0, 0), (2, 0, 0), (3, 0, 0), (4, 0, 0), (0xc0, 0, 0), (0x300, 0, 0)];
        let with_cycles = [&four[..], &[(0x3c, 0, 0)]].concat();
        assert!(fits(Design::Intel, &four, true) && fits(Design::Intel, &with_cycles, false));
        assert!(!fits(Design::Intel, &with_cycles, true));
        assert!(fits(Design::Amd, &four, false) && !fits(Design::Amd, &four, true));
    }

    #[test]
    fn there_are_two_registers_for_offcore_responses_and_one_filter() {
        assert!(fits(Design::Intel, &[(0x1b7, 1, 0), (0x1b7, 2, 0), (0x1c6, 3, 0)], false));
        assert!(!fits(Design::Intel, &[(0x1b7, 1, 0), (0x1b7, 2, 0), (0x1bb, 3, 0)], false));
        assert!(!fits(Design::Intel, &[(0x1c6, 0x11, 0), (0x40ad, 7, 0)], false));
        assert!(!fits(Design::Intel, &[(0x40ad, 7, 0), (0x4c2, 8, 0)], false));
        assert!(fits(Design::Uncore, &[(0x35, 1, 0), (0x36, 1, 0)], false));
        assert!(!fits(Design::Uncore, &[(0x35, 1, 0), (0x36, 2, 0)], false));
    }
}
