//! Which frame of a stack is the application's own, and not one of the libraries that it waits in.

use crate::{Code, FrameId, Labels};

/// The file names of the libraries that belong to the system start so.
const SYSTEM_OBJECTS: &str = "libc.so libc-2. libc.musl libpthread librt. librt- ld-linux ld-musl ld-2. libstdc++. libc++ libgcc_s libgomp libstd- libjvm. [vdso]";

/// Standard libraries are often linked into the program or inlined, and are then known by how their names start. These are
/// for C, C++ and Rust, for Go, and for Java.
const STANDARD_STARTS: [&str; 3] = [
    "__ _IO_ pthread_ futex_wait futex_abstimed lll_ std:: core:: alloc::",
    "runtime. runtime/ internal/ syscall. sync. os. net. time.",
    JAVA_STARTS,
];
const JAVA_STARTS: &str = "java. jdk. sun.";
const STANDARD_NAMES: &str =
    "syscall do_futex_wait sem_wait sem_timedwait sem_clockwait sem_post start_thread clone clone3 _start";
/// HotSpot enters Java code through this stub, which is a frame of the runtime's.
const JAVA_ENTRY: &[u8] = b"call_stub";

fn starts_with_any(name: &[u8], starts: &str) -> bool {
    starts.split(' ').any(|start| name.starts_with(start.as_bytes()))
}

pub fn is_system_object(name: &[u8]) -> bool {
    starts_with_any(name, SYSTEM_OBJECTS)
}

/// Returns whether a source file is of the standard library of Python or Node.js.
fn is_standard_source(file: &[u8]) -> bool {
    let parts = Vec::from_iter(file.split(|&byte| byte == b'/'));
    let is_pythons = |three: &[&[u8]]| {
        matches!(three[0], b"lib" | b"lib64")
            && three[1].starts_with(b"python3.")
            && !matches!(three[2], b"site-packages" | b"dist-packages")
    };
    file.starts_with(b"node:") || file.starts_with(b"<frozen ") || parts.windows(3).any(is_pythons)
}

/// `runtime_file` is the source file of a runtime's function, and `None` for native code.
pub fn is_standard_function(name: &[u8], runtime_file: Option<&[u8]>) -> bool {
    if let Some(file) = runtime_file {
        return is_standard_source(file) || starts_with_any(name, JAVA_STARTS) || name == JAVA_ENTRY;
    }
    // Rust names a trait's method after its type, as in `<&dyn core::any::Any>::is`.
    let path = &name[name.iter().take_while(|byte| b"<&".contains(byte)).count()..];
    let path = path.strip_prefix(b"dyn ").unwrap_or(path);
    STANDARD_STARTS.iter().any(|starts| starts_with_any(path, starts))
        || STANDARD_NAMES.split(' ').any(|whole| whole.as_bytes() == name)
}

impl Labels<'_> {
    fn runtime_file(&self, frame: FrameId) -> Option<&[u8]> {
        let resolved = self.frame(frame);
        let Code::Symbol(function) = resolved.code else { return None };
        self.resolver.runtime_file(resolved.object?, function)
    }

    fn is_application(&self, frame: FrameId, syscall: &[u8]) -> bool {
        let (resolved, file) = (self.frame(frame), self.runtime_file(frame));
        let is_wrapper = |name| name == syscall && file.is_none();
        !resolved.is_of_kernel()
            && !matches!(resolved.code, Code::Cut | Code::NoStack)
            && !resolved.object.is_some_and(|object| self.resolver.is_interpreter(object))
            && !is_system_object(self.object_name(frame))
            && !self.name(frame).is_ok_and(|name| is_wrapper(name) || is_standard_function(name, file))
    }

    /// Returns the depth in `chain` of the innermost frame that is the application's. For want of one, as in an idle pool,
    /// it is the innermost of a runtime, or else the innermost outside of the kernel and the C library. `syscall` is the one
    /// that the chain is in, whose wrapper has the same name.
    pub fn application_depth(&self, chain: &[FrameId], syscall: &[u8]) -> usize {
        let first = |is_wanted: &dyn Fn(FrameId) -> bool| chain.iter().position(|&frame| is_wanted(frame));
        let is_of_user = |frame| !self.frame(frame).is_of_kernel();
        let is_above_libc = |frame| {
            is_of_user(frame)
                && self.frame(frame).code != Code::Cut
                && !self.object_name(frame).starts_with(b"libc.")
        };
        first(&|frame| self.is_application(frame, syscall))
            .or_else(|| first(&|frame| self.runtime_file(frame).is_some()))
            .or_else(|| first(&is_above_libc))
            .or_else(|| first(&is_of_user))
            .unwrap_or(0)
    }
}
