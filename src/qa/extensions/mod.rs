//! What the extensions MCP Apps and Skills demand of a server.

mod apps;
mod skills;

use serde_json::{Value, json};

use super::CampaignResult;
use crate::case::{Case, Step, shorthand};
use crate::exec::{Executor, Halt, Mode, Placement, ServerExecutor, Start};
use crate::generate::is_on_real_host;
use crate::protocol::catalog::{Catalog, items};
use crate::report::checks::Mismatch;
use crate::text::clip;

/// Sends requests to one process, and says how each fared.
struct Client<'a> {
    executor: ServerExecutor,
    catalog: &'a Catalog,
}

impl Client<'_> {
    /// The results of the step's requests, or the last reply if that is an error.
    fn play(&mut self, step: Step) -> Result<Result<Vec<Value>, Value>, Halt> {
        let mode = Mode::new(
            Placement::Reuse(Start::Plain),
            self.executor.settings().timing,
        );
        let case = Case::new(self.catalog.revision, [step]);
        let transcript = self.executor.run(&case.into(), mode)?.transcript;
        let own = transcript
            .answered()
            .filter(|(sent, _)| sent.step().is_some());
        let results = own.map(|(_, reply)| {
            reply
                .result()
                .cloned()
                .ok_or(reply.message["error"].clone())
        });
        let all: Result<Vec<_>, _> = results.collect();
        Ok(all.and_then(|all| {
            if all.is_empty() {
                Err("no reply".into())
            } else {
                Ok(all)
            }
        }))
    }

    fn ask(&mut self, method: &str, uri: &str) -> Result<Result<Value, Value>, Halt> {
        let step = Step::request(method, shorthand::literal(json!({"uri": uri})));
        Ok(self
            .play(step)?
            .map(|mut all| all.pop().unwrap_or_default()))
    }

    /// The content, or why there is none. Nothing for a URI that the server might fetch.
    fn read(&mut self, uri: &str) -> Result<Option<Result<Value, String>>, Halt> {
        if is_on_real_host(uri) {
            return Ok(None);
        }
        Ok(Some(match self.ask("resources/read", uri)? {
            Err(error) => Err(format!(
                "resources/read gives {}",
                clip(&error.to_string(), 300)
            )),
            Ok(result) => {
                let mut all = items(&result["contents"]).iter();
                let content = all.find(|it| it["text"].is_string() || it["blob"].is_string());
                content
                    .cloned()
                    .ok_or("resources/read gives no text and no blob".into())
            }
        }))
    }
}

pub fn check(session: &CampaignResult) -> anyhow::Result<Vec<Mismatch>> {
    let mut all = Vec::<Mismatch>::new();
    for catalog in &session.outcome.catalogs {
        let executor = ServerExecutor::new(session.settings, session.interrupt.clone())?;
        let client = &mut Client { executor, catalog };
        for mismatch in apps::check(client)?
            .into_iter()
            .chain(skills::check(client)?)
        {
            // Both eras serve the same.
            if all.iter().all(|known| known.subject != mismatch.subject) {
                all.push(mismatch);
            }
        }
    }
    Ok(all)
}
