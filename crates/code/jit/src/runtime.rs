//! Which runtime a process is, and the flag that makes it name its code.

/// This is a runtime that writes a map or a dump only when it is asked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runtime {
    Node,
    Java,
    DotNet,
    Erlang,
    Wasmtime,
    /// It is CPython 3 from 3.9 on. It is last because the others are what a process that has both compiles with.
    Python {
        minor: u32,
    },
}

impl Runtime {
    /// Returns the runtime of a process that has mapped these files.
    pub fn of<'a>(paths: impl IntoIterator<Item = &'a [u8]>) -> Option<Runtime> {
        paths.into_iter().filter_map(Runtime::in_file).min()
    }

    fn in_file(path: &[u8]) -> Option<Runtime> {
        let name = str::from_utf8(crate::file_name(path)).ok()?;
        let library = name.strip_prefix("lib").and_then(|name| Some(name.split_once(".so")?.0));
        match library.unwrap_or(name) {
            "node" | "nodejs" => Some(Runtime::Node),
            "jvm" => Some(Runtime::Java),
            "coreclr" => Some(Runtime::DotNet),
            "beam" | "beam.smp" | "beam.frmptr.smp" => Some(Runtime::Erlang),
            "wasmtime" => Some(Runtime::Wasmtime),
            // Letters after the version name a kind of build, as in `python3.13t`.
            name => {
                let minor = name.strip_prefix("python3.")?.trim_end_matches(['t', 'd']).parse().ok()?;
                (minor >= 9).then_some(Runtime::Python { minor })
            }
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Runtime::Node => "Node.js",
            Runtime::Java => "Java",
            Runtime::DotNet => ".NET",
            Runtime::Erlang => "Erlang",
            Runtime::Wasmtime => "Wasmtime",
            Runtime::Python { .. } => "Python",
        }
    }

    /// Returns what to do for the process `pid` to get names, if anything can be done. `unwound` says whether the recorder
    /// has unwound its stacks already, and so has tried to read the runtime by itself.
    pub fn advice(self, pid: i32, unwound: bool) -> Option<String> {
        let can_be_read = !unwound && matches!(self, Runtime::Node | Runtime::Java | Runtime::Python { .. });
        let unwinding = can_be_read.then(|| "record with `--call-graph unwind`".to_owned());
        unwinding
            .into_iter()
            .chain(self.flag_advice(pid))
            .reduce(|first, second| format!("{first}, or else {second}"))
    }

    fn flag_advice(self, pid: i32) -> Option<String> {
        Some(match self {
            Runtime::Node => "run `node --perf-basic-prof`, or `node --perf-prof` for a dump".into(),
            Runtime::Java => format!(
                "run `java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer`, \
                 or `jcmd {pid} Compiler.perfmap` while it runs"
            ),
            Runtime::DotNet => "run it with DOTNET_PerfMapEnabled=1 in its environment".into(),
            Runtime::Erlang => "run `erl +JPperf true`".into(),
            Runtime::Wasmtime => "run `wasmtime --profile=perfmap`, or `--profile=jitdump` for a dump".into(),
            Runtime::Python { minor: ..12 } => return None,
            Runtime::Python { minor: 12 } => "run `python -X perf`".into(),
            Runtime::Python { .. } => {
                "run `python -X perf`, or `python -X perf_jit` with --call-graph dwarf if it was built without \
                 frame pointers"
                    .into()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_is_known_by_its_program_or_its_library() {
        let of = |paths: &str| Runtime::of(paths.split(',').map(str::as_bytes));
        assert_eq!(of("/usr/bin/app,/usr/lib/libnode.so.108"), Some(Runtime::Node));
        assert_eq!(of("/opt/node (deleted)"), Some(Runtime::Node));
        assert_eq!(of("/usr/bin/python3.12,/jdk/lib/server/libjvm.so"), Some(Runtime::Java));
        assert_eq!(of("/usr/lib/libpython3.13t.so.1.0"), Some(Runtime::Python { minor: 13 }));
        assert_eq!(of("/usr/bin/python3.8,/usr/lib/python3.12/_json.so,/node/server,/lib/libjvmci.so"), None);
        assert!(!Runtime::Python { minor: 12 }.advice(1, false).unwrap().contains("perf_jit"));
        assert_eq!(Runtime::Python { minor: 11 }.advice(1, true), None);
    }
}
