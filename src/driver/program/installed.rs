use std::path::{Path, PathBuf};
use std::time::Duration;

use super::launch::Home;
use crate::checked::template::is_template;
use crate::error::Outage;
use crate::host::Program;
use crate::json::fingerprint;
use crate::project::secrets::Secrets;
use crate::server::Child;
use crate::text::{brief, shell_line};

const VERSION_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_SCRIPT: u64 = 16 << 20;

/// What is known of the copy of a program on this machine.
#[derive(Debug, Clone, Default)]
pub struct Installed {
    pub version: Option<String>,
    /// Stands for its version, and for the project's files that its command names.
    pub stamp: String,
}

impl Installed {
    /// False if the first word of its command is surely no program here.
    pub fn may_exist(program: &Program, project: &Path) -> bool {
        let name = program.command.first().map_or("", |word| word.as_str());
        is_template(name)
            || which::which_in(name, std::env::var_os("PATH"), folder(program, project)).is_ok()
    }

    pub async fn ask(program: &Program, project: &Path, secrets: &Secrets) -> Result<Self, Outage> {
        let version = match &program.version {
            Some(words) => Some(version(words, program, project, secrets).await?),
            None => None,
        };
        let dir = folder(program, project);
        let files = program.command.iter().map(|word| dir.join(word.as_str()));
        let small = |file: &PathBuf| {
            file.metadata()
                .is_ok_and(|it| it.is_file() && it.len() <= LARGEST_SCRIPT)
        };
        let scripts = files.filter(small).map(|file| {
            std::fs::read(file)
                .map(|bytes| blake3::hash(&bytes).to_string())
                .ok()
        });
        Ok(Self {
            stamp: fingerprint(&(&version, scripts.collect::<Vec<_>>())),
            version,
        })
    }
}

fn folder(program: &Program, project: &Path) -> PathBuf {
    project.join(program.cwd.as_ref().map_or("", |cwd| cwd.as_str()))
}

async fn version(
    words: &[String],
    program: &Program,
    project: &Path,
    secrets: &Secrets,
) -> Result<String, Outage> {
    let home = Home::new().await?;
    let fixed = program
        .env
        .iter()
        .map(|(name, value)| (name, value.as_str()))
        .filter(|(_, value)| !is_template(value));
    let mut child = Child::spawn(home.launch(words, project).env(fixed))?;
    let status = tokio::time::timeout(VERSION_TIMEOUT, child.wait()).await;
    if !status.is_ok_and(|status| status.is_ok_and(|status| status.success())) {
        return Err(format!(
            "`{}` gave no version{}",
            shell_line(words),
            child.last_words(secrets).await
        )
        .into());
    }
    // Warnings may come with it.
    let output = child.output(secrets).await;
    let is_version = |word: &&str| {
        word.contains('.')
            && word
                .trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit())
    };
    Ok(brief(
        output
            .split_whitespace()
            .find(is_version)
            .unwrap_or(&output),
        60,
    ))
}
