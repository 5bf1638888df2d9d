//! MCP Apps: the view that a tool names is a `ui://` resource of one type. It need not be listed.

use std::collections::BTreeMap;

use super::Client;
use crate::exec::Halt;
use crate::protocol::offer::APP_TYPE;
use crate::protocol::rules::{self, Severity};
use crate::report::checks::Mismatch;
use crate::text::clip;

const SCHEME: &str = "ui://";
const MOST_VIEWS: usize = 200;

pub(super) fn check(client: &mut Client) -> Result<Vec<Mismatch>, Halt> {
    let catalog = client.catalog;
    let listed = catalog
        .resources
        .iter()
        .filter(|uri| uri.starts_with(SCHEME));
    let mut views = BTreeMap::from_iter(listed.map(|uri| (&**uri, None)));
    for tool in &catalog.tools {
        let meta = &tool.listing["_meta"];
        let uri = (meta["ui"]["resourceUri"].as_str()).or(meta["ui/resourceUri"].as_str());
        views.extend(uri.map(|uri| (uri, Some(&tool.name))));
    }
    let mut mismatches = Vec::new();
    for (uri, tool) in views.into_iter().take(MOST_VIEWS) {
        let (problem, evidence) = match client.read(uri)? {
            _ if !uri.starts_with(SCHEME) => {
                ("is not under ui://", "hosts take no other scheme".into())
            }
            Some(Err(evidence)) => ("cannot be read", evidence),
            Some(Ok(content)) => {
                let given = content["mimeType"].as_str().unwrap_or("none");
                // Other conventions share the scheme, and add a suffix or have a type of their own.
                let is_foreign = tool.is_none() && !["text/html", "none"].contains(&given);
                if is_foreign || given.replace(' ', "").eq_ignore_ascii_case(APP_TYPE) {
                    continue;
                }
                (
                    "has another type",
                    format!("expected: {APP_TYPE}\nbut got: {}", clip(given, 200)),
                )
            }
            None => continue,
        };
        let owner = tool
            .map(|name| format!(" of tool {name}"))
            .unwrap_or_default();
        let title = format!("The view {}{owner} {problem}", clip(uri, 200));
        let mut mismatch =
            Mismatch::new(&rules::APP_RESOURCE_SERVED, uri, title).shown_by(evidence, None);
        // No host opens it unasked.
        mismatch.severity = mismatch
            .severity
            .filter(|_| tool.is_some())
            .or(Some(Severity::Low));
        mismatches.push(mismatch);
    }
    Ok(mismatches)
}
