//! What follows `-e`, on a model of a machine. No event is opened.

#![no_main]

use ferf_events::{Parser, Purpose};

libfuzzer_sys::fuzz_target!(|text: &str| {
    ferf_fuzz::confine();
    ferf_events::made_length(text);
    let purpose = if text.len().is_multiple_of(2) { Purpose::Counting } else { Purpose::Sampling };
    let mut parser = Parser::new(ferf_fuzz::machine(text.as_bytes()), purpose);
    match parser.add(text) {
        Ok(()) => assert!(!parser.set.events.is_empty()),
        Err(error) => assert!(error.column <= error.text.chars().count() && !error.to_string().is_empty()),
    }
});
