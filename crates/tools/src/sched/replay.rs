//! `ferf sched replay`.

use std::process::ExitCode;
use std::time::Duration;

use super::analysis::plan::Planner;
use super::analysis::player::{Calibration, NoThread, Player, Timing};
use super::text::replay;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Result, failure};
use crate::shared::flags::prelude::*;
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, values};

flags! {
    struct Flags {
        reading: reading::Flags = super::reading_flags(),
        repeat: Option<u64> = value("-r, --repeat <n>", "how often, or -1 for ever (default: 10)", |text| {
            if text == "-1" { Ok(u64::MAX) } else { values::integer(text) }
        }),
    }
}

pub const COMMAND: Command = Command {
    name: "sched replay",
    summary: "Run, sleep and wake as the recorded tasks did, and time that",
    action: &Run(run),
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let repeats = flags.repeat;
    let Some(mut trace) = super::open(cx, &flags.reading, Naming::Nothing)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let mut follower = super::follow(&mut trace, Planner::default())?;
    super::warn(cx, &trace, &follower);
    let parts = follower.analysis.watcher.parts(&follower.tasks);
    drop((trace, follower));
    let mut text = Vec::new();
    replay::plan(&mut text, &Calibration::measure(), &parts);
    cx.print(text)?;
    let player = Player::new(parts).map_err(|NoThread { started, needed, cause }| {
        failure!("only {started} of the {needed} threads could start").because(cause).fix(
            "raise `ulimit -u` or `ulimit -v`, the cgroup's pids.max, kernel.threads-max or kernel.pid_max",
        )
    })?;
    let mut sum = Timing { wall: Duration::ZERO, cpu: Duration::ZERO };
    for number in 1..=repeats.unwrap_or(10) {
        let took = player.play();
        sum = Timing { wall: sum.wall + took.wall, cpu: sum.cpu + took.cpu };
        cx.print(replay::run(number, took, sum))?;
    }
    Ok(ExitCode::SUCCESS)
}
