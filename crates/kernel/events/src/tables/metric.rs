//! A metric's entry.

use super::json::Json;
use super::perfmon;

/// When a metric's events are not to be grouped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    Always,
    Never,
    WithoutWatchdog,
    WithoutSmt,
}

#[derive(Clone, Debug, Default)]
pub struct Definition {
    pub name: String,
    /// What the kernel's tables call one of Intel's.
    pub alias: Option<String>,
    /// In the kernel's dialect.
    pub expression: String,
    /// An expression that holds if its value is a bad sign. Empty if there is none.
    pub threshold: String,
    /// Whether a name in those can be another metric's.
    pub refers: bool,
    /// The PMU of the core type that it is for.
    pub pmu: Option<String>,
    /// What to multiply it by, and its unit then.
    pub scale: Option<(f64, String)>,
    pub groups: Vec<String>,
    pub grouping: Grouping,
    pub brief: String,
    /// Empty if there is no more to say.
    pub long: String,
}

impl Definition {
    pub fn goes_by(&self, name: &str) -> bool {
        [&self.name].into_iter().chain(&self.alias).any(|own| own.eq_ignore_ascii_case(name))
    }

    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own.eq_ignore_ascii_case(group))
    }
}

/// From a text such as `6.1e-5MiB` or `100%`.
pub(crate) fn scale_and_unit(text: &str) -> Option<(f64, String)> {
    let digits =
        text.find(|sign: char| !sign.is_ascii_digit() && !".eE+-".contains(sign)).unwrap_or(text.len());
    (1..=digits.min(64))
        .rev()
        .find_map(|end| Some((text[..end].parse().ok()?, text[end..].trim().to_owned())))
}

/// The brief one, and the long one if it says more.
pub(crate) fn descriptions(entry: &Json) -> (String, String) {
    let mut texts =
        ["BriefDescription", "PublicDescription", "Description"].map(|key| entry.text(key)).into_iter();
    let brief = texts.find(|text| !text.is_empty()).unwrap_or_default();
    (brief.to_owned(), texts.find(|text| !brief.contains(text)).unwrap_or_default().to_owned())
}

/// `None` unless the entry is a metric's.
pub(crate) fn definition(entry: &Json, pmu: Option<String>) -> Option<Definition> {
    let (name, expression) = (entry.text("MetricName"), entry.text("MetricExpr"));
    // Some older events have a ratio with a title for a name.
    if name.is_empty() || name.contains(' ') || (expression.is_empty() && entry.text("Formula").is_empty()) {
        return None;
    }
    let ((brief, long), groups) = (descriptions(entry), entry.text("MetricGroup").split(';').map(str::trim));
    let definition = Definition {
        name: name.to_owned(),
        alias: None,
        expression: expression.to_owned(),
        threshold: if expression.is_empty() { "" } else { entry.text("MetricThreshold") }.to_owned(),
        refers: true,
        scale: scale_and_unit(entry.text("ScaleUnit")),
        groups: groups.filter(|group| !group.is_empty()).map(str::to_owned).collect(),
        grouping: match entry.text("MetricConstraint") {
            "NO_GROUP_EVENTS" => Grouping::Never,
            "NO_NMI_WATCHDOG" | "NO_GROUP_EVENTS_NMI" => Grouping::WithoutWatchdog,
            "NO_GROUP_EVENTS_SMT" => Grouping::WithoutSmt,
            _ => Grouping::Always,
        },
        pmu,
        brief,
        long,
    };
    Some(if expression.is_empty() { perfmon::translate(entry, definition) } else { definition })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_ends_where_its_unit_starts() {
        for (text, scale, unit) in
            [("100%", 100.0, "%"), ("6.1E-5MB/sec", 6.1e-5, "MB/sec"), ("1events", 1.0, "events")]
        {
            assert_eq!(scale_and_unit(text), Some((scale, unit.to_owned())));
        }
        assert_eq!(scale_and_unit("é"), None);
    }
}
