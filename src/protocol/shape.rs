//! A small language for the shapes of protocol messages, and its checker.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde_json::Value;

use super::json::{self, is_integer};
use super::revision::{Revision, Span};
use super::rules::{self, Rule};

/// What a JSON value must look like. No object is closed.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Any,
    Null,
    Text,
    /// A date, or a date and a time, of ISO 8601.
    Moment,
    Flag,
    Number,
    Integer,
    /// An integer that is not negative.
    Count,
    /// A number from 0 to 1.
    Share,
    /// A string or an integer.
    Id,
    Base64,
    Word(&'static [&'static str]),
    List(&'static Shape),
    Map(&'static Shape),
    Object(&'static [Member]),
    /// An object whose `type` member picks one of these.
    Tagged(&'static [Member]),
    /// Any one of these; a misfit is explained by the first.
    Either(&'static [Shape]),
    /// A shape whose misfits break this rule instead of the enclosing one.
    Ruled(&'static Rule, &'static Shape),
}

/// A member of an object, or a variant of a tagged one, in the revisions that define it.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    pub span: Span,
}

pub const fn need(name: &'static str, shape: Shape) -> Member {
    Member {
        name,
        shape,
        required: true,
        span: Span::ALL,
    }
}

pub const fn may(name: &'static str, shape: Shape) -> Member {
    Member {
        name,
        shape,
        required: false,
        span: Span::ALL,
    }
}

impl Member {
    pub const fn since(self, first: Revision) -> Self {
        self.within(Span::since(first))
    }

    pub const fn within(self, span: Span) -> Self {
        Self { span, ..self }
    }
}

/// One place where a value does not fit its shape.
#[derive(Debug, PartialEq)]
pub struct Misfit {
    pub rule: &'static Rule,
    /// Member names joined by dots, with `[]` for any item, so that equal misfits compare equal.
    pub path: String,
    pub problem: String,
    /// Every member on the path is a required one.
    pub is_required: bool,
}

/// What a check of one value came to.
#[derive(Default)]
pub struct Fit {
    pub misfits: Vec<Misfit>,
    /// The rules of the parts that were there to be checked.
    pub rules_met: Vec<&'static Rule>,
}

impl Shape {
    /// Checks `value`; a misfit breaks `rule` unless the shape names another.
    pub fn check(&self, value: &Value, revision: Revision, rule: &'static Rule) -> Fit {
        let mut checker = Checker {
            revision,
            path: Vec::new(),
            optional_depth: 0,
            fit: Fit::default(),
        };
        checker.fit.rules_met.push(rule);
        checker.visit(self, value, rule);
        checker.fit
    }

    pub fn fits(&self, value: &Value, revision: Revision) -> bool {
        self.check(value, revision, &rules::RPC_MESSAGE_SCHEMA)
            .misfits
            .is_empty()
    }

    fn rule_or(&self, enclosing: &'static Rule) -> &'static Rule {
        if let Self::Ruled(rule, _) = self {
            rule
        } else {
            enclosing
        }
    }
}

struct Checker {
    revision: Revision,
    path: Vec<&'static str>,
    optional_depth: usize,
    fit: Fit,
}

impl Checker {
    fn misfit(&mut self, rule: &'static Rule, problem: String) {
        let misfit = Misfit {
            rule,
            path: self.path.join(".").replace(".[]", "[]"),
            problem,
            is_required: self.optional_depth == 0,
        };
        if self.fit.misfits.len() < 16 && !self.fit.misfits.contains(&misfit) {
            self.fit.misfits.push(misfit);
        }
    }

    fn inside(&mut self, name: &'static str, visit: impl FnOnce(&mut Self)) {
        self.path.push(name);
        visit(self);
        self.path.pop();
    }

    fn visit(&mut self, shape: &Shape, value: &Value, rule: &'static Rule) {
        match (shape, value) {
            (Shape::Ruled(rule, inner), _) => {
                if !self.fit.rules_met.contains(rule) {
                    self.fit.rules_met.push(rule);
                }
                self.visit(inner, value, rule);
            }
            (Shape::Either(options), _) => {
                if !options
                    .iter()
                    .any(|option| option.fits(value, self.revision))
                {
                    self.visit(&options[0], value, rule);
                }
            }
            (Shape::List(item), Value::Array(items)) => {
                self.inside("[]", |this| {
                    items.iter().for_each(|one| this.visit(item, one, rule))
                });
            }
            (Shape::Map(entry), Value::Object(entries)) => {
                self.inside("*", |this| {
                    entries
                        .values()
                        .for_each(|one| this.visit(entry, one, rule))
                });
            }
            (Shape::Object(members), Value::Object(_)) => self.visit_members(members, value, rule),
            (Shape::Tagged(variants), Value::Object(_)) => {
                let tag = json::member(value, "type");
                match variants.iter().find(|variant| tag == variant.name) {
                    Some(variant) if variant.span.contains(self.revision) => {
                        self.visit(&variant.shape, value, rule);
                    }
                    Some(variant) => self.misfit(
                        &rules::CAP_ONLY_NEGOTIATED,
                        format!("has type {}, which {} lacks", variant.name, self.revision),
                    ),
                    None => self.misfit(rule, "has no known type".into()),
                }
            }
            _ if fits_plainly(shape, value) => {}
            _ => self.misfit(rule, format!("is not {}", describe(shape))),
        }
    }

    fn visit_members(&mut self, members: &[Member], value: &Value, rule: &'static Rule) {
        let revision = self.revision;
        for member in members
            .iter()
            .filter(|member| member.span.contains(revision))
        {
            self.optional_depth += usize::from(!member.required);
            self.inside(member.name, |this| match json::find(value, member.name) {
                Some(inner) => this.visit(&member.shape, inner, rule),
                None if member.required => {
                    this.misfit(member.shape.rule_or(rule), "is missing".into());
                }
                None => {}
            });
            self.optional_depth -= usize::from(!member.required);
        }
    }
}

fn fits_plainly(shape: &Shape, value: &Value) -> bool {
    let number = value.as_f64();
    match shape {
        Shape::Any => true,
        Shape::Null => value.is_null(),
        Shape::Text => value.is_string(),
        Shape::Moment => value
            .as_str()
            .is_some_and(|text| jiff::fmt::temporal::Pieces::parse(text).is_ok()),
        Shape::Flag => value.is_boolean(),
        Shape::Number => value.is_number(),
        Shape::Integer => is_integer(value),
        Shape::Count => is_integer(value) && number >= Some(0.0),
        Shape::Share => number.is_some_and(|share| (0.0..=1.0).contains(&share)),
        Shape::Id => value.is_string() || is_integer(value),
        Shape::Base64 => value.as_str().is_some_and(|text| {
            STANDARD_PAD_INDIFFERENT
                .decode(text.replace(['\r', '\n'], ""))
                .is_ok()
        }),
        Shape::Word(words) => value.as_str().is_some_and(|word| words.contains(&word)),
        _ => false,
    }
}

fn describe(shape: &Shape) -> String {
    match shape {
        Shape::Text => "a string".into(),
        Shape::Moment => "a time in ISO 8601".into(),
        Shape::Flag => "a boolean".into(),
        Shape::Number => "a number".into(),
        Shape::Integer => "an integer".into(),
        Shape::Count => "an integer from 0 up".into(),
        Shape::Share => "a number from 0 to 1".into(),
        Shape::Id => "a string or an integer".into(),
        Shape::Base64 => "Base64".into(),
        Shape::Word(words) => format!("\"{}\"", words.join("\" or \"")),
        Shape::List(_) => "an array".into(),
        _ => "an object".into(),
    }
}
