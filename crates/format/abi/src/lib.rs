//! `perf_event_attr` and borrowed views of records, in either byte order.
//!
//! The caller brings the bytes, from a ring or a file; this crate does no I/O. Views borrow from those bytes
//! and allocate nothing. A [`SampleLayout`] is worked out once for each event, so reading a sample is a few
//! loads at known offsets. Names follow the kernel's `include/uapi/linux/perf_event.h`.

pub mod attr;
mod attr_text;
pub mod auxtrace;
pub mod branch;
mod build_id;
mod bytes;
mod cache_event;
mod clock;
mod cut;
pub mod frame_list;
mod own_record;
mod prefetch;
mod printable;
pub mod record;
pub mod registers;
mod runtime_frame;
pub mod sample;
mod sample_id;
pub mod schedstat;
pub mod sideband;
mod size_text;
pub mod source;
pub mod span;
pub mod stat;
pub mod syscall_strings;

pub use attr::Attr;
pub use attr_text::{CACHE_NAMES, CACHE_OPERATIONS, HARDWARE_NAMES, SOFTWARE_NAMES};
pub use build_id::BuildId;
pub use bytes::{Cursor, Encoder, Endian, Short, Words, until_nul};
pub use cache_event::CacheEvent;
pub use clock::{CLOCKS, clock_name};
pub use cut::Cut;
pub use own_record::OwnRecord;
pub use prefetch::{prefetch, prefetch_beyond};
pub use printable::printable;
pub use record::{CpuMode, Kind, Record};
pub use runtime_frame::RuntimeFrame;
pub use sample::{Sample, SampleLayout};
pub use sample_id::SampleId;
pub use size_text::{binary_size, page_size};
pub use source::DataSource;
