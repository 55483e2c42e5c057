//! The call trees of a histogram's rows.

use foldhash::HashMap;

use super::{Histogram, Row};
use crate::call_tree::Member;
use crate::{CallTree, Measure, Order, Query, Threshold};

impl Histogram<'_> {
    /// Gathers the stacks of the rows that have at least `percent`, for [`Self::call_tree`].
    pub fn prepare_call_trees(&mut self, percent: f64) {
        let least = Threshold::OfTotal(percent).least(self.totals[0].period, 0);
        let wanted: Vec<bool> = (0..self.rows.len() as u32)
            .map(|row| self.amount(Row(row), 0, Measure::Children) >= least)
            .collect();
        let mut members = HashMap::<u32, Vec<Member>>::default();
        let mut own_rows = Vec::new();
        self.visit(|row, event, member, own| {
            if event == 0 && own {
                own_rows.push((member.stack, Row(row)));
            }
            if event == 0 && wanted[row as usize] {
                members.entry(row).or_default().push(member);
            }
        });
        (self.members, self.own_rows) = (members, own_rows);
    }

    pub fn has_call_tree(&self, row: Row) -> bool {
        self.members.contains_key(&row.0)
    }

    /// Returns the first event's call tree for a row, if it was prepared.
    pub fn call_tree(&self, row: Row, threshold: Threshold) -> Option<CallTree> {
        let members = self.members.get(&row.0)?;
        Some(CallTree::new(self.labels, members, self.query, threshold, self.totals[0].period))
    }

    /// Returns one tree of the whole stacks of the samples that fell in `rows`, down to `percent` of those. It too
    /// needs [`Self::prepare_call_trees`].
    pub fn joint_call_tree(&self, rows: &[Row], order: Order, percent: f64) -> CallTree {
        let mut wanted = vec![false; self.rows.len()];
        rows.iter().for_each(|row| wanted[row.0 as usize] = true);
        let members: Vec<Member> = (self.own_rows.iter())
            .filter(|(_, row)| wanted.get(row.0 as usize) == Some(&true))
            .map(|&(stack, _)| Member { stack, depth: 0 })
            .collect();
        let (query, total) = (Query { order, ..self.query.clone() }, self.sum(rows, 0, Measure::Overhead));
        CallTree::new(self.labels, &members, &query, Threshold::OfTotal(percent), total)
    }
}
