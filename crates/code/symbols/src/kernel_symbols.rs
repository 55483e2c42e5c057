//! Which source gives the recorded kernel and its modules their symbols.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ferf_abi::BuildId;
use ferf_elf::{FileOffset, Missing, Segment, Table, files};
use ferf_kallsyms::{KALLSYMS, Kallsyms, KernelAnchor, WAITING_CODE, excerpt};

use crate::recorded_kernel::{RecordedKernel, moved};
use crate::{Object, Source, Symbolizer};

impl Symbolizer {
    /// Says which kernel the recording is from. Without a build id, the release or the anchor decides.
    pub fn set_kernel(
        &self,
        build_id: Option<BuildId>,
        release: Option<&str>,
        anchor: Option<&KernelAnchor>,
    ) {
        self.kernel.recorded.get_or_init(|| {
            let running = match (build_id, ferf_kallsyms::running_kernel_build_id(), release) {
                (Some(recorded), Some(running), _) => recorded.padded() == running.padded(),
                (_, _, Some(release)) => rustix::system::uname().release().to_bytes() == release.as_bytes(),
                _ => ferf_kallsyms::running_kernel_text()
                    .zip(anchor)
                    .is_some_and(|((now, _), then)| now.address == then.address),
            };
            RecordedKernel { running, build_id, release: release.unwrap_or_default().to_owned() }
        });
    }

    /// Says that the addresses are of processes that run here and now.
    pub fn set_running_kernel(&self) {
        self.kernel.recorded.get_or_init(|| RecordedKernel {
            running: true,
            build_id: None,
            release: String::new(),
        });
    }

    pub(crate) fn is_running_kernel(&self) -> bool {
        self.kernel.recorded.get().is_some_and(|kernel| kernel.running)
    }

    /// Returns whether `offset` is in one of the kernel's functions for taking locks and for scheduling.
    pub fn is_waiting_code(&self, kernel: &Object, offset: FileOffset) -> bool {
        if let Some(stored) = kernel.stored_content().and_then(|stored| stored.is_waiting_code(offset)) {
            return stored;
        }
        let Some(address) = self.table(kernel).and_then(|table| table.link(offset)) else { return false };
        let in_elf = || WAITING_CODE.map(|name| self.image(kernel).ok()?.elf.address_of(name));
        (self.kernel.waiting_code.get_or_init(in_elf).chunks(2))
            .any(|ends| matches!(*ends, [Some(start), Some(end)] if (start..end).contains(&address.0)))
    }

    /// Loads only the kernel's symbols at `offsets`, which is quicker by far. No other may then be asked for.
    pub(crate) fn prepare_only(&self, object: &Object, offsets: &[FileOffset]) {
        let Source::Kernel(Some(anchor)) = &object.source else { return };
        let cached =
            self.search().cached(object.build_id, "kallsyms").iter().find_map(|path| files::map(path).ok());
        let live = || self.search().live_kallsyms.as_ref().filter(|_| self.is_running_kernel())?.text().ok();
        let part = |text: &[u8]| excerpt(text, anchor, offsets.iter().map(|offset| offset.0));
        let table = cached.and_then(|text| part(&text)).or_else(|| part(&live()?)).and_then(|text| {
            let mut kallsyms =
                Kallsyms::parse(text.as_slice(), Path::new(KALLSYMS), Some(anchor), false).ok()?;
            let segment = moved(Some(anchor), kallsyms.anchor);
            kallsyms.take(b"", segment)
        });
        if let Some(table) = table {
            object.symbols.get_or_init(|| Ok(table));
        }
    }

    pub(crate) fn load_kernel(
        &self,
        object: &Object,
        anchor: Option<&KernelAnchor>,
    ) -> Result<Table, Missing> {
        let search = self.search();
        if search.vmlinux.is_some() && search.kallsyms.is_none() {
            return self.load_elf(object);
        }
        // A cached copy reads ten times faster than the kernel's own, and the anchor makes up for a reboot.
        let cached = search.kallsyms.is_none() && (anchor.is_some() || !self.is_running_kernel());
        let copy = cached.then(|| self.cached_kallsyms(object.build_id)).flatten();
        let read = match copy.map(|path| Kallsyms::read(&path, anchor, false)) {
            Some(read) if read.is_ok() || !self.is_running_kernel() => read,
            _ => self.named_or_running_kallsyms(anchor, false),
        };
        match read {
            Ok(mut kallsyms) => {
                let segment = moved(anchor, kallsyms.anchor);
                self.kernel.waiting_code.get_or_init(|| kallsyms.waiting_code);
                kallsyms.take(b"", segment).ok_or(Missing::Stripped)
            }
            // Without the anchor, nothing says how far the kernel was from where it was linked.
            Err(why) if anchor.is_none() || search.kallsyms.is_some() => Err(why),
            Err(why) => self.load_elf(object).map_err(|_| why),
        }
    }

    /// A module can be rebuilt while its kernel stays the same, so a kallsyms file must be shown to have its build.
    pub(crate) fn load_module(&self, object: &Object) -> Result<Table, Missing> {
        let (search, name) = (self.search(), String::from_utf8_lossy(&object.name));
        if let Some((live, id)) = search.live_kallsyms.as_ref().zip(object.build_id) {
            live.forget_unless_it_has(id);
        }
        let is_build = |found: Option<BuildId>, kallsyms: &Kallsyms| match (object.build_id, &object.source) {
            (Some(recorded), _) => found.is_some_and(|found| found.padded() == recorded.padded()),
            // All that a recording without the build id has is where the module was loaded.
            (None, &Source::Module(start)) => kallsyms.start_of(&object.name) == Some(start),
            (None, _) => false,
        };
        let take =
            |modules: &Result<Mutex<Kallsyms>, Missing>, fits: &dyn Fn(&Kallsyms) -> bool, otherwise| {
                let mut kallsyms =
                    modules.as_ref().map_err(Missing::clone)?.lock().unwrap_or_else(PoisonError::into_inner);
                let start = kallsyms.start_of(&object.name).ok_or(Missing::OtherKernel)?;
                if !fits(&kallsyms) {
                    return Err(otherwise);
                }
                kallsyms.take(&object.name, Segment::shifted(0, start)).ok_or(Missing::OtherKernel)
            };
        let loaded = ferf_kallsyms::loaded_module_build_id(Path::new("/"), name.trim_matches(['[', ']']));
        let by_running = || {
            let modules = self
                .kernel
                .modules
                .get_or_init(|| self.named_or_running_kallsyms(None, true).map(Mutex::new));
            let fits = |kallsyms: &Kallsyms| {
                search.kallsyms.is_some() || is_build(kallsyms.build_of(&object.name).or(loaded), kallsyms)
            };
            take(modules, &fits, Missing::OtherKernel)
        };
        if search.kallsyms.is_some() {
            return by_running().or_else(|why| self.load_elf(object).map_err(|_| why));
        }
        let by_copy = || {
            let kernel = self.kernel.recorded.get().and_then(|kernel| kernel.build_id);
            let path = self.cached_kallsyms(kernel).ok_or(Missing::OtherKernel)?;
            let modules =
                self.kernel.cached_modules.get_or_init(|| Kallsyms::read(&path, None, true).map(Mutex::new));
            take(
                modules,
                &|kallsyms| is_build(kallsyms.build_of(&object.name), kallsyms),
                Missing::OtherModule(path),
            )
        };
        // The more that a reason says, the better.
        let better = |first: Missing, second| if first == Missing::OtherKernel { second } else { first };
        let may_be_loaded = object.build_id.is_none() || loaded.is_some() || search.live_kallsyms.is_some();
        (if may_be_loaded { by_running() } else { Err(Missing::OtherKernel) })
            .or_else(|why| by_copy().map_err(|other| better(why, other)))
            .or_else(|why| {
                self.load_elf(object).map_err(|other| if other == Missing::OtherKernel { why } else { other })
            })
    }

    fn cached_kallsyms(&self, kernel: Option<BuildId>) -> Option<PathBuf> {
        self.search().cached(kernel, "kallsyms").into_iter().find(|path| path.exists())
    }

    /// Returns the file that the user named, or else the running kernel's if that is the recorded one.
    fn named_or_running_kallsyms(
        &self,
        anchor: Option<&KernelAnchor>,
        modules: bool,
    ) -> Result<Kallsyms, Missing> {
        let (search, own) = (self.search(), Path::new(KALLSYMS));
        if let Some(path) = &search.kallsyms {
            return Kallsyms::read(path, anchor, modules);
        }
        let read = match &search.live_kallsyms {
            _ if !self.is_running_kernel() => return Err(Missing::OtherKernel),
            Some(live) => (live.text().map_err(|error| files::unreadable(own, &error)))
                .and_then(|text| Kallsyms::parse(&*text, own, anchor, modules)),
            None => Kallsyms::read(own, anchor, modules),
        };
        read.map_err(|why| if why == Missing::NotFound { Missing::OtherKernel } else { why })
    }
}
