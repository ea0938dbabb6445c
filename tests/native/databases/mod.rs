//! Several databases: each conversation has one home, and users see one installation.

mod bad_lists;
mod growing;
mod one_down;
mod totals;

use super::sim::stage::Stage;

const FOUR: (&str, &str) = ("INORDER_DATABASES", "DB,DB_1,DB_2,DB_3");

impl Stage {
    fn ids_in(&self, binding: &str) -> Vec<String> {
        self.main.d1(binding).database.column("SELECT id FROM inorder_conversations")
    }

    /// How many conversations each of four databases has.
    fn spread(&self) -> Vec<usize> {
        FOUR.1.split(',').map(|binding| self.ids_in(binding).len()).collect()
    }
}
