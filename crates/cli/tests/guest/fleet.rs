//! The recipe of `docs/guides/fleet.md`, which records the whole machine.

use ferf_testkit::{needs, until};

use crate::guest;

#[test]
fn the_recipe_removes_only_the_recordings_that_the_dataset_has() {
    needs!(Guest);
    let page = std::fs::read_to_string(needs::checked_out("docs/guides/fleet.md")).unwrap();
    let section = page.split_once("## Feeding it continuously").unwrap().1;
    let recipe = section.split("```").nth(1).unwrap().strip_prefix("sh\n").unwrap();
    // Only its pace differs.
    assert!(recipe.contains("--switch-output=1m"));
    let recipe = recipe.trim().replace("--switch-output=1m", "--switch-output=300ms");
    let converter = recipe.lines().last().unwrap();
    // The first converter fails, as it would with the dataset's file system gone.
    let ran = guest(&[]).ok(&format!(
        "trap 'rm -rf /mnt/fleet /var/tmp/ferf' EXIT; mkdir -p /mnt; touch /mnt/fleet
         {{ {recipe}
         }} 2> first; {}; kill $!; wait
         grep -c Dump first; ls /var/tmp/ferf | wc -l
         echo damaged > /var/tmp/ferf/now.2000010100000000; rm /mnt/fleet
         {converter} 2> second & {}; kill $!; wait
         find /mnt/fleet/v1/recordings -type f | wc -l; grep -c 'no samples to add' second; ls /var/tmp/ferf | wc -l
         cat first second >&2",
        until("test $(grep -c Dump first) -ge 12"),
        until("test $(grep -c -e 'and wrote' -e 'no samples to add' second) = $(grep -c Dump first)"),
    ));
    let numbers: Vec<usize> = ran.out.lines().map(|line| line.parse().unwrap()).collect();
    let [recorded, waiting, added, empty, left] = numbers[..] else { panic!("{ran:?}") };
    assert!(recorded >= 12 && added > 0, "{ran:?}");
    assert_eq!((waiting, added + empty, left), (recorded, recorded, empty + 1), "{ran:?}");
}
