//! Writes a model's drafts into the project.

use std::collections::HashSet;

use super::Written;
use crate::error::Result;
use crate::import::files::{self, Files};
use crate::import::toml_text::comment;
use crate::import::words::{free_name, name_from};
use crate::project::Project;

/// Gives the new file's path, if there was a draft.
pub fn save(written: &Written, model: &str, project: &Project) -> Result<Option<String>> {
    if written.kept.is_empty() {
        return Ok(None);
    }
    let mut text = comment(&format!(
        "Drafts by the model {model}. Their calls were tried on the server, and their ids and \
         answers come from its data. For each one that you want: check that the calls are what \
         the question needs, check it for personal data, and remove `draft = true`."
    ));
    let mut taken: HashSet<_> = project.cases.iter().map(|case| case.id.clone()).collect();
    for case in &written.kept {
        let words = name_from(&case.draft.ask.concat(), 6, "question");
        let id = free_name(&words, |id| !taken.contains(id));
        text.extend(["\n", &case.draft.toml(&id, None)]);
        taken.insert(id);
    }
    let path = files::free_path(&project.dir, "cases", "written", &Files::new());
    Ok(files::create_all(&project.dir, Files::from([(path, text)]))?.pop())
}
