//! The same samples by source line, so that the page can weigh a function's lines for any threads and times.

use ferf_profile::interner::Interner;
use ferf_profile::{FrameId, Labels, SourceLine};

use super::paths::{Paths, sorted};
use super::{Cell, Tree};

/// A `Site` is a line of a function, which either was sampled or made a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// It indexes [`super::Graph::functions`].
    pub function: u32,
    /// It holds an index of [`Lines::files`] and a line's number, if those are known.
    pub line: Option<(u32, u32)>,
}

pub struct Lines {
    /// These are the names that the files were compiled under.
    pub files: Vec<Box<[u8]>>,
    /// They are sorted.
    pub sites: Vec<Site>,
    /// Where the nodes of a graph have a function, those of these trees have a site. They hold nothing of a base.
    pub whole: Tree,
    pub folded: Option<Tree>,
}

/// Returns a frame's file and line, if it has them.
pub fn line_of(labels: &Labels, frame: FrameId) -> Option<(Box<[u8]>, u32)> {
    let SourceLine::Line(text) = labels.profile().frame(frame).source_line else { return None };
    let text = labels.resolver.text(text);
    let colon = text.iter().rposition(|&byte| byte == b':')?;
    let number = std::str::from_utf8(&text[colon + 1..]).ok()?.parse().ok()?;
    // Line 0 is a compiler's word for code that belongs to no line.
    (number > 0).then(|| (text[..colon].into(), number))
}

pub(super) struct LinesBuilder {
    files: Interner<Box<[u8]>>,
    sites: Interner<Site>,
    pub paths: Paths,
}

impl LinesBuilder {
    pub fn new(folds: bool) -> LinesBuilder {
        LinesBuilder { files: Interner::default(), sites: Interner::default(), paths: Paths::new(folds) }
    }

    pub fn site(&mut self, function: u32, line: Option<(Box<[u8]>, u32)>) -> u32 {
        let line = line.map(|(file, number)| (self.files.intern(file), number));
        self.sites.intern(Site { function, line })
    }

    pub fn finish(self, function_ranks: &[u32], cells: Vec<Cell>) -> Lines {
        let (files, file_ranks) = sorted(self.files.values);
        let ranked = |Site { function, line }| Site {
            function: function_ranks[function as usize],
            line: line.map(|(file, number)| (file_ranks[file as usize], number)),
        };
        let (sites, site_ranks) = sorted(self.sites.values.into_iter().map(ranked).collect());
        let (whole, folded) = self.paths.into_trees(&site_ranks, cells);
        Lines { files, sites, whole, folded }
    }
}
