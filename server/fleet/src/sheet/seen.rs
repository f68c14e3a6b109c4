//! What earlier rows said, bad rows included, and in which row.

use std::{collections::HashMap, hash::Hash};

use berth_types::Name;

use super::{Label, quoted};

/// Values that only one row may have.
pub struct Unique<V>(HashMap<V, usize>);

impl<V> Default for Unique<V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<V: Eq + Hash> Unique<V> {
    pub fn take(&mut self, value: V, row: usize) -> Result<(), String> {
        match *self.0.entry(value).or_insert(row) {
            first if first == row => Ok(()),
            first => Err(format!("Row {first} has it too. Correct or delete one of them.")),
        }
    }
}

/// Two labels that differ by more than case must not become one thing.
#[derive(Default)]
pub struct Labels(HashMap<(&'static str, Option<Name>, Name), (Label, usize)>);

impl Labels {
    /// Answers the first spelling, so that all rows agree on it. `within` is for a name that is unique only there, as a
    /// rack's is in its site.
    pub fn read(
        &mut self,
        kind: &'static str,
        within: Option<Name>,
        text: &str,
        row: usize,
    ) -> Result<Label, String> {
        let label = Label::new(kind, text)?;
        let key = (kind, within, label.name.clone());
        let (first, first_row) = self.0.entry(key).or_insert_with(|| (label.clone(), row));
        if first.is_spelled_like(&label) {
            return Ok(first.clone());
        }
        Err(format!(
            "It would be named {}, like {} in row {first_row}. Spell them alike, or rename one.",
            label.name,
            quoted(&first.display_name)
        ))
    }
}
