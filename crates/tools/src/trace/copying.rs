//! Copying what arguments point at, for a live trace and for `trace record`.

use ferf_capture::Tasks;
use ferf_capture::syscall_strings::{Recipe, StringCopier};
use ferf_diagnostic::{Sink, diagnostic};
use ferf_machine::Machine;
use ferf_recorder::{Notice, Options};
use ferf_syscalls::Syscall;

#[derive(Default)]
pub struct Copying {
    copier: Option<StringCopier>,
    /// It is `None` for a workload, whose id is not known yet.
    tasks: Option<Tasks>,
    /// With it, everything is copied for but these processes.
    all_but: Option<Vec<i32>>,
}

fn explain(sink: &dyn Sink, error: &std::io::Error) {
    let fix = match error.kind() {
        std::io::ErrorKind::PermissionDenied => {
            "run as root or with CAP_BPF and CAP_PERFMON, on a kernel that is not locked down"
        }
        _ => "use a 64-bit Linux 5.5 or later with CONFIG_BPF_EVENTS",
    };
    sink.warn(
        diagnostic!(
            "strings are shown as pointers, because the kernel refused the BPF program that copies them: \
             {error}"
        )
        .fix(format!("{fix}, or do without them with --no-strings")),
    );
}

impl Copying {
    /// Adds its event to `options`. `data` is how many bytes to copy of what is read and written.
    pub fn start<'a>(
        sink: &dyn Sink,
        options: &mut Options,
        syscalls: impl Iterator<Item = (u32, &'a Syscall)>,
        data: u32,
        ignored: &[i32],
    ) -> Copying {
        let recipe = |call: &Syscall| Recipe {
            pointer_copies: call.pointer_copies(data),
            replaces_program: call.replaces_program(),
        };
        let recipes = syscalls.map(|(number, call)| (number, recipe(call)));
        let plan: ferf_capture::syscall_strings::Plan =
            recipes.filter(|(_, recipe)| !recipe.pointer_copies.is_empty()).collect();
        let machine = Machine::this();
        // In a container the program cannot be told whom to copy for, and the reader drops what is not asked for.
        let all_but = match machine.has_kernels_pids() {
            true => (options.tasks == Some(Tasks::All)).then(|| ignored.to_vec()),
            false => Some(Vec::new()),
        };
        let load = || {
            StringCopier::load(&plan, all_but.is_none(), &machine)
                .inspect_err(|error| explain(sink, error))
                .ok()
        };
        let copier = (!plan.is_empty()).then(load).flatten();
        if copier.is_some() {
            let number = options.events.numbers();
            options.events.events.push(ferf_events::Event { number, ..StringCopier::event() });
        }
        Copying { copier, tasks: options.tasks.clone(), all_but }
    }

    pub fn hear(&mut self, sink: &dyn Sink, notice: &Notice) {
        let (Notice::Ready { capture, workload }, Some(copier)) = (notice, &mut self.copier) else { return };
        let marked = self.all_but.take().unwrap_or_else(|| match &self.tasks {
            Some(tasks) => tasks.processes(&Machine::this()),
            None => workload.iter().copied().collect(),
        });
        let _ = copier.attach(capture, &marked).inspect_err(|error| explain(sink, error));
    }
}
