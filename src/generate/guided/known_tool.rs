//! One tool, and what is known of it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::facts::{Output, outputs_of, stems};
use crate::case::transcript::{Exchange, Received};
use crate::case::{Step, shorthand};
use crate::generate::Callable;
use crate::protocol::catalog::items;
use crate::protocol::json::walk;
use crate::text;

const MOST_CHAINS: usize = 6;
const MOST_OUTPUTS: usize = 32;
const MOST_CHOICES: usize = 12;
/// Only so much of a description or a message is read.
pub const LONGEST_TEXT: usize = 2000;

pub struct KnownTool {
    pub tool: Callable,
    /// The stems of the words in its name.
    pub words: Vec<String>,
    description: String,
    plausible: OnceCell<Vec<Value>>,
    properties: OnceCell<HashMap<String, Property>>,
    pub successes: u64,
    /// Steps that end in a successful call of it, the shortest first.
    pub chains: Vec<Vec<Step>>,
    /// The chain that has worked twice, with different marks.
    pub recipe: Option<Vec<Step>>,
    pub outputs: Vec<Output>,
    /// The first valid call that it refused.
    pub first_refusal: Option<(Step, Refusal)>,
    /// The successful call that is best for staying in flight.
    pub slow_call: Option<(Duration, Step)>,
    /// Whether the server has sent a request of its own during a call of it.
    pub asks_client: bool,
    /// Whether it has succeeded with no request to an API.
    pub works_locally: bool,
}

/// What the schema says of the members of one name, at any depth.
struct Property {
    description: String,
    choices: Vec<Value>,
}

pub struct Refusal {
    /// As they were sent.
    pub params: Value,
    /// Without the tool's name, which SDKs put in front.
    pub message: String,
    pub shape: u64,
}

impl Refusal {
    pub fn of(sent: &Exchange, reply: &Received) -> Self {
        let message = text::clip(reply.gist(), LONGEST_TEXT);
        let own_name = format!("tool {}", sent.tool().unwrap_or_default());
        let message = message.split_once(&own_name).map_or(&*message, |cut| cut.1);
        let message = message.trim_start_matches([':', ' ']);
        Self {
            params: sent.params().clone(),
            shape: shape_of(&without_quotes(message), sent),
            message: message.into(),
        }
    }
}

impl KnownTool {
    pub fn new(tool: Callable, listing: Option<&Arc<Value>>) -> Self {
        let description = listing.and_then(|listing| listing["description"].as_str());
        Self {
            words: stems(&tool.name),
            description: text::clip(description.unwrap_or_default(), LONGEST_TEXT),
            tool,
            plausible: OnceCell::new(),
            properties: OnceCell::new(),
            successes: 0,
            chains: Vec::new(),
            recipe: None,
            outputs: Vec::new(),
            first_refusal: None,
            slow_call: None,
            asks_client: false,
            works_locally: false,
        }
    }

    pub fn plausible(&self) -> &[Value] {
        self.plausible.get_or_init(|| {
            let all = self.tool.arguments.plausible().into_iter();
            all.filter(shorthand::is_plain).collect()
        })
    }

    /// Whether `steps` are just one of the calls that the schema alone suggests.
    pub fn is_plausible(&self, steps: &[Step]) -> bool {
        let call = steps.first().filter(|_| steps.len() == 1);
        call.and_then(Step::tool_call)
            .is_some_and(|(_, arguments)| self.plausible().contains(arguments))
    }

    /// The schemas of its arguments, by name.
    pub fn arguments(&self) -> impl Iterator<Item = (&String, &Value)> {
        let document = self.tool.arguments.schema().document();
        document["properties"].as_object().into_iter().flatten()
    }

    pub fn requires(&self, argument: &str) -> bool {
        let document = self.tool.arguments.schema().document();
        items(&document["required"]).iter().any(|it| it == argument)
    }

    pub fn description(&self) -> &str {
        &self.description
    }

    pub fn description_of(&self, member: &str) -> &str {
        self.property(member).map_or("", |one| &one.description)
    }

    pub fn choices_of(&self, member: &str) -> &[Value] {
        self.property(member).map_or(&[], |one| &one.choices)
    }

    fn property(&self, member: &str) -> Option<&Property> {
        let document = self.tool.arguments.schema().document();
        let all = self.properties.get_or_init(|| properties_of(document));
        all.get(member)
    }

    pub fn note_outputs(&mut self, sent: &Exchange, reply: &Received) {
        for output in outputs_of(&reply.message, &String::from_utf8_lossy(&sent.head)) {
            let is_known =
                |known: &Output| (&known.at, &known.after) == (&output.at, &output.after);
            if self.outputs.len() < MOST_OUTPUTS && !self.outputs.iter().any(is_known) {
                self.outputs.push(output);
            }
        }
    }

    pub fn add_chain(&mut self, chain: Vec<Step>) {
        if !self.chains.contains(&chain) {
            // The first few came from the most plausible arguments, and stay.
            self.chains.truncate(MOST_CHAINS - 1);
            let at = self
                .chains
                .partition_point(|known| known.len() <= chain.len());
            self.chains.insert(at, chain);
        }
    }

    pub fn adopt(&mut self, recipe: Vec<Step>) {
        // Shorter ones may have worked only thanks to what earlier cases left behind.
        self.chains.retain(|chain| chain.len() >= recipe.len());
        self.add_chain(recipe.clone());
        self.recipe = Some(recipe);
    }

    pub fn forget(&mut self, failed: &[Step]) {
        self.chains.retain(|chain| chain != failed);
        self.recipe.take_if(|recipe| recipe == failed);
    }
}

fn properties_of(document: &Value) -> HashMap<String, Property> {
    let mut all = HashMap::new();
    walk(document, &mut |part| {
        for (name, schema) in part["properties"].as_object().into_iter().flatten() {
            let referred = schema["$ref"]
                .as_str()
                .and_then(|uri| uri.strip_prefix('#'));
            let referred = referred.and_then(|pointer| document.pointer(pointer));
            let parts = [schema, &schema["items"]].into_iter().chain(referred);
            let mut parts = parts.chain(items(&schema["anyOf"]));
            let choices = parts.clone().flat_map(|part| items(&part["enum"]));
            let description = parts.find_map(|part| part["description"].as_str());
            all.entry(name.clone()).or_insert_with(|| Property {
                description: text::clip(description.unwrap_or_default(), LONGEST_TEXT),
                choices: choices.take(MOST_CHOICES).cloned().collect(),
            });
        }
    });
    all
}

/// What an error quotes is an echo, or a hint that goes with the same complaint.
fn without_quotes(message: &str) -> String {
    let complaint = message.split(". ").next().unwrap_or(message);
    complaint.split(['\'', '"', '`']).step_by(2).collect()
}

/// The same for two texts that differ only in numbers and in what they repeat of the request.
pub fn shape_of(text: &str, sent: &Exchange) -> u64 {
    let mut hasher = DefaultHasher::new();
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    let is_own = |word: &&str| {
        word.len() > 1
            && word.bytes().all(|byte| byte.is_ascii_alphabetic())
            && memchr::memmem::find(&sent.head, word.as_bytes()).is_none()
    };
    for word in words.take(40).filter(is_own).take(10) {
        word.hash(&mut hasher);
    }
    hasher.finish()
}
