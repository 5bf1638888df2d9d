//! Registrations with the TypeScript SDK: `registerTool`, `tool`, and their kin for resources and prompts.

use super::code::Code;
use super::definition::{Definition, definition};
use super::values::Evaluator;
use crate::qa::inventory::Class;

pub fn find<'a>(code: Code<'a>, values: &Evaluator<'a>) -> Option<Definition<'a>> {
    let call = code.call()?;
    let (class, has_config) = match call.name {
        "registerTool" | "registerToolTask" => (Class::Tool, true),
        "tool" => (Class::Tool, false),
        "registerPrompt" => (Class::Prompt, true),
        "prompt" => (Class::Prompt, false),
        "registerResource" | "resource" => (Class::Resource, true),
        "addTool" => return definition(Class::Tool, *call.arguments.first()?, values),
        "addPrompt" => return definition(Class::Prompt, *call.arguments.first()?, values),
        "addResource" | "addResourceTemplate" => {
            return definition(Class::Resource, *call.arguments.first()?, values);
        }
        _ => return None,
    };
    let receiver = call.receiver?;
    let [name, details @ .., handler] = &call.arguments[..] else {
        return None;
    };
    let (id, details) = match (class, details) {
        (Class::Resource, [address, details @ ..]) => (uri(*address, values), details),
        (Class::Resource, []) => return None,
        _ => (values.string(*name), details),
    };
    let mut found = Definition::new(class, id, code).on(Some(receiver));
    found.handler = values.resolve(*handler);
    if has_config {
        let config = details
            .first()
            .and_then(|config| values.record(*config))
            .filter(|config| !config.is_open);
        let member = |keys| config.as_ref()?.get(keys);
        found.description = member(&["description"]).and_then(|text| values.string(text));
        found.arguments =
            member(&["inputSchema", "argsSchema"]).and_then(|schema| values.properties(schema));
    } else {
        // A description, a shape and annotations may each be left out.
        found.description = details.first().and_then(|text| values.string(*text));
        let shape = details.get(usize::from(found.description.is_some()));
        let is_hint = |name: &String| name.ends_with("Hint") || name == "title";
        found.arguments = shape
            .and_then(|shape| values.properties(*shape))
            .filter(|names| !names.iter().all(is_hint));
    }
    Some(found)
}

/// A call such as `tool("name", …, handler)` of a function of the server's own, which may register a tool.
pub fn through_helper<'a>(code: Code<'a>, values: &Evaluator<'a>) -> Option<Definition<'a>> {
    let call = code.call().filter(|call| call.receiver.is_none())?;
    let [name, .., handler] = &call.arguments[..] else {
        return None;
    };
    let mut found = Definition::new(Class::Tool, Some(values.string(*name)?), code);
    found.handler = Some(values.resolve(*handler).filter(|one| one.is_function())?);
    Some(found)
}

/// A URI, or that of `new ResourceTemplate(uri, …)`.
fn uri<'a>(address: Code<'a>, values: &Evaluator<'a>) -> Option<String> {
    match values.resolve(address)?.call() {
        Some(call) if call.name == "ResourceTemplate" => values.string(*call.arguments.first()?),
        _ => values.string(address),
    }
}
