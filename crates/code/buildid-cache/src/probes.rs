//! The probes that are kept for a build, in perf's file `probes`.

use std::{fs, io};

use ferf_abi::BuildId;

use crate::Cache;
use crate::atomic::replace;
use crate::ledger::Ledger;

const FILE: &str = "probes";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CachedProbe {
    /// It is true for one of the program's own markers, which perf puts here when it stores the program.
    pub is_marker: bool,
    /// It is the probe as a user types it.
    pub text: String,
    /// It holds a line of the kernel's table for each point.
    pub definitions: Vec<String>,
}

fn parse(text: &str) -> Vec<CachedProbe> {
    let mut probes = Vec::<CachedProbe>::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        match (line.strip_prefix(['#', '%']), probes.last_mut()) {
            (Some(text), _) => probes.push(CachedProbe {
                is_marker: line.starts_with('%'),
                text: text.to_owned(),
                definitions: Vec::new(),
            }),
            (None, Some(probe)) => probe.definitions.push(line.to_owned()),
            (None, None) => {}
        }
    }
    probes
}

impl Cache {
    pub fn probes(&self, id: BuildId) -> io::Result<Vec<CachedProbe>> {
        let path = self.entry(id, FILE);
        // Opening a FIFO would wait for ever.
        if path.is_file() { Ok(parse(&String::from_utf8_lossy(&fs::read(path)?))) } else { Ok(Vec::new()) }
    }

    /// Changes the probes of a build that has an entry, while no other ferf does.
    pub fn edit_probes(&self, id: BuildId, edit: impl FnOnce(&mut Vec<CachedProbe>)) -> io::Result<()> {
        let (_lock, mut probes, mut text) = (Ledger::open(self)?, self.probes(id)?, String::new());
        edit(&mut probes);
        for probe in &probes {
            text += &format!("{}{}\n", if probe.is_marker { '%' } else { '#' }, probe.text);
            text.extend(probe.definitions.iter().flat_map(|line| [line, "\n"]));
        }
        replace(&self.entry(id, FILE), |partial| fs::write(partial, text))
    }
}
