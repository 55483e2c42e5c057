//! One Parquet file, written a row at a time: flat columns without nulls, compressed with zstd.
//!
//! Only one row group is held in memory.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use ferf_profile::interner::Interner;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Int,
    Long,
    Text,
}

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Int(i32),
    /// The largest that a signed column can hold stands for any above.
    Long(u64),
    Text(&'a [u8]),
}

pub(super) type Schema = &'static [(&'static str, Type)];

const ROWS_IN_GROUP: usize = 1 << 17;

/// A `Column` holds the values of the row group that is being filled.
enum Column {
    Ints(Vec<i32>),
    Longs(Vec<i64>),
    /// Each row has the number of its text.
    Texts(Vec<u32>, Interner<Box<[u8]>>),
}

impl Column {
    fn new(of_type: Type) -> Column {
        match of_type {
            Type::Int => Column::Ints(Vec::new()),
            Type::Long => Column::Longs(Vec::new()),
            Type::Text => Column::Texts(Vec::new(), Interner::default()),
        }
    }

    #[inline]
    fn push(&mut self, cell: Cell) {
        match (self, cell) {
            (Column::Ints(values), Cell::Int(value)) => values.push(value),
            (Column::Longs(values), Cell::Long(value)) => values.push(value.try_into().unwrap_or(i64::MAX)),
            (Column::Texts(numbers, texts), Cell::Text(text)) => {
                let repeated = numbers.last().copied().filter(|&last| *texts.values[last as usize] == *text);
                numbers.push(repeated.unwrap_or_else(|| texts.intern_bytes(text)));
            }
            _ => unreachable!("a cell has its column's type"),
        }
    }

    /// Writes the values, and leaves the column empty.
    fn drain_into(&mut self, writer: &mut SerializedColumnWriter) -> Result<(), ParquetError> {
        match self {
            Column::Ints(values) => {
                writer.typed::<Int32Type>().write_batch(values, None, None)?;
                values.clear();
            }
            Column::Longs(values) => {
                writer.typed::<Int64Type>().write_batch(values, None, None)?;
                values.clear();
            }
            Column::Texts(numbers, texts) => {
                write_texts(writer, numbers, &std::mem::take(texts).values)?;
                numbers.clear();
            }
        }
        Ok(())
    }
}

fn write_texts(
    writer: &mut SerializedColumnWriter,
    numbers: &[u32],
    texts: &[Box<[u8]>],
) -> Result<(), ParquetError> {
    const BATCH: usize = 1024;
    let texts: Vec<ByteArray> = texts.iter().map(|text| (&*String::from_utf8_lossy(text)).into()).collect();
    let (mut batch, mut batched) = (Vec::new(), &[][..]);
    for chunk in numbers.chunks(BATCH) {
        // Most columns repeat one text, so their batch is made once.
        if chunk != batched {
            batch.clear();
            batch.extend(chunk.iter().map(|&number| texts[number as usize].clone()));
            batched = chunk;
        }
        writer.typed::<ByteArrayType>().write_batch(&batch, None, None)?;
    }
    Ok(())
}

fn start(file: File, schema: Schema) -> Result<SerializedFileWriter<File>, ParquetError> {
    let mut properties = WriterProperties::builder()
        .set_created_by(concat!("ferf version ", env!("CARGO_PKG_VERSION")).to_owned())
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_data_page_row_count_limit(ROWS_IN_GROUP);
    let mut fields = Vec::new();
    for &(name, of_type) in schema {
        let (physical, logical) = match of_type {
            Type::Int => (Physical::INT32, None),
            Type::Long => (Physical::INT64, None),
            Type::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = types::Type::primitive_type_builder(name, physical).with_logical_type(logical);
        fields.push(Arc::new(field.with_repetition(Repetition::REQUIRED).build()?));
        properties = properties.set_column_dictionary_enabled(name.into(), of_type == Type::Text);
    }
    let root = types::Type::group_type_builder("schema").with_fields(fields).build()?;
    SerializedFileWriter::new(file, Arc::new(root), Arc::new(properties.build()))
}

/// Gives back the system's own error, because the advice for a full disk or a limit depends on it.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

pub(super) struct Table {
    writer: SerializedFileWriter<File>,
    columns: Vec<Column>,
    rows: usize,
}

impl Table {
    pub fn create(path: &Path, schema: Schema) -> io::Result<Table> {
        let writer = start(File::create(path)?, schema).map_err(to_io)?;
        Ok(Table {
            writer,
            columns: schema.iter().map(|&(_, of_type)| Column::new(of_type)).collect(),
            rows: 0,
        })
    }

    /// `cells` follow the schema.
    pub fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        debug_assert_eq!(cells.len(), self.columns.len());
        self.columns.iter_mut().zip(cells).for_each(|(column, &cell)| column.push(cell));
        self.rows += 1;
        if self.rows == ROWS_IN_GROUP { self.end_group().map_err(to_io) } else { Ok(()) }
    }

    fn end_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.writer.next_row_group()?;
        for column in &mut self.columns {
            let mut writer = group.next_column()?.expect("the file has the same columns");
            column.drain_into(&mut writer)?;
            writer.close()?;
        }
        self.rows = 0;
        group.close().map(drop)
    }

    /// Writes the footer, and waits until the file is on the disk.
    pub fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.end_group().map_err(to_io)?;
        }
        self.writer.finish().map_err(to_io)?;
        self.writer.inner().sync_data()
    }
}

#[cfg(test)]
mod tests {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::RowAccessor;

    use super::*;

    #[test]
    fn rows_keep_their_values_across_batches_and_groups() {
        const ROWS: usize = ROWS_IN_GROUP + 2500;
        let name = |row: usize| ["one", "other", "third"][row / 3000 % 3];
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut table = Table::create(file.path(), &[("row", Type::Int), ("name", Type::Text)]).unwrap();
        (0..ROWS)
            .for_each(|row| table.row(&[Cell::Int(row as i32), Cell::Text(name(row).as_bytes())]).unwrap());
        table.finish().unwrap();
        let reader = SerializedFileReader::new(file.reopen().unwrap()).unwrap();
        assert_eq!((reader.num_row_groups(), reader.metadata().file_metadata().num_rows()), (2, ROWS as i64));
        for (index, row) in reader.into_iter().map(Result::unwrap).enumerate() {
            assert_eq!((row.get_int(0).unwrap(), &**row.get_string(1).unwrap()), (index as i32, name(index)));
        }
    }

    #[test]
    fn a_full_disk_is_reported_as_the_system_reports_it() {
        for rows in [1, ROWS_IN_GROUP as u64] {
            let mut table = Table::create(Path::new("/dev/full"), &[("square", Type::Long)]).unwrap();
            let written = (0..rows).try_for_each(|row| table.row(&[Cell::Long(row * row)]));
            assert_eq!(written.and_then(|()| table.finish()).unwrap_err().raw_os_error(), Some(libc::ENOSPC));
        }
    }
}
