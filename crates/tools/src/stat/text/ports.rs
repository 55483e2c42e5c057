//! `--iostat`: a line for each PCIe root port, and a column for each direction.

use ferf_count::{Count, Row, Table};
use ferf_machine::RootPort;

use super::json::{self, string};
use super::{Format, Span, missing, stamp, table};
use crate::shared::text::{Text, put};

/// Each column has its title and the terms of its event. Inbound traffic is what a device asks of the memory.
pub const DIRECTIONS: [(&str, &str); 4] = [
    ("Inbound Read(MB)", "event=0x83,umask=0x04"),
    ("Inbound Write(MB)", "event=0x83,umask=0x01"),
    ("Outbound Read(MB)", "event=0xc0,umask=0x04"),
    ("Outbound Write(MB)", "event=0xc0,umask=0x01"),
];

/// The events count units of four bytes.
const UNITS_IN_MB: f64 = (1 << 18) as f64;

fn megabytes(row: &Row) -> Option<String> {
    row.count.value().map(|units| format!("{:.0}", units as f64 / UNITS_IN_MB))
}

fn is_estimate(row: &Row) -> bool {
    matches!(row.count, Count::Estimated { .. })
}

/// `header` says whether the titles are due. The table has a row for each direction of each port, in that order.
pub fn write(
    out: &mut Vec<u8>,
    table: &Table,
    ports: &[RootPort],
    format: &Format,
    span: Span,
    header: bool,
) {
    let time = if let Span::Interval(time) = span { Some(stamp(time)) } else { None };
    let (titles, lines) =
        (DIRECTIONS.map(|(title, _)| title), ports.iter().zip(table.rows.chunks(DIRECTIONS.len())));
    match format {
        Format::Table(numbers) => {
            table::title(out, table, span);
            if header || time.is_none() {
                out.text(if time.is_some() {
                    " #          time    port         "
                } else {
                    "    port         "
                });
                titles.iter().for_each(|title| put!(out, "{title:>20} "));
                out.text("\n");
            }
            for (port, rows) in lines {
                time.iter().for_each(|time| put!(out, "{time} "));
                put!(out, "{port} ");
                for row in rows {
                    let mark = if is_estimate(row) { "~" } else { "" };
                    put!(
                        out,
                        " {:>19}",
                        megabytes(row).map_or(missing(row).into(), |value| format!("{mark}{value}"))
                    );
                }
                out.text("\n");
            }
            table::footer(out, table, numbers, span);
        }
        Format::Separated(separator) => {
            if header {
                let start = time.iter().map(|_| "time").chain(["port"]);
                start.chain(titles).for_each(|title| put!(out, "{title}{separator}"));
                out.text("\n");
            }
            for (port, rows) in lines {
                let label = matches!(span, Span::Whole(frame) if frame.labelled).then_some("summary");
                let start = time.as_deref().map(str::trim_start).or(label).map(str::to_owned);
                let values = rows.iter().map(|row| megabytes(row).unwrap_or_default());
                let fields = start.into_iter().chain([port.to_string()]).chain(values);
                fields.for_each(|field| put!(out, "{field}{separator}"));
                out.text(if rows.iter().any(is_estimate) { "estimate\n" } else { "\n" });
            }
        }
        Format::Json => {
            for (port, rows) in lines {
                let mut members =
                    Vec::from_iter(time.iter().map(|time| ("interval", time.trim_start().to_owned())));
                members.push(("port", string(port.to_string())));
                let cells = titles.into_iter().zip(rows);
                members.extend(
                    cells
                        .clone()
                        .map(|(title, row)| (title, string(megabytes(row).unwrap_or("none".into())))),
                );
                let estimates: Vec<_> =
                    cells.filter(|(_, row)| is_estimate(row)).map(|(title, _)| string(title)).collect();
                members.extend(
                    (!estimates.is_empty()).then(|| ("estimates", format!("[{}]", estimates.join(", ")))),
                );
                json::object(out, &members);
            }
        }
    }
}
