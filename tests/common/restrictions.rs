//! For each thing that a client refuses, a server that has it and one that comes close.

use serde_json::{Value, json};

use super::{PYTHON, Scratch, in_repository};

pub struct Refused {
    pub name: &'static str,
    /// What the server's script has in place of its usual parts.
    pub firing: fn() -> Value,
    pub near: fn() -> Value,
    /// One that refuses it.
    pub client: &'static str,
}

macro_rules! refused {
    ($($name:ident by $client:literal: $firing:expr, $near:expr;)*) => {
        &[$(Refused { name: stringify!($name), client: $client, firing: || $firing, near: || $near }),*]
    };
}

fn input(member: &str, value: Value) -> Value {
    json!({"inputSchema": {"type": "object", member: value}})
}

fn argument(schema: Value) -> Value {
    input("properties", json!({"a": schema}))
}

fn draft7(mut parts: Value) -> Value {
    parts["inputSchema"]["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    parts
}

fn output(schema: Value, value: Value) -> Value {
    let structure = json!({"a": value});
    let result = json!({"content": [{"type": "text", "text": structure.to_string()}], "structuredContent": structure});
    json!({"outputSchema": {"type": "object", "properties": {"a": schema}, "$defs": {"n": {}}}, "result": result})
}

fn in_dialect(path: &str) -> Value {
    let mut parts = output(json!({}), json!(1));
    parts["outputSchema"]["$schema"] = path.into();
    parts
}

fn error_with(value: Value) -> Value {
    let mut parts = output(json!({"type": "number"}), value);
    parts["result"]["isError"] = true.into();
    parts
}

fn saying(text: &str) -> Value {
    json!({"result": {"content": [{"type": "text", "text": text}]}})
}

fn node(child: Value) -> Value {
    let mut parts = argument(json!({"$ref": "#/$defs/node"}));
    parts["inputSchema"]["$defs"] =
        json!({"node": {"properties": {"child": child}}, "leaf": {"type": "string"}});
    parts
}

pub const REFUSED: &[Refused] = refused! {
    root_combinator by "anthropic": input("anyOf", json!([{}])), argument(json!({"anyOf": [{}]}));
    array_items by "vscode": argument(json!({"type": "array"})), argument(json!({"type": "string", "default": {"type": "array"}}));
    input_tuple by "anthropic": draft7(argument(json!({"items": [{}]}))), draft7(argument(json!({"items": {}})));
    output_tuple by "typescript": output(json!({"prefixItems": [{}], "items": false}), json!([1])), output(json!({"prefixItems": [{}], "maxItems": 1}), json!([1]));
    recursive_ref by "gemini": node(json!({"$ref": "#/$defs/node"})), node(json!({"$ref": "#/$defs/leaf"}));
    external_ref by "python": output(json!({"$ref": "https://schemas.invalid/n"}), json!(1)), output(json!({"$ref": "#/$defs/n"}), json!(1));
    output_dialect by "typescript": in_dialect("http://json-schema.org/draft-04/schema#"), in_dialect("https://json-schema.org/draft/2019-09/schema");
    boolean_property by "typescript": argument(json!(true)), argument(json!({"additionalProperties": true}));
    enum_strings by "gemini": argument(json!({"enum": [1, 2]})), argument(json!({"enum": ["1", "2"]}));
    type_list by "cursor": argument(json!({"type": ["string", "null"]})), input("properties", json!({"type": {"type": "string"}}));
    name_characters by "openai": json!({"name": "a.b"}), json!({"name": "a_b-C9"});
    name_start by "gemini": json!({"name": "3d_view"}), json!({"name": "_3d_view"});
    name_length by "openai": json!({"name": "a".repeat(65)}), json!({"name": "a".repeat(64)});
    property_name by "claude-code": input("properties", json!({"$filter": {}})), argument(json!({"properties": {"$filter": {}}}));
    tool_count by "openai": json!({"count": 129}), json!({"count": 128});
    error_structure by "typescript": error_with(json!("none")), error_with(json!(0));
    lone_surrogate by "python": saying("cut at <ud83d>"), saying(r"whole <ud83d><ude00>, and \ud83d spelled out");
    result_size by "claude-code": saying(&"word ".repeat(10_001)), saying(&"wörd ".repeat(10_000));
};

impl Refused {
    pub fn rule(&self) -> String {
        format!("compat-{}", self.name.replace('_', "-"))
    }
}

/// Writes the script with these parts. Gives the name of its first tool, and the command of its server.
pub fn scripted(scratch: &Scratch, parts: &Value) -> (String, Vec<String>) {
    let name = parts["name"].as_str().unwrap_or("first");
    let mut first = json!({"name": name, "inputSchema": {"type": "object"}});
    for member in ["inputSchema", "outputSchema"]
        .into_iter()
        .filter(|one| parts.get(one).is_some())
    {
        first[member] = parts[member].clone();
    }
    let others = (1..parts["count"].as_u64().unwrap_or(1))
        .map(|index| json!({"name": format!("t{index}"), "inputSchema": {"type": "object"}}));
    let result = parts
        .get("result")
        .cloned()
        .unwrap_or(json!({"content": []}));
    let script =
        json!({"tools": Value::from_iter([first].into_iter().chain(others)), "result": result});
    // Rust's texts cannot hold half a character.
    let file = scratch.write(
        "script.json",
        script.to_string().replace("<u", r"\u").replace('>', ""),
    );
    let server = in_repository("tests/servers/scripted.py");
    (
        name.into(),
        vec![
            PYTHON.clone(),
            "-SB".into(),
            server,
            file.display().to_string(),
        ],
    )
}
