//! An annotation's lines on the screen, with the arrow of the selected jump.

use crate::annotate::analysis::{Annotation, Line as Item};
use crate::annotate::text::{Compact, Style};
use crate::shared::browser::line::{Line, Look};

/// An `Arrow` joins the rows of a jump and of its destination.
#[derive(Clone, Copy)]
pub(super) struct Arrow {
    pub from: usize,
    pub to: usize,
}

impl Arrow {
    /// Returns what the arrow draws from the label's last column on.
    fn part(self, row: usize) -> &'static str {
        let (top, bottom) = (self.from.min(self.to), self.from.max(self.to));
        match row {
            _ if top == bottom || !(top..=bottom).contains(&row) => "",
            _ if row == self.from => ["└──", "┌──"][usize::from(row == top)],
            _ if row == self.to => ["└─→", "┌─→"][usize::from(row == top)],
            _ => "│",
        }
    }
}

pub(super) fn line(
    (annotation, compact, style): (&Annotation, &Compact, &Style),
    item: &Item,
    row: usize,
    arrow: Option<Arrow>,
) -> Line {
    let look = match item {
        Item::Instruction(instruction) => Look::of_share(annotation.heat(instruction, style.basis)),
        Item::Source { .. } => Look::Strong,
        Item::Function(_) | Item::Unread { .. } => Look::Faint,
    };
    let (mut label, text) = (compact.label(item), compact.text(item));
    let drawn = arrow.map_or("", |arrow| arrow.part(row));
    label.truncate(label.len() - usize::from(!drawn.is_empty()));
    let text: String = text.chars().skip(drawn.chars().count().saturating_sub(1)).collect();
    Line::new(compact.figures(item), look)
        .with("│", Look::Faint)
        .with(label, Look::Faint)
        .with(drawn, Look::Strong)
        .with(text, look)
}
