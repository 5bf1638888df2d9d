//! What an exception says about the code that met it. This is the one answer for every language, whether a probe, a
//! reply or stderr told of it.

use std::sync::LazyLock;

use regex::Regex;

use super::runtime_errors;
use crate::case::events::RawException;
use crate::source::{Frame, Owner};

/// Exactly these: a library's subclass, as for an unknown time zone, is its way to refuse a value.
const PYTHON_MISTAKES: &str = "AttributeError IndexError KeyError NameError OverflowError StopIteration TypeError \
    UnboundLocalError ZeroDivisionError";
const MISUSES_OF_PYTHON: &str = "AttributeError TypeError ZeroDivisionError";
const JAVASCRIPT_MISTAKES: &str = "TypeError RangeError ReferenceError";
/// Libraries whose job it is to refuse a value.
const VALIDATORS: &str = "pydantic pydantic_core jsonschema marshmallow voluptuous msgspec zod ajv joi yup valibot \
    arktype superstruct typebox invariant tiny-invariant";
const TEMPLATE_ENGINES: &str = "jinja2 mako ejs eta handlebars liquidjs mustache nunjucks pug";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Nature {
    /// The code, a validator or the SDK has raised it on purpose.
    Deliberate,
    /// A programming error: a missing key, a null, a wrong type.
    Mistake,
    /// A statement that the database cannot read.
    Sql,
    /// A file, the network or an API has failed.
    World,
    /// A value that does not parse, and all else.
    Input,
}

/// As much as is known of an exception.
#[derive(Default)]
pub struct Thrown<'a> {
    /// Its class, and then the base classes. In Python, each has its module in front.
    pub classes: &'a [String],
    pub code: &'a str,
    pub message: &'a str,
    /// What the server's innermost frame has called, the innermost first.
    pub below: &'a [Frame],
    /// Whether that frame is at a `raise`, or makes an error.
    pub is_made_here: bool,
}

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|one| one == name)
}

/// With no scope, and with the parts of Pug as one.
fn library_of(frame: &Frame) -> &str {
    match &frame.owner {
        Owner::Library(name) if name.starts_with("pug-") => "pug",
        Owner::Library(name) => name.rsplit('/').next().unwrap_or_default(),
        _ => "",
    }
}

pub fn is_of_validator(frame: &Frame) -> bool {
    is_among(library_of(frame), VALIDATORS)
}

pub fn without_module(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or_default()
}

fn pattern(forms: &[&str]) -> Regex {
    Regex::new(&format!("(?-u){}", forms.join("|"))).unwrap()
}

impl<'a> Thrown<'a> {
    /// One that is known only by its words.
    pub fn worded(message: &'a str) -> Self {
        Self {
            message,
            ..Self::default()
        }
    }

    /// Without its frames.
    pub fn of(raw: &'a RawException) -> Self {
        Self {
            classes: &raw.classes,
            code: &raw.code,
            ..Self::worded(&raw.message)
        }
    }

    /// Whether no data that an API gives can have caused it: a missing name, method or argument, or a broken pattern.
    pub fn is_true_of_any_data(&self) -> bool {
        static OF_CODE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                r"^(?:'[A-Z]\w*' object|module '[\w.]+'|type object '\w+') has no attribute",
                r"\(\) (?:missing \d+ required|takes [\w ]+ positional)|^Invalid regular expression",
            ])
        });
        is_among(without_module(self.class()), "NameError ReferenceError")
            || is_among(self.class(), "re.error re.PatternError")
            || (OF_CODE.is_match(self.message)
                && !self.message.starts_with("'NoneType'")
                && !self.message.contains("__init__"))
    }

    /// Whether it comes of the type of a value, whichever value of that type it is.
    pub fn is_about_types(&self) -> bool {
        is_among(without_module(self.class()), "TypeError AttributeError") && !self.is_of_absence()
    }

    pub fn is_of_absence(&self) -> bool {
        let words = ["NoneType", "undefined", "null"];
        self.class() == "KeyError" || words.iter().any(|word| self.message.contains(word))
    }

    pub fn nature(&self) -> Nature {
        static BROKEN_SQL: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                "syntax error|SQL syntax|unrecognized token|incomplete input|unterminated quoted",
                "no such column|number of bindings|one statement at a time",
            ])
        });
        match () {
            () if self.is_deliberate() => Nature::Deliberate,
            () if self.is_of_database() && BROKEN_SQL.is_match(self.message) => Nature::Sql,
            () if self.is_of_world() => Nature::World,
            () if self.is_mistake() => Nature::Mistake,
            () => Nature::Input,
        }
    }

    pub fn is_of_database(&self) -> bool {
        static DRIVER: LazyLock<Regex> =
            LazyLock::new(|| pattern(&["(?i:sql)|psycopg|asyncpg|duckdb|peewee|pyodbc|^pg$"]));
        static CODE: LazyLock<Regex> =
            LazyLock::new(|| pattern(&[r"SQLITE_|^ER_|^\d\d[\dA-Z]{3}$"]));
        let module = self.class().rsplit_once('.').unwrap_or_default().0;
        let is_driver = |frame| !self.is_of_python() && DRIVER.is_match(library_of(frame));
        DRIVER.is_match(module)
            || CODE.is_match(self.code)
            || self.below.iter().any(is_driver)
            || self.message.contains("embedded null")
    }

    fn class(&self) -> &str {
        self.classes.first().map_or("", String::as_str)
    }

    fn is_of_python(&self) -> bool {
        self.class().contains('.')
    }

    fn is_deliberate(&self) -> bool {
        let (package, name) = (self.class().split('.').next(), without_module(self.class()));
        let is_refuser = |frame: &Frame| {
            frame.owner == Owner::Sdk
                || is_among(library_of(frame), TEMPLATE_ENGINES)
                // Python's validators have classes of their own, and call the server's code.
                || (is_of_validator(frame) && !self.is_of_python())
        };
        (self.is_made_here && !runtime_errors::is_failure_to_throw(self.message))
            || package.is_some_and(|package| is_among(package, VALIDATORS))
            || ["Validation", "Zod"].iter().any(|word| name.contains(word))
            || self.class() == "AssertionError"
            || (self.below.last()).is_some_and(|frame| frame.function == "raise_for_status")
            || self.below.iter().any(is_refuser)
    }

    fn is_of_world(&self) -> bool {
        static CLASS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                r"\b(?:OS|Abort|Axios|Fetch|Client|BotoCore)Error$",
                "(?i:http|api|request|response|connect|timeout|network|socket)[A-Za-z]*(?:Error|Exception)$",
            ])
        });
        static UNREADABLE: LazyLock<Regex> =
            LazyLock::new(|| pattern(&["Decode|Syntax|Parse|Invalid"]));
        static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(&["^E[A-Z0-9]+$|^EAI_|^UND_ERR_"]));
        let has_class = |form: &Regex| self.classes.iter().any(|class| form.is_match(class));
        (has_class(&CLASS) && !has_class(&UNREADABLE))
            || CODE.is_match(self.code)
            || self.message == "fetch failed"
    }

    fn is_mistake(&self) -> bool {
        let is_in_runtime = self.below.iter().all(|frame| frame.owner == Owner::Runtime);
        match self.class().strip_prefix("builtins.") {
            _ if self.classes.is_empty() => runtime_errors::find(self.message).is_some(),
            Some(name) if self.below.is_empty() => is_among(name, PYTHON_MISTAKES),
            // Python's evaluator refuses text with any class.
            Some(name) => {
                let is_evaluator =
                    |frame: &Frame| frame.file.ends_with("/ast.py") || frame.file == "<string>";
                is_among(name, MISUSES_OF_PYTHON)
                    && is_in_runtime
                    && !self.below.iter().any(is_evaluator)
            }
            None if self.is_of_python() => {
                self.below.is_empty()
                    && self
                        .classes
                        .iter()
                        .any(|class| class == "builtins.ZeroDivisionError")
            }
            None => {
                let is_misuse = self.code == "ERR_INVALID_ARG_TYPE"
                    || runtime_errors::is_misuse_of_built_in(self.message);
                is_among(self.class(), JAVASCRIPT_MISTAKES)
                    && !self.message.starts_with("Maximum call stack")
                    && ((self.below.is_empty() && self.code.is_empty())
                        || (is_in_runtime && is_misuse))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Nature::*;
    use super::*;

    #[test]
    fn the_class_the_code_and_the_words_give_the_nature() {
        for (classes, code, message, is_made_here, nature) in [
            ("builtins.KeyError", "", "'a'", false, Mistake),
            ("builtins.KeyError", "", "'a'", true, Deliberate),
            (
                "zoneinfo.ZoneInfoNotFoundError builtins.KeyError",
                "",
                "",
                false,
                Input,
            ),
            (
                "builtins.TypeError",
                "",
                "exceptions must derive from BaseException",
                true,
                Mistake,
            ),
            (
                "builtins.FileNotFoundError builtins.OSError",
                "",
                "",
                false,
                World,
            ),
            ("httpx.ConnectError httpx.HTTPError", "", "", false, World),
            (
                "requests.JSONDecodeError builtins.OSError",
                "",
                "",
                false,
                Input,
            ),
            (
                "sqlite3.OperationalError",
                "",
                "incomplete input",
                false,
                Sql,
            ),
            ("TypeError", "", "No such account.", true, Deliberate),
            (
                "ReferenceError",
                "",
                "ApiError is not defined",
                true,
                Mistake,
            ),
            ("TypeError", "", "fetch failed", false, World),
            ("TypeError", "ERR_INVALID_URL", "Invalid URL", false, Input),
            ("Error", "ENOENT", "", false, World),
            ("", "", "assignment to entry in nil map", false, Mistake),
            ("", "", "No such city", false, Input),
        ] {
            let thrown = Thrown {
                classes: &Vec::from_iter(classes.split_whitespace().map(String::from)),
                code,
                is_made_here,
                ..Thrown::worded(message)
            };
            assert_eq!(thrown.nature(), nature, "{classes}: {message}");
        }
    }
}
