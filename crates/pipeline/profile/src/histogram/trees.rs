//! The call trees of a histogram's rows.

use rayon::prelude::*;

use super::{Histogram, Row};
use crate::call_tree::Member;
use crate::dense::grown;
use crate::interner::Interner;
use crate::{CallTree, Measure, Order, Query, Threshold};

impl Histogram<'_> {
    /// Gathers the stacks of the rows that have at least `percent`, for [`Self::call_tree`].
    pub fn prepare_call_trees(&mut self, percent: f64) {
        let least = Threshold::OfTotal(percent).least(self.totals[0].period, 0);
        let all = (0..self.rows.len() as u32).into_par_iter().map(Row);
        let wanted = Vec::from_par_iter(all.filter(|&row| self.amount(row, 0, Measure::Children) >= least));
        let wanted = self.rows_by_key(wanted.into_iter());
        let gather = |part| {
            let mut gathered = (Interner::default(), Vec::<Vec<Member>>::new());
            let number = |(rows, _): &mut (Interner<u32>, _), key| Some(rows.intern(*wanted.get(&key)?));
            self.visit(part, &mut gathered, number, |(_, members), visit| {
                let members = grown(members, visit.row as usize);
                if visit.event == 0 && members.last().is_none_or(|last| last.stack != visit.member.stack) {
                    members.push(visit.member);
                }
            });
            gathered.0.values.into_iter().zip(gathered.1).filter(|(_, members)| !members.is_empty()).collect()
        };
        self.members = self.parts().into_par_iter().with_max_len(1).map(gather).collect();
    }

    pub fn has_call_tree(&self, row: Row) -> bool {
        self.members.iter().any(|part| part.contains_key(&row.0))
    }

    /// Returns the first event's call tree for a row, if it was prepared.
    pub fn call_tree(&self, row: Row, threshold: Threshold) -> Option<CallTree> {
        let members = Vec::from_iter(self.members.iter().filter_map(|part| Some(&part.get(&row.0)?[..])));
        (!members.is_empty())
            .then(|| CallTree::new(self.labels, &members, self.query, threshold, self.totals[0].period))
    }

    /// Returns one tree of the whole stacks of the samples that fell in `rows`, down to `percent` of those.
    pub fn joint_call_tree(&self, rows: &[Row], order: Order, percent: f64) -> CallTree {
        let mut members = Vec::new();
        self.visit_rows(rows.iter().copied(), |visit| {
            members.extend((visit.is_own && visit.event == 0).then_some(visit.member))
        });
        let (query, total) = (Query { order, ..self.query.clone() }, self.sum(rows, 0, Measure::Overhead));
        CallTree::new(self.labels, &[&members], &query, Threshold::OfTotal(percent), total)
    }
}
