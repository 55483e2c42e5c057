//! The calls that the function_graph tracer has timed.
//!
//! The kernel notes a call's start on the thread's own stack, and writes both times when it returns. So nothing is paired
//! here, and a loss can only leave calls out.

use ferf_tracepoints::FieldReader;

use crate::rings::Item;
use crate::{Ftrace, Result, Session};

pub struct Calls {
    id: u64,
    fields: [FieldReader; 5],
    /// It is true once a thread has nested more calls than the kernel can follow.
    pub has_overflowed: bool,
}

impl Calls {
    pub fn new(ftrace: &Ftrace) -> Result<Calls> {
        let names = ["common_type", "func", "calltime", "rettime", "overrun"];
        let (id, fields) = ftrace.fields("events/ftrace/funcgraph_exit/format", names)?;
        Ok(Calls { id, fields, has_overflowed: false })
    }

    /// Gives `visit` each call's function, as an address, and its nanoseconds. Returns whether there was anything to read.
    pub fn read(&mut self, session: &mut Session, mut visit: impl FnMut(u64, u64)) -> Result<bool> {
        let [kind, function, start, end, overrun] = &self.fields;
        let round = session.rings()?.read(|item| {
            if let Item::Event { payload, .. } = item
                && kind.number(payload) == Some(self.id)
                && let (Some(function), Some(start), Some(end)) =
                    (function.number(payload), start.number(payload), end.number(payload))
            {
                self.has_overflowed |= overrun.number(payload) != Some(0);
                // A thread that moves to another CPU can find that one's clock a little behind.
                visit(function, end.saturating_sub(start));
            }
        })?;
        Ok(round.has_read)
    }
}
