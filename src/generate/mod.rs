//! Makes and mutates inputs. Nothing here does I/O.
//!
//! `value` makes values for a JSON Schema. The other modules are sources of whole cases.

pub mod answers;
pub mod checklist;
pub mod choices;
mod envelopes;
pub mod follow_ups;
mod frames;
pub mod guided;
mod http;
mod lifecycle;
mod methods;
mod prompts;
mod resources;
mod tool_calls;
mod utilities;
pub mod value;

use std::sync::Arc;

use arbitrary::Unstructured;

pub use frames::FrameSizes;
pub use resources::is_on_real_host;

use crate::case::{Case, Step};
use crate::protocol::catalog::{Catalog, Listing};
use value::Generator;

/// One family of cases for one server, in one revision.
pub trait Source: Send + Sync {
    /// Its share of the effort. All sources together come to about 100.
    fn share(&self) -> f64;

    /// The cases that every run should try, most valuable first.
    fn boundaries(&self) -> Vec<Case>;

    fn random(&self, u: &mut Unstructured) -> Case;

    /// Whether its cases take a fresh server, so that cheaper ones should have the first turns.
    fn takes_restarts(&self) -> bool {
        false
    }

    /// Whether its random cases are each one ordinary request, so that many can be in flight at once.
    fn makes_single_calls(&self) -> bool {
        false
    }

    /// A case near one of this source's that succeeded.
    fn mutate(&self, _succeeded: &Case, u: &mut Unstructured) -> Case {
        self.random(u)
    }
}

/// A tool that may be called, with the generator of its arguments.
#[derive(Clone)]
pub struct Callable {
    pub name: String,
    pub is_read_only: bool,
    /// It can be called only as a task of 2025-11-25.
    pub needs_task: bool,
    pub arguments: Arc<Generator>,
}

impl Callable {
    /// The call that is most likely to succeed.
    fn plausible_call(&self) -> Step {
        let best = self.arguments.plausible().into_iter().next();
        self.call(best.unwrap_or_else(|| self.arguments.simplest()))
    }

    fn call(&self, arguments: serde_json::Value) -> Step {
        let call = Step::call(&self.name, crate::case::recipe::literal(arguments));
        utilities::as_task(call, self.needs_task.then(|| serde_json::json!({})))
    }

    /// The likely call with the most arguments.
    fn fullest_call(&self) -> Step {
        let likely = self.arguments.plausible().into_iter().rev();
        let fullest =
            likely.max_by_key(|arguments| arguments.as_object().map(serde_json::Map::len));
        self.call(fullest.unwrap_or_else(|| self.arguments.simplest()))
    }
}

/// Every source that applies to `catalog`. Only the tools in `callable` are ever called.
pub fn sources(
    catalog: &Catalog,
    callable: &[Callable],
    sizes: FrameSizes,
) -> Vec<Box<dyn Source>> {
    let revision = catalog.revision;
    let mut sources: Vec<Box<dyn Source>> =
        vec![Box::new(methods::Methods::new(catalog, callable))];
    for tool in callable {
        sources.push(Box::new(tool_calls::ToolCalls::new(
            catalog,
            tool.clone(),
            callable.len(),
        )));
    }
    if catalog.declares("resources") {
        sources.push(Box::new(resources::Resources::new(catalog)));
    }
    if catalog.declares("prompts") {
        sources.push(Box::new(prompts::Prompts::new(catalog)));
    }
    sources.push(Box::new(envelopes::Envelopes {
        revision,
        method: harmless_method(catalog),
    }));
    sources.push(Box::new(frames::Frames { revision, sizes }));
    sources.push(Box::new(utilities::Utilities::new(catalog, callable)));
    if catalog.transport.is_http() {
        sources.push(Box::new(http::Http::new(catalog, callable)));
    }
    sources.push(Box::new(lifecycle::Lifecycle::new(
        catalog,
        callable.first(),
    )));
    sources
}

/// A method that reaches a handler of the server and changes nothing.
fn harmless_method(catalog: &Catalog) -> &'static str {
    let listing = Listing::ALL
        .into_iter()
        .find(|listing| catalog.declares(listing.capability));
    listing.map_or(catalog.revision.cheapest_method(), |listing| listing.method)
}
