//! Where V8's objects have their fields. Most of it comes from the `v8dbg_` variables that V8 exports for debuggers.

use std::ops::RangeInclusive;

use ferf_diagnostic::{Diagnostic, diagnostic};

/// `Types` holds instance types, which an object's map gives.
pub(super) struct Types {
    pub first_nonstring: u16,
    pub map: u16,
    pub functions: RangeInclusive<u16>,
    pub shared: u16,
    pub scope_info: u16,
    pub script: u16,
    pub debug_info: u16,
    pub bytecode: u16,
    pub interpreter_data: u16,
    pub code: u16,
    pub instruction_stream: u16,
    pub byte_arrays: [u16; 2],
    pub arrays: [u16; 3],
}

/// `Markers` holds the types of the frames that have a marker where a function's frame has its context.
pub(super) struct Markers {
    pub entries: [u64; 2],
    pub webassembly: RangeInclusive<u64>,
    pub regexp: u64,
}

/// `Unpublished` holds the offsets that one of the versions does not export, or exports wrongly.
pub(super) struct Unpublished {
    /// It is where `Code` has its deoptimization data, or its bytecode if it is baseline code.
    pub code_data: usize,
    /// It is where `Code` has its source positions, or its bytecode offsets if it is baseline code.
    pub code_positions: usize,
    pub code_size: usize,
    pub bytecode_positions: usize,
}

/// These offsets are the same in both versions.
pub(super) const MAP_INSTANCE_TYPE: usize = 12;
pub(super) const ARRAY_LENGTH: usize = 8;
pub(super) const ARRAY_DATA: usize = 16;
pub(super) const STREAM_CODE: usize = 8;
pub(super) const CODE_START: usize = 40;
pub(super) const CODE_FLAGS: usize = 48;
pub(super) const SHARED_DATA: usize = 8;
pub(super) const SHARED_SCOPE_INFO: usize = 16;
pub(super) const SHARED_SCRIPT: usize = 32;
pub(super) const SHARED_LITERAL_ID: usize = 52;
pub(super) const SCRIPT_LINE_OFFSET: usize = 24;
pub(super) const SCRIPT_ID: usize = 64;
pub(super) const DEBUG_INFO_SCRIPT: usize = 24;
pub(super) const INTERPRETER_DATA_BYTECODE: usize = 8;

pub(super) struct Layout {
    pub types: Types,
    pub markers: Markers,
    pub unpublished: Unpublished,
    pub function_shared: usize,
    pub script_name: usize,
    pub script_source: usize,
    pub scope_info_local_count: usize,
    pub bytecode_header: usize,
    pub stream_header: usize,
    /// The kinds of Maglev's and TurboFan's code follow this one.
    pub baseline_kind: u32,
    /// These are indices in the deoptimization data.
    pub literals_index: usize,
    pub shared_index: usize,
    pub inlining_index: usize,
    /// These are distances from the frame pointer.
    pub frame_marker: i64,
    pub frame_function: i64,
    pub frame_bytecode: i64,
    pub frame_bytecode_offset: i64,
    /// It has the size of each bytecode, once for each of the three widths of operands. It is empty if that is not exported.
    pub bytecode_sizes: Vec<u8>,
    /// It has the number of operands of each opcode in a translation. It is empty if translations cannot be read.
    pub translation_operands: Vec<u8>,
}

impl Layout {
    /// `published` returns the value of a `v8dbg_` variable, given the rest of its name.
    pub fn new(
        (major, minor): (i32, i32),
        published: impl Fn(&str) -> Option<i32>,
    ) -> Result<Layout, Diagnostic> {
        let unpublished = match (major, minor) {
            (11, 3) => {
                Unpublished { code_data: 16, code_positions: 24, code_size: 56, bytecode_positions: 32 }
            }
            (12, 4) => {
                Unpublished { code_data: 8, code_positions: 16, code_size: 52, bytecode_positions: 24 }
            }
            _ => {
                return Err(diagnostic!(
                    "ferf reads V8 11.3 and 12.4, which Node.js 20 and 22 have, and this is V8 {major}.{minor}"
                ));
            }
        };
        let signed = |name: &str| {
            let value = published(name).filter(|value| value.unsigned_abs() <= 4096);
            value.ok_or_else(|| diagnostic!("this build of V8 {major}.{minor} does not export v8dbg_{name}"))
        };
        let number = |name: &str| signed(name).map(|value| value.unsigned_abs() as u16);
        let offset = |name: &str| number(name).map(usize::from);
        let marker = |name: &str| number(&format!("frametype_{name}Frame")).map(u64::from);
        if number("TaggedSize")? != 8 {
            return Err(diagnostic!("this build of V8 {major}.{minor} compresses its pointers"));
        }
        let function = number("type_JSFunction__JS_FUNCTION_TYPE")?;
        let byte_array = number("type_ByteArray__BYTE_ARRAY_TYPE")?;
        let array = number("type_FixedArray__FIXED_ARRAY_TYPE")?;
        let types = Types {
            first_nonstring: number("FirstNonstringType")?,
            map: number("type_Map__MAP_TYPE")?,
            // The last is that of a class's constructor.
            functions: function..=number("LastJSFunctionType").unwrap_or(function + 15),
            shared: number("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE")?,
            scope_info: number("type_ScopeInfo__SCOPE_INFO_TYPE")?,
            script: number("type_Script__SCRIPT_TYPE")?,
            debug_info: number("type_DebugInfo__DEBUG_INFO_TYPE")?,
            bytecode: number("type_BytecodeArray__BYTECODE_ARRAY_TYPE")?,
            interpreter_data: number("type_InterpreterData__INTERPRETER_DATA_TYPE")?,
            code: number("type_Code__CODE_TYPE")?,
            instruction_stream: number("type_InstructionStream__INSTRUCTION_STREAM_TYPE")?,
            // Only V8 12 has the trusted kinds.
            byte_arrays: [
                byte_array,
                number("type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE").unwrap_or(byte_array),
            ],
            arrays: [
                array,
                number("type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE").unwrap_or(array),
                number("type_WeakFixedArray__WEAK_FIXED_ARRAY_TYPE")?,
            ],
        };
        let markers = Markers {
            entries: [marker("Entry")?, marker("ConstructEntry")?],
            webassembly: marker("Wasm").unwrap_or(1)..=marker("WasmLiftoffSetup").unwrap_or(0),
            regexp: marker("Irregexp")?,
        };
        Ok(Layout {
            types,
            markers,
            unpublished,
            function_shared: offset("class_JSFunction__shared__SharedFunctionInfo")?,
            script_name: offset("class_Script__name__Object")?,
            script_source: offset("class_Script__source__Object")?,
            scope_info_local_count: offset("scopeinfo_idx_ncontextlocals")?,
            bytecode_header: offset("class_BytecodeArray__data__uintptr_t")?,
            stream_header: offset("class_InstructionStream__instruction_start__uintptr_t")?,
            baseline_kind: number("CodeKindBaseline")?.into(),
            literals_index: offset("DeoptimizationDataLiteralArrayIndex")?,
            shared_index: offset("DeoptimizationDataSharedFunctionInfoIndex")?,
            inlining_index: offset("DeoptimizationDataInliningPositionsIndex")?,
            frame_marker: signed("off_fp_context_or_frame_type")?.into(),
            frame_function: signed("off_fp_function")?.into(),
            frame_bytecode: signed("off_fp_bytecode_array")?.into(),
            frame_bytecode_offset: signed("off_fp_bytecode_offset")?.into(),
            bytecode_sizes: Vec::new(),
            translation_operands: Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_version_or_build_is_refused_by_name() {
        let refusal = |version, value| Layout::new(version, |_| value).err().unwrap().what;
        assert!(refusal((13, 6), Some(8)).ends_with("this is V8 13.6"));
        assert!(refusal((12, 4), Some(4)).ends_with("compresses its pointers"));
        assert!(refusal((11, 3), None).ends_with("does not export v8dbg_TaggedSize"));
    }
}
