//! Settling for less when the kernel refuses an event. The decisions need no kernel: the opener is a value.

use ferf_abi::Attr;
use ferf_abi::attr::{branch, field, flag, pmu, read, software};
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_events::Event;
use ferf_machine::{Machine, Refusal};
use rustix::io::Errno;

/// A `Fallback` is something that was given up, and that the user should hear of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// It has the kernel's answer to `cycles`.
    CpuClock(Errno),
    UserSpace,
    Dropped(Vec<&'static str>),
    /// The PMU counts only if virtual machines are left out.
    HostOnly,
    /// An event that reads counters into its samples is not inherited.
    NotInherited,
}

impl Fallback {
    /// Returns the diagnosis behind it, where the facts have more to say.
    pub fn cause(&self, machine: &Machine) -> Option<Diagnostic> {
        let Fallback::CpuClock(errno) = *self else { return None };
        let (facts, attr) = (machine.facts(), &Attr { sample_period: 1, ..Attr::new(pmu::HARDWARE, 0) });
        let refusal =
            Refusal { errno, attr, cpu_wide: false, in_cgroup: false, foreign: false, member: false };
        Some(if facts.core_pmu().is_none() { facts.explain_no_pmu() } else { facts.explain(&refusal) })
    }
}

impl From<&Fallback> for Diagnostic {
    fn from(fallback: &Fallback) -> Diagnostic {
        match fallback {
            Fallback::CpuClock(_) => "this machine cannot sample `cycles`, so `cpu-clock` is used".into(),
            Fallback::UserSpace => diagnostic!(
                "sampling user space only: the kernel needs root, CAP_PERFMON or `sysctl kernel.perf_event_paranoid=1`"
            ),
            Fallback::Dropped(fields) => {
                diagnostic!("this kernel is too old for {}: recording without", fields.join(", "))
            }
            Fallback::HostOnly => "this PMU cannot count in virtual machines, so they are left out".into(),
            Fallback::NotInherited => Diagnostic::new(
                "before Linux 6.12, an event with `:S` misses the threads and processes that start later",
                "record with -a, or leave `:S` out",
            ),
        }
    }
}

ferf_diagnostic::error_type!(Fallback);

/// These are the fields that a recording can do without, from the newest to the oldest: a kernel that lacks one lacks
/// those before it too. Each has its flags and its bits of `read_format`.
const OPTIONAL: &[(&str, u64, u64)] = &[
    ("deferred call chains (Linux 6.19)", flag::DEFER_CALLCHAIN | flag::DEFER_OUTPUT, 0),
    ("lost-sample counts (Linux 6.0)", 0, read::LOST),
    ("build ids in mmap records (5.12)", flag::BUILD_ID, 0),
    ("BPF symbols (5.1)", flag::KSYMBOL | flag::BPF_EVENT, 0),
    ("mmap2 records (3.16)", flag::MMAP2 | flag::COMM_EXEC, 0),
];

#[derive(Default)]
pub(crate) struct Fallbacks {
    /// It says how many of [`OPTIONAL`] this kernel lacks.
    lacking: usize,
    /// A profile can do with another event, and a count cannot.
    counting: bool,
    pub fallbacks: Vec<Fallback>,
}

fn without_newest(attr: &Attr, count: usize) -> Attr {
    let (flags, format) =
        OPTIONAL[..count].iter().fold((0, 0), |all, field| (all.0 | field.1, all.1 | field.2));
    Attr { flags: attr.flags & !flags, read_format: attr.read_format & !format, ..attr.clone() }
}

impl Fallbacks {
    pub fn counting() -> Fallbacks {
        Fallbacks { counting: true, ..Fallbacks::default() }
    }

    /// Opens `event` or the nearest thing to it, and leaves in `event` what was opened, or else the last
    /// thing that was tried.
    pub fn open<T>(
        &mut self,
        event: &mut Event,
        mut open: impl FnMut(&Attr) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let mut fallbacks = Vec::new();
        loop {
            let errno = match self.open_as_it_is(event, &mut open, &mut fallbacks) {
                Ok(opened) => {
                    fallbacks.retain(|fallback| !self.fallbacks.contains(fallback));
                    self.fallbacks.append(&mut fallbacks);
                    return Ok(opened);
                }
                Err(errno) => errno,
            };
            let (cycles, attr) = (event.generic() == Some((pmu::HARDWARE, 0)), &mut event.attr);
            let no_pmu = matches!(errno, Errno::NOENT | Errno::NODEV | Errno::NXIO)
                || (errno == Errno::OPNOTSUPP && attr.precise_ip() == 0);
            if let (Errno::NOENT, Some(native), pmu::HARDWARE) = (errno, event.twin, attr.pmu) {
                event.twin = Some((attr.pmu, attr.config));
                (attr.pmu, attr.config) = native;
            } else if no_pmu && cycles && !self.counting && !attr.samples(field::BRANCH_STACK) {
                (attr.pmu, attr.config, event.max_precise) = (pmu::SOFTWARE, software::CPU_CLOCK, false);
                let modifiers = event.name.find(':').filter(|_| event.family.is_none());
                event.name.replace_range(..modifiers.unwrap_or(event.name.len()), "cpu-clock");
                (event.modified, event.family, event.twin) = (modifiers.is_some(), None, None);
                fallbacks.push(Fallback::CpuClock(errno));
            } else if errno == Errno::ACCESS
                && !attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER | flag::EXCLUDE_HV)
            {
                attr.set(flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV, true);
                event.rename_as_user();
                fallbacks.push(Fallback::UserSpace);
            } else if errno == Errno::ACCESS
                && attr.has(flag::EXCLUDE_KERNEL)
                && attr.samples(field::CALLCHAIN)
                && !attr.has(flag::EXCLUDE_CALLCHAIN_KERNEL)
            {
                // A sample that skids into the kernel would show its addresses, so newer kernels want this said too.
                attr.set(flag::EXCLUDE_CALLCHAIN_KERNEL, true);
            } else if errno == Errno::INVAL
                && attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER | flag::EXCLUDE_HV)
                && event.software_filter & !attr.config2 != 0
            {
                attr.config2 |= event.software_filter;
            } else if errno == Errno::INVAL && attr.samples(field::WEIGHT_STRUCT) {
                // Before Linux 5.12 a sample has one latency.
                attr.sample_type ^= field::WEIGHT_STRUCT | field::WEIGHT;
            } else if errno == Errno::INVAL && attr.branch_sample_type & branch::HW_INDEX != 0 {
                // Before Linux 5.7. Only stitching needs it, and that says so.
                attr.branch_sample_type ^= branch::HW_INDEX;
            } else if errno == Errno::INVAL && attr.samples(field::READ) && attr.has(flag::INHERIT) {
                attr.set(flag::INHERIT | flag::INHERIT_STAT, false);
                fallbacks.push(Fallback::NotInherited);
            } else {
                return Err(errno);
            }
        }
    }

    /// Tries the variants that still sample the same thing.
    fn open_as_it_is<T>(
        &mut self,
        event: &mut Event,
        open: &mut impl FnMut(&Attr) -> Result<T, Errno>,
        fallbacks: &mut Vec<Fallback>,
    ) -> Result<T, Errno> {
        let mut first_error = None;
        for lacking in self.lacking..=OPTIONAL.len() {
            let levels =
                event.attr.precise_ip()..=if event.max_precise { 3 } else { event.attr.precise_ip() };
            // Apple's PMU cannot count in guests, and Intel's precise events could not on some CPUs.
            let may_exclude = !event.attr.has(flag::EXCLUDE_GUEST | flag::EXCLUDE_HOST);
            for level in levels.rev() {
                for host_only in [false, true].into_iter().take(1 + usize::from(may_exclude)) {
                    let mut attr = without_newest(&event.attr, lacking);
                    attr.flags |= if host_only { flag::EXCLUDE_GUEST } else { 0 };
                    attr.set_precise_ip(level);
                    let errno = match open(&attr) {
                        Ok(opened) => {
                            fallbacks.extend(host_only.then_some(Fallback::HostOnly));
                            let was_set = |field: &&(_, u64, u64)| {
                                event.attr.has(field.1) || event.attr.read_format & field.2 != 0
                            };
                            let dropped: Vec<_> = OPTIONAL[self.lacking..lacking]
                                .iter()
                                .filter(was_set)
                                .map(|field| field.0)
                                .collect();
                            fallbacks.extend((!dropped.is_empty()).then_some(Fallback::Dropped(dropped)));
                            (event.attr, self.lacking) = (attr, lacking);
                            return Ok(opened);
                        }
                        Err(errno) => errno,
                    };
                    // The kernel checks that it knows each field before it looks at anything else.
                    let is_about_fields = matches!(errno, Errno::INVAL | Errno::TOOBIG | Errno::OPNOTSUPP);
                    match (level == event.attr.precise_ip(), is_about_fields) {
                        (true, false) => return Err(errno),
                        (true, true) => {
                            first_error =
                                first_error.filter(|&first| first == Errno::OPNOTSUPP).or(Some(errno))
                        }
                        (false, false) => break,
                        (false, true) => {}
                    }
                    if errno != Errno::OPNOTSUPP {
                        break;
                    }
                }
            }
        }
        Err(first_error.unwrap_or(Errno::INVAL))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycles() -> Event {
        let attr = Attr {
            flags: flag::BUILD_ID | flag::MMAP2 | flag::KSYMBOL,
            read_format: read::ID | read::LOST,
            ..Attr::new(pmu::HARDWARE, 0)
        };
        Event { name: "cycles".into(), attr, max_precise: true, ..Event::default() }
    }

    #[test]
    fn an_unprivileged_user_on_an_old_virtual_machine_gets_all_three_fallbacks() {
        let (mut event, mut fallbacks) = (cycles(), Fallbacks::default());
        let linux_5_4 = |attr: &Attr| match () {
            _ if attr.has(flag::BUILD_ID) || attr.read_format & read::LOST != 0 => Err(Errno::INVAL),
            _ if !attr.has(flag::EXCLUDE_KERNEL) => Err(Errno::ACCESS),
            _ if attr.pmu == pmu::HARDWARE => Err(Errno::NOENT),
            _ => Ok(()),
        };
        assert_eq!(fallbacks.open(&mut event, linux_5_4), Ok(()));
        assert_eq!(event.name, "cpu-clock:u");
        assert!(event.attr.has(flag::MMAP2) && event.attr.has(flag::KSYMBOL));
        let dropped = Fallback::Dropped(vec![OPTIONAL[1].0, OPTIONAL[2].0]);
        assert_eq!(fallbacks.fallbacks, [Fallback::UserSpace, Fallback::CpuClock(Errno::NOENT), dropped]);
    }

    #[test]
    fn a_user_gets_call_chains_from_a_kernel_that_guards_its_own_frames() {
        let (mut event, mut fallbacks) = (cycles(), Fallbacks::default());
        event.attr.sample_type = field::CALLCHAIN;
        let guarded = |attr: &Attr| {
            let allowed = attr.has(flag::EXCLUDE_KERNEL) && attr.has(flag::EXCLUDE_CALLCHAIN_KERNEL);
            if allowed { Ok(()) } else { Err(Errno::ACCESS) }
        };
        assert_eq!(fallbacks.open(&mut event, guarded), Ok(()));
        assert_eq!((event.name.as_str(), fallbacks.fallbacks), ("cycles:u", vec![Fallback::UserSpace]));
    }

    #[test]
    fn the_highest_precision_that_opens_is_taken_without_a_word() {
        let (mut event, mut fallbacks) = (cycles(), Fallbacks::default());
        assert_eq!(
            fallbacks.open(&mut event, |attr| if attr.precise_ip() > 2 {
                Err(Errno::OPNOTSUPP)
            } else {
                Ok(())
            }),
            Ok(())
        );
        assert_eq!((event.attr.precise_ip(), fallbacks.fallbacks), (2, vec![]));
    }

    #[test]
    fn ibs_is_taken_unless_the_kernel_is_left_out() {
        let amd = |attr: &Attr| match attr.precise_ip() {
            3 => Err(Errno::OPNOTSUPP),
            1.. if attr.has(flag::EXCLUDE_GUEST | flag::EXCLUDE_KERNEL) => Err(Errno::INVAL),
            _ => Ok(()),
        };
        for (excluded, level) in [(0, 2), (flag::EXCLUDE_KERNEL, 0)] {
            let (mut event, mut fallbacks) = (cycles(), Fallbacks::default());
            event.attr.flags |= excluded;
            assert_eq!(fallbacks.open(&mut event, amd), Ok(()));
            assert_eq!((event.attr.precise_ip(), fallbacks.fallbacks), (level, vec![]));
        }
    }

    #[test]
    fn a_pmu_that_cannot_count_in_guests_counts_the_host() {
        let apple = |attr: &Attr| if attr.has(flag::EXCLUDE_GUEST) { Ok(()) } else { Err(Errno::OPNOTSUPP) };
        let (mut event, mut fallbacks) = (cycles(), Fallbacks::default());
        assert_eq!(fallbacks.open(&mut event, apple), Ok(()));
        assert_eq!((event.attr.pmu, fallbacks.fallbacks), (pmu::HARDWARE, vec![Fallback::HostOnly]));
    }

    #[test]
    fn linux_5_4_gets_one_latency_and_call_stacks_without_their_index() {
        let (mut event, mut fallbacks) = (cycles(), Fallbacks::default());
        event.attr.sample_type = field::WEIGHT_STRUCT | field::BRANCH_STACK;
        event.attr.branch_sample_type = branch::CALL_STACK | branch::HW_INDEX;
        let old = |attr: &Attr| {
            let unknown =
                attr.samples(field::WEIGHT_STRUCT) || attr.branch_sample_type & branch::HW_INDEX != 0;
            if unknown { Err(Errno::INVAL) } else { Ok(()) }
        };
        assert_eq!(fallbacks.open(&mut event, old), Ok(()));
        assert_eq!(event.attr.sample_type, field::WEIGHT | field::BRANCH_STACK);
        assert_eq!(event.attr.branch_sample_type, branch::CALL_STACK);
    }

    #[test]
    fn an_event_that_is_invalid_anyway_blames_no_field() {
        let (mut event, mut fallbacks) = (cycles(), Fallbacks::default());
        assert_eq!(fallbacks.open(&mut event, |_| Err::<(), _>(Errno::INVAL)), Err(Errno::INVAL));
        assert_eq!((event, fallbacks.fallbacks), (cycles(), vec![]));
    }
}
