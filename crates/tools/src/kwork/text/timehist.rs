//! `kwork timehist`: a line for each run of a handler.

use ferf_profile::traced::{CallerId, Callers, Traced};

use super::milliseconds;
use crate::kwork::analysis::Stage;
use crate::kwork::analysis::pairing::{Run, Watch};
use crate::kwork::analysis::works::Work;
use crate::shared::text::{Text, chain};

pub const HEADER: &str = concat!(
    " Runtime start      Runtime end        Cpu     Kwork name                      Runtime     Delaytime \n",
    "                                               (TYPE)NAME:NUM                  (msec)      (msec)    \n",
    " -----------------  -----------------  ------  ------------------------------  ----------  ----------\n",
);

/// Before Linux 6.9, every softirq's stack starts with one of these. As in perf, two frames are allowed for them.
const DISPATCH: [&[u8]; 2] = [b"__do_softirq", b"__softirqentry_text_start"];

pub struct Lines {
    /// It is there if call chains are shown.
    callers: Option<Callers>,
    stack: Vec<CallerId>,
    is_empty: bool,
}

impl Lines {
    pub fn new(depth: Option<usize>) -> Lines {
        let callers = depth.map(|depth| Callers::new(depth.saturating_add(DISPATCH.len()), false));
        Lines { callers, stack: Vec::new(), is_empty: true }
    }

    /// Returns whether no line has been written.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }
}

impl Watch for Lines {
    #[inline]
    fn wants(&self, _: Stage) -> bool {
        true
    }

    #[inline]
    fn run(&mut self, run: &Run, work: &Work, sample: &Traced, out: &mut Vec<u8>) {
        self.is_empty = false;
        out.text(" ").seconds(run.start, 10, false).text("  ").seconds(sample.time, 10, false);
        out.text("  [").zero_padded(work.cpu as u64, 4).text("]  ").text(&work.label).text("  ");
        milliseconds(out, sample.time.saturating_sub(run.start), 10).text("  ");
        match run.raised {
            Some(raised) => milliseconds(out, run.start.saturating_sub(raised), 10).text(" "),
            None => out.text([b' '; 11]),
        };
        if let Some(callers) = &mut self.callers {
            callers.walk(sample, &mut self.stack);
            let frames = self.stack.iter().map(|&frame| &callers[frame]);
            chain(out.text(" "), frames.filter(|caller| !DISPATCH.contains(&caller.name())));
        }
        out.text("\n");
    }
}
