//! A property for `init` to show, made of the server's own tools.

use std::time::Duration;

use serde_json::Value;
use toml::Value as Toml;

use crate::exec::ServerExecutor;
use crate::exec::survey::{self, Opening};
use crate::generate::value::{is_among, words_of};
use crate::options::TargetArgs;
use crate::protocol::catalog::{Tool, items};
use crate::protocol::revision::Revision;
use crate::signals;

const LONGEST_START: Duration = Duration::from_secs(10);

/// For a server that cannot be started yet, or not in a sandbox.
pub const GENERAL: &str = r#"[[property]]
name = "a discount never raises the total"
steps = [
  { call = "open_cart", as = "before" },
  { call = "discount", as = "after", from = { cart = "before.result.id" } },
]
holds = "after.result.total <= before.result.total"
"#;

pub struct NotStarted;

/// Starts the server in the sandbox to list its tools, and calls none.
pub fn for_server(command: &[String], target: &TargetArgs) -> Result<Option<String>, NotStarted> {
    let target = TargetArgs {
        command: command.iter().map(Into::into).collect(),
        require_sandbox: true,
        start_timeout: Some(LONGEST_START),
        ..target.clone()
    };
    let opened = || {
        let settings = target.resolve().ok()?;
        let mut executor = ServerExecutor::new(&settings, signals::interrupt().ok()?).ok()?;
        survey::open(&mut executor, settings.timing, Revision::NEWEST_HANDSHAKE).ok()
    };
    match opened() {
        Some(Opening::Open(catalog, _)) => Ok(of_tools(&catalog.tools)),
        _ => Err(NotStarted),
    }
}

fn has_verb(tool: &Tool, verbs: &[&str]) -> bool {
    words_of(&tool.name)
        .iter()
        .any(|word| is_among(word, verbs))
}

fn required(tool: &Tool) -> impl Iterator<Item = &str> {
    let names = items(&tool.listing["inputSchema"]["required"]);
    names.iter().filter_map(Value::as_str)
}

fn of_tools(tools: &[Tool]) -> Option<String> {
    let is_reader = |tool: &&Tool| tool.is_read_only() || has_verb(tool, &["get", "read", "list"]);
    let readers = || tools.iter().filter(is_reader);
    let stored = |maker: &Tool| {
        let is_text =
            |name: &&str| maker.listing["inputSchema"]["properties"][name]["type"] == "string";
        let (text, noun) = (required(maker).find(is_text)?, words_of(&maker.name).pop()?);
        let reader = readers().find(|it| has_verb(it, &[&noun]) && required(it).count() == 1)?;
        let key = required(reader).next()?;
        let source = match required(maker).any(|name| name == key) {
            true => format!("made.arguments[{key:?}]"),
            false => "made.result.id".into(),
        };
        let steps = [
            format!(
                "call = {}, as = \"made\", with = {{ {} = \"olive oil\" }}",
                quoted(&maker.name),
                quoted(text)
            ),
            format!(
                "call = {}, as = \"read\", from = {{ {} = {} }}",
                quoted(&reader.name),
                quoted(key),
                quoted(&source)
            ),
        ];
        Some((
            format!("{} shows what {} has made", reader.name, maker.name),
            steps,
            "shows(read, 'olive oil')",
        ))
    };
    let twice = |tool: &Tool| {
        let from = required(tool).map(|name| {
            format!(
                "{} = {}",
                quoted(name),
                quoted(&format!("first.arguments[{name:?}]"))
            )
        });
        let call = quoted(&tool.name);
        let steps = [
            format!("call = {call}, as = \"first\""),
            format!(
                "call = {call}, as = \"second\", from = {{ {} }}",
                Vec::from_iter(from).join(", ")
            ),
        ];
        (
            format!("{} answers the same twice", tool.name),
            steps,
            "first.arguments != second.arguments or first.text == second.text",
        )
    };
    let mut makers = tools
        .iter()
        .filter(|tool| has_verb(tool, &["create", "add", "save", "write"]));
    let (name, [first, second], holds) = makers
        .find_map(stored)
        .or_else(|| readers().next().or(tools.first()).map(twice))?;
    let (name, holds) = (quoted(&name), quoted(holds));
    Some(format!(
        "[[property]]\nname = {name}\nsteps = [\n  {{ {first} }},\n  {{ {second} }},\n]\nholds = {holds}\n"
    ))
}

/// On one line, whatever the server has put in a name.
fn quoted(text: &str) -> String {
    Toml::from(crate::text::one_line(text)).to_string()
}
