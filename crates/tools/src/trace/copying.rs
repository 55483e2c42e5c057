//! Copying what arguments point at, for a live trace and for `trace record`.

use ferf_abi::syscall_strings::{Length, PointerCopy, What};
use ferf_capture::Tasks;
use ferf_capture::syscall_strings::{NarrowPlan, Plan, Recipe, Recipes, StringCopier};
use ferf_diagnostic::{Sink, diagnostic};
use ferf_machine::Machine;
use ferf_probe::KernelTypes;
use ferf_recorder::{Notice, Options};
use ferf_syscalls::{DataLimits, Syscall, Table};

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

fn recipes(table: &Table, wanted: impl Fn(&Syscall) -> bool, data: DataLimits) -> Recipes {
    let follows_pointers =
        |copy: &PointerCopy| matches!(copy.what, What::Strings | What::Bytes { length: Length::Beside, .. });
    let recipe = |call: &Syscall| {
        let pointer_copies = call.pointer_copies(data);
        let has_narrow_pointers = !table.wide && pointer_copies.iter().any(follows_pointers);
        Recipe { pointer_copies, replaces_program: call.replaces_program(), has_narrow_pointers }
    };
    let recipes = table.all().filter(|(_, call)| wanted(call)).map(|(number, call)| (number, recipe(call)));
    recipes.filter(|(_, recipe)| !recipe.pointer_copies.is_empty()).collect()
}

/// Returns `None` unless the kernel's types say where a task is marked as being in a 32-bit call.
fn narrow_plan(table: &Table, recipes: Recipes) -> Option<NarrowPlan> {
    const TS_COMPAT: i32 = 2;
    if table.arch != "x86" || recipes.is_empty() {
        return None;
    }
    let types = KernelTypes::running()?;
    let offset = |of, name| Some(types.members(of)?.iter().find(|member| member.name == name)?.offset);
    let status = offset("task_struct", "thread_info")? + offset("thread_info", "status")?;
    Some(NarrowPlan { recipes, offset: status.try_into().ok()?, mask: TS_COMPAT })
}

impl Copying {
    /// Adds its event to `options`. It copies for the calls of `table`, and of its 32-bit programs, that are `wanted`.
    pub fn start(
        sink: &dyn Sink,
        options: &mut Options,
        table: &Table,
        wanted: impl Fn(&Syscall) -> bool,
        data: DataLimits,
        ignored: &[i32],
    ) -> Copying {
        let native = recipes(table, &wanted, data);
        let narrow = table.narrow().and_then(|narrow| narrow_plan(&narrow, recipes(&narrow, &wanted, data)));
        let plan = Plan { native, narrow };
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
        let copier = (!plan.native.is_empty() || plan.narrow.is_some()).then(load).flatten();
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
