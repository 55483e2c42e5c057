//! `bench mem`.

mod clock;

use std::hint::black_box;

use clock::Clock;
use ferf_diagnostic::Diagnostic;
use memmap2::{MmapMut, MmapOptions};

use super::actions::{natural, positive};
use super::random::Random;
use super::threads::{self, Threads};
use super::{Bench, text};
use crate::shared::failure::{Result, failure, usage};
use crate::shared::flags::prelude::*;
use crate::shared::values;

flags! {
    pub struct Common {
        cycles: bool = switch("-c, --cycles", "count cycles, and not time"),
        function: Option<String> = text("-f, --function <name>", "which way to measure; `help` lists them (default: all)"),
        loops: Option<u32> = value("-l, --nr_loops <n>", "how many times to go over the memory (default: 1)", positive),
        page: Option<usize> = value("-p, --page <4KB|2MB|1GB>", "the size of a page (default: 4KB)", page_size),
        size: Option<Spelled<usize>> = value("-s, --size <size>", "how much memory (default: 1MB)", spelled(bytes)),
    }
}

flags! {
    pub struct BufferFlags {
        common: Common = all(),
        chunk: Option<usize> = value("-k, --chunk <size>", "how much one call handles (default: all)", bytes),
    }
}

flags! {
    pub struct MapFlags {
        common: Common = all(),
        seed: Option<u32> = value("-r, --randomize <seed>", "touch each page at a random offset, unless 0", natural),
        threads: Option<u32> = value("-t, --threads <n>", "how many threads do so at once (default: 1)", threads::count),
    }
}

const SMALL_PAGE: usize = 4 << 10;

fn bytes(text: &str) -> Result<usize, Diagnostic> {
    let size = values::integer(text).or_else(|_| values::size(text))?;
    usize::try_from(size).map_err(|_| "that is more than this machine can address".into())
}

fn page_size(text: &str) -> Result<usize, Diagnostic> {
    let size = bytes(text).ok().filter(|size| [SMALL_PAGE, 2 << 20, 1 << 30].contains(size));
    size.ok_or("expected 4KB, 2MB or 1GB".into())
}

/// A `Function` is one way of doing a benchmark's work.
struct Function {
    name: &'static str,
    description: &'static str,
}

impl Common {
    fn size(&self) -> usize {
        self.size.as_ref().map_or(1 << 20, |size| size.value)
    }

    fn loops(&self) -> u32 {
        self.loops.unwrap_or(1)
    }

    fn page(&self) -> usize {
        self.page.unwrap_or(SMALL_PAGE)
    }

    fn map(&self, populate: bool) -> Result<MmapMut> {
        let (mut options, size, page) = (MmapOptions::new(), self.size(), self.page());
        options.len(size);
        if populate {
            options.populate();
        }
        if page > SMALL_PAGE {
            // The kernel unmaps huge pages only as a whole.
            options.len(size.checked_next_multiple_of(page).unwrap_or(size)).huge(Some(page.ilog2() as u8));
        }
        options.map_anon().map_err(|cause| {
            failure!("cannot map {size} bytes").because(cause).fix(match page {
                SMALL_PAGE => "lower --size".to_owned(),
                _ => format!(
                    "reserve pages in /sys/kernel/mm/hugepages/hugepages-{}kB/nr_hugepages",
                    page >> 10
                ),
            })
        })
    }

    fn chosen<'a>(&self, bench: &Bench, functions: &'a [Function]) -> Result<&'a [Function]> {
        let name = self.function.as_deref().unwrap_or("all").to_ascii_lowercase();
        if let Some(function) = functions.iter().find(|function| function.name == name) {
            return Ok(std::slice::from_ref(function));
        }
        if name == "all" {
            return Ok(functions);
        }
        if name.starts_with("x86-64-") {
            let refused =
                usage!("`{name}` is the kernel's own code, which perf has a copy of and ferf does not");
            return Err(refused.fix("use perf for this"));
        }
        bench.line("Available functions:")?;
        for Function { name, description } in functions {
            bench.line(format!("\t{name} ... {description}"))?;
        }
        let unknown = if name == "help" {
            failure!("no function was run")
        } else {
            failure!("Unknown function: {name}")
        };
        Err(unknown.fix("give -f one of those that are listed").with_status(1))
    }

    /// `measure` returns the seconds or cycles of each thread.
    fn run(
        &self,
        bench: &Bench,
        functions: &[Function],
        measure: impl Fn(&Function) -> Result<Vec<f64>>,
    ) -> Result<()> {
        if self.size() == 0 {
            return Err(failure!("--size is 0").fix("give a size such as 1MB").with_status(1));
        }
        for function in self.chosen(bench, functions)? {
            let costs = measure(function)?;
            bench.line(format!("# function '{}' ({})", function.name, function.description))?;
            bench.comment(format!(
                "# Copying {} bytes ...\n",
                self.size.as_ref().map_or("1MB", |size| &size.text)
            ))?;
            bench.line(self.result(&costs, bench.is_simple))?;
        }
        Ok(())
    }

    fn result(&self, costs: &[f64], is_simple: bool) -> String {
        let ((cost, error), total) = (text::mean(costs), self.size() as f64 * f64::from(self.loops()));
        let amount = if self.cycles { cost / total } else { total / cost };
        if is_simple {
            return format!("{amount:.6}");
        }
        let units = [(1 << 30, "GB/sec"), (1 << 20, "MB/sec"), (1 << 10, "KB/sec")];
        let (scale, unit) = match units.into_iter().find(|&(scale, _)| amount >= f64::from(scale)) {
            _ if self.cycles => (1, "cycles/byte"),
            fitting => fitting.unwrap_or((1, "bytes/sec")),
        };
        let spread = if costs.len() > 1 { format!("/thread\t( +- {error:6.2}% )") } else { String::new() };
        format!(" {:14.6} {unit}{spread}", amount / f64::from(scale))
    }
}

impl BufferFlags {
    fn chunk(&self) -> Result<usize> {
        let size = self.common.size();
        match self.chunk {
            Some(chunk) if chunk > size => {
                Err(failure!("a chunk of {chunk} bytes is more than the {size} of --size")
                    .fix("lower -k")
                    .with_status(1))
            }
            chunk => Ok(chunk.filter(|&chunk| chunk > 0).unwrap_or(size)),
        }
    }
}

pub fn memcpy(bench: &Bench, flags: &BufferFlags) -> Result<()> {
    let (common, chunk, size) = (&flags.common, flags.chunk()?, flags.common.size());
    common.run(
        bench,
        &[Function { name: "default", description: "Default memcpy() provided by glibc" }],
        |_| {
            let (clock, mut target, mut source) =
                (Clock::new(common.cycles)?, common.map(true)?, common.map(true)?);
            let (target, source) = (&mut target[..size], &mut source[..size]);
            // This first pass brings both buffers into the caches.
            black_box(&mut *source).fill(0);
            black_box(&mut *target).copy_from_slice(source);
            let copy = || {
                for _ in 0..common.loops() {
                    for (to, from) in target.chunks_mut(chunk).zip(source.chunks(chunk)) {
                        black_box(to).copy_from_slice(from);
                    }
                }
            };
            Ok(vec![clock.measure(copy)?.0])
        },
    )
}

pub fn memset(bench: &Bench, flags: &BufferFlags) -> Result<()> {
    let (common, chunk, size) = (&flags.common, flags.chunk()?, flags.common.size());
    common.run(
        bench,
        &[Function { name: "default", description: "Default memset() provided by glibc" }],
        |_| {
            let (clock, mut target) = (Clock::new(common.cycles)?, common.map(true)?);
            let target = &mut target[..size];
            black_box(&mut *target).fill(0xff);
            let fill = || {
                for pass in 0..common.loops() {
                    target.chunks_mut(chunk).for_each(|part| black_box(part).fill(pass as u8));
                }
            };
            Ok(vec![clock.measure(fill)?.0])
        },
    )
}

pub fn mmap(bench: &Bench, MapFlags { common, seed, threads }: &MapFlags) -> Result<()> {
    const FUNCTIONS: [Function; 2] = [
        Function { name: "demand", description: "Demand loaded mmap()" },
        Function { name: "populate", description: "Eagerly populated mmap()" },
    ];
    let work = |thread: usize, populate| {
        let (clock, mut total) = (Clock::new(common.cycles)?, 0.0);
        let mut random = seed.filter(|&seed| seed > 0).map(|seed| Random(u64::from(seed) + thread as u64));
        for _ in 0..common.loops() {
            let (cost, memory) = clock.measure(|| {
                common.map(populate).map(|mut memory| {
                    for page in memory.chunks_mut(common.page()) {
                        let offset = random.as_mut().map_or(0, |random| random.below(page.len()));
                        // perf adds to the byte too, and a fault on that takes a tenth longer than one on a store.
                        let byte = black_box(&mut page[offset]);
                        *byte = byte.wrapping_add(1);
                    }
                    memory
                })
            })?;
            // Unmapping is not measured.
            drop(memory?);
            total += cost;
        }
        Ok(total)
    };
    let threads = Threads::unbound(threads.unwrap_or(1).max(1));
    common.run(bench, &FUNCTIONS, |function| {
        Ok(threads.run(|thread| work(thread, function.name == "populate"), || ())?.0)
    })
}
