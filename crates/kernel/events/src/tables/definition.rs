//! A metric, in one form for both layouts of the tables.

/// A `Grouping` says when a metric's events are not to be grouped.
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
    /// It is what the kernel's tables call one of Intel's.
    pub alias: Option<String>,
    /// It is in the kernel's dialect.
    pub expression: String,
    /// It is an expression that holds if its value is a bad sign. It is empty if there is none.
    pub threshold: String,
    /// It is true if a name in those can be another metric's.
    pub refers: bool,
    /// It is the PMU of the core type that it is for.
    pub pmu: Option<String>,
    /// It holds what to multiply it by, and its unit then.
    pub scale: Option<(f64, String)>,
    pub groups: Vec<String>,
    pub grouping: Grouping,
    pub brief: String,
    /// It is empty if there is no more to say.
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
