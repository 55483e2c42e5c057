//! The kernel's symbols and modules, as kallsyms, `/proc/modules` and sysfs list them.
//!
//! [`Kallsyms`] turns the running kernel's list, or a copy of any kernel's, into symbol tables. The kernel formats that
//! list as it is read, which is slow, so the `running_` functions read only as much as they need, and [`LiveKallsyms`]
//! reads all of it once. [`RunningKernel`] finds symbols by name.

#![forbid(unsafe_code)]

mod anchor;
mod bounds;
mod copy;
mod line;
mod modules;
mod proc;
mod running;
mod symbols;

pub use anchor::{KERNEL_NAME, KernelAnchor};
pub use bounds::KernelBounds;
pub use copy::{LiveKallsyms, excerpt};
pub use line::{KALLSYMS, Line};
pub use modules::{loaded_module_build_id, loaded_modules, module_files, module_name, modules_listed_in};
pub use proc::{
    running_address_of, running_generated_code, running_kernel_build_id, running_kernel_labels,
    running_kernel_text,
};
pub use running::{Image, KernelSymbol, RunningKernel};
pub use symbols::{Kallsyms, WAITING_CODE};
