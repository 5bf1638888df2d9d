//! Reads a document into a [`Graph`], following its references.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use referencing::{Draft, Error, Registry, Resolver};
use serde_json::{Map, Value};

use super::Pattern;
use super::error::{SchemaError, brief};
use super::graph::{Bound, Declared, Graph, Node, NodeId, Rule, Types};
use super::number::{EXACT_LIMIT, to_f64};

const BASE_URI: &str = "json-schema:///";
const MOST_NODES: usize = 20_000;
const MOST_PATTERNS: usize = 500;

type Keywords = Map<String, Value>;
type Result<T> = std::result::Result<T, SchemaError>;

pub fn resolve(document: &Value, draft: Draft) -> Result<Graph> {
    let registry = Registry::new()
        .draft(draft)
        .add(BASE_URI, draft.create_resource_ref(document))
        .and_then(|builder| builder.prepare())
        .map_err(unresolvable)?;
    let base = referencing::uri::from_str(BASE_URI).map_err(unresolvable)?;
    let outside = Place {
        resolver: registry.resolver(base),
        draft,
        pointer: String::new(),
    };
    let mut reader = Reader::default();
    reader.graph.strict_integers = draft == Draft::Draft4;
    reader.graph.disputable = reader.graph.strict_integers;
    reader.child(document, &outside, &[])?;
    while let Some((id, schema, place)) = reader.unread.pop_front() {
        reader.graph.nodes[id] = reader.read(schema, &place)?;
    }
    reader.graph.has_patterns = !reader.patterns.is_empty();
    reader.graph.disputable |= reader.graph.has_patterns;
    Ok(reader.graph)
}

fn unresolvable(error: Error) -> SchemaError {
    match error {
        Error::Unretrievable { uri, .. } => SchemaError::RemoteReference(brief(uri)),
        Error::UnknownSpecification { specification } => {
            SchemaError::UnknownDialect(brief(specification))
        }
        other => SchemaError::Unsupported(brief(other)),
    }
}

/// Where a subschema stands.
struct Place<'r> {
    resolver: Resolver<'r>,
    draft: Draft,
    pointer: String,
}

impl Place<'_> {
    /// Which resource each dynamic anchor is bound to. One subschema reached under two
    /// bindings means two things, and so is two nodes.
    fn bindings(&self) -> BTreeMap<String, String> {
        let mut bound = BTreeMap::new();
        for uri in &self.resolver.dynamic_scope() {
            self.resolver.for_each_dynamic_anchor(uri, |name| {
                bound.insert(name.to_owned(), uri.to_string());
            });
            if self.draft == Draft::Draft201909
                && let Ok(root) = self.resolver.lookup(uri.as_str())
                && root.contents()["$recursiveAnchor"] == true
            {
                bound.insert(String::new(), uri.to_string());
            }
        }
        bound
    }
}

#[derive(Default)]
struct Reader<'r> {
    graph: Graph,
    known: HashMap<(*const Value, BTreeMap<String, String>), NodeId>,
    unread: VecDeque<(NodeId, &'r Value, Place<'r>)>,
    patterns: HashMap<String, Arc<Pattern>>,
}

impl<'r> Reader<'r> {
    fn add(&mut self, node: Node) -> Result<NodeId> {
        if self.graph.nodes.len() >= MOST_NODES {
            let reason = format!("it has more than {MOST_NODES} subschemas");
            return Err(SchemaError::Unsupported(reason));
        }
        self.graph.nodes.push(node);
        Ok(self.graph.nodes.len() - 1)
    }

    fn add_rules(&mut self, rules: Vec<Rule>, disputed: bool) -> Result<NodeId> {
        self.add(Node {
            rules,
            disputed,
            ..Node::default()
        })
    }

    fn enqueue(&mut self, schema: &'r Value, place: Place<'r>) -> Result<NodeId> {
        let key = (std::ptr::from_ref(schema), place.bindings());
        if let Some(id) = self.known.get(&key) {
            return Ok(*id);
        }
        let id = self.add(Node::default())?;
        self.known.insert(key, id);
        self.unread.push_back((id, schema, place));
        Ok(id)
    }

    fn child(&mut self, schema: &'r Value, parent: &Place<'r>, path: &[&str]) -> Result<NodeId> {
        let draft = match parent.draft.detect(schema) {
            Draft::Unknown => parent.draft,
            draft => draft,
        };
        let resolver = parent
            .resolver
            .descend_into(draft.create_resource_ref(schema));
        let mut pointer = parent.pointer.clone();
        for segment in path {
            pointer = format!(
                "{pointer}/{}",
                segment.replace('~', "~0").replace('/', "~1")
            );
        }
        let place = Place {
            resolver: resolver.map_err(unresolvable)?,
            draft,
            pointer,
        };
        self.enqueue(schema, place)
    }

    fn single(&mut self, all: &'r Keywords, name: &str, at: &Place<'r>) -> Result<Option<NodeId>> {
        let schema = keyword(all, name, at);
        schema
            .map(|schema| self.child(schema, at, &[name]))
            .transpose()
    }

    fn list(&mut self, all: &'r Keywords, name: &str, at: &Place<'r>) -> Result<Vec<NodeId>> {
        let schemas = keyword(all, name, at).and_then(Value::as_array);
        (schemas.into_iter().flatten().enumerate())
            .map(|(index, schema)| self.child(schema, at, &[name, &index.to_string()]))
            .collect()
    }

    fn pattern(&mut self, source: &str) -> Result<Arc<Pattern>> {
        if let Some(pattern) = self.patterns.get(source) {
            return Ok(pattern.clone());
        }
        if self.patterns.len() >= MOST_PATTERNS {
            let reason = format!("it has more than {MOST_PATTERNS} patterns");
            return Err(SchemaError::Unsupported(reason));
        }
        let pattern = Arc::new(Pattern::new(source)?);
        self.patterns.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }

    fn read(&mut self, schema: &'r Value, at: &Place<'r>) -> Result<Node> {
        let mut node = Node::default();
        let Some(all) = schema.as_object() else {
            node.rules.extend((schema == false).then_some(Rule::Never));
            return Ok(node);
        };
        let text = |name| all.get(name).and_then(Value::as_str).map(str::to_owned);
        node.format = text("format").or_else(|| text("contentEncoding"));
        node.description = text("description");
        let examples = all.get("examples").and_then(Value::as_array);
        let singles = ["default", "example"]
            .into_iter()
            .filter_map(|name| all.get(name));
        node.examples = singles
            .chain(examples.into_iter().flatten())
            .cloned()
            .collect();

        let rules = &mut node.rules;
        self.references(all, at, rules)?;
        // Up to draft 7, a reference hides the keywords beside it.
        if rules.is_empty() || at.draft > Draft::Draft7 {
            self.scalars(all, at, rules)?;
            self.arrays(all, at, rules)?;
            self.objects(all, at, rules)?;
            self.logic(all, at, rules)?;
            rules.extend(
                self.single(all, "unevaluatedItems", at)?
                    .map(Rule::UnevaluatedItems),
            );
            let unevaluated = self.single(all, "unevaluatedProperties", at)?;
            rules.extend(unevaluated.map(Rule::UnevaluatedProperties));
        }
        self.graph.disputable |= rules.iter().any(|rule| match rule {
            Rule::Minimum(bound) | Rule::Maximum(bound) => {
                to_f64(&bound.limit).abs() >= EXACT_LIMIT
            }
            other => matches!(other, Rule::MultipleOf(_)),
        });
        Ok(node)
    }

    fn references(&mut self, all: &Keywords, at: &Place<'r>, rules: &mut Vec<Rule>) -> Result<()> {
        for name in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let Some(reference) = keyword(all, name, at).and_then(Value::as_str) else {
                continue;
            };
            let found = match name {
                "$ref" => at.resolver.lookup(reference),
                "$dynamicRef" => at.resolver.lookup_dynamic_ref(reference),
                _ => at.resolver.lookup_recursive_ref(),
            };
            let found = found.map_err(|error| match error {
                Error::PointerToNowhere { .. }
                | Error::NoSuchAnchor { .. }
                | Error::InvalidArrayIndex { .. } => SchemaError::Invalid {
                    pointer: format!("{}/{name}", at.pointer),
                    reason: format!("the reference {} leads nowhere", brief(reference)),
                },
                other => unresolvable(other),
            })?;
            let (schema, resolver, draft) = found.into_inner();
            let fragment = reference.strip_prefix('#');
            let pointer = fragment.filter(|path| path.starts_with('/'));
            let place = Place {
                resolver,
                draft,
                pointer: pointer.unwrap_or(&at.pointer).to_owned(),
            };
            rules.push(Rule::Also(self.enqueue(schema, place)?));
        }
        Ok(())
    }

    fn scalars(&mut self, all: &Keywords, at: &Place<'r>, rules: &mut Vec<Rule>) -> Result<()> {
        if let Some(names) = all.get("type") {
            let names = names
                .as_array()
                .map_or(std::slice::from_ref(names), Vec::as_slice);
            let types = names.iter().filter_map(Value::as_str).map(Types::named);
            rules.push(Rule::Type(types.fold(Types::NONE, |all, one| all | one)));
        }
        rules.extend(keyword(all, "const", at).map(|value| Rule::Enum(vec![value.clone()])));
        rules.extend(
            all.get("enum")
                .and_then(Value::as_array)
                .cloned()
                .map(Rule::Enum),
        );
        let number = |name| all.get(name).and_then(Value::as_number).cloned();
        let sides: [(_, _, fn(Bound) -> Rule); 2] = [
            ("minimum", "exclusiveMinimum", Rule::Minimum),
            ("maximum", "exclusiveMaximum", Rule::Maximum),
        ];
        for (closed, open, rule) in sides {
            // Draft 4 writes exclusiveness as a flag beside the limit.
            let flagged = all.get(open) == Some(&Value::Bool(true));
            for (name, exclusive) in [(closed, flagged), (open, true)] {
                rules.extend(number(name).map(|limit| rule(Bound { limit, exclusive })));
            }
        }
        rules.extend(number("multipleOf").map(Rule::MultipleOf));
        for (types, least, most) in [
            (Types::STRING, "minLength", "maxLength"),
            (Types::ARRAY, "minItems", "maxItems"),
            (Types::OBJECT, "minProperties", "maxProperties"),
        ] {
            rules.extend(count(all, least, at).map(|size| Rule::MinSize(types, size)));
            rules.extend(count(all, most, at).map(|size| Rule::MaxSize(types, size)));
        }
        if let Some(source) = all.get("pattern").and_then(Value::as_str) {
            rules.push(Rule::Pattern(self.pattern(source)?));
        }
        Ok(())
    }

    fn arrays(&mut self, all: &'r Keywords, at: &Place<'r>, rules: &mut Vec<Rule>) -> Result<()> {
        let (leading, rest) = match all.get("items") {
            Some(Value::Array(_)) => ("items", "additionalItems"),
            _ => ("prefixItems", "items"),
        };
        let leading = self.list(all, leading, at)?;
        rules.extend(
            leading
                .iter()
                .enumerate()
                .map(|(index, node)| Rule::Item(index, *node)),
        );
        rules.extend(
            self.single(all, rest, at)?
                .map(|node| Rule::ItemsFrom(leading.len(), node)),
        );
        if all.get("uniqueItems") == Some(&Value::Bool(true)) {
            rules.push(Rule::Unique);
        }
        if let Some(node) = self.single(all, "contains", at)? {
            let modern = |name| count(all, name, at).filter(|_| at.draft > Draft::Draft7);
            rules.push(Rule::MinContains {
                node,
                count: modern("minContains").unwrap_or(1),
                evaluates: at.draft > Draft::Draft201909,
            });
            rules.extend(modern("maxContains").map(|most| Rule::MaxContains(node, most)));
        }
        Ok(())
    }

    fn objects(&mut self, all: &'r Keywords, at: &Place<'r>, rules: &mut Vec<Rule>) -> Result<()> {
        let mut declared = Declared {
            names: Default::default(),
            patterns: Vec::new(),
        };
        for (name, schema) in entries(all.get("properties")) {
            declared.names.insert(name.clone());
            let node = self.child(schema, at, &["properties", name])?;
            rules.push(Rule::Property(name.clone(), node));
        }
        for (source, schema) in entries(all.get("patternProperties")) {
            let pattern = self.pattern(source)?;
            declared.patterns.push(pattern.clone());
            let node = self.child(schema, at, &["patternProperties", source])?;
            rules.push(Rule::PatternProperty(pattern, node));
        }
        rules.extend(all.get("required").map(required).unwrap_or_default());
        let additional = self.single(all, "additionalProperties", at)?;
        rules.extend(additional.map(|node| Rule::AdditionalProperties(declared, node)));
        rules.extend(
            self.single(all, "propertyNames", at)?
                .map(Rule::PropertyNames),
        );
        Ok(())
    }

    fn logic(&mut self, all: &'r Keywords, at: &Place<'r>, rules: &mut Vec<Rule>) -> Result<()> {
        rules.extend(self.list(all, "allOf", at)?.into_iter().map(Rule::Also));
        if all.contains_key("anyOf") {
            rules.push(Rule::AnyOf(self.list(all, "anyOf", at)?));
        }
        if all.contains_key("oneOf") {
            rules.push(Rule::OneOf(self.list(all, "oneOf", at)?));
        }
        rules.extend(self.single(all, "not", at)?.map(Rule::Not));
        if let Some(test) = self.single(all, "if", at)? {
            rules.push(Rule::If {
                test,
                then: self.single(all, "then", at)?,
                otherwise: self.single(all, "else", at)?,
            });
        }
        let modern = at.draft > Draft::Draft7;
        let groups = ["dependencies", "dependentRequired", "dependentSchemas"];
        for group in groups.into_iter().take(if modern { 3 } else { 1 }) {
            for (name, needs) in entries(all.get(group)) {
                let disputed = modern && group == "dependencies";
                self.graph.disputable |= disputed;
                let present = vec![Rule::Type(Types::OBJECT), Rule::Required(name.clone())];
                let needs = match needs {
                    Value::Array(_) => required(needs),
                    schema => vec![Rule::Also(self.child(schema, at, &[group, name])?)],
                };
                rules.push(Rule::If {
                    test: self.add_rules(present, false)?,
                    then: Some(self.add_rules(needs, disputed)?),
                    otherwise: None,
                });
            }
        }
        Ok(())
    }
}

/// The keyword's argument, if the dialect has that keyword.
fn keyword<'a>(all: &'a Keywords, name: &str, at: &Place) -> Option<&'a Value> {
    all.get(name).filter(|_| at.draft.is_known_keyword(name))
}

fn count(all: &Keywords, name: &str, at: &Place) -> Option<usize> {
    Some(keyword(all, name, at)?.as_f64()? as usize)
}

fn entries(object: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    object.and_then(Value::as_object).into_iter().flatten()
}

fn required(names: &Value) -> Vec<Rule> {
    let names = names
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    names.map(|name| Rule::Required(name.to_owned())).collect()
}
