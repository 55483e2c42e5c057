//! arm64's instructions, read there and on another architecture.

use ferf_testkit::annotation::{instructions, objdump};
use ferf_testkit::{Board, needs};

use crate::guest;

#[test]
fn a_loop_has_all_the_samples_and_its_text_is_objdumps() {
    needs!(Arm64);
    let guest = guest(Board::Pmu);
    let there =
        guest.ok("ferf record -q -N -e cycles:u -c 100003 -o perf.data ./loop 5000000 && ferf annotate");
    assert!(there.err.contains("cycles:u is not precise"), "{}", there.err);
    let (code, host) = (instructions(&there.out), guest.host());
    let listed = objdump(&host.out("aarch64-linux-gnu-objdump -d --no-show-raw-insn loop"));
    assert_eq!(code.iter().map(|(_, address, text)| (*address, text.clone())).collect::<Vec<_>>(), listed);
    let in_loop: f64 = code[8..10].iter().map(|(share, ..)| share.parse::<f64>().unwrap()).sum();
    assert!(in_loop > 97.0, "{}", there.out);

    guest.fetch("perf.data");
    assert_eq!(host.out("ferf annotate"), there.out);
}
