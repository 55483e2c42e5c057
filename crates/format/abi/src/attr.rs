//! `struct perf_event_attr`.

use crate::{Cursor, Encoder, Endian, Short};

/// This is `PERF_REG_ARM64_LR`, in a mask of registers.
pub const ARM64_LINK_REGISTER: u64 = 1 << 30;

/// This is `perf_type_id`. Other values name PMUs in sysfs.
pub mod pmu {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const HW_CACHE: u32 = 3;
    pub const RAW: u32 = 4;
    pub const BREAKPOINT: u32 = 5;

    /// These are the PMUs of AMD's instruction-based sampling, whose interrupt comes well after the sampled
    /// instruction.
    pub const IBS_NAMES: [&str; 2] = ["ibs_op", "ibs_fetch"];
}

/// These are the `perf_sw_ids` that ferf treats specially.
pub mod software {
    pub const CPU_CLOCK: u64 = 0;
    pub const TASK_CLOCK: u64 = 1;
    pub const CONTEXT_SWITCHES: u64 = 3;
    pub const CPU_MIGRATIONS: u64 = 4;
    pub const MINOR_FAULTS: u64 = 5;
    pub const MAJOR_FAULTS: u64 = 6;
    pub const DUMMY: u64 = 9;
    pub const BPF_OUTPUT: u64 = 10;
    pub const CGROUP_SWITCHES: u64 = 11;
}

macro_rules! bits {
    ($(#[$doc:meta])* $module:ident { $($name:ident = $bit:expr,)* }) => {
        $(#[$doc])*
        pub mod $module {
            $(pub const $name: u64 = 1 << $bit;)*
            /// It lists every bit with its name, in the order that perf prints them.
            pub const NAMES: &[(u64, &str)] = &[$(($name, stringify!($name)),)*];
        }
    };
}

bits! {
    /// These are the one-bit fields of the attr. Bits 15 and 16 hold `precise_ip`.
    flag {
        DISABLED = 0, INHERIT = 1, PINNED = 2, EXCLUSIVE = 3, EXCLUDE_USER = 4, EXCLUDE_KERNEL = 5,
        EXCLUDE_HV = 6, EXCLUDE_IDLE = 7, MMAP = 8, COMM = 9, FREQ = 10, INHERIT_STAT = 11,
        ENABLE_ON_EXEC = 12, TASK = 13, WATERMARK = 14, MMAP_DATA = 17, SAMPLE_ID_ALL = 18,
        EXCLUDE_HOST = 19, EXCLUDE_GUEST = 20, EXCLUDE_CALLCHAIN_KERNEL = 21, EXCLUDE_CALLCHAIN_USER = 22,
        MMAP2 = 23, COMM_EXEC = 24, USE_CLOCKID = 25, CONTEXT_SWITCH = 26, WRITE_BACKWARD = 27,
        NAMESPACES = 28, KSYMBOL = 29, BPF_EVENT = 30, AUX_OUTPUT = 31, CGROUP = 32, TEXT_POKE = 33,
        BUILD_ID = 34, INHERIT_THREAD = 35, REMOVE_ON_EXEC = 36, SIGTRAP = 37, DEFER_CALLCHAIN = 38,
        DEFER_OUTPUT = 39,
    }
}

bits! {
    /// This is `perf_event_sample_format`.
    field {
        IP = 0, TID = 1, TIME = 2, ADDR = 3, READ = 4, CALLCHAIN = 5, ID = 6, CPU = 7, PERIOD = 8,
        STREAM_ID = 9, RAW = 10, BRANCH_STACK = 11, REGS_USER = 12, STACK_USER = 13, IDENTIFIER = 16,
        REGS_INTR = 18, DATA_SRC = 15, WEIGHT = 14, TRANSACTION = 17, PHYS_ADDR = 19, AUX = 20, CGROUP = 21,
        DATA_PAGE_SIZE = 22, CODE_PAGE_SIZE = 23, WEIGHT_STRUCT = 24,
    }
}

bits! {
    /// This is `perf_event_read_format`.
    read { TOTAL_TIME_ENABLED = 0, TOTAL_TIME_RUNNING = 1, ID = 2, GROUP = 3, LOST = 4, }
}

bits! {
    /// This is `perf_branch_sample_type`.
    branch {
        USER = 0, KERNEL = 1, HV = 2, ANY = 3, ANY_CALL = 4, ANY_RETURN = 5, IND_CALL = 6, ABORT_TX = 7,
        IN_TX = 8, NO_TX = 9, COND = 10, CALL_STACK = 11, IND_JUMP = 12, CALL = 13, NO_FLAGS = 14,
        NO_CYCLES = 15, TYPE_SAVE = 16, HW_INDEX = 17, PRIV_SAVE = 18, COUNTERS = 19,
    }
}

bits! {
    /// These are the one-bit fields of `aux_action`.
    aux_action { AUX_START_PAUSED = 0, AUX_PAUSE = 1, AUX_RESUME = 2, }
}

const PRECISE_SHIFT: u32 = 15;

/// Returns those of `bits` that `names` lacks.
pub(crate) fn unnamed(bits: u64, names: &[(u64, &str)]) -> u64 {
    names.iter().fold(bits, |rest, (bit, _)| rest & !bit)
}

/// These are the `sample_simd_*` fields: which vector and predicate registers samples hold, and their sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SimdRegisters {
    pub enabled: u16,
    pub predicate_words: u16,
    pub vector_words: u16,
    pub predicates_intr: u32,
    pub predicates_user: u32,
    pub vectors_intr: u64,
    pub vectors_user: u64,
}

/// An `Attr` says what to count and what each sample holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attr {
    pub pmu: u32,
    /// It is the size that the writer gave the structure.
    pub size: u32,
    pub config: u64,
    /// It is the frequency when [`flag::FREQ`] is set.
    pub sample_period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    /// It counts bytes when [`flag::WATERMARK`] is set, else samples.
    pub wakeup: u32,
    pub bp_type: u32,
    pub config1: u64,
    pub config2: u64,
    pub branch_sample_type: u64,
    pub sample_regs_user: u64,
    pub sample_stack_user: u32,
    pub clockid: i32,
    pub sample_regs_intr: u64,
    pub aux_watermark: u32,
    pub sample_max_stack: u16,
    pub aux_sample_size: u32,
    pub aux_action: u32,
    pub sig_data: u64,
    pub config3: u64,
    pub config4: u64,
    pub simd: SimdRegisters,
    /// It is the offset of the first byte that was set in a reserved field, or behind those that ferf knows.
    pub unknown_byte: Option<u32>,
}

impl Attr {
    /// This is `PERF_ATTR_SIZE_VER0`.
    pub const SMALLEST_SIZE: u32 = 64;
    /// This is what ferf writes unless an event needs more, because perf refuses a file whose attr is larger than its
    /// own.
    pub const SIZE: u32 = 128;
    /// This includes the SIMD registers, which are the last fields that ferf knows.
    const DECODED_SIZE: usize = 176;

    pub fn new(pmu: u32, config: u64) -> Attr {
        Attr { pmu, config, size: Self::SIZE, ..Attr::default() }
    }

    /// Returns the smallest size from [`Self::SIZE`] on that holds its configs.
    pub fn needed_size(&self) -> u32 {
        match (self.config3, self.config4) {
            (0, 0) => Self::SIZE,
            (_, 0) => Self::SIZE + 8,
            _ => Self::SIZE + 16,
        }
    }

    /// Returns what it asks of the kernel that ferf does not know. That may change the layout or the meaning of its
    /// records.
    pub fn unknown_part(&self) -> Option<String> {
        let masks = [
            ("sample_type", self.sample_type, field::NAMES),
            ("read_format", self.read_format, read::NAMES),
            ("branch_sample_type", self.branch_sample_type, branch::NAMES),
            ("the attr's flags", self.flags & !(3 << PRECISE_SHIFT), flag::NAMES),
            ("aux_action", self.aux_action.into(), aux_action::NAMES),
        ];
        let mut unknown = masks.into_iter().map(|(field, bits, names)| (field, unnamed(bits, names)));
        let bit = unknown.find(|&(_, bits)| bits != 0);
        bit.map(|(field, bits)| format!("bit {} of {field}", bits.trailing_zeros()))
            .or_else(|| self.unknown_byte.map(|offset| format!("a field at byte {offset} of the attr")))
    }

    /// Gives each the size of the largest, because a recording has one size for all its attrs.
    pub fn share_size<'a>(attrs: impl Iterator<Item = &'a mut Attr>) {
        let attrs: Vec<_> = attrs.collect();
        let size = attrs.iter().map(|attr| attr.size).max().unwrap_or(0);
        attrs.into_iter().for_each(|attr| attr.size = size);
    }

    /// Returns whether any of these [`flag`] bits is set.
    #[inline]
    pub fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    pub fn set(&mut self, flags: u64, on: bool) {
        self.flags = if on { self.flags | flags } else { self.flags & !flags };
    }

    /// Returns whether samples hold any of these [`field`]s.
    #[inline]
    pub fn samples(&self, fields: u64) -> bool {
        self.sample_type & fields != 0
    }

    pub fn precise_ip(&self) -> u8 {
        (self.flags >> PRECISE_SHIFT) as u8 & 3
    }

    pub fn set_precise_ip(&mut self, level: u8) {
        self.flags = self.flags & !(3 << PRECISE_SHIFT) | u64::from(level & 3) << PRECISE_SHIFT;
    }

    /// Returns whether it is the event that counts nothing and only carries side-band records.
    pub fn is_dummy(&self) -> bool {
        (self.pmu, self.config) == (pmu::SOFTWARE, software::DUMMY)
    }

    /// Returns whether `--call-graph unwind` made its call chains. It leaves the size of the copies, which are gone.
    pub fn was_unwound(&self) -> bool {
        self.sample_stack_user != 0 && !self.samples(field::STACK_USER)
    }

    /// Returns whether AMD's IBS takes its samples. `ibs` has the types of that machine's [`pmu::IBS_NAMES`]. The
    /// kernel passes the CPU's precise events on to IBS.
    pub fn uses_ibs(&self, ibs: &[u32]) -> bool {
        let passed_on = self.precise_ip() > 0 && matches!(self.pmu, pmu::HARDWARE | pmu::RAW);
        ibs.contains(&self.pmu) || (passed_on && !ibs.is_empty())
    }

    /// Returns whether a BPF program writes its samples.
    pub fn is_bpf_output(&self) -> bool {
        (self.pmu, self.config) == (pmu::SOFTWARE, software::BPF_OUTPUT)
    }

    /// Returns the clock that its records' times are on, unless that is the kernel's own.
    pub fn chosen_clock(&self) -> Option<i32> {
        self.has(flag::USE_CLOCKID).then_some(self.clockid)
    }

    /// Returns whether it counts nanoseconds on a CPU.
    pub fn is_clock(&self) -> bool {
        self.pmu == pmu::SOFTWARE && matches!(self.config, software::CPU_CLOCK | software::TASK_CLOCK)
    }

    /// Returns the config of a hardware or cache event without its upper half, which names a core type on hybrid CPUs.
    pub fn generic_config(&self) -> Option<u64> {
        matches!(self.pmu, pmu::HARDWARE | pmu::HW_CACHE).then_some(self.config & 0xffff_ffff)
    }

    /// Reads an attr of any size. Fields that the writer lacked are zero.
    pub fn decode(cursor: &mut Cursor) -> Result<Attr, Short> {
        let mut peek = *cursor;
        peek.u32()?;
        let size = match peek.u32()? {
            0 => Self::SMALLEST_SIZE,
            size if size < Self::SMALLEST_SIZE => return Err(Short),
            size => size,
        };
        let stored = cursor.bytes(size.into())?;
        let mut whole = [0; Self::DECODED_SIZE];
        let shared = stored.len().min(whole.len());
        whole[..shared].copy_from_slice(&stored[..shared]);
        let c = &mut Cursor::new(&whole, cursor.endian());
        let mut reserved = (110..112).chain(150..152).chain(Self::DECODED_SIZE..stored.len());
        Ok(Attr {
            pmu: c.u32()?,
            size: c.u32().map(|_| size)?,
            config: c.u64()?,
            sample_period: c.u64()?,
            sample_type: c.u64()?,
            read_format: c.u64()?,
            flags: bit_field_order(c.u64()?, c.endian()),
            wakeup: c.u32()?,
            bp_type: c.u32()?,
            config1: c.u64()?,
            config2: c.u64()?,
            branch_sample_type: c.u64()?,
            sample_regs_user: c.u64()?,
            sample_stack_user: c.u32()?,
            clockid: c.i32()?,
            sample_regs_intr: c.u64()?,
            aux_watermark: c.u32()?,
            sample_max_stack: (c.u16()?, c.u16()?).0,
            aux_sample_size: c.u32()?,
            aux_action: if c.endian().is_big() { c.u32()?.reverse_bits() } else { c.u32()? },
            sig_data: c.u64()?,
            config3: c.u64()?,
            config4: c.u64()?,
            simd: SimdRegisters {
                enabled: c.u16()?,
                predicate_words: c.u16()?,
                vector_words: (c.u16()?, c.u16()?).0,
                predicates_intr: c.u32()?,
                predicates_user: c.u32()?,
                vectors_intr: c.u64()?,
                vectors_user: c.u64()?,
            },
            unknown_byte: reserved
                .find(|&at| stored.get(at).is_some_and(|&byte| byte != 0))
                .map(|at| at as u32),
        })
    }

    /// Appends exactly `self.size` bytes.
    pub fn encode(&self, e: &mut Encoder) {
        let (end, flags) = (e.out.len() + self.size as usize, bit_field_order(self.flags, e.endian));
        e.u32(self.pmu).u32(self.size);
        e.words([self.config, self.sample_period, self.sample_type, self.read_format, flags]);
        e.u32(self.wakeup).u32(self.bp_type);
        e.words([self.config1, self.config2, self.branch_sample_type, self.sample_regs_user]);
        e.u32(self.sample_stack_user).i32(self.clockid).u64(self.sample_regs_intr);
        e.u32(self.aux_watermark).u16(self.sample_max_stack).u16(0);
        let aux_action = if e.endian.is_big() { self.aux_action.reverse_bits() } else { self.aux_action };
        e.u32(self.aux_sample_size).u32(aux_action).words([self.sig_data, self.config3, self.config4]);
        let simd = &self.simd;
        e.u16(simd.enabled).u16(simd.predicate_words).u16(simd.vector_words).u16(0);
        e.u32(simd.predicates_intr).u32(simd.predicates_user).words([simd.vectors_intr, simd.vectors_user]);
        e.out.resize(end, 0);
    }
}

/// Big-endian compilers fill a bit field from its top bit down.
fn bit_field_order(word: u64, endian: Endian) -> u64 {
    if endian.is_big() { word.reverse_bits() } else { word }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_flag_is_the_top_bit_of_its_first_byte_on_a_big_endian_machine() {
        for endian in [Endian::Native, Endian::Swapped] {
            let attr = Attr { flags: flag::DISABLED | flag::FREQ, clockid: -1, ..Attr::new(1, 2) };
            let mut encoder = Encoder::new(endian);
            attr.encode(&mut encoder);
            assert_eq!(encoder.out[40..42], if endian.is_big() { [0x80, 0x20] } else { [0x01, 0x04] });
            assert_eq!(Attr::decode(&mut Cursor::new(&encoder.out, endian)), Ok(attr));
        }
    }

    #[test]
    fn an_attr_from_a_later_kernel_is_read_up_to_its_own_end() {
        let mut encoder = Encoder::default();
        Attr { size: 200, config3: 7, ..Attr::new(4, 0x3c) }.encode(&mut encoder);
        encoder.u64(99);
        let mut cursor = Cursor::new(&encoder.out, Endian::Native);
        assert_eq!(Attr::decode(&mut cursor).map(|attr| attr.config3), Ok(7));
        assert_eq!(cursor.u64(), Ok(99));
    }
}
