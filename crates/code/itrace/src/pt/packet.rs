//! From bytes to packets.

use crate::pieces::PSB;

/// An `Ip` is an address, without what it shares with the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ip {
    /// It is the manual's `IPBytes`. 0 means that there is no address.
    pub form: u8,
    pub bits: u64,
}

impl Ip {
    /// Returns `None` if there is none, or if it depends on an unknown `last`.
    #[inline]
    pub(crate) fn expand(self, last: Option<u64>) -> Option<u64> {
        match self.form {
            1 => Some(last? & !0xffff | self.bits),
            2 => Some(last? & !0xffff_ffff | self.bits),
            3 => Some(((self.bits << 16) as i64 >> 16) as u64),
            4 => Some(last? & 0xffff << 48 | self.bits),
            6 => Some(self.bits),
            _ => None,
        }
    }
}

/// The packets have the manual's names. `ip` says that a FUP with the address follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    Pad,
    /// The first branch's outcome is the highest of the `count` bits.
    Tnt {
        bits: u64,
        count: u8,
    },
    Tip(Ip),
    TipPge(Ip),
    TipPgd(Ip),
    Fup(Ip),
    Pip(u64),
    ModeExec {
        bits: u8,
        interrupts: bool,
    },
    ModeTsx {
        inside: bool,
        abort: bool,
    },
    Tsc(u64),
    Tma {
        ctc: u16,
        fast: u16,
    },
    Mtc(u8),
    Cyc(u64),
    Cbr(u8),
    Vmcs(u64),
    Ovf,
    Psb,
    PsbEnd,
    TraceStop,
    Mnt(u64),
    Ptw {
        payload: u64,
        ip: bool,
    },
    ExStop {
        ip: bool,
    },
    Mwait(u64),
    Pwre(u64),
    Pwrx(u64),
    Bbp {
        kind: u8,
        short: bool,
    },
    Bip {
        id: u8,
        value: u64,
    },
    Bep {
        ip: bool,
    },
    Cfe {
        kind: u8,
        vector: u8,
        ip: bool,
    },
    Evd {
        kind: u8,
        value: u64,
    },
}

/// Returns the `len` bytes from `start` on, as a number.
#[inline]
fn number(bytes: &[u8], start: usize, len: usize) -> Option<u64> {
    if let Some(word) = bytes.get(start..)?.first_chunk() {
        return Some(u64::from_le_bytes(*word) & u64::MAX.unbounded_shr(64 - 8 * len as u32));
    }
    Some(bytes.get(start..start + len)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// Outcomes behind a set bit.
#[inline]
fn tnt(bits: u64) -> Packet {
    Packet::Tnt { bits, count: bits.checked_ilog2().unwrap_or(0) as u8 }
}

impl Packet {
    /// Returns the packet that `bytes` start with, and its size. `item` is the size of a value in the block that is
    /// open, or 0, and is kept up to date.
    #[inline(always)]
    pub fn parse(bytes: &[u8], item: &mut u8) -> Option<(Packet, usize)> {
        let (packet, size) = match *bytes.first()? {
            0 => (Packet::Pad, 1),
            2 => Packet::extended(bytes)?,
            first if *item != 0 && first & 7 == 4 => {
                let len = usize::from(*item);
                (Packet::Bip { id: first >> 3, value: number(bytes, 1, len)? }, 1 + len)
            }
            first if first & 1 == 0 => (tnt((first >> 1).into()), 1),
            first if first & 3 == 3 => Packet::cycles(bytes)?,
            0x19 => (Packet::Tsc(number(bytes, 1, 7)?), 8),
            0x59 => (Packet::Mtc(*bytes.get(1)?), 2),
            0x99 => (Packet::mode(*bytes.get(1)?)?, 2),
            first => {
                let form = first >> 5;
                let len =
                    [Some(0), Some(2), Some(4), Some(6), Some(6), None, Some(8), None][usize::from(form)]?;
                let ip = Ip { form, bits: number(bytes, 1, len)? };
                let packet = match first & 0x1f {
                    0x0d => Packet::Tip(ip),
                    0x11 => Packet::TipPge(ip),
                    0x01 => Packet::TipPgd(ip),
                    0x1d => Packet::Fup(ip),
                    _ => return None,
                };
                (packet, 1 + len)
            }
        };
        match packet {
            Packet::Bbp { short, .. } => *item = if short { 4 } else { 8 },
            Packet::Bep { .. } | Packet::Ovf | Packet::Psb | Packet::Tip(_) | Packet::TipPge(_) => *item = 0,
            _ => {}
        }
        Some((packet, size))
    }

    fn mode(byte: u8) -> Option<Packet> {
        match (byte >> 5, byte & 3) {
            (0, size @ ..3) => {
                Some(Packet::ModeExec { bits: [16, 64, 32][usize::from(size)], interrupts: byte & 4 != 0 })
            }
            (1, state @ ..3) => Some(Packet::ModeTsx { inside: state == 1, abort: state == 2 }),
            _ => None,
        }
    }

    fn cycles(bytes: &[u8]) -> Option<(Packet, usize)> {
        let (mut count, mut more, mut size) = (u64::from(bytes[0] >> 3), bytes[0] & 4 != 0, 1);
        while more {
            let byte = *bytes.get(size).filter(|_| size < 10)?;
            count |= u64::from(byte >> 1) << (7 * size - 2);
            (more, size) = (byte & 1 != 0, size + 1);
        }
        Some((Packet::Cyc(count), size))
    }

    #[inline(never)]
    fn extended(bytes: &[u8]) -> Option<(Packet, usize)> {
        let (second, payload) = (*bytes.get(1)?, |len| number(bytes, 2, len));
        let ip = second & 0x80 != 0;
        Some(match second {
            0xa3 => (tnt(payload(6)?), 8),
            0x43 => (Packet::Pip(payload(6)?), 8),
            0x83 => (Packet::TraceStop, 2),
            0x03 => (Packet::Cbr(payload(2)? as u8), 4),
            0xc8 => (Packet::Vmcs(payload(5)?), 7),
            0xf3 => (Packet::Ovf, 2),
            0x82 if bytes.starts_with(&PSB) => (Packet::Psb, PSB.len()),
            0x23 => (Packet::PsbEnd, 2),
            0x73 => (Packet::Tma { ctc: payload(2)? as u16, fast: number(bytes, 5, 2)? as u16 & 0x1ff }, 7),
            0xc3 if bytes.get(2) == Some(&0x88) => (Packet::Mnt(number(bytes, 3, 8)?), 11),
            0x12 | 0x92 => (Packet::Ptw { payload: payload(4)?, ip }, 6),
            0x32 | 0xb2 => (Packet::Ptw { payload: payload(8)?, ip }, 10),
            0x62 | 0xe2 => (Packet::ExStop { ip }, 2),
            0xc2 => (Packet::Mwait(payload(8)?), 10),
            0x22 => (Packet::Pwre(payload(2)?), 4),
            0xa2 => (Packet::Pwrx(payload(5)?), 7),
            0x63 => (Packet::Bbp { kind: payload(1)? as u8 & 0x1f, short: payload(1)? & 0x80 != 0 }, 3),
            0x33 | 0xb3 => (Packet::Bep { ip }, 2),
            0x13 => {
                let [kind, vector, ..] = payload(2)?.to_le_bytes();
                (Packet::Cfe { kind: kind & 0x1f, vector, ip: kind & 0x80 != 0 }, 4)
            }
            0x53 => (Packet::Evd { kind: payload(1)? as u8 & 0x3f, value: number(bytes, 3, 8)? }, 11),
            _ => return None,
        })
    }
}
