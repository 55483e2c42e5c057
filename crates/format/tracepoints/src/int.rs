//! C's integer types.

use crate::Machine;

/// A value of any of these is kept in a `u64`, extended by its sign if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Int {
    /// It is 1, 2, 4 or 8.
    pub bytes: u8,
    pub signed: bool,
}

impl Int {
    pub const BYTE: Int = Int { bytes: 1, signed: false };
    pub const INT: Int = Int { bytes: 4, signed: true };

    /// Returns the unsigned type of this size.
    pub fn sized(bytes: usize) -> Option<Int> {
        matches!(bytes, 1 | 2 | 4 | 8).then_some(Int { bytes: bytes as u8, signed: false })
    }

    /// Returns the type that these words name, if C or the kernel's common headers define it.
    pub fn named(words: &[&str], machine: Machine) -> Option<Int> {
        let (has, long) = (|word| words.contains(&word), machine.address().bytes);
        let last = words.iter().rfind(|word| !matches!(**word, "const" | "volatile"))?;
        let (bytes, signed) = match last.trim_start_matches("__") {
            "char" | "short" | "int" | "long" | "signed" | "unsigned" => {
                let bytes = match words.iter().filter(|word| **word == "long").count() {
                    0 if has("char") => 1,
                    0 if has("short") => 2,
                    0 => 4,
                    1 => long,
                    _ => 8,
                };
                (bytes, !has("unsigned"))
            }
            "u8" | "uint8_t" | "bool" | "_Bool" => (1, false),
            "s8" | "int8_t" => (1, true),
            "u16" | "uint16_t" | "le16" | "be16" | "umode_t" => (2, false),
            "s16" | "int16_t" => (2, true),
            "u32" | "uint32_t" | "le32" | "be32" | "uint" | "dev_t" | "gfp_t" => (4, false),
            "s32" | "int32_t" | "pid_t" => (4, true),
            "u64" | "uint64_t" | "le64" | "be64" | "sector_t" => (8, false),
            "s64" | "int64_t" | "loff_t" | "ktime_t" => (8, true),
            "size_t" | "uintptr_t" | "ulong" => (long, false),
            "ssize_t" | "ptrdiff_t" => (long, true),
            _ => return None,
        };
        Some(Int { bytes, signed })
    }

    /// Converts a value to this type.
    #[inline]
    pub fn fit(self, value: u64) -> u64 {
        let unused = 64 - 8 * u32::from(self.bytes);
        if self.signed { ((value << unused) as i64 >> unused) as u64 } else { value << unused >> unused }
    }

    pub fn promoted(self) -> Int {
        if self.bytes < 4 { Int::INT } else { self }
    }

    /// Returns the type that an operation on two values is done in.
    pub fn common(self, other: Int) -> Int {
        std::cmp::max_by_key(self.promoted(), other.promoted(), |int| (int.bytes, !int.signed))
    }
}

impl Machine {
    /// Returns the type `unsigned long`.
    pub(crate) fn address(self) -> Int {
        Int { bytes: if self.wide { 8 } else { 4 }, signed: false }
    }
}
