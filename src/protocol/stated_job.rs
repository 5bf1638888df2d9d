//! Whether a tool says that it runs what it is given. Doubt goes in the tool's favour, if it has an argument that could
//! hold a program.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::catalog::Tool;
use super::json::walk;
use crate::text;

const LONGEST_TEXT: usize = 2000;
const LANGUAGES: &str = "python|javascript|typescript|js|ruby|lua";

fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&format!(r"(?i-u)\b({})\b", alternatives.join("|"))).unwrap()
}

/// How a tool says that it runs one kind of program.
struct Job {
    /// Anywhere in its texts.
    wording: Regex,
    /// The start of an argument's name.
    argument: Regex,
}

static CODE: LazyLock<Job> = LazyLock::new(|| Job {
    wording: pattern(&[
        "repl|interpreter",
        &format!(
            r"({LANGUAGES})\d? (code|scripts?|snippets?|expressions?|statements?|programs?|functions?|source|cells?|session|shell|console|sandbox|runtime|exec\w*|eval\w*)"
        ),
        &format!(
            r"(run|exec|eval)\w* ([\w']+ ){{0,3}}({LANGUAGES}|code|commands?|programs?|functions?|scripts?|snippets?)"
        ),
        r"(code|script) (to (run|execute|evaluate)|execution)",
    ]),
    argument: pattern(&[&format!(
        "argument (script|snippet|source ?code|{LANGUAGES})"
    )]),
});
static SQL: LazyLock<Job> = LazyLock::new(|| Job {
    wording: pattern(&[
        r"(run|exec|perform|send|issu|accept|explain)\w* ([\w']+ ){0,4}(sql|select|statements?)",
        r"(run|exec)\w* (an? |the |any )?(read only |raw |custom |database )?quer(y|ies)",
        r"(\w*sql|sqlite|select) (quer(y|ies)|statements?|expressions?|fragments?|conditions?|filters?|syntax)",
        r"(sql|where|order by|group by|having|join) ?clauses?",
        r"(using|with|in|raw) sql",
    ]),
    argument: pattern(&[r"argument (sql\w*|where|having)"]),
});
static TEMPLATES: LazyLock<Job> = LazyLock::new(|| Job {
    wording: pattern(&[
        "jinja2?|nunjucks|handlebars|mustache|liquid|ejs|erb",
        r"(render|evaluat|expand|preview|test)\w* ([\w']+ ){0,3}templates?",
        r"template (string|syntax|expressions?|variables)",
    ]),
    argument: pattern(&[r"argument [\w ]*template( ?(string|text|source|body|content))?"]),
});

/// Whether the last word of an argument's name says that it is a plain value.
fn names_plain_value(name: &str) -> bool {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        let nouns = "name|username|id|key|title|email|phone|address|city|country|user|owner|author|customer|\
            status|category|type|tag|label|date|keyword|term|word|table|column|field|database|schema|sort|sort by";
        pattern(&[&format!("({nouns})s?$")])
    });
    let mut words = String::new();
    for (letter, before) in name.chars().zip(format!(" {name}").chars()) {
        words.extend((letter.is_uppercase() && before.is_lowercase()).then_some(' '));
        words.push(letter);
    }
    PLAIN.is_match(&words.replace(['_', '-'], " "))
}

/// With the names of products made one word, since "in SQL Server" speaks of no statement.
fn plain_words(text: &str) -> String {
    static PRODUCT: LazyLock<Regex> = LazyLock::new(|| pattern(&["sql server"]));
    let words = text.replace(['_', '-'], " ");
    PRODUCT.replace_all(&words, "database").into_owned()
}

fn description_of(part: &Value) -> String {
    let description = part["description"].as_str().unwrap_or_default();
    text::clip(description, LONGEST_TEXT)
}

/// Starts with "argument" and its name.
fn argument_line(name: &str, schema: &Value) -> String {
    plain_words(&format!("argument {name}: {}", description_of(schema)))
}

impl Tool {
    /// Its name and description, and a line for each argument.
    fn statement(&self) -> String {
        let mut lines = vec![
            plain_words(&self.name),
            plain_words(&description_of(&self.listing)),
        ];
        let arguments = self.listing["inputSchema"]["properties"].as_object();
        let arguments = arguments.into_iter().flatten();
        lines.extend(arguments.map(|(name, schema)| argument_line(name, schema)));
        lines.join("\n")
    }

    /// Whether `is_wanted` holds for the name and schema of an argument that can have text in it, at any depth.
    fn has_argument(&self, is_wanted: impl Fn(&str, &Value) -> bool) -> bool {
        let mut is_found = false;
        walk(&self.listing["inputSchema"], &mut |part| {
            for (name, schema) in part["properties"].as_object().into_iter().flatten() {
                let is_scalar = matches!(
                    schema["type"].as_str(),
                    Some("integer" | "number" | "boolean")
                );
                is_found |= !is_scalar && schema.get("enum").is_none() && is_wanted(name, schema);
            }
        });
        is_found
    }

    /// Whether an argument's own name or description says that it is such a program.
    fn has_argument_for(&self, job: &Job) -> bool {
        self.has_argument(|name, schema| {
            let line = argument_line(name, schema);
            !names_plain_value(name)
                && (job.argument.is_match(&line) || job.wording.is_match(&line))
        })
    }

    /// `is_data` says which arguments are known to be no program.
    fn has_job(&self, job: &Job, is_data: impl Fn(&str) -> bool) -> bool {
        let may_take_program = || {
            self.has_argument(|name, _| !names_plain_value(name) && !is_data(name))
                || self.listing["inputSchema"].get("properties").is_none()
        };
        self.has_argument_for(job)
            || (job.wording.is_match(&self.statement()) && may_take_program())
    }

    pub fn runs_code(&self) -> bool {
        self.has_job(&CODE, |_| false)
    }

    /// Whether it runs or examines a program of any kind, and so may pass on that one's errors and values.
    pub fn takes_programs(&self) -> bool {
        static JOB: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                LANGUAGES,
                r"(run|exec|eval|compil|lint)\w* ([\w']+ ){0,3}(code|expressions?|tests?)",
                "argument (code|program|command|cmd|expression|expr|formula)",
            ])
        });
        let statement = self.statement();
        [&*JOB, &CODE.wording, &CODE.argument]
            .iter()
            .any(|form| form.is_match(&statement))
    }

    pub fn runs_sql(&self) -> bool {
        self.runs_sql_unless(|_| false)
    }

    /// The same, given the arguments that the server was seen to treat as data.
    pub fn runs_sql_unless(&self, is_data: impl Fn(&str) -> bool) -> bool {
        self.has_job(&SQL, is_data)
    }

    /// Whether it runs SQL whatever the server is seen to do with its arguments.
    pub fn has_sql_argument(&self) -> bool {
        self.has_argument_for(&SQL)
    }

    /// Whether it runs SQL, and its annotation, its name or its description says that it never writes.
    pub fn runs_read_only_sql(&self) -> bool {
        static WORDS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [
                pattern(&["read|readonly|select"]),
                pattern(&[
                    r"read ?only|only (reads?|select)|never (changes|modifies|writes)",
                    r"an? (sql )?select (query|statement)|select (queries|statements) only",
                ]),
                pattern(&[
                    r"(unless|if|when|default|mode|enabled|depend\w*|otherwise)\b(?u:[^.\n])*\b(read ?only|writ\w+|insert|modif\w+)",
                    r"(read ?only|writ\w+|insert|modif\w+)\b(?u:[^.\n])*\b(unless|if|when|default|mode|enabled|depend\w*)",
                    r"read write|(or|and) (an? )?(write|insert|update|delete)",
                ]),
            ]
        });
        let [in_name, promise, exception] = &*WORDS;
        let (name, description) = (
            plain_words(&self.name),
            plain_words(&description_of(&self.listing)),
        );
        let is_promised = (in_name.is_match(&name) || promise.is_match(&description))
            && !exception.is_match(&description)
            && !exception.is_match(&name)
            && self.listing["annotations"]["readOnlyHint"] != false;
        (self.is_read_only() || is_promised) && self.runs_sql()
    }

    /// Whether it, or the server's `instructions`, says that its paths are in some folder.
    pub fn names_a_folder(&self, instructions: &str) -> bool {
        static PROMISE: LazyLock<Regex> = LazyLock::new(|| {
            let folder =
                r"(folders?|director(y|ies)|roots?|workspace|project|repository|vault|sandbox)";
            pattern(&[
                &format!(
                    r"(within|inside|under|relative to|(confined|restricted|limited) to) ([\w']+ ){{0,4}}{folder}"
                ),
                &format!(r"(allowed|permitted|sandboxed) ({folder}|paths?)"),
                r"(in|of|from) (the|its) ([\w']+ ){1,2}(folder|directory)|(in|of|from) the (workspace|vault|sandbox)",
            ])
        });
        PROMISE.is_match(&self.statement()) || PROMISE.is_match(instructions)
    }

    pub fn renders_templates(&self) -> bool {
        self.has_job(&TEMPLATES, |_| false)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_promise_to_only_read_counts_unless_it_has_a_condition() {
        for (name, description, is_promised) in [
            (
                "read_query",
                "Execute a query.\nall: If true, fetches all rows (default)",
                true,
            ),
            ("query", "Run a read-only SQL query", true),
            (
                "query",
                "Run an SQL query. It is read-only unless writes are enabled",
                false,
            ),
            ("query", "Run a SELECT statement or an UPDATE", false),
            ("write_query", "Run an SQL query", false),
        ] {
            let schema = json!({"properties": {"sql": {"type": "string"}}});
            let tool = Tool {
                name: name.into(),
                listing: json!({"description": description, "inputSchema": schema}).into(),
            };
            assert_eq!(tool.runs_read_only_sql(), is_promised, "{description}");
        }
    }

    #[test]
    fn a_job_is_read_from_the_name_the_description_and_the_arguments() {
        for (name, description, argument, jobs) in [
            (
                "read_query",
                "Execute a SELECT query",
                "query",
                [false, true, false],
            ),
            (
                "rows",
                "Rows of a table",
                "where_clause",
                [false, true, false],
            ),
            (
                "find",
                "Search the SQLite database by name",
                "query",
                [false; 3],
            ),
            ("run_code", "", "text", [true, false, false]),
            (
                "calculate",
                "Evaluate a math expression",
                "expression",
                [false; 3],
            ),
            (
                "country",
                "Look a country up by its code",
                "code",
                [false; 3],
            ),
            ("find", "Look in SQL Server", "text", [false; 3]),
            ("find", "Runs a SQL query", "customerName", [false; 3]),
            ("find", "Search Python packages", "text", [false; 3]),
            ("cell", "Execute Python", "input", [true, false, false]),
            ("greet", "Greets, with Jinja", "name", [false; 3]),
            ("mail", "Write a letter", "template", [false, false, true]),
        ] {
            let schema = json!({"properties": {argument: {}}});
            let tool = Tool {
                name: name.into(),
                listing: json!({"description": description, "inputSchema": schema}).into(),
            };
            let read = [tool.runs_code(), tool.runs_sql(), tool.renders_templates()];
            assert_eq!(read, jobs, "{name}");
        }
    }
}
