//! The exact rows that a transaction changed, and the SQL that puts them back.

mod effect;
mod images;
mod restoration;
mod watch;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use effect::{Effect, Sample, TableEffect};
pub use restoration::Restoration;
pub use watch::{Capture, Tally, Watch};

/// A row: PostgreSQL's text for each column.
pub type Image = Vec<Option<String>>;

/// An updated row is among both the removed and the added.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableRows {
    pub table: String,
    pub columns: Vec<Column>,
    /// The columns of each unique key that takes no nulls, the primary key first.
    pub keys: Vec<Vec<usize>>,
    pub removed: Vec<Image>,
    pub added: Vec<Image>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    /// Quoted as SQL needs it.
    pub name: String,
    pub r#type: String,
    pub is_generated: bool,
    /// `GENERATED ALWAYS AS IDENTITY`, which an insert can set and an update cannot.
    pub is_fixed: bool,
}

/// The removed and added rows of a table, with those that share a key paired up.
struct Pairing<'a> {
    /// Each as it was, and as it became.
    updated: Vec<(&'a Image, &'a Image)>,
    deleted: Vec<&'a Image>,
    inserted: Vec<&'a Image>,
}

/// Without the rows that ended up as they were, and with the rest in order.
pub fn net(mut tables: Vec<TableRows>) -> Vec<TableRows> {
    for table in &mut tables {
        let mut balance: BTreeMap<Image, isize> = BTreeMap::new();
        for (images, step) in [(&mut table.removed, -1), (&mut table.added, 1)] {
            images.drain(..).for_each(|image| *balance.entry(image).or_default() += step);
        }
        for (image, count) in balance {
            let side = if count < 0 { &mut table.removed } else { &mut table.added };
            side.extend(std::iter::repeat_n(image, count.unsigned_abs()));
        }
    }
    tables.retain(|table| !table.removed.is_empty() || !table.added.is_empty());
    tables
}

impl TableRows {
    fn paired(&self) -> Pairing<'_> {
        let (deleted, inserted) = (self.removed.iter().collect(), self.added.iter().collect());
        let mut pairing = Pairing { updated: Vec::new(), deleted, inserted };
        let fixed = || (0..self.columns.len()).filter(|&at| self.columns[at].is_fixed);
        for key in &self.keys {
            let identity =
                |image: &Image| key.iter().copied().chain(fixed()).map(|at| image[at].clone()).collect::<Image>();
            let mut unpaired: BTreeMap<Image, &Image> =
                pairing.inserted.iter().map(|&image| (identity(image), image)).collect();
            pairing
                .deleted
                .retain(|&was| unpaired.remove(&identity(was)).map(|now| pairing.updated.push((was, now))).is_none());
            pairing.inserted = unpaired.into_values().collect();
        }
        pairing
    }
}
