//! A topology as CSV: a row for each port of a node, and one for each link between switches.

use std::collections::HashMap;

use berth_fleet::sheet::{self, Cells, Labels, Unique, node_name};
use berth_wire::FieldError;

use super::draft::{Draft, Entry};
use crate::Guid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Column {
    Node,
    Guid,
    Switch,
    Uplink,
    NvlinkDomain,
}

impl sheet::Column for Column {
    const ROW: &str = "port";
    const MAX_ROWS: usize = 200_000;
    const IF_TOO_LONG: &str = "That is the most for a fabric.";
    const REQUIRED: Self = Self::Node;
    const IF_NO_HEADER: &str = "The file is not what `ibnetdiscover` prints without options, and has no header with a \
                                node column. Begin it with a row such as node,guid,switch,uplink,nvlink_domain.";

    fn named(key: &str) -> Option<Self> {
        Some(match key {
            "node" | "nodename" | "host" | "hostname" => Self::Node,
            "guid" | "portguid" => Self::Guid,
            "switch" | "switchname" | "leaf" | "leafswitch" => Self::Switch,
            "uplink" | "spine" | "spineswitch" => Self::Uplink,
            "nvlinkdomain" | "nvlink" => Self::NvlinkDomain,
            _ => return None,
        })
    }
}

#[derive(Default)]
struct Reader {
    draft: Draft,
    guids: Unique<Guid>,
    labels: Labels,
    /// Each spelling's name, since a switch is in many rows.
    names: HashMap<(&'static str, String), String>,
}

pub(super) fn read(text: &str) -> Result<Draft, Vec<FieldError>> {
    let mut reader = Reader::default();
    let sheet = sheet::read(text, |cells| reader.read_row(cells))?;
    let [has_cables, has_domains] =
        [Column::Switch, Column::NvlinkDomain].map(|column| sheet.columns.contains(&column));
    if !has_cables && !has_domains {
        return Err(sheet::in_file(
            "The header has neither a switch nor an nvlink_domain column.".to_owned(),
        ));
    }
    Ok(Draft { unit: "row", has_cables, has_domains, ignored_columns: sheet.ignored_columns, ..reader.draft })
}

impl Reader {
    fn read_row(&mut self, cells: &mut Cells<'_, Column>) -> Option<()> {
        let row = cells.row();
        let host = cells.read(Column::Node, node_name);
        let guid = cells.read(Column::Guid, |text| {
            let guid: Guid = text.parse()?;
            self.guids.take(guid, row).map(|()| guid)
        });
        let switch = cells.read(Column::Switch, |text| self.name("switch", text, row));
        let uplink = cells.read(Column::Uplink, |text| self.name("switch", text, row));
        let nvlink_domain = cells.read(Column::NvlinkDomain, |text| self.name("domain", text, row));

        if host.is_none() && (guid.is_some() || nvlink_domain.is_some() || uplink.is_none()) {
            cells.lacks("The node is missing. A row without one gives only a switch and its uplink.");
        }
        if switch.is_none() && (guid.is_some() || uplink.is_some()) {
            cells.lacks("The switch is missing.");
        }
        if let Some((switch, uplink)) = switch.as_ref().zip(uplink.as_ref()) {
            if switch == uplink {
                cells.lacks("A switch cannot be its own uplink.");
            }
            self.draft.link(switch, uplink);
        }
        self.draft.switches.extend([switch.clone(), uplink].into_iter().flatten().map(|name| (name, None)));
        let entry = host.map(|host| Entry { at: row, host: host.to_string(), switch, guid, nvlink_domain });
        self.draft.entries.extend(entry);
        Some(())
    }

    fn name(&mut self, kind: &'static str, text: &str, row: usize) -> Result<String, String> {
        if let Some(name) = self.names.get(&(kind, text.to_owned())) {
            return Ok(name.clone());
        }
        let name = self.labels.read(kind, None, text, row)?.name.to_string();
        self.names.insert((kind, text.to_owned()), name.clone());
        Ok(name)
    }
}
