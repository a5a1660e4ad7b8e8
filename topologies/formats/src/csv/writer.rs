//! Writes tables as CSV, with the fewest digits that give each number back exactly.

use std::fs::File;
use std::io::{self, Write};

use flate2::write::GzEncoder;
use gale_engine::Column;

use crate::write::{Group, GroupWriter};
use crate::{Compression, Notes, Schema};

pub(crate) struct CsvWriter {
    file: File,
    is_zipped: bool,
}

impl CsvWriter {
    pub fn new(file: File, table: &Schema, compression: Compression) -> io::Result<Self> {
        let mut header = csv::Writer::from_writer(Vec::new());
        header.write_record(table.fields.iter().map(|(name, _)| gale_engine::cell_text(name)))?;
        let mut writer = Self { file, is_zipped: compression != Compression::None };
        writer.put(&header.into_inner().map_err(io::Error::other)?).map(|()| writer)
    }

    /// A gzip file may be several streams, one after another.
    fn put(&mut self, text: &[u8]) -> io::Result<()> {
        if !self.is_zipped {
            return self.file.write_all(text);
        }
        let mut stream = GzEncoder::new(&self.file, flate2::Compression::fast());
        stream.write_all(text).and_then(|()| stream.try_finish())
    }
}

impl GroupWriter for CsvWriter {
    fn write(&mut self, _: usize, group: &Group) -> io::Result<()> {
        let (mut text, mut integer, mut real) = (Vec::new(), itoa::Buffer::new(), zmij::Buffer::new());
        for part in 0..group.columns[0].len() {
            for row in 0..group.columns[0][part].len() {
                for parts in &group.columns {
                    let cell = match &parts[part] {
                        Column::I8(values) => integer.format(values[row]),
                        Column::I32(values) => integer.format(values[row]),
                        Column::I64(values) => integer.format(values[row]),
                        // The shortest digits of a single would be read back as another double.
                        Column::F32(values) => real.format(f64::from(values[row])),
                        Column::F64(values) => real.format(values[row]),
                        _ => unreachable!("CSV holds no lists"),
                    };
                    text.extend_from_slice(cell.as_bytes());
                    text.push(b',');
                }
                text.pop();
                text.push(b'\n');
            }
        }
        self.put(&text)
    }

    fn finish(self: Box<Self>, _: &[Notes]) -> io::Result<()> {
        Ok(())
    }
}
