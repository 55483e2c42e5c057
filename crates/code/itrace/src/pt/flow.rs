//! What each packet says of where the processor went.

use ferf_abi::auxtrace::{Synthetic, taken};
use ferf_disassembly::Transfer;

use super::Setup;
use super::packet::{Ip, Packet};
use super::walk::{MISMATCH, Stop, Until, WalkError, Walker};
use crate::pieces::{PSB, Piece};
use crate::step::{Fault, INTERRUPTED, What, Workspace};
use crate::{Origin, is_kernel};

/// An `Awaited` says what the next FUP is the address of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaited {
    /// It holds a transaction's new state, and whether it aborts.
    Transaction(u16, bool),
    Event(Synthetic, u64),
    /// It is something that ferf makes no sample of.
    Other,
}

/// A `Flow` is a piece of a trace that is being followed.
pub(crate) struct Flow {
    piece: Piece,
    at: usize,
    /// See [`Packet::parse`].
    item: u8,
    walker: Walker,
    last_ip: Option<u64>,
    /// It is the mode after the next branch.
    bits: u8,
    awaited: Option<Awaited>,
    /// A FUP has said where the next packet's branch starts, with these flags.
    interrupted: Option<u16>,
    overflowed: bool,
    /// It is true if a PSB has been read.
    synced: bool,
}

impl Flow {
    pub fn new(piece: Piece, setup: Setup, origin: Origin) -> Flow {
        let mut flow = Flow {
            walker: Walker::new(setup, origin, piece.reference),
            piece,
            at: 0,
            item: 0,
            last_ip: None,
            bits: 64,
            awaited: None,
            interrupted: None,
            overflowed: false,
            synced: false,
        };
        flow.seek();
        flow
    }

    /// Goes on until there are about `max` steps. Returns whether the piece has ended.
    pub fn follow(&mut self, workspace: &mut Workspace, max: usize) -> bool {
        while self.at < self.piece.bytes.len() && workspace.steps.len() < max {
            let outcome = match self.next() {
                Some(packet) => self.obey(workspace, packet),
                None => Err(WalkError::of(Fault::BadPacket)),
            };
            if let Err(trouble) = outcome {
                self.fail(workspace, trouble);
            }
        }
        self.at >= self.piece.bytes.len()
    }

    #[inline(always)]
    fn next(&mut self) -> Option<Packet> {
        let (packet, size) = Packet::parse(&self.piece.bytes[self.at..], &mut self.item)?;
        self.at += size;
        Some(packet)
    }

    /// Moves to the next PSB.
    fn seek(&mut self) {
        let rest = &self.piece.bytes[self.at..];
        self.at += memchr::memmem::find(rest, &PSB).unwrap_or(rest.len());
    }

    #[cold]
    fn fail(&mut self, workspace: &mut Workspace, WalkError { fault, object }: WalkError) {
        let at = self.walker.ip.take().unwrap_or(0);
        // A ring can end anywhere, and no packet is longer than a PSB.
        let cut = fault == Fault::BadPacket && self.piece.bytes.len() - self.at < PSB.len();
        if fault == Fault::Overflow {
            // Nothing is known of how long it lasted, so there is no time to guess.
            self.walker.clock.since = 0;
        }
        if !cut {
            self.walker.apply_timing();
            self.walker.advance_to_estimate();
            self.walker.mark(
                workspace,
                What::Fault(fault),
                at,
                object.map_or(0, |object| u64::from(object) + 1),
                0,
            );
        }
        // Calls and returns go unseen from here on.
        self.walker.returns.clear();
        (self.awaited, self.interrupted, self.overflowed) = (None, None, fault == Fault::Overflow);
        match fault {
            Fault::BadPacket => self.seek(),
            Fault::Overflow => (self.last_ip, self.walker.state) = (Some(0), 0),
            // Only a whole address is tried next, which passes quickly over an object that is missing.
            Fault::NoCode => self.last_ip = None,
            _ => {}
        }
    }

    #[inline(always)]
    fn expand(&mut self, ip: Ip) -> Option<u64> {
        let address = ip.expand(self.last_ip)?;
        self.last_ip = Some(address);
        Some(address)
    }

    #[inline(always)]
    fn obey(&mut self, workspace: &mut Workspace, packet: Packet) -> Result<(), WalkError> {
        match packet {
            Packet::Pad => {}
            Packet::Tnt { bits, count } if self.walker.ip.is_some() => {
                (0..count).rev().try_for_each(|bit| self.outcome(workspace, bits >> bit & 1 != 0))?
            }
            Packet::Tnt { .. } => {}
            Packet::Tip(ip) => self.branch(workspace, ip, 0)?,
            _ => self.obey_rare(workspace, packet)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn obey_rare(&mut self, workspace: &mut Workspace, packet: Packet) -> Result<(), WalkError> {
        self.walker.clock.update(&self.walker.setup, packet);
        let mut event = |kind, payload| self.event(workspace, kind, payload, false);
        match packet {
            Packet::Cbr(ratio) => event(Synthetic::Frequency, ratio.into()),
            Packet::Mwait(payload) => event(Synthetic::Mwait, payload),
            Packet::Pwre(payload) => event(Synthetic::PowerEntry, payload),
            Packet::Pwrx(payload) => event(Synthetic::PowerExit, payload),
            Packet::Ptw { payload, ip: false } => event(Synthetic::PtWrite, payload),
            Packet::ExStop { ip: false } => event(Synthetic::Stop, 0),
            Packet::Ptw { payload, .. } => self.awaited = Some(Awaited::Event(Synthetic::PtWrite, payload)),
            Packet::ExStop { .. } => self.awaited = Some(Awaited::Event(Synthetic::Stop, 0)),
            Packet::Bep { ip: true } => self.awaited = Some(Awaited::Other),
            // An interrupt, an SMI, an INIT, a VM exit and a user interrupt share their FUP with the branch.
            Packet::Cfe { kind, ip: true, .. } if !matches!(kind, 1 | 3 | 6 | 8 | 9 | 12) => {
                self.awaited = Some(Awaited::Other)
            }
            Packet::ModeExec { bits, .. } => self.bits = bits,
            Packet::ModeTsx { inside, abort } => {
                let state = if inside { taken::IN_TRANSACTION } else { 0 };
                match self.walker.ip {
                    Some(_) => self.awaited = Some(Awaited::Transaction(state, abort)),
                    None => self.walker.state = state,
                }
            }
            Packet::TipPge(ip) => self.expand(ip).into_iter().for_each(|to| self.begin(workspace, to)),
            Packet::TipPgd(ip) => self.branch(workspace, ip, taken::END)?,
            Packet::Fup(ip) => self.locate(workspace, ip)?,
            Packet::TraceStop => self.walker.ip = None,
            Packet::Ovf => return Err(WalkError::of(Fault::Overflow)),
            Packet::Psb => self.sync(workspace),
            _ => {}
        }
        Ok(())
    }

    fn event(&mut self, workspace: &mut Workspace, kind: Synthetic, payload: u64, exact: bool) {
        self.walker.apply_timing();
        self.walker.mark(
            workspace,
            What::Synthetic(kind),
            self.walker.ip.unwrap_or(0),
            payload,
            exact.into(),
        );
    }

    fn begin(&mut self, workspace: &mut Workspace, to: u64) {
        if !self.walker.setup.has_flow {
            return;
        }
        self.walker.apply_timing();
        if !is_kernel(to) {
            self.walker.advance_to_estimate();
        }
        self.walker.mark(workspace, What::Branch, 0, to, taken::BRANCH | taken::BEGIN | self.walker.state);
        (self.walker.ip, self.walker.bits, self.interrupted) = (Some(to), self.bits, None);
    }

    /// Uses one bit of a TNT.
    #[inline(always)]
    fn outcome(&mut self, workspace: &mut Workspace, is_taken: bool) -> Result<(), WalkError> {
        loop {
            let stop @ Stop { start, block } = self.walker.walk(workspace, Until::Packet)?.ok_or(MISMATCH)?;
            let to = match block.transfer {
                Transfer::Conditional => is_taken.then(|| self.walker.target(start, &block)),
                Transfer::Return if self.walker.setup.compresses_returns => {
                    let to = self.walker.returns.pop().filter(|_| is_taken);
                    Some(to.ok_or_else(|| self.walker.mismatch_at(workspace, stop))?)
                }
                _ => {
                    let to = self.deferred().ok_or_else(|| self.walker.mismatch_at(workspace, stop))?;
                    self.walker.resolve(workspace, stop, Some(to), 0);
                    continue;
                }
            };
            self.walker.resolve(workspace, stop, to, 0);
            return Ok(());
        }
    }

    /// The processor may hold back a TIP until the TNT that it falls into is full.
    #[cold]
    fn deferred(&mut self) -> Option<u64> {
        loop {
            let before = self.at;
            match self.next()? {
                Packet::Tip(ip) => return self.expand(ip),
                packet @ (Packet::Pad | Packet::Mtc(_) | Packet::Cyc(_)) => {
                    self.walker.clock.update(&self.walker.setup, packet)
                }
                _ => {
                    self.at = before;
                    return None;
                }
            }
        }
    }

    /// Uses a TIP, or with [`taken::END`] a TIP.PGD.
    #[inline(always)]
    fn branch(&mut self, workspace: &mut Workspace, ip: Ip, end: u16) -> Result<(), WalkError> {
        let to = self.expand(ip);
        let Some(from) = self.walker.ip else {
            if let Some(to) = to.filter(|_| end == 0) {
                self.begin(workspace, to);
            }
            return Ok(());
        };
        if let Some(flags) = self.interrupted.take() {
            self.walker.apply_timing();
            let flags = if end != 0 && flags == INTERRUPTED { taken::BRANCH | taken::ASYNC } else { flags };
            self.walker.mark(workspace, What::Branch, from, to.unwrap_or(0), flags | end);
        } else {
            // Under an address filter, any branch can end the trace.
            let until = to.filter(|_| end != 0).map_or(Until::Packet, Until::Target);
            let stop @ Stop { block, .. } = self.walker.walk(workspace, until)?.ok_or(MISMATCH)?;
            match block.transfer {
                Transfer::Conditional if end == 0 => return Err(self.walker.mismatch_at(workspace, stop)),
                Transfer::Return => _ = self.walker.returns.pop(),
                _ => {}
            }
            self.walker.resolve(workspace, stop, Some(to.unwrap_or(0)), end);
        }
        (self.walker.ip, self.walker.bits) = (to.filter(|_| end == 0), self.bits);
        Ok(())
    }

    fn reach(&mut self, workspace: &mut Workspace, address: u64) -> Result<(), WalkError> {
        self.walker
            .walk(workspace, Until::Address(address))?
            .map_or(Ok(()), |stop| Err(self.walker.mismatch_at(workspace, stop)))
    }

    /// Uses a FUP.
    fn locate(&mut self, workspace: &mut Workspace, ip: Ip) -> Result<(), WalkError> {
        let (Some(address), awaited) = (self.expand(ip), self.awaited.take()) else { return Ok(()) };
        if self.walker.ip.is_some() {
            self.reach(workspace, address)?;
            self.interrupted = awaited.is_none().then_some(INTERRUPTED);
        } else if awaited.is_none() {
            self.begin(workspace, address);
            // After an overflow it says where tracing goes on, and after an error where an interrupt came.
            let after_overflow = std::mem::take(&mut self.overflowed);
            let known = !after_overflow && self.walker.block(workspace, address).is_ok();
            self.interrupted = known.then_some(INTERRUPTED);
        }
        self.walker.apply_timing();
        match awaited {
            Some(Awaited::Transaction(state, abort)) => {
                let flags = if abort { taken::BRANCH | taken::ABORT } else { state };
                self.walker.mark(workspace, What::Transaction, address, 0, flags);
                (self.walker.state, self.interrupted) = (state, abort.then_some(flags));
            }
            Some(Awaited::Event(kind, payload)) => {
                self.walker.mark(workspace, What::Synthetic(kind), address, payload, 1)
            }
            _ => {}
        }
        Ok(())
    }

    /// Uses a PSB, and the packets after it that restate what the processor is doing.
    fn sync(&mut self, workspace: &mut Workspace) {
        let (start, mut stated, mut address) = (self.at - PSB.len(), Vec::new(), None);
        self.last_ip = Some(0);
        loop {
            let before = self.at;
            match self.next() {
                Some(Packet::Pad) => {}
                Some(Packet::PsbEnd) => break,
                Some(Packet::Fup(ip)) => address = self.expand(ip),
                None
                | Some(Packet::Psb | Packet::Ovf | Packet::Tnt { .. } | Packet::Tip(_) | Packet::TipPge(_)) =>
                {
                    self.at = before;
                    break;
                }
                Some(packet) => stated.push(packet),
            }
        }
        let last_ip = self.last_ip;
        if let (Some(address), Some(_)) = (address, self.walker.ip)
            && let Err(trouble) = self.reach(workspace, address)
        {
            self.fail(workspace, trouble);
        }
        if start >= self.piece.own {
            self.at = self.piece.bytes.len();
            return;
        }
        stated.iter().for_each(|&packet| self.walker.clock.update(&self.walker.setup, packet));
        self.walker.apply_timing();
        if !std::mem::replace(&mut self.synced, true) && self.piece.after_gap {
            self.walker.mark(workspace, What::Gap, 0, 0, 0);
        }
        let mut mark = |walker: &mut Walker, kind, payload| {
            walker.mark(workspace, What::Synthetic(kind), address.unwrap_or(0), payload, 0)
        };
        mark(&mut self.walker, Synthetic::Sync, self.piece.offset.wrapping_add(start as u64));
        for packet in stated {
            match packet {
                Packet::Cbr(ratio) => mark(&mut self.walker, Synthetic::Frequency, ratio.into()),
                Packet::ModeExec { bits, .. } => (self.bits, self.walker.bits) = (bits, bits),
                Packet::ModeTsx { inside, .. } => {
                    self.walker.state = if inside { taken::IN_TRANSACTION } else { 0 }
                }
                _ => {}
            }
        }
        self.walker.returns.clear();
        (self.walker.ip, self.last_ip) = (address.filter(|_| self.walker.setup.has_flow), last_ip);
        (self.awaited, self.interrupted, self.overflowed) = (None, None, false);
    }
}
