//! Registrations with FastMCP and the Python SDK: decorators, `add_tool`, and `Tool(…)` in a list.

use super::code::Code;
use super::definition::{Definition, definition};
use super::values::{Evaluator, Fields};
use crate::qa::inventory::Class;

pub fn find<'a>(code: Code<'a>, values: &Evaluator<'a>) -> Option<Definition<'a>> {
    if code.kind() == "decorator" {
        return decorated(code, values);
    }
    let call = code.call()?;
    let class = match call.name {
        "Tool" => return definition(Class::Tool, code, values),
        "Prompt" => return definition(Class::Prompt, code, values),
        "Resource" | "ResourceTemplate" | "TextResource" | "FileResource" | "BinaryResource"
        | "FunctionResource" => {
            return definition(Class::Resource, code, values);
        }
        "add_tool" | "tool" => Class::Tool,
        "add_prompt" | "prompt" => Class::Prompt,
        "from_function" if call.receiver?.text().ends_with("Tool") => Class::Tool,
        "from_function" if call.receiver?.text().ends_with("Prompt") => Class::Prompt,
        // A decorator that is applied by hand: `mcp.tool(name="add")(add)`.
        _ => {
            let maker = code.field("function")?;
            let function =
                values.resolve(*call.arguments.first().filter(|_| maker.kind() == "call")?)?;
            return applied(code, maker, function, values);
        }
    };
    let options = values.record(code)?;
    let function = values.resolve(call.arguments.first().copied().or(options.get(&["fn"]))?)?;
    let found = of_function(
        class,
        code,
        function,
        &options,
        call.arguments.get(1).copied(),
        values,
    )?;
    Some(found.on(call.receiver))
}

fn decorated<'a>(decorator: Code<'a>, values: &Evaluator<'a>) -> Option<Definition<'a>> {
    let whole = decorator.ancestors().next()?;
    let mut found = applied(
        whole,
        *decorator.children().first()?,
        whole.field("definition")?,
        values,
    )?;
    // Another decorator may change the signature and the docstring.
    if whole.children().len() > 2 {
        (found.arguments, found.description) = (None, None);
    }
    Some(found)
}

/// `decorator` is `mcp.tool` or `mcp.tool(…)`.
fn applied<'a>(
    at: Code<'a>,
    decorator: Code<'a>,
    function: Code<'a>,
    values: &Evaluator<'a>,
) -> Option<Definition<'a>> {
    let callee = decorator.field("function").unwrap_or(decorator);
    let class = match callee.last_name() {
        "tool" | "mcp_tool" => Class::Tool,
        "resource" | "mcp_resource" => Class::Resource,
        "prompt" | "mcp_prompt" => Class::Prompt,
        _ => return None,
    };
    let call = decorator.call();
    let options = call
        .as_ref()
        .and_then(|_| values.record(decorator))
        .unwrap_or_default();
    let first = call.and_then(|call| call.arguments.first().copied());
    let found = of_function(class, at, function, &options, first, values)?;
    Some(found.on(callee.access().map(|(server, _)| server)))
}

fn of_function<'a>(
    class: Class,
    at: Code<'a>,
    function: Code<'a>,
    options: &Fields<'a>,
    positional_id: Option<Code<'a>>,
    values: &Evaluator<'a>,
) -> Option<Definition<'a>> {
    let parameters = function
        .field("parameters")
        .filter(|_| function.kind() == "function_definition")?;
    let id = match options
        .get(if class == Class::Resource {
            &["uri"]
        } else {
            &["name"]
        })
        .or(positional_id)
    {
        Some(given) => values.string(given),
        None if options.is_open || class == Class::Resource => None,
        None => function.field("name").map(|name| name.text().to_owned()),
    };
    let docstring = || {
        function
            .field("body")?
            .children()
            .first()
            .copied()
            .filter(|first| first.bare().is_string())
    };
    let description = options
        .get(&["description"])
        .or_else(docstring)
        .filter(|_| !options.is_open);
    let is_whole = class != Class::Resource && options.get(&["exclude_args"]).is_none();
    Some(Definition {
        description: description.and_then(|text| values.string(text)),
        arguments: arguments(parameters, values).filter(|_| is_whole),
        handler: Some(function),
        ..Definition::new(class, id, at)
    })
}

/// The parameters that a client gives; none if some might be injected or renamed.
fn arguments<'a>(parameters: Code<'a>, values: &Evaluator<'a>) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for parameter in parameters.children() {
        let name = parameter
            .descendants()
            .find(|part| part.kind() == "identifier")
            .map(Code::text);
        let annotation = parameter
            .field("type")
            .and_then(|kind| kind.children().first().copied());
        let spelled_out = annotation.map(|kind| values.resolve(kind).unwrap_or(kind));
        let spelled_out = spelled_out
            .filter(|kind| kind.kind() != "class_definition")
            .map_or("", Code::text);
        let default = parameter
            .field("value")
            .map(|value| values.resolve(value).unwrap_or(value));
        let is_injected = default
            .and_then(Code::call)
            .is_some_and(|call| call.name != "Field");
        let is_context = annotation.is_some_and(|kind| kind.text().contains("Context"));
        let is_odd = |text: &str| {
            ["alias", "Depends", "Resolve", "Context"]
                .iter()
                .any(|word| text.contains(word))
        };
        match name {
            None | Some("self" | "cls") => {}
            Some("ctx" | "context" | "_ctx") if is_context => {}
            Some("ctx" | "context") => return None,
            _ if is_injected || is_odd(parameter.text()) || is_odd(spelled_out) => return None,
            _ if parameter.text().starts_with('*') => return None,
            Some(name) => names.push(name.to_owned()),
        }
    }
    Some(names)
}
