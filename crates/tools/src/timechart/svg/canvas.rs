//! Shapes on an axis of time. Heights are in pixels, and horizontal places are times.

use foldhash::HashMap;

use crate::shared::sharing::{HIDDEN, is_kernel_address};
use crate::shared::text::{Text, put, shown, xml_escaped};
use crate::timechart::analysis::{StackId, Stacks};

/// A place is written in these parts of a pixel, so that short bars keep their order when the page is zoomed.
const PARTS: u64 = 100_000;
/// This is about the width of a character of the text inside bars.
const CHARACTER: f64 = 5.6;

/// A `Band` is the strip of the page that a row or a bar takes up.
#[derive(Clone, Copy)]
pub struct Band {
    pub top: u32,
    pub height: u32,
}

impl Band {
    pub fn bottom(self) -> u32 {
        self.top + self.height
    }

    pub fn middle(self) -> u32 {
        self.top + self.height / 2
    }
}

/// A `StackText` is a call chain as perf's `<desc>` has it, and as bare names for a tooltip.
struct StackText {
    description: String,
    names: String,
}

pub struct Canvas<'a> {
    pub out: Vec<u8>,
    /// These are the time and the place of the left edge, and the time of the right one.
    pub start: u64,
    pub left: u32,
    pub end: u64,
    pub pixels_per_ns: f64,
    stacks: Option<&'a Stacks>,
    stack_texts: HashMap<StackId, StackText>,
}

/// Returns a name from the recording as text of an XML element.
pub fn xml(name: impl AsRef<[u8]>) -> String {
    xml_escaped(&shown(name))
}

impl<'a> Canvas<'a> {
    /// The times from `start` to `end` get `width` pixels, from `left` on.
    pub fn new(start: u64, end: u64, left: u32, width: u32, stacks: Option<&'a Stacks>) -> Canvas<'a> {
        let pixels_per_ns = f64::from(width) / (end - start).max(1) as f64;
        Canvas { out: Vec::new(), start, left, end, pixels_per_ns, stacks, stack_texts: HashMap::default() }
    }

    #[inline]
    fn offset(&self, time: u64) -> f64 {
        (time.clamp(self.start, self.end) - self.start) as f64 * self.pixels_per_ns
    }

    /// Returns which column of pixels a time is in.
    #[inline]
    pub fn column(&self, time: u64) -> u32 {
        self.left + self.offset(time) as u32
    }

    #[inline]
    pub fn pixels(&self, start: u64, end: u64) -> f64 {
        self.offset(end) - self.offset(start)
    }

    fn fraction(&mut self, attribute: &str, pixels: f64) -> &mut Vec<u8> {
        let parts = (pixels * PARTS as f64).round() as u64;
        self.out.text(" ").text(attribute).text("=\"").decimal(parts / PARTS, 0);
        self.out.text(".").zero_padded(parts % PARTS, PARTS.ilog10() as usize).text("\"")
    }

    /// Writes an attribute whose value is the place of a time.
    pub fn place(&mut self, attribute: &str, time: u64) -> &mut Vec<u8> {
        self.fraction(attribute, f64::from(self.left) + self.offset(time))
    }

    /// Writes a length of time as perf's tooltips have it: `12.3 us` or `4.5 ms`.
    pub fn duration(&mut self, ns: u64) -> &mut Vec<u8> {
        let (tenth, unit) = if ns > 1_000_000 { (100_000, " ms") } else { (100, " us") };
        let tenths = ns.saturating_add(tenth / 2) / tenth;
        self.out.decimal(tenths / 10, 0).text(".").decimal(tenths % 10, 0).text(unit)
    }

    /// Starts a group and its tooltip, whose text the caller writes before [`Self::end_title`].
    pub fn start_title(&mut self) -> &mut Vec<u8> {
        self.out.text("<g>\n<title>")
    }

    pub fn end_title(&mut self) {
        self.out.text("</title>\n");
    }

    pub fn end_group(&mut self) {
        self.out.text("</g>\n");
    }

    /// Writes a rectangle up to the end of its attributes.
    pub fn start_rect(&mut self, class: &str, start: u64, end: u64, band: Band) -> &mut Vec<u8> {
        self.out.text("<rect");
        self.place("x", start);
        self.fraction("width", self.pixels(start, end)).text(" y=\"").decimal(band.top, 0);
        self.out.text("\" height=\"").decimal(band.height, 0).text("\" class=\"").text(class).text("\"")
    }

    pub fn rect(&mut self, class: &str, start: u64, end: u64, band: Band) {
        self.start_rect(class, start, end, band).text("/>\n");
    }

    /// Writes a word into a bar if it fits. `word` is escaped already.
    pub fn inscribe(&mut self, class: &str, start: u64, end: u64, baseline: u32, word: &str) {
        if self.pixels(start, end) >= word.len() as f64 * CHARACTER + 4.0 {
            let x = self.column(start) + 3;
            put!(&mut self.out, "<text x=\"{x}\" y=\"{baseline}\" class=\"{class}\">{word}</text>\n");
        }
    }

    /// Writes the name of a row into the margin. `text` is escaped already.
    pub fn label(&mut self, class: &str, baseline: u32, text: &str) {
        put!(
            &mut self.out,
            "<text x=\"{}\" y=\"{baseline}\" class=\"{class}\">{text}</text>\n",
            self.left - 8
        );
    }

    /// Returns the output, and the texts of a stack.
    fn stack_text(&mut self, id: Option<StackId>) -> Option<(&mut Vec<u8>, &StackText)> {
        let (id, stacks) = id.zip(self.stacks)?;
        let text = self.stack_texts.entry(id).or_insert_with(|| {
            let (mut description, mut names) = (String::new(), String::new());
            for frame in stacks.frames(id) {
                let name = frame.function.as_ref().map(|(name, _)| xml(name));
                // Charts get passed around, and one address gives away where the kernel lies.
                let address = if is_kernel_address(frame.address) {
                    HIDDEN.into()
                } else {
                    format!("{:016x}", frame.address)
                };
                description.extend(["..... ", &address, if name.is_some() { " " } else { "" }]);
                description.extend([name.as_deref().unwrap_or_default(), "\n"]);
                names.extend(["\n", name.as_deref().unwrap_or("[unknown]")]);
            }
            StackText { description, names }
        });
        Some((&mut self.out, text))
    }

    /// Writes a stack as the description of the open group.
    pub fn describe(&mut self, heading: &str, stack: Option<StackId>) {
        if let Some((out, text)) = self.stack_text(stack) {
            out.text("<desc>").text(heading).text(&text.description).text("</desc>\n");
        }
    }

    /// Closes an element whose attributes are written. Browsers show no `<desc>`, so with a stack it gets a tooltip of its
    /// own, which starts with what `heading` writes.
    pub fn close_with_stack(
        &mut self,
        element: &str,
        stack: Option<StackId>,
        heading: impl FnOnce(&mut Self),
    ) {
        if stack.is_none() {
            self.out.text("/>\n");
            return;
        }
        self.out.text("><title>");
        heading(self);
        if let Some((out, text)) = self.stack_text(stack) {
            out.text(&text.names);
        }
        self.out.text("</title></").text(element).text(">\n");
    }
}
