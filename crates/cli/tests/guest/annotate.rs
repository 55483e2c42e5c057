//! The code of the kernel and of a module.

use ferf_testkit::annotation::instructions;
use ferf_testkit::needs;
use ferf_testkit::needs::sample_module;

use crate::guest;

#[test]
fn kernel_and_module_are_read_from_memory_and_a_module_also_from_its_file() {
    needs!(Guest, Module);
    let (guest, module) = (guest(&[]), sample_module().join("ferf_sample.ko.xz"));
    let live = guest.ok(&format!(
        "insmod {}; trap 'rmmod ferf_sample' EXIT; set -e; uname -r > release
         ferf record -q -N -e cpu-clock:k -F 999 -o perf.data sh -c 'echo 10000000 > /sys/module/ferf_sample/parameters/rounds'
         ferf annotate",
        module.display()
    ));
    let of = |text: &str, function: &str| {
        let part = text.split(" Percent |").find(|part| part.contains(&format!(" <{function}>:\n")));
        part.unwrap_or_else(|| panic!("no {function} in:\n{text}")).to_owned()
    };
    let names_its_calls = |run: &str| {
        let calls = instructions(run).into_iter().filter(|(.., text)| text.starts_with("call "));
        let names: Vec<_> = calls.filter_map(|(.., text)| Some(text.split_once('<')?.1.to_owned())).collect();
        assert!(["kstrtoint>", "ferf_step>"].iter().all(|name| names.iter().any(|own| own == name)), "{run}");
    };
    names_its_calls(&of(&live.out, "run"));
    let kernel =
        instructions(&live.out).into_iter().filter(|&(_, address, _)| address < 0xffff_ffff_c000_0000);
    assert!(
        kernel.filter(|(.., text)| text.starts_with("call ffffffff") && text.ends_with('>')).count() > 0,
        "{live:?}"
    );

    let host = guest.host();
    ["perf.data", "release"].into_iter().for_each(|file| guest.fetch(file));
    let read = host.ok(&format!(
        "modules=root/lib/modules/$(cat release); mkdir -p $modules; cp {} $modules
         echo ferf_sample.ko.xz: > $modules/modules.dep; ferf annotate --symfs root",
        module.display()
    ));
    names_its_calls(&of(&read.out, "run"));
    let shares = |text: &str| {
        let all = instructions(&of(text, "ferf_step")).into_iter().map(|(share, ..)| share);
        all.filter(|share| share != "0.00").collect::<Vec<_>>()
    };
    assert_eq!(shares(&read.out), shares(&live.out));
    assert!(read.out.contains("into->last = round;"), "{read:?}");
}

#[test]
fn a_recording_with_a_copy_of_the_kernel_can_be_annotated_elsewhere() {
    needs!(Guest);
    let guest = guest(&[]);
    let record =
        "ferf record -q -N --kcore -e cpu-clock:k -F 999 -o out dd if=/dev/zero of=/dev/null bs=1M count=300";
    let live =
        guest.out(&format!("{record} && {record} && perf report -i out --stdio && tar cf all.tar out"));
    assert!(live.contains("[k] "), "{live}");
    guest.fetch("all.tar");
    guest.ok("rm -r all.tar out out.old");
    let read = guest.host().ok("tar xf all.tar; ferf annotate -i out");
    assert!(instructions(&read.out).iter().any(|(_, address, _)| address >> 63 != 0), "{read:?}");
}
