//! Reads a table from a CSV file, as a program or a spreadsheet writes it. Everything here is pure.
//!
//! A file is read whole or not at all, and a refusal names every bad row, so that one round of
//! mending is enough.

mod cells;
mod columns;
mod encoding;
mod label;
mod seen;
mod table;

use std::collections::HashSet;

use berth_wire::FieldError;
pub use cells::{node_name, quoted, short};
pub use columns::Column;
use columns::Header;
pub use encoding::decode;
pub use label::Label;
pub use seen::{Labels, Unique};
use table::Record;

const MAX_BAD_ROWS: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sheet<C: Column, R> {
    pub rows: Vec<R>,
    pub columns: HashSet<C>,
    pub ignored_columns: Vec<String>,
}

/// `read_row` answers `None` only after it has found a fault.
pub fn read<C: Column, R>(
    text: &str,
    mut read_row: impl FnMut(&mut Cells<'_, C>) -> Option<R>,
) -> Result<Sheet<C, R>, Vec<FieldError>> {
    let (headings, records) = table::split::<C>(text).map_err(in_file)?;
    let header = Header::read(&headings).map_err(|detail| vec![in_row(headings.row, detail)])?;

    let (mut rows, mut errors) = (Vec::new(), Vec::new());
    // The header comes again where several exports were joined.
    for (index, record) in records.filter(|record| record.cells != headings.cells).enumerate() {
        if index == C::MAX_ROWS {
            return Err(in_file(format!("The file has over {} rows. {}", C::MAX_ROWS, C::IF_TOO_LONG)));
        }
        let mut cells = Cells { header: &header, record: &record, faults: Vec::new() };
        let read = header.fits(&record).and_then(|()| {
            read_row(&mut cells).filter(|_| cells.faults.is_empty()).ok_or_else(|| cells.faults.join(" "))
        });
        match read {
            Ok(row) => rows.push(row),
            Err(detail) => errors.push(in_row(record.row, detail)),
        }
    }
    refuse(errors, "rows")?;
    if rows.is_empty() {
        return Err(in_file(format!("The file has no {}s. Add a row for each below the header.", C::ROW)));
    }
    Ok(Sheet { rows, columns: header.columns(), ignored_columns: header.ignored })
}

/// Fails with the first of `errors`, if there are any. `places` is "rows" or "lines".
pub fn refuse(mut errors: Vec<FieldError>, places: &str) -> Result<(), Vec<FieldError>> {
    if errors.len() > MAX_BAD_ROWS {
        let all = errors.len();
        errors.truncate(MAX_BAD_ROWS);
        errors.extend(in_file(format!("These are the first {MAX_BAD_ROWS} of {all} bad {places}.")));
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

pub fn in_file(detail: String) -> Vec<FieldError> {
    vec![FieldError { field: "file".into(), detail }]
}

fn in_row(row: usize, detail: String) -> FieldError {
    FieldError { field: format!("row {row}"), detail }
}

/// One row's cells, and a sentence or two for each thing that has been found wrong with them.
pub struct Cells<'a, C> {
    header: &'a Header<C>,
    record: &'a Record,
    faults: Vec<String>,
}

impl<C: Column> Cells<'_, C> {
    /// The number that a spreadsheet shows.
    pub fn row(&self) -> usize {
        self.record.row
    }

    /// `None` for a cell that is missing, empty or bad.
    pub fn read<T>(&mut self, column: C, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let (heading, text) = self.header.cell(column, self.record)?;
        if cells::is_blank(text) {
            return None;
        }
        let fault = |fix| self.faults.push(format!("{heading} {}: {fix}", quoted(text)));
        cells::visible(text).and_then(parse).map_err(fault).ok()
    }

    /// A fault of the whole row, which counts unless a bad cell already explains it.
    pub fn lacks(&mut self, fault: &str) {
        if self.faults.is_empty() {
            self.faults.push(fault.to_owned());
        }
    }
}
