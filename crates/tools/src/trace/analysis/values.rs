//! What a syscall's arguments mean.

use std::net::{IpAddr, SocketAddr};

use ferf_abi::{Cursor, until_nul};
use ferf_syscalls::{Argument, Constants, DataLimits, Kind};

use super::Known;

pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Hex(u64),
    Mode(u32),
    Pid(i32),
    Word(&'static str),
    Named(&'a Constants, u32),
    Descriptor(i32, Option<&'a [u8]>),
    /// `cut` means that the string goes on.
    String {
        bytes: &'a [u8],
        cut: bool,
    },
    /// An item is `None` if it could not be read.
    Strings {
        items: Vec<Option<Value<'a>>>,
        cut: bool,
    },
    Address(SocketAddress<'a>),
    Pair([i32; 2]),
    Time {
        seconds: i64,
        nanoseconds: i64,
    },
    Signals(&'a Constants, u64),
    Exited(u8),
    /// The word says how: `killed`, `dumped` or `stopped`.
    Signalled(&'static str, &'a Constants, u32),
    /// It is a pointer to something that could not be read.
    Unread(u64),
}

pub struct SocketAddress<'a> {
    pub family: Box<Value<'a>>,
    pub internet: Option<SocketAddr>,
    /// An abstract name starts with a NUL.
    pub path: Option<&'a [u8]>,
}

const WORKING_DIRECTORY: i32 = -100;
pub(super) const BAD_DESCRIPTOR: i64 = -9;

fn string(bytes: &[u8]) -> Value<'_> {
    let text = until_nul(bytes);
    Value::String { bytes: text, cut: bytes.len() >= ferf_abi::syscall_strings::PointerCopy::MAX as usize }
}

impl<'a> Known<'a> {
    /// Returns the arguments that have something to say, each with its index and name. As in perf, a zero has not.
    pub fn values(self, result: Option<i64>) -> impl Iterator<Item = (usize, &'static str, Value<'a>)> {
        self.values_with(result, false)
    }

    /// Does what [`Known::values`] does. With `zeros`, it leaves out only the arguments that the call does not use.
    pub fn values_with(
        self,
        result: Option<i64>,
        zeros: bool,
    ) -> impl Iterator<Item = (usize, &'static str, Value<'a>)> {
        const UNNAMED: [&str; 6] = ["arg0", "arg1", "arg2", "arg3", "arg4", "arg5"];
        let known = self.syscall.and_then(|syscall| syscall.arguments.as_ref());
        (0..known.map_or(6, Vec::len)).filter_map(move |index| match known {
            Some(known) => {
                let (argument, zero) = (&known[index], || zeros.then(|| self.zero(index, &known[index]))?);
                Some((index, argument.name, self.value(index, &argument.kind, result).or_else(zero)?))
            }
            None => self
                .pointer(index)
                .or(zeros.then_some(0))
                .map(|value| (index, UNNAMED[index], Value::Hex(value))),
        })
    }

    fn zero(self, index: usize, Argument { name, kind }: &Argument) -> Option<Value<'a>> {
        const NUMBERS: &str =
            "arg arg2 arg3 arg4 arg5 flags mask mask_high mask_low off personality pgoff val3";
        let is_pointer = match kind {
            _ if *kind == Kind::Padding || self.is_unused(index, kind) => return None,
            // Flags and offsets are in hexadecimal too.
            Kind::Hex => !NUMBERS.split(' ').any(|number| number == *name),
            _ => kind.peek(0, DataLimits { written: 1, read: 1 }).is_some(),
        };
        Some(if is_pointer { Value::Word("NULL") } else { Value::Signed(0) })
    }

    fn pointer(self, index: usize) -> Option<u64> {
        let whole = self.call.arguments[index];
        Some(if self.table.wide { whole } else { whole & 0xffff_ffff }).filter(|&value| value != 0)
    }

    fn named(self, set: &str, value: u32) -> Option<Value<'a>> {
        self.table.constants(set).map(|set| Value::Named(set, value))
    }

    /// Returns whether a register holds whatever was left in it, because another argument says that it is not used.
    fn is_unused(self, index: usize, kind: &Kind) -> bool {
        const CREATES: u64 = 0x40 | 0x40_0000;
        let (name, arguments) = (self.syscall.map_or("", |syscall| syscall.name), &self.call.arguments);
        match (name, index) {
            ("open" | "openat" | "mq_open", 1..) => {
                *kind == Kind::Mode && arguments[index - 1] & CREATES == 0
            }
            ("mmap" | "mmap2", 4..) => arguments[3] & 0x20 != 0,
            ("mremap", 4) => arguments[3] & 2 == 0,
            ("fcntl" | "fcntl64", 2) => matches!(arguments[1] as u32, 1 | 3 | 9 | 11 | 1025 | 1032 | 1034),
            ("bpf", 3..) => arguments[0] & 1 << 16 == 0,
            // With `ROBUST_UNLOCK`, a wake-up has a second address.
            ("futex" | "futex_time64", 4) if arguments[1] & 0x200 != 0 => false,
            ("futex" | "futex_time64", 3..) => {
                matches!((arguments[1] & 0x7f, index), (0, 4..) | (1 | 7, _) | (9 | 10, 4) | (10, 3))
            }
            _ => false,
        }
    }

    fn value(self, index: usize, kind: &'a Kind, result: Option<i64>) -> Option<Value<'a>> {
        if self.is_unused(index, kind) {
            return None;
        }
        let (int, before) =
            (self.call.arguments[index] as i32, self.call.arguments[index.saturating_sub(1)] as u32);
        let plain = || (int != 0).then_some(Value::Signed(int.into()));
        match kind {
            Kind::Int => plain(),
            Kind::Padding => None,
            Kind::Unsigned => (int != 0).then_some(Value::Unsigned((int as u32).into())),
            Kind::Long | Kind::Offset if !self.table.wide => plain(),
            Kind::Long | Kind::Offset => self.pointer(index).map(|value| Value::Signed(value as i64)),
            Kind::Size => self.pointer(index).map(Value::Unsigned),
            Kind::Hex | Kind::CloneArgs => self.pointer(index).map(Value::Hex),
            Kind::Mode => Some(Value::Mode(int as u16 as u32)),
            Kind::Pid => (int != 0).then_some(Value::Pid(int)),
            Kind::Directory if int == WORKING_DIRECTORY => Some(Value::Word("CWD")),
            Kind::Directory if int == -10002 => Some(Value::Word("PIDFS_ROOT")),
            Kind::Directory if int == -10003 => Some(Value::Word("NSFS_ROOT")),
            Kind::Directory if int == -10004 => Some(Value::Word("FAILFS_ROOT")),
            Kind::Descriptor | Kind::Directory => {
                let path = self.call.paths[index].as_deref().filter(|_| result != Some(BAD_DESCRIPTOR));
                Some(Value::Descriptor(int, path))
            }
            Kind::Named(set) => {
                (int != 0 || set.exactly(0).is_some()).then_some(Value::Named(set, int as u32))
            }
            Kind::SocketOption if before == 1 => self.named("socket_option", int as u32),
            Kind::SocketOption if before == 6 => self.named("tcp_option", int as u32),
            Kind::Protocol if matches!(self.call.arguments[0] as u32, 2 | 10) => {
                self.named("ip_protocol", int as u32)
            }
            Kind::SocketOption | Kind::Protocol => plain(),
            _ => {
                let address = self.pointer(index)?;
                // Nothing is filled in by a call that fails, and data is copied only on request.
                let due = kind
                    .peek(0, DataLimits::default())
                    .is_some_and(|peek| !peek.filled || result.is_some_and(|result| result >= 0));
                Some(match self.call.last_item(index) {
                    Some(_) => self.content(index, kind, result).unwrap_or(Value::Hex(address)),
                    None if due && self.copied => Value::Unread(address),
                    None => Value::Hex(address),
                })
            }
        }
    }

    fn content(self, index: usize, kind: &Kind, result: Option<i64>) -> Option<Value<'a>> {
        if *kind == Kind::Strings {
            let last = self.call.last_item(index)?;
            let whole = self.call.piece(index, last)?.is_empty();
            let items = (0..=last).take(usize::from(last) + usize::from(!whole));
            let items = items.map(|item| self.call.piece(index, item).map(string)).collect();
            return Some(Value::Strings { items, cut: !whole });
        }
        let bytes = self.call.piece(index, 0)?;
        let mut c = Cursor::new(bytes, self.endian);
        let of_length = |length: u64| Value::String { bytes, cut: (bytes.len() as u64) < length };
        let signals = || self.table.constants("signal");
        Some(match kind {
            Kind::String | Kind::Text => string(bytes),
            Kind::Name | Kind::Written => of_length(*self.call.arguments.get(index + 1)?),
            Kind::Read => of_length(result? as u64),
            Kind::Pair => Value::Pair([c.i32().ok()?, c.i32().ok()?]),
            Kind::Time => Value::Time { seconds: c.u64().ok()? as i64, nanoseconds: c.u64().ok()? as i64 },
            Kind::NarrowTime => {
                Value::Time { seconds: c.i32().ok()?.into(), nanoseconds: c.i32().ok()?.into() }
            }
            Kind::Signals => Value::Signals(signals()?, c.u64().ok()?),
            Kind::Status => match c.u32().ok().filter(|_| result != Some(0))? {
                0xffff => Value::Word("continued"),
                status if status & 0x7f == 0 => Value::Exited((status >> 8) as u8),
                status if status & 0x7f == 0x7f => {
                    Value::Signalled("stopped", signals()?, status >> 8 & 0xff)
                }
                status => {
                    let how = if status & 0x80 == 0 { "killed" } else { "dumped" };
                    Value::Signalled(how, signals()?, status & 0x7f)
                }
            },
            _ => Value::Address(self.socket_address(c)?),
        })
    }

    fn socket_address(self, mut c: Cursor<'a>) -> Option<SocketAddress<'a>> {
        let family = c.u16().ok()?;
        let rest = c.rest();
        let internet = || {
            let host = match family {
                2 => IpAddr::from(*rest.get(2..)?.first_chunk::<4>()?),
                10 => IpAddr::from(*rest.get(6..)?.first_chunk::<16>()?),
                _ => return None,
            };
            Some(SocketAddr::new(host, u16::from_be_bytes(*rest.first_chunk()?)))
        };
        let path =
            (family == 1 && !rest.is_empty()).then(|| if rest[0] == 0 { rest } else { until_nul(rest) });
        Some(SocketAddress {
            family: self.named("family", family.into())?.into(),
            internet: internet(),
            path,
        })
    }
}
