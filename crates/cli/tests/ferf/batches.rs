//! A report without call chains counts addresses in sorted batches, which must not change any row.

use std::collections::BTreeMap;

use ferf_abi::Endian;
use ferf_testkit::Fabricator;

use crate::{json_rows, with_calls};

#[test]
fn each_sample_counts_for_the_object_and_the_function_that_were_at_its_address_then() {
    let scratch = with_calls();
    let (program, start) = (scratch.path("calls").display().to_string(), 0x10_0000);
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    let mut expected = BTreeMap::<(String, String), u64>::new();
    // The second mapping starts inside the program's code, and hides the rest of it.
    let (hidden_from, samples) = (0x1303, 120_000);
    file.comm(1, 7, "before");
    file.mmap(1, 7, start, &program);
    for step in 0..samples {
        let (time, offset) = (2 + step, 0xf00 + step * 7919 % 0xa00);
        match step {
            40_000 => file.mmap(time, 7, start + hidden_from, "/gone/overlay"),
            80_000 => file.comm(time, 7, "after"),
            _ => {}
        }
        let is_mapped = step % 97 != 0;
        file.sample(time, 7, 0, 1 + step % 5, &[if is_mapped { start + offset } else { offset }]);
        let object = match is_mapped {
            true if step >= 40_000 && offset >= hidden_from => "overlay",
            true => "calls",
            false => "[unknown]",
        };
        let command = if step < 80_000 { "before" } else { "after" };
        *expected.entry((command.to_owned(), object.to_owned())).or_default() += 1 + step % 5;
    }
    file.finish();

    let flat = "--no-children -g none";
    let periods = json_rows(&scratch, &format!("{flat} -s comm,dso")).into_iter().map(|row| {
        let [command, object] = ["comm", "dso"].map(|key| row[key].as_str().unwrap().to_owned());
        ((command, object), row["counts"][0]["period"].as_u64().unwrap())
    });
    assert_eq!(BTreeMap::from_iter(periods), expected);
    // A range of times, even one that has all samples, makes each be resolved by itself.
    let [batched, one_by_one] =
        ["", "--time 0,"].map(|times| json_rows(&scratch, &format!("{flat} {times}")));
    assert!(batched.iter().any(|row| row["symbol"] == "leaf") && batched.len() > 1000);
    assert!(batched == one_by_one);
}
