//! SPE's packets, as the Arm Architecture Reference Manual defines them.

/// These are the indices of address packets.
pub mod address {
    pub const INSTRUCTION: u8 = 0;
    pub const TARGET: u8 = 1;
    pub const VIRTUAL: u8 = 2;
    pub const PHYSICAL: u8 = 3;
    pub const PREVIOUS_TARGET: u8 = 4;
}

/// These are the classes of operation.
pub mod class {
    pub const OTHER: u8 = 0;
    pub const ACCESS: u8 = 1;
    pub const BRANCH: u8 = 2;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    Padding,
    /// It ends a record that has no timestamp.
    End,
    /// It ends a record.
    Timestamp(u64),
    Address {
        index: u8,
        payload: u64,
    },
    /// Index 0 is the total latency, 1 that until the operation was issued, and 2 that of translation.
    Counter {
        index: u8,
        cycles: u16,
    },
    /// It is CONTEXTIDR of EL1 for index 0, and of EL2 for 1. Linux keeps the thread's id there.
    Context {
        index: u8,
        id: u32,
    },
    Operation {
        class: u8,
        subclass: u8,
    },
    Events(u64),
    DataSource(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// The bytes end before it does.
    Cut,
    Unknown,
}

impl Packet {
    /// Returns the packet that `bytes` start with, and its size.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<(Packet, usize), Unreadable> {
        // An extended header has a first byte with the high bits of an index.
        let (high, header, start) = match *bytes {
            [] | [0x20..=0x23] => return Err(Unreadable::Cut),
            [0, ..] => return Ok((Packet::Padding, 1)),
            [1, ..] => return Ok((Packet::End, 1)),
            // The first version of the extension could announce its padding.
            [0x20..=0x23, 0, ..] => return Ok((Packet::Padding, 2)),
            [first @ 0x20..=0x23, header @ (0x98..=0x9f | 0xb0..=0xb7), ..] => ((first & 3) << 3, header, 2),
            [header, ..] => (0, header, 1),
        };
        let end = start + (1 << (header >> 4 & 3));
        let payload = || {
            let payload = bytes.get(start..end).ok_or(Unreadable::Cut)?;
            Ok(payload.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
        };
        let packet = match header {
            0x71 => Packet::Timestamp(payload()?),
            0xb0..=0xb7 => Packet::Address { index: high | header & 7, payload: payload()? },
            0x98..=0x9f => Packet::Counter { index: high | header & 7, cycles: payload()? as u16 },
            0x64..=0x67 => Packet::Context { index: header & 3, id: payload()? as u32 },
            0x48..=0x4b => Packet::Operation { class: header & 3, subclass: payload()? as u8 },
            0x42 | 0x52 | 0x62 | 0x72 => Packet::Events(payload()?),
            0x43 | 0x53 | 0x63 | 0x73 => Packet::DataSource(payload()?),
            _ => return Err(Unreadable::Unknown),
        };
        Ok((packet, end))
    }
}
