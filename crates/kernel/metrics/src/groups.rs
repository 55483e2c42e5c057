//! Packing metrics' events into groups that fit.

use ferf_abi::attr::pmu::{HARDWARE, HW_CACHE, RAW};
use ferf_events::{Event, EventSet, Group};
use ferf_machine::{Machine, Pmu};

use crate::bind::{Family, are_alike};
use crate::counters::{Design, fit};

#[derive(Clone, Copy, Debug)]
pub struct Sharing {
    /// If it is set, a metric's events are counted at the same time, where they fit.
    pub group: bool,
    /// If it is set, metrics may share groups.
    pub merge: bool,
}

/// A `Core` is a PMU of the cores.
pub(crate) struct Core {
    pub pmu: Pmu,
    design: Design,
    /// It has Intel's register with the shares of the `slots` event.
    pub has_slots: bool,
}

impl Core {
    pub fn all(machine: &Machine) -> Vec<Core> {
        let names = machine.core_pmu_names().into_iter();
        let core = |pmu: Pmu| Core {
            design: match machine.term_format(&pmu, "event") {
                _ if !pmu.name.starts_with("cpu") => Design::Arm,
                Some(bits) if bits.contains("32-35") => Design::Amd,
                _ => Design::Intel,
            },
            has_slots: machine.pmu_detail(&pmu.name, "events/slots").is_some(),
            pmu,
        };
        let mut all: Vec<Core> = names.filter_map(|name| machine.pmu(&name)).map(core).collect();
        all.sort_by_key(|core| core.pmu.id);
        all
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum GroupStrength {
    Alone,
    /// If the kernel refuses the group all the same, it is dissolved.
    Weak,
    /// It has `slots`, and then its shares, which exist only behind it.
    Slots,
}

/// An `EventGroup` is a group for each of the PMUs that its families are on.
struct EventGroup {
    bond: GroupStrength,
    members: Vec<Family>,
}

/// A `Place` holds a team and a member of it.
pub(crate) type Place = (usize, usize);

pub(crate) struct Packer {
    pub cores: Vec<Core>,
    pub watchdog: bool,
    teams: Vec<EventGroup>,
}

impl Packer {
    pub fn new(machine: &Machine) -> Packer {
        Packer { cores: Core::all(machine), watchdog: machine.has_nmi_watchdog(), teams: Vec::new() }
    }

    fn core_of(&self, event: &Event) -> Option<&Core> {
        let generic = matches!(event.attr.pmu, HARDWARE | HW_CACHE | RAW);
        self.cores
            .iter()
            .find(|core| core.pmu.reach == event.reach && (generic || core.pmu.id == event.attr.pmu))
    }

    /// Returns the types of a family's PMUs.
    fn homes(&self, family: &Family) -> Vec<u32> {
        family.iter().map(|event| self.core_of(event).map_or(event.attr.pmu, |core| core.pmu.id)).collect()
    }

    /// Returns the PMU, if this is its `slots` or a share of those.
    pub fn slots_of(&self, family: &Family) -> Option<&Pmu> {
        let [event] = &family[..] else { return None };
        let is_one = event.attr.pmu != HW_CACHE
            && (event.attr.config == 0x400 || event.attr.config & !0x700 == 0x8000);
        self.core_of(event).filter(|core| core.has_slots && is_one).map(|core| &core.pmu)
    }

    fn position(&self, team: usize, family: &Family) -> Option<Place> {
        Some((team, self.teams[team].members.iter().position(|member| are_alike(member, family))?))
    }

    /// Returns any place that the family has.
    pub fn find(&self, family: &Family) -> Option<Place> {
        (0..self.teams.len()).find_map(|team| self.position(team, family))
    }

    fn join(&mut self, team: usize, family: &Family) -> Place {
        self.position(team, family).unwrap_or_else(|| {
            self.teams[team].members.push(family.clone());
            (team, self.teams[team].members.len() - 1)
        })
    }

    fn found(&mut self, bond: GroupStrength, leader: &Family) -> usize {
        self.teams.push(EventGroup { bond, members: vec![leader.clone()] });
        self.teams.len() - 1
    }

    /// Returns whether the families, which are on the same PMUs, can be one group on each.
    fn go_together(&self, families: &[&Family]) -> bool {
        (0..families[0].len()).all(|instance| {
            let events: Vec<&Event> = families.iter().map(|family| &family[instance]).collect();
            fit(self.core_of(events[0]).map_or(Design::Uncore, |core| core.design), &events, self.watchdog)
        })
    }

    /// Returns the team from `first` on that has most of the families already, of those with room for the rest.
    fn with_room(&self, first: usize, families: &[&Family]) -> Option<usize> {
        let added = |team: usize| {
            let members = &self.teams[team].members;
            let new: Vec<&Family> =
                families.iter().copied().filter(|family| self.position(team, family).is_none()).collect();
            let fits = self.teams[team].bond == GroupStrength::Weak
                && self.homes(&members[0]) == self.homes(families[0])
                && self.go_together(&members.iter().chain(new.iter().copied()).collect::<Vec<_>>());
            fits.then_some((new.len(), team))
        };
        (first..self.teams.len()).filter_map(added).min().map(|(_, team)| team)
    }

    /// `leader` is the PMU's `slots`. All metrics share one such group, because a core has one such register.
    pub fn place_share(&mut self, family: &Family, leader: &Family) -> Place {
        let led = self
            .teams
            .iter()
            .position(|team| team.bond == GroupStrength::Slots && are_alike(&team.members[0], leader));
        let team = led.unwrap_or_else(|| self.found(GroupStrength::Slots, leader));
        self.join(team, family)
    }

    /// Gives one metric's families their places, apart from those that have one.
    pub fn place(
        &mut self,
        families: &[Family],
        mut places: Vec<Option<Place>>,
        sharing: Sharing,
    ) -> Vec<Place> {
        let first = if sharing.merge { 0 } else { self.teams.len() };
        while let Some(next) = places.iter().position(Option::is_none) {
            let (family, homes) = (&families[next], self.homes(&families[next]));
            if !sharing.group || !family[0].shares_counters || family[0].cpus.is_some() {
                let first = if family[0].shares_counters { first } else { 0 };
                let known = (first..self.teams.len()).find_map(|team| self.position(team, family));
                places[next] = Some(known.unwrap_or_else(|| (self.found(GroupStrength::Alone, family), 0)));
                continue;
            }
            let mates: Vec<usize> = (next..families.len())
                .filter(|&index| {
                    places[index].is_none()
                        && families[index][0].cpus.is_none()
                        && self.homes(&families[index]) == homes
                })
                .collect();
            let all: Vec<&Family> = mates.iter().map(|&index| &families[index]).collect();
            // What no one group can hold is spread over those that there are.
            let together = self.go_together(&all).then(|| {
                self.with_room(first, &all).unwrap_or_else(|| self.found(GroupStrength::Weak, family))
            });
            for index in mates {
                let family = &families[index];
                let team = together.or_else(|| self.with_room(first, &[family]));
                let team = team.unwrap_or_else(|| self.found(GroupStrength::Weak, family));
                places[index] = Some(self.join(team, family));
            }
        }
        places.into_iter().flatten().collect()
    }

    /// Appends the events, and returns the number of each team's members.
    pub fn finish(mut self, set: &mut EventSet) -> Vec<Vec<usize>> {
        let mut numbers = vec![Vec::new(); self.teams.len()];
        let mut teams: Vec<_> = self.teams.drain(..).enumerate().collect();
        teams.sort_by_key(|(_, team)| team.members[0][0].tool.is_some());
        for (index, EventGroup { bond, members }) in teams {
            let tool = members[0][0].tool;
            if let Some(timed) = set.events.iter().find(|event| tool.is_some() && event.tool == tool) {
                numbers[index].push(timed.number);
                continue;
            }
            numbers[index].extend((set.numbers()..).take(members.len()));
            for instance in 0..members[0].len() {
                let (start, weak) = (set.events.len(), bond == GroupStrength::Weak);
                let events = members.iter().zip(&numbers[index]);
                set.events.extend(events.map(|(family, &number)| Event {
                    number,
                    weak,
                    ..family[instance].clone()
                }));
                set.groups.extend(
                    (members.len() > 1).then_some(Group { name: None, events: start..set.events.len() }),
                );
            }
        }
        numbers
    }
}
