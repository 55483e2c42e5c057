//! Tracing data in each form that the writer makes, with a tracepoint made up for the purpose.

use std::fs::File;

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::{Attr, CpuMode, Encoder, Endian, Kind};
use ferf_recording::feature::{EventDescription, TracingData, id};
use ferf_recording::{Description, Feature, Sink, Writer};
use ferf_testkit::{Scratch, needs};

use crate::{json_rows, same_output, scratch};

const FORMAT: &str = r#"name: knock
ID: 77
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;
	field:unsigned char common_flags;	offset:2;	size:1;	signed:0;
	field:unsigned char common_preempt_count;	offset:3;	size:1;	signed:0;
	field:int common_pid;	offset:4;	size:4;	signed:1;

	field:const char * who;	offset:8;	size:8;	signed:0;
	field:int times;	offset:16;	size:4;	signed:1;
	field:__data_loc char[] door;	offset:20;	size:4;	signed:1;

print fmt: "who=%s times=%s door=%s", REC->who, __print_symbolic(REC->times, { 1, "once" }), __get_str(door)
"#;

const LINES: &str = "home:knock: who=wolf times=once door=front\n\
    home:knock: who=wolf times=0xa door=b,ck\n\
    home:knock: who=wolf times=once door=front\n\
    home:knock: who=wolf times=0x9 door=front\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Finished,
    Killed,
    Piped,
}

pub fn tracing_data() -> TracingData {
    TracingData {
        page_size: 4096,
        header_page: "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\
            \tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n\
            \tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n\
            \tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n"
            .into(),
        header_event: "# compressed entry header\n".into(),
        formats: [("yard", "78"), ("ftrace", "79"), ("home", "77"), ("yard", "80")]
            .map(|(system, id)| (system.to_owned(), FORMAT.replace("77", id)))
            .into(),
        printk_formats: "0xffffffff81000000 : \"wolf\"\n".into(),
    }
}

/// Writes `perf.data`, with the samples of [`LINES`].
fn write(scratch: &Scratch, name: &str, state: State, description: Description, tracing: TracingData) {
    let sample_type = field::IP | field::TID | field::TIME | field::CPU | field::PERIOD | field::RAW;
    let attr =
        Attr { sample_type, flags: flag::SAMPLE_ID_ALL, sample_period: 1, ..Attr::new(pmu::TRACEPOINT, 77) };
    let mut records = Encoder::new(description.endian);
    for (time, (times, door)) in (1..).zip([(1, "front"), (10, "b,ck"), (1, "front"), (9, "front")]) {
        records.record(Kind::SAMPLE, CpuMode::User as u16, |e| {
            e.u64(0x1000).i32(5).i32(5).u64(1000 * time).u64(0).u64(1).u32(36);
            e.u16(77)
                .u16(0)
                .i32(5)
                .u64(0xffff_ffff_8100_0000)
                .i32(times)
                .u32((door.len() as u32 + 1) << 16 | 24);
            e.padded(door.as_bytes(), 12);
        });
    }
    let description = Description {
        events: vec![EventDescription { name: name.to_owned(), attr, ids: vec![1] }],
        features: vec![Feature::Tracing(tracing), Feature::Text(id::HOSTNAME, "elsewhere".into())],
        ..description
    };
    let sink = if state == State::Piped { Sink::Stream } else { Sink::File };
    let mut writer =
        Writer::start(sink(File::create(scratch.path("perf.data")).unwrap()), description).unwrap();
    writer.write_compressed(&records.out).unwrap();
    writer.end_round().unwrap();
    if state != State::Killed {
        writer.finish(Vec::new()).unwrap();
    }
}

fn knocks() -> Scratch {
    let scratch = scratch();
    write(&scratch, "home:knock", State::Finished, Description::default(), tracing_data());
    scratch
}

#[test]
fn perf_and_ferf_print_the_payloads_of_finished_killed_and_piped_recordings() {
    needs!(Perf);
    let scratch = scratch();
    for state in [State::Finished, State::Killed, State::Piped] {
        for (endian, compression) in
            [(Endian::Native, None), (Endian::Native, Some(1)), (Endian::Swapped, None)]
        {
            write(
                &scratch,
                "home:knock",
                state,
                Description { endian, compression, ..Default::default() },
                tracing_data(),
            );
            // perf crashes on a pipe that `-i` does not name.
            let (pipe, input) = if state == State::Piped { ("cat perf.data |", "-i -") } else { ("", "") };
            // perf cannot parse a payload of the other byte order in the pipe form.
            let for_perf = endian == Endian::Native || state == State::Finished;
            for tool in ["ferf"].into_iter().chain(for_perf.then_some("perf")) {
                let mut lines = scratch.out(&format!("{pipe} {tool} script {input} -F event,trace"));
                if (tool, endian) == ("perf", Endian::Swapped) {
                    // perf does not swap the address of a kernel string.
                    lines = lines.replace("81ffffffff", "wolf");
                }
                assert_eq!(lines, LINES, "{tool}, {state:?}, {endian:?}, {compression:?}");
            }
        }
    }
}

#[test]
fn megabytes_of_tracing_data_pass_through_a_pipe_and_name_the_event() {
    let (scratch, mut tracing) = (scratch(), tracing_data());
    tracing
        .formats
        .extend((100..20_000).map(|id| ("attic".to_owned(), FORMAT.replace("77", &id.to_string()))));
    write(&scratch, "unknown tracepoint", State::Piped, Description::default(), tracing);
    assert!(scratch.path("perf.data").metadata().unwrap().len() > 9 << 20);
    assert_eq!(scratch.out("ferf script -F event,trace"), LINES);
    assert_eq!(scratch.out("cat perf.data | ferf script -F event,trace"), LINES);
    assert!(scratch.ok("head -c 5000000 perf.data | ferf script").err.contains("cut short"));
}

#[test]
fn samples_outlast_damaged_tracing_data() {
    let scratch = knocks();
    let ran = scratch.ok("sed -i 's/tracing0.6/damaged0.6/g' perf.data; ferf script -F event,trace");
    assert!(ran.out == "home:knock: \n".repeat(4) && ran.err.contains("formats are missing"), "{ran:?}");
}

#[test]
fn payloads_and_fields_are_laid_out_as_by_perf() {
    needs!(Perf);
    let scratch = knocks();
    // In a raw column, perf follows a pointer to a string and prints what lies behind it too.
    for flags in ["", "--raw-trace -s door,times", "-s door,who -t @", "-s knock.* -n", "-s %1.times/raw"] {
        same_output(&scratch, &format!("report --stdio {flags} | sort"));
    }
    let raw = scratch.out("ferf report --stdio -s trace --raw-trace");
    assert!(raw.contains("25.00%   who=0xffffffff81000000 times=10 door=b,ck"), "{raw}");
    same_output(&scratch, "report --stdio --hierarchy -s door,times");
    same_output(&scratch, "evlist --trace-fields -F");
}

#[test]
fn fields_are_members_of_converted_json_as_in_perf() {
    needs!(Perf);
    let scratch = knocks();
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        scratch.out(&format!("{tool} data convert -f --to-json out >&2 && grep -E '\"(times|door)\"' out"))
    });
    assert!(ferf.contains("\"door\": \"b,ck\""), "{ferf}");
    assert_eq!(ferf, perf);
}

#[test]
fn fields_are_columns_and_members_and_numbers_are_in_order() {
    let scratch = knocks();
    let rows = scratch.out("ferf report -q -F home:knock.times,sample | xargs -L1");
    assert_eq!(rows, "once 2\n0x9 1\n0xa 1\n");
    assert_eq!(scratch.out("ferf report -q -F door,sample -t , | tr -d ' ' | xargs"), "b.ck,1 front,3\n");
    assert_eq!(scratch.out("ferf report -q -F times/raw | xargs"), "1 9 10\n");
    let row = &json_rows(&scratch, "-s trace,door")[0];
    assert_eq!(
        (&row["trace"], &row["fields"]["door"]),
        (&"who=wolf times=once door=front".into(), &"front".into())
    );
}

#[test]
fn a_wrong_field_or_event_is_answered_with_the_right_ones() {
    let scratch = knocks();
    scratch.fails("ferf report -s window", 129, "or a field: door, times, who");
    scratch.fails("ferf report -s knock.window", 129, "use door, times, who");
    scratch.fails("ferf report -s %2.door", 129, "use home:knock (%1)");
    scratch.fails("ferf report -s door/cooked", 129, "use /raw");
}
