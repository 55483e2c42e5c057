//! `struct perf_event_header` and the record behind it.

use crate::{Cursor, Encoder, Endian};

/// A `Kind` is a record's type. Values from 64 up are written by tools, not by the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind(pub u32);

macro_rules! kinds {
    ($($name:ident = $value:expr,)*) => {
        impl Kind {
            $(pub const $name: Kind = Kind($value);)*

            /// Returns the name without its `PERF_RECORD_`, for the types that ferf knows.
            #[inline]
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(Kind::$name => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    MMAP = 1, LOST = 2, COMM = 3, EXIT = 4, THROTTLE = 5, UNTHROTTLE = 6, FORK = 7, READ = 8, SAMPLE = 9,
    MMAP2 = 10, AUX = 11, ITRACE_START = 12, LOST_SAMPLES = 13, SWITCH = 14, SWITCH_CPU_WIDE = 15,
    NAMESPACES = 16, KSYMBOL = 17, BPF_EVENT = 18, CGROUP = 19, TEXT_POKE = 20, AUX_OUTPUT_HW_ID = 21,
    CALLCHAIN_DEFERRED = 22,
    ATTR = 64, EVENT_TYPE = 65, TRACING_DATA = 66, BUILD_ID = 67, FINISHED_ROUND = 68, ID_INDEX = 69,
    AUXTRACE_INFO = 70, AUXTRACE = 71, AUXTRACE_ERROR = 72, THREAD_MAP = 73, CPU_MAP = 74, STAT_CONFIG = 75,
    STAT = 76, STAT_ROUND = 77, EVENT_UPDATE = 78, TIME_CONV = 79, FEATURE = 80, COMPRESSED = 81,
    FINISHED_INIT = 82, COMPRESSED2 = 83, BPF_METADATA = 84, SCHEDSTAT_CPU = 85, SCHEDSTAT_DOMAIN = 86,
}

impl Kind {
    /// Returns whether the record has the kernel's layout, which ends with a sample id.
    #[inline]
    pub fn is_kernel(self) -> bool {
        self.0 < 64
    }
}

/// These are bits of the header's `misc` field. Their meaning depends on the record's type.
pub mod misc {
    pub const MMAP_DATA: u16 = 1 << 13;
    pub const COMM_EXEC: u16 = 1 << 13;
    /// This marks a fork that a tool made up for a running process. Its maps follow, so the parent's must not be
    /// copied.
    pub const FORK_EXEC: u16 = 1 << 13;
    pub const SWITCH_OUT: u16 = 1 << 13;
    /// This marks a sum of short waits that ferf wrote early, with a time that only says which names it gets.
    pub const EARLY_SUM: u16 = 1 << 13;
    /// This marks a syscall's entry that ferf made up for a thread that it found blocked in that call.
    pub const FOUND_BLOCKED: u16 = 1 << 13;
    pub const EXACT_IP: u16 = 1 << 14;
    pub const SWITCH_OUT_PREEMPT: u16 = 1 << 14;
    pub const MMAP_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_SIZE: u16 = 1 << 15;
    /// This marks lost samples that a BPF filter has dropped on purpose.
    pub const LOST_SAMPLES_BPF: u16 = 1 << 15;
}

/// A `CpuMode` is the privilege level that an address belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CpuMode {
    #[default]
    Unknown = 0,
    Kernel = 1,
    User = 2,
    Hypervisor = 3,
    GuestKernel = 4,
    GuestUser = 5,
}

impl CpuMode {
    /// Returns what marks a symbol of this mode in a report.
    pub fn letter(self) -> u8 {
        match self {
            CpuMode::Kernel => b'k',
            CpuMode::User => b'.',
            CpuMode::GuestKernel => b'g',
            CpuMode::GuestUser => b'u',
            CpuMode::Hypervisor | CpuMode::Unknown => b'H',
        }
    }

    #[inline]
    pub fn from_misc(misc: u16) -> CpuMode {
        match misc & 7 {
            1 => CpuMode::Kernel,
            2 => CpuMode::User,
            3 => CpuMode::Hypervisor,
            4 => CpuMode::GuestKernel,
            5 => CpuMode::GuestUser,
            _ => CpuMode::Unknown,
        }
    }

    /// Goes by the address alone: the kernel has the upper half of the address space.
    #[inline]
    pub fn of_address(address: u64) -> CpuMode {
        if address >> 63 == 0 { CpuMode::User } else { CpuMode::Kernel }
    }

    /// This is `PERF_CONTEXT_MAX`: call chain entries from here up are markers, not addresses.
    pub const FIRST_MARKER: u64 = -4095i64 as u64;

    /// This is `PERF_CONTEXT_USER`.
    pub const USER_MARKER: u64 = -512i64 as u64;

    /// This is `PERF_CONTEXT_USER_DEFERRED`: the rest of the chain comes in a later record, and a cookie follows.
    pub const DEFERRED_MARKER: u64 = -640i64 as u64;

    /// Returns the name of a marker in a call chain, without its `PERF_CONTEXT_`.
    pub fn marker_name(entry: u64) -> Option<&'static str> {
        Some(match entry as i64 {
            -32 => "HV",
            -128 => "KERNEL",
            -512 => "USER",
            -640 => "USER_DEFERRED",
            -2048 => "GUEST",
            -2176 => "GUEST_KERNEL",
            -2560 => "GUEST_USER",
            _ => return None,
        })
    }

    /// Returns the mode that a marker in a call chain switches to. The kernel writes no chains for guests.
    #[inline]
    pub fn from_marker(marker: u64) -> CpuMode {
        match marker as i64 {
            -32 => CpuMode::Hypervisor,
            -128 => CpuMode::Kernel,
            -512 => CpuMode::User,
            _ => CpuMode::Unknown,
        }
    }
}

/// A `Header` holds the eight bytes that start every record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    pub misc: u16,
    pub size: u16,
}

impl Header {
    pub const SIZE: usize = 8;

    /// Sets bits in the `misc` of a record in this machine's byte order.
    pub fn mark(record: &mut [u8], bits: u16) {
        record.iter_mut().skip(4).zip(bits.to_ne_bytes()).for_each(|(byte, bits)| *byte |= bits);
    }

    /// Returns `None` when fewer than eight bytes are left.
    #[inline]
    pub fn parse(bytes: &[u8], endian: Endian) -> Option<Header> {
        let &[a, b, c, d, e, f, g, h] = bytes.first_chunk()?;
        Some(Header {
            kind: Kind(endian.u32([a, b, c, d])),
            misc: endian.u16([e, f]),
            size: endian.u16([g, h]),
        })
    }
}

/// This is one whole record.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub kind: Kind,
    pub misc: u16,
    pub endian: Endian,
    /// It holds the record with its header: at least eight bytes.
    bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// Returns the record at the start of `bytes`, unless it is incomplete or claims to be smaller than its header.
    #[inline]
    pub fn first(bytes: &'a [u8], endian: Endian) -> Option<Record<'a>> {
        let Header { kind, misc, size } = Header::parse(bytes, endian)?;
        let bytes = bytes.get(..size.into()).filter(|bytes| bytes.len() >= Header::SIZE)?;
        Some(Record { kind, misc, endian, bytes })
    }

    /// Returns the whole records at the start of `bytes`.
    #[inline]
    pub fn all(mut bytes: &'a [u8], endian: Endian) -> impl Iterator<Item = Record<'a>> {
        std::iter::from_fn(move || {
            let record = Record::first(bytes, endian)?;
            bytes = &bytes[record.size()..];
            Some(record)
        })
    }

    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn body(&self) -> Cursor<'a> {
        Cursor::new(&self.bytes[Header::SIZE..], self.endian)
    }

    #[inline]
    pub fn mode(&self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }
}

impl Encoder {
    /// This is the most that a record's body can hold: the header's size field has 16 bits.
    pub const LARGEST_BODY: usize = 0xfff8 - Header::SIZE;

    /// Appends a record whose body is what `body` appends.
    ///
    /// # Panics
    /// If the body is longer than [`Self::LARGEST_BODY`].
    pub fn record(&mut self, kind: Kind, misc: u16, body: impl FnOnce(&mut Encoder)) -> &mut Self {
        let start = self.out.len();
        body(self.u32(kind.0).u16(misc).u16(0));
        let size = u16::try_from(self.out.len() - start).expect("the caller keeps a record under 64 KiB");
        self.out[start + 6..start + 8].copy_from_slice(&self.endian.u16(size.to_ne_bytes()).to_ne_bytes());
        self
    }
}
