//! A piece of a parsed source file, and what can be read off it without following any name.

use tree_sitter::{Node, Tree};

use crate::finding::Place;

#[derive(Clone, Copy, PartialEq)]
pub enum SourceLanguage {
    Python,
    /// TypeScript and JavaScript.
    Script,
    Rust,
    Go,
}

pub struct File {
    pub name: String,
    pub language: SourceLanguage,
    pub text: String,
    pub tree: Tree,
}

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub node: Node<'a>,
    pub file: &'a File,
}

/// Nodes that only wrap the expression that matters, which is their first child.
const WRAPPERS: &[&str] = &[
    "parenthesized_expression",
    "as_expression",
    "satisfies_expression",
    "non_null_expression",
    "expression_statement",
    "expression_list",
    "literal_element",
    "pointer_type",
    "computed_property_name",
];

impl File {
    pub fn root(&self) -> Code<'_> {
        Code {
            node: self.tree.root_node(),
            file: self,
        }
    }
}

impl<'a> Code<'a> {
    pub fn at(self, node: Node<'a>) -> Self {
        Self { node, ..self }
    }

    pub fn kind(self) -> &'a str {
        self.node.kind()
    }

    pub fn text(self) -> &'a str {
        self.file
            .text
            .get(self.node.byte_range())
            .unwrap_or_default()
    }

    pub fn place(self) -> Place {
        Place {
            file: self.file.name.clone(),
            line: self.node.start_position().row + 1,
        }
    }

    /// Of a function: the first line of its body below its head, and the last.
    pub fn body_lines(self) -> Option<(Place, usize)> {
        let body = self.field("body")?;
        let line = body.place().line.max(self.place().line + 1);
        Some((
            Place {
                line,
                ..body.place()
            },
            body.node.end_position().row + 1,
        ))
    }

    pub fn field(self, name: &str) -> Option<Self> {
        Some(self.at(self.node.child_by_field_name(name)?))
    }

    /// The first of these fields that the node has: the grammars name the same thing differently.
    pub fn any_field(self, names: &[&str]) -> Option<Self> {
        names.iter().find_map(|name| self.field(name))
    }

    pub fn children(self) -> Vec<Self> {
        let mut cursor = self.node.walk();
        let children = self.node.named_children(&mut cursor);
        children
            .filter(|child| !child.is_extra())
            .map(|child| self.at(child))
            .collect()
    }

    /// This node and all below it, in the order of the text.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let next = waiting.pop()?;
            waiting.extend(next.children().into_iter().rev());
            Some(next)
        })
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.node.parent(), Node::parent).map(move |node| self.at(node))
    }

    /// The nodes before this one under the same parent, nearest first.
    pub fn predecessors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.node.prev_named_sibling(), Node::prev_named_sibling)
            .map(move |node| self.at(node))
    }

    /// The expression without brackets, casts and `&`.
    pub fn bare(mut self) -> Self {
        loop {
            let inner = match self.kind() {
                "reference_expression" => self.field("value"),
                "unary_expression" if self.text().starts_with('&') => self.field("operand"),
                kind if WRAPPERS.contains(&kind) => self.children().first().copied(),
                _ => None,
            };
            match inner {
                Some(inner) => self = inner,
                None => return self,
            }
        }
    }

    /// The two sides of `owner.member` or `owner::member`.
    pub fn access(self) -> Option<(Self, &'a str)> {
        let (owner, member) = match self.kind() {
            "attribute" => ("object", "attribute"),
            "member_expression" => ("object", "property"),
            "selector_expression" => ("operand", "field"),
            "field_expression" => ("value", "field"),
            "scoped_identifier" | "scoped_type_identifier" => ("path", "name"),
            "qualified_type" => ("package", "name"),
            _ => return None,
        };
        Some((self.field(owner)?, self.field(member)?.text()))
    }

    /// The last name of a path such as `types.Tool`.
    pub fn last_name(self) -> &'a str {
        self.access().map_or(self.text(), |(_, member)| member)
    }

    pub fn call(self) -> Option<CallExpression<'a>> {
        if !matches!(self.kind(), "call" | "call_expression" | "new_expression") {
            return None;
        }
        let callee = self.any_field(&["function", "constructor"])?;
        let mut arguments = self
            .field("arguments")
            .map(Self::children)
            .unwrap_or_default();
        arguments.retain(|argument| argument.kind() != "keyword_argument");
        Some(CallExpression {
            name: callee.last_name(),
            receiver: callee.access().map(|(owner, _)| owner),
            arguments,
        })
    }

    pub fn is_string(self) -> bool {
        matches!(
            self.kind(),
            "string"
                | "template_string"
                | "string_literal"
                | "raw_string_literal"
                | "interpreted_string_literal"
        )
    }

    pub fn is_function(self) -> bool {
        matches!(
            self.kind(),
            "function_definition"
                | "lambda"
                | "function_declaration"
                | "function_expression"
                | "arrow_function"
                | "method_definition"
                | "function_item"
                | "closure_expression"
                | "method_declaration"
                | "func_literal"
        )
    }
}

pub struct CallExpression<'a> {
    /// The function or method, without its path.
    pub name: &'a str,
    pub receiver: Option<Code<'a>>,
    /// Only those given by position.
    pub arguments: Vec<Code<'a>>,
}
