//! Gives a finding its origin and its final severity, by playing its case once more and seeing whose code runs.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::{blame, sdk};
use crate::case::Case;
use crate::case::transcript::{Exchange, Form, Transcript};
use crate::exec::{Execution, Executor, Halt, Mode, Placement, Start};
use crate::finding::{Finding, Origin, Sdk};
use crate::oracle::stack::{self, Trace};
use crate::protocol::revision::Revision;
use crate::protocol::rules::Kind;
use crate::server::Target;
use crate::server::coverage::{ProbeReader, ProbeRecord};
use crate::session::Timing;
use crate::settings::Settings;

/// A larger file is a bundle, which may have an SDK in it.
const LARGEST_OWN_FILE: u64 = 200 << 10;

type Places = HashSet<(String, u64, String)>;

/// Shared by all triages of a run, so that each revision's opening is played once.
#[derive(Default)]
pub struct Attribution(Mutex<HashMap<Revision, Arc<IdleServer>>>);

/// What is known of a server that has done nothing but open a session.
struct IdleServer {
    sdk: Option<Sdk>,
    is_high_level: bool,
    /// Its own source files, and the places reached in them. Empty if no probe sees its code.
    files: Vec<PathBuf>,
    places: Places,
}

impl Attribution {
    /// The origin stays unknown if the server cannot be started again.
    pub fn attribute(
        &self,
        finding: &mut Finding,
        executor: &mut dyn Executor,
        settings: &Settings,
    ) {
        if blame::is_always_own(&finding.violation) {
            finding.violation.origin = Origin::Own;
        }
        if finding.violation.origin == Origin::Unknown
            && finding.has_reproduced()
            && matches!(settings.target, Target::Command(_))
        {
            let _ = self.examine(finding, executor, settings);
        }
        blame::soften(&mut finding.violation, finding.case.revision);
    }

    fn examine(
        &self,
        finding: &mut Finding,
        executor: &mut dyn Executor,
        settings: &Settings,
    ) -> Result<(), Halt> {
        let idle = self.idle_server(finding.case.revision, executor, settings)?;
        let (violation, sees_code) = (&mut finding.violation, !idle.files.is_empty());
        let frame = violation.evidence.frame().map(String::from);
        let mut origin = None;
        if idle.is_high_level && blame::is_beyond_high_level_author(violation) {
            origin = Some(Origin::Sdk);
        } else if frame.is_some() || idle.sdk.is_some() {
            // What runs before a hang has run long before the timeout.
            let mut timing = settings.timing;
            if violation.kind == Kind::Hang {
                timing.reply /= 4;
                timing.patience = timing.reply;
            } else if frame.is_some() {
                timing = timing.thorough();
            }
            let execution = play(&finding.case, timing, executor, settings)?;
            let trace = frame.and_then(|frame| trace_with(&frame, &execution.transcript, settings));
            // The server's code may be around the SDK's loop, and may run as the process ends.
            let is_before_handlers =
                violation.kind == Kind::Crash && reaches_no_handler(&execution.transcript);
            let by_stack = |trace| blame::by_stack(&trace, is_before_handlers);
            if let Some((blamed, line)) = trace.and_then(by_stack) {
                (origin, violation.location) = (Some(blamed), violation.location.take().or(line));
            } else if idle.sdk.is_some() && is_before_handlers {
                origin = Some(Origin::Sdk);
            } else if idle.sdk.is_some() {
                let has_run = has_own_code_run(&idle, &execution);
                origin = has_run.map(|has_run| blame::by_activity(violation, has_run));
            }
        }
        let is_small =
            |file: &PathBuf| file.metadata().is_ok_and(|it| it.len() <= LARGEST_OWN_FILE);
        let is_all_own = idle.sdk.is_none() && sees_code && idle.files.iter().all(is_small);
        let is_of_handler = violation.kind == Kind::Exception;
        let otherwise = (is_all_own || is_of_handler).then_some(Origin::Own);
        violation.origin = origin.or(otherwise).unwrap_or_default();
        finding.sdk = idle.sdk.clone().filter(|_| violation.origin == Origin::Sdk);
        Ok(())
    }

    fn idle_server(
        &self,
        revision: Revision,
        executor: &mut dyn Executor,
        settings: &Settings,
    ) -> Result<Arc<IdleServer>, Halt> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(idle) = known.get(&revision) {
            return Ok(idle.clone());
        }
        let execution = play(
            &Case::new(revision, []),
            settings.timing,
            executor,
            settings,
        )?;
        let (files, places) = reading_of(&execution);
        let view = execution.process.view.as_ref();
        let loaded = view.map(|view| view.mapped_files()).unwrap_or_default();
        let own = [&files[..], &settings.target.named_files()].concat();
        let idle = IdleServer {
            sdk: sdk::detect(&own, &loaded),
            is_high_level: sdk::is_high_level(&own),
            files,
            places,
        };
        Ok(known.entry(revision).or_insert(idle.into()).clone())
    }
}

fn play(
    case: &Case,
    timing: Timing,
    executor: &mut dyn Executor,
    settings: &Settings,
) -> Result<Execution, Halt> {
    let start = if settings.follows_coverage {
        Start::Probed
    } else {
        Start::Plain
    };
    executor.run(
        &Arc::new(case.clone()),
        Mode::new(Placement::Fresh(start), timing),
    )
}

/// The server's own files, and all places that the process has reached in them.
fn reading_of(execution: &Execution) -> (Vec<PathBuf>, Places) {
    let (mut files, mut places) = (Vec::new(), Places::new());
    let view = execution.process.view.clone().filter(|view| view.is_probed);
    for record in view
        .into_iter()
        .flat_map(|view| ProbeReader::attach(view).read())
    {
        match record {
            ProbeRecord::File { path, .. } => files.push(path.into()),
            ProbeRecord::Place {
                path, line, detail, ..
            } => drop(places.insert((path, line, detail))),
            _ => {}
        }
    }
    (files, places)
}

/// Whether each step is a frame that an SDK refuses, or answers itself.
fn reaches_no_handler(transcript: &Transcript) -> bool {
    let revision = transcript.revision;
    let mut steps = (transcript.exchanges.iter()).filter(|sent| sent.step().is_some());
    let stops_at_sdk = |sent: &Exchange| match sent.form {
        Form::Garbage | Form::Response => true,
        Form::Notification => sent.method() == "notifications/cancelled",
        Form::Request => {
            sent.method() == revision.cheapest_method() || !sent.fits_its_method(revision)
        }
    };
    !transcript.transport.is_http() && steps.clone().next().is_some() && steps.all(stops_at_sdk)
}

/// Nothing if that cannot be told.
fn has_own_code_run(idle: &IdleServer, execution: &Execution) -> Option<bool> {
    let transcript = &execution.transcript;
    let is_for_handler = |sent: &&Exchange| {
        sent.tool().is_some()
            || matches!(
                sent.method(),
                "resources/read" | "prompts/get" | "completion/complete"
            )
    };
    let mut calls = transcript
        .exchanges
        .iter()
        .filter(is_for_handler)
        .peekable();
    let places = reading_of(execution).1;
    if places.is_empty() {
        // With no probe, a case is only known to have run nothing if it asks for no handler.
        return calls
            .peek()
            .is_none()
            .then_some(false)
            .filter(|_| !transcript.transport.is_http());
    }
    // A handler that fits on the line that registers it is no new place.
    let has_result = |sent| {
        transcript
            .reply_to(sent)
            .is_some_and(|reply| reply.success().is_some())
    };
    Some(!places.is_subset(&idle.places) || calls.any(has_result))
}

/// The trace that a finding's evidence cites.
fn trace_with(frame: &str, transcript: &Transcript, settings: &Settings) -> Option<Trace> {
    let sources = settings.sources.in_edition(transcript.edition);
    let in_replies = transcript
        .received
        .iter()
        .flat_map(|received| stack::traces_in(received, &sources));
    let mut traces = stack::chained(&transcript.stderr, &sources).chain(in_replies);
    traces.find(|trace| trace.frame == frame)
}
