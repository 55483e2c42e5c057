//! Going through the code, as far as it takes no packet.

use ferf_disassembly::Transfer;

use super::Setup;
use super::clock::Clock;
use crate::blocks::Block;
use crate::step::{Fault, Step, What, Workspace, flags_of};
use crate::{Context, Origin, TIMELESS, is_kernel};

pub(super) struct WalkError {
    pub fault: Fault,
    /// This is the object whose code is missing, if that is the fault.
    pub object: Option<u32>,
}

pub(super) const MISMATCH: WalkError = WalkError::of(Fault::Mismatch);

impl WalkError {
    pub const fn of(fault: Fault) -> WalkError {
        WalkError { fault, object: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    Packet,
    /// It is the instruction at this address, which does not run.
    Address(u64),
    /// The walk also stops at a direct branch to this address.
    Target(u64),
}

/// A `Stop` holds a block that ends with a branch which takes a packet, and its address.
#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub start: u64,
    pub block: Block,
}

pub(super) struct Walker {
    pub setup: Setup,
    pub clock: Clock,
    /// This is the address of the next instruction. It is `None` while tracing is off, and after an error.
    pub ip: Option<u64>,
    pub bits: u8,
    /// It is `taken::IN_TRANSACTION`, or 0.
    pub state: u16,
    /// It holds what the processor remembers for compressing returns.
    pub returns: Vec<u64>,
    origin: Origin,
    context: Context,
    /// This is the counter as of the last packet that was used up.
    applied_ticks: u64,
    /// So many instructions have run since that value was learned.
    instructions_since: u64,
    /// It holds what samples are told, in ticks and as a time.
    shown: u64,
    time: u64,
}

impl Walker {
    pub fn new(setup: Setup, origin: Origin, reference: u64) -> Walker {
        Walker {
            setup,
            clock: Clock::new(reference),
            ip: None,
            bits: 64,
            state: 0,
            returns: Vec::new(),
            origin,
            context: Context::default(),
            applied_ticks: 0,
            instructions_since: 0,
            shown: 0,
            time: if setup.clock.is_some() { 0 } else { TIMELESS },
        }
    }

    fn show(&mut self, ticks: u64) {
        self.shown = ticks;
        self.time = self.setup.clock.map_or(TIMELESS, |clock| clock.time(ticks).min(TIMELESS));
    }

    /// Timing packets come before the branch that they belong to, and so count only once that has been reached.
    #[inline]
    pub fn apply_timing(&mut self) {
        self.applied_ticks = self.clock.now;
        self.instructions_since = self.clock.since;
        if self.clock.now > self.shown {
            self.show(self.clock.now);
        }
    }

    /// The kernel's records of what it has just done must come before what user space does next.
    pub fn advance_to_estimate(&mut self) {
        if self.applied_ticks != 0 {
            self.show(self.clock.estimate(&self.setup, self.applied_ticks, self.instructions_since));
        }
    }

    #[inline(always)]
    pub fn block(&mut self, workspace: &mut Workspace, ip: u64) -> Result<Block, WalkError> {
        if !self.context.times.contains(&self.time) {
            self.context = workspace.world.context(self.origin, self.time);
        }
        workspace
            .blocks
            .get(workspace.world, &self.context, self.bits, ip)
            .map_err(|object| WalkError { fault: Fault::NoCode, object })
    }

    /// Notes something that is no instruction.
    pub fn mark(&mut self, workspace: &mut Workspace, what: What, at: u64, to: u64, flags: u16) {
        let ticks = self.clock.now.saturating_add(self.clock.since);
        workspace.steps.push(Step { start: at, to, time: self.time, ticks, flags, what, ..Step::default() });
    }

    /// Notes that a block has run. `to` is `None` unless it ended with a taken branch.
    #[inline(always)]
    fn ran(&mut self, workspace: &mut Workspace, start: u64, block: &Block, to: Option<u64>, flags: u16) {
        if to.is_some() || self.setup.all_steps {
            workspace.steps.push(Step {
                start,
                sizes: block.sizes,
                to: to.unwrap_or(0),
                time: self.time,
                ticks: self.clock.now.wrapping_add(self.clock.since),
                flags: flags_of(block.transfer) | self.state | flags,
                what: if to.is_some() { What::Branch } else { What::Straight },
                count: block.count,
                last: block.last,
                size: block.size,
            });
        }
        self.clock.since += u64::from(block.count);
        self.instructions_since += u64::from(block.count);
    }

    /// Runs a block that [`Self::walk`] has stopped at, now that a packet has said where it goes.
    #[inline(always)]
    pub fn resolve(
        &mut self,
        workspace: &mut Workspace,
        Stop { mut start, mut block }: Stop,
        to: Option<u64>,
        flags: u16,
    ) {
        let end = start.wrapping_add(block.size.into());
        let leaves_kernel = is_kernel(start) && to.is_some_and(|to| to != 0 && !is_kernel(to));
        if self.clock.now != self.applied_ticks || leaves_kernel {
            // Only the branch itself is known to be as late as the timing packets say.
            if let Some(head) = block.before(block.last).filter(|head| head.count > 0) {
                self.ran(workspace, start, &head, None, 0);
                (start, block) = (start.wrapping_add(head.size.into()), block.tail());
            }
            self.apply_timing();
            if leaves_kernel {
                self.instructions_since += 1;
                self.advance_to_estimate();
                self.instructions_since -= 1;
            }
        }
        self.ran(workspace, start, &block, to, flags);
        if block.transfer == Transfer::IndirectCall {
            self.remember(end);
        }
        self.ip = Some(to.unwrap_or(end));
    }

    #[inline]
    fn remember(&mut self, address: u64) {
        // The processor keeps 64.
        if self.returns.len() >= 1024 {
            self.returns.drain(..512);
        }
        self.returns.push(address);
    }

    #[inline(always)]
    pub fn target(&self, start: u64, block: &Block) -> u64 {
        let target = start.wrapping_add(block.size.into()).wrapping_add_signed(block.distance.into());
        if self.bits == 64 { target } else { target & 0xffff_ffff }
    }

    /// Runs up to a block that ends with a branch that takes a packet, and returns that with its address. Returns
    /// `None` on reaching an address.
    #[inline(always)]
    pub fn walk(&mut self, workspace: &mut Workspace, until: Until) -> Result<Option<Stop>, WalkError> {
        // An address to come back to, which is moved after ever more blocks: a loop of any length meets it.
        let (mut blocks, mut landmark) = (0u64, None);
        loop {
            let start = self.ip.ok_or(MISMATCH)?;
            if until == Until::Address(start) {
                return Ok(None);
            }
            if landmark == Some(start) {
                return Err(WalkError::of(Fault::Endless));
            }
            blocks += 1;
            if blocks.is_power_of_two() {
                landmark = Some(start);
            }
            let block = self.block(workspace, start)?;
            if let Until::Address(stop) = until
                && stop.wrapping_sub(start) < block.size.into()
                && let Some(part) = block.before(stop.wrapping_sub(start) as u8)
            {
                self.ran(workspace, start, &part, None, 0);
                self.ip = Some(stop);
                return Ok(None);
            }
            let to = match block.transfer {
                Transfer::None => None,
                Transfer::Jump | Transfer::Call => Some(self.target(start, &block)),
                _ => return Ok(Some(Stop { start, block })),
            };
            let end = start.wrapping_add(block.size.into());
            if block.transfer == Transfer::Call && block.distance != 0 {
                self.remember(end);
            }
            if until == Until::Target(to.unwrap_or(end)) {
                return Ok(Some(Stop { start, block }));
            }
            self.ran(workspace, start, &block, to, 0);
            self.ip = Some(to.unwrap_or(end));
        }
    }

    /// Gives up at a block whose last instruction does not fit the trace.
    pub fn mismatch_at(&mut self, workspace: &mut Workspace, Stop { start, block }: Stop) -> WalkError {
        if let Some(head) = block.before(block.last).filter(|head| head.count > 0) {
            self.ran(workspace, start, &head, None, 0);
        }
        self.ip = Some(start.wrapping_add(block.last.into()));
        MISMATCH
    }
}
