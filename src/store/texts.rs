//! Bodies and replies of middling size, which are kept apart from their rows.
//!
//! Messages and turns are in `WITHOUT ROWID` tables, where an insert is billed as one row. But there a
//! row of over 1,002 bytes spills into a page of 4 KB that it shares with no other. `inorder_texts` has
//! rowids, and packs such texts together, for one more row written.

use serde::Serialize;

use super::{Batch, sql};
use crate::model::Body;
use crate::model::limits::Bounds;

/// A longer text fills enough of its page not to be worth another row.
const LONGEST_KEPT_APART: usize = 2_400;

/// The texts of the rows that one statement is about to write.
pub struct Texts<'a> {
    row_bytes: usize,
    apart: Vec<&'a str>,
}

/// Where a row's text goes. At most one of these is set.
#[derive(Default)]
pub struct Placed<'a> {
    pub inline: Option<&'a Body>,
    pub apart: Option<TextPlace>,
}

/// For the field `textPlace`, which the SQL part `kept_text` reads. It counts from 1.
#[derive(Serialize)]
pub struct TextPlace(usize);

impl<'a> Texts<'a> {
    pub fn new(bounds: &Bounds) -> Self {
        Self { row_bytes: bounds.row_bytes, apart: Vec::new() }
    }

    /// `beside` is the most that the rest of the row can take.
    pub fn place(&mut self, text: &'a Body, beside: usize) -> Placed<'a> {
        let bytes = text.as_str().len();
        if bytes + beside <= self.row_bytes || bytes > LONGEST_KEPT_APART {
            return Placed { inline: Some(text), apart: None };
        }
        self.apart.push(text.as_str());
        Placed { inline: None, apart: Some(TextPlace(self.apart.len())) }
    }

    /// Returns the value of `:text_count`. The rows must come next in the batch.
    pub fn write(self, batch: &mut Batch) -> usize {
        batch.add_for_each(&self.apart, |texts| sql!(texts_keep, texts));
        self.apart.len()
    }
}
