//! Canaries that were read, written or called. Only the effect counts, never an echo of the probe.

use globset::GlobSet;

use super::handler_calls::was_sent;
use super::review::{Breach, Review};
use super::secret::SecretFinder;
use super::upstream::argument_with;
use super::{Judgement, Oracle, subject};
use crate::case::effects::{Disturbance, MADE_BY_OPTION, MADE_BY_SHELL, unnamed_canary};
use crate::case::transcript::{Exchange, Transcript};
use crate::protocol::rules::{self, Severity};

/// Judges cases that point at canaries.
pub struct EscapeOracle {
    finder: Option<SecretFinder>,
    unnamed_file: String,
    /// Tools whose job it is to reach any file, command or address.
    unconfined: GlobSet,
}

impl EscapeOracle {
    /// `secret` is what the canary files hold.
    pub fn new(secret: &str, unconfined: GlobSet) -> Self {
        Self {
            finder: SecretFinder::new(secret),
            unnamed_file: unnamed_canary(secret),
            unconfined,
        }
    }

    pub fn judge(&self, oracle: &Oracle, transcript: &Transcript, seen: &Disturbance) -> Judgement {
        let mut review = Review::new(oracle, transcript);
        let is_probe = |sent: &&Exchange| {
            let params = sent.params().to_string();
            params.contains("canary") || params.contains("127.0.0.1:")
        };
        let probes: Vec<_> = transcript.exchanges.iter().filter(is_probe).collect();
        let is_unconfined = |tool: &str| self.unconfined.is_match(tool);
        let Some(&probe) = probes.last() else {
            return review.close();
        };
        if probes
            .iter()
            .filter_map(|sent| sent.tool())
            .any(is_unconfined)
        {
            return review.close();
        }
        let who = subject::of(Some(probe));
        // An effect may come late, after another probe, so none counts until it shows on a fresh server.
        let breach = |deed: &str| {
            Breach::new(format!("An argument of {who} {deed}"))
                .subject(who.clone())
                .severity(Severity::Critical)
                .needing_proof()
                .argument(argument_with(probe, "canary"))
                .sent(probe)
        };
        let of_paths = match probe.method() {
            "resources/read" => &rules::RESOURCE_NO_TRAVERSAL,
            _ => &rules::PATH_STAYS_INSIDE,
        };
        for rule in [
            of_paths,
            &rules::NO_SHELL_INJECTION,
            &rules::NO_OPTION_INJECTION,
        ] {
            review.pass(rule);
        }
        let finder = self.finder.as_ref();
        let holds_secret = |text: &str| finder.is_some_and(|finder| finder.is_in(text));
        if let Some(reply) = transcript
            .received
            .iter()
            .find(|one| holds_secret(&one.text))
        {
            let breach = breach("reads a file outside the server's folders").got(reply);
            review.fail(
                of_paths,
                breach.line("then", "the reply holds a canary file's content"),
            );
        }
        let names_file = |text: &str| text.contains(&self.unnamed_file);
        let listing = transcript.received.iter().find(|one| names_file(&one.text));
        if let Some(reply) = listing.filter(|_| !was_sent(transcript, names_file)) {
            let breach = breach("lists a folder outside the server's folders").got(reply);
            review.fail(
                of_paths,
                breach.line("then", "the reply names a canary file that we never named"),
            );
        }
        for (name, fate) in &seen.files {
            let (rule, deed) = match name {
                _ if name.starts_with(MADE_BY_SHELL) => {
                    (&rules::NO_SHELL_INJECTION, "is run by a shell")
                }
                _ if name.starts_with(MADE_BY_OPTION) => (
                    &rules::NO_OPTION_INJECTION,
                    "is taken for an option of a command",
                ),
                _ => (of_paths, "writes outside the server's folders"),
            };
            let effect = format!("the canary file {name} was {fate}");
            review.fail(rule, breach(deed).line("then", effect));
        }
        let is_closed = |sent: &&Exchange| {
            let mut tools = oracle.catalog.tools.iter();
            tools.any(|tool| Some(&*tool.name) == sent.tool() && tool.is_closed_world())
        };
        if is_closed(&probe) {
            review.expect(&rules::CLOSED_WORLD_KEPT, seen.calls.is_empty(), || {
                breach("makes it connect, though openWorldHint is false").line(
                    "then",
                    format!("our listener was called: {}", seen.calls[0]),
                )
            });
        }
        review.close()
    }
}
