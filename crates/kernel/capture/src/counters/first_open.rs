//! A group's first place decides which of its events exist, and how they are opened.

use ferf_abi::attr::{flag, read};
use ferf_events::Event;
use rustix::io::Errno;

use super::open::{Opener, Place};
use crate::Error;
use crate::syscall::EventFd;
use crate::target::subject;

enum Outcome {
    Opened,
    /// These groups are to be tried in its stead.
    Replaced(Vec<Vec<usize>>),
    /// The thread has exited or cannot be watched.
    PassedOver(Error),
}

const UNSUPPORTED: [Errno; 7] =
    [Errno::INVAL, Errno::NOENT, Errno::NXIO, Errno::NODEV, Errno::OPNOTSUPP, Errno::NOSPC, Errno::TOOBIG];

impl Opener<'_> {
    /// Leaves in `groups` those that opened, and returns the places that each has yet to be opened in.
    pub(super) fn open_each_once(&mut self, groups: &mut Vec<Vec<usize>>) -> Result<Vec<Vec<Place>>, Error> {
        let mut remaining = Vec::new();
        groups.retain(|group| !group.is_empty());
        while let Some(group) = groups.get(remaining.len()).cloned() {
            let (mut places, mut failure) = (self.places_of(&group).into_iter(), self.target.tasks.gone());
            loop {
                let Some(place) = places.next() else { return Err(failure) };
                match self.open_first(&group, place)? {
                    Outcome::PassedOver(error) => failure = error,
                    Outcome::Opened => break remaining.push(places.collect()),
                    Outcome::Replaced(others) => {
                        let (at, others) =
                            (remaining.len(), others.into_iter().filter(|group| !group.is_empty()));
                        break drop(groups.splice(at..=at, others));
                    }
                }
            }
        }
        Ok(remaining)
    }

    fn attempt(
        &mut self,
        event: &mut Event,
        leader: Option<&EventFd>,
        together: bool,
        Place { thread, cpu }: Place,
    ) -> Result<EventFd, Errno> {
        self.prepare(&mut event.attr, leader.is_none(), thread);
        event.attr.read_format |= if together { read::ID | read::GROUP } else { 0 };
        event.max_precise = false;
        let subject = subject(&self.cgroups, event, thread);
        self.fallbacks.open(event, |attr| EventFd::open(attr, subject, cpu, leader))
    }

    fn open_first(&mut self, group: &[usize], place: Place) -> Result<Outcome, Error> {
        let (mut fds, mut events, together) = (Vec::new(), Vec::new(), self.together && group.len() > 1);
        for &index in group {
            let mut event = self.counters.set.events[index].clone();
            let errno = match self.attempt(&mut event, fds.first(), together, place) {
                Ok(fd) => {
                    fds.push(fd);
                    events.push(event);
                    continue;
                }
                Err(errno) => errno,
            };
            let exists = errno == Errno::INVAL
                && group.len() > 1
                && self.attempt(&mut event.clone(), None, false, place).is_ok();
            return match exists {
                // Before Linux 4.13, an inherited group cannot be read at once.
                true if fds.is_empty() && together => {
                    self.together = false;
                    Ok(Outcome::Replaced(vec![group.to_vec()]))
                }
                true if event.weak && !event.is_topdown => {
                    // Top-down shares exist only behind `slots`.
                    let (kept, rest): (Vec<_>, Vec<_>) =
                        group.iter().partition(|&&index| self.counters.set.events[index].is_topdown);
                    self.counters.set.dissolve(index);
                    Ok(Outcome::Replaced(
                        [kept].into_iter().chain(rest.into_iter().map(|index| vec![index])).collect(),
                    ))
                }
                _ => self.leave_out(group, self.refusal(index, &event, errno, place.thread, exists), event),
            };
        }
        group.iter().zip(events).for_each(|(&index, event)| self.counters.set.events[index] = event);
        self.add(group, place, fds).map(|()| Outcome::Opened)
    }

    fn leave_out(&mut self, group: &[usize], error: Error, tried: Event) -> Result<Outcome, Error> {
        match error {
            Error::Refused { index, errno, cause, .. } if UNSUPPORTED.contains(&errno) => {
                let rest: Vec<usize> = group.iter().copied().filter(|&other| other != index).collect();
                if let Some(&heir) = rest.first() {
                    self.counters.set.events[heir].attr.flags |=
                        tried.attr.flags & (flag::PINNED | flag::EXCLUSIVE);
                }
                (self.counters.set.events[index], self.counters.refusals[index]) = (tried, Some(*cause));
                Ok(Outcome::Replaced(vec![rest]))
            }
            error => self.target.tasks.pass_over(error).map(Outcome::PassedOver),
        }
    }
}
