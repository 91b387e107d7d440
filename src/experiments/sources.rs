//! From the parts that were blamed to their lines in the servers' code.

use std::collections::HashMap;

use serde_json::Value;

use super::cell::Grid;
use super::verdict::{Part, PartFault, Reproduction, Within};
use crate::mcp::{Catalog, ServerInfo, Tool};
use crate::project::Project;
use crate::source::{Code, Repository, SourceLine};

/// The code of a project's servers, each read when it is first needed.
pub struct Sources<'a> {
    project: &'a Project,
    catalog: &'a Catalog,
    repository: Repository,
    code: HashMap<String, Option<Code>>,
    /// Why a server's code was not searched.
    pub warnings: Vec<String>,
}

impl<'a> Sources<'a> {
    pub fn new(project: &'a Project, catalog: &'a Catalog) -> Self {
        let repository = Repository::of(&project.dir);
        Self {
            project,
            catalog,
            repository,
            code: HashMap::new(),
            warnings: Vec::new(),
        }
    }

    /// Sets the `source` of every part.
    pub fn fill_in(&mut self, grid: &mut Grid) {
        // Many cells share a cause.
        let mut known = HashMap::new();
        let blames = grid.cells.iter_mut().filter_map(|cell| cell.blame.as_mut());
        for cause in blames.flat_map(|blame| &mut blame.causes) {
            let step = cause.reproduce.as_ref();
            for part in &mut cause.parts {
                let key = (
                    &part.tool,
                    &part.pointer,
                    &part.text,
                    part.fault,
                    part.within,
                    step.map(|step| &step.result),
                );
                let found = known
                    .entry(crate::json::to_json(&key))
                    .or_insert_with(|| self.part(part, step));
                part.source.clone_from(found);
            }
        }
    }

    /// Where the tool is declared.
    pub fn tool(&mut self, name: &str) -> Option<SourceLine> {
        let tool = self.catalog.find(name)?;
        self.code_of(&tool.server)?.tool(tool)
    }

    fn part(&mut self, part: &Part, step: Option<&Reproduction>) -> Option<SourceLine> {
        let Some(name) = &part.tool else {
            return self.in_instructions(part);
        };
        let tool = self.catalog.find(name)?;
        let code = self.code_of(&tool.server)?;
        match (part.within, part.fault) {
            // What is lacking belongs where the tool builds what it does return.
            (Within::Result | Within::Error, PartFault::Missing) => {
                let step = step.filter(|step| tool.is_named(&step.tool))?;
                code.result(tool, &step.result)
            }
            (Within::Result | Within::Error, _) => code.result(tool, &part.text),
            (Within::Definition | Within::Arguments, _) => in_definition(code, tool, part),
        }
    }

    fn in_instructions(&mut self, part: &Part) -> Option<SourceLine> {
        let has_it = |server: &&ServerInfo| {
            server
                .instructions
                .as_ref()
                .is_some_and(|text| text.contains(&part.text))
        };
        let holders: Vec<_> = self.catalog.servers.iter().filter(has_it).collect();
        let (server, is_there) = match (&holders[..], &self.catalog.servers[..]) {
            ([holder], _) => (*holder, true),
            ([], [only]) => (only, false),
            _ => return None,
        };
        let whole = server.instructions.as_deref()?;
        let sentence = if is_there { &part.text } else { whole };
        self.code_of(&server.name)?.sentence(None, whole, sentence)
    }

    fn code_of(&mut self, server: &str) -> Option<&Code> {
        if !self.code.contains_key(server) {
            let code = self.read(server);
            self.code.insert(server.to_owned(), code);
        }
        self.code[server].as_ref()
    }

    fn read(&mut self, server: &str) -> Option<Code> {
        let folder = match &self.project.config.servers.get(server)?.source {
            Some(folder) => self.project.dir.join(folder),
            None => self.repository.root().to_owned(),
        };
        let tools = self
            .catalog
            .tools
            .iter()
            .filter(|tool| tool.server == server);
        match Code::read(&self.repository, &folder, tools.cloned().collect()) {
            Ok(code) => Some(code),
            Err(why) => {
                self.warnings.push(format!(
                    "note: {} was not searched for the lines at fault, since {why}; \
                     name the folder of the code with `source` under [servers.{server}]",
                    folder.display()
                ));
                None
            }
        }
    }
}

fn in_definition(code: &Code, tool: &Tool, part: &Part) -> Option<SourceLine> {
    let (holder, key) = part.pointer.rsplit_once('/').unwrap_or_default();
    let published = tool.definition.pointer(&part.pointer);
    if let (Some(whole), "description") = (published.and_then(Value::as_str), key) {
        if part.fault != PartFault::Missing && whole.contains(&part.text) {
            return code.sentence(Some(tool), whole, &part.text);
        }
        // The sentence is missing or was lost, so it belongs in this description.
        if let Some(line) = code.sentence(Some(tool), whole, whole) {
            return Some(line);
        }
    }
    let is_parameter = |pointer: &&str| {
        pointer
            .rsplit_once('/')
            .is_some_and(|(parent, _)| parent.ends_with("/properties"))
    };
    let Some(parameter) = [holder, &part.pointer].into_iter().find(is_parameter) else {
        return code.tool(tool);
    };
    let declared = code.parameter(tool, parameter);
    let is_absent = part.fault == PartFault::Missing || published.is_none();
    if is_absent {
        declared.or_else(|| code.tool(tool))
    } else {
        declared
    }
}
