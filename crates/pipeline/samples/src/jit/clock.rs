//! From a dump's clock to the samples'.
//!
//! Runtimes use `CLOCK_MONOTONIC`, and without `-k 1` perf's samples use the kernel's own clock. The dump's *lead* over
//! that is bounded on both sides. Its first record was written after its mmap record, which gives a ceiling, and
//! code is sampled only after it was loaded, which gives floors. Fresh code tends to run at once, so the highest
//! floor is close.

use ferf_abi::attr::field;
use ferf_abi::auxtrace::TimeConversion;
use ferf_abi::{Record, Short};
use ferf_jit::Header;
use ferf_recording::Metadata;

const MILLISECOND: i128 = 1_000_000;
const SECOND: i128 = 1000 * MILLISECOND;
/// A floor further below the ceiling is of code that did not run at once.
const REACH: i128 = 250 * MILLISECOND;

pub(super) const MONOTONIC: i32 = 1;

/// Returns the clock that samples have, unless it is the kernel's own.
pub(super) fn clockid(metadata: &Metadata) -> Option<i32> {
    metadata.events.first()?.attr.chosen_clock()
}

/// A `Conversion` is a `PERF_RECORD_TIME_CONV`, which leads from ticks of the CPU's counter to the kernel's clock.
#[derive(Clone, Copy)]
pub(super) struct Conversion {
    scale: TimeConversion,
    /// A counter of fewer than 64 bits has a recent value here, and the bits that it has.
    narrow: Option<(u64, u64)>,
}

impl Conversion {
    pub fn parse(record: &Record) -> Result<Conversion, Short> {
        let mut c = record.body();
        let scale = TimeConversion {
            shift: c.u64()?.min(63),
            factor: c.u64()?,
            zero: c.u64()?,
            ..Default::default()
        };
        let narrow = match (c.u64(), c.u64(), c.bytes(2)) {
            (Ok(recent), Ok(mask), Ok([_, 1])) => Some((recent, mask)),
            _ => None,
        };
        Ok(Conversion { scale, narrow })
    }

    fn nanoseconds(&self, ticks: u64) -> u64 {
        let ticks = self
            .narrow
            .map_or(ticks, |(recent, mask)| recent.wrapping_add(ticks.wrapping_sub(recent) & mask));
        self.scale.time(ticks)
    }
}

#[derive(Clone, Copy)]
enum Unit {
    Nanosecond,
    Tick(Conversion),
    /// There is no conversion. Both clocks count from about the boot, so one instant on both gives the rate.
    GuessedTick {
        ticks: u64,
        nanoseconds: u64,
    },
}

/// A `Lead` is what is known of the lead before any sample is seen.
#[derive(Clone, Copy, PartialEq)]
enum Lead {
    /// The clocks are the same, or the recording says how far apart they are.
    Exact(i128),
    /// Nothing relates the clocks, so all code counts as loaded from the start.
    Unknown,
    /// The header, which is written right beside the mmap, is on the records' clock.
    Near {
        header: i128,
        ceiling: i128,
    },
    Below {
        ceiling: i128,
    },
    /// The process was running already, so its mmap record has no time. Both clocks count from the boot.
    Small,
}

pub(super) struct Clock {
    unit: Unit,
    lead: Lead,
    /// It holds the two highest floors, the higher first, each with the time of its load.
    floors: [Option<(i128, u64)>; 2],
    first_sample: u64,
}

impl Clock {
    /// This is for times that are on the samples' clock already.
    pub const SAME: Clock =
        Clock { unit: Unit::Nanosecond, lead: Lead::Exact(0), floors: [None; 2], first_sample: u64::MAX };

    /// `first` is the time of the dump's first record, and `mapped` that of its mmap record, or 0.
    pub fn new(
        header: &Header,
        first: u64,
        mapped: u64,
        conversion: Option<Conversion>,
        metadata: &Metadata,
    ) -> Clock {
        let (attr, clockid) = (metadata.events.first().map(|event| &event.attr), clockid(metadata));
        let unit = match (header.in_ticks, conversion) {
            (false, _) => Unit::Nanosecond,
            (true, Some(conversion)) => Unit::Tick(conversion),
            (true, None) => Unit::GuessedTick { ticks: first.max(1), nanoseconds: mapped },
        };
        let mut clock = Clock { unit, lead: Lead::Unknown, floors: [None; 2], first_sample: u64::MAX };
        let [header, ceiling] = [header.time, first].map(|time| clock.nanoseconds(time) - i128::from(mapped));
        // A runtime may use another clock than the usual one, or be in a time namespace.
        let is_plausible = |lead: i128| (-SECOND..3600 * SECOND).contains(&(ceiling - lead));
        let plausible = mapped == 0 || is_plausible(0);
        let wall = metadata.wall_offset().map(i128::from).filter(|&lead| mapped != 0 && is_plausible(lead));
        clock.lead = match (unit, clockid) {
            _ if !metadata.is_timed() || !attr.is_some_and(|attr| attr.samples(field::TIME)) => Lead::Unknown,
            (Unit::Nanosecond, Some(MONOTONIC)) | (Unit::Tick(_), None) if plausible => Lead::Exact(0),
            (Unit::Nanosecond, _) if wall.is_some() => Lead::Exact(wall.unwrap_or(0)),
            (Unit::GuessedTick { .. }, _) if mapped == 0 => Lead::Unknown,
            _ if mapped == 0 => Lead::Small,
            // A header on another clock, or one that was left at 0, is not shortly before the first record.
            _ if (ceiling - 600 * SECOND..=ceiling).contains(&header) && header > -i128::from(mapped) / 2 => {
                Lead::Near { header, ceiling }
            }
            _ => Lead::Below { ceiling },
        };
        clock
    }

    fn nanoseconds(&self, time: u64) -> i128 {
        match self.unit {
            Unit::Nanosecond => time,
            Unit::Tick(conversion) => conversion.nanoseconds(time),
            Unit::GuessedTick { ticks, nanoseconds } => {
                u64::try_from(u128::from(time) * u128::from(nanoseconds) / u128::from(ticks))
                    .unwrap_or(u64::MAX)
            }
        }
        .into()
    }

    /// Returns whether [`Self::observe`] can improve it.
    pub fn is_estimated(&self) -> bool {
        !matches!(self.lead, Lead::Exact(_) | Lead::Unknown)
    }

    /// Takes in a sample. `loaded` is when the dump first has code at its address.
    pub fn observe(&mut self, sampled: u64, loaded: Option<u64>) {
        self.first_sample = self.first_sample.min(sampled);
        let Some(loaded) = loaded else { return };
        let floor = self.nanoseconds(loaded) - i128::from(sampled);
        let telling = match self.lead {
            // Above the ceiling, the runtime logged code that had been running.
            Lead::Near { ceiling, .. } | Lead::Below { ceiling } => {
                (ceiling - REACH..=ceiling).contains(&floor)
            }
            // Code that was loaded before sampling began was not seen to start.
            _ => floor > 0 || (floor > -REACH && i128::from(sampled - self.first_sample) > REACH),
        };
        if telling {
            let same = self.floors.iter().position(|known| known.is_some_and(|(_, time)| time == loaded));
            let slot = &mut self.floors[same.unwrap_or(1)];
            *slot = Some((floor, loaded)).max(*slot);
            self.floors.sort_unstable_by(|a, b| b.cmp(a));
        }
    }

    /// Returns a time of the dump's on the samples' clock.
    pub fn sample_time(&self, time: u64) -> u64 {
        let [floor, second] = self.floors.map(|floor| floor.map(|(floor, _)| floor));
        // The truth is about as far above the highest floor as that is above the next.
        let likely = floor.zip(second).map_or(i128::MAX, |(floor, second)| 2 * floor - second);
        let lead = match self.lead {
            Lead::Exact(lead) => lead,
            Lead::Unknown => return 0,
            Lead::Near { header, .. } => header,
            Lead::Below { ceiling } => ceiling.min(likely),
            Lead::Small => likely.min(floor.map_or(0, |floor| (floor + MILLISECOND).max(0))),
        };
        (self.nanoseconds(time) - lead.max(floor.unwrap_or(lead))).clamp(0, u64::MAX.into()) as u64
    }
}
