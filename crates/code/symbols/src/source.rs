//! Where an object's symbols come from.

use ferf_jit::Layer;
use ferf_kallsyms::KernelAnchor;

/// Where an object's symbols come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    File,
    Vdso,
    Kernel(Option<KernelAnchor>),
    /// A kernel module that was loaded at this address.
    Module(u64),
    /// Executable memory of this process, named by its `/tmp/perf-PID.map`.
    Jit(i32),
    /// Code from a process's `jit-PID.dump`.
    JitDump(Layer),
    /// Code that the kernel generated, such as a BPF program: one symbol, named like the object.
    Generated,
    /// Memory without symbols, such as a stack.
    Nameless,
}
