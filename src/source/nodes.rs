//! What the readers of a syntax tree all ask of a node.

use oxc_ast::AstKind;
use oxc_ast::ast::{Argument, Expression, FormalParameters, FunctionBody, MemberExpression};
use oxc_span::Span;

/// A call or a `new`.
pub struct Call<'a> {
    pub span: Span,
    pub is_new: bool,
    /// Without brackets or types around it.
    pub callee: &'a Expression<'a>,
    /// Of the function or the method. Empty if it has none.
    pub name: &'a str,
    pub arguments: &'a [Argument<'a>],
}

/// A function that a promise's rejection is given to.
pub struct Callback<'a> {
    pub error: &'a str,
    pub parameters: &'a FormalParameters<'a>,
    pub body: &'a FunctionBody<'a>,
    pub is_expression: bool,
}

impl<'a> Call<'a> {
    pub fn of(node: AstKind<'a>) -> Option<Self> {
        let (span, is_new, callee, arguments) = match node {
            AstKind::CallExpression(call) => (call.span, false, &call.callee, &call.arguments),
            AstKind::NewExpression(new) => (new.span, true, &new.callee, &new.arguments),
            _ => return None,
        };
        let callee = match callee.get_inner_expression() {
            // Compilers write `(0, module.name)(…)` for an imported function.
            Expression::SequenceExpression(list) => list.expressions.last()?,
            callee => callee,
        };
        let name = name_of(callee).unwrap_or_default();
        Some(Self {
            span,
            is_new,
            callee,
            name,
            arguments,
        })
    }

    pub fn method(&self) -> Option<&'a MemberExpression<'a>> {
        self.callee.as_member_expression()
    }

    /// The argument that it runs as JavaScript.
    pub fn code(&self) -> Option<&'a Argument<'a>> {
        match (self.name, self.method().is_some()) {
            // The body of a new function comes last.
            ("Function", _) => self.arguments.last(),
            ("eval", false)
            | ("Script", true)
            | ("runInContext" | "runInNewContext" | "runInThisContext" | "compileFunction", _) => {
                self.arguments.first()
            }
            _ => None,
        }
    }

    pub fn rejection_callback(&self) -> Option<Callback<'a>> {
        let index = ["catch", "then"]
            .iter()
            .position(|name| *name == self.name)?;
        let function = self.arguments.get(index)?.as_expression()?;
        let (parameters, body, is_expression) = match function.get_inner_expression() {
            Expression::ArrowFunctionExpression(it) => (&it.params, &it.body, it.expression),
            Expression::FunctionExpression(it) => (&it.params, it.body.as_ref()?, false),
            _ => return None,
        };
        let error = parameters.items.first()?.pattern.get_binding_identifier()?;
        let error = error.name.as_str();
        Some(Callback {
            error,
            parameters,
            body,
            is_expression,
        })
    }
}

/// Of a variable or a member.
pub fn name_of<'a>(expression: &'a Expression<'a>) -> Option<&'a str> {
    match expression.get_inner_expression() {
        Expression::Identifier(variable) => Some(variable.name.as_str()),
        Expression::PrivateFieldExpression(member) => Some(member.field.name.as_str()),
        other => other.as_member_expression()?.static_property_name(),
    }
}

/// The expression, and then each that it is a member or a call of: `a.b()`, `a.b`, `a`.
pub fn links<'a>(expression: &'a Expression<'a>) -> impl Iterator<Item = &'a Expression<'a>> {
    /// A chain of any length is visited at each of its links.
    const MOST_LINKS: usize = 64;
    let inner = |link: &&'a Expression<'a>| match link {
        Expression::CallExpression(call) => Some(call.callee.get_inner_expression()),
        _ => Some(link.as_member_expression()?.object().get_inner_expression()),
    };
    std::iter::successors(Some(expression.get_inner_expression()), inner).take(MOST_LINKS)
}

/// The value of a string, or of a template with no substitution.
pub fn text_of<'a>(expression: &'a Expression<'a>) -> Option<&'a str> {
    match expression {
        Expression::StringLiteral(text) => Some(text.value.as_str()),
        Expression::TemplateLiteral(text) => Some(text.single_quasi()?.as_str()),
        _ => None,
    }
}
