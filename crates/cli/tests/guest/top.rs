//! `top` on a whole machine.

use ferf_testkit::{needs, until};

use crate::guest;

#[test]
fn it_shows_what_ran_before_it_and_what_starts_later() {
    needs!(Guest);
    let [early, late] = ["early", "late"].map(|name| until(&format!("grep '{name} .*leaf' out")));
    let out = guest(&["calls.c"]).out(&format!(
        "cp calls early; cp calls late; ./early tree 600000 & touch out
         {{ {early}; ./late tree 500; {late}; echo q; }} | ferf top -F 200 -d .5 -s comm,dso,sym > out; kill $!; cat out"
    ));
    assert!(out.contains("[200Hz cpu-clock],  (all, 2 CPUs)") && out.contains("[kernel]"), "{out}");
    for name in ["early", "late"] {
        assert!(out.lines().any(|row| row.matches(name).count() == 2 && row.contains("[.] leaf")), "{out}");
    }
}

#[test]
fn a_wrong_key_is_refused_before_the_command_starts() {
    needs!(Guest);
    let guest = guest(&[]);
    for key in ["nothing", "no.thing"] {
        let line = format!("ferf top --stdio -s {key} -- touch started");
        guest.fails(&line, 129, &format!("'{key}' is not a key"));
    }
    guest.ok("sleep 1; test ! -e started");
}
