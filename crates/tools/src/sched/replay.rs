//! `ferf sched replay`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::analysis::plan::Planner;
use super::analysis::player::{Calibration, NoThread, Player, Took};
use super::text::replay;
use crate::flags::{Arguments, Command, Operands, valued};
use crate::shared::reading::traced::Naming;
use crate::shared::{reading, terminal, tracepoint_presets as traced, values};

pub const COMMAND: Command = Command {
    name: "sched replay",
    summary: "Run, sleep and wake as the recorded tasks did, and time that",
    operands: Operands::None,
    flags: &[
        reading::INPUT_FLAGS,
        traced::VERBOSE,
        traced::DUMP,
        &[valued('r', "repeat", "n", "how often, or -1 for ever (default: 10)")],
    ],
    absent: "",
    run,
};

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let repeats =
        arguments.read("repeat", |text| if text == "-1" { Ok(u64::MAX) } else { values::integer(text) })?;
    let Some(mut trace) = super::open(arguments, Naming::Nothing)? else { return Ok(ExitCode::SUCCESS) };
    let mut follower = super::follow(&mut trace, Planner::default())?;
    super::warn(&trace, &follower);
    let parts = follower.analysis.watcher.parts(&follower.tasks);
    drop((trace, follower));
    let mut text = Vec::new();
    replay::plan(&mut text, &Calibration::measure(), &parts);
    terminal::print(text)?;
    let player = Player::new(parts).map_err(|NoThread { started, needed, cause }| {
        anyhow!(
            "only {started} of the {needed} threads could start: {cause}\n   \
             fix: raise `ulimit -u` or `ulimit -v`, the cgroup's pids.max, kernel.threads-max or kernel.pid_max"
        )
    })?;
    let mut sum = Took { wall: Duration::ZERO, cpu: Duration::ZERO };
    for number in 1..=repeats.unwrap_or(10) {
        let took = player.play();
        sum = Took { wall: sum.wall + took.wall, cpu: sum.cpu + took.cpu };
        terminal::print(replay::run(number, took, sum))?;
    }
    Ok(ExitCode::SUCCESS)
}
