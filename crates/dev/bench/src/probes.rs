//! Finding a probe in a program with 100 MB of DWARF.

use std::fs;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};

use crate::table::{Table, Target};
use crate::{Bench, measure};

/// Each unit has the types of these headers, as the files of a large C++ program do.
const UNIT: &str = "#include <map>\n#include <regex>\n#include <sstream>\n\
    bool lookup(std::map<std::string, std::string> &all, const std::string &key) { return std::regex_match(all[key], std::regex(key)); }\n";
const LAST: &str = "struct request { long id; int size; };\n\
    __attribute__((noinline)) int serve_request(request *wanted)\n{\n    int twice = wanted->size * 2;\n    return twice + 1;\n}\n\
    int main(int count, char **) { request one = {1, count}; return serve_request(&one); }\n";
const LINK: &str = r#"set -e; g++ -g -O2 -c unit.cpp; g++ -g -c last.cpp
    info=$((0x$(objdump -h unit.o | awk '$2 == ".debug_info" { print $3 }')))
    for copy in $(seq $((100000000 / info + 1))); do objcopy --redefine-sym "$(nm unit.o | awk '/ T .*lookup/ { print $3 }')=lookup_$copy" unit.o "copy_$copy.o"; done
    g++ copy_*.o last.o -o large; rm copy_*.o"#;

impl Bench {
    pub(crate) fn probes(&self) -> Result<ExitCode> {
        if !self.directory.join("large").exists() {
            eprintln!("building a large program");
            fs::write(self.directory.join("unit.cpp"), UNIT)?;
            fs::write(self.directory.join("last.cpp"), LAST)?;
            measure::run(Command::new("bash").args(["-c", LINK]).current_dir(&self.directory))?;
        }
        // With this stand-in, perf mounts no tracefs.
        fs::create_dir_all(self.directory.join("tracing"))?;
        fs::write(
            self.directory.join("tracing/README"),
            "type: s8/16/32/64, x8/16/32/64, string\nCreate/append/remove/show\n",
        )?;
        let mut table = Table::new("perf", "ferf");
        for probe in ["serve_request wanted->size", "serve_request:2", "last.cpp:4"] {
            let mut commands = self.both("probe -x ./large -D");
            commands.iter_mut().for_each(|command| {
                _ = command.arg(probe).env("TRACEFS_PATH", self.directory.join("tracing"))
            });
            let [perf, ferf] =
                commands.each_mut().map(|command| command.output().map(|output| output.stdout));
            ensure!(ferf? == perf?, "the definitions of `{probe}` differ");
            let [perf, ferf] = measure::best_of(7, commands)?;
            table.time(&format!("`probe -D '{probe}'`"), perf.seconds, ferf.seconds, Target::AtLeast(5.0));
        }
        println!(
            "A program of {} MB.\n\n{table}",
            fs::metadata(self.directory.join("large"))?.len() / 1_000_000
        );
        Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
