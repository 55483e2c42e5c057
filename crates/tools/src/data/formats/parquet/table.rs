//! One Parquet file: flat columns without nulls, a page for each in every row group, and zstd.
//!
//! The `parquet` crate would add 0.8 MB and the C library's libm, which each run of ferf would pay for. The
//! numbers are the fields and values of `parquet.thrift`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use ferf_profile::interner::Interner;

use super::thrift::{self, Struct};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Int = 1,
    Long = 2,
    Text = 6,
}

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Int(i32),
    /// The largest that a signed column can hold stands for any above.
    Long(u64),
    Text(&'a [u8]),
}

pub(super) type Schema = &'static [(&'static str, Type)];

const MAGIC: &[u8] = b"PAR1";
const ROWS_IN_GROUP: usize = 1 << 17;
const PLAIN: usize = 0;
const RLE: usize = 3;
const RLE_DICTIONARY: usize = 8;
const ZSTD: usize = 6;

/// A column's values in the row group that is being filled.
#[derive(Default)]
struct Column {
    numbers: Vec<u8>,
    texts: Interner<Box<[u8]>>,
    /// Each is a text's number, and how often it comes in a row.
    runs: Vec<(u32, u32)>,
}

/// Where a row group has one column.
struct Chunk {
    column: (&'static str, Type),
    start: u64,
    /// After the dictionary, if there is one.
    values_start: u64,
    size: u64,
    unpacked_size: u64,
}

pub(super) struct Table {
    file: File,
    size: u64,
    schema: Schema,
    columns: Vec<Column>,
    rows: usize,
    groups: Vec<(u64, Vec<Chunk>)>,
}

impl Table {
    pub fn create(path: &Path, schema: Schema) -> io::Result<Table> {
        let (mut file, columns) = (File::create(path)?, schema.iter().map(|_| Column::default()).collect());
        file.write_all(MAGIC)?;
        Ok(Table { file, size: MAGIC.len() as u64, schema, columns, rows: 0, groups: Vec::new() })
    }

    /// `cells` follow the schema.
    pub fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        debug_assert_eq!(cells.len(), self.columns.len());
        for (Column { numbers, texts, runs }, &cell) in self.columns.iter_mut().zip(cells) {
            match (cell, runs.last_mut()) {
                (Cell::Int(value), _) => numbers.extend_from_slice(&value.to_le_bytes()),
                (Cell::Long(value), _) => {
                    numbers.extend_from_slice(&value.min(i64::MAX as u64).to_le_bytes())
                }
                (Cell::Text(text), Some((last, count))) if *texts.values[*last as usize] == *text => {
                    *count += 1
                }
                (Cell::Text(text), _) => runs.push((texts.intern_bytes(text), 1)),
            }
        }
        self.rows += 1;
        if self.rows == ROWS_IN_GROUP { self.end_group() } else { Ok(()) }
    }

    /// Returns its size without compression. `describe` adds the header of its kind.
    fn page(&mut self, kind: usize, bytes: &[u8], describe: impl FnOnce(&mut Struct)) -> io::Result<u64> {
        let (packed, mut header) = (zstd::bulk::compress(bytes, 1)?, Vec::new());
        thrift::write(&mut header, |page| {
            describe(page.i32(1, kind).i32(2, bytes.len()).i32(3, packed.len()))
        });
        self.file.write_all(&header).and_then(|()| self.file.write_all(&packed))?;
        self.size += (header.len() + packed.len()) as u64;
        Ok((header.len() + bytes.len()) as u64)
    }

    fn chunk(&mut self, index: usize) -> io::Result<Chunk> {
        let Column { numbers: mut values, texts, runs } = std::mem::take(&mut self.columns[index]);
        let (column, start, rows) = (self.schema[index], self.size, self.rows);
        let (mut unpacked_size, mut encoding) = (0, PLAIN);
        if column.1 == Type::Text {
            let mut dictionary = Vec::new();
            for text in texts.values.iter().map(|text| String::from_utf8_lossy(text)) {
                dictionary.extend((text.len() as u32).to_le_bytes().into_iter().chain(text.bytes()));
            }
            let count = texts.values.len();
            unpacked_size = self
                .page(2, &dictionary, |page| _ = page.nested(7, |of| _ = of.i32(1, count).i32(2, PLAIN)))?;
            let bits = count.ilog2() + 1;
            values.push(bits as u8);
            for (text, count) in runs {
                thrift::varint(&mut values, u64::from(count) << 1);
                values.extend_from_slice(&text.to_le_bytes()[..bits.div_ceil(8) as usize]);
            }
            encoding = RLE_DICTIONARY;
        }
        let values_start = self.size;
        unpacked_size += self.page(0, &values, |page| {
            page.nested(5, |of| _ = of.i32(1, rows).i32(2, encoding).i32(3, RLE).i32(4, RLE));
        })?;
        values.clear();
        self.columns[index].numbers = values;
        Ok(Chunk { column, start, values_start, size: self.size - start, unpacked_size })
    }

    fn end_group(&mut self) -> io::Result<()> {
        let chunks = (0..self.columns.len()).map(|index| self.chunk(index)).collect::<io::Result<_>>()?;
        self.groups.push((std::mem::take(&mut self.rows) as u64, chunks));
        Ok(())
    }

    /// Writes the footer, and waits until the file is on the disk.
    pub fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.end_group()?;
        }
        let (mut footer, schema) = (Vec::new(), self.schema);
        let elements: Vec<_> = [None].into_iter().chain(schema.iter().map(Some)).collect();
        thrift::write(&mut footer, |file| {
            file.i32(1, 1).structs(2, &elements, |element, column| match column {
                None => _ = element.text(4, "schema").i32(5, schema.len()),
                Some((name, Type::Text)) => {
                    element.i32(1, Type::Text as usize).i32(3, 0).text(4, name).i32(6, 0);
                    element.nested(10, |logical| _ = logical.nested(1, |_| {}));
                }
                Some((name, of_type)) => _ = element.i32(1, *of_type as usize).i32(3, 0).text(4, name),
            });
            file.i64(3, self.groups.iter().map(|(rows, _)| rows).sum()).structs(
                4,
                &self.groups,
                |group, (rows, chunks)| {
                    group.structs(1, chunks, |column, chunk| {
                        _ = column.i64(2, 0).nested(3, |of| chunk.describe(of, *rows))
                    });
                    group.i64(2, chunks.iter().map(|chunk| chunk.unpacked_size).sum()).i64(3, *rows);
                },
            );
            file.text(6, concat!("ferf version ", env!("CARGO_PKG_VERSION")));
        });
        footer.extend((footer.len() as u32).to_le_bytes().iter().chain(MAGIC));
        self.file.write_all(&footer)?;
        self.file.sync_data()
    }
}

impl Chunk {
    fn describe(&self, column: &mut Struct, rows: u64) {
        let (name, of_type) = self.column;
        let encodings = if of_type == Type::Text { &[PLAIN, RLE_DICTIONARY][..] } else { &[PLAIN] };
        column.i32(1, of_type as usize).i32s(2, encodings).texts(3, &[name]).i32(4, ZSTD).i64(5, rows);
        column.i64(6, self.unpacked_size).i64(7, self.size).i64(9, self.values_start);
        if of_type == Type::Text {
            column.i64(11, self.start);
        }
    }
}
