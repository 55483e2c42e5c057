//! The histogram of `ftrace latency`, in perf's layout.

use crate::shared::text::put;

/// Unless the user sets the last bucket, this many lie between it and the first.
const USUAL_STEPS: u64 = 20;
const BAR_WIDTH: usize = 46;

#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds,
    Microseconds,
}

impl Unit {
    fn nanoseconds(self) -> u64 {
        match self {
            Unit::Nanoseconds => 1,
            Unit::Microseconds => 1000,
        }
    }

    /// Returns its symbol, followed by those of the next larger units.
    fn symbols(self) -> [&'static str; 3] {
        match self {
            Unit::Nanoseconds => ["ns", "us", "ms"],
            Unit::Microseconds => ["us", "ms", "s"],
        }
    }
}

#[derive(Clone, Copy)]
pub enum Scale {
    Doubling,
    /// The first bucket ends at `start`, and `steps` of this width lie between it and the last.
    Even {
        start: u64,
        width: u64,
        steps: Option<u64>,
    },
}

pub struct Histogram {
    unit: Unit,
    scale: Scale,
    buckets: Vec<u64>,
    count: u64,
    /// These three are in nanoseconds, so that calls shorter than the unit still add up.
    total: u64,
    min: u64,
    max: u64,
}

impl Histogram {
    pub fn new(unit: Unit, scale: Scale) -> Histogram {
        let steps = if let Scale::Even { steps: Some(steps), .. } = scale { steps } else { USUAL_STEPS };
        Histogram {
            unit,
            scale,
            buckets: vec![0; steps as usize + 2],
            count: 0,
            total: 0,
            min: u64::MAX,
            max: 0,
        }
    }

    pub fn add(&mut self, nanoseconds: u64) {
        let (time, last) = (nanoseconds / self.unit.nanoseconds(), self.buckets.len() as u64 - 1);
        let index = match self.scale {
            Scale::Doubling => time.checked_ilog2().map(u64::from),
            Scale::Even { start, width, .. } => time.checked_sub(start).map(|rest| rest / width),
        };
        self.buckets[index.map_or(0, |index| index + 1).min(last) as usize] += 1;
        (self.count, self.total) = (self.count + 1, self.total.saturating_add(nanoseconds));
        (self.min, self.max) = (self.min.min(nanoseconds), self.max.max(nanoseconds));
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn label(&self, index: usize) -> String {
        let ([unit, larger, _], is_last) = (self.unit.symbols(), index == self.buckets.len() - 1);
        match (self.scale, (index as u64).checked_sub(1)) {
            (Scale::Doubling, None) => format!("   0 -    1 {unit}"),
            (Scale::Doubling, Some(power)) => {
                let (start, unit) = (1 << (power % 10), self.unit.symbols()[power as usize / 10]);
                if is_last {
                    format!("{start:4} - ...  {unit:2}")
                } else {
                    format!("{start:4} - {:4} {unit}", 2 * start)
                }
            }
            (Scale::Even { start, .. }, None) => format!("   0 - {start:4} {unit}"),
            (Scale::Even { start, width, .. }, Some(step)) => {
                let (start, thousands) = (start + step * width, |time: u64| time as f64 / 1000.0);
                match (start < 1000, is_last) {
                    (true, false) => format!("{start:4} - {:4} {unit}", start + width),
                    (true, true) => format!("{start:4} -  ... {unit}"),
                    (false, false) => {
                        format!("{:.2} - {:.2} {larger}", thousands(start), thousands(start + width))
                    }
                    (false, true) => format!("{:.2} - ...  {larger}", thousands(start)),
                }
            }
        }
    }

    pub fn text(&self, hide_empty: bool) -> Vec<u8> {
        if self.is_empty() {
            return b"No data found\n".to_vec();
        }
        let mut out = Vec::new();
        put!(&mut out, "#   DURATION     |      COUNT | {:BAR_WIDTH$} |\n", "GRAPH");
        for (index, &count) in self.buckets.iter().enumerate().filter(|&(_, &count)| count > 0 || !hide_empty)
        {
            let bar = "#".repeat((count * BAR_WIDTH as u64 / self.count) as usize);
            put!(&mut out, "  {} | {count:10} | {bar:BAR_WIDTH$} |\n", self.label(index));
        }
        let unit = self.unit.nanoseconds();
        let mean = (self.total as f64 / self.count as f64 / unit as f64).round() as u64;
        put!(&mut out, "\n# statistics  (in {}ec)\n", self.unit.symbols()[0]);
        for (name, value) in [
            ("total time", self.total / unit),
            ("avg time", mean),
            ("max time", self.max / unit),
            ("min time", self.min / unit),
            ("count", self.count),
        ] {
            put!(&mut out, "{name:>12}: {value:20}\n");
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the rows that are not empty, without their bars, and the rest of the text.
    fn rows(unit: Unit, scale: Scale, nanoseconds: &[u64]) -> Vec<String> {
        let mut histogram = Histogram::new(unit, scale);
        nanoseconds.iter().for_each(|&time| histogram.add(time));
        let text = String::from_utf8(histogram.text(true)).unwrap();
        text.lines().skip(1).map(|line| line.split(" | #").next().unwrap().to_owned()).collect()
    }

    #[test]
    fn a_time_is_in_the_bucket_whose_label_holds_it() {
        let doubling = rows(Unit::Microseconds, Scale::Doubling, &[999, 1000, 3_387_000, 9_000_000_000]);
        let labels = ["     0 -    1 us", "     1 -    2 us", "     2 -    4 ms", "     1 - ...  s "];
        assert_eq!(doubling[..4], labels.map(|label| format!("{label} |          1")));
        let even = rows(
            Unit::Nanoseconds,
            Scale::Even { start: 800, width: 400, steps: Some(3) },
            &[799, 800, 1200, 2000],
        );
        let labels = ["     0 -  800 ns", "   800 - 1200 ns", "  1.20 - 1.60 us", "  2.00 - ...  us"];
        assert_eq!(even[..4], labels.map(|label| format!("{label} |          1")));
    }

    #[test]
    fn calls_shorter_than_the_unit_add_up() {
        assert_eq!(
            rows(Unit::Microseconds, Scale::Doubling, &[900; 100])[3],
            "  total time:                   90"
        );
    }
}
