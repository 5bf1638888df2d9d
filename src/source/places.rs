//! What coverage counts in a script, and the constants that are worth trying as arguments.

use std::collections::{BTreeSet, HashMap, HashSet};

use oxc_ast::AstKind;
use oxc_ast::ast::{ChainElement, Expression, PropertyKey};
use oxc_span::{GetSpan, Span};
use serde_json::Value;

use super::nodes::name_of;

const LONGEST_WORD: usize = 48;
const MOST_WORDS: usize = 2000;
/// The constants ahead of a place are those of so many lines, and bytes.
const LINES_AHEAD: usize = 4;
const BYTES_AHEAD: usize = 400;
/// With more for each line, the code is minified.
const MOST_PLACES_PER_LINE: usize = 6;

/// What a walk through the script finds, by its first byte.
#[derive(Default)]
pub struct Found {
    places: Vec<usize>,
    words: Vec<(usize, Value)>,
}

/// The places of one script that are in the server's own code.
#[derive(Default)]
pub struct Places {
    pub files: Vec<CoveredFile>,
    /// In the order of the script.
    pub all: Vec<Place>,
    words: Vec<(Spot, Value)>,
}

#[derive(Default)]
pub struct CoveredFile {
    pub path: String,
    pub lines: BTreeSet<u64>,
    /// How many places it has, if its lines say nothing: it is a bundle with no map, or is minified.
    pub blocks: Option<u64>,
    pub words: Vec<Value>,
}

/// A statement, or an operand that may be skipped.
pub struct Place {
    pub spot: Spot,
    /// Whether it stands for its line.
    pub is_line: bool,
}

#[derive(Clone, Copy)]
pub struct Spot {
    /// In the script.
    pub byte: usize,
    /// An index into the files, and a line there.
    pub file: usize,
    pub line: usize,
}

impl Found {
    pub fn visit<'a>(&mut self, node: AstKind<'a>, ancestors: &[AstKind<'a>]) {
        let mut add = |span: Span| self.places.push(span.start as usize);
        match node {
            AstKind::VariableDeclaration(declaration) if declaration.declare => {}
            AstKind::ExpressionStatement(statement) if is_added(&statement.expression) => {}
            AstKind::BreakStatement(_)
            | AstKind::ContinueStatement(_)
            | AstKind::DoWhileStatement(_)
            | AstKind::ExpressionStatement(_)
            | AstKind::ForInStatement(_)
            | AstKind::ForOfStatement(_)
            | AstKind::ForStatement(_)
            | AstKind::IfStatement(_)
            | AstKind::ReturnStatement(_)
            | AstKind::SwitchStatement(_)
            | AstKind::ThrowStatement(_)
            | AstKind::VariableDeclaration(_)
            | AstKind::WhileStatement(_) => add(node.span()),
            AstKind::ConditionalExpression(choice) => {
                add(choice.consequent.span());
                add(choice.alternate.span());
            }
            AstKind::LogicalExpression(choice) => add(choice.right.span()),
            _ => {
                let word = word_of(node).filter(|_| ancestors.last().is_some_and(may_hold_word));
                self.words
                    .extend(word.map(|word| (node.span().start as usize, word)));
            }
        }
    }

    /// `locate` gives the written file and line of a byte of the server's own. `bundle` is the script's file, if it is one.
    pub fn locate<'f>(
        mut self,
        bundle: Option<&str>,
        locate: impl Fn(usize) -> Option<(&'f str, usize)>,
    ) -> Places {
        let (mut places, mut indexes) = (Places::default(), HashMap::new());
        let mut spot_of = |byte, files: &mut Vec<CoveredFile>| {
            let (path, line) = locate(byte)?;
            let file = *indexes.entry(path).or_insert_with(|| {
                files.push(CoveredFile {
                    path: path.into(),
                    ..CoveredFile::default()
                });
                files.len() - 1
            });
            Some(Spot { byte, file, line })
        };
        self.places.sort_unstable();
        self.places.dedup();
        for byte in self.places {
            let Some(spot) = spot_of(byte, &mut places.files) else {
                continue;
            };
            let file = &mut places.files[spot.file];
            *file.blocks.get_or_insert(0) += 1;
            let is_line = file.lines.insert(spot.line as u64);
            places.all.push(Place { spot, is_line });
        }
        let mut known = HashSet::new();
        self.words.sort_by_key(|(byte, _)| *byte);
        for (byte, word) in self.words {
            let Some(spot) = spot_of(byte, &mut places.files) else {
                continue;
            };
            let words = &mut places.files[spot.file].words;
            if words.len() < MOST_WORDS && known.insert((spot.file, word.clone())) {
                words.push(word.clone());
            }
            places.words.push((spot, word));
        }
        for file in &mut places.files {
            let most = (file.lines.len() * MOST_PLACES_PER_LINE) as u64;
            file.blocks = file
                .blocks
                .filter(|blocks| *blocks > most || bundle == Some(&file.path));
        }
        places
    }
}

impl Places {
    pub fn words_ahead_of(&self, place: Spot) -> Vec<Value> {
        let first = self
            .words
            .partition_point(|(word, _)| word.byte < place.byte);
        let near = self.words[first..].iter().take_while(|(word, _)| {
            word.byte < place.byte + BYTES_AHEAD
                && word.file == place.file
                && word.line < place.line + LINES_AHEAD
        });
        near.map(|(_, word)| word.clone()).collect()
    }
}

/// A call of a compiler's helper, or a hook.
fn is_added(expression: &Expression) -> bool {
    let callee = match expression {
        Expression::CallExpression(call) => &call.callee,
        Expression::ChainExpression(chain) => match &chain.expression {
            ChainElement::CallExpression(call) => &call.callee,
            _ => return false,
        },
        _ => return false,
    };
    name_of(callee).is_some_and(|name| name.starts_with("__"))
}

/// A text, a pattern, a number, or a key of a table such as `{ tea: 350 }`.
fn word_of(node: AstKind) -> Option<Value> {
    let text = match node {
        AstKind::NumericLiteral(number) if number.value.fract() == 0.0 && number.value < 1e18 => {
            return Some((number.value as u64).into());
        }
        AstKind::NumericLiteral(number) => {
            return number.value.is_finite().then(|| number.value.into());
        }
        AstKind::StringLiteral(text) => text.value.as_str(),
        AstKind::RegExpLiteral(literal) => literal.regex.pattern.text.as_str(),
        AstKind::TemplateLiteral(text) => text.single_quasi()?.as_str(),
        AstKind::ObjectProperty(member) if member.value.is_literal() => match &member.key {
            PropertyKey::StaticIdentifier(key) => key.name.as_str(),
            _ => return None,
        },
        _ => return None,
    };
    (1..=LONGEST_WORD)
        .contains(&text.chars().count())
        .then(|| text.into())
}

/// Not the name of a module, nor what a compiler or a hook has added.
fn may_hold_word(parent: &AstKind) -> bool {
    match parent {
        AstKind::Directive(_)
        | AstKind::ExportAllDeclaration(_)
        | AstKind::ExportNamedDeclaration(_)
        | AstKind::ImportDeclaration(_)
        | AstKind::ImportExpression(_) => false,
        AstKind::CallExpression(call) => {
            !name_of(&call.callee).is_some_and(|name| name == "require" || name.starts_with("__"))
        }
        _ => true,
    }
}
