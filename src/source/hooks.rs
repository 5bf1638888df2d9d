//! Adds calls of the probe to a script: where it catches an exception, runs a text, puts one together, or checks a value.
//!
//! Text is only inserted, and no line moves. The calls do nothing where there is no probe, as in a function
//! that is sent to a browser.

use oxc_ast::AstKind;
use oxc_ast::ast::{
    AssignmentOperator, BinaryOperator, ChainElement, Expression, TryStatement, UnaryOperator,
};
use oxc_span::{GetSpan, Span};

use super::disk::is_typescript;
use super::frame::Edition;
use super::nodes::{Call, Callback, links, name_of, text_of};

const ERROR: &str = "__shakedownError";
/// Any of these may take SQL. The probe tells by the receiver whether it does.
const SQL_METHODS: [&str; 12] = [
    "prepare",
    "exec",
    "execute",
    "query",
    "run",
    "all",
    "get",
    "each",
    "raw",
    "unsafe",
    "$queryRawUnsafe",
    "$executeRawUnsafe",
];
const FORMATTERS: [&str; 4] = ["stringify", "String", "format", "inspect"];
const VALIDATIONS: [&str; 4] = ["parse", "safeParse", "parseAsync", "safeParseAsync"];

/// What a hook shows the probe.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Catch,
    /// A `catch` that does not bind its error.
    BareCatch,
    Sink,
    /// Only a traced process has these.
    Trace,
}

pub struct Insertion {
    pub byte: usize,
    pub text: String,
    pub purpose: Purpose,
    /// The first byte of the code that the hook is for.
    pub site: usize,
    /// Orders the insertions at one byte: what closes comes first, from the inside out.
    rank: isize,
}

impl Insertion {
    pub fn is_in(&self, edition: Edition) -> bool {
        edition == Edition::Traced || (edition == Edition::Probed && self.purpose != Purpose::Trace)
    }
}

pub struct Hooks {
    insertions: Vec<Insertion>,
    /// A clause's number is this plus its site.
    first_clause: u64,
    global: &'static str,
    identity: &'static str,
    /// The first byte of the latest statement that is an expression.
    statement: Option<u32>,
    /// The hook that is being added.
    current: (Purpose, usize),
    /// Before this byte no text is traced, as a call may not stand there.
    untraced_end: u32,
}

impl Hooks {
    pub fn new(file: &str, first_clause: u64) -> Self {
        let (global, identity) = match is_typescript(file) {
            // These pass the checks of a loader that knows types.
            true => ("Object(globalThis)", "function(){return arguments[0]}"),
            false => ("globalThis", "(x=>x)"),
        };
        Self {
            insertions: Vec::new(),
            first_clause,
            global,
            identity,
            statement: None,
            current: (Purpose::Catch, 0),
            untraced_end: 0,
        }
    }

    /// In the order of the text.
    pub fn finish(mut self) -> Vec<Insertion> {
        self.insertions.sort_by_key(|one| (one.byte, one.rank));
        self.insertions
    }

    pub fn visit<'a>(&mut self, node: AstKind<'a>, ancestors: &[AstKind<'a>]) {
        match node {
            AstKind::TryStatement(statement) => self.catch_clause(statement),
            AstKind::ExpressionStatement(statement) => {
                let is_arrow_body = matches!(ancestors, [.., AstKind::ArrowFunctionExpression(arrow), _] if arrow.expression);
                self.statement = (!is_arrow_body).then_some(statement.span.start);
            }
            AstKind::TSEnumDeclaration(_) | AstKind::TSLiteralType(_) | AstKind::Decorator(_) => {
                self.untraced_end = self.untraced_end.max(node.span().end);
            }
            _ => {}
        }
        if makes_text(node, ancestors) && node.span().start >= self.untraced_end {
            self.current = (Purpose::Trace, node.span().start as usize);
            self.pass(node.span(), "Text", ")");
        }
        self.comparison(node);
        let Some(call) = Call::of(node) else { return };
        self.validation(&call);
        if call.is_new {
            self.untraced_end = self.untraced_end.max(call.callee.span().end);
        }
        if let Some(callback) = call.rejection_callback() {
            self.callback(&callback);
        }
        self.sink(&call);
    }

    fn insert(&mut self, byte: u32, text: String, rank: isize) {
        let ((purpose, site), byte) = (self.current, byte as usize);
        self.insertions.push(Insertion {
            byte,
            text,
            purpose,
            site,
            rank,
        });
    }

    fn open(&mut self, byte: u32, text: String) {
        self.insert(byte, text, self.insertions.len() as isize + 1);
    }

    fn surround(&mut self, span: Span, before: String, after: &str) {
        self.open(span.start, before);
        self.insert(span.end, after.into(), -(self.insertions.len() as isize));
    }

    /// Has the value at `span` pass through a hook. `end` closes the call.
    fn pass(&mut self, span: Span, hook: &str, end: &str) {
        // After a line with no semicolon, a bracket would call the value of that line.
        if self.statement == Some(span.start) {
            self.insert(span.start, "void 0,".into(), 0);
        }
        let Self {
            global, identity, ..
        } = self;
        let before = format!("({global}.__shakedown{hook}??{identity})(");
        self.surround(span, before, end);
    }

    fn catch_hook(&mut self, purpose: Purpose, site: u32, error: &str) -> String {
        self.current = (purpose, site as usize);
        let number = self.first_clause + u64::from(site);
        format!("{}.__shakedownCatch?.({error},{number})", self.global)
    }

    fn catch_clause(&mut self, statement: &TryStatement) {
        let Some(clause) = &statement.handler else {
            return;
        };
        let (site, body) = (statement.span.start, clause.body.span);
        let Some(parameter) = &clause.param else {
            let hook = self.catch_hook(Purpose::BareCatch, site, ERROR);
            self.open(body.start, format!("({ERROR})"));
            return self.open(body.start + 1, format!("{hook};"));
        };
        if let Some(error) = parameter.pattern.get_binding_identifier() {
            let hook = self.catch_hook(Purpose::Catch, site, &error.name);
            return self.open(body.start + 1, format!("{hook};"));
        }
        // The pattern becomes that of an inner clause.
        let hook = self.catch_hook(Purpose::Catch, site, ERROR);
        let before = format!("{ERROR}){{{hook};try{{throw {ERROR}}}catch(");
        self.surround(Span::new(parameter.span.start, body.end), before, "}");
    }

    fn callback(&mut self, callback: &Callback) {
        let (site, body) = (callback.parameters.items[0].span.start, callback.body);
        let hook = self.catch_hook(Purpose::Catch, site, callback.error);
        match (body.statements.first(), body.directives.last()) {
            (Some(value), _) if callback.is_expression => {
                self.surround(value.span(), format!("({hook},"), ")")
            }
            (_, Some(directive)) => self.open(directive.span.end, format!(";{hook};")),
            _ => self.open(body.span.start + 1, format!("{hook};")),
        }
    }

    /// Shows the probe `first`, and then each of `seconds` together with it.
    fn pair(&mut self, first: Span, seconds: impl IntoIterator<Item = Span>) {
        if first.start < self.untraced_end {
            return;
        }
        self.current = (Purpose::Trace, first.start as usize);
        let end = format!(",{})", self.first_clause + u64::from(first.end));
        let seconds = seconds.into_iter().map(|span| (span, "Second"));
        for (span, hook) in [(first, "First")].into_iter().chain(seconds) {
            self.pass(span, hook, &end);
            // `switch (a, b)` would give the hook two arguments.
            self.surround(span, "(".into(), ")");
        }
    }

    fn comparison(&mut self, node: AstKind) {
        let may_tell = |side: &Expression| {
            !side.is_null_or_undefined() && !matches!(side, Expression::UnaryExpression(_))
        };
        match node {
            AstKind::BinaryExpression(it)
                if it.operator.is_equality() && may_tell(&it.left) && may_tell(&it.right) =>
            {
                self.pair(it.left.span(), [it.right.span()])
            }
            AstKind::SwitchStatement(it) if may_tell(&it.discriminant) => {
                let tests = it.cases.iter().filter_map(|case| case.test.as_ref());
                self.pair(it.discriminant.span(), tests.map(GetSpan::span))
            }
            _ => {}
        }
    }

    fn validation(&mut self, call: &Call) {
        let method = (call.method()).filter(|_| !call.is_new && VALIDATIONS.contains(&call.name));
        let schema = method.map(|method| method.object());
        let schema = schema.filter(|it| !it.is_super() && !is_optional(it));
        let input = call.arguments.first().and_then(|it| it.as_expression());
        if let Some((schema, input)) = schema.zip(input) {
            self.pair(schema.span(), [input.span()]);
        }
    }

    fn sink(&mut self, call: &Call) {
        let method = call
            .method()
            .filter(|_| !call.is_new && SQL_METHODS.contains(&call.name));
        let program = call.code().or(method.and(call.arguments.first()));
        let program = program.and_then(|argument| argument.as_expression());
        let may_vary =
            |it: &&Expression| text_of(it).is_none() && !it.is_literal() && !it.is_function();
        let Some(program) = program.filter(may_vary).map(GetSpan::span) else {
            return;
        };
        self.current = (Purpose::Sink, call.span.start as usize);
        let Some(receiver) = method.map(|method| method.object()) else {
            return self.pass(program, "Code", ")");
        };
        let name = call.name;
        match path_of(receiver) {
            Some(path) => self.pass(program, "Sql", &format!(",{path},{name:?})")),
            None if is_optional(receiver) => {
                self.pass(program, "Sql", &format!(",void 0,{name:?})"))
            }
            // It cannot be evaluated twice, so the probe holds it until the argument is reached.
            None => {
                self.pass(receiver.span(), "Hold", ")");
                self.pass(program, &format!("SqlOnHeld?.({name:?})"), ")");
            }
        }
    }
}

/// The source of an expression such as `this.db`, which can be read again with no effect.
fn path_of(expression: &Expression) -> Option<String> {
    let mut path = String::new();
    for link in links(expression) {
        let part = match link {
            Expression::Identifier(variable) => return Some(format!("{}{path}", variable.name)),
            Expression::ThisExpression(_) | Expression::Super(_) => {
                return Some(format!("this{path}"));
            }
            Expression::StaticMemberExpression(member) => format!("?.{}", member.property.name),
            Expression::PrivateFieldExpression(member) => format!("?.#{}", member.field.name),
            _ => return None,
        };
        path.insert_str(0, &part);
    }
    None
}

/// Whether it has a `?.`, which would no longer skip the rest of its chain from inside a call.
fn is_optional(expression: &Expression) -> bool {
    links(expression).any(|link| match link {
        Expression::CallExpression(call) => call.optional,
        _ => link
            .as_member_expression()
            .is_some_and(|member| member.optional()),
    })
}

/// A template, a sum, a stack, or a value that is turned into text.
fn makes_text<'a>(node: AstKind<'a>, ancestors: &[AstKind<'a>]) -> bool {
    let Some(parent) = ancestors.last() else {
        return false;
    };
    let is_sum = |node: &AstKind| matches!(node, AstKind::BinaryExpression(sum) if sum.operator == BinaryOperator::Addition);
    match node {
        AstKind::TemplateLiteral(template) => {
            !template.expressions.is_empty()
                && !matches!(parent, AstKind::TaggedTemplateExpression(_))
        }
        AstKind::BinaryExpression(_) => is_sum(&node) && !is_sum(parent),
        AstKind::AssignmentExpression(sum) => sum.operator == AssignmentOperator::Addition,
        AstKind::CallExpression(call) => {
            name_of(&call.callee).is_some_and(|name| FORMATTERS.contains(&name))
                && !call.optional
                && !is_optional(&call.callee)
        }
        AstKind::StaticMemberExpression(member) => {
            member.property.name == "stack"
                && !member.optional
                && !is_optional(&member.object)
                && is_read(member.span, parent)
        }
        AstKind::ChainExpression(chain) => {
            matches!(&chain.expression, ChainElement::StaticMemberExpression(it) if it.property.name == "stack")
                && is_read(chain.span, parent)
        }
        _ => false,
    }
}

/// Whether the member at `span` is surely no target and no method.
fn is_read(span: Span, parent: &AstKind) -> bool {
    match parent {
        AstKind::CallExpression(call) => call.callee.span() != span,
        AstKind::AssignmentExpression(assignment) => assignment.right.span() == span,
        AstKind::UnaryExpression(unary) => unary.operator != UnaryOperator::Delete,
        AstKind::ArrayExpression(_)
        | AstKind::BinaryExpression(_)
        | AstKind::ConditionalExpression(_)
        | AstKind::ExpressionStatement(_)
        | AstKind::LogicalExpression(_)
        | AstKind::NewExpression(_)
        | AstKind::ObjectProperty(_)
        | AstKind::ReturnStatement(_)
        | AstKind::StaticMemberExpression(_)
        | AstKind::TemplateLiteral(_)
        | AstKind::VariableDeclarator(_) => true,
        _ => false,
    }
}

/// How far the insertions of one edition move what follows them, in UTF-16 units.
#[derive(Default)]
pub struct Shifts(Vec<Shift>);

struct Shift {
    unit: usize,
    /// The length of the insertions before this one, and with it.
    before: usize,
    after: usize,
}

impl Shifts {
    /// From the unit and the text of each insertion, in order.
    pub fn new<'i>(insertions: impl Iterator<Item = (usize, &'i str)>) -> Self {
        let mut after = 0;
        let shifts = insertions.map(|(unit, text)| {
            let before = after;
            after += text.encode_utf16().count();
            Shift {
                unit,
                before,
                after,
            }
        });
        Self(shifts.collect())
    }

    /// Where the code at `unit` now starts, with what was inserted right before it.
    pub fn forward(&self, unit: usize) -> usize {
        let earlier = self.0.partition_point(|shift| shift.unit < unit);
        unit + self.0[..earlier].last().map_or(0, |shift| shift.after)
    }

    /// The opposite. All of an insertion stands for the code that follows it.
    pub fn back(&self, moved: usize) -> usize {
        let earlier = self
            .0
            .partition_point(|shift| shift.unit + shift.before <= moved);
        let last = self.0[..earlier].last();
        last.map_or(moved, |shift| {
            moved.saturating_sub(shift.after).max(shift.unit)
        })
    }
}
