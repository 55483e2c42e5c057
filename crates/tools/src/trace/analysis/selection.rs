//! Which syscalls to trace.

/// Syscalls are selected by name, so that the selection holds for a machine's 32-bit programs too.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// It is `None` for all.
    pub only: Option<Vec<&'static str>>,
    pub except: Vec<&'static str>,
}

impl Selection {
    /// `None` stands for the numbers without a name.
    pub fn has(&self, name: Option<&str>) -> bool {
        let listed = |names: &Vec<&str>| name.is_some_and(|name| names.contains(&name));
        self.only.as_ref().is_none_or(listed) && !listed(&self.except)
    }
}
