//! What to say of a hardware trace.

use ferf_abi::Kind;
use ferf_abi::auxtrace::{Format, Info};
use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_itrace::Fault;
use ferf_samples::Session;
use ferf_symbols::Source;

pub const LOSS_FIX: &str = "record with a larger AUX ring (-m ,SIZE), or trace less with --filter or -S";

pub fn explain(sink: &dyn Sink, session: &Session, verbose: bool) {
    let Some(counts) = session.decoded() else {
        match session.recording().metadata.trace {
            _ if session.tally().count(Kind::AUXTRACE) == 0 => {}
            None | Some(Info { format: Format::CoreSight(_) | Format::Ptt, .. }) => {
                sink.warn(Diagnostic::new(
                    "the hardware trace is not decoded: ferf decodes only Intel PT, BTS and Arm SPE",
                    "use perf for this",
                ))
            }
            Some(_) => sink.warn(Diagnostic::new(
                "the hardware trace is not decoded",
                "use `report` or `script` with --itrace, or turn it into samples with `ferf inject --itrace`",
            )),
        }
        return;
    };
    if !counts.unfit_letters.is_empty() {
        let letters = counts.unfit_letters.join(", ");
        sink.warn(diagnostic!("this kind of trace has nothing for {letters} in --itrace").fix(
            "leave that out; f, m, t, a and M are for SPE, \
             and g, x, w, p, I and periods of time for Intel PT",
        ));
    }
    if counts.skips_interrupts {
        let what = diagnostic!("ferf makes no samples of the trace's Event Trace, which --itrace=I asks for");
        sink.warn(what.fix("see its CFE and EVD packets with `ferf report -D`"));
    }
    let (missing, resolver) = (&counts.missing, session.resolver());
    let objects =
        resolver.objects().zip(0..).filter(|(_, index)| missing.contains(index)).map(|(object, _)| object);
    let (kernel, programs): (Vec<_>, Vec<_>) = objects.partition(|object| {
        matches!(object.source, Source::Kernel(_) | Source::Module(_) | Source::Generated)
    });
    for (objects, fix) in [
        (programs, "put the recorded builds under a directory and give it with --symfs"),
        (
            kernel,
            "decode as root on the recorded kernel, give its vmlinux with -k, or record only user space",
        ),
    ] {
        if !objects.is_empty() {
            let paths = objects.iter().map(|object| crate::shared::text::shown(&object.path));
            let paths = super::listed(paths, verbose);
            sink.warn(diagnostic!("the trace is not followed through {paths}: the code is missing").fix(fix));
        }
    }
    for (fault, count) in &counts.faults {
        let (what, fix) = match fault {
            Fault::Lost => ("trace was lost because its ring was full", LOSS_FIX),
            Fault::Overflow => {
                ("the processor could not keep up and dropped trace", "trace less, or without cyc")
            }
            Fault::BadPacket => ("the trace is damaged", "`ferf report -D` shows the packets"),
            Fault::NoCode => {
                ("the trace led to code that cannot be read", "`ferf script --itrace=e` shows where")
            }
            Fault::Mismatch | Fault::Endless => (
                "the trace does not fit the code, which may have changed",
                "`ferf script --itrace=e` shows where",
            ),
        };
        sink.warn(diagnostic!("{count} instruction trace errors: {what}").fix(fix));
    }
}
