//! What the readers of all languages share: a registration, and the forms that are written as in the protocol.

use super::code::Code;
use super::values::Evaluator;
use crate::protocol::catalog::Listing;
use crate::qa::inventory::Class;

/// A registration as a language's reader sees it.
pub struct Definition<'a> {
    pub class: Class,
    pub id: Option<String>,
    pub at: Code<'a>,
    pub server: &'a str,
    pub description: Option<String>,
    pub arguments: Option<Vec<String>>,
    pub is_optional: bool,
    /// The function that serves it.
    pub handler: Option<Code<'a>>,
}

impl<'a> Definition<'a> {
    pub fn new(class: Class, id: Option<String>, at: Code<'a>) -> Self {
        Self {
            class,
            id,
            at,
            server: "",
            description: None,
            arguments: None,
            is_optional: false,
            handler: None,
        }
    }

    pub fn on(self, server: Option<Code<'a>>) -> Self {
        Self {
            server: server.map_or("", Code::text),
            ..self
        }
    }

    /// Names the block or the list that holds this registration, unless something may skip it there.
    pub fn group(&self) -> Option<String> {
        const HOLDERS: &[&str] = &[
            "module",
            "program",
            "source_file",
            "block",
            "statement_block",
            "statement_list",
            "declaration_list",
            "list",
            "array",
            "literal_value",
        ];
        // A constant proves nothing: its neighbours may be used while it is not.
        const DOUBTS: &[&str] = &[
            "if_statement",
            "conditional_expression",
            "ternary_expression",
            "boolean_operator",
            "binary_expression",
            "assignment",
            "variable_declarator",
            "short_var_declaration",
            "var_spec",
            "let_declaration",
            "const_item",
            "arrow_function",
            "lambda",
        ];
        let mut statement = self.at;
        for outer in self
            .at
            .ancestors()
            .take_while(|outer| !DOUBTS.contains(&outer.kind()))
        {
            if HOLDERS.contains(&outer.kind()) {
                let may_leave = |earlier: Code| {
                    earlier.bare().kind().starts_with("if_") && earlier.text().contains("return")
                };
                let is_certain = !self.is_optional && !statement.predecessors().any(may_leave);
                let Self { class, server, .. } = self;
                return is_certain
                    .then(|| format!("{} {} {server} {class}", outer.file.name, outer.node.id()));
            }
            statement = outer;
        }
        None
    }
}

const SCHEMA_KEYS: &[&str] = &["inputSchema", "input_schema", "InputSchema", "parameters"];

/// An item whose members are named as in the protocol, be it an object, a struct or a constructor's call.
pub fn definition<'a>(
    class: Class,
    code: Code<'a>,
    values: &Evaluator<'a>,
) -> Option<Definition<'a>> {
    let record = values.record(code)?;
    let id = record.get(match class {
        Class::Resource => &["uri", "uriTemplate", "uri_template", "URI", "URITemplate"],
        _ => &["name", "Name"],
    })?;
    let string = |code: Code<'a>| match values.resolve(code)?.call() {
        Some(call) if call.name.ends_with("Url") => values.string(*call.arguments.first()?),
        _ => values.string(code),
    };
    let arguments = match class {
        Class::Tool => record
            .get(SCHEMA_KEYS)
            .and_then(|schema| values.properties(schema)),
        _ => record
            .get(&["arguments", "Arguments"])
            .and_then(|list| values.argument_names(list)),
    };
    Some(Definition {
        description: record.get(&["description", "Description"]).and_then(string),
        arguments,
        ..Definition::new(class, string(id), values.resolve(code)?)
    })
}

/// What a handler of the low-level kind lists: plain objects, known by their shape or by their list.
pub fn written_out<'a>(code: Code<'a>, values: &Evaluator<'a>) -> Vec<Definition<'a>> {
    let is_object = matches!(code.kind(), "object" | "dictionary");
    let Some(record) = is_object.then(|| values.record(code)).flatten() else {
        return Vec::new();
    };
    let mut found = Vec::new();
    if record.get(&SCHEMA_KEYS[..2]).is_some() {
        found.extend(definition(Class::Tool, code, values));
    }
    for listing in Listing::ALL {
        let entries = record
            .get(&[listing.items])
            .and_then(|list| values.list(list));
        found.extend(
            entries
                .into_iter()
                .flatten()
                .filter_map(|entry| definition(Class::of(listing), entry, values)),
        );
    }
    found
}
