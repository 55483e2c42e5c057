//! What all formats have in common.

use std::io::{self, Read, Write};

use ferf_profile::{Naming, StackResolver};
use ferf_samples::{Consumer, Resolver, ThreadSample};

use super::driver::{Writer, drive};
use super::*;
use crate::shared::testing::interpreted;

#[test]
fn a_frame_of_a_runtime_is_resolved_to_its_function_and_line() {
    type Line = Option<(String, u32)>;
    struct Functions(StackResolver, Vec<(String, Naming, Line)>);

    impl Consumer for Functions {
        fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
            for frame in self.0.resolve(resolver, sample).1.to_vec() {
                let function = self.0.function(resolver, frame);
                self.1.push((function.name, function.naming, function.line));
            }
        }
    }

    let found =
        interpreted(1)[0].fold(|| Functions(StackResolver::new(Walk::default(), true), Vec::new())).unwrap();
    let native = ("[interpreter]".to_owned(), Naming::Unnamed, None);
    let python = ("parse_line".to_owned(), Naming::Symbol, Some(("log.py".to_owned(), 12)));
    assert_eq!(found[0].1, [native.clone(), python, native]);
}

#[test]
fn converted_stacks_have_the_functions_of_a_runtime() {
    let disclosure = Disclosure { commands: &[], arguments: false };
    let options = &Options { filter: Filter::default(), walk: Walk::default(), lines: true, disclosure };
    let mut outputs: [Vec<u8>; 4] = Default::default();
    json::write(&mut interpreted(1), options, &mut outputs[0]).unwrap();
    perfetto::write(&mut interpreted(1), options, &mut outputs[1]).unwrap();
    firefox::write(&mut interpreted(1), options, tempfile::tempfile().unwrap(), &mut outputs[2]).unwrap();
    pprof::write(&mut interpreted(1), options, &mut outputs[3]).unwrap();
    for (format, output) in ["JSON", "Perfetto", "Firefox", "pprof"].into_iter().zip(outputs) {
        let mut unpacked = Vec::new();
        let is_packed = flate2::read::GzDecoder::new(&output[..]).read_to_end(&mut unpacked).is_ok();
        assert!(
            String::from_utf8_lossy(if is_packed { &unpacked } else { &output }).contains("parse_line"),
            "{format}"
        );
    }
}

#[test]
fn a_writer_that_has_failed_gets_no_more_samples() {
    /// It takes one byte for each sample.
    struct Filling<'a>(&'a mut [u8], u64);

    impl Writer for Filling<'_> {
        fn sample(&mut self, _: &Resolver, _: &ThreadSample) -> io::Result<()> {
            self.1 += 1;
            self.0.write_all(&[0])
        }
    }

    let mut writer = Filling(&mut [0; 5], 0);
    let driven = drive(&mut interpreted(3000)[0], &Filter::default(), &mut writer);
    assert!(matches!(driven, Err(Error::Output(cause)) if cause.kind() == io::ErrorKind::WriteZero));
    assert_eq!(writer.1, 6);
}
