//! The commands that a page proposes. Pasted as they stand, they act on what the page is about.

use std::path::Path;

use crate::text::shell_line;

pub struct Next {
    /// `hostsim`, with the project's folder.
    program: Vec<String>,
    /// The flags that narrow the cases.
    pub cases: Vec<String>,
    /// The flags that choose hosts, models and patches, and that limit the spend.
    pub flags: Vec<String>,
}

impl Next {
    pub fn in_project(dir: &Path) -> Self {
        let mut program = vec!["hostsim".to_owned()];
        if dir != Path::new(".") {
            program.extend(["-C".into(), dir.to_string_lossy().into_owned()]);
        }
        Self {
            program,
            cases: Vec::new(),
            flags: Vec::new(),
        }
    }

    /// A command that runs no trial.
    pub fn command(&self, words: &[&str]) -> String {
        self.line(words, &[])
    }

    pub fn on_these_cells(&self, words: &[&str]) -> String {
        self.line(words, &[&self.cases[..], &self.flags].concat())
    }

    pub fn on_every_case(&self, words: &[&str]) -> String {
        self.line(words, &self.flags)
    }

    fn line(&self, words: &[&str], flags: &[String]) -> String {
        let all = self
            .program
            .iter()
            .map(String::as_str)
            .chain(words.iter().copied());
        shell_line(all.chain(flags.iter().map(String::as_str)))
    }
}
