//! One entry of a sample's stack, before it has a name.

use ferf_abi::CpuMode;

/// [`crate::Resolver::locate`] finds the object and the function of a frame of any kind, and [`crate::Resolver::scopes`] its
/// source line. So a consumer that goes through those need not look at the kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: FrameKind,
    pub mode: CpuMode,
    pub address: u64,
    /// It is true if the functions that were inlined here are to be shown.
    pub inlines: bool,
}

// Stacks are copied and compared frame by frame, and a frame is passed in two registers.
const _: () = assert!(size_of::<Frame>() == 16);

/// A `FrameKind` says what a frame's address stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// It lies in the instruction that is meant.
    Instruction,
    /// It is the one after a call, which can be another line's or another function's. The kernel's chains also have
    /// this kind for interrupted code, and for whatever the kernel took for a frame.
    Return,
    /// It is a return address that the recorder found by an unwind table, and so surely follows a call.
    UnwoundReturn,
    /// It is no machine code's, and stands for a [`ferf_abi::RuntimeFrame`].
    Runtime,
}

impl Frame {
    /// Makes the frame of an instruction by itself.
    #[inline]
    pub fn at(mode: CpuMode, address: u64) -> Frame {
        Frame { kind: FrameKind::Instruction, mode, address, inlines: false }
    }

    #[inline]
    pub fn is_return(self) -> bool {
        matches!(self.kind, FrameKind::Return | FrameKind::UnwoundReturn)
    }

    /// Returns what a [`ferf_process::PlaceCache`] knows it by. The role is 0 for [`Frame::at`], and leaves the bit
    /// with the value 8 to the caller.
    #[inline(always)]
    pub fn key(self) -> (CpuMode, u64, u8) {
        const _: () = assert!((FrameKind::Runtime as u8) < 4);
        (self.mode, self.address, self.kind as u8 | u8::from(self.inlines) << 2)
    }
}
