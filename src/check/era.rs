//! One revision of one server: its oracle, and the tools that may be called in it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use globset::GlobSet;

use super::trial::Trial;
use crate::case::Case;
use crate::exec::Execution;
use crate::finding::{Gap, Violation};
use crate::generate::Callable;
use crate::generate::value::Generator;
use crate::interrupt::Interrupt;
use crate::oracle::escape::EscapeOracle;
use crate::oracle::properties::{self, SkippedProperties};
use crate::oracle::{
    Oracle, ProgramText, compat, probed_exceptions, programs, reported_exceptions, upstream,
};
use crate::protocol::catalog::Catalog;
use crate::protocol::revision::Revision;
use crate::protocol::rules::Kind;
use crate::schema::tools::ToolSchemas;
use crate::server::environment::Environment;
use crate::session::Timing;
use crate::settings::{Amendment, Settings};
use crate::text;

/// From so many tools on, a first pass takes a good part of a run, and has to be short for each.
pub const MANY_TOOLS: usize = 16;
/// The memory for one era's compiled schemas and generators, and what a tool takes besides its schemas.
const TOOL_MEMORY: usize = crate::schema::HEAVIEST;
const PER_TOOL: usize = 32 << 10;
const LONGEST_KEPT_LINE: usize = 1 << 20;
/// In steps, with the calls that prepare and observe it.
const LONGEST_PROBE: usize = 8;
const NO_ROOM: &str = "the tools before it took all the memory or time that a run has for schemas; name it with --tools";

/// A clone shares the compiled schemas and the generators.
#[derive(Clone)]
pub struct Era {
    pub oracle: Oracle,
    pub callable: Vec<Callable>,
    pub unfit_examples: Vec<Gap>,
    /// The tools that are not called, each with the reason.
    pub left_out: BTreeMap<String, String>,
    /// Those among them that the user has not allowed.
    forbidden: HashSet<String>,
    escapes: Option<Arc<EscapeOracle>>,
    unconfined: GlobSet,
    skipped_properties: SkippedProperties,
    has_stand_in: bool,
    amendment: Option<Amendment>,
}

impl Era {
    pub fn new(catalog: Catalog, settings: &Settings, interrupt: &Interrupt) -> Self {
        let environment = settings.target.environment();
        let mut oracle = Oracle::new(catalog, environment.map(Environment::canary_core));
        oracle.guard(&settings.private_values(), &settings.learned_secrets);
        if let Some(guard) = settings.shell_guard() {
            guard.exempt_names(&oracle.catalog);
            for (tool, examples) in &settings.examples {
                (examples.iter()).for_each(|example| guard.exempt_example(tool, example));
            }
        }
        let files = settings.target.named_files();
        oracle.program = ProgramText::read(&files);
        oracle.sources = settings.sources.clone();
        oracle.clients = settings.clients.clone();
        oracle.frame_limit = settings.frame_sizes.limit;
        let (mut callable, mut left_out, mut forbidden, mut seen) =
            (Vec::new(), BTreeMap::new(), HashSet::new(), HashSet::new());
        let (mut room, began) = (TOOL_MEMORY + PER_TOOL, Instant::now());
        let mut has_room = |tool: &ToolSchemas| {
            let has_time = began.elapsed() < Timing::DEFAULT_START && !interrupt.is_raised();
            let rest =
                (room >= PER_TOOL && has_time).then(|| room.checked_sub(PER_TOOL + tool.weight()));
            rest.flatten().inspect(|rest| room = *rest).is_some()
        };
        for tool in oracle
            .catalog
            .tools
            .iter()
            .filter(|tool| seen.insert(&tool.name))
        {
            let mut hints = settings.hints.clone();
            hints.examples.splice(
                ..0,
                settings
                    .examples
                    .get(&tool.name)
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
            let skipping = settings
                .skipped
                .is_match(&tool.name)
                .then_some("among the tools to skip");
            let schemas = &oracle.schemas[&tool.name];
            let generator = match skipping.or(settings.tools.objection(tool)) {
                Some(objection) => {
                    forbidden.insert(tool.name.clone());
                    Err(objection.to_owned())
                }
                None if !has_room(schemas) => Err(NO_ROOM.into()),
                None => match schemas.input() {
                    Err(error) => Err(format!("no arguments can be made: {error}")),
                    Ok(schema) => {
                        Generator::new(schema, &hints.with_folders(schema, &settings.folders))
                            .map_err(|error| format!("no arguments can be made: {error}"))
                    }
                },
            };
            match generator {
                Ok(generator) => callable.push(Callable {
                    name: tool.name.clone(),
                    is_read_only: tool.is_read_only(),
                    needs_task: oracle.catalog.task_support(&tool.listing) == "required",
                    arguments: Arc::new(generator),
                }),
                Err(reason) => drop(left_out.insert(tool.name.clone(), reason)),
            }
        }
        let escapes = |environment: &Environment| {
            EscapeOracle::new(environment.canary_content(), settings.unconfined.clone()).into()
        };
        Self {
            escapes: environment.map(escapes),
            unconfined: settings.unconfined.clone(),
            skipped_properties: settings.skipped_properties.clone(),
            has_stand_in: settings.target.has_stand_in(),
            amendment: settings.amendment.clone(),
            unfit_examples: unfit_examples(&callable, settings),
            oracle,
            callable,
            left_out,
            forbidden,
        }
    }

    pub fn revision(&self) -> Revision {
        self.oracle.catalog.revision
    }

    /// Whether cases of `revision` belong to this era.
    pub fn covers(&self, revision: Revision) -> bool {
        self.revision().is_stateless() == revision.is_stateless()
    }

    /// Applies every oracle that needs only the one execution.
    pub fn judge(&self, mut execution: Execution) -> Trial {
        let transcript = &mut execution.transcript;
        let mut judgement = self.oracle.judge(transcript);
        if let Some((escapes, seen)) = self.escapes.as_ref().zip(execution.disturbance.as_ref()) {
            judgement.put_first(escapes.judge(&self.oracle, transcript, seen));
        }
        let (oracle, events) = (&self.oracle, &execution.events);
        let has_canary = execution.case.has_program_canary();
        if has_canary {
            judgement.put_first(programs::judge(
                oracle,
                transcript,
                &events.sinks,
                &self.unconfined,
            ));
        }
        // What a canary's syntax breaks is no fault of its own. A process's history has other calls too.
        if execution.is_watched && (!has_canary || execution.case.steps.len() > LONGEST_PROBE) {
            let seen = probed_exceptions::judge(oracle, transcript, &events.exceptions, &judgement);
            judgement.put_last(seen);
        } else {
            reported_exceptions::judge(oracle, transcript, &mut judgement);
        }
        if execution.case.has_expectation() {
            let played = (&*execution.case, &*transcript);
            judgement.put_last(properties::judge(oracle, played, &self.skipped_properties));
        }
        let bytes_taken = execution.process.bytes_taken;
        judgement.put_last(compat::judge_size(oracle, transcript, bytes_taken));
        if !transcript.upstream.is_empty()
            || transcript.has_invented_success
            || transcript.started_on_guess
        {
            judgement.put_first(upstream::judge(oracle, transcript, &self.unconfined));
            upstream::settle(&mut judgement, oracle, transcript);
        }
        if transcript.has_lost_service() {
            let is_harm = |it: &Violation| matches!(it.kind, Kind::Escape | Kind::Leak);
            judgement.violations.retain(is_harm);
            judgement.doubted.clear();
        }
        if let Some(amend) = &self.amendment {
            amend(&self.oracle, transcript, &mut judgement);
        }
        // From here on its lines are only quoted.
        for received in &mut transcript.received {
            if received.text.len() > LONGEST_KEPT_LINE {
                received.text = text::clip(&received.text, LONGEST_KEPT_LINE);
            }
        }
        Trial {
            execution,
            judgement,
        }
    }

    /// Whether the user's flags, or the lack of a sandbox, keep `tool` from being called.
    pub fn is_forbidden(&self, tool: &str) -> bool {
        self.forbidden.contains(tool)
    }

    pub fn generator(&self, tool: &str) -> Option<&Generator> {
        self.callable
            .iter()
            .find(|callable| callable.name == tool)
            .map(|callable| &*callable.arguments)
    }

    /// Why `case` must not be played, if it needs another transport or a tool that the user has not allowed.
    pub fn objection(&self, case: &Case) -> Option<String> {
        if case.needs_http() && !self.oracle.catalog.transport.is_http() {
            return Some("it is about HTTP, and there is no --url".into());
        } else if case.has_other_user() && !self.oracle.catalog.access.has_other_user {
            return Some("it takes a second user, and there is no --other-bearer-env".into());
        } else if case.has_answers() && !self.has_stand_in {
            return Some("it has an API's answers, which take the sandbox's stand-in; leave out --allow-net, --no-sandbox and --upstream off".into());
        }
        let tool = case
            .tools_called()
            .into_iter()
            .find(|tool| self.forbidden.contains(tool))?;
        Some(format!(
            "it calls tool {tool}, which is {}",
            self.left_out[&tool]
        ))
    }
}

/// An example may leave arguments out, but what it gives has to fit.
fn unfit_examples(callable: &[Callable], settings: &Settings) -> Vec<Gap> {
    let gap = |tool: &Callable| {
        let schema = tool.arguments.schema();
        let known = schema.document()["properties"].as_object();
        let problem = settings
            .examples
            .get(&tool.name)?
            .iter()
            .find_map(|example| {
                let mut names = example.as_object()?.keys();
                let unknown =
                    names.find(|name| known.is_some_and(|known| !known.contains_key(*name)));
                let mut broken = schema.violations(example).into_iter();
                let broken =
                    broken.find(|one| !one.pointer.is_empty() && one.keyword != "required");
                (unknown.map(|name| format!("the tool has no argument {name}")))
                    .or(broken.map(|one| format!("at {}, {}", one.pointer, one.message)))
            })?;
        Some(Gap::ExampleUnfit {
            tool: tool.name.clone(),
            problem,
        })
    };
    callable.iter().filter_map(gap).collect()
}
