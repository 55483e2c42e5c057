//! Where an object's symbols come from.

use ferf_jit::Layer;
use ferf_kallsyms::KernelAnchor;

use crate::GuestCode;

/// A `Source` says where an object's symbols come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    File,
    Vdso,
    /// It is the vDSO of a 32-bit program on x86-64.
    Vdso32,
    Kernel(Option<KernelAnchor>),
    /// It is a kernel module that was loaded at this address.
    Module(u64),
    /// It is the kernel of a virtual machine, or one of its modules.
    Guest(GuestCode),
    /// It is executable memory of this process, named by its `/tmp/perf-PID.map`.
    Jit(i32),
    /// It is code from a process's `jit-PID.dump`.
    JitDump(Layer),
    /// It is code that the kernel generated, such as a BPF program: one symbol, named like the object.
    Generated,
    /// It is memory without symbols, such as a stack.
    Nameless,
}
