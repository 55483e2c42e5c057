//! Counts and samples that a lack of privileges keeps from ferf are explained, and never shown as zero.

use ferf_testkit::{Scratch, needs, until};

use crate::{count, with_calls};

const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";
const REASON: &str = "missing: the kernel stops watching";

/// Makes a directory with a copy of ferf that anyone can run, and copies of `calls` that the kernel guards.
fn with_guarded_programs() -> Scratch {
    let scratch = with_calls();
    scratch.ok("cp -L bin/ferf own; for name in setuid setgid unreadable capable; do cp calls $name; done
                chown 1 setuid; chmod 4755 setuid; chgrp 1 setgid; chmod 2755 setgid; chmod 711 unreadable");
    // Version 2 of `struct vfs_cap_data`, which permits CAP_NET_RAW.
    let capability = [0x0200_0001u32, 1 << 13, 0, 0, 0].map(u32::to_le_bytes).concat();
    let flags = rustix::fs::XattrFlags::empty();
    rustix::fs::setxattr(scratch.path("capable"), "security.capability", &capability, flags).unwrap();
    scratch
}

/// Returns the fields of a line that must print only one row of `stat -x,`.
#[track_caller]
fn row(scratch: &Scratch, line: &str) -> Vec<String> {
    let text = scratch.ok(line).err;
    assert_eq!(text.lines().count(), 1, "{text}");
    text.split(',').map(str::to_owned).collect()
}

#[test]
fn a_command_that_the_kernel_stops_watching_is_not_counted_and_says_why() {
    needs!(Root, Events);
    let scratch = with_guarded_programs();
    for program in ["setuid", "setgid", "unreadable", "capable"] {
        let (stat, command) =
            (format!("{AS_NOBODY} ./own stat -e page-faults:u"), format!("./{program} tree 10"));
        let table = scratch.ok(&format!("{stat} {command}")).err;
        assert!(table.contains("<not counted>      page-faults:u"), "{table}");
        assert!(table.contains(&format!("# `{program}` and what it started are {REASON}")), "{table}");
        assert_eq!(table.matches("\n# ").count(), 1, "{table}");
        assert_eq!(row(&scratch, &format!("{stat} -x, {command}"))[0], "<not counted>");
        let said = scratch.ok(&format!("{AS_NOBODY} ./own record -N -e cpu-clock -o x {command}")).err;
        assert!(said.contains(&format!("`{program}` and what it started are {REASON}")), "{said}");
    }
    // This is the fix that the note gives.
    let counted = row(&scratch, "setpriv --reuid 1 ./own stat -x, -e page-faults:u ./setuid tree 10");
    assert!(counted[0].parse::<u64>().unwrap() > 10 && counted[4] == "100.00", "{counted:?}");
}

#[test]
fn counts_that_leave_out_a_child_are_marked() {
    needs!(Root, Events);
    let scratch = with_guarded_programs();
    // With so many CPUs, only the command's own times show what is missing.
    scratch.ok("mkdir -p large/devices/system/cpu; echo 0-255 > large/devices/system/cpu/online");
    for machine in ["", "SYSFS_PATH=large"] {
        let stat = format!("{machine} ferf stat -e task-clock");
        let command = "sh -c './calls tree 20; ./setuid tree 300; true'";
        let partial = row(&scratch, &format!("{stat} -x, {command}"));
        let [msec, share] = [0, 4].map(|field| partial[field].parse::<f64>().unwrap());
        assert!(msec >= 15.0 && share < 50.0, "{partial:?}");
        let table = scratch.ok(&format!("{stat} {command}")).err;
        assert!(table.contains(REASON) && table.matches("\n# ").count() == 1, "{table}");
        let whole = row(&scratch, &format!("{stat} -x, sh -c 'for n in $(seq 300); do /bin/true; done'"));
        assert_eq!(whole[4], "100.00");
    }
    let stored = "ferf stat record --quiet -e task-clock -o counts sh -c './setuid tree 10; true'";
    let table = scratch.ok(&format!("{stored}; ferf stat report -i counts")).err;
    assert!(table.contains("(99.99%)") && table.contains(REASON), "{table}");
    let said = scratch.ok("ferf record -N -e cpu-clock -o x sh -c './setuid tree 10; ./calls tree 10'").err;
    assert!(said.contains(&format!("`setuid` and what it started are {REASON}")), "{said}");
    let said =
        scratch.ok("ferf record -N -e cpu-clock -o x sh -c 'for n in $(seq 300); do /bin/true; done'").err;
    assert!(!said.contains(REASON), "{said}");
}

#[test]
fn a_running_process_that_starts_such_a_program_is_marked_too() {
    needs!(Root, Events);
    let scratch = with_guarded_programs();
    let table = scratch
        .ok(&format!(
            "mkfifo go; sh -c 'touch ready; read _ < go; exec ./setuid tree 10' & {}
             ferf stat -e task-clock -p $! sh -c 'echo > go; {}' $!",
            until("test -e ready"),
            until("! test -e /proc/$0/exe")
        ))
        .err;
    assert!(table.contains(REASON) && table.contains("(99.99%)"), "{table}");
}

#[test]
fn an_event_of_the_kernel_is_no_zero_for_a_user_who_may_not_see_it() {
    needs!(Root, Events);
    let scratch = with_guarded_programs();
    let paranoid: i32 = scratch.out("cat /proc/sys/kernel/perf_event_paranoid").trim().parse().unwrap();
    let switches = row(&scratch, &format!("{AS_NOBODY} ./own stat -x, -e cs sleep 0.01"));
    let recorded = scratch.ok(&format!("{AS_NOBODY} ./own record -N -e cs -c 1 -o x sleep 0.01")).err;
    if paranoid < 2 {
        assert!(switches[0].parse::<u64>().unwrap() > 0 && count(&scratch, "ferf", "x -f") > 0);
    } else {
        assert_eq!(switches[0], "<not counted>");
        assert!(
            recorded.contains("cs:u: no samples: it happens in the kernel, which this user"),
            "{recorded}"
        );
        let table = scratch.ok(&format!("{AS_NOBODY} ./own stat -e cs,migrations,faults true")).err;
        assert!(table.contains("# cs:u, migrations:u: not counted: it happens in the kernel"), "{table}");
    }
    let chosen = scratch.ok("ferf record -N -e cs:u,faults:u -o y true").err;
    assert!(chosen.contains("warning: cs:u: no samples") && chosen.contains("leave out `:u`"), "{chosen}");
}
