//! Finds out which eras a server speaks, and what it offers in each.

use serde_json::Value;

use super::executor::{Execution, Executor, Halt, Mode, Placement};
use super::last_words::last_words;
use super::server_executor::ServerExecutor;
use super::slots::search_start;
use crate::case::transcript::{Content, Ending, Exchange, Form, Purpose, Transcript};
use crate::case::{Case, Step};
use crate::protocol::catalog::{Catalog, Listing, items};
use crate::protocol::meta;
use crate::protocol::revision::Revision;
use crate::secrets::Redactor;
use crate::server::Target;
use crate::server::lines::MAX_LINE;
use crate::session::Timing;

/// What came of trying to open a session.
pub enum Opening {
    /// With the case that opened the session.
    Open(Box<Catalog>, Box<Execution>),
    Failed(Refusal),
}

/// Why no session was opened.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// In one sentence.
    pub reason: String,
    /// The server's own last words, on stderr and stdout.
    pub output: String,
    /// The server is alive, and speaks another revision than the one that was asked for.
    pub is_other_revision: bool,
    /// The HTTP status of the refusal.
    pub status: Option<u16>,
    /// The process is gone.
    pub has_ended: bool,
}

impl Refusal {
    /// For output.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        Self {
            reason: redactor.text(&self.reason),
            output: redactor.text(&self.output),
            ..*self
        }
    }
}

/// The eras that a server speaks. That with a handshake comes first.
#[derive(Default)]
pub struct SurveyedEras {
    pub catalogs: Vec<Catalog>,
    /// For each, the case that opened its session.
    pub openings: Vec<Execution>,
}

/// Opens each era that the server speaks, or the `pinned` revision. The search can go on in those sessions.
pub fn survey(
    executor: &mut ServerExecutor,
    pinned: Option<Revision>,
) -> Result<Result<SurveyedEras, Refusal>, Halt> {
    let timing = executor.settings().timing;
    let start = search_start(executor.settings());
    let has_started_both = pinned.is_none() && executor.start_ahead(start, 2);
    let first = open(
        executor,
        timing,
        pinned.unwrap_or(Revision::NEWEST_HANDSHAKE),
    )?;
    let mut second = None;
    // What a stateless server may refuse depends on whether it has the other era too.
    if pinned.is_none_or(Revision::is_stateless) {
        // Older servers may ignore the probe, or exit on it. Their silence must not cost the whole start timeout.
        let start = match executor.start_time() {
            unknown if unknown.is_zero() && executor.settings().target.environment().is_some() => {
                timing.reply * 2
            }
            start if has_started_both => start / 2 + timing.reply,
            start => start * 2 + timing.reply,
        };
        second = Some(open(
            executor,
            Timing {
                start: start.min(timing.start),
                ..timing
            },
            pinned.map_or(Revision::STATELESS, |_| Revision::NEWEST_HANDSHAKE),
        )?);
    }
    let dual_era = [Some(&first), second.as_ref()]
        .iter()
        .all(|one| matches!(one, Some(Opening::Open(..))));
    if second.take_if(|_| pinned.is_some()).is_some() {
        executor.end_session(Revision::NEWEST_HANDSHAKE);
    }
    let (mut survey, mut refusal) = (SurveyedEras::default(), None);
    for opening in [first].into_iter().chain(second) {
        match opening {
            Opening::Open(catalog, _)
                if pinned.is_some_and(|pinned| pinned != catalog.revision) =>
            {
                refusal = pinned.map(|offered| other_revision(offered, catalog.revision));
            }
            Opening::Open(catalog, execution) => {
                survey.catalogs.push(*catalog);
                survey.openings.push(*execution);
            }
            Opening::Failed(failed) => refusal = refusal.or(Some(failed)),
        }
    }
    survey
        .catalogs
        .iter_mut()
        .for_each(|catalog| catalog.dual_era = dual_era);
    Ok(refusal
        .filter(|_| survey.catalogs.is_empty())
        .map_or(Ok(survey), Err))
}

fn other_revision(offered: Revision, answered: Revision) -> Refusal {
    Refusal {
        reason: format!("the server was offered {offered} and answered with {answered}"),
        output: String::new(),
        is_other_revision: true,
        status: None,
        has_ended: false,
    }
}

fn play(executor: &mut ServerExecutor, timing: Timing, case: Case) -> Result<Execution, Halt> {
    executor.run(&case.into(), Mode::new(Placement::Search, timing))
}

/// Offers `revision` to a fresh server and reads its lists. If it has called an API and is of no use, that answers otherwise.
pub fn open(
    executor: &mut ServerExecutor,
    timing: Timing,
    revision: Revision,
) -> Result<Opening, Halt> {
    let target = executor.settings().target.clone();
    loop {
        let mut said = String::new();
        let opening = open_once(executor, timing, revision, &mut said)?;
        let is_of_use = match &opening {
            Opening::Open(catalog, _) => !catalog.tools.is_empty() || !catalog.declares("tools"),
            Opening::Failed(refusal) => refusal.is_other_revision || executor.has_ever_opened(),
        };
        if is_of_use || !target.startup().is_some_and(|it| it.try_another(&said)) {
            return Ok(opening);
        }
        executor.start_afresh();
    }
}

/// `said` gets the server's errors.
fn open_once(
    executor: &mut ServerExecutor,
    timing: Timing,
    revision: Revision,
    said: &mut String,
) -> Result<Opening, Halt> {
    let mut note_errors = |transcript: &Transcript| {
        let errors = transcript
            .received
            .iter()
            .filter(|one| one.result().is_none());
        said.extend(errors.map(|one| one.gist()).chain([&*transcript.stderr]));
    };
    let execution = knock(executor, timing, revision)?;
    let transcript = &execution.transcript;
    note_errors(transcript);
    let mut openings = transcript
        .exchanges
        .iter()
        .filter(|exchange| exchange.form == Form::Request);
    let Some(first) = openings.rfind(|exchange| exchange.purpose == Purpose::Opening) else {
        return Ok(Opening::Failed(channel_refusal(transcript)));
    };
    let result = transcript.reply_to(first).and_then(|reply| reply.result());
    let Some(mut catalog) = result.and_then(|result| catalog_of(revision, result)) else {
        let refusal = refusal(transcript, first);
        executor.end_session(revision);
        return Ok(Opening::Failed(refusal));
    };
    let endpoint = executor.settings().target.endpoint().cloned();
    catalog.transport = transcript.transport;
    catalog.access = endpoint
        .as_ref()
        .map(|endpoint| endpoint.access())
        .unwrap_or_default();
    for listing in Listing::ALL.into_iter() {
        // Servers that forget to declare their tools still have them fuzzed.
        if catalog.declares(listing.capability) || listing == Listing::TOOLS {
            let pages = play(
                executor,
                timing,
                Case::new(revision, [Step::list(listing.method)]),
            )?
            .transcript;
            note_errors(&pages);
            for (_, reply) in pages
                .answered()
                .filter(|(exchange, _)| exchange.step().is_some())
            {
                reply
                    .result()
                    .inspect(|page| catalog.add_page(listing, page));
            }
        }
    }
    if let Some(endpoint) = endpoint.filter(|_| revision.is_stateless()) {
        endpoint.learn_marks(&catalog.tools);
    }
    Ok(Opening::Open(catalog.into(), execution.into()))
}

/// Tries to open a session. On HTTP that may take a restart, or the transport of 2024-11-05.
fn knock(
    executor: &mut ServerExecutor,
    timing: Timing,
    revision: Revision,
) -> Result<Execution, Halt> {
    let endpoint = executor.settings().target.endpoint().cloned();
    let can_be_restarted = matches!(&executor.settings().target, Target::Attached(endpoint) if endpoint.restart.is_some());
    let mut knock = || {
        executor.end_session(revision);
        play(executor, timing, Case::new(revision, []))
    };
    let mut execution = knock()?;
    if execution.transcript.ending == Some(Ending::WentMute) && can_be_restarted {
        execution = knock()?;
    }
    let is_rejected = execution
        .transcript
        .calls
        .first()
        .is_some_and(|call| matches!(call.status, Some(400..500)) && !call.was_turned_away());
    let endpoint = endpoint
        .filter(|endpoint| is_rejected && !revision.is_stateless() && !endpoint.is_legacy());
    let Some(endpoint) = endpoint else {
        return Ok(execution);
    };
    endpoint.set_legacy(true);
    let legacy = knock()?;
    let has_endpoint = legacy
        .transcript
        .calls
        .iter()
        .flat_map(|call| &call.events)
        .any(|event| event.name == "endpoint");
    endpoint.set_legacy(has_endpoint);
    Ok(if has_endpoint { legacy } else { execution })
}

/// For HTTP+SSE, when nothing could be posted.
fn channel_refusal(transcript: &Transcript) -> Refusal {
    let got = transcript.received.last().map(|received| received.quote());
    Refusal {
        reason: format!(
            "the event stream named no endpoint on its own origin; it gave {}",
            got.as_deref().unwrap_or("nothing")
        ),
        output: last_words(&transcript.stderr),
        is_other_revision: false,
        status: None,
        has_ended: false,
    }
}

fn catalog_of(offered: Revision, result: &Value) -> Option<Catalog> {
    let (revision, server_info) = if offered.is_stateless() {
        items(&result["supportedVersions"])
            .iter()
            .find(|version| *version == offered.date())?;
        (offered, &result["_meta"][meta::SERVER_INFO])
    } else {
        // With no version at all the session goes on, so that the oracles can say so.
        let named = result["protocolVersion"]
            .as_str()
            .map_or(Ok(offered), str::parse);
        (
            named.ok().filter(|named| !named.is_stateless())?,
            &result["serverInfo"],
        )
    };
    let (server_info, capabilities) = (server_info.clone(), result["capabilities"].clone());
    Some(Catalog {
        server_info,
        instructions: result["instructions"].as_str().unwrap_or_default().into(),
        capabilities,
        ..Catalog::new(revision)
    })
}

fn refusal(transcript: &Transcript, opening: &Exchange) -> Refusal {
    let (method, reply) = (opening.method(), transcript.reply_to(opening));
    let reason = match (reply, &transcript.ending) {
        (Some(reply), _) => format!("the server answered {method} with {}", reply.quote()),
        (_, Some(Ending::Exited(exit))) => {
            format!("the server ended with {exit} before it answered {method}")
        }
        (_, Some(Ending::OutOfMemory(bytes))) => {
            format!(
                "the server took {} MiB while starting; raise --memory",
                bytes >> 20
            )
        }
        (_, Some(Ending::WentMute)) if transcript.transport.is_http() => {
            "the server cannot be reached".into()
        }
        (_, Some(Ending::Refused)) if transcript.calls.iter().any(|call| call.end.is_some()) => {
            let outcome = transcript.calls.last().map(|call| call.response_line());
            format!(
                "the server did not answer {method}: {}",
                outcome.unwrap_or_default()
            )
        }
        _ if transcript
            .received
            .iter()
            .any(|one| one.content == Content::Unread) =>
        {
            format!(
                "the server did not answer {method}, but wrote a line of over {} MiB",
                MAX_LINE >> 20
            )
        }
        (_, Some(Ending::WentMute)) => {
            format!("the server closed stdout before it answered {method}")
        }
        _ => format!(
            "the server did not answer {method} in {:.0?}; raise --start-timeout if it needs longer",
            opening.waited
        ),
    };
    let junk = transcript
        .received
        .iter()
        .filter(|received| matches!(received.content, Content::Junk(_)));
    let stdout: String = junk
        .map(|received| format!("{}\n", received.quote()))
        .collect();
    Refusal {
        reason,
        output: last_words(&(stdout + &transcript.stderr)),
        is_other_revision: reply.is_some_and(|reply| {
            reply.message.is_object() && !matches!(reply.status, Some(401 | 403 | 429))
        }),
        status: reply.and_then(|reply| reply.status),
        has_ended: matches!(transcript.ending, Some(Ending::Exited(_))),
    }
}
