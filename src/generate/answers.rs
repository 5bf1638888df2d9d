//! The client's half: helpful answers to what a server asks, so that the tools that ask can succeed.

use serde_json::{Value, json};

use super::value::{Generator, Hints};
use crate::protocol::catalog::items;
use crate::schema::Schema;

/// What the client that we play has to offer.
#[derive(Clone, Copy, Default)]
pub struct Helper<'a> {
    /// As `file://` URIs.
    pub roots: &'a [String],
    /// The model calls a tool whenever it is offered one, not only the first time.
    pub always_uses_tools: bool,
}

impl Helper<'_> {
    /// The result for a request of the server, if the method is one that a client serves.
    pub fn answer(self, method: &str, params: &Value) -> Option<Value> {
        Some(match method {
            "ping" => json!({}),
            "roots/list" => {
                json!({"roots": self.roots.iter().map(|uri| json!({"uri": uri})).collect::<Value>()})
            }
            "sampling/createMessage" => self.sample(params),
            // Consent only: the URL is never opened.
            "elicitation/create" if params["mode"] == "url" => json!({"action": "accept"}),
            "elicitation/create" => match plausible_for(&params["requestedSchema"]) {
                Some(content) => json!({"action": "accept", "content": content}),
                None => json!({"action": "decline"}),
            },
            _ => return None,
        })
    }

    fn sample(self, params: &Value) -> Value {
        let messages = items(&params["messages"]);
        let has_results = messages
            .iter()
            .flat_map(blocks_of)
            .any(|block| block["type"] == "tool_result");
        let uses_tools = match params["toolChoice"]["mode"].as_str() {
            Some("none") => false,
            mode => mode == Some("required") || !has_results || self.always_uses_tools,
        };
        let tools = items(&params["tools"]);
        // Two at once, since servers tend to expect one.
        let uses: Vec<_> = tools.iter().cycle().take(2).zip(1..).map(|(tool, number)| {
            let input = plausible_for(&tool["inputSchema"]).unwrap_or_else(|| json!({}));
            json!({"type": "tool_use", "id": format!("use-{}-{number}", messages.len()), "name": tool["name"], "input": input})
        }).collect();
        let (content, reason) = if uses_tools && !uses.is_empty() {
            (uses.into(), "toolUse")
        } else {
            (json!({"type": "text", "text": "Yes."}), "endTurn")
        };
        json!({"role": "assistant", "content": content, "model": "shakedown", "stopReason": reason})
    }
}

/// The content of a sampling message, which is one block or an array of them.
pub fn blocks_of(message: &Value) -> &[Value] {
    let content = &message["content"];
    content
        .as_array()
        .map_or(std::slice::from_ref(content), Vec::as_slice)
}

/// A generator for a form's content or a tool's input.
pub fn generator_for(schema: &Value) -> Option<Generator> {
    let mut document = Some(schema.clone()).filter(Value::is_object)?;
    document["type"] = "object".into();
    Generator::new(
        &Schema::compile_or_draft7(&document).ok()?,
        &Hints::default(),
    )
    .ok()
}

fn plausible_for(schema: &Value) -> Option<Value> {
    generator_for(schema)?.plausible().into_iter().next()
}
