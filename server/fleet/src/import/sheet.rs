//! Reads a list of nodes from a CSV file, as Berth, NetBox or a spreadsheet writes it. Everything here
//! is pure.

mod cells;
#[cfg(test)]
mod tests;

use berth_types::NodeName;
use berth_wire::FieldError;

use crate::sheet::{self, Cells, Label, Labels, Sheet, Unique};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Column {
    Name,
    Serial,
    Pool,
    Site,
    Rack,
    Position,
    Gpus,
    RatedWatts,
    IdleWatts,
}

impl sheet::Column for Column {
    const ROW: &str = "node";
    const MAX_ROWS: usize = 20_000;
    const IF_TOO_LONG: &str = "Import it in parts.";
    const REQUIRED: Self = Self::Name;
    const IF_NO_HEADER: &str = "The file has no header with a name column. Begin it with a row such as \
                                name,serial,pool,site,rack,position,gpus.";

    fn named(key: &str) -> Option<Self> {
        Some(match key {
            "name" | "hostname" | "nodename" => Self::Name,
            "serial" | "serialnumber" | "serialno" => Self::Serial,
            "pool" | "cfpool" => Self::Pool,
            "site" => Self::Site,
            "rack" => Self::Rack,
            "position" | "positionu" => Self::Position,
            "gpus" | "gpucount" | "cfgpus" | "cfgpucount" => Self::Gpus,
            "ratedwatts" | "cfratedwatts" => Self::RatedWatts,
            "idlewatts" | "cfidlewatts" => Self::IdleWatts,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Row {
    /// The number that a spreadsheet shows.
    pub(crate) row: usize,
    pub(crate) name: NodeName,
    pub(crate) serial: Option<String>,
    pub(crate) pool: Option<String>,
    pub(crate) site: Option<Label>,
    pub(crate) rack: Option<Label>,
    pub(crate) position: Option<i32>,
    pub(crate) gpus: Option<i32>,
    pub(crate) rated_watts: Option<i32>,
    pub(crate) idle_watts: Option<i32>,
}

pub(crate) fn read(bytes: &[u8]) -> Result<Sheet<Column, Row>, Vec<FieldError>> {
    let mut seen = Seen::default();
    sheet::read(&sheet::decode(bytes).map_err(sheet::in_file)?, |cells| read_row(cells, &mut seen))
}

fn read_row(cells: &mut Cells<'_, Column>, seen: &mut Seen) -> Option<Row> {
    let row = cells.row();
    let name = cells.read(Column::Name, |text| {
        let name = sheet::node_name(text)?;
        seen.names.take(name.to_string(), row).map(|()| name)
    });
    if name.is_none() {
        cells.lacks("The name is missing. Enter the node's host name, or delete the row.");
    }
    let serial = cells.read(Column::Serial, |text| {
        let serial = cells::serial(text)?;
        seen.serials.take(serial.to_ascii_lowercase(), row).map(|()| serial)
    });
    let pool = cells.read(Column::Pool, |text| sheet::short(text).map(str::to_owned));
    let site = cells.read(Column::Site, |text| seen.labels.read("site", None, text, row));
    let within = site.as_ref().map(|site| site.name.clone());
    let rack = cells.read(Column::Rack, |text| seen.labels.read("rack", within, text, row));
    let position = cells.read(Column::Position, cells::position);
    let gpus = cells.read(Column::Gpus, cells::gpus);
    let rated_watts = cells.read(Column::RatedWatts, |text| cells::watts(text, 1));
    let idle_watts = cells.read(Column::IdleWatts, |text| cells::watts(text, 0));
    Some(Row { row, name: name?, serial, pool, site, rack, position, gpus, rated_watts, idle_watts })
}

#[derive(Default)]
struct Seen {
    names: Unique<String>,
    serials: Unique<String>,
    labels: Labels,
}
