//! Which package has a file's debug symbols.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Machine;

impl Machine {
    /// Returns for each file the command that installs its debug symbols, if a package manager has installed the file.
    pub fn debug_packages(&self, files: &[&Path]) -> Vec<Option<String>> {
        let mut commands = vec![None; files.len()];
        if files.iter().all(|file| !is_packaged(file)) {
            return commands;
        }
        let mut all: Vec<_> =
            fs::read_dir(self.path("var/lib/dpkg/info")).into_iter().flatten().flatten().collect();
        // Reading every list takes longer than a short report. A package is mostly named like a word of its files' paths.
        let paths: String = files.iter().map(|file| file.to_string_lossy()).collect();
        let words = |name: &str| {
            let words = name.trim_start_matches("lib").split(['-', '.', ':']);
            words.filter(|word| word.len() > 1 && paths.contains(word.get(..4).unwrap_or(word))).count()
        };
        all.retain(|list| list.path().extension().is_some_and(|ending| ending == "list"));
        all.sort_by_cached_key(|list| std::cmp::Reverse(words(&list.file_name().to_string_lossy())));
        for list in all {
            let name = list.file_name();
            let Some(package) = name.to_str().and_then(|name| name.strip_suffix(".list")?.split(':').next())
            else {
                continue;
            };
            let text = fs::read(list.path()).unwrap_or_default();
            for (command, _) in commands.iter_mut().zip(files).filter(|(_, file)| lists(&text, file)) {
                // The repository has the symbols of the newest build only.
                *command = Some(format!(
                    "{}  # and record again if that upgrades {package}",
                    self.apt_command(package)
                ));
            }
            if commands.iter().zip(files).all(|(command, file)| command.is_some() || !is_packaged(file)) {
                return commands;
            }
        }
        if ["usr/lib/sysimage/rpm", "var/lib/rpm"].iter().any(|database| self.path(database).exists()) {
            for (command, file) in commands.iter_mut().zip(files).filter(|(_, file)| is_packaged(file)) {
                let quoted = shlex::try_quote(&file.to_string_lossy()).map(String::from).unwrap_or_default();
                command.get_or_insert(format!("dnf debuginfo-install $(rpm -qf {quoted})"));
            }
        }
        commands
    }

    fn apt_command(&self, package: &str) -> String {
        if let Some(debug) = debug_package_in_main(package) {
            return format!("apt install {debug}");
        }
        let install = format!("apt install {package}-dbgsym");
        let is_debug_list = |name: &String| name.contains("-debug_") || name.starts_with("ddebs.");
        if self.names("var/lib/apt/lists").iter().any(is_debug_list) {
            return install;
        }
        let release = self.text("etc/os-release").unwrap_or_default();
        let value = |key: &str| {
            release
                .lines()
                .find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim_matches('"')))
        };
        let repository = match (value("UBUNTU_CODENAME"), value("VERSION_CODENAME"), value("ID")) {
            (Some(name), ..) => format!("the suites {name} and {name}-updates of Ubuntu's ddebs archive"),
            // The symbols of a security update are among the proposed updates until the next point release.
            (_, Some(name), Some("debian")) => {
                format!(
                    "the suites {name}-debug and {name}-proposed-updates-debug of the archive debian-debug"
                )
            }
            _ => "the distribution's repository of debug symbols".to_owned(),
        };
        format!("add {repository} to apt's sources, and run: apt update && {install}")
    }
}

/// Most symbols are in a `-dbgsym` package of a separate repository. These packages have none there.
fn debug_package_in_main(package: &str) -> Option<String> {
    let source = package.strip_prefix("lib").unwrap_or(package).split('-').take(2).collect::<Vec<_>>();
    match source[..] {
        ["c6"] => Some("libc6-dbg".to_owned()),
        [python] | [python, "minimal" | "stdlib" | "nopie"] if python.starts_with("python3.") => {
            Some(format!("{python}-dbg"))
        }
        ["perl"] | ["perl", "base"] => Some("perl-debug".to_owned()),
        [perl] if perl.starts_with("perl5.") => Some("perl-debug".to_owned()),
        ["openjdk", version] => Some(format!("openjdk-{version}-dbg")),
        ["valgrind"] => Some("valgrind-dbg".to_owned()),
        _ => None,
    }
}

fn is_packaged(file: &Path) -> bool {
    ["/usr", "/lib", "/lib64", "/bin", "/sbin"].iter().any(|root| file.starts_with(root))
        && !file.starts_with("/usr/local")
}

/// A package lists `/lib/x` where `/lib` is a link and the kernel says `/usr/lib/x`.
fn lists(text: &[u8], file: &Path) -> bool {
    let path = file.as_os_str().as_bytes();
    let line = |path: &[u8]| memchr::memmem::find(text, &[b"\n", path, b"\n"].concat()).is_some();
    line(path) || path.strip_prefix(b"/usr").is_some_and(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names are those of Debian 12's index of packages.
    #[test]
    fn interpreters_have_their_symbols_in_the_main_repository() {
        for (package, debug) in [
            ("python3.11-minimal", Some("python3.11-dbg")),
            ("libpython3.11", Some("python3.11-dbg")),
            ("libpython3.11-stdlib", Some("python3.11-dbg")),
            ("libperl5.36", Some("perl-debug")),
            ("openjdk-17-jre-headless", Some("openjdk-17-dbg")),
            ("python3-numpy", None),
            ("libc6-i386", None),
        ] {
            assert_eq!(debug_package_in_main(package).as_deref(), debug);
        }
    }

    #[test]
    fn a_file_is_found_in_its_packages_list_with_or_without_usr() {
        let root = tempfile::tempdir().unwrap();
        let lists = root.path().join("var/lib/dpkg/info");
        fs::create_dir_all(&lists).unwrap();
        fs::write(lists.join("libc6:amd64.list"), "/.\n/lib/libc.so.6\n").unwrap();
        fs::write(lists.join("gzip.list"), "/.\n/usr/bin/gzip\n").unwrap();
        let (machine, files) = (
            Machine::at(root.path()),
            ["/usr/lib/libc.so.6", "/usr/bin/gzip", "/usr/bin/gz", "/opt/x"].map(Path::new),
        );
        let commands = |machine: &Machine| {
            let commands = machine.debug_packages(&files).into_iter().map(Option::unwrap_or_default);
            commands.map(|command| command.split("  #").next().unwrap().to_owned()).collect::<Vec<_>>()
        };
        fs::create_dir(root.path().join("etc")).unwrap();
        fs::write(root.path().join("etc/os-release"), "VERSION_CODENAME=bookworm\nID=debian\n").unwrap();
        let advice = &commands(&machine)[1];
        assert!(
            advice.starts_with("add the suites bookworm-debug and")
                && advice.ends_with("install gzip-dbgsym"),
            "{advice}"
        );
        fs::create_dir_all(root.path().join("var/lib/apt/lists/debian-debug_dists_bookworm-debug_InRelease"))
            .unwrap();
        assert_eq!(commands(&machine), ["apt install libc6-dbg", "apt install gzip-dbgsym", "", ""]);
        fs::create_dir_all(root.path().join("var/lib/rpm")).unwrap();
        assert_eq!(commands(&machine)[2..], ["dnf debuginfo-install $(rpm -qf /usr/bin/gz)", ""]);
    }
}
