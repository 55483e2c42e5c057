//! The layouts of the structures that a filter and ferf exchange.

use std::ffi::{c_char, c_int, c_void};

/// This is `struct perf_dlfilter_sample`. A filter that was built for an earlier one reads only its start.
#[repr(C)]
pub struct Sample {
    pub size: u32,
    pub latencies: [u16; 2],
    pub ip: u64,
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub addr: u64,
    pub id: u64,
    pub stream_id: u64,
    pub period: u64,
    pub weight: u64,
    pub transaction: u64,
    pub instructions: u64,
    pub cycles: u64,
    pub cpu: i32,
    pub flags: u32,
    pub data_src: u64,
    pub phys_addr: u64,
    pub data_page_size: u64,
    pub code_page_size: u64,
    pub cgroup: u64,
    pub cpu_mode: u8,
    pub has_code_address: bool,
    pub misc: u16,
    pub raw_size: u32,
    pub raw: *const u8,
    pub branch_count: u64,
    pub branches: *const [u64; 3],
    pub chain_length: u64,
    pub chain: *const u64,
    pub event: *const c_char,
    pub machine_pid: i32,
    pub vcpu: i32,
}

/// This is `struct perf_dlfilter_al`. The first version of the interface lacks the last field.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Location {
    pub size: u32,
    pub distance: u32,
    pub symbol: *const c_char,
    pub offset: u64,
    pub symbol_start: u64,
    pub symbol_end: u64,
    pub object: *const c_char,
    pub binding: u8,
    pub is_64_bit: u8,
    pub is_kernel: u8,
    pub build_id_size: u32,
    pub build_id: *const u8,
    pub is_filtered: u8,
    pub command: *const c_char,
    pub private: *const c_void,
}

/// This is the start of `struct perf_dlfilter_fns`. The first version has a reserved slot in place of the last.
#[repr(C)]
pub struct Callbacks {
    pub resolve_ip: unsafe extern "C" fn(*mut c_void) -> *const Location,
    pub resolve_addr: unsafe extern "C" fn(*mut c_void) -> *const Location,
    pub args: unsafe extern "C" fn(*mut c_void, *mut c_int) -> *const *const c_char,
    pub resolve_address: unsafe extern "C" fn(*mut c_void, u64, *mut u32) -> i32,
    pub insn: unsafe extern "C" fn(*mut c_void, *mut u32) -> *const u8,
    pub srcline: unsafe extern "C" fn(*mut c_void, *mut u32) -> *const c_char,
    pub attr: unsafe extern "C" fn(*mut c_void) -> *const u64,
    pub object_code: unsafe extern "C" fn(*mut c_void, u64, *mut u8, u32) -> i32,
    pub al_cleanup: extern "C" fn(*mut c_void, *mut c_void),
}

pub type Start = unsafe extern "C" fn(*mut *mut c_void, *mut c_void) -> c_int;
pub type Stop = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;
pub type FilterEvent = unsafe extern "C" fn(*mut c_void, *const Sample, *mut c_void) -> c_int;
pub type Describe = unsafe extern "C" fn(*mut *const c_char) -> *const c_char;
