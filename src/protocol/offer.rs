//! The capabilities that a client declares.

use serde_json::{Value, json};

use super::meta;
use super::revision::{Revision, initialize_params};

/// The extension MCP Apps, and the type of its resources.
const APPS: &str = "io.modelcontextprotocol/ui";
pub const APP_TYPE: &str = "text/html;profile=mcp-app";

/// What a server may ask of us.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ClientCapabilities {
    pub roots: bool,
    pub sampling: bool,
    pub sampling_tools: bool,
    pub sampling_context: bool,
    pub form: bool,
    pub url: bool,
    pub tasks: bool,
}

impl ClientCapabilities {
    /// Everything that `revision` lets a client declare.
    pub fn full(revision: Revision) -> Value {
        let mut offer = json!({"roots": {}, "sampling": {}});
        if !revision.is_stateless() {
            offer["roots"]["listChanged"] = true.into();
        }
        if revision >= Revision::Jun2025 {
            offer["elicitation"] = json!({});
            // Some servers list a tool only for a client that can show its view.
            offer["extensions"] = json!({APPS: {"mimeTypes": [APP_TYPE]}});
        }
        if revision >= Revision::Nov2025 {
            offer["sampling"] = json!({"tools": {}, "context": {}});
            offer["elicitation"] = json!({"form": {}, "url": {}});
        }
        if revision.is_stateless() {
            offer["extensions"][meta::TASKS] = json!({});
        }
        offer
    }

    pub fn of(capabilities: &Value) -> Self {
        let has = |pointer: &str| capabilities.pointer(pointer).is_some();
        let url = has("/elicitation/url");
        Self {
            roots: has("/roots"),
            sampling: has("/sampling"),
            sampling_tools: has("/sampling/tools"),
            sampling_context: has("/sampling/context"),
            form: has("/elicitation/form") || (has("/elicitation") && !url),
            url,
            tasks: capabilities["extensions"].get(meta::TASKS).is_some(),
        }
    }

    /// Whether the capability that `method` belongs to is declared, in any mode.
    pub fn covers(self, method: &str) -> bool {
        match method {
            "roots/list" => self.roots,
            "sampling/createMessage" => self.sampling,
            "elicitation/create" => self.form || self.url,
            _ => true,
        }
    }
}

/// The params of an `initialize` that declares everything that we can do in `revision`.
pub fn opening_params(revision: Revision) -> Value {
    let mut params = initialize_params(revision.date());
    params["capabilities"] = ClientCapabilities::full(revision);
    params
}
