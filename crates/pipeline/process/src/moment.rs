//! The order of a recording's records.

/// A `Moment` is a place in a recording's order: by time, and by stored position where times are equal or absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub time: u64,
    pub position: u64,
}

impl Moment {
    pub const FIRST: Moment = Moment { time: 0, position: 0 };
    pub const LAST: Moment = Moment { time: u64::MAX, position: u64::MAX };
}
