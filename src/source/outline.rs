//! The facts of syntax that judging needs of a written file: what encloses a place, what the expression there
//! does, and what each `catch` clause looks for.

use oxc_ast::AstKind;
use oxc_ast::ast::{Argument, BinaryOperator, Expression, FormalParameters, PropertyKey};
use oxc_span::{GetSpan, Span};

use super::frame::Act;
use super::nodes::{Call, links, name_of, text_of};
use super::parse;

const LONGEST_NAME: usize = 100;
/// How far up a node's role is sought, through brackets and conditions.
const MOST_ANCESTORS: usize = 16;
/// A source map may lead to a token that is so many bytes from the one that was meant.
const MAP_ERROR: u32 = 8;

#[derive(Default)]
pub struct Outline {
    /// Named functions, registrations of tools, and branches for a quoted name.
    scopes: Vec<(Span, String)>,
    /// By the part of a call that a frame points at.
    acts: Vec<(Span, Act)>,
    catches: Vec<Catch>,
    /// Strings and the names of classes, by their first byte.
    mentions: Vec<(u32, String)>,
    handovers: Vec<Handover>,
    pub definitions: Vec<Definition>,
}

pub struct Catch {
    /// As the hook has it: the `try`, or the parameter of a callback.
    site: u32,
    pub span: Span,
    pub guarded: Option<Span>,
    pub error: String,
}

/// A call that is given variables, or members of them.
pub struct Handover {
    start: u32,
    /// The function, and what it is a method of.
    pub names: Vec<String>,
    /// The variable in each argument, or an empty name.
    pub variables: Vec<String>,
}

/// A function, or a list such as that of the codes to retry.
pub struct Definition {
    pub name: String,
    pub span: Span,
    pub parameters: Vec<String>,
}

impl Outline {
    /// Empty if the text does not parse.
    pub fn of(file: &str, text: &str) -> Self {
        let mut outline = Self::default();
        parse::walk(file, text, &mut |node, ancestors| {
            let ancestors = &ancestors[ancestors.len().saturating_sub(MOST_ANCESTORS)..];
            let scope = scope_of(node, ancestors).filter(|(_, name)| name.len() <= LONGEST_NAME);
            outline
                .scopes
                .extend(scope.map(|(span, name)| (span, name.into())));
            outline.catches.extend(catch_of(node));
            outline.definitions.extend(definition_of(node));
            let mention = mention_of(node, ancestors).filter(|word| word.len() <= LONGEST_NAME);
            outline
                .mentions
                .extend(mention.map(|word| (node.span().start, word.into())));
            if let Some(call) = Call::of(node) {
                outline.acts.extend(act_of(&call, ancestors));
                outline.handovers.extend(handover_of(&call));
            }
        });
        outline
    }

    /// The innermost name around `byte`, of those that start before `limit`.
    pub fn scope_at(&self, byte: usize, limit: usize) -> &str {
        let around = self.scopes.iter().filter(|(span, _)| {
            (span.start as usize) < limit
                && (span.start as usize..span.end as usize).contains(&byte)
        });
        around
            .min_by_key(|(span, _)| span.size())
            .map_or("", |(_, name)| name)
    }

    pub fn act_at(&self, byte: usize) -> Act {
        let is_there =
            |(span, _): &&(Span, Act)| (span.start as usize..=span.end as usize).contains(&byte);
        self.acts
            .iter()
            .rfind(is_there)
            .map_or(Act::Other, |(_, act)| *act)
    }

    pub fn catch_at(&self, site: usize) -> Option<&Catch> {
        let distance = |catch: &&Catch| catch.site.abs_diff(site as u32);
        let nearest = self.catches.iter().min_by_key(distance);
        nearest.filter(|catch| distance(catch) <= MAP_ERROR)
    }

    pub fn mentions_in(&self, span: Span) -> impl Iterator<Item = &String> {
        let inside = self
            .mentions
            .iter()
            .filter(move |(start, _)| (span.start..span.end).contains(start));
        inside.map(|(_, word)| word)
    }

    pub fn handovers_in(&self, span: Span) -> impl Iterator<Item = &Handover> {
        self.handovers
            .iter()
            .filter(move |call| (span.start..span.end).contains(&call.start))
    }
}

fn quoted_name<'a>(expression: &'a Expression<'a>) -> Option<&'a str> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_./-".contains(letter);
    text_of(expression).filter(|name| !name.is_empty() && name.chars().all(is_plain))
}

/// Most handlers have no name for V8, so that of their tool stands for it.
fn scope_of<'a>(node: AstKind<'a>, ancestors: &[AstKind<'a>]) -> Option<(Span, &'a str)> {
    let name = match (node, ancestors.last()?) {
        (AstKind::Function(function), _) if function.id.is_some() => {
            function.id.as_ref()?.name.as_str()
        }
        (AstKind::Function(_), AstKind::MethodDefinition(method)) => name_of_key(&method.key)?,
        (AstKind::Function(_), AstKind::ObjectProperty(member)) if member.method => {
            name_of_key(&member.key)?
        }
        (AstKind::ArrowFunctionExpression(_), parent) => match parent {
            AstKind::VariableDeclarator(variable) => {
                variable.id.get_binding_identifier()?.name.as_str()
            }
            AstKind::AssignmentExpression(assignment) => assignment.left.get_identifier_name()?,
            AstKind::PropertyDefinition(field) => name_of_key(&field.key)?,
            _ => return None,
        },
        (AstKind::SwitchCase(case), _) => quoted_name(case.test.as_ref()?)?,
        (AstKind::CallExpression(call), _) => {
            let method = name_of(&call.callee)?;
            let endings = ["tool", "Tool", "prompt", "Prompt", "resource", "Resource"];
            endings.iter().find(|ending| method.ends_with(*ending))?;
            quoted_name(call.arguments.first()?.as_expression()?)?
        }
        (AstKind::BinaryExpression(test), _) if test.operator == BinaryOperator::StrictEquality => {
            let is_condition = |node: &&AstKind| {
                matches!(
                    node,
                    AstKind::LogicalExpression(_) | AstKind::ParenthesizedExpression(_)
                )
            };
            let AstKind::IfStatement(branch) =
                ancestors.iter().rfind(|node| !is_condition(node))?
            else {
                return None;
            };
            let span = Span::new(branch.span.start, branch.consequent.span().end);
            return Some((span, quoted_name(&test.right)?));
        }
        _ => return None,
    };
    Some((node.span(), name))
}

fn name_of_key<'a>(key: &'a PropertyKey<'a>) -> Option<&'a str> {
    match key {
        PropertyKey::StaticIdentifier(key) => Some(key.name.as_str()),
        PropertyKey::PrivateIdentifier(key) => Some(key.name.as_str()),
        _ => text_of(key.as_expression()?),
    }
}

fn act_of(call: &Call, ancestors: &[AstKind]) -> Option<(Span, Act)> {
    let passes_value = |node: &&AstKind| match node {
        AstKind::ConditionalExpression(choice) => !choice.test.span().contains_inclusive(call.span),
        AstKind::LogicalExpression(choice) => choice.right.span().contains_inclusive(call.span),
        AstKind::ParenthesizedExpression(_)
        | AstKind::AwaitExpression(_)
        | AstKind::TSAsExpression(_) => true,
        _ => false,
    };
    let user = ancestors.iter().rfind(|node| !passes_value(node));
    let is_error = call.name.starts_with(char::is_uppercase)
        && (call.name.ends_with("Error") || call.name.ends_with("Exception"));
    let inner = match call.callee {
        Expression::CallExpression(inner) => Call::of(AstKind::CallExpression(inner)),
        Expression::NewExpression(inner) => Call::of(AstKind::NewExpression(inner)),
        _ => None,
    };
    let act = match user {
        _ if call.code().is_some() || inner.is_some_and(|inner| inner.code().is_some()) => {
            Act::RunsCode
        }
        Some(AstKind::ThrowStatement(_)) => Act::MakesError,
        _ if is_error => Act::MakesError,
        // An array of a bad length is refused with no frame of its own.
        _ if call.is_new && !call.name.ends_with("Array") => Act::Constructs,
        _ => return None,
    };
    // A frame points at `new`, at the function's name, or at the bracket after it.
    let end = call.callee.span().end;
    let start = if call.is_new {
        call.span.start
    } else {
        end.saturating_sub(call.name.len() as u32)
    };
    let first = call
        .arguments
        .first()
        .map_or(call.span.end, |first| first.span().start);
    Some((Span::new(start, first.saturating_sub(1).max(start)), act))
}

fn catch_of(node: AstKind) -> Option<Catch> {
    let AstKind::TryStatement(statement) = node else {
        let callback = Call::of(node)?.rejection_callback()?;
        let site = callback.parameters.items[0].span.start;
        let span = Span::new(site, callback.body.span.end);
        return Some(Catch {
            site,
            span,
            guarded: None,
            error: callback.error.into(),
        });
    };
    let clause = statement.handler.as_ref()?;
    let error = clause
        .param
        .as_ref()
        .and_then(|error| error.pattern.get_identifier_name());
    Some(Catch {
        site: statement.span.start,
        span: clause.span,
        guarded: Some(statement.block.span),
        error: error.map(|name| name.to_string()).unwrap_or_default(),
    })
}

/// A class that is made, called or used as a type is not tested for.
fn mention_of<'a>(node: AstKind<'a>, ancestors: &[AstKind<'a>]) -> Option<&'a str> {
    let name = match node {
        AstKind::StringLiteral(text) => return Some(text.value.as_str()),
        AstKind::TemplateLiteral(text) => return Some(text.single_quasi()?.as_str()),
        AstKind::IdentifierReference(variable) => variable.name.as_str(),
        AstKind::StaticMemberExpression(member) => member.property.name.as_str(),
        _ => return None,
    };
    let parent = *ancestors.last()?;
    let is_callee = Call::of(parent).is_some_and(|call| call.callee.span() == node.span());
    let is_type = matches!(parent, AstKind::TSTypeReference(_));
    Some(name).filter(|name| name.starts_with(char::is_uppercase) && !is_callee && !is_type)
}

fn handover_of(call: &Call) -> Option<Handover> {
    let variable_in = |argument: &Argument| {
        let root = links(argument.as_expression()?).last()?;
        Some(root.get_identifier_reference()?.name.to_string())
    };
    let variables: Vec<_> = call
        .arguments
        .iter()
        .map(|one| variable_in(one).unwrap_or_default())
        .collect();
    let names = links(call.callee)
        .take(2)
        .filter_map(name_of)
        .map(String::from);
    variables
        .iter()
        .any(|name| !name.is_empty())
        .then(|| Handover {
            start: call.span.start,
            names: names.collect(),
            variables,
        })
}

fn definition_of(node: AstKind) -> Option<Definition> {
    let (name, value) = match node {
        AstKind::Function(function) => {
            return Some(defined(
                &function.id.as_ref()?.name,
                node,
                Some(&function.params),
            ));
        }
        AstKind::MethodDefinition(method) => {
            return Some(defined(
                name_of_key(&method.key)?,
                node,
                Some(&method.value.params),
            ));
        }
        AstKind::VariableDeclarator(it) => (
            it.id.get_binding_identifier()?.name.as_str(),
            it.init.as_ref()?,
        ),
        AstKind::PropertyDefinition(field) => (name_of_key(&field.key)?, field.value.as_ref()?),
        AstKind::ObjectProperty(member) => (name_of_key(&member.key)?, &member.value),
        _ => return None,
    };
    let parameters = match value.get_inner_expression() {
        Expression::ArrowFunctionExpression(function) => Some(&*function.params),
        Expression::FunctionExpression(function) => Some(&*function.params),
        Expression::ArrayExpression(_) => None,
        Expression::NewExpression(new) if new.callee.is_specific_id("Set") => None,
        _ => return None,
    };
    Some(defined(name, node, parameters))
}

fn defined(name: &str, node: AstKind, parameters: Option<&FormalParameters>) -> Definition {
    let parameters = parameters.into_iter().flat_map(|all| &all.items);
    let names = parameters.map(|one| {
        one.pattern
            .get_identifier_name()
            .map(|name| name.to_string())
    });
    Definition {
        name: name.into(),
        span: node.span(),
        parameters: names.map(Option::unwrap_or_default).collect(),
    }
}
