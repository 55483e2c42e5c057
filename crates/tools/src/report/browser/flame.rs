//! The table's stacks as a flame graph, with its root at the top.

use std::ops::Range;

use ferf_profile::{Branch, FrameId, Order};

use super::outline::id_of;
use super::page::{Interpreter, Next, Page};
use crate::report::text::frame_name;
use crate::shared::browser::cursor::Cursor;
use crate::shared::browser::line::{Line, Look, fitted};
use crate::shared::browser::screen::{BrowserExit, Key, Screen, View};

const KEYS: &[(&str, &str)] = &[
    ("LEFT RIGHT", "move to the next box of this level"),
    ("ENTER", "zoom into this box"),
    ("ESC", "zoom out, and then go back to the table"),
    ("/", "mark the functions that hold some text"),
    ("o", "start from the outermost callers, or from the sampled functions"),
    ("a", "annotate this function: * marks one that has samples"),
    ("i W", "show the recording's header, or the warnings"),
    ("g q", "go back to the table"),
];

/// This is the share of the narrowest box. It is a column wide after zooming into a box of 0.5%.
const LEAST_PERCENT: f64 = 0.005;
const USER_COLOURS: [u8; 7] = [209, 215, 221, 210, 216, 222, 179];
const KERNEL_COLOURS: [u8; 4] = [110, 116, 152, 146];
const MATCH_COLOUR: u8 = 213;

/// Boxes go by their ids, and the root's is 0.
#[derive(Default)]
pub(super) struct Choices {
    inverted: bool,
    zooms: Vec<u64>,
    selected: u64,
    search: String,
    scroll: Cursor,
}

struct Node {
    /// It is `None` for the root.
    frame: Option<FrameId>,
    name: String,
    id: u64,
    depth: usize,
    /// It is the node's part of the root's period.
    span: Range<u64>,
}

/// Each node comes before those below it, and after those on its left.
fn nodes(page: &Page, inverted: bool) -> Vec<Node> {
    let order = if inverted { Order::Callee } else { Order::Caller };
    let root = page.histogram.joint_call_tree(&page.rows, order, LEAST_PERCENT).root;
    let mut nodes =
        vec![Node { frame: None, name: "all".to_owned(), id: 0, depth: 0, span: 0..root.total().period }];
    let mut pending: Vec<(&Branch, u64, usize, u64)> = vec![(&root, 0, 0, 0)];
    while let Some((branch, mut id, mut depth, start)) = pending.pop() {
        for &frame in &branch.frames {
            let name =
                String::from_utf8_lossy(frame_name(&mut Vec::new(), page.histogram, frame)).into_owned();
            (id, depth) = (id_of(id, (&name, page.subject.labels.object_name(frame))), depth + 1);
            nodes.push(Node {
                frame: Some(frame),
                name,
                id,
                depth,
                span: start..start.saturating_add(branch.total().period),
            });
        }
        let starts = branch.branches.iter().scan(start, |next, below| {
            Some((below, id, depth, std::mem::replace(next, next.saturating_add(below.total().period))))
        });
        pending.extend(starts.collect::<Vec<_>>().into_iter().rev());
    }
    nodes
}

/// Returns, for each depth, the nodes that get a column when `focus` fills the width, and their columns.
fn lay_out<'a>(nodes: &'a [Node], focus: &Range<u64>, width: usize) -> Vec<Vec<(&'a Node, Range<usize>)>> {
    let whole = u128::from(focus.end - focus.start).max(1);
    let column = |at: u64| {
        ((u128::from(at.clamp(focus.start, focus.end) - focus.start) * width as u128 + whole / 2) / whole)
            as usize
    };
    let mut levels = vec![vec![(&nodes[0], 0..width)]];
    for node in &nodes[1..] {
        let columns = column(node.span.start)..column(node.span.end);
        // Rounding can give a column to what is far narrower.
        if !columns.is_empty() && 2 * u128::from(node.span.end - node.span.start) * width as u128 >= whole {
            levels.resize_with(levels.len().max(node.depth + 1), Vec::new);
            levels[node.depth].push((node, columns));
        }
    }
    levels
}

fn matches(node: &Node, search: &str) -> bool {
    !search.is_empty() && node.frame.is_some() && node.name.to_lowercase().contains(search)
}

/// Returns the period of the stacks that have a match.
fn matched(nodes: &[Node], search: &str) -> u64 {
    let (mut period, mut end) = (0, 0);
    for node in nodes {
        if node.span.start >= end && matches(node, search) {
            (period, end) = (period + node.span.end - node.span.start, node.span.end);
        }
    }
    period
}

fn level(page: &Page, choices: &Choices, boxes: &[(&Node, Range<usize>)], colours: bool) -> Line {
    let (mut line, mut column) = (Line::default(), 0);
    for (node, columns) in boxes {
        let kernel = node.frame.is_some_and(|frame| page.subject.profile.frame(frame).is_of_kernel());
        let palette = if kernel { &KERNEL_COLOURS[..] } else { &USER_COLOURS };
        let look = match matches(node, &choices.search) {
            _ if node.id == choices.selected => Look::Bar,
            true if colours => Look::Paint(MATCH_COLOUR),
            true => Look::Strong,
            false => Look::Paint(palette[id_of(0, &node.name) as usize % palette.len()]),
        };
        // Without colours, nothing else shows where a box ends.
        let rule = if colours { String::new() } else { format!(" {}", "-".repeat(columns.len())) };
        line.push(" ".repeat(columns.start - column), Look::Plain);
        line.push(fitted(&format!("|{}{rule}", node.name), columns.len()), look);
        column = columns.end;
    }
    line
}

fn describe(page: &Page, node: &Node) -> Line {
    let share = page.histogram.percent(0, node.span.end - node.span.start);
    let mark = node.frame.filter(|&frame| page.has_samples(frame)).map_or(" ", |_| super::lines::MARK);
    let object = node.frame.map_or(&[][..], |frame| page.subject.labels.object_name(frame));
    let line = Line::new(mark, Look::Faint).with(format!("{share:7.2}%  "), Look::of_share(share));
    line.with(&node.name, Look::Strong).with("  ", Look::Plain).with(object, Look::Plain)
}

/// Shows the flame graph for as long as the user has chosen it. Returns why the page has to end, if it does.
pub(super) fn run(page: &mut Page, screen: &mut Screen) -> Result<Option<Next>, BrowserExit> {
    let Some(mut choices) = page.report.flame.take() else { return Ok(None) };
    let mut nodes = nodes(page, choices.inverted);
    loop {
        let find = |id: &u64| nodes.iter().find(|node| node.id == *id);
        let focus = choices.zooms.iter().rev().find_map(find).unwrap_or(&nodes[0]);
        let levels = lay_out(&nodes, &focus.span, screen.width());
        let place = |id| {
            let within = |boxes: &Vec<(&Node, _)>| boxes.iter().position(|(node, _)| node.id == id);
            levels.iter().enumerate().find_map(|(depth, boxes)| Some((depth, within(boxes)?)))
        };
        let (depth, index) = place(choices.selected).or(place(focus.id)).unwrap_or_default();
        let (selected, columns) = levels[depth][index].clone();
        (choices.selected, choices.scroll.at) = (selected.id, depth);

        let (mut lines, room) = (vec![page.title(), describe(page, selected)], screen.room(2));
        let in_sight = choices.scroll.window(levels.len(), room);
        lines.extend(levels[in_sight].iter().map(|boxes| level(page, &choices, boxes, screen.has_colours())));
        let mut hints =
            format!("?: help   {}ENTER: zoom   ESC: back   o: turn over", page.interpreter_hint());
        if !choices.search.is_empty() {
            let share = page.histogram.percent(0, matched(&nodes, &choices.search));
            hints = format!("'{}' is in {share:.2}%   {hints}", choices.search);
        }
        screen.show(View { lines, status: page.status(&hints) })?;

        let key = match page.key(screen)? {
            Ok(Some(key)) => key,
            Ok(None) => continue,
            Err(outcome) => {
                page.report.flame = Some(choices);
                return Ok(Some(Next::Return(outcome)));
            }
        };
        let mut go =
            |found: Option<&(&Node, _)>| choices.selected = found.map_or(selected.id, |(node, _)| node.id);
        match key {
            Key::Left => go(levels[depth].get(index.wrapping_sub(1))),
            Key::Right => go(levels[depth].get(index + 1)),
            Key::Up | Key::Down | Key::PageUp | Key::PageDown | Key::Home | Key::End | Key::Char(' ') => {
                let mut wanted = choices.scroll;
                wanted.obey(key, levels.len(), room);
                // The box in line with this one that is nearest to that depth. The leftmost is the widest.
                let in_line =
                    |(_, other): &&(_, Range<usize>)| other.start < columns.end && columns.start < other.end;
                go(levels[..=wanted.at].iter().rev().find_map(|boxes| boxes.iter().find(in_line)));
            }
            Key::Enter if selected.id != focus.id => choices.zooms.push(selected.id),
            Key::Esc if choices.zooms.pop().is_some() => {}
            Key::Esc | Key::Char('g' | 'q') => return Ok(None),
            Key::Char('a') => page.annotate(selected.frame, screen)?,
            Key::Char('/') => {
                choices.search =
                    screen.ask("Symbol to mark:")?.map_or(choices.search, |part| part.to_lowercase());
            }
            Key::Char('I') if page.interpreter != Interpreter::Absent => {
                page.report.flame = Some(choices);
                return Ok(Some(page.switch_interpreter()));
            }
            Key::Char('o') => {
                choices =
                    Choices { inverted: !choices.inverted, search: choices.search, ..Choices::default() };
                nodes = self::nodes(page, choices.inverted);
            }
            _ => page.obey_common(key, KEYS, screen)?,
        }
    }
}
