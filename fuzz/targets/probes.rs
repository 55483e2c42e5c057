//! A probe, a range of lines or a filter, looked up in a program. Nothing is added to the kernel.

#![no_main]

use ferf_probe::{Choice, Features, Filter, LineRange, Options, Request, Target};

fn program() -> Target {
    let options = Options::new(Default::default(), Features::of(None));
    Target::open(&Choice::Program("/probed".into()), &options).unwrap()
}

thread_local!(static PROGRAM: Target = program());

libfuzzer_sys::fuzz_target!(|text: &str| {
    ferf_fuzz::confine();
    PROGRAM.with(|program| {
        let _ = Filter::parse(text).map(|filter| program.function_names(&filter));
        let _ = LineRange::parse(text).map(|range| program.listing(&range));
        let Ok(request) = Request::parse(text) else { return };
        let _ = program.variables(&request.place, true, &mut Vec::new());
        let _ = program.probe(request, &mut Vec::new());
    });
});
