//! The counts of a `stat record` file, which has no samples.

use ferf_count::Replayed;
use ferf_recording::Recording;

use crate::shared::command::Context;
use crate::shared::failure::Result;
use crate::stat::text::readings;

pub fn print(cx: &Context, recording: &mut Recording) -> Result<()> {
    cx.print(readings::SCRIPT_HEADER)?;
    let mut print = |replayed: Replayed| {
        let mut text = Vec::new();
        readings::script(&mut text, replayed.setup, replayed.round);
        cx.print(text)
    };
    ferf_count::replay(recording, &mut print).map(drop)
}
