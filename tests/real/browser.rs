//! The report page in headless Chromium.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::support::Project;

/// The page's DOM once it has loaded. `flags` may ask for a screenshot.
fn open(project: &Project, flags: &[&str]) -> String {
    let as_root = std::fs::metadata(project.path("")).unwrap().uid() == 0;
    let launch = |browser: &str| {
        Command::new(browser)
            .args([
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
            ])
            .args([
                "--disable-component-update",
                "--disable-sync",
                "--user-data-dir=profile",
                "--dump-dom",
            ])
            .args(as_root.then_some("--no-sandbox"))
            .args(flags)
            .arg(format!("file://{}", project.path("report.html").display()))
            .current_dir(project.path(""))
            .output()
    };
    String::from_utf8(
        launch("chromium")
            .or_else(|_| launch("google-chrome"))
            .unwrap()
            .stdout,
    )
    .unwrap()
}

#[test]
#[ignore = "second suite"]
fn the_page_shows_in_light_and_dark_and_runs_nobodys_script() {
    let project = Project::desk();
    project.replace(
        "hosts/helpdesk.toml",
        "The carrier's",
        "<script>document.title = 'r' + 'an'</script><img src=x> The carrier's",
    );
    project.run("blame").exits(0);
    project.run("report --output report.html").exits(0);
    let dom = open(&project, &["--screenshot=light.png"]);
    assert!(
        dom.contains("What to fix first")
            && dom.contains("&lt;script&gt;")
            && dom.contains("<figure")
    );
    assert!(!dom.contains("<script") && !dom.contains("<img") && !dom.contains("<title>ran"));
    open(
        &project,
        &[
            "--screenshot=dark.png",
            "--blink-settings=preferredColorScheme=0",
        ],
    );
    assert_ne!(
        std::fs::read(project.path("light.png")).unwrap(),
        std::fs::read(project.path("dark.png")).unwrap()
    );
}

#[test]
#[ignore = "second suite"]
fn the_page_of_5000_trials_stays_small() {
    let project = Project::desk();
    assert!(
        project.json("blame --trials 150")["usage"]["trials"]
            .as_u64()
            .unwrap()
            > 5_000
    );
    project.run("report --output report.html").exits(0);
    assert!(open(&project, &[]).contains("150/150") && project.read("report.html").len() < 100_000);
}
