//! What each client would lose of this server.

use serde::Serialize;

use crate::campaign::Outcome;
use crate::finding::Cause;
use crate::oracle::compat::breaches_in;
use crate::protocol::catalog::Tool;
use crate::protocol::clients::{Client, Effect, estimated_tokens, restrictions};
use crate::protocol::rules::Kind;
use crate::secrets::Redactor;
use crate::text::counted;

#[derive(Serialize)]
pub struct ReportedClients {
    /// An estimate.
    tool_list_tokens: usize,
    /// The worst of each client first.
    losses: Vec<Loss>,
}

#[derive(Serialize)]
struct Loss {
    client: Client,
    effect: Effect,
    scope: &'static str,
    check: &'static str,
    tools: Vec<String>,
}

impl ReportedClients {
    /// Nothing for a server with no tools, and for merged runs, which have kept no schemas.
    pub fn new(outcome: &Outcome, redactor: &Redactor) -> Option<Self> {
        let has_schema = |tool: &Tool| tool.listing.get("inputSchema").is_some();
        let tools = &outcome
            .catalogs
            .iter()
            .find(|one| one.tools.iter().any(has_schema))?
            .tools;
        let listed = breaches_in(tools).into_iter();
        let mut met: Vec<_> = listed.flat_map(|breach| breach.met).collect();
        let notes = outcome.notes.values().map(|note| &note.violation);
        for seen in notes.chain(outcome.findings.iter().map(|finding| &finding.violation)) {
            let tool = match &seen.symptom().cause {
                Cause::Named(tool) if seen.kind == Kind::Compat && !tool.is_empty() => tool,
                _ => continue,
            };
            for restriction in restrictions(seen.rule, usize::MAX) {
                match met
                    .iter_mut()
                    .find(|(one, _)| std::ptr::eq(*one, restriction))
                {
                    Some((_, tools)) => tools.push(tool.clone()),
                    None => met.push((restriction, vec![tool.clone()])),
                }
            }
        }
        let losses = met.iter().map(|(restriction, tools)| Loss {
            client: restriction.client,
            effect: restriction.effect,
            scope: restriction.scope,
            check: restriction.rule.id,
            tools: tools.iter().map(|tool| redactor.text(tool)).collect(),
        });
        let mut losses = Vec::from_iter(losses);
        losses.sort_by_key(|loss| (loss.client as u8, std::cmp::Reverse(loss.effect as u8)));
        let shown = ["name", "description", "inputSchema"];
        let parts = tools
            .iter()
            .flat_map(|tool| shown.iter().flat_map(|part| tool.listing.get(part)));
        Some(Self {
            tool_list_tokens: estimated_tokens(parts.map(|part| part.to_string().len()).sum()),
            losses,
        })
    }

    pub fn list_cost(&self) -> String {
        format!(
            "The list of tools costs a model about {}",
            counted(self.tool_list_tokens, "token")
        )
    }

    /// Each client that would lose something, and then the others in one row.
    pub fn rows(&self) -> Vec<[String; 2]> {
        let groups = self.losses.chunk_by(|a, b| a.client == b.client);
        let row = |losses: &[Loss]| {
            let all: Vec<_> = losses.iter().map(Loss::in_words).collect();
            [losses[0].client.title().into(), all.join("; ")]
        };
        let is_spared = |client: &Client| self.losses.iter().all(|loss| loss.client != *client);
        let spared: Vec<_> = Client::ALL
            .into_iter()
            .filter(is_spared)
            .map(Client::title)
            .collect();
        let rest =
            (!spared.is_empty()).then(|| [spared.join(", "), "nothing that is known".into()]);
        groups.map(row).chain(rest).collect()
    }

    pub fn count_with_losses(&self) -> usize {
        self.losses.chunk_by(|a, b| a.client == b.client).count()
    }
}

impl Loss {
    fn in_words(&self) -> String {
        let tools = counted(self.tools.len(), "tool");
        let what = match self.effect {
            Effect::Rewritten => format!("detail of {tools}"),
            Effect::ResultWithheld => format!("results of {tools}"),
            Effect::CallFails => format!("calls of {tools}"),
            Effect::ToolDropped => tools,
            Effect::EveryToolLost => "every tool".into(),
        };
        let reasons = [self.check, self.scope]
            .into_iter()
            .filter(|words| !words.is_empty());
        format!("{what} ({})", Vec::from_iter(reasons).join(", "))
    }
}
