//! The types that a TypeScript file declares, and those that it gives to what it fetches, as JSON Schema.

use std::collections::HashMap;

use oxc_ast::AstKind;
use oxc_ast::ast::{Expression, TSLiteral, TSSignature, TSType, TSTypeParameterDeclaration};
use oxc_span::{GetSpan, Span};
use serde_json::{Map, Value, json};

use super::parse;

const DEEPEST: usize = 16;
const MOST_PARTS: usize = 4000;
/// Stand in a schema for a type that is named, and for its arguments.
const NAME: &str = "x-name";
const ARGUMENTS: &str = "x-arguments";

#[derive(Default)]
pub struct Types {
    declarations: HashMap<String, Declaration>,
    /// As they are written.
    pub imports: Vec<String>,
    /// Each with the part of the file whose requests it speaks of.
    uses: Vec<(Span, Value)>,
}

struct Declaration {
    parameters: Vec<String>,
    schema: Value,
}

impl Types {
    pub fn of(file: &str, text: &str) -> Self {
        let mut types = Self::default();
        parse::walk(file, text, &mut |node, ancestors| {
            let within = ancestors.iter().rfind(|one| one.is_function_like());
            types.declare(node);
            types.note_use(node, within.map_or(node.span(), GetSpan::span), text);
        });
        types
    }

    fn declare(&mut self, node: AstKind) {
        let names = |all: Option<&TSTypeParameterDeclaration>| {
            Vec::from_iter(
                all.iter()
                    .flat_map(|it| &it.params)
                    .map(|it| it.name.to_string()),
            )
        };
        let (name, parameters, schema) = match node {
            AstKind::TSInterfaceDeclaration(it) => {
                let bases = it.extends.iter().filter_map(|base| {
                    let arguments = base.type_arguments.iter().flat_map(|all| &all.params);
                    Some(named(
                        &base.expression.get_identifier_reference()?.name,
                        arguments,
                    ))
                });
                let parts = Vec::from_iter(bases.chain([object(&it.body.body, 0)]));
                (
                    &it.id,
                    names(it.type_parameters.as_deref()),
                    json!({"allOf": parts}),
                )
            }
            AstKind::TSTypeAliasDeclaration(it) => {
                let schema = schema_of(&it.type_annotation, 0);
                (&it.id, names(it.type_parameters.as_deref()), schema)
            }
            AstKind::ImportDeclaration(it) => return self.imports.push(it.source.value.into()),
            AstKind::ExportAllDeclaration(it) => return self.imports.push(it.source.value.into()),
            _ => return,
        };
        let declaration = Declaration { parameters, schema };
        self.declarations.insert(name.name.into(), declaration);
    }

    fn note_use(&mut self, node: AstKind, function: Span, text: &str) {
        let is_body = |value: &Expression| {
            let source = value.span().source_text(text).trim_end_matches(')');
            source.ends_with(".json(")
                || source.ends_with(".data")
                || source.starts_with("JSON.parse(")
        };
        let found = match node {
            AstKind::CallExpression(call) => {
                let first = call
                    .type_arguments
                    .as_ref()
                    .and_then(|all| all.params.first());
                first.map(|kind| (call.span, kind))
            }
            AstKind::TSAsExpression(cast) if is_body(&cast.expression) => {
                Some((function, &cast.type_annotation))
            }
            AstKind::VariableDeclarator(it) if it.init.as_ref().is_some_and(is_body) => {
                (it.type_annotation.as_ref()).map(|kind| (function, &kind.type_annotation))
            }
            _ => None,
        };
        (self.uses).extend(found.map(|(span, kind)| (span, schema_of(kind, 0))));
    }

    /// Those for a request that is made at `byte`. Their names are looked up in each of `files`.
    pub fn given_at(&self, byte: usize, files: &[&Self]) -> Vec<Value> {
        let is_around = |span: &Span| (span.start as usize..span.end as usize).contains(&byte);
        let around = self.uses.iter().filter(|(span, _)| is_around(span));
        let expand = |(_, it): &(Span, Value)| expanded(it, files, &Map::new(), 0, &mut 0);
        around.map(expand).collect()
    }
}

fn named<'a>(name: &str, arguments: impl Iterator<Item = &'a TSType<'a>>) -> Value {
    json!({NAME: name, ARGUMENTS: Vec::from_iter(arguments.map(|it| schema_of(it, DEEPEST / 2)))})
}

fn object(members: &[TSSignature], depth: usize) -> Value {
    let mut schema = json!({"type": "object", "properties": {}});
    let mut required = Vec::new();
    for member in members {
        if let TSSignature::TSPropertySignature(it) = member
            && let (Some(name), Some(kind)) = (it.key.static_name(), &it.type_annotation)
        {
            schema["properties"][&*name] = schema_of(&kind.type_annotation, depth + 1);
            required.extend((!it.optional).then_some(name));
        }
    }
    schema["required"] = json!(required);
    schema
}

/// Empty for a type that says nothing of JSON.
fn schema_of(kind: &TSType, depth: usize) -> Value {
    let each = |all: &[TSType]| {
        let defined = all
            .iter()
            .filter(|it| !matches!(it, TSType::TSUndefinedKeyword(_)));
        Vec::from_iter(defined.map(|it| schema_of(it, depth + 1)))
    };
    match kind {
        _ if depth > DEEPEST => json!({}),
        TSType::TSStringKeyword(_) => json!({"type": "string"}),
        TSType::TSNumberKeyword(_) => json!({"type": "number"}),
        TSType::TSBooleanKeyword(_) => json!({"type": "boolean"}),
        TSType::TSNullKeyword(_) => json!({"type": "null"}),
        TSType::TSLiteralType(it) => match &it.literal {
            TSLiteral::StringLiteral(text) => json!({"const": text.value.as_str()}),
            TSLiteral::BooleanLiteral(flag) => json!({"const": flag.value}),
            TSLiteral::NumericLiteral(number) => json!({"const": number.value as i64}),
            _ => json!({}),
        },
        TSType::TSArrayType(it) => {
            json!({"type": "array", "items": schema_of(&it.element_type, depth + 1)})
        }
        TSType::TSUnionType(it) => json!({"anyOf": each(&it.types)}),
        TSType::TSIntersectionType(it) => json!({"allOf": each(&it.types)}),
        TSType::TSParenthesizedType(it) => schema_of(&it.type_annotation, depth + 1),
        TSType::TSTypeLiteral(it) => object(&it.members, depth),
        TSType::TSTypeReference(it) => {
            let arguments = each(it.type_arguments.as_ref().map_or(&[], |all| &all.params));
            json!({NAME: it.type_name.to_string(), ARGUMENTS: arguments})
        }
        _ => json!({}),
    }
}

/// With each name replaced by what it stands for. `bound` has the arguments of the type that is being expanded.
fn expanded(
    schema: &Value,
    files: &[&Types],
    bound: &Map<String, Value>,
    depth: usize,
    parts: &mut usize,
) -> Value {
    *parts += 1;
    let mut inner = |part: &Value| expanded(part, files, bound, depth, parts);
    let name = match schema {
        Value::Array(all) => return all.iter().map(inner).collect(),
        Value::Object(all) => match all.get(NAME).and_then(Value::as_str) {
            Some(name) => name,
            None => return all.iter().map(|(word, it)| (word, inner(it))).collect(),
        },
        other => return other.clone(),
    };
    let arguments = inner(&schema[ARGUMENTS]);
    let declared = files.iter().find_map(|file| file.declarations.get(name));
    match (name, bound.get(name), declared) {
        (_, Some(argument), _) => argument.clone(),
        ("Array" | "ReadonlyArray", ..) => json!({"type": "array", "items": arguments[0]}),
        ("Promise" | "Readonly", ..) => arguments[0].clone(),
        (.., Some(declared)) if depth < DEEPEST / 2 && *parts < MOST_PARTS => {
            let given = (0..).map(|index| arguments[index].clone());
            let bound = declared.parameters.iter().cloned().zip(given).collect();
            expanded(&declared.schema, files, &bound, depth + 1, parts)
        }
        _ => json!({}),
    }
}
