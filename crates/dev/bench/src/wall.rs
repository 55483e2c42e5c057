//! How much of PostgreSQL's throughput a wall-clock profile costs.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use crate::Bench;
use crate::table::{Table, Target};

const PAIRS: usize = 21;

/// A `Server` listens only on a socket in its own directory, and is stopped when this is dropped.
struct Server {
    programs: PathBuf,
    directory: tempfile::TempDir,
}

impl Server {
    fn start() -> Result<Server> {
        let versions = std::fs::read_dir("/usr/lib/postgresql").context("PostgreSQL is not installed")?;
        let programs = versions
            .flatten()
            .map(|entry| entry.path().join("bin"))
            .max()
            .context("PostgreSQL has no programs")?;
        let server = Server { programs, directory: tempfile::tempdir()? };
        std::fs::set_permissions(server.directory.path(), PermissionsExt::from_mode(0o777))?;
        let options = format!("-k {} -c listen_addresses=", server.directory.path().display());
        server.run("initdb", &["-A", "trust", "-D", "data"])?;
        server.run("pg_ctl", &["-D", "data", "-l", "log", "-o", &options, "-w", "start"])?;
        server.run("pgbench", &["-i", "-q", "-s", "2"])?;
        Ok(server)
    }

    /// Returns the words that run one of its programs, which refuse to be root.
    fn words(&self, program: &str, arguments: &[&str]) -> Vec<String> {
        let as_user = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"];
        let program = self.programs.join(program).display().to_string();
        as_user.into_iter().chain([&*program]).chain(arguments.iter().copied()).map(str::to_owned).collect()
    }

    fn output(&self, words: &[String]) -> Result<String> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.directory);
        let output = command.env("PGHOST", self.directory.path()).env("PGDATABASE", "postgres").output()?;
        ensure!(
            output.status.success(),
            "{command:?} has failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?)
    }

    fn run(&self, program: &str, arguments: &[&str]) -> Result<String> {
        self.output(&self.words(program, arguments))
    }

    /// Returns the transactions in a second, with `recorder` before the clients' command.
    fn throughput(&self, recorder: &[String]) -> Result<f64> {
        let clients = self.words("pgbench", &["-S", "-n", "-c", "4", "-j", "2", "-T", "2"]);
        let printed = self.output(&[recorder, &clients].concat())?;
        let figure =
            printed.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
        figure.context("pgbench has printed no throughput")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.run("pg_ctl", &["-D", "data", "-m", "immediate", "stop"]);
    }
}

impl Bench {
    pub(crate) fn wall(&self) -> Result<ExitCode> {
        let server = Server::start()?;
        let pids = std::fs::read_to_string(server.directory.path().join("data/postmaster.pid"))?;
        let parent = pids.lines().next().context("the server has no id")?;
        let mut table = Table::new("recorded", "alone");
        for (flags, target) in [
            ("--wall --no-wakers", Target::AtLeast(0.9)),
            ("--wall --no-wakers --all-waits", Target::None),
            ("--off-cpu --call-graph unwind", Target::None),
        ] {
            let line = format!("record -q -B -o wall.data {flags} -p {parent} --descendants --");
            let recorder =
                [self.ferf.display().to_string()].into_iter().chain(line.split(' ').map(str::to_owned));
            let sides = [recorder.collect(), Vec::new()];
            // A shared machine's speed drifts, so this takes the median of many pairs of runs.
            let mut pairs = Vec::new();
            for number in 0..PAIRS {
                let mut pair = [0.0; 2];
                for side in [number % 2, 1 - number % 2] {
                    pair[side] = server.throughput(&sides[side])?;
                }
                pairs.push(pair);
            }
            pairs.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
            let [recorded, alone] = pairs[PAIRS / 2];
            table.amount(&format!("transactions a second under `{flags}`"), recorded, alone, target);
        }
        println!("{table}");
        Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
