//! `top --stdio`: a table after each delay, and keys from standard input.

use std::io;
use std::sync::atomic::Ordering;

use ferf_profile::TopSnapshot;

use super::Feed;
use super::text::{self, Annotated, Source};
use crate::shared::failure::{Failure, Result};
use crate::shared::keys::{CLEAR, Keys};
use crate::shared::values;

const KEYS: &str = "\nMapped keys:\n\
    \t[d]     display refresh delay.\n\
    \t[e]     display entries (lines).\n\
    \t[E]     active event counter.\n\
    \t[K]     hide kernel symbols.\n\
    \t[U]     hide user symbols.\n\
    \t[z]     toggle sample zeroing.\n\
    \t[qQ]    quit.\n";

pub struct Text {
    pub source: Source,
    pub entries: Option<usize>,
    /// It is true if keys are read from standard input, which otherwise is the command's.
    pub keys: bool,
    /// Unless it is 0, a row must have more samples than this.
    pub more_than: u64,
    pub annotated: Option<Annotated>,
}

impl Text {
    pub fn table(&self, feed: &Feed, snapshot: &TopSnapshot, table: usize) -> Vec<u8> {
        self.rows(feed, snapshot, table, self.entries)
    }

    fn rows(&self, feed: &Feed, snapshot: &TopSnapshot, table: usize, entries: Option<usize>) -> Vec<u8> {
        let tables = crate::shared::title::tables(feed.flags.group, snapshot.name_table.resolver().metadata);
        let ((title, events), labels) = (&tables[table % tables.len()], feed.labels(snapshot));
        let (style, mut text) = (&feed.settings.style, Vec::new());
        let histogram = style.histogram(&labels, &feed.settings.query, events.clone());
        let height = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| usize::from(size.ws_row));
        text::heading(&mut text, title, &self.source, &snapshot.pace);
        // Five lines are for the heading and the cursor.
        let fitting = height.checked_sub(5).filter(|&lines| lines > 0);
        match &self.annotated {
            Some(annotated) => annotated.write(&mut text, snapshot, events.clone()),
            None => {
                text::rows(&mut text, &histogram, style, entries.or(fitting).unwrap_or(20), self.more_than)
            }
        }
        if entries.is_none() && fitting.is_some() {
            text = text.split_inclusive(|&byte| byte == b'\n').take(height - 1).flatten().copied().collect();
        }
        text
    }

    pub fn show(&self, feed: &Feed) -> Result<()> {
        let mut keys = Keys::new(self.keys)?;
        let (mut entries, mut table) = (self.entries, 0);
        loop {
            let ended = feed.ended.load(Ordering::Relaxed);
            if let Some((snapshot, _)) = feed.take() {
                feed.cx.print([CLEAR.as_bytes(), &self.rows(feed, &snapshot, table, entries)].concat())?;
            }
            if ended {
                return Ok(());
            }
            let key = keys.next_byte().map(char::from);
            let mut ask = |question: &str| {
                let mut answer = String::new();
                feed.cx.print(format!("\n{question}: "))?;
                while keys.open && !feed.ended.load(Ordering::Relaxed) && !answer.ends_with('\n') {
                    let typed = keys.next_byte().filter(|byte| byte.is_ascii_graphic() || *byte == b'\n');
                    answer.extend(typed.map(char::from));
                    feed.cx.print(typed.as_slice())?;
                }
                Ok::<_, Failure>(answer.trim().to_owned())
            };
            let taken = match key {
                Some('q' | 'Q') => return Ok(()),
                Some('d') => super::flags::delay(&ask("Enter display delay")?)
                    .map(|delay| feed.controls.delay_ms.store(delay, Ordering::Relaxed)),
                Some('e') => values::integer(&ask("Enter display entries (lines)")?)
                    .map(|max| entries = Some(max).filter(|&max| max > 0)),
                Some('E') => {
                    values::integer(&ask("Enter details event counter")?).map(|number| table = number)
                }
                Some(key @ ('z' | 'K' | 'U')) => {
                    feed.steer(key);
                    Ok(())
                }
                None | Some('\n' | '\r' | ' ') => Ok(()),
                Some(_) => feed.cx.print(KEYS).map(Ok)?,
            };
            taken.unwrap_or_else(|why| feed.cx.warn(why));
        }
    }
}
