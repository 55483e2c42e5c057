//! The kernel's extensions of `%p` that print what is pointed at. Its `printk-formats.rst` lists them.

use std::io::Write;
use std::net::Ipv6Addr;

use super::number::{Radix, digits, hex, list};
use crate::field::Payload;
use crate::int::Int;

#[derive(Clone, Copy, Debug)]
pub(super) enum Pointee {
    Mac {
        separator: &'static str,
        reversed: bool,
    },
    Ipv4(Ip),
    Ipv6(Ip),
    /// It is a `struct sockaddr` of either family.
    Socket(Ip),
    Uuid {
        little: bool,
        radix: Radix,
    },
    Hex {
        separator: &'static str,
    },
    Bitmap,
    /// It prints the bits that are set, as `0-3,8`.
    Ranges,
    /// It is a `phys_addr_t` or `dma_addr_t`.
    Address,
}

/// An `Ip` holds the letters after `%pI` or `%pi`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ip {
    contiguous: bool,
    compressed: bool,
    little: bool,
    host_order: bool,
    port: bool,
    flow: bool,
    scope: bool,
}

impl Pointee {
    pub fn of(extension: &[u8]) -> Option<Pointee> {
        let (&kind, rest) = extension.split_first()?;
        let has = |letter| rest.contains(&letter);
        let ip = Ip {
            contiguous: kind == b'i',
            compressed: kind == b'I' && has(b'c'),
            little: has(b'l'),
            host_order: has(b'h'),
            port: has(b'p'),
            flow: has(b'f'),
            scope: has(b's'),
        };
        Some(match (kind, rest.first()) {
            (b'M', _) => Pointee::Mac { separator: if has(b'F') { "-" } else { ":" }, reversed: has(b'R') },
            (b'm', _) => Pointee::Mac { separator: "", reversed: has(b'R') },
            (b'I' | b'i', Some(b'4')) => Pointee::Ipv4(ip),
            (b'I' | b'i', Some(b'6')) => Pointee::Ipv6(ip),
            (b'I' | b'i', Some(b'S')) => Pointee::Socket(ip),
            (b'U', _) => {
                let radix = if has(b'B') || has(b'L') { Radix::UpperHex } else { Radix::Hex };
                Pointee::Uuid { little: has(b'l') || has(b'L'), radix }
            }
            (b'h', Some(b'C')) => Pointee::Hex { separator: ":" },
            (b'h', Some(b'D')) => Pointee::Hex { separator: "-" },
            (b'h', Some(b'N')) => Pointee::Hex { separator: "" },
            (b'h', _) => Pointee::Hex { separator: " " },
            (b'b', Some(b'l')) => Pointee::Ranges,
            (b'b', _) => Pointee::Bitmap,
            (b'a', _) => Pointee::Address,
            _ => return None,
        })
    }

    pub fn is_sized_by_width(self) -> bool {
        matches!(self, Pointee::Hex { .. } | Pointee::Bitmap | Pointee::Ranges)
    }

    pub fn write(self, out: &mut Vec<u8>, bytes: &[u8], len: usize, payload: Payload) -> Option<()> {
        match self {
            Pointee::Mac { separator, reversed } => {
                list(out, ordered::<6>(bytes, reversed)?, Radix::Hex, 2, separator)
            }
            Pointee::Ipv4(ip) => ip.four(out, bytes, payload)?,
            Pointee::Ipv6(ip) => ip.six(out, bytes)?,
            Pointee::Socket(ip) => ip.socket(out, bytes, payload)?,
            Pointee::Uuid { little, radix } => {
                let mut uuid: [u8; 16] = *bytes.first_chunk()?;
                for (index, part) in [0..4, 4..6, 6..8, 8..10, 10..16].into_iter().enumerate() {
                    if little && index < 3 {
                        uuid[part.clone()].reverse();
                    }
                    out.extend((index > 0).then_some(b'-'));
                    list(out, uuid[part].iter().copied(), radix, 2, "");
                }
            }
            Pointee::Hex { separator } => {
                list(out, bytes.iter().copied().take(len), Radix::Hex, 2, separator)
            }
            Pointee::Bitmap => {
                let len = len.min(8 * bytes.len());
                for first in (0..len).step_by(32).rev() {
                    let bits = first..len.min(first + 32);
                    let word = bits
                        .clone()
                        .rev()
                        .fold(0, |word, index| word << 1 | u64::from(bit(bytes, index, payload)));
                    digits(out, word, Radix::Hex, bits.len().div_ceil(4));
                    out.extend((first > 0).then_some(b','));
                }
            }
            Pointee::Ranges => ranges(out, len.min(8 * bytes.len()), |index| bit(bytes, index, payload)),
            Pointee::Address => hex(out, payload.integer(bytes, Int::sized(bytes.len())?)?),
        }
        Some(())
    }
}

fn ordered<const N: usize>(bytes: &[u8], reversed: bool) -> Option<[u8; N]> {
    let mut bytes = *bytes.first_chunk()?;
    if reversed {
        bytes.reverse();
    }
    Some(bytes)
}

/// A bitmap is an array of `long`s.
fn bit(bytes: &[u8], index: usize, payload: Payload) -> bool {
    let flip = if payload.machine.endian.is_big() { payload.machine.address().bytes - 1 } else { 0 };
    bytes.get((index / 8) ^ usize::from(flip)).is_some_and(|byte| byte >> (index % 8) & 1 != 0)
}

fn ranges(out: &mut Vec<u8>, len: usize, is_set: impl Fn(usize) -> bool) {
    let (start, mut next) = (out.len(), 0);
    while let Some(first) = (next..len).find(|&index| is_set(index)) {
        next = (first..len).find(|&index| !is_set(index)).unwrap_or(len);
        out.extend((out.len() > start).then_some(b','));
        list(out, [first as u64, next as u64 - 1].into_iter().take(next - first), Radix::Decimal, 0, "-");
    }
}

impl Ip {
    fn four(self, out: &mut Vec<u8>, bytes: &[u8], payload: Payload) -> Option<()> {
        let reversed = self.little || (self.host_order && !payload.machine.endian.is_big());
        list(out, ordered::<4>(bytes, reversed)?, Radix::Decimal, if self.contiguous { 3 } else { 0 }, ".");
        Some(())
    }

    fn six(self, out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
        let address = Ipv6Addr::from(*bytes.first_chunk::<16>()?);
        if self.compressed {
            return write!(out, "{address}").ok();
        }
        list(out, address.segments(), Radix::Hex, 4, if self.contiguous { "" } else { ":" });
        Some(())
    }

    fn socket(self, out: &mut Vec<u8>, bytes: &[u8], payload: Payload) -> Option<()> {
        const INET: u16 = 2;
        const INET6: u16 = 10;
        let (endian, bracketed) = (payload.machine.endian, self.port || self.flow || self.scope);
        let family = endian.u16(*bytes.first_chunk()?);
        match family {
            INET => self.four(out, bytes.get(4..)?, payload)?,
            INET6 => {
                out.extend(bracketed.then_some(b'['));
                self.six(out, bytes.get(8..)?)?;
                out.extend(bracketed.then_some(b']'));
            }
            _ => return None,
        }
        if self.port {
            write!(out, ":{}", u16::from_be_bytes(*bytes[2..].first_chunk()?)).ok()?;
        }
        if self.flow && family == INET6 {
            write!(out, "/{}", u32::from_be_bytes(*bytes[4..].first_chunk()?) & 0x0fff_ffff).ok()?;
        }
        if self.scope && family == INET6 {
            write!(out, "%{}", endian.u32(*bytes[24..].first_chunk()?)).ok()?;
        }
        Some(())
    }
}
