//! The offsets and addresses that the reader needs, out of the JVM's tables.

use ferf_diagnostic::{Diagnostic, diagnostic};

use super::bytes::Offset;
use super::tables::Tables;
use crate::Memory;
use crate::memory::Pages;

/// This variable is set once the JVM has made its first stubs.
pub(super) const CALL_STUB_RETURN: &str = "StubRoutines::_call_stub_return_address";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    Java17,
    Java21,
}

/// Returns `None` if the JVM does not tell its version yet.
pub(super) fn version(tables: &Tables, memory: &dyn Memory) -> Option<Result<Version, Diagnostic>> {
    let address = |name| tables.address(&format!("Abstract_VM_Version::{name}")).ok();
    match memory.u32(address("_vm_major_version")?)? {
        0 => None,
        17 => Some(Ok(Version::Java17)),
        21 => Some(Ok(Version::Java21)),
        _ => {
            let release = Pages::new(memory).string(memory.u64(address("_s_vm_release")?)?)?;
            Some(Err(
                diagnostic!("it is HotSpot {release}, and ferf reads only 17 and 21").fix(super::USE_A_MAP)
            ))
        }
    }
}

/// Declares [`Layout`], with the table's entry for each field.
macro_rules! layout {
    ($($field:ident: $type:ty = $table:ident($name:expr $(, $name_in_21:expr)?),)*) => {
        /// A `Layout` is the same for as long as the process lives.
        pub(super) struct Layout {
            /// See [`super::bytes::Stream::lowest_byte`].
            pub lowest_byte: u8,
            $(pub $field: $type,)*
        }

        impl Layout {
            pub fn new(tables: &Tables, version: Version) -> Result<Layout, Diagnostic> {
                let is_21 = version == Version::Java21;
                let pick = |names: &[&'static str]| names[if is_21 { names.len() - 1 } else { 0 }];
                Ok(Layout { lowest_byte: is_21.into(), $($field: tables.$table(pick(&[$name $(, $name_in_21)?]))?,)* })
            }
        }
    };
}

layout! {
    call_stub_return: u64 = address(CALL_STUB_RETURN),
    call_wrapper_slot: i32 = constant("frame::entry_frame_call_wrapper_offset"),
    java_heap: u64 = address("Universe::_collectedHeap"),
    java_heap_collections: Offset = offset("CollectedHeap::_total_collections"),
    perf_data: u64 = address("PerfMemory::_start"),

    code_heaps: u64 = address("CodeCache::_heaps"),
    array_length: Offset = offset("GrowableArrayBase::_len"),
    array_data: Offset = offset("GrowableArray<int>::_data"),
    heap_memory: Offset = offset("CodeHeap::_memory"),
    heap_segment_map: Offset = offset("CodeHeap::_segmap"),
    heap_segment_shift: Offset = offset("CodeHeap::_log2_segment_size"),
    space_start: Offset = offset("VirtualSpace::_low_boundary"),
    space_end: Offset = offset("VirtualSpace::_high_boundary"),
    block_bytes: Offset = size("HeapBlock"),
    block_used: Offset = offset("HeapBlock::Header::_used"),

    blob_name: Offset = offset("CodeBlob::_name"),
    blob_size: Offset = offset("CodeBlob::_size"),
    blob_header_size: Offset = offset("CodeBlob::_header_size"),
    blob_code_start: Offset = offset("CodeBlob::_code_begin"),
    blob_code_end: Offset = offset("CodeBlob::_code_end"),
    blob_frame_words: Offset = offset("CodeBlob::_frame_size"),
    blob_frame_complete: Offset = offset("CodeBlob::_frame_complete_offset"),

    nmethod_bytes: Offset = size("nmethod"),
    nmethod_id: Offset = offset("nmethod::_compile_id"),
    nmethod_method: Offset = offset("CompiledMethod::_method"),
    nmethod_entry_bci: Offset = offset("nmethod::_entry_bci"),
    nmethod_deopt_handler: Offset = offset("CompiledMethod::_deopt_handler_begin"),
    nmethod_handle_deopt_handler: Offset = offset("CompiledMethod::_deopt_mh_handler_begin"),
    nmethod_original_pc: Offset = offset("nmethod::_orig_pc_offset"),
    nmethod_stubs: Offset = offset("nmethod::_stub_offset"),
    nmethod_metadata: Offset = offset("nmethod::_metadata_offset"),
    nmethod_scopes: Offset = offset("CompiledMethod::_scopes_data_begin"),
    nmethod_descriptors: Offset = offset("nmethod::_scopes_pcs_offset"),
    nmethod_dependencies: Offset = offset("nmethod::_dependencies_offset"),
    descriptor_bytes: Offset = size("PcDesc"),
    descriptor_pc: Offset = offset("PcDesc::_pc_offset"),
    descriptor_scope: Offset = offset("PcDesc::_scope_decode_offset"),

    interpreter: u64 = address("AbstractInterpreter::_code"),
    queue_buffer: Offset = offset("StubQueue::_stub_buffer"),
    queue_end: Offset = offset("StubQueue::_queue_end"),
    codelet_size: Offset = offset("InterpreterCodelet::_size"),
    codelet_description: Offset = offset("InterpreterCodelet::_description"),

    method_body: Offset = offset("Method::_constMethod"),
    body_bytes: Offset = size("ConstMethod"),
    body_pool: Offset = offset("ConstMethod::_constants"),
    body_words: Offset = offset("ConstMethod::_constMethod_size"),
    body_flags: Offset = offset("ConstMethod::_flags", "ConstMethod::_flags._flags"),
    body_code_size: Offset = offset("ConstMethod::_code_size"),
    body_name: Offset = offset("ConstMethod::_name_index"),
    has_lines: i32 = constant("ConstMethod::_has_linenumber_table", "ConstMethodFlags::_misc_has_linenumber_table"),
    pool_bytes: Offset = size("ConstantPool"),
    pool_class: Offset = offset("ConstantPool::_pool_holder"),
    pool_length: Offset = offset("ConstantPool::_length"),
    pool_source_file: Offset = offset("ConstantPool::_source_file_name_index"),
    class_name: Offset = offset("Klass::_name"),
    class_pool: Offset = offset("InstanceKlass::_constants"),
    class_loader: Offset = offset("Klass::_class_loader_data"),
    loader_bytes: Offset = size("ClassLoaderData"),
    loader_object: Offset = offset("ClassLoaderData::_class_loader"),
    loader_is_for_one_class: Offset = offset("ClassLoaderData::_has_class_mirror_holder"),
    symbol_length: Offset = offset("Symbol::_length"),
    symbol_text: Offset = offset("Symbol::_body"),
}
