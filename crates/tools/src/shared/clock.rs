//! Wall-clock times, in the local time zone.

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// `format` is as for `strftime`.
pub(crate) fn local_time(ns_since_1970: i128, format: &str) -> String {
    let time = Timestamp::from_nanosecond(ns_since_1970).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}
