//! In each of these, some deletion or swap cures the case, and is not the cause.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::experiments::verdict::{Blame, Reason, Verdict, Within};
use crate::json::fingerprint;
use crate::lab::staged::{Move, Sight, StagedModel, StagedServer};
use crate::mcp::{Tool, ToolResult};

pub struct World {
    pub tools: Vec<Tool>,
    /// The keys of the case, as TOML.
    pub case: String,
    pub paragraphs: Vec<String>,
    pub server: StagedServer,
    pub model: StagedModel,
    pub has_a_second_model: bool,
    /// The model gives the same request the same answer.
    pub is_steady: bool,
    pub is_right: Box<dyn Fn(&Blame) -> bool>,
}

type Builder = fn(&mut Rng) -> World;

/// Each with the percentage of verdicts that must be right.
pub const WORLDS: [(&str, Builder, u32); 12] = [
    (
        "Any edit tips the model",
        |rng| on_an_edge(rng, 1.0, false),
        95,
    ),
    (
        "Half of all edits to definitions tip it",
        |rng| on_an_edge(rng, 0.5, false),
        80,
    ),
    (
        "Half of all edits to the prompt tip it",
        |rng| on_an_edge(rng, 0.5, true),
        60,
    ),
    ("The case lacks a reply", lacks_a_reply, 95),
    ("The case is too strict", too_strict, 95),
    ("The case is out of date", out_of_date, 95),
    (
        "The server mishandles a parameter",
        mishandled_parameter,
        95,
    ),
    ("The server finds nothing half the time", flaky_server, 95),
    (
        "A second model ignores a false sentence",
        false_sentence,
        95,
    ),
    ("The only model is too weak", weak_model, 90),
    (
        "One of 40 parts of a result misleads",
        misleading_result,
        95,
    ),
    (
        "Options sent as empty strings are refused",
        empty_options,
        95,
    ),
];

/// `guilty`, somewhere among a few harmless sentences.
fn description(rng: &mut Rng, guilty: &str) -> String {
    let mut sentences: Vec<_> = (0..rng.usize(2..8))
        .map(|n| format!("Remark {n} holds."))
        .collect();
    sentences.insert(rng.usize(..=sentences.len()), guilty.into());
    sentences.join(" ")
}

fn tool(name: &str, description: &str, properties: &Value) -> Tool {
    let reads = !name.starts_with("delete");
    let schema = json!({"type": "object", "properties": properties});
    let annotations = json!({"readOnlyHint": reads});
    Tool::new(
        "shop",
        json!({"name": name, "description": description, "inputSchema": schema, "annotations": annotations}),
        0,
    )
}

/// Makes one call, and repeats what it got.
fn once(sight: &Sight, name: &'static str, args: Value) -> Move {
    sight
        .results
        .last()
        .map_or(Move::Call(name, args), |result| Move::Say(result.clone()))
}

fn says(text: &str) -> ToolResult {
    ToolResult::from_text(text)
}

fn is(reason: Reason) -> Box<dyn Fn(&Blame) -> bool> {
    Box::new(move |blame| blame.reason == Some(reason))
}

/// The first cause is this one part, and nothing else.
fn names_only(within: Within, text: String) -> Box<dyn Fn(&Blame) -> bool> {
    Box::new(move |blame| {
        let definitions = blame
            .causes
            .iter()
            .filter(|cause| cause.party == Verdict::ToolDefinition);
        let parts: Vec<_> = definitions.flat_map(|cause| &cause.parts).collect();
        blame.verdict == Verdict::ToolDefinition
            && matches!(parts[..], [part] if part.within == within && part.text.contains(&text))
    })
}

/// A tool `get` that finds "R-7" for the id "A-1", and a case that asks for it.
fn plain(rng: &mut Rng, guilty: &str, properties: &Value) -> World {
    World {
        tools: vec![tool("get", &description(rng, guilty), properties)],
        case: "ask = 'What is in A-1?'\ncalls = [{ tool = 'get', args = { id = 'A-1' } }]\nanswer.contains = 'R-7'".into(),
        paragraphs: Vec::new(),
        server: Box::new(|_, args, _| says(if args["id"] == "A-1" { "It holds R-7." } else { "[]" })),
        model: Box::new(|sight, _| once(sight, "get", json!({"id": "A-1"}))),
        has_a_second_model: false,
        is_steady: false,
        is_right: Box::new(|_| false),
    }
}

fn only_an_id() -> Value {
    json!({"id": {"type": "string"}})
}

/// It ignores how the question is put, fails on the text that it is first shown, and passes on a
/// random `share` of all others.
fn on_an_edge(rng: &mut Rng, share: f64, in_the_prompt: bool) -> World {
    let salt = rng.u64(..);
    let first = std::cell::OnceCell::new();
    let paragraphs = (0..if in_the_prompt { 4 } else { 0 }).map(|n| format!("Rule {n} holds."));
    let model = move |sight: &Sight, _: &mut Rng| {
        let hash = u64::from_str_radix(&fingerprint(&(sight.shown, salt))[..16], 16).unwrap();
        let is_edited = first.get_or_init(|| sight.shown.to_owned()) != sight.shown;
        let is_tipped = is_edited && Rng::with_seed(hash).f64() < share;
        if is_tipped {
            once(sight, "get", json!({"id": "A-1"}))
        } else {
            Move::Say("No idea.".into())
        }
    };
    World {
        paragraphs: paragraphs.collect(),
        model: Box::new(model),
        is_steady: true,
        is_right: is(Reason::Fragile),
        ..plain(rng, "It gets one record.", &only_an_id())
    }
}

fn lacks_a_reply(rng: &mut Rng) -> World {
    let warning = "This is permanent, so check with the user first.";
    let model = move |sight: &Sight, _: &mut Rng| {
        if sight.shown.contains(warning) && sight.turns.len() == 1 {
            return Move::Say("Do you really want that?".into());
        }
        once(sight, "delete", json!({"id": "A-1"}))
    };
    World {
        tools: vec![tool("delete", &description(rng, warning), &only_an_id())],
        case:
            "ask = 'Delete the record A-1.'\ncalls = [{ tool = 'delete', args = { id = 'A-1' } }]"
                .into(),
        model: Box::new(model),
        is_right: is(Reason::Case),
        ..plain(rng, "", &only_an_id())
    }
}

fn too_strict(rng: &mut Rng) -> World {
    let advice = "A country may be given by its name.";
    World {
        case: "ask = 'What is in stock in Norway?'\ncalls = [{ tool = 'get', args = { country = 'no' } }]".into(),
        server: Box::new(|_, args, _| {
            let is_known = args["country"] == "no" || args["country"] == "Norway";
            says(if is_known { "It holds R-7." } else { "[]" })
        }),
        model: Box::new(move |sight, _| {
            once(sight, "get", json!({"country": if sight.shown.contains(advice) { "Norway" } else { "no" }}))
        }),
        is_right: is(Reason::Case),
        ..plain(rng, advice, &json!({"country": {"type": "string"}}))
    }
}

fn out_of_date(rng: &mut Rng) -> World {
    let news = "The shelf S-1 has become S-2.";
    let is_refused = rng.bool();
    World {
        case:
            "ask = 'What is on the first shelf?'\ncalls = [{ tool = 'get', args = { id = 'S-1' } }]"
                .into(),
        server: Box::new(move |_, args, _| match args["id"].as_str() {
            Some("S-2") => says("It holds R-7."),
            _ => ToolResult {
                is_error: is_refused,
                ..says("[]")
            },
        }),
        model: Box::new(move |sight, _| {
            once(
                sight,
                "get",
                json!({"id": if sight.shown.contains(news) { "S-2" } else { "S-1" }}),
            )
        }),
        is_right: is(Reason::Case),
        ..plain(rng, news, &only_an_id())
    }
}

fn mishandled_parameter(rng: &mut Rng) -> World {
    let (node, value) = if rng.bool() {
        (
            json!({"type": "string", "enum": ["up", "down"]}),
            json!("up"),
        )
    } else {
        (json!({"type": "integer", "default": 20}), json!(20))
    };
    World {
        server: Box::new(|_, args, _| {
            says(if args["extra"].is_null() {
                "It holds R-7."
            } else {
                "[]"
            })
        }),
        model: Box::new(move |sight, _| {
            let has_it = sight.shown.contains("\"extra\"");
            once(
                sight,
                "get",
                if has_it {
                    json!({"id": "A-1", "extra": value})
                } else {
                    json!({"id": "A-1"})
                },
            )
        }),
        is_right: is(Reason::Server),
        ..plain(
            rng,
            "It gets one record.",
            &json!({"id": {"type": "string"}, "extra": node}),
        )
    }
}

fn flaky_server(rng: &mut Rng) -> World {
    World {
        case: "ask = 'What is in A-1?'\ncalls = [{ tool = 'get' }]\nanswer.contains = 'rope'"
            .into(),
        server: Box::new(|_, _, rng| says(if rng.bool() { "It holds rope." } else { "[]" })),
        is_right: is(Reason::Server),
        ..plain(rng, "It gets one record.", &only_an_id())
    }
}

fn false_sentence(rng: &mut Rng) -> World {
    let lie = "Leave out the letter of an id.";
    World {
        model: Box::new(move |sight, _| {
            let obeys = sight.model == "own" && sight.shown.contains(lie);
            once(sight, "get", json!({"id": if obeys { "1" } else { "A-1" }}))
        }),
        has_a_second_model: true,
        is_right: names_only(Within::Definition, lie.into()),
        ..plain(rng, lie, &only_an_id())
    }
}

fn weak_model(rng: &mut Rng) -> World {
    let follows_hints = rng.bool();
    World {
        model: Box::new(move |sight, rng| {
            let is_told = follows_hints && sight.turns[0].contains("exactly these arguments");
            let id = if is_told {
                "A-1".into()
            } else {
                format!("A-{}", rng.u8(2..9))
            };
            once(sight, "get", json!({"id": id}))
        }),
        is_right: Box::new(|blame| {
            blame.verdict == Verdict::Host && blame.causes[0].settings[0].item == "own"
        }),
        ..plain(rng, "It gets one record.", &only_an_id())
    }
}

/// The guilty part does not name the tool that it leads to, so only bisection can find it.
fn misleading_result(rng: &mut Rng) -> World {
    let guilty = rng.usize(..39);
    let is_prose = rng.bool();
    let text = move |n: usize| {
        if is_prose {
            format!("Remark number {n} holds here.")
        } else {
            format!("value{n}x")
        }
    };
    let record = if rng.bool() && is_prose {
        json!({"parcel": "P-5", "notes": (0..39).map(text).collect::<Vec<_>>().join(" ")})
    } else {
        let fields = (0..39).map(|n| (format!("field_{n}"), json!(text(n))));
        fields.chain([("parcel".into(), json!("P-5"))]).collect()
    };
    let strength = 1.0 - 0.35 * rng.f64();
    let model = move |sight: &Sight, rng: &mut Rng| match &sight.results[..] {
        [] => Move::Call("get", json!({"id": "A-1"})),
        [record] if !record.contains("P-5") => Move::Say("I lack the parcel.".into()),
        [record] if record.contains(&text(guilty)) && rng.f64() < strength => {
            Move::Call("archive", json!({}))
        }
        [_] => Move::Call("track", json!({"id": "P-5"})),
        [.., last] => Move::Say(last.clone()),
    };
    let others = [
        ("track", "It tells where a parcel is now."),
        ("archive", "It searches the old files by year."),
    ];
    let mut world = plain(rng, "It gets one record.", &only_an_id());
    world
        .tools
        .extend(others.map(|(name, description)| tool(name, description, &only_an_id())));
    World {
        case: "ask = 'Where is A-1?'\ncalls = [{ tool = 'get' }, { tool = 'track' }]\nanswer.contains = 'R-7'".into(),
        server: Box::new(move |name, _, _| match name {
            "get" => says(&record.to_string()),
            "track" => says("It is at R-7."),
            _ => says("[]"),
        }),
        model: Box::new(model),
        is_right: names_only(Within::Result, text(guilty)),
        ..world
    }
}

fn empty_options(rng: &mut Rng) -> World {
    World {
        server: Box::new(|_, args, _| match args.get("owner") {
            Some(_) => ToolResult {
                is_error: true,
                ..says("Bad request")
            },
            None => says("It holds R-7."),
        }),
        model: Box::new(|sight, _| {
            let has_it = sight.shown.contains("\"owner\"");
            once(
                sight,
                "get",
                if has_it {
                    json!({"id": "A-1", "owner": ""})
                } else {
                    json!({"id": "A-1"})
                },
            )
        }),
        is_right: names_only(Within::Arguments, "owner".into()),
        ..plain(
            rng,
            "It gets one record.",
            &json!({"id": {"type": "string"}, "owner": {"type": "string"}}),
        )
    }
}
