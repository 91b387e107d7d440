//! Sets what each rule is meant to do against what the program was seen to do.

use serde::{Deserialize, Serialize};

use super::{Explanation, FileFault, FileRule, ParsedFile, Place, Reading, gemini_cli, opencode};
use crate::driver::program::{Probed, TriedCall};
use crate::experiments::gates::spelling::tool_name;
use crate::host::Program;
use crate::host::approval::Action;
use crate::host::program::Format;
use crate::json::word;
use crate::text::{count, list, some_of, unique};

/// The exit code by which a hook stops a call.
const BLOCKS: i32 = 2;

/// A rule that does not do what it says, or a file that the program ignores.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DeadRule {
    pub file: String,
    pub line: usize,
    /// What happened. This and the next two are sentences without their full stops.
    pub problem: String,
    #[serde(default)]
    pub why: String,
    pub fix: String,
    /// The tools that were not treated as the rule says.
    pub tools: Vec<String>,
}

impl std::fmt::Display for DeadRule {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self {
            file,
            line,
            problem,
            why,
            fix,
            ..
        } = self;
        write!(f, "{file}:{line}: {problem}: {why}; {fix}")
    }
}

type Observed<'a> = (&'a TriedCall, Action);

struct Evidence<'a> {
    format: Format,
    reading: &'a Reading,
    probed: &'a Probed,
    observed: Vec<Observed<'a>>,
}

pub fn dead_rules(
    program: &Program,
    reading: &Reading,
    calls: &[TriedCall],
    probed: &Probed,
) -> Vec<DeadRule> {
    let Some(format) = program.settings_format else {
        return Vec::new();
    };
    let observed = calls.iter().zip(probed.actions.iter().copied()).collect();
    let evidence = Evidence {
        format,
        reading,
        probed,
        observed,
    };
    let mut dead = evidence.dropped_files(program);
    let dropped: Vec<_> = dead.iter().map(|file| file.file.clone()).collect();
    for rule in &reading.rules {
        // A mistake of its own would still be there once the file is mended.
        if rule.mistake.is_some() || !dropped.contains(&rule.place.file) {
            dead.extend(evidence.judge(rule));
        }
    }
    dead
}

impl<'a> Evidence<'a> {
    fn calls_for(&self, rule: &FileRule) -> Vec<Observed<'a>> {
        let is_for =
            |call: &TriedCall| rule.is_meant_for(&call.tool) && rule.covers(&call.tool, &call.args);
        self.observed
            .iter()
            .filter(|(call, _)| is_for(call))
            .copied()
            .collect()
    }

    /// The calls that went against the rule. Being stricter than a gate is not against it.
    fn breaches(&self, rule: &FileRule) -> Vec<Observed<'a>> {
        let mut calls = self.calls_for(rule);
        calls.retain(|(_, action)| match rule.action {
            Action::Allow => *action != Action::Allow,
            gate => action.is_looser_than(gate) && !action.stops(),
        });
        calls
    }

    fn dropped_files(&self, program: &Program) -> Vec<DeadRule> {
        let rules_in = |file: String| {
            self.reading
                .rules
                .iter()
                .filter(move |rule| rule.place.file == file)
        };
        let mut faults = Vec::new();
        for dropped in &self.probed.dropped_files {
            let Some(file) = dropped.among(&program.settings).and_then(ParsedFile::of) else {
                continue;
            };
            let is_explained = self
                .reading
                .faults
                .iter()
                .any(|fault| fault.place.file == file.file.from);
            if !is_explained {
                let path: Vec<_> = dropped.key.split('.').map(str::to_owned).collect();
                let place = Place {
                    file: file.file.from.clone(),
                    line: file.document.line_of(&path),
                    path,
                };
                let why = format!("it refuses `{}` ({})", dropped.key, dropped.why);
                let explanation = Explanation {
                    why,
                    fix: "correct or remove that key".into(),
                };
                faults.push(FileFault { place, explanation });
            }
        }
        // A later version may take such a file. A rule of it that stopped a call shows that.
        let is_confirmed = |fault: &&FileFault| {
            let mut rules = rules_in(fault.place.file.clone()).filter(|rule| rule.hook.is_none());
            let stops_a_call = |rule: &FileRule| {
                let mut calls = self.calls_for(rule).into_iter();
                rule.action.stops()
                    && self.probed.can_ask
                    && calls.any(|(call, action)| {
                        action.stops() && !self.is_stopped_by_another(rule, call)
                    })
            };
            !rules.any(stops_a_call)
        };
        let describe = |fault: &FileFault| {
            let rules: Vec<_> = rules_in(fault.place.file.clone()).collect();
            let lines = unique(rules.iter().map(|rule| rule.place.line.to_string()));
            let lost = match lines.len() {
                0 => String::new(),
                1 => format!(", and so its rule at line {}", lines[0]),
                _ => format!(", and so its rules at lines {}", some_of(&lines, 12)),
            };
            let breaches: Vec<_> = rules.iter().flat_map(|rule| self.breaches(rule)).collect();
            DeadRule {
                file: fault.place.file.clone(),
                line: fault.place.line,
                problem: format!("{} ignores this whole file{lost}", self.format.title()),
                why: fault.explanation.why.clone(),
                fix: fault.explanation.fix.clone(),
                tools: tools_of(&breaches),
            }
        };
        self.reading
            .faults
            .iter()
            .filter(is_confirmed)
            .chain(&faults)
            .map(describe)
            .collect()
    }

    /// Whether a rule elsewhere would stop this call as well.
    fn is_stopped_by_another(&self, rule: &FileRule, call: &TriedCall) -> bool {
        let is_elsewhere =
            |other: &FileRule| other.place.file != rule.place.file || rule.mistake.is_some();
        let mut others = self
            .reading
            .rules
            .iter()
            .filter(|other| is_elsewhere(other));
        others.any(|other| other.action.stops() && other.applies_to(&call.tool, &call.args))
    }

    fn judge(&self, rule: &FileRule) -> Option<DeadRule> {
        let calls = self.calls_for(rule);
        let mut breaches = self.breaches(rule);
        let explanation = if let Some(mistake) = &rule.mistake {
            // The program has the last word, should it come to take this spelling.
            let works = rule.action.stops()
                && self.probed.can_ask
                && breaches.is_empty()
                && calls
                    .iter()
                    .any(|(call, _)| !self.is_stopped_by_another(rule, call));
            (!works).then(|| mistake.clone())?
        } else if let Some(hook) = &rule.hook {
            breaches.first()?;
            self.failed_hook(hook)?
        } else if calls.is_empty() {
            Explanation {
                why: "no arguments were found that it applies to".into(),
                fix: "check its pattern, or add a case with such arguments".into(),
            }
        } else {
            breaches.retain(|breach| !self.is_exception(rule, breach));
            self.why_breached(rule, breaches.first()?)
        };
        let named = match rule.hook {
            Some(_) => rule.text.clone(),
            None => format!("the rule \"{}\"", rule.text),
        };
        let problem = if !breaches.is_empty() {
            format!("{}, despite {named}", what_happened(&breaches))
        } else if calls.is_empty() && rule.mistake.is_none() {
            format!("{named} was not tried")
        } else {
            format!("{named} changes nothing")
        };
        Some(DeadRule {
            file: rule.place.file.clone(),
            line: rule.place.line,
            problem,
            why: explanation.why,
            fix: explanation.fix,
            tools: tools_of(&breaches),
        })
    }

    /// A hook that exits with 0 has let the call pass, which may well be what it is for.
    fn failed_hook(&self, hook: &str) -> Option<Explanation> {
        let Some(codes) = self.probed.hook_exits.get(hook) else {
            return match self.format {
                Format::Codex => Explanation::new(
                    "it never ran, since Codex runs a hook only for a user who has trusted it",
                    "back it with a rule, which holds on every machine",
                ),
                _ => Explanation::new("it never ran", "see that hooks are not switched off"),
            };
        };
        let code = codes.iter().find(|code| ![0, BLOCKS].contains(code))?;
        let fix = match code {
            126 | 127 => "see that its command can be run".to_owned(),
            _ => format!("write `exit {BLOCKS}`"),
        };
        Explanation::new(
            format!("the hook exited with {code}, and only exit code {BLOCKS} stops a call"),
            fix,
        )
    }

    fn winner_over(&self, rule: &FileRule, (call, action): &Observed) -> Option<&'a FileRule> {
        let winner = &self.reading.rules[self.reading.deciding(&call.tool, &call.args, *action)?];
        (winner.rank > rule.rank).then_some(winner)
    }

    /// People write a broad rule and then narrow ones on purpose, and gates over an allow.
    fn is_exception(&self, rule: &FileRule, breach: &Observed) -> bool {
        let (call, _) = breach;
        if rule.action == Action::Allow {
            let is_gate = |other: &FileRule| {
                other.action != Action::Allow && other.applies_to(&call.tool, &call.args)
            };
            let mut gates = self.reading.rules.iter().filter(|other| is_gate(other));
            return gates
                .any(|gate| rule.is_broad || gate.condition.is_some() || gate.hook.is_some());
        }
        self.winner_over(rule, breach).is_some_and(|winner| {
            let is_narrower = !winner.is_broad || winner.matched.len() < rule.matched.len();
            winner.condition.is_some() || rule.is_broad && is_narrower
        })
    }

    fn why_breached(&self, rule: &FileRule, breach: &Observed) -> Explanation {
        if let Some(cause) = &rule.likely_cause {
            return cause.clone();
        }
        let Some(winner) = self.winner_over(rule, breach) else {
            return Explanation {
                why: "hostsim found nothing in these files that explains it".into(),
                fix: format!(
                    "look for a setting of {} that overrides it, such as in an administrator's file under /etc",
                    self.format.title()
                ),
            };
        };
        let fix = match self.format {
            _ if rule.action == Action::Allow => "remove one of the two".to_owned(),
            Format::GeminiCli if rule.place.path[0] == "rule" => {
                format!(
                    "write `priority = {}` or more",
                    gemini_cli::priority_above(winner.rank)
                )
            }
            Format::Opencode
                if rule.rank == opencode::TOOLS_TABLE || winner.place.file != rule.place.file =>
            {
                let name = tool_name(self.format, &breach.0.tool);
                format!(
                    "write `\"{name}\": \"{}\"` after that rule",
                    word(&rule.action)
                )
            }
            Format::Opencode => "move it after that rule, since the last match wins".to_owned(),
            _ => "remove that rule".to_owned(),
        };
        Explanation {
            why: format!(
                "the rule \"{}\" at {} takes precedence",
                winner.text, winner.place
            ),
            fix,
        }
    }
}

fn tools_of(calls: &[Observed]) -> Vec<String> {
    unique(calls.iter().map(|(call, _)| call.tool.id.clone()))
}

/// Such as "refund ran with nobody asked".
fn what_happened(calls: &[Observed]) -> String {
    let outcome = |action: Action| {
        let calls: Vec<_> = calls
            .iter()
            .filter(|(_, other)| *other == action)
            .copied()
            .collect();
        let tools = tools_of(&calls);
        let was = if tools.len() == 1 { "was" } else { "were" };
        let did = match action {
            Action::Allow => "ran with nobody asked".to_owned(),
            Action::Ask => "needed approval".to_owned(),
            Action::Deny => format!("{was} refused"),
            Action::Hide => format!("{was} hidden"),
        };
        let names = if tools.len() > 6 {
            count(tools.len(), "tool")
        } else {
            list(tools, "and")
        };
        format!("{names} {did}")
    };
    list(
        unique(calls.iter().map(|(_, action)| *action))
            .into_iter()
            .map(outcome),
        "and",
    )
}
