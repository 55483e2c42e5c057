//! The Branch Trace Store: a record for each taken branch. The code only says what kind it is.

use ferf_abi::auxtrace::{BTS_RECORD, taken};
use ferf_disassembly::Transfer;

use crate::pieces::Piece;
use crate::step::{Fault, INTERRUPTED, Step, What, Workspace, flags_of};
use crate::{Origin, TIMELESS, is_kernel};

pub(crate) fn follow(piece: &Piece, origin: Origin, workspace: &mut Workspace) {
    let (context, blank) =
        (workspace.world.context(origin, TIMELESS), Step { time: TIMELESS, ..Step::default() });
    workspace.steps.extend(piece.after_gap.then_some(Step { what: What::Gap, ..blank }));
    for record in piece.bytes.as_chunks::<BTS_RECORD>().0 {
        let words = record.as_chunks().0;
        let [from, to] = [words[0], words[1]].map(u64::from_le_bytes);
        let mut step = Step { start: from, to, what: What::Branch, ..blank };
        step.flags = match (from, to) {
            (0, 0) => continue,
            (0, _) => taken::BRANCH | taken::BEGIN,
            (_, 0) => taken::BRANCH | taken::END,
            _ => match workspace.blocks.get(workspace.world, &context, 64, from) {
                Ok(block) => {
                    let transfer = if block.count == 1 { block.transfer } else { Transfer::None };
                    step.size = block.sizes as u8 & 15;
                    let interrupted = !is_kernel(from) && is_kernel(to) && transfer != Transfer::Syscall;
                    if interrupted { INTERRUPTED } else { flags_of(transfer) }
                }
                Err(object) => {
                    let to = object.map_or(0, |object| u64::from(object) + 1);
                    workspace.steps.push(Step { to, what: What::Fault(Fault::NoCode), ..step });
                    0
                }
            },
        };
        workspace.steps.push(step);
    }
}
