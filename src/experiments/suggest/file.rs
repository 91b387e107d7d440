//! A patch as a small file, whose comments say what it is for and what was measured.

use super::Measured;
use crate::error::Outage;
use crate::experiments::compare::Movement;
use crate::text::printable;

const MOST_CELLS: usize = 5;
const COMMENT_WIDTH: usize = 98;

impl Measured {
    pub fn to_toml(&self) -> Result<String, Outage> {
        let mut comments = vec![format!("This would {}.", self.purpose)];
        for cell in self
            .cells
            .iter()
            .filter(|cell| cell.change == Movement::Better)
            .take(MOST_CELLS)
        {
            comments.push(format!("{}.", cell.before_and_after()));
        }
        comments.extend(
            self.loses
                .iter()
                .map(|loss| format!("REVIEW: this takes away {loss}.")),
        );
        comments.extend(
            self.review
                .iter()
                .map(|review| format!("REVIEW: {review}.")),
        );
        let mut text = String::new();
        for comment in comments {
            for line in textwrap::wrap(&printable(&comment), COMMENT_WIDTH) {
                text = text + "# " + &line + "\n";
            }
        }
        Ok(text + &self.patch.to_toml()?)
    }
}
