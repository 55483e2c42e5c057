//! A metric's entry.

use super::json::Json;
use super::{Definition, Grouping, perfmon};

/// Reads a text such as `6.1e-5MiB` or `100%`.
pub(crate) fn scale_and_unit(text: &str) -> Option<(f64, String)> {
    let digits =
        text.find(|sign: char| !sign.is_ascii_digit() && !".eE+-".contains(sign)).unwrap_or(text.len());
    (1..=digits.min(64))
        .rev()
        .find_map(|end| Some((text[..end].parse().ok()?, text[end..].trim().to_owned())))
}

/// Returns the brief description, and the long one if it says more.
pub(crate) fn descriptions(entry: &Json) -> (String, String) {
    let mut texts =
        ["BriefDescription", "PublicDescription", "Description"].map(|key| entry.text(key)).into_iter();
    let brief = texts.find(|text| !text.is_empty()).unwrap_or_default();
    (brief.to_owned(), texts.find(|text| !brief.contains(text)).unwrap_or_default().to_owned())
}

/// Returns `None` unless the entry is a metric's.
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
