//! The expressions of properties, which are those of MiniJinja, with a few functions of ours.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use minijinja::value::Serde;
use minijinja::{Environment, Expression, UndefinedBehavior, Value};

use super::outline::Outline;
use super::replies;
use super::scope::{PlayedStep, Request};
use crate::text::suggestion;

const MEMBERS_OF_STEP: [&str; 6] = ["arguments", "ok", "text", "result", "reply", "requests"];

type StepArgument = Serde<PlayedStep>;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut all = Environment::new();
    // A misspelt member must not pass for false.
    all.set_undefined_behavior(UndefinedBehavior::Strict);
    all.add_function("shows", |step: StepArgument, value: Value| {
        replies::shows(&step, &value.to_string())
    });
    all.add_function("between", |step: StepArgument, start: &str, end: &str| {
        replies::between(&step, start, end)
    });
    all.add_function("record", |step: StepArgument, text: &str| {
        Value::from(Serde(replies::record(&step, text)))
    });
    all.add_function("items", |step: StepArgument, names: Option<Vec<String>>| {
        Value::from(Serde(replies::items(&step, &names.unwrap_or_default())))
    });
    all.add_function("values_at", |step: StepArgument, path: &str| {
        Value::from(Serde(Outline::of(&step).values_at(path)))
    });
    all.add_function("types_at", |step: StepArgument, path: &str| {
        Value::from(Serde(Outline::of(&step).types_at(path)))
    });
    all.add_function("claims_success", |step: StepArgument| {
        replies::claims_success(&step)
    });
    all.add_function("sends", |step: StepArgument, value: Value| {
        step.requests.iter().any(|one| one.has(&value.to_string()))
    });
    all.add_function("url_has", |step: StepArgument, text: &str| {
        step.requests.iter().any(|one| one.url_has(text))
    });
    all.add_function("parameter_with", |request: Serde<Request>, value: Value| {
        request.parameter_with(&value.to_string())
    });
    all
});

fn compile(source: &str) -> Result<Expression<'static, 'static>, minijinja::Error> {
    ENVIRONMENT.compile_expression_owned(source.to_owned())
}

fn in_words(source: &str, error: &minijinja::Error) -> String {
    let detail = error.detail().map(|detail| format!(" ({detail})"));
    format!("`{source}`: {}{}", error.kind(), detail.unwrap_or_default())
}

pub fn evaluate(source: &str, steps: Value) -> Result<Value, String> {
    let value = compile(source).and_then(|expression| expression.eval(steps));
    match value.map_err(|error| in_words(source, &error))? {
        value if value.is_undefined() => Err(format!("`{source}`: undefined value")),
        value => Ok(value),
    }
}

/// The values that an expression reads, such as `after.result.total`.
pub fn paths_in(source: &str) -> BTreeSet<String> {
    let all = compile(source).map(|expression| expression.undeclared_variables(true));
    let is_function = |path: &String| ENVIRONMENT.globals().any(|(name, _)| name == path);
    BTreeSet::from_iter(all.into_iter().flatten().filter(|path| !is_function(path)))
}

/// Refuses an expression that does not parse, or reads what is none of these steps.
pub fn check(source: &str, steps: &[String]) -> Result<(), String> {
    compile(source).map_err(|error| format!("{}; correct it", in_words(source, &error)))?;
    for path in paths_in(source) {
        let mut parts = path.split('.');
        let (step, member) = (parts.next().unwrap_or_default(), parts.next());
        if !steps.iter().any(|name| name == step) {
            let named = steps.iter().map(String::as_str).filter(|it| is_name(it));
            let advice = suggestion(step, named);
            return Err(format!("no earlier step has `as = \"{step}\"`{advice}"));
        } else if let Some(member) = member.filter(|it| !MEMBERS_OF_STEP.contains(it)) {
            let known = MEMBERS_OF_STEP.join(", ");
            return Err(format!("a step has no `{member}`; it has {known}"));
        }
    }
    Ok(())
}

/// Whether an expression can refer to a step of this name.
pub fn is_name(name: &str) -> bool {
    !name.contains('.') && paths_in(name).iter().eq([name])
}

/// `value` as an expression.
pub fn quoted(value: impl Into<serde_json::Value>) -> String {
    value.into().to_string()
}
