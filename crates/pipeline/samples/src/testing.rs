//! Sessions of recordings whose content a test chooses.

use std::fs::File;

use ferf_abi::attr::{field, flag};
use ferf_abi::{Attr, Encoder, Endian, Kind};
use ferf_recording::feature::EventDescription;
use ferf_recording::{Description, Input, Recording, Sink, Writer};
use ferf_testkit::Fabricator;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Options, Session};

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// A `compressed` recording is read a part at a time, as a pipe is.
pub(crate) fn session(compressed: bool, write: impl FnOnce(&mut Fabricator)) -> Session {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut fabricator = Fabricator::new(file.path(), Endian::Native, false, compressed.then_some(1));
    write(&mut fabricator);
    fabricator.finish();
    let recording = Recording::open(&Input::Path(file.path().into()), true).unwrap();
    Session::start(recording, Options { ordered: true, ..Options::default() }).unwrap()
}

/// Starts a session of a compressed directory. Each of `parts` has the samples of one file, which are of the first event.
pub(crate) fn directory_session(parts: &[Vec<Written>]) -> Session {
    let directory = tempfile::tempdir().unwrap();
    let create = |name: &str| File::create(directory.path().join(name)).unwrap();
    let attr = Attr { sample_type: field::IP | field::TIME, flags: flag::SAMPLE_ID_ALL, ..Attr::new(1, 0) };
    let events = vec![EventDescription { name: "event".into(), attr, ids: Vec::new() }];
    let files = (0..parts.len()).map(|number| create(&format!("data.{number}"))).collect();
    let description = Description { events, compression: Some(1), ..Description::default() };
    let mut writer = Writer::start_with_parts(Sink::File(create("data")), files, description).unwrap();
    for (appender, samples) in writer.appenders().1.iter_mut().zip(parts) {
        let mut records = Encoder::default();
        for sample in samples {
            records.record(Kind::SAMPLE, 0, |e| _ = e.words([sample.number, sample.time]).words([0; 30]));
        }
        appender.write_compressed(&[&records.out]).unwrap();
    }
    writer.finish(Vec::new()).unwrap();
    let recording = Recording::open(&Input::Path(directory.path().into()), true).unwrap();
    Session::start(recording, Options { ordered: true, ..Options::default() }).unwrap()
}

/// `Rings` holds the samples of several CPUs' rings, as a recorder stores them.
#[derive(Clone, Debug)]
pub(crate) struct Rings {
    rounds: Vec<Vec<Written>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Written {
    /// It is in nanoseconds.
    pub time: u64,
    /// It is the sample's place in the file, which it also has as its address.
    pub number: u64,
    pub event: usize,
}

impl Rings {
    /// `gaps` has, for each round and each ring, the time before each sample and its event. A ring's times start with its
    /// round's, and reach at most into the next round. Many of them are equal.
    pub fn new(gaps: Vec<Vec<Vec<(u64, usize)>>>) -> Rings {
        let longest = gaps.iter().flatten().map(|ring| ring.iter().map(|&(gap, _)| gap).sum::<u64>()).max();
        let (length, mut number, mut rounds) = (longest.unwrap_or(0).div_ceil(2) + 1, 0, Vec::new());
        for (round, rings) in (1..).zip(gaps) {
            let mut written = Vec::new();
            for ring in rings {
                let mut time = round * length;
                for (gap, event) in ring {
                    (time, number) = (time + gap, number + 1);
                    written.push(Written { time: 1000 * time, number, event });
                }
            }
            rounds.push(written);
        }
        Rings { rounds }
    }

    /// Each ring has fewer than `samples` in a round.
    pub fn any(samples: usize) -> impl Strategy<Value = Rings> {
        use prop::collection::vec;
        vec(vec(vec((0..4u64, 0..2usize), 0..samples), 1..6), 1..5).prop_map(Rings::new)
    }

    pub fn stored(&self) -> Vec<Written> {
        self.rounds.concat()
    }

    /// Samples of one time stay in their stored order.
    pub fn by_time(&self) -> Vec<Written> {
        let mut all = self.stored();
        all.sort_unstable();
        all
    }

    pub fn session(&self, compressed: bool) -> Session {
        session(compressed, |recording| {
            for round in &self.rounds {
                for sample in round {
                    recording.sample(sample.time / 1000, 7, sample.event as u64, 1, &[sample.number]);
                }
                recording.end_round();
            }
        })
    }
}
