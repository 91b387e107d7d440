//! Seeded worlds through the binary, to show that the wiring loses none of the search's accuracy.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Ask, Model, Project, Say};

const HIDDEN: [&str; 4] = [
    "list_orders",
    "get_order",
    "track_shipment",
    "customer_orders",
];

/// Four hidden tools and twelve paragraphs, with a cause of one of seven kinds planted among them.
/// Gives the settings blamed, those planted, and the trials spent.
fn world(seed: u64) -> (BTreeSet<String>, BTreeSet<String>, u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let paragraphs: Vec<_> = (0..12).map(|n| format!("Rule {n}.")).collect();
    let settings = HIDDEN
        .iter()
        .map(|tool| format!("tools:{tool}"))
        .chain(paragraphs.iter().map(|text| format!("prompt:{text}")));
    let planted = rng.choose_multiple(settings, 3);
    let (kind, healthy, faulty) = (seed % 7, 0.9 + 0.1 * rng.f64(), 0.35 * rng.f64());
    let mind = |own: bool| {
        let planted = planted.clone();
        Model::new(move |ask: &Ask| {
            let has = |index: usize| match planted[index].split_once(':').unwrap() {
                ("tools", tool) => ask.tool(tool).is_none(),
                (_, paragraph) => ask.system.contains(paragraph),
            };
            let broken = [
                has(0),
                has(0) && has(1),
                has(0) || has(1),
                has(0) || has(1) && !has(2),
                own,
                !ask.raw.contains("Patched"),
                false,
            ];
            if ask.chance(if broken[kind as usize] {
                faulty
            } else {
                healthy
            }) {
                Say::text("Right.")
            } else {
                Say::text("Wrong.")
            }
        })
    };
    let project = Project::empty();
    project
        .write("hostsim.toml", "[servers.orders]\nbuiltin = 'orders'")
        .write(
            "cases/c.toml",
            "[[case]]\nid = 'c'\nask = 'Go.'\nanswer.contains = 'right'",
        );
    let host = format!(
        "tools.exclude = {}\nprompt.system = {}",
        json!(HIDDEN),
        json!(paragraphs.join("\n\n"))
    );
    let project = project
        .model("own", &mind(true))
        .model("other", &mind(false))
        .host("h", &host)
        .patch("p", "tools.get_policy.description = 'Patched'");
    let results = project.json(&format!("blame --seed {seed}"));
    let verdict = Project::verdict_of(&results["cells"][0]);
    let causes = match verdict.split_once(' ') {
        Some(("host", causes)) => causes
            .split(" + ")
            .map(|cause| {
                cause
                    .split(" & ")
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect::<Vec<_>>()
                    .join(" & ")
            })
            .collect(),
        Some(("tool-definition", _)) => ["definition".to_owned()].into(),
        _ => BTreeSet::new(),
    };
    let both = planted[..2].iter().cloned().collect::<BTreeSet<_>>();
    let truth = match kind {
        0 | 3 => [planted[0].clone()].into(),
        1 => [both.into_iter().collect::<Vec<_>>().join(" & ")].into(),
        2 => both,
        4 => ["model:own".to_owned()].into(),
        5 => ["definition".to_owned()].into(),
        _ => BTreeSet::new(),
    };
    (causes, truth, results["usage"]["trials"].as_u64().unwrap())
}

#[test]
fn benchmark_through_the_binary() {
    let worlds: Vec<_> = (0..100).map(world).collect();
    let exact = worlds
        .iter()
        .filter(|(named, truth, _)| named == truth)
        .count();
    let innocent = |(named, truth, _): &&(BTreeSet<String>, BTreeSet<String>, u64)| {
        named
            .iter()
            .flat_map(|cause| cause.split(" & "))
            .any(|item| !truth.iter().any(|cause| cause.contains(item)))
    };
    let (wrong, trials) = (
        worlds.iter().filter(innocent).count(),
        worlds.iter().map(|world| world.2).sum::<u64>() / 100,
    );
    println!(
        "through the binary, 100 worlds of 16 settings: {exact} exact, {wrong} wrong, {trials} trials a world"
    );
    assert!(exact >= 98 && wrong == 0 && trials <= 80);
}
