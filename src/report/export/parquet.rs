//! One of the CSV files as Parquet: typed columns, and text without the quote that guards it.

use std::io;
use std::str::FromStr;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::Table;
use crate::report::cells::Kind;
use crate::report::results::open_sheet;
use crate::report::rows::Sheet;
use crate::report::{Results, ResultsError, Text};

const ROWS_IN_A_GROUP: usize = 1 << 16;

pub(super) fn encode(results: &Results, table: Table) -> io::Result<Vec<u8>> {
    let sheet = match table {
        Table::Modules => Sheet::Modules,
        Table::Functions => Sheet::Functions,
        Table::Passes => Sheet::Passes,
        Table::Bailouts => Sheet::Bailouts,
    };
    let encoded = encode_rows(&mut open_sheet(&results.path, sheet)?, &sheet.columns());
    Ok(encoded.map_err(ResultsError::malformed(&results.path.join(sheet.file_name())))?)
}

fn encode_rows(reader: &mut csv::Reader<std::fs::File>, known: &[(&str, Kind)]) -> Result<Vec<u8>> {
    let kind_of = |name| known.iter().find(|&&(known, _)| known == name).map_or(Kind::Text, |&(_, kind)| kind);
    let names = reader.headers().map_err(io::Error::from)?;
    let columns: Vec<_> = names.iter().map(|name| column(name, kind_of(name))).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(columns.clone()).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties))?;
    let mut rows = reader.records().peekable();
    while rows.peek().is_some() {
        let group: Vec<_> = rows.by_ref().take(ROWS_IN_A_GROUP).collect::<Result<_, _>>().map_err(io::Error::from)?;
        let mut group_writer = writer.next_row_group()?;
        for (position, column) in columns.iter().enumerate() {
            let Some(out) = group_writer.next_column()? else { break };
            let cells = group.iter().map(|row| Text::unguarded(&row[position]));
            match column.get_physical_type() {
                Physical::BOOLEAN => write_column::<BoolType>(out, cells.map(parsed))?,
                Physical::INT64 => write_column::<Int64Type>(out, cells.map(parsed))?,
                _ => write_column::<ByteArrayType>(out, cells.map(|text| Ok(Some(ByteArray::from(text)))))?,
            }
        }
        group_writer.close()?;
    }
    writer.into_inner()
}

fn column(name: &str, kind: Kind) -> Result<Arc<Type>> {
    let builder = match kind {
        Kind::Flag => Type::primitive_type_builder(name, Physical::BOOLEAN),
        Kind::Integer => Type::primitive_type_builder(name, Physical::INT64),
        Kind::Text => {
            Type::primitive_type_builder(name, Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String))
        }
    };
    builder.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}

fn parsed<T: FromStr>(cell: &str) -> Result<Option<T>> {
    let value = (!cell.is_empty()).then(|| cell.parse());
    value.transpose().map_err(|_| ParquetError::General(format!("{cell:?} does not fit its column")))
}

fn write_column<T: DataType>(
    mut out: SerializedColumnWriter<'_>,
    cells: impl Iterator<Item = Result<Option<T::T>>>,
) -> Result<()> {
    let cells: Vec<_> = cells.collect::<Result<_>>()?;
    let levels: Vec<_> = cells.iter().map(|cell| i16::from(cell.is_some())).collect();
    let values: Vec<_> = cells.into_iter().flatten().collect();
    out.typed::<T>().write_batch(&values, Some(&levels), None)?;
    out.close()
}
