//! The lists in which an interpreter keeps its frames, and the copy of one that is made as a sample is taken.

/// A `FrameList` says how to get from a process to its threads, and from a thread to its frames. All but the first field are
/// offsets in structures.
///
/// A sample belongs to the thread whose `pthread_t` is the nearest above the stack pointer, because C libraries put that at
/// the top of a thread's stack. The first thread's stack is above them all, and it comes last in its list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameList {
    /// It is the address of the pointer to the first interpreter.
    pub first_interpreter: u64,
    pub next_interpreter: u64,
    pub first_thread: u64,
    pub next_thread: u64,
    pub pthread: u64,
    /// A thread points here at its innermost frame, or at a structure on its stack that does.
    pub current: u64,
    /// It is the offset of the frame's pointer in that structure, if there is one.
    pub through: Option<u64>,
    pub previous: u64,
    pub code: u64,
    pub instruction: u64,
    pub kind: u64,
    /// A code object has two words here by which it differs from an earlier one at the same address.
    pub identity: u64,
}

impl FrameList {
    /// No more frames are copied.
    pub const MAX_FRAMES: usize = 640;
    /// It stands for the distance from a stack pointer to a `pthread_t` that is below it.
    pub const FARTHEST: u64 = 1 << 62;
    /// The lowest bits of a pointer to code can be flags.
    pub const CODE_MASK: u64 = !7;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ListedFrame {
    pub address: u64,
    pub code: u64,
    pub instruction: u64,
    pub kind: u8,
    pub identity: [u64; 2],
}

/// `ListedFrames` are a thread's, from the innermost outwards.
#[derive(Clone, Debug, Default)]
pub struct ListedFrames {
    /// It is what the thread had at [`FrameList::current`].
    pub current: u64,
    pub frames: Vec<ListedFrame>,
}
