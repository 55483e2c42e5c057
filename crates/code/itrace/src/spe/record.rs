//! One sampled operation: the packets up to a timestamp or an end.

use ferf_abi::auxtrace::taken;

use super::packet::{Packet, Unreadable, address, class};

/// The architecture allows no longer record.
pub(super) const MAX_RECORD: usize = 2048;

/// These are the bits of the events packet.
pub(super) mod event {
    pub const L1_ACCESS: u64 = 1 << 2;
    pub const L1_MISS: u64 = 1 << 3;
    pub const TLB_ACCESS: u64 = 1 << 4;
    pub const TLB_WALK: u64 = 1 << 5;
    pub const NOT_TAKEN: u64 = 1 << 6;
    pub const MISPREDICTED: u64 = 1 << 7;
    pub const LAST_LEVEL_ACCESS: u64 = 1 << 8;
    pub const LAST_LEVEL_MISS: u64 = 1 << 9;
    pub const REMOTE: u64 = 1 << 10;
    pub const IN_TRANSACTION: u64 = 1 << 16;
    pub const L2_ACCESS: u64 = 1 << 19;
    pub const L2_MISS: u64 = 1 << 20;
    pub const MODIFIED: u64 = 1 << 21;
    pub const RECENTLY_FETCHED: u64 = 1 << 22;
    pub const SNOOPED: u64 = 1 << 23;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Operation {
    #[default]
    Other,
    /// It computes on vectors, with Advanced SIMD, SVE or SME.
    Vector,
    Load,
    Store,
    /// It has the operation packet's payload.
    Branch(u8),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Record {
    pub ip: u64,
    pub target: u64,
    pub previous_target: u64,
    pub address: u64,
    pub physical_address: u64,
    pub operation: Operation,
    pub events: u64,
    pub latency: u16,
    pub source: Option<u64>,
    pub tid: Option<i32>,
    pub ticks: Option<u64>,
}

/// A payload has 56 bits of an address. Its top byte has a tag or the exception level.
fn virtual_address(payload: u64) -> u64 {
    ((payload << 8) as i64 >> 8) as u64
}

impl Operation {
    fn new(class: u8, subclass: u8) -> Operation {
        match class {
            class::ACCESS if subclass & 1 == 0 => Operation::Load,
            class::ACCESS => Operation::Store,
            class::BRANCH => Operation::Branch(subclass),
            class::OTHER if subclass & 9 == 8 || subclass & 0xfc == 4 => Operation::Vector,
            _ => Operation::Other,
        }
    }
}

impl Record {
    /// Returns the record that `bytes` start with, and its size. One without its instruction's address is not whole.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<(Record, usize), Unreadable> {
        let (mut record, mut has_ip, mut at) = (Record::default(), false, 0);
        while at < MAX_RECORD {
            let (packet, size) = Packet::parse(&bytes[at..])?;
            at += size;
            match packet {
                Packet::Address { index: address::INSTRUCTION, .. } if has_ip => break,
                Packet::Address { index, payload } => match index {
                    address::INSTRUCTION => (record.ip, has_ip) = (virtual_address(payload), true),
                    address::TARGET => record.target = virtual_address(payload),
                    address::PREVIOUS_TARGET => record.previous_target = virtual_address(payload),
                    address::VIRTUAL => record.address = virtual_address(payload),
                    address::PHYSICAL => record.physical_address = payload << 8 >> 8,
                    _ => {}
                },
                Packet::Counter { index: 0, cycles } => record.latency = cycles,
                Packet::Context { id, .. } => record.tid = Some(id as i32),
                Packet::Operation { class, subclass } => record.operation = Operation::new(class, subclass),
                Packet::Events(events) => record.events = events,
                Packet::DataSource(source) => record.source = Some(source),
                Packet::Timestamp(ticks) if has_ip => {
                    return Ok((Record { ticks: Some(ticks), ..record }, at));
                }
                Packet::End if has_ip => return Ok((record, at)),
                Packet::Timestamp(_) | Packet::End => break,
                Packet::Padding | Packet::Counter { .. } => {}
            }
        }
        Err(Unreadable::Unknown)
    }

    pub fn has(&self, events: u64) -> bool {
        self.events & events != 0
    }

    /// Returns whether it has a data source, as loads, stores and operations on vectors do.
    pub fn touches_data(&self) -> bool {
        matches!(self.operation, Operation::Load | Operation::Store | Operation::Vector)
    }

    /// Bits of [`taken`]. Only cores with FEAT_SPE_CRR say which branches are calls and returns.
    pub fn branch_flags(&self) -> u16 {
        let Operation::Branch(subclass) = self.operation else { return 0 };
        let flags = [
            (subclass & 1 != 0, taken::CONDITIONAL),
            (subclass >> 3 & 3 == 1, taken::CALL),
            (subclass >> 3 & 3 == 2, taken::RETURN),
            (self.has(event::MISPREDICTED), taken::MISPREDICTED),
            (self.has(event::NOT_TAKEN), taken::NOT_TAKEN),
            (self.has(event::IN_TRANSACTION), taken::IN_TRANSACTION),
        ];
        flags.into_iter().filter(|(is_set, _)| *is_set).fold(taken::BRANCH, |all, (_, bit)| all | bit)
    }
}
