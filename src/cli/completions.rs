use clap::CommandFactory;

use super::{Cli, Exit, output};
use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "hostsim", &mut script);
    output::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
}
