//! The paths in a stranger's recording, and who can read what ferf writes.

use std::fs::File;

use ferf_abi::attr::{field, pmu};
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter};
use ferf_abi::{Attr, BuildId, CpuMode, Encoder, Endian, Kind, SampleId};
use ferf_recording::feature::{EventDescription, id};
use ferf_recording::{BuildIdEntry, Description, Feature, Sink, Writer};
use ferf_testkit::{Fabricator, Named, Scratch, needs};

use crate::{scratch, with_calls};

/// Writes `perf.data`, with a sample in each of `mapped`. `text` is its host and its kernel's release.
fn naming(scratch: &Scratch, text: &str, mapped: &[(CpuMode, &str)], build: Option<BuildId>) {
    let attr = Attr { sample_type: field::IP | field::TID, sample_period: 1, ..Attr::new(pmu::SOFTWARE, 0) };
    let (mut e, mut builds) = (Encoder::default(), Vec::new());
    for (&(mode, path), start) in mapped.iter().zip((1..).map(|number| number << 16)) {
        let (identity, path) =
            (FileIdentity::Inode { major: 1, minor: 2, inode: 3, generation: 4 }, path.as_bytes());
        let map =
            Mmap { mode, pid: 1, tid: 1, start, len: 1 << 16, pgoff: 0, identity, prot: 5, flags: 2, path };
        SidebandWriter { encoder: &mut e, attr: &attr, who: SampleId::ZERO }.mmap(&map);
        e.record(Kind::SAMPLE, mode as u16, |e| _ = e.u64(start + 0x1100).i32(1).i32(1));
        builds.extend(build.map(|id| BuildIdEntry { mode, id, path: path.into() }));
    }
    let description = Description {
        events: vec![EventDescription { name: "event".into(), attr, ids: vec![1] }],
        features: [id::HOSTNAME, id::OSRELEASE].map(|id| Feature::Text(id, text.into())).into(),
        ..Description::default()
    };
    let mut writer =
        Writer::start(Sink::File(File::create(scratch.path("perf.data")).unwrap()), description).unwrap();
    writer.write(&e.out).unwrap();
    writer.finish(vec![Feature::BuildIds(builds)]).unwrap();
}

/// Runs each subcommand that looks for a recording's files. All must succeed, but `archive` can find nothing to pack.
fn read_all(scratch: &Scratch) {
    for line in [
        "report -s sym,srcline",
        "script -F +srcline",
        "annotate",
        "flame -o -",
        "buildid-list -H",
        "inject -b -j -i perf.data -o copy",
        "inject --buildid-all -i perf.data -o copy",
        "data convert -f --to-pprof profile --srcline",
        "data convert -f --to-parquet dataset",
    ] {
        scratch.ok(&format!("timeout 60 ferf {line}"));
    }
    let ran = scratch.run("timeout 60 ferf archive");
    let has_nothing =
        ["with a build id", "none of the recording's files"].iter().any(|cause| ran.err.contains(cause));
    assert!(ran.status.success() || (ran.status.code() == Some(1) && has_nothing), "{ran:?}");
}

#[test]
fn no_path_in_a_recording_blocks_on_a_fifo() {
    let scratch = with_calls();
    scratch.ok("echo > link; objcopy -S --add-gnu-debuglink=link calls; rm link
        mkfifo link calls.dwp fifo fifo.ko jit-1.dump modules.dep vmlinux");
    let home = scratch.path("").display().to_string();
    let paths = ["fifo", "calls", "jit-1.dump", "fifo.ko"].map(|name| format!("{home}{name}"));
    let mut mapped = Vec::from_iter(paths.iter().map(|path| (CpuMode::User, &**path)));
    mapped.extend(["[kernel.kallsyms]_text", "[module]", &paths[3]].map(|path| (CpuMode::Kernel, path)));
    for build in [None, BuildId::new(&[1; 20])] {
        // An absolute release takes the place of `/lib/modules`.
        naming(&scratch, &home, &mapped, build);
        read_all(&scratch);
    }
}

#[test]
fn a_fifo_in_a_recordings_directory_is_refused() {
    let scratch = scratch();
    Fabricator::new(&scratch.path("x"), Endian::Native, false, None).finish();
    for content in ["mkfifo data", "cp ../x data; mkfifo data.0"] {
        let line = format!("rm -rf d; mkdir d; (cd d; {content}); timeout 60 ferf report -i d");
        scratch.fails(&line, 255, "is a special file");
    }
}

#[test]
fn no_path_in_a_recording_leads_a_write_out_of_its_directory() {
    let scratch = with_calls();
    scratch.ok("mkdir -p a/b/c; mv calls a; echo '[buildid] dir = ~/a/b/c/cache' > .perfconfig");
    // From within the cache, this leads to beside the cache.
    let home = scratch.path("").display().to_string();
    let path = format!("/..{home}a/calls");
    naming(&scratch, "x/../../../../a/b/host", &[(CpuMode::User, &path)], ferf_elf::build_id(path.as_ref()));
    read_all(&scratch);
    assert_eq!(scratch.out("find a -path a/b/c/cache -prune -o -print | sort"), "a\na/b\na/b/c\na/calls\n");
    assert_eq!(scratch.out("ls dataset/*/samples"), "host=x%2F..%2F..%2F..%2F..%2Fa%2Fb%2Fhost\n");
    assert!(!scratch.run("tar tf perf.data.tar.bz2").out.contains(".."));
}

/// Makes a recording with a sample in `jitted`, whose map is `root/tmp/perf-7.map`.
fn with_map() -> Scratch {
    let scratch = scratch();
    let mut file = Named::new(&scratch.path("perf.data"), &[(7, "runtime")]);
    file.sample(5, 7, 0, 1, &["jitted"]);
    file.finish();
    scratch
}

#[test]
fn a_third_users_map_or_link_is_read_only_with_force() {
    needs!(Root);
    for change in ["chown 12345 $map", "mv $map own; ln -s $PWD/own $map; chown -h 12345 $map"] {
        let scratch = with_map();
        let ran = scratch.ok(&format!("map=root/tmp/perf-7.map; {change}; ferf report --symfs root"));
        assert!(!ran.out.contains("jitted") && ran.err.contains("belongs to another user"), "{ran:?}");
        assert!(scratch.out("ferf report -f --symfs root").contains("jitted"));
    }
}

#[test]
fn a_file_of_procfs_is_not_read() {
    let scratch = with_map();
    // The reader's own environment is a valid map.
    let line = "env -i '10000 100 leaked=' bin/ferf report --symfs root";
    let ran = scratch.ok(&format!("ln -sf /proc/self/environ root/tmp/perf-7.map; {line}"));
    assert!(!ran.out.contains("leaked") && ran.err.contains("no symbols"), "{ran:?}");
}

#[test]
fn recordings_and_their_copies_are_for_their_owner_only() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok("umask 0; ferf record -o recorded ./calls; ferf inject -b -i recorded -o injected; ferf archive recorded
        ferf stat record -I 20 -e task-clock,faults -o counted ./calls; ferf record --switch-output=1G -o switched ./calls
        ferf flame --keep kept ./calls");
    let modes = scratch.out("stat -c %a recorded injected recorded.tar.bz2 counted switched.* kept");
    assert_eq!(modes, "600\n".repeat(6));
}
