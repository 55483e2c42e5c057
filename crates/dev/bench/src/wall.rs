//! How much of PostgreSQL's throughput a wall-clock profile costs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use ferf_testkit::Scratch;

use crate::table::{Table, Target};

const PAIRS: usize = 21;

/// A `Server` listens only on a socket in its own directory, and is stopped when this is dropped.
struct Server {
    programs: PathBuf,
    place: Scratch,
}

impl Server {
    fn start(place: Scratch) -> Result<Server> {
        let versions = std::fs::read_dir("/usr/lib/postgresql").context("PostgreSQL is not installed")?;
        let programs = versions
            .flatten()
            .map(|entry| entry.path().join("bin"))
            .max()
            .context("PostgreSQL has no programs")?;
        let server = Server { programs, place };
        // The guest has no /dev/shm.
        let options = "-k $HOME -c listen_addresses= -c dynamic_shared_memory_type=sysv";
        for command in [
            "initdb -A trust --no-sync -D data",
            &format!("pg_ctl -D data -l log -o \"{options}\" -w start"),
            "pgbench -i -q -s 2",
        ] {
            server.place.ok(&server.line(command));
        }
        Ok(server)
    }

    /// Returns the line that runs one of its programs, which refuse to be root.
    fn line(&self, command: &str) -> String {
        let as_user = "setpriv --reuid nobody --regid nogroup --clear-groups";
        format!("{as_user} env PGHOST=$HOME PGDATABASE=postgres {}/{command}", self.programs.display())
    }

    /// Returns the transactions in a second, with `recorder` before the clients' command.
    fn throughput(&self, recorder: &str) -> Result<f64> {
        let printed = self.place.out(&format!("{recorder} {}", self.line("pgbench -S -n -c 4 -j 2 -T 2")));
        let figure =
            printed.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
        figure.context("pgbench has printed no throughput")
    }

    /// Adds a row for recording with `flags`. A shared machine's speed drifts, so it is the median of many pairs of runs.
    fn measure(&self, table: &mut Table, flags: &str, target: Target) -> Result<()> {
        let recorder = format!(
            "ferf record -q -B -o wall.data {flags} -p $(head -1 data/postmaster.pid) --descendants --"
        );
        let mut pairs = Vec::new();
        for number in 0..PAIRS {
            let mut pair = [0.0; 2];
            for side in [number % 2, 1 - number % 2] {
                pair[side] = self.throughput([&recorder, ""][side])?;
            }
            pairs.push(pair);
        }
        pairs.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
        let [recorded, alone] = pairs[PAIRS / 2];
        table.amount(&format!("transactions a second under `{flags}`"), recorded, alone, target);
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.place.run(&self.line("pg_ctl -D data -m immediate stop"));
    }
}

fn compare(place: Scratch, rows: impl IntoIterator<Item = (&'static str, Target)>) -> Result<ExitCode> {
    let (server, mut table) = (Server::start(place)?, Table::new("recorded", "alone"));
    for (flags, target) in rows {
        server.measure(&mut table, flags, target)?;
    }
    println!("{table}");
    Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

pub fn without_wakers(ferf: &Path) -> Result<ExitCode> {
    compare(
        Scratch::new(&ferf.to_string_lossy()),
        [
            ("--wall --no-wakers", Target::AtLeast(0.9)),
            ("--wall --no-wakers --all-waits", Target::None),
            ("--off-cpu --call-graph unwind", Target::None),
            // These are the kernel's part of the first row's cost.
            ("-e dummy --switch-events", Target::None),
            ("-e dummy --switch-events -e cpu-clock/freq=49/", Target::None),
        ],
    )
}

/// Wakers are traced in the whole kernel, so this runs in the guest. Its server is too slow to switch 4,000 times a second,
/// so every wait has a stack, and `-g` keeps the cost of those from hiding that of the wakers.
pub fn with_wakers(ferf: &Path) -> Result<ExitCode> {
    let guest = Scratch::new(&ferf.to_string_lossy()).guest();
    compare(guest, [("--wall -g --no-wakers", Target::None), ("--wall -g --wakers", Target::None)])
}
