//! Sessions opened out of order, twice, wrongly or not at all. Each such case costs a process.

use arbitrary::Unstructured;
use serde_json::json;

use super::Callable;
use super::choices::Choose;
use super::methods::misfits;
use crate::case::{Action, Case, Step, shorthand};
use crate::protocol::catalog::{Catalog, Listing};
use crate::protocol::messages::{CLIENT_REQUESTS, Method};
use crate::protocol::revision::{Revision, initialize_params};

pub const UNKNOWN_VERSION: &str = "1999-01-01";

pub struct Lifecycle {
    revision: Revision,
    /// Requests that an open session serves.
    work: Vec<Step>,
}

fn initialize(version: impl Into<serde_json::Value>) -> Step {
    Step::request("initialize", initialize_params(version))
}

fn initialized() -> Step {
    Step::notify("notifications/initialized", None)
}

impl Lifecycle {
    pub fn new(catalog: &Catalog, tool: Option<&Callable>) -> Self {
        let listings = Listing::ALL
            .into_iter()
            .filter(|listing| catalog.declares(listing.capability));
        let mut work: Vec<_> = listings
            .map(|listing| Step::request(listing.method, None))
            .collect();
        work.extend(tool.map(Callable::plausible_call));
        work.push(Step::request(catalog.revision.cheapest_method(), None));
        Self {
            revision: catalog.revision,
            work,
        }
    }

    fn broken_initializes(&self) -> Vec<Step> {
        let shape =
            Method::find_anywhere(CLIENT_REQUESTS, "initialize").map(|method| &method.params);
        let broken = shape
            .map(|shape| misfits(shape, &initialize_params(self.revision.date())))
            .unwrap_or_default();
        let requests = broken
            .into_iter()
            .map(|params| Step::request("initialize", params));
        [Step::request("initialize", None)]
            .into_iter()
            .chain(requests)
            .collect()
    }

    fn handshake_cases(&self) -> Vec<Case> {
        let (opened, unopened) = (
            |steps| Case::new(self.revision, steps),
            |steps| Case::unopened(self.revision, steps),
        );
        let own = || initialize(self.revision.date());
        let reconnect = || Step::from(Action::Reconnect);
        let named_version = shorthand::reply("fallback", "/result/protocolVersion");
        let other_era = Step::request(
            "server/discover",
            json!({"_meta": Revision::STATELESS.request_meta()}),
        );
        let mut cases = vec![
            opened(vec![own(), self.work[0].clone()]),
            unopened(self.work.clone()),
            unopened(vec![
                own(),
                reconnect(),
                initialize(UNKNOWN_VERSION).named("fallback"),
                reconnect(),
                initialize(named_version),
            ]),
            unopened(
                [
                    vec![own(), Action::Pause { milliseconds: 50.0 }.into()],
                    self.work.clone(),
                ]
                .concat(),
            ),
            unopened(self.broken_initializes()),
            unopened(vec![initialized(), self.work[0].clone()]),
            opened(vec![other_era]),
            unopened(vec![
                Step::raw("{"),
                Step::message(json!({"jsonrpc": "2.0", "id": 7, "result": {}})),
            ]),
        ];
        let older = Revision::ALL
            .into_iter()
            .filter(|older| *older < self.revision);
        cases.extend(older.map(|older| unopened(vec![initialize(older.date())])));
        cases
    }

    fn stateless_cases(&self) -> Vec<Case> {
        let first = || self.work[0].clone();
        let lists: Vec<_> = self
            .work
            .iter()
            .filter(|step| step.tool_call().is_none())
            .cloned()
            .collect();
        let handshake = || {
            initialize(Revision::NEWEST_HANDSHAKE.date()).delivered(|how| how.without_meta = true)
        };
        vec![
            Case::unopened(
                self.revision,
                [lists.clone(), vec![Action::Reconnect.into()], lists].concat(),
            ),
            Case::new(self.revision, [handshake(), initialized(), first()]),
            Case::unopened(
                self.revision,
                [first().delivered(|how| how.without_meta = true)],
            ),
        ]
    }

    pub fn boundaries(&self) -> Vec<Case> {
        let mut cases = if self.revision.is_stateless() {
            self.stateless_cases()
        } else {
            self.handshake_cases()
        };
        let unfinished = Step::raw("{\"jsonrpc\"").delivered(|how| how.without_newline = true);
        cases.push(Case::new(self.revision, [unfinished, Action::Close.into()]));
        cases
    }

    pub fn random(&self, u: &mut Unstructured) -> Case {
        let mut steps = Vec::new();
        for _ in 0..2 + u.below(5) {
            let step = match u.below(6) {
                0 => Some(initialize(u.one_of(Revision::ALL).date())),
                1 => Some(initialized()),
                2 => u.pick(&self.broken_initializes()).cloned(),
                _ => u.pick(&self.work).cloned(),
            };
            let is_handshake = |step: &Step| step.method() == Some("initialize");
            steps.extend(step.map(|step| {
                let without_meta = is_handshake(&step);
                step.delivered(|how| {
                    how.without_meta = without_meta && self.revision.is_stateless()
                })
            }));
        }
        if u.percent(30) {
            steps = vec![Action::Together(steps).into()];
        }
        Case {
            revision: self.revision,
            open: u.percent(30),
            steps,
        }
    }
}
