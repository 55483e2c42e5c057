//! sysfs trees of other machines, from the descriptions in `machines/`.
//!
//! A description's `cpus` line has each CPU's socket, die and core. Each `[pmu]` is followed by its files, a line
//! with the name and the content for each. `like OTHER` gives it the `cpumask` and the formats of an earlier PMU.

use std::fs;
use std::path::Path;

use crate::Scratch;

const EVERYWHERE: &str = "[software]\ntype 1\n[tracepoint]\ntype 2\n[breakpoint]\ntype 5\n";

impl Scratch {
    /// Writes the tree of `machines/NAME.txt` to `NAME/sys`. ferf and perf read it when `SYSFS_PATH` names it.
    pub fn model(&self, name: &str) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("machines/{name}.txt"));
        let write = |path: String, content: &str| {
            let path = self.path(name).join("sys").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{content}\n")).unwrap();
        };
        let (description, mut pmu) = (fs::read_to_string(source).unwrap() + EVERYWHERE, "");
        for line in description.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match line.split_once(' ') {
                None => {
                    pmu = line.trim_matches(['[', ']']);
                    fs::create_dir_all(self.path(name).join("sys/bus/event_source/devices")).unwrap();
                    let link = self.path(name).join("sys/bus/event_source/devices").join(pmu);
                    std::os::unix::fs::symlink(format!("../../../devices/{pmu}"), link).unwrap();
                }
                Some((_, places)) if pmu.is_empty() => {
                    write_cpus(places, &self.path(name).join("sys"), write)
                }
                Some(("like", other)) => {
                    let files = description.split(&format!("[{other}]\n")).nth(1).unwrap().lines();
                    let files = files
                        .take_while(|line| !line.starts_with('['))
                        .filter_map(|line| line.split_once(' '));
                    for (file, content) in
                        files.filter(|(file, _)| file.starts_with("format/") || *file == "cpumask")
                    {
                        write(format!("devices/{pmu}/{file}"), content);
                    }
                }
                Some((file, content)) => write(format!("devices/{pmu}/{file}"), content),
            }
        }
    }
}

fn write_cpus(places: &str, root: &Path, write: impl Fn(String, &str)) {
    let places: Vec<Vec<&str>> = places.split(' ').map(|place| place.split(',').collect()).collect();
    let sharing = |place: &[&str]| {
        let cpus = places.iter().zip(0..).filter(|(other, _)| other.starts_with(place));
        cpus.map(|(_, cpu)| cpu.to_string()).collect::<Vec<_>>().join(",")
    };
    for list in ["online", "present", "possible"] {
        write(format!("devices/system/cpu/{list}"), &format!("0-{}", places.len() - 1));
    }
    for (cpu, place) in places.iter().enumerate() {
        let ids = ["physical_package_id", "die_id", "core_id"];
        let lists = ["core_siblings_list", "die_cpus_list", "thread_siblings_list"];
        for (level, (id, list)) in ids.into_iter().zip(lists).enumerate() {
            write(format!("devices/system/cpu/cpu{cpu}/topology/{id}"), place[level]);
            write(format!("devices/system/cpu/cpu{cpu}/topology/{list}"), &sharing(&place[..=level]));
        }
        let node = format!("devices/system/node/node{}", place[0]);
        write(format!("{node}/cpulist"), &sharing(&place[..1]));
        write(
            format!("{node}/meminfo"),
            &format!("Node {0} MemTotal: 2048 kB\nNode {0} MemFree: 1024 kB", place[0]),
        );
        std::os::unix::fs::symlink(format!("../../cpu/cpu{cpu}"), root.join(format!("{node}/cpu{cpu}")))
            .unwrap();
    }
    let last = places.iter().map(|place| place[0]).max().unwrap();
    for list in ["online", "possible"] {
        write(format!("devices/system/node/{list}"), &format!("0-{last}"));
    }
}
