//! The clocks that an attr's `clockid` can name.

/// It lists each `CLOCK_*` with its names. The first is the one that is printed.
pub const CLOCKS: &[(i32, &[&str])] = &[
    (0, &["realtime", "real"]),
    (1, &["monotonic", "mono"]),
    (4, &["monotonic_raw", "raw"]),
    (7, &["boottime", "boot"]),
    (11, &["tai"]),
];

pub fn clock_name(clockid: i32) -> Option<&'static str> {
    CLOCKS.iter().find(|(id, _)| *id == clockid).map(|(_, names)| names[0])
}
