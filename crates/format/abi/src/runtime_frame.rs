//! The frames of a language's runtime, as call chains hold them.

/// A `RuntimeFrame` is a line of a function that a runtime ran, such as one of Python's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RuntimeFrame {
    /// It is the number that the recording defines the function by.
    pub function: u32,
    /// It is 0 if it is not known.
    pub line: u32,
}

impl RuntimeFrame {
    /// No CPU has code at an address whose highest byte is this.
    const TAG: u64 = 0xc1;
    const LINE_BITS: u32 = 24;

    /// Returns the word that stands for it in a chain. A line that does not fit there is left out.
    pub fn address(self) -> u64 {
        let line = if self.line >> Self::LINE_BITS == 0 { self.line } else { 0 };
        Self::TAG << 56 | u64::from(self.function) << Self::LINE_BITS | u64::from(line)
    }

    #[inline]
    pub fn at(address: u64) -> Option<RuntimeFrame> {
        (address >> 56 == Self::TAG).then_some(RuntimeFrame {
            function: (address >> Self::LINE_BITS) as u32,
            line: address as u32 % (1 << Self::LINE_BITS),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_too_large_is_absent_and_never_another() {
        let stored = |line| RuntimeFrame::at(RuntimeFrame { function: u32::MAX, line }.address()).unwrap();
        assert_eq!(stored(0xff_ffff), RuntimeFrame { function: u32::MAX, line: 0xff_ffff });
        assert_eq!(stored(0x100_0007), RuntimeFrame { function: u32::MAX, line: 0 });
        assert_eq!(RuntimeFrame::at(crate::Cut::TooDeep.address()), None);
    }
}
