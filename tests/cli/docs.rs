//! The manual's commands run, its TOML parses, and its map is true.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Project, Ran};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    path.read_dir().map_or(vec![path], |entries| {
        entries
            .flat_map(|entry| files(entry.unwrap().path()))
            .collect()
    })
}

fn pages() -> Vec<(PathBuf, String)> {
    let pages = files(root().join("docs"))
        .into_iter()
        .chain([root().join("README.md")]);
    pages
        .filter(|page| page.extension().unwrap() == "md")
        .map(|page| (page.clone(), std::fs::read_to_string(page).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn each_transcript_is_what_the_demo_prints() {
    for (_, page) in pages() {
        let project = Project::demo();
        for step in blocks(&page, "console")
            .iter()
            .flat_map(|block| block.split("$ ").skip(1))
        {
            let (command, shown) = step.split_once('\n').unwrap();
            let ran = project.run(command.strip_prefix("hostsim ").unwrap());
            assert_ne!(ran.code, 2, "{command}\n{}", ran.stderr);
            let lines = shown.lines().filter(|line| *line != "…");
            lines.fold(ran, |ran, line| {
                ran.says(&line.split_whitespace().collect::<Vec<_>>().join(" "))
            });
        }
    }
}

#[test]
fn each_other_command_has_flags_that_exist() {
    for (_, page) in pages() {
        for line in blocks(&page, "sh")
            .iter()
            .flat_map(|block| block.lines())
            .filter_map(|line| line.strip_prefix("hostsim "))
        {
            let args = line
                .split(" #")
                .next()
                .unwrap()
                .split(" -- ")
                .next()
                .unwrap();
            Project::empty()
                .run(&format!("{} --help", args.replace('\'', "")))
                .exits(0);
        }
    }
}

#[test]
fn each_toml_block_is_a_valid_file_of_its_kind() {
    for (_, page) in pages() {
        for block in blocks(&page, "toml") {
            toml::from_str::<Value>(block).unwrap();
            let Some(file) = block
                .lines()
                .next()
                .unwrap()
                .strip_prefix("# ")
                .filter(|name| {
                    std::path::Path::new(name)
                        .extension()
                        .is_some_and(|ext| ext.eq_ignore_ascii_case("toml"))
                })
            else {
                continue;
            };
            let project = Project::empty();
            project.write("hostsim.toml", "[servers.demo]\nbuiltin = 'orders'");
            if file == "hostsim.toml" {
                project.append(file, block)
            } else {
                project.write(file, block)
            };
            Ran::exits(project.run("hosts"), 0);
        }
    }
}

#[test]
fn every_key_of_every_file_is_in_the_manual() {
    fn keys(schema: &Value, found: &mut BTreeSet<String>) {
        found.extend(
            schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|properties| properties.keys().cloned()),
        );
        schema
            .as_object()
            .into_iter()
            .flat_map(|map| map.values())
            .for_each(|inner| keys(inner, found));
    }
    let (mut all, manual) = (
        BTreeSet::new(),
        pages()
            .into_iter()
            .map(|(_, page)| page)
            .collect::<String>(),
    );
    keys(&Project::empty().run("schema").json(), &mut all);
    all.retain(|key| {
        ![format!("`{key}`"), format!("[{key}]"), format!("[{key}.")]
            .iter()
            .any(|form| manual.contains(form))
    });
    assert_eq!(all, BTreeSet::new());
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, page) in pages() {
        for found in link.captures_iter(&page) {
            let file = if found[1].is_empty() {
                path.clone()
            } else {
                path.with_file_name(&found[1])
            };
            assert!(file.exists(), "{} in {}", &found[0], path.display());
            if let Some(wanted) = found.get(2) {
                let text = std::fs::read_to_string(file).unwrap();
                let mut anchors = text
                    .lines()
                    .filter(|line| line.starts_with('#'))
                    .map(anchor);
                assert!(
                    anchors.any(|a| a == wanted.as_str()),
                    "{} in {path:?}",
                    &found[0]
                );
            }
        }
    }
}

#[test]
fn imports_run_one_way_as_the_map_says() {
    let map = std::fs::read_to_string(root().join("docs/code.md")).unwrap();
    let rows: Vec<_> = map
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('|').next())
        .collect();
    // The longest path in the map that this one starts with, and its row.
    let row = |path: &str| {
        let names = rows.iter().enumerate().flat_map(|(at, row)| {
            row.split(['`', ',', ' '])
                .filter(|name| !name.is_empty())
                .map(move |name| (name, at))
        });
        let within = names.filter(|(name, _)| Path::new(path).starts_with(name));
        within
            .max_by_key(|(name, _)| name.len())
            .unwrap_or_else(|| panic!("{path} has no row"))
            .1
    };
    let import = regex::Regex::new(r"crate::([a-z]+(?:::[a-z_]+)*)").unwrap();
    for file in files(root().join("src"))
        .iter()
        .filter(|file| file.extension().unwrap() == "rs")
    {
        let module = file
            .strip_prefix(root().join("src"))
            .unwrap()
            .with_extension("");
        // A test may check a module against one that builds on it.
        if module.ends_with("tests") {
            continue;
        }
        for found in import.captures_iter(&std::fs::read_to_string(file).unwrap()) {
            assert!(
                row(&found[1].replace("::", "/")) <= row(module.to_str().unwrap()),
                "{} imports {}",
                file.display(),
                &found[1]
            );
        }
    }
}
