use schemars::generate::SchemaSettings;

use super::{Exit, output};
use crate::error::Result;
use crate::host::Profile;
use crate::project::{CaseFile, Config, Patch};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// hostsim.toml
    #[value(aliases = ["config", "hostsim"])]
    Project,
    /// hosts/*.toml
    #[value(alias = "hosts")]
    Host,
    /// cases/*.toml
    #[value(alias = "cases")]
    Case,
    /// patches/*.toml
    #[value(alias = "patches")]
    Patch,
}

#[derive(clap::Args)]
pub struct Args {
    /// The kind of file [default: all four, in one object]
    kind: Option<Kind>,
}

fn schema(kind: Kind) -> serde_json::Value {
    // The newest draft that TOML editors all understand.
    let generator = SchemaSettings::draft07().into_generator();
    match kind {
        Kind::Project => generator.into_root_schema_for::<Config>(),
        Kind::Host => generator.into_root_schema_for::<Profile>(),
        Kind::Case => generator.into_root_schema_for::<CaseFile>(),
        Kind::Patch => generator.into_root_schema_for::<Patch>(),
    }
    .into()
}

pub fn run(args: Args) -> Result<Exit> {
    let all = || {
        let kinds = [
            ("project", Kind::Project),
            ("host", Kind::Host),
            ("case", Kind::Case),
            ("patch", Kind::Patch),
        ];
        kinds
            .into_iter()
            .map(|(name, kind)| (name, schema(kind)))
            .collect()
    };
    output::print(&format!("{:#}\n", args.kind.map_or_else(all, schema))).map(|()| Exit::Done)
}
