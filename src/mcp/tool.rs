use std::sync::{Arc, OnceLock};

use jsonschema::error::ValidationErrorKind as Kind;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checked::Glob;
use crate::text::{brief, some_of};

/// One tool of one server.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tool {
    pub server: String,
    /// The server's own name for it. A patch changes only the name in `definition`.
    pub name: String,
    /// How cases name it: `name`, or `server/name` where two servers clash.
    pub id: String,
    /// The MCP definition, under MCP's field names.
    pub definition: Value,
    /// The server's own word, which no patch overrides.
    pub read_only: bool,
    /// The page of the tool list that held it, from 0.
    pub page: usize,
    /// It appeared during a trial.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
    #[serde(skip)]
    validator: Compiled,
    #[serde(skip)]
    output_validator: Compiled,
}

/// A schema, compiled on first use; `None` if it does not compile.
type Compiled = OnceLock<Option<Arc<jsonschema::Validator>>>;

/// Whether `name` is `server/tool`. Either part may hold a slash itself.
pub fn is_full_name(name: &str, server: &str, tool: &str) -> bool {
    name.strip_prefix(server)
        .and_then(|rest| rest.strip_prefix('/'))
        == Some(tool)
}

impl Tool {
    pub fn new(server: &str, definition: Value, page: usize) -> Self {
        let name = definition["name"].as_str().unwrap_or_default().to_owned();
        Self {
            server: server.to_owned(),
            id: name.clone(),
            name,
            read_only: definition["annotations"]["readOnlyHint"] == true,
            definition,
            page,
            late: false,
            validator: OnceLock::new(),
            output_validator: OnceLock::new(),
        }
    }

    pub fn redefined(&self, definition: Value) -> Self {
        Self {
            definition,
            validator: Default::default(),
            output_validator: Default::default(),
            ..self.clone()
        }
    }

    pub fn published_name(&self) -> &str {
        self.definition["name"].as_str().unwrap_or(&self.name)
    }

    pub fn description(&self) -> &str {
        self.definition["description"].as_str().unwrap_or_default()
    }

    pub fn schema(&self) -> &Value {
        &self.definition["inputSchema"]
    }

    /// The annotations, with the specification's defaults filled in.
    pub fn annotations(&self) -> Value {
        let given = &self.definition["annotations"];
        let hint = |name: &str, default: bool| given[name].as_bool().unwrap_or(default);
        let read_only = hint("readOnlyHint", false);
        json!({
            "title": given["title"],
            "readOnlyHint": read_only,
            // These two mean something only for a tool that writes.
            "destructiveHint": !read_only && hint("destructiveHint", true),
            "idempotentHint": hint("idempotentHint", false),
            "openWorldHint": hint("openWorldHint", true),
        })
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.id == name || is_full_name(name, &self.server, &self.name)
    }

    /// Under its own server's entry, the bare name will do even where two servers clash.
    pub fn is_named_on_its_server(&self, name: &str) -> bool {
        self.name == name || self.is_named(name)
    }

    pub fn matches(&self, glob: &Glob) -> bool {
        glob.matches_tool(&self.server, &self.name)
    }

    pub fn matches_any(&self, globs: &[Glob]) -> bool {
        globs.iter().any(|glob| self.matches(glob))
    }

    /// The first way in which `args` break the schema. With `partial`, arguments may be left out.
    pub fn fault_in(&self, args: &Value, partial: bool) -> Option<String> {
        let build = || super::schema::compile(self.schema()).map(Arc::new);
        let validator = self.validator.get_or_init(build).as_ref()?;
        // A union may fail for nothing but a missing argument.
        let fault = validator.iter_errors(args).find(|fault| {
            let may_be_omission = matches!(
                fault.kind(),
                Kind::Required { .. } | Kind::AnyOf { .. } | Kind::OneOfNotValid { .. }
            );
            !(partial && may_be_omission)
        })?;
        Some(tell(&fault))
    }

    /// The first way in which a result's structured half breaks the `outputSchema`.
    pub fn fault_in_output(&self, structured: &Value) -> Option<OutputFault> {
        // Clients differ on `format`, and JSON Schema makes it a remark.
        let options = || {
            jsonschema::options()
                .offline()
                .should_validate_formats(false)
        };
        let build = || {
            options()
                .build(&self.definition["outputSchema"])
                .ok()
                .map(Arc::new)
        };
        let validator = self.output_validator.get_or_init(build).as_ref()?;
        let fault = validator.validate(structured).err()?;
        let Kind::AdditionalProperties { unexpected } = fault.kind() else {
            return Some(OutputFault::Other(tell(&fault)));
        };
        let pointer = fault.instance_path().to_string();
        Some(OutputFault::Forbidden {
            fields: unexpected.iter().map(|name| brief(name, 40)).collect(),
            place: pointer.strip_prefix('/').map(Into::into),
        })
    }
}

pub enum OutputFault {
    /// Fields that a closed object does not allow. With no `place`, it is the outermost one.
    Forbidden {
        fields: Vec<String>,
        place: Option<String>,
    },
    Other(String),
}

impl OutputFault {
    /// Such as "`id` and `name`".
    pub fn naming(fields: &[String]) -> String {
        let quoted: Vec<_> = fields.iter().map(|name| format!("`{name}`")).collect();
        some_of(&quoted, 3)
    }
}

impl std::fmt::Display for OutputFault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Forbidden { fields, place } => {
                let place = place
                    .as_ref()
                    .map(|it| format!(" in {it}"))
                    .unwrap_or_default();
                write!(
                    f,
                    "it returns {}{place}, which the schema forbids",
                    Self::naming(fields)
                )
            }
            Self::Other(fault) => f.write_str(fault),
        }
    }
}

fn tell(fault: &jsonschema::ValidationError) -> String {
    let place = fault.instance_path().to_string();
    let whole = fault.to_string();
    // The message starts with the value, and a long one would push the reason out.
    let message = if whole.len() > 160 {
        fault.masked_with("the value").to_string()
    } else {
        whole
    };
    let message = brief(&message, 160);
    if place.is_empty() {
        message
    } else {
        format!("{}: {message}", &place[1..])
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ServerInfo {
    pub name: String,
    pub protocol: String,
    pub instructions: Option<String>,
    /// The names that its list holds more than once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listed_twice: Vec<String>,
    /// The cursor at which its list began to repeat itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeated_cursor: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_resources: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_on_http: bool,
    /// For a modern server, in a run that has a host which may speak only the legacy era.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub legacy: Option<super::era::LegacyService>,
}

/// Everything that the project's servers publish.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    pub servers: Vec<ServerInfo>,
    pub tools: Vec<Arc<Tool>>,
}

impl Catalog {
    pub fn new(servers: Vec<ServerInfo>, mut tools: Vec<Tool>) -> Self {
        let mut uses = std::collections::HashMap::<String, usize>::new();
        for tool in &tools {
            *uses.entry(tool.name.clone()).or_default() += 1;
        }
        for tool in tools.iter_mut().filter(|tool| uses[&tool.name] > 1) {
            tool.id = format!("{}/{}", tool.server, tool.name);
        }
        Self {
            servers,
            tools: tools.into_iter().map(Arc::new).collect(),
        }
    }

    pub fn find(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.iter().find(|tool| tool.is_named(name))
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(|tool| tool.id.as_str())
    }

    /// The catalog after `server` changed its list to `now`; `None` if nothing differs.
    pub fn relisted(&self, server: &str, now: Vec<Tool>) -> Option<Self> {
        let (before, others): (Vec<_>, Vec<_>) =
            self.tools.iter().partition(|tool| tool.server == server);
        if before
            .iter()
            .map(|tool| &tool.definition)
            .eq(now.iter().map(|tool| &tool.definition))
        {
            return None;
        }
        let mut tools: Vec<_> = others.into_iter().cloned().collect();
        for mut tool in now {
            // A tool keeps the name that cases know it by.
            match before.iter().find(|old| old.name == tool.name) {
                Some(old) => (tool.id, tool.late) = (old.id.clone(), old.late),
                None if tools.iter().any(|other| other.name == tool.name) => {
                    tool.id = format!("{server}/{}", tool.name);
                    tool.late = true;
                }
                None => tool.late = true,
            }
            tools.push(Arc::new(tool));
        }
        Some(Self {
            servers: self.servers.clone(),
            tools,
        })
    }
}
