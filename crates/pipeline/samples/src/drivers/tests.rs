//! Every driver gives the same samples, each in the order that it promises.

use std::convert::Infallible;

use ferf_abi::{CpuMode, Record};
use proptest::prelude::*;

use crate::testing::{Rings, Written, directory_session, seeded, session};
use crate::{
    Consumer, Follow, Print, Resolver, SampleHeader, Session, Stopped, Stream, ThreadSample, Weight,
    interleave,
};

fn written(ThreadSample { event, fields: sample, .. }: &ThreadSample) -> Written {
    Written { time: sample.who.time, number: sample.ip, event: *event }
}

#[derive(Clone, Default)]
struct Keeper(Vec<Written>);

impl Consumer for Keeper {
    fn sample(&mut self, _: &Resolver, sample: &ThreadSample) {
        self.0.push(written(sample));
    }
}

fn line(label: usize, sample: Written) -> String {
    format!("{label} {sample:?}\n")
}

fn lines(samples: impl IntoIterator<Item = Written>) -> String {
    samples.into_iter().map(|sample| line(0, sample)).collect()
}

/// It prints a line with this label for each sample.
#[derive(Clone, Copy)]
struct Labeller(usize);

impl Print for Labeller {
    fn sample(&mut self, _: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) {
        out.extend(line(self.0, written(sample)).bytes());
    }
}

impl Follow for Labeller {
    fn wants(&self, event: usize) -> bool {
        event == 1
    }

    fn sample(&mut self, resolver: &Resolver, header: &SampleHeader, out: &mut Vec<u8>) {
        let sample = Written { time: header.time, ..resolver.with_sample(header, written).unwrap() };
        out.extend(line(self.0, sample).bytes());
    }

    fn record(&mut self, _: &Record) {}
}

type Write<'a> = &'a mut (dyn FnMut(&[u8]) -> Result<(), Infallible> + Send);

fn text_of(drive: impl FnOnce(Write) -> Result<(), Stopped<Infallible>>) -> String {
    let mut all = String::new();
    drive(&mut |text| {
        all.push_str(str::from_utf8(text).unwrap());
        Ok(())
    })
    .unwrap();
    all
}

/// Returns how often `commit` was called, and what it found.
fn committed(session: &mut Session, consumers: usize) -> (usize, Vec<Written>) {
    let (mut commits, mut all) = (0, Vec::new());
    let commit = |mut kept: Vec<Written>| {
        commits += 1;
        all.append(&mut kept);
        Ok::<(), Infallible>(())
    };
    session
        .in_order(&mut vec![Keeper::default(); consumers], |keeper| std::mem::take(&mut keeper.0), commit)
        .unwrap();
    (commits, all)
}

fn check_each_driver(rings: &Rings, compressed: bool) {
    let (start, expected) = (|| rings.session(compressed), rings.by_time());

    let mut folded: Vec<_> =
        start().fold(Keeper::default).unwrap().into_iter().flat_map(|kept| kept.0).collect();
    folded.sort_unstable();
    assert!(folded == expected, "fold");
    assert!(committed(&mut start(), 3).1 == expected, "in_order");
    let printed = text_of(|write| start().print_with(&mut [Labeller(0); 3], write));
    assert!(printed == lines(expected.iter().copied()), "print");
    let followed = text_of(|write| start().follow(&mut Labeller(0), write));
    assert!(followed == lines(expected.iter().copied().filter(|sample| sample.event == 1)), "follow");

    let (mut session, mut keeper) = (start(), Keeper::default());
    let mut stream = Stream::new(&keeper);
    while let Some(time) = stream.peek(&mut session).unwrap() {
        let before = keeper.0.len();
        stream.give(&session, &mut keeper).unwrap();
        assert!(keeper.0[before..].iter().all(|sample| sample.time == time));
    }
    assert!(keeper.0 == expected, "stream");
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn each_driver_gives_each_sample_once(rings in Rings::any(300), compressed: bool) {
        check_each_driver(&rings, compressed);
    }

    #[test]
    fn recordings_are_interleaved_by_their_shifted_times(
        members in prop::collection::vec((Rings::any(20), 0..9u64), 1..5),
    ) {
        let (mut sessions, mut expected) = (Vec::new(), Vec::new());
        for (member, (rings, shift)) in members.iter().enumerate() {
            sessions.push(rings.session(false));
            sessions[member].shift = 1000 * *shift as i64;
            let shifted = |sample: Written| (member, Written { time: sample.time + 1000 * shift, ..sample });
            expected.extend(rings.by_time().into_iter().map(shifted));
        }
        expected.sort_by_key(|(_, sample)| sample.time);
        let mut printers: Vec<_> = (0..members.len()).map(Labeller).collect();
        prop_assert_eq!(
            text_of(|write| interleave(&mut sessions, &mut printers, write)),
            String::from_iter(expected.into_iter().map(|(member, sample)| line(member, sample)))
        );
    }
}

/// Makes `rounds` rounds of four rings with 500 samples each.
fn busy_rings(rounds: usize) -> Rings {
    let ring = |cpu: usize| (0..500).map(|sample| ((sample * 7 + cpu) as u64 % 3, sample % 2)).collect();
    Rings::new(vec![(0..4).map(ring).collect(); rounds])
}

#[test]
fn the_order_holds_across_the_parts_of_a_recording_that_is_read_bit_by_bit() {
    let rings = busy_rings(50);
    assert!(rings.session(true).tally().samples() < 100_000, "it is to take more than one part");
    check_each_driver(&rings, true);
}

#[test]
fn a_commit_that_fails_is_the_last() {
    let (rings, mut commits) = (busy_rings(4), 0);
    assert!(committed(&mut rings.session(false), 3).0 > 3);
    let stopped = rings.session(false).in_order(
        &mut vec![Keeper::default(); 3],
        |_| (),
        |()| {
            commits += 1;
            if commits == 2 { Err("full") } else { Ok(()) }
        },
    );
    assert!(matches!(stopped, Err(Stopped::Output("full"))));
    assert_eq!(commits, 2);

    let (mut lone, mut kept) = ([Keeper::default()], 0);
    let stopped = rings.session(false).in_order(
        &mut lone,
        |keeper| keeper.0.len(),
        |count| {
            kept = count;
            Err("full")
        },
    );
    assert!(stopped.is_err() && kept > 0);
    assert_eq!(lone[0].0.len(), kept);
}

#[test]
fn a_sample_has_its_thread_as_it_was_then_however_the_records_are_stored() {
    #[derive(Default)]
    struct Namer(Vec<(String, Weight)>);

    impl Consumer for Namer {
        fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
            let object = resolver.place(sample.thread, CpuMode::User, sample.fields.ip).object.unwrap();
            let names =
                [&*resolver.command(sample.thread.name, 0), &resolver.object(object).path].join(&b' ');
            self.0.push((String::from_utf8(names).unwrap(), sample.weight()));
        }
    }

    let start = || {
        session(false, |recording| {
            // The child's CPU is stored before its parent's.
            recording.sample(5, 8, 0, 10, &[0x1000]);
            recording.comm(6, 8, "child");
            recording.mmap(7, 8, 0x1000, "/gone/child");
            recording.sample(8, 8, 0, 20, &[0x1000]);
            recording.comm(1, 7, "parent");
            recording.mmap(2, 7, 0x1000, "/gone/parent");
            recording.fork(3, 7, 8);
            recording.mmap(4, 7, 0x1000, "/gone/library");
            recording.sample(9, 7, 0, 30, &[0x1000]);
        })
    };
    let expected = [("parent /gone/parent", 10), ("child /gone/child", 20), ("parent /gone/library", 30)]
        .map(|(names, period)| (names.to_owned(), Weight { period, samples: 1 }));
    assert_eq!(start().fold(Namer::default).unwrap()[0].0, expected);
    let mut lone = [Namer::default()];
    start().in_order(&mut lone, |_| (), |()| Ok::<(), Infallible>(())).unwrap();
    assert_eq!(lone[0].0, expected);
}

#[test]
fn a_compressed_directory_gives_its_first_samples_before_its_files_are_unpacked() {
    // One file is empty, one is sparse, and two are dense. One of those ends early.
    let part = |number: u64, count: u64, gap: u64| {
        Vec::from_iter((1..=count).map(|at| Written { time: at * gap + number, number, event: 0 }))
    };
    let parts =
        [part(0, 0, 0), part(1, 10, 5_000_000_000), part(2, 40_000, 1_000_000), part(3, 20_000, 700_000)];
    let mut expected = parts.concat();
    expected.sort_unstable();

    let (mut session, mut keeper) = (directory_session(&parts), Keeper::default());
    let mut stream = Stream::new(&keeper);
    stream.peek(&mut session).unwrap();
    assert!(session.tally().samples() < expected.len() as u64 / 2);
    while stream.peek(&mut session).unwrap().is_some() {
        stream.give(&session, &mut keeper).unwrap();
    }
    assert!(keeper.0 == expected);
    let folded = directory_session(&parts).fold(Keeper::default).unwrap();
    assert_eq!(folded.iter().map(|kept| kept.0.len()).sum::<usize>(), expected.len());
}
