//! What to say when a hardware trace ends.

use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_recorder::Totals;

use crate::shared::reading::itrace::LOSS_FIX;

pub fn summarize(sink: &dyn Sink, totals: &Totals, snapshots: bool) {
    if totals.trace_losses > 0 {
        let times = totals.trace_losses;
        sink.warn(diagnostic!("trace was lost {times} times, because its ring was full").fix(LOSS_FIX));
    }
    if totals.trace_collisions > 0 {
        let times = totals.trace_collisions;
        sink.warn(
            diagnostic!(
                "in {times} pieces of the trace, samples were dropped because the one before was still in \
                 flight"
            )
            .fix("give -c a longer period"),
        );
    }
    if snapshots && totals.traced == Some(0) {
        sink.warn(Diagnostic::new(
            "no snapshot has any trace",
            "take one with SIGUSR2 or --control, or at the end with -Se",
        ));
    }
}
