//! A server that exists only as a catalog, and a campaign against it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use crate::campaign::budget::SearchTime;
use crate::campaign::job::Job;
use crate::campaign::worker::Worker;
use crate::campaign::{Campaign, Outcome};
use crate::check::Era;
use crate::exec::Executor;
use crate::exec::fake::FakeExecutor;
use crate::finding::Violation;
use crate::interrupt::Interrupt;
use crate::protocol::catalog::{Catalog, Listing};
use crate::protocol::revision::Revision;
use crate::server::environment::Environment;
use crate::server::{Launch, Target};
use crate::session::Timing;
use crate::settings::{Settings, ToolFilter};
use crate::triage::Scope;

pub const HANDSHAKE: Revision = Revision::NEWEST_HANDSHAKE;

pub fn seconds(count: f64) -> Duration {
    Duration::from_secs_f64(count)
}

pub struct Fixture {
    pub settings: Settings,
    pub eras: Vec<Era>,
    _corpus: TempDir,
}

impl Fixture {
    /// Its tools are `tool0` and so on. Each takes a `path` and a `count`.
    pub fn new(tools: usize, revisions: &[Revision]) -> Self {
        let launch = Launch::new(
            &"never-started".into(),
            &[],
            Environment::new(Vec::new()),
            None,
        );
        let corpus = tempfile::tempdir().unwrap();
        let mut settings = Settings::new(Target::Command(Arc::new(launch)), Timing::default());
        (settings.tools, settings.corpus) = (ToolFilter::All, corpus.path().into());
        // The fake takes any arguments and speaks one era's dialect, so only what a test plants counts.
        settings.amendment = Some(Arc::new(|_, _, judgement| {
            let is_planted =
                |one: &Violation| one.is_fatal() || one.rule.id == "tool-embedded-needs-resources";
            judgement.violations.retain(is_planted)
        }));
        let properties = json!({"path": {"type": "string", "maxLength": 200}, "count": {"type": "integer", "minimum": 0, "maximum": 1000}});
        let schema =
            json!({"type": "object", "properties": properties, "required": ["path", "count"]});
        let listed: Vec<_> = (0..tools)
            .map(|index| json!({"name": format!("tool{index}"), "inputSchema": schema}))
            .collect();
        let era = |revision: &Revision| {
            let mut catalog = Catalog::new(*revision);
            catalog.capabilities = json!({"tools": {}});
            catalog.add_page(Listing::TOOLS, &json!({"tools": listed}));
            Era::new(catalog, &settings, &Interrupt::default())
        };
        Self {
            eras: revisions.iter().map(era).collect(),
            settings,
            _corpus: corpus,
        }
    }

    pub fn campaign(&self) -> Campaign<'_> {
        Campaign::open((&self.settings, None), Interrupt::default(), None).unwrap()
    }

    /// One job, with its triage between its turns.
    pub fn search(&mut self, time: f64, executor: &mut FakeExecutor) -> Outcome {
        self.settings.budget.time = Some(seconds(time));
        let campaign = self.campaign();
        let (job, time) = (
            Job::new(&campaign, 0),
            SearchTime::new(self.settings.budget, executor.now()),
        );
        Worker::new(&job, executor, &self.eras, time, false)
            .search()
            .unwrap();
        campaign
            .queue
            .work_off(executor, &self.eras, Scope::Waiting)
            .unwrap();
        campaign.outcome()
    }
}
