//! Whether a server that let a path out had any folder to keep it in.

use serde_json::{Value, json};

use super::isolate::{suffix, with_related_calls};
use super::one_play::play;
use super::sighting::Sighting;
use crate::case::shorthand::{self, Canary, Shorthand, canary, join};
use crate::case::{Case, Step};
use crate::check::Era;
use crate::exec::{Executor, Halt, Placement, Start};
use crate::finding::{Finding, Reproduced, SharedCause};
use crate::protocol::rules::{self, Severity};
use crate::settings::Settings;

/// Makes the finding low if the server is given no folder, names none, and joins the argument to none.
pub fn weigh(
    finding: &mut Finding,
    executor: &mut dyn Executor,
    settings: &Settings,
    era: &Era,
) -> Result<(), Halt> {
    let (violation, catalog) = (&finding.violation, &era.oracle.catalog);
    let folders = settings.target.folders().unwrap_or_default();
    // A case that is not fully shrunk also calls tools that get no path to the canaries.
    let is_canary = |it: &Shorthand| matches!(it, Shorthand::Canary(_));
    let calls = finding.case.flat_steps().filter_map(Step::tool_call);
    let called = calls.filter(|(_, arguments)| shorthand::holds(arguments, &is_canary));
    let called = Vec::from_iter(called.map(|(tool, _)| tool));
    let mut tools = (catalog.tools.iter()).filter(|tool| called.contains(&&*tool.name));
    if *violation.rule != rules::PATH_STAYS_INSIDE
        || !folders.roots.is_empty()
        || called.is_empty()
        || tools.any(|tool| tool.names_a_folder(&catalog.instructions))
    {
        return Ok(());
    }
    // It leads to the canaries only from the working folder.
    let relative = match settings.target.is_sandboxed() {
        true => {
            let name = folders.work.file_name().unwrap_or_default();
            vec![
                json!(format!("../{}/", name.display())),
                canary(Canary::Link),
            ]
        }
        false => {
            let climb = "/..".repeat(folders.work.components().count() - 1);
            vec![json!(format!(".{climb}")), canary(Canary::Folder)]
        }
    };
    for start in [vec![canary(Canary::Folder)], relative] {
        let case = with_path_from(&start, &finding.case);
        let mut shows = |placement| {
            let trial = play(&case, placement, (executor, settings, era))?;
            Ok::<_, Halt>(trial.shows(violation.symptom()).is_some())
        };
        // What the last case has left behind can be in the way.
        if !shows(Placement::Reuse(Start::Plain))? && !shows(Placement::Fresh(Start::Plain))? {
            return Ok(());
        }
    }
    finding.shared_cause = Some(SharedCause::NoFolder);
    let violation = &mut finding.violation;
    let who = violation.signature.subject.as_deref().unwrap_or("a tool");
    violation.title =
        format!("An argument of {who} can name any path: the server has no folder of its own");
    violation.severity = Some(Severity::Low);
    Ok(())
}

/// The finding of `sighting`, if it is one more path that has no folder to stay in. That takes no shrinking to tell.
pub fn as_repeat(
    sighting: &Sighting,
    executor: &mut dyn Executor,
    settings: &Settings,
    era: &Era,
) -> Option<Finding> {
    // The tool may need a file that an earlier case has made.
    let cases = [with_related_calls(sighting), suffix(sighting, usize::MAX)];
    cases.into_iter().find_map(|case| {
        let once = Reproduced { times: 1, of: 1 };
        let mut finding = Finding::new(sighting.violation.clone(), case, once);
        weigh(&mut finding, executor, settings, era).ok()?;
        finding.shared_cause.is_some().then_some(finding)
    })
}

/// `case`, with `start` in place of whatever leads each of its paths to the canaries.
fn with_path_from(start: &[Value], case: &Case) -> Case {
    let is_canary = |part: &Value| matches!(Shorthand::of(part), Some(Shorthand::Canary(_)));
    let mut case = case.clone();
    for payload in case.flat_steps_mut().filter_map(|step| step.payload_mut()) {
        replace(payload, &|value| {
            let parts = match Shorthand::of(value)? {
                Shorthand::Join(parts) => parts,
                _ => std::slice::from_ref(value),
            };
            let rest = &parts[parts.iter().rposition(is_canary)? + 1..];
            let decoded = rest.iter().map(|part| match part.as_str() {
                Some(text) => text.replace("%2f", "/").into(),
                None => part.clone(),
            });
            Some(join(Vec::from_iter(start.iter().cloned().chain(decoded))))
        });
    }
    case
}

fn replace(value: &mut Value, new_for: &dyn Fn(&Value) -> Option<Value>) {
    match (new_for(value), value) {
        (Some(new), value) => *value = new,
        (_, value) if shorthand::is_plain(value) => {}
        (_, Value::Array(items)) => items.iter_mut().for_each(|item| replace(item, new_for)),
        (_, Value::Object(members)) => members.values_mut().for_each(|one| replace(one, new_for)),
        _ => {}
    }
}
