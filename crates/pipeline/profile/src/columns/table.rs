//! Every column, in the order in which perf resolves a prefix of a name.

use ferf_abi::attr::field;
use ferf_abi::record::misc;
use ferf_abi::{CpuMode, DataSource};

use super::descriptor::Resolution::{BranchOffsets, Instructions, Lines, Symbols};
use super::descriptor::Source::{self, Context, Frame, Sample};
use super::descriptor::Topic::{Branches, Data, PreciseSamples, Waits};
use super::descriptor::{Descriptor, Part, key};
use super::sampled::Extracted::{self, BranchFrame, BranchPlace, Number, Physical, Place, PlaceInObject};
use super::sampled::{End, Sampled};
use super::values::{self, decimal, task, text};
use super::{Aspect, Measure};
use crate::value::Value;

/// Each entry is `Variant = descriptor;` for a key, `"name" = Measure;` for a sum, or `"name";` for a key of perf's
/// that ferf lacks.
macro_rules! columns {
    ($($($name:literal $(= $measure:ident $(($argument:expr))?)?)? $($(#[$doc:meta])* $key:ident = $descriptor:expr)?;)*) => {
        /// A `Key` is something that tells rows apart.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Key {
            $($($(#[$doc])* $key,)?)*
            /// This is an index into [`Query::fields`](crate::Query::fields), which has its name.
            Field(u32),
        }

        /// It lists every column name, in the order in which perf resolves a prefix. `None` marks a key of perf's
        /// that ferf lacks.
        pub const NAMES: &[(&str, Option<Column>)] = &[$(
            $((Key::$key.descriptor().name, Some(Column::Key(Key::$key))))?
            $(($name, columns!(@measure $(Measure::$measure $(($argument))?)?)))?,
        )*];

        impl Key {
            pub const fn descriptor(self) -> &'static Descriptor {
                match self {
                    $($(Key::$key => const { &$descriptor },)?)*
                    Key::Field(_) => const { &key("", "", Source::Payload) },
                }
            }

            /// This runs for each sample. Each arm calls a constant, so the table's functions are inlined here.
            #[inline]
            pub(crate) fn extract(self, sampled: &Sampled) -> Extracted {
                match self {
                    $($(Key::$key => (const { Key::$key.descriptor().extractor() })(sampled),)?)*
                    Key::Field(_) => unreachable!("a field is taken from the payload"),
                }
            }
        }
    };
    (@measure) => { None };
    (@measure $measure:expr) => { Some(Column::Measure($measure)) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Key(Key),
    Measure(Measure),
}

impl Column {
    pub fn key(self) -> Option<Key> {
        match self {
            Column::Key(key) => Some(key),
            Column::Measure(_) => None,
        }
    }
}

columns! {
    /// As in perf, this is the thread.
    Pid = key("pid", "    Pid:Command", THREAD);
    Command = key("comm", "Command", Context(
        Part::Command,
        |resolver, context| Value::Text(resolver.command(context.command.name, context.command.tid)),
    ));
    Object = key("dso", "Shared Object", Source::Object);
    Symbol = key("symbol", "Symbol", Source::Function).resolves(Symbols).member("mode");
    Parent = key("parent", "Parent symbol", Source::Parent).resolves(Symbols);
    Cpu = key("cpu", "CPU", Context(Part::Cpu, |_, context| Value::Cpu(context.cpu)));
    Socket = key("socket", "Socket", Sample(
        |of| values::known(of.resolver.socket(of.sample.who.cpu)),
        values::socket,
    )).needs(field::CPU, "--sample-cpu");
    Line = key("srcline", "Source:Line", Frame(|labels, frame| text(labels.line(frame, true)))).resolves(Lines);
    File = key("srcfile", "Source File", Frame(|labels, frame| text(labels.file(frame)))).resolves(Lines);
    /// This is a tracepoint's whole payload.
    Trace = key("trace", "Trace output", Source::Payload);
    SymbolSize = key("symbol_size", "Symbol size", Frame(values::symbol_size)).resolves(Symbols);
    /// As in perf, this is the size of the mapping.
    ObjectSize = key("dso_size", "DSO size", Sample(
        |of| values::known(of.resolver.mapping_size(of.thread, CpuMode::from_misc(of.sample.misc), of.sample.ip)),
        |_, cell| values::size(values::if_known(cell), 8),
    ));
    Cgroup = key("cgroup", "Cgroup", Sample(
        |of| values::known(of.details.cgroup.and_then(|id| of.resolver.cgroup_path(id)).map(|path| path.0)),
        values::interned,
    )).needs(field::CGROUP, "--all-cgroups");
    CgroupNamespace = key("cgroup_id", "cgroup id (dev/inode)", Sample(values::cgroup_namespace, values::interned));
    Time = key("time", "Time", Context(Part::Time, |_, context| Value::Time(context.time))).member("time_ns");
    "overhead" = Overhead;
    "overhead_sys" = InMode(CpuMode::Kernel);
    "overhead_us" = InMode(CpuMode::User);
    "overhead_guest_sys" = InMode(CpuMode::GuestKernel);
    "overhead_guest_us" = InMode(CpuMode::GuestUser);
    "overhead_children" = Children;
    "sample" = Samples;
    "period" = Period;
    Tid = key("tid", "    Tid:Command", THREAD);
    /// This is the process.
    Tgid = key("tgid", "   Tgid:Command", Context(
        Part::Process,
        |resolver, context| task(resolver, context.host, context.pid),
    ));
    Host = key("host", "Host", Context(
        Part::Host,
        |resolver, context| Value::Text(resolver.host_name(context.host).as_bytes().into()),
    ));

    LocalWeight = precise("local_weight", "Local Weight", Sample(weight, decimal)).min_width(12);
    Weight = precise("weight", "Weight", Sample(weight, decimal)).min_width(12).summed();
    Transaction = precise("transaction", "Transaction", Sample(
        |of| Number(of.details.transaction.unwrap_or(0)),
        values::transaction,
    )).min_width(27);
    CodePageSize = precise("code_page_size", "Code Page Size", Sample(
        |of| Number(of.details.code_page_size.unwrap_or(0)),
        values::page_size,
    ));
    // What a CPU puts into the second and the third latency depends on its architecture.
    LocalLatency = precise("local_ins_lat", "Local INSTR Latency", Sample(latency::<0>, decimal))
        .titled(&[(POWERPC, "Finish Cyc")]);
    Latency = precise("ins_lat", "INSTR Latency", Sample(latency::<0>, decimal))
        .titled(&[(POWERPC, "Global Finish_cyc")])
        .summed();
    LocalStageCycles = precise("local_p_stage_cyc", "Local Pipeline Stage Cycle", Sample(latency::<1>, decimal))
        .titled(&[(X86, "Local Retire Latency"), (POWERPC, "Dispatch Cyc")]);
    StageCycles = precise("p_stage_cyc", "Pipeline Stage Cycle", Sample(latency::<1>, decimal))
        .titled(&[(X86, "Retire Latency"), (POWERPC, "Global Dispatch_cyc")])
        .summed();
    Address = precise("addr", "Address", Sample(
        |of| Number(of.sample.ip),
        |_, cell| if cell.number == 0 { text("0") } else { text(format!("{:#x}", cell.number)) },
    )).min_width(18);

    SourceObject = branch("dso_from", "Source Shared Object", Sample(|_| BranchFrame(End::Source), values::object));
    TargetObject = branch("dso_to", "Target Shared Object", Sample(|_| BranchFrame(End::Target), values::object));
    SourceSymbol = branch("symbol_from", "Source Symbol", Sample(|_| BranchFrame(End::Source), values::function))
        .resolves(Symbols);
    TargetSymbol = branch("symbol_to", "Target Symbol", Sample(|_| BranchFrame(End::Target), values::function))
        .resolves(Symbols);
    Mispredicted = branch("mispredict", "Branch Mispredicted", Sample(
        |of| Number(if of.branch.mispredicted { 2 } else { of.branch.predicted.into() }),
        |_, cell| text(["N/A", "N", "Y"][cell.number as usize]),
    ));
    Aborted = branch("abort", "Transaction abort", Sample(
        |of| Number(of.branch.aborted.into()),
        |_, cell| text([".", "A"][cell.number as usize]),
    ));
    InTransaction = branch("in_tx", "Branch in transaction", Sample(
        |of| Number(of.branch.in_transaction.into()),
        |_, cell| text([".", "T"][cell.number as usize]),
    ));
    Cycles = branch("cycles", "Basic Block Cycles", Sample(
        |of| Number(of.branch.cycles.into()),
        |_, cell| if cell.number == 0 { Value::Number(0, "-".into()) } else { Value::decimal(cell.number) },
    ));
    SourceLine = branch("srcline_from", "From Source:Line", Sample(|_| BranchFrame(End::Source), values::line))
        .resolves(Lines);
    TargetLine = branch("srcline_to", "To Source:Line", Sample(|_| BranchFrame(End::Target), values::line))
        .resolves(Lines);
    SourceAddress = branch("addr_from", "Source Address", Sample(|_| BranchPlace(End::Source), values::branch_place))
        .resolves(BranchOffsets);
    TargetAddress = branch("addr_to", "Target Address", Sample(|_| BranchPlace(End::Target), values::branch_place))
        .resolves(BranchOffsets);

    DataSymbol = data("symbol_daddr", "Data Symbol", Sample(|of| Place(of.sample.addr), values::place))
        .resolves(Symbols);
    CodeSymbol = precise("symbol_iaddr", "Code Symbol", Sample(|of| Place(of.sample.ip), values::place))
        .resolves(Symbols);
    DataObject = data("dso_daddr", "Data Object", Sample(|of| Extracted::Frame(of.sample.addr), values::object))
        .min_width(16);
    Locked = access("locked", "Locked", Sample(data_source, |_, cell| text(DataSource(cell.number).lock_text())));
    Tlb = access("tlb", "TLB access", Sample(data_source, |_, cell| text(DataSource(cell.number).tlb_text())))
        .min_width(22);
    Level = access("mem", "Memory access", Sample(data_source, |_, cell| text(DataSource(cell.number).level_text())))
        .min_width(39);
    Snoop = access("snoop", "Snoop", Sample(data_source, |_, cell| text(DataSource(cell.number).snoop_text())))
        .min_width(12);
    CacheLine = data("dcacheline", "Data Cacheline", Sample(
        |of| PlaceInObject(of.sample.addr - of.sample.addr % CACHE_LINE),
        values::cache_line,
    )).resolves(Symbols).per_mapping();
    PhysicalAddress = key("phys_daddr", "Data Physical Address", Sample(
        |of| Physical(of.details.phys_addr.unwrap_or(0)),
        |labels, cell| Value::Place { name: None, number: cell.number, mode: Some(labels.frame(cell.frame).mode) },
    )).topic(Data);
    DataPageSize = key("data_page_size", "Data Page Size", Sample(
        |of| Number(of.details.data_page_size.unwrap_or(0)),
        values::page_size,
    )).topic(Data).min_width(22);
    Blocked = access("blocked", "Blocked", Sample(data_source, |_, cell| text(DataSource(cell.number).blocked_text())))
        .min_width(10);
    /// This tells whether the CPU says that the address is of the very instruction.
    Exact = precise("exact", "Exact", Sample(
        |of| Number((of.sample.misc & misc::EXACT_IP != 0).into()),
        |_, cell| text(["N", "Y"][cell.number as usize]),
    ));
    CommandWithoutDigits = key("comm_nodigit", "CommandNoDigit", Sample(values::command_without_digits, values::interned));
    SymbolOffset = key("symoff", "Symbol Offset", Frame(values::symbol_offset)).resolves(Instructions);
    /// This is the number of threads that were running.
    Parallelism = key("parallelism", "Parallelism", Sample(
        |of| Number(of.resolver.parallelism(&of.sample.who).into()),
        |_, cell| values::size(Some(cell.number), 11),
    ));
    LocalRetireLatency = precise("local_retire_lat", "Local Pipeline Stage Cycle", Sample(latency::<1>, decimal));
    RetireLatency = precise("retire_lat", "Pipeline Stage Cycle", Sample(latency::<1>, decimal)).summed();
    DataType = key("type", "Data Type", Frame(|labels, frame| text(values::access(labels, frame).type_name())))
        .resolves(Instructions);
    DataTypeOffset = key("typeoff", "Data Type Offset", Frame(|labels, frame| text(values::access(labels, frame).with_member())))
        .resolves(Instructions);
    DataTypeLine = key("typecln", "Data Type Cacheline", Frame(values::cache_line_of_type)).resolves(Instructions);
    "latency" = Latency;
    "latency_children" = LatencyChildren;
    "weight1" = MeanWeight(1);
    "weight2" = MeanWeight(2);
    "weight3" = MeanWeight(3);
    "op" = Accesses(Aspect::Operation);
    "cache" = Accesses(Aspect::Cache);
    "memory" = Accesses(Aspect::Memory);
    "dtlb" = Accesses(Aspect::Tlb);
    "simd";
    State = key("state", "State", Sample(
        |of| Number(of.resolver.thread_state(&of.whole()) as u64),
        |_, cell| text(ferf_abi::span::State::ALL[cell.number as usize].name()),
    )).topic(Waits);
    Syscall = key("syscall", "Syscall", Sample(values::syscall, values::interned))
        .topic(Waits)
        .resolves(Symbols)
        .needs(field::CALLCHAIN, "-g");
    Waker = key("waker", "Waker", Sample(values::waker, values::interned)).topic(Waits);
    "callchain_branch_predicted";
    "callchain_branch_abort";
    "callchain_branch_cycles";
}

/// In a list of fields, these names of keys stand for sums.
pub const FIELD_NAMES: &[(&str, Measure)] = &[
    ("snoop", Measure::Accesses(Aspect::Snoop)),
    ("ins_lat", Measure::MeanWeight(2)),
    ("retire_lat", Measure::MeanWeight(3)),
    ("p_stage_cyc", Measure::MeanWeight(3)),
];

const X86: &[&str] = &["x86_64", "i686"];
const POWERPC: &[&str] = &["ppc64", "ppc64le"];
pub(super) const CACHE_LINE: u64 = 64;
const THREAD: Source = Context(Part::Thread, |resolver, context| task(resolver, context.host, context.tid));

const fn precise(name: &'static str, title: &'static str, source: Source) -> Descriptor {
    key(name, title, source).topic(PreciseSamples)
}

const fn branch(name: &'static str, title: &'static str, source: Source) -> Descriptor {
    key(name, title, source).topic(Branches).needs(field::BRANCH_STACK, "-b")
}

/// Describes a key of the address that a sample accessed.
const fn data(name: &'static str, title: &'static str, source: Source) -> Descriptor {
    key(name, title, source).topic(Data).needs(field::ADDR, "-d")
}

/// Describes a key of how an access was served.
const fn access(name: &'static str, title: &'static str, source: Source) -> Descriptor {
    key(name, title, source).topic(Data).needs(field::DATA_SRC, "-d")
}

fn weight(of: &Sampled) -> Extracted {
    Number(if of.branch.cycles > 0 { of.branch.cycles.into() } else { of.details.weight })
}

fn latency<const WHICH: usize>(of: &Sampled) -> Extracted {
    Number(of.details.latencies[WHICH].into())
}

fn data_source(of: &Sampled) -> Extracted {
    Number(of.details.data_src.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_columns_share_a_name_or_a_member() {
        let keys = NAMES.iter().filter_map(|(_, column)| (*column)?.key());
        let members: Vec<&str> = keys.map(|key| key.descriptor().member).collect();
        for names in [members, NAMES.iter().map(|(name, _)| *name).collect()] {
            let repeated = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name));
            assert_eq!(repeated, None);
        }
    }
}
