//! The results of `inspect`.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::show::definition;
use super::{Page, Text, Tone};
use crate::experiments::inspect::{Finding, HostReport, Inspection, Severity};
use crate::host::presets::PREFIX;
use crate::json::{diff, word};
use crate::mcp::Tool;
use crate::report::story::as_offered;
use crate::report::wording::sentence;
use crate::text::{count, grouped, list, one_line, some_of};

const TOOLS_NAMED: usize = 3;
const MOST_ROWS: usize = 30;

fn name(host: &HostReport) -> &str {
    host.host.trim_start_matches(PREFIX)
}

fn mark(severity: Severity) -> Text {
    match severity {
        Severity::Error => Text("✗".into(), Tone::Bad),
        Severity::Warning => Text("!".into(), Tone::Notable),
        Severity::Note => Text("~".into(), Tone::Plain),
    }
}

/// Findings that differ only in their tool, with the hosts that cause them.
#[derive(Default)]
struct Group<'a> {
    tools: IndexMap<&'a str, &'a str>,
    hosts: BTreeSet<&'a str>,
}

fn groups(inspection: &Inspection, all: bool) -> Vec<((Severity, &str), Group<'_>)> {
    let mut causes = IndexMap::<_, (&Finding, Vec<&str>)>::new();
    for (finding, host) in inspection.all_findings(all) {
        causes
            .entry((&finding.tool, &finding.message))
            .or_insert((finding, Vec::new()))
            .1
            .extend(host.map(name));
    }
    let mut groups = IndexMap::<_, Group>::new();
    for (finding, hosts) in causes.into_values() {
        // Small changes are told once for all hosts, without the details in which they differ.
        let brief = finding.severity == Severity::Note && !hosts.is_empty();
        let key = (
            finding.severity,
            finding.gist.as_str(),
            if brief { Vec::new() } else { hosts.clone() },
        );
        let group = groups.entry(key).or_default();
        group.tools.insert(
            finding.tool.as_deref().unwrap_or_default(),
            if brief { "" } else { &finding.detail },
        );
        group.hosts.extend(hosts);
    }
    let mut groups: Vec<_> = groups
        .into_iter()
        .map(|((severity, gist, _), group)| ((severity, gist), group))
        .collect();
    groups.sort_by_key(|((severity, _), _)| *severity);
    groups
}

/// `all` adds what the hosts do to every server, and the tables.
pub fn overview(inspection: &Inspection, all: bool) -> Page {
    let mut page = Page::default();
    let servers = list(
        inspection.servers.iter().map(|server| {
            let article = if server.name == "server" { "the " } else { "" };
            format!("{article}{} (MCP {})", server.name, server.protocol)
        }),
        "and",
    );
    let tools = count(inspection.catalog.tools.len(), "tool");
    let hosts = count(inspection.hosts.len(), "host");
    page.say(
        Tone::Strong,
        &format!("{tools} of {servers}, through {hosts}"),
    )
    .gap();
    let found = groups(inspection, all);
    for of_one_rank in found.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
        let rank = word(&of_one_rank[0].0.0);
        page.gap()
            .say(Tone::Strong, &count(of_one_rank.len(), &rank));
        for ((severity, gist), group) in of_one_rank {
            tell(&mut page, *severity, gist, group, inspection.hosts.len());
        }
    }
    if found.is_empty() {
        page.say(
            Tone::Good,
            "Nothing was found wrong with these definitions.",
        );
    }
    probed(&mut page, inspection);
    if all {
        matrix(&mut page, inspection);
        sizes(&mut page, inspection);
    } else {
        page.gap().say(
            Tone::Faint,
            "--all adds what these hosts do to every server, and the tokens that each takes.",
        );
    }
    page.say(
        Tone::Faint,
        "--tool NAME shows what each host makes of one tool.",
    );
    if inspection
        .hosts
        .iter()
        .any(|host| host.host.starts_with(PREFIX))
    {
        page.say(
            Tone::Faint,
            "A preset imitates a host as it was on one date: see `hostsim hosts`.",
        );
    }
    page
}

fn probed(page: &mut Page, inspection: &Inspection) {
    let Some(probe) = &inspection.probe else {
        return;
    };
    let calls = count(probe.calls, "call");
    let mut text = format!("Probed {} with {calls}.", count(probe.tools.len(), "tool"));
    if !probe.left_out.is_empty() {
        text += &format!(" Left out {} that may write.", probe.left_out.len());
    }
    page.gap().say(Tone::Plain, &text);
    if !probe.refused.is_empty() {
        let tools = one_line(&some_of(&probe.refused, TOOLS_NAMED));
        let text = format!(
            "No call to {tools} worked, so little was checked. A case with real `args` would help."
        );
        page.say(Tone::Notable, &text);
    }
}

fn tell(page: &mut Page, severity: Severity, gist: &str, group: &Group, all_hosts: usize) {
    let Text(sign, tone) = mark(severity);
    let Group { tools, hosts } = group;
    // A detail that is not a tool's own goes with the finding.
    let shared = tools.values().next().filter(|first| {
        let same = tools.len() > TOOLS_NAMED && tools.values().all(|detail| detail == *first);
        !first.is_empty() && (same || tools.contains_key(""))
    });
    let gist = shared.map_or(gist.to_owned(), |detail| format!("{gist}: {detail}"));
    // A single host is named in the sentence, and needs no line of its own.
    let action = gist.strip_prefix("the host ");
    let named = match (action, hosts.first()) {
        (Some(action), Some(host)) if hosts.len() == 1 => Some(format!("{host} {action}.")),
        _ => None,
    };
    page.hang(
        &format!("{sign} "),
        tone,
        named.as_ref().unwrap_or(&sentence(&gist)),
    );
    let detailed = |(tool, detail): (&&str, &&str)| {
        let is_bare = detail.is_empty() || shared.is_some();
        one_line(&if is_bare {
            (*tool).to_owned()
        } else {
            format!("{tool} ({detail})")
        })
    };
    let tools: Vec<_> = tools
        .iter()
        .map(detailed)
        .filter(|text| !text.is_empty())
        .collect();
    if !tools.is_empty() {
        page.hang("    tools  ", Tone::Plain, &some_of(&tools, TOOLS_NAMED));
    }
    if !hosts.is_empty() && named.is_none() {
        let every = hosts.len() == all_hosts && all_hosts > 1;
        let hosts = if every {
            "every host".into()
        } else {
            list(hosts, "and")
        };
        page.hang("    hosts  ", Tone::Faint, &hosts);
    }
}

fn sizes(page: &mut Page, inspection: &Inspection) {
    let row = |(index, host): (usize, &HostReport)| {
        vec![
            (index + 1).into(),
            name(host).into(),
            host.tools.len().into(),
            grouped(host.tokens).into(),
        ]
    };
    page.table(
        2,
        ["#", "host", "tools", "tokens a request, about"],
        inspection.hosts.iter().enumerate().map(row).collect(),
    );
}

fn matrix(page: &mut Page, inspection: &Inspection) {
    let mut worst = IndexMap::<&str, Vec<Option<Severity>>>::new();
    for (index, host) in inspection.hosts.iter().enumerate() {
        for (tool, severity) in host
            .findings
            .iter()
            .filter_map(|finding| Some((finding.tool.as_deref()?, finding.severity)))
        {
            let cell = &mut worst
                .entry(tool)
                .or_insert_with(|| vec![None; inspection.hosts.len()])[index];
            *cell = Some(cell.map_or(severity, |other| other.min(severity)));
        }
    }
    if worst.is_empty() {
        return;
    }
    worst.sort_by_key(|_, row| row.iter().flatten().min().copied());
    let row = |(tool, cells): (&&str, &Vec<Option<Severity>>)| {
        std::iter::once(tool.into())
            .chain(
                cells
                    .iter()
                    .map(|cell| cell.map_or(Text("·".into(), Tone::Faint), mark)),
            )
            .collect()
    };
    let header = std::iter::once("tool, on host #".to_owned())
        .chain((1..=inspection.hosts.len()).map(|number| number.to_string()));
    page.table(1, header, worst.iter().take(MOST_ROWS).map(row).collect());
    let more = worst.len().saturating_sub(MOST_ROWS);
    let more = if more == 0 {
        String::new()
    } else {
        format!(" {} more are in --format json.", grouped(more as u64))
    };
    page.say(
        Tone::Faint,
        &format!("✗ cannot be used, ! loses something, ~ is changed a little, · is intact.{more}"),
    );
}

/// For an inspection that keeps only `tool`.
pub fn one_tool(inspection: &Inspection, tool: &Tool) -> Page {
    let mut page = Page::default();
    let own = |findings: &[Finding]| -> Vec<(Severity, String)> {
        findings
            .iter()
            .map(|finding| (finding.severity, finding.message.clone()))
            .collect()
    };
    let tell = |page: &mut Page, findings: &[(Severity, String)]| {
        for (severity, message) in findings {
            let Text(sign, tone) = mark(*severity);
            page.hang(&format!("{sign} "), tone, message);
        }
    };
    let id = one_line(&tool.id);
    page.say(
        Tone::Strong,
        &format!("{id}, as published (-) and as each host shows it (+)"),
    );
    definition(&mut page, tool.description(), tool.schema());
    tell(&mut page, &own(&inspection.findings));
    let published = as_offered(&tool.name, tool.description(), tool.schema());
    let mut outcomes = IndexMap::<_, IndexSet<&str>>::new();
    for host in &inspection.hosts {
        let received = host.tools.iter().find(|received| received.name == tool.id);
        let lines = received.map(|received| {
            diff(
                &published,
                &as_offered(
                    &received.shown_as,
                    &received.description,
                    &received.parameters,
                ),
            )
        });
        outcomes
            .entry((lines, own(&host.findings)))
            .or_default()
            .insert(name(host));
    }
    for ((lines, findings), hosts) in outcomes {
        page.gap().say(Tone::Strong, &list(hosts, "and"));
        tell(&mut page, &findings);
        match lines {
            Some(lines) if lines.is_empty() => page.hang("  ", Tone::Faint, "unchanged"),
            lines => page.diff(&lines.unwrap_or_default()),
        };
    }
    probed(&mut page, inspection);
    page
}
