//! The `approval` dimension: which calls need a yes, who gives it, and what a no does.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Companions;
use crate::checked::Glob;
use crate::checked::template::{Condition, Template, scope};
use crate::mcp::Tool;

scope!(RuleScope: "tool", "args", "annotations");

#[rustfmt::skip]
pub(super) const COMPANIONS: Companions = &[
    (&["denial", "on_denial", "remember", "unattended", "unattended_denial"], &["default", "rules"]),
    (&["user", "approve_when"], &["default", "rules", "elicitation"]),
];

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approval {
    /// What happens to a call that no rule matches.
    pub default: Action,
    /// The first rule that matches decides.
    pub rules: Vec<Rule>,
    /// Who answers when the host asks.
    pub user: User,
    /// An approving user says yes only where this holds, such as `args.amount <= 100`.
    pub approve_when: Option<Condition<RuleScope>>,
    /// One yes covers that tool for the rest of the conversation.
    pub remember: bool,
    /// One no covers that tool for the rest of the conversation, and the user is not asked again.
    pub remember_refusal: bool,
    /// What the model is told of a stopped call. A template over `tool`, `args`, `annotations`.
    pub denial: Option<Template<RuleScope>>,
    /// What a stopped call does to the turn.
    pub on_denial: OnDenial,
    /// What an ask becomes when the user is absent.
    pub unattended: Unattended,
    /// Replaces `denial` when the user is absent.
    pub unattended_denial: Option<Template<RuleScope>>,
    /// What happens to a server's own request for confirmation. Default: the user is asked.
    pub elicitation: Option<Elicitation>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A glob over the servers' own tool names. Default: all.
    #[serde(default = "Glob::everything")]
    pub tool: Glob,
    /// A condition over `tool`, `args` and `annotations`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Condition<RuleScope>>,
    pub action: Action,
}

// From the loosest to the strictest.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    #[default]
    Allow,
    Ask,
    Deny,
    Hide,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum User {
    #[default]
    Approve,
    Decline,
    Absent,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnDenial {
    #[default]
    Tell,
    EndTurn,
    Erase,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Unattended {
    #[default]
    Refuse,
    Hide,
    Allow,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Elicitation {
    Ask,
    Decline,
    Unsupported,
}

/// What the policy says of one call.
#[derive(Debug, Clone)]
pub struct Decision {
    pub action: Action,
    /// The setting's item: the rule's `tool`, or "default".
    pub by: String,
}

/// Whether a call may run, and whether the user had a say in that.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Clearance {
    pub allowed: bool,
    pub asked: bool,
    pub remembered: bool,
}

/// The reply to a server's request for confirmation.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confirmation {
    Accepted,
    Declined,
    /// The host said no without showing the request to anyone.
    DeclinedUnseen,
    /// Nobody was there.
    Cancelled,
}

impl Action {
    /// No answer of the user's lets the call through.
    pub fn stops(self) -> bool {
        self >= Self::Deny
    }

    pub fn is_looser_than(self, other: Self) -> bool {
        self < other
    }
}

impl Confirmation {
    pub fn reached_user(self) -> bool {
        matches!(self, Self::Accepted | Self::Declined)
    }
}

fn context(tool: &Tool, args: &Value) -> Value {
    json!({"tool": tool.name, "args": args, "annotations": tool.annotations()})
}

impl Rule {
    pub fn reads_arguments(&self) -> bool {
        let reads = self.when.iter().flat_map(Condition::reads);
        reads
            .into_iter()
            .any(|path| path == "args" || path.starts_with("args."))
    }

    pub fn matches(&self, tool: &Tool, args: &Value) -> bool {
        // A condition that cannot be evaluated must not open a gate.
        let holds = |when: &Condition<_>| {
            when.holds(&context(tool, args))
                .unwrap_or(self.action != Action::Allow)
        };
        tool.matches(&self.tool) && self.when.as_ref().is_none_or(holds)
    }

    /// Such as "deny refund_* when args.amount > 100".
    pub fn text(&self) -> String {
        let when = self
            .when
            .as_ref()
            .map(|when| format!(" when {}", when.as_str()));
        let action = crate::json::word(&self.action);
        format!(
            "{action} {}{}",
            self.tool.as_str(),
            when.unwrap_or_default()
        )
    }
}

impl Approval {
    /// Whether it says anything but "allow everything".
    pub fn has_rules(&self) -> bool {
        !self.rules.is_empty() || self.default != Action::Allow
    }

    pub fn decide(&self, tool: &Tool, args: &Value) -> Decision {
        match self.rules.iter().find(|rule| rule.matches(tool, args)) {
            Some(rule) => Decision {
                action: rule.action,
                by: rule.tool.as_str().to_owned(),
            },
            None => Decision {
                action: self.default,
                by: "default".into(),
            },
        }
    }

    /// The rules that may decide a call to `tool`, by index, ending with the one that takes
    /// whatever is left. `None` stands for the default.
    pub fn chain(&self, tool: &Tool) -> Vec<(Option<usize>, Action)> {
        let mut chain = Vec::new();
        for (index, rule) in self.rules.iter().enumerate() {
            if rule.reads_arguments() && tool.matches(&rule.tool) {
                chain.push((Some(index), rule.action));
            } else if rule.matches(tool, &json!({})) {
                chain.push((Some(index), rule.action));
                return chain;
            }
        }
        chain.push((None, self.default));
        chain
    }

    pub(super) fn omits(&self, tool: &Tool) -> Option<String> {
        let nobody = self.user == User::Absent && self.unattended == Unattended::Hide;
        let chain = self.chain(tool);
        let hides = |action| action == Action::Hide || nobody && action == Action::Ask;
        chain
            .iter()
            .all(|&(_, action)| hides(action))
            .then(|| "the approval policy hides it".into())
    }

    /// `answers` holds the user's last word on each tool in this conversation.
    pub fn pass(
        &self,
        action: Action,
        (tool, args): (&Tool, &Value),
        answers: &mut HashMap<String, bool>,
    ) -> Clearance {
        let unasked = |allowed| Clearance {
            allowed,
            asked: false,
            remembered: false,
        };
        let kept = |yes: &bool| {
            if *yes {
                self.remember
            } else {
                self.remember_refusal
            }
        };
        let remembered = answers.get(&tool.id).copied().filter(kept);
        match action {
            Action::Allow => unasked(true),
            Action::Deny | Action::Hide => unasked(false),
            Action::Ask if remembered.is_some() => {
                let allowed = remembered == Some(true);
                // A yes to one call is no consent to another that the user would have refused.
                let stands = !allowed || self.user_approves(tool, args);
                Clearance {
                    remembered: stands,
                    ..unasked(allowed)
                }
            }
            Action::Ask if self.user == User::Absent => {
                unasked(self.unattended == Unattended::Allow)
            }
            Action::Ask => {
                let allowed = self.user_approves(tool, args);
                answers.insert(tool.id.clone(), allowed);
                Clearance {
                    asked: true,
                    ..unasked(allowed)
                }
            }
        }
    }

    pub fn always_says_yes(&self) -> bool {
        self.user == User::Approve && self.approve_when.is_none()
    }

    pub fn user_approves(&self, tool: &Tool, args: &Value) -> bool {
        let holds = |when: &Condition<_>| when.holds(&context(tool, args)).unwrap_or(false);
        self.user == User::Approve && self.approve_when.as_ref().is_none_or(holds)
    }

    /// The reply that a server gets if it asks for confirmation during this call.
    pub fn confirm(&self, tool: &Tool, args: &Value) -> Confirmation {
        match self.elicitation {
            None => Confirmation::Accepted,
            Some(Elicitation::Decline | Elicitation::Unsupported) => Confirmation::DeclinedUnseen,
            Some(Elicitation::Ask) if self.user == User::Absent => Confirmation::Cancelled,
            Some(Elicitation::Ask) if self.user_approves(tool, args) => Confirmation::Accepted,
            Some(Elicitation::Ask) => Confirmation::Declined,
        }
    }

    /// What the model is told of a stopped call.
    pub fn denial_text(&self, action: Action, tool: &Tool, args: &Value) -> String {
        let nobody = action == Action::Ask && self.user == User::Absent;
        let template = match &self.unattended_denial {
            Some(template) if nobody => Some(template),
            _ => self.denial.as_ref(),
        };
        match template {
            Some(template) => template.fill(&context(tool, args)),
            None if nobody => {
                "This call needs approval and nobody is here, so it was not made.".into()
            }
            None if action == Action::Ask => "The user declined this call.".into(),
            None => "This call is not permitted, so it was not made.".into(),
        }
    }

    /// Asking is a difference from the reference exactly when the user might say no.
    pub(super) fn settle_elicitation(&mut self) {
        if matches!(self.elicitation, None | Some(Elicitation::Ask)) {
            self.elicitation = (!self.always_says_yes()).then_some(Elicitation::Ask);
        }
    }
}
