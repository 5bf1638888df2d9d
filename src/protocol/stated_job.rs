//! Whether a tool says that it runs what it is given. Doubt goes in the tool's favour.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::catalog::Tool;
use crate::text;

const LONGEST_TEXT: usize = 2000;

fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&format!(r"(?i-u)\b({})\b", alternatives.join("|"))).unwrap()
}

impl Tool {
    /// Its name and description, and a line for each argument that starts with "argument" and its name.
    fn statement(&self) -> String {
        let mut lines = vec![self.name.clone()];
        let described = |part: &Value| {
            text::clip(
                part["description"].as_str().unwrap_or_default(),
                LONGEST_TEXT,
            )
        };
        lines.push(described(&self.listing));
        let arguments = self.listing["inputSchema"]["properties"].as_object();
        for (name, schema) in arguments.into_iter().flatten() {
            lines.push(format!("argument {name}: {}", described(schema)));
        }
        lines.join("\n").replace(['_', '-'], " ")
    }

    pub fn runs_code(&self) -> bool {
        static JOB: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                "python|javascript|typescript|js|ruby|lua|repl|interpreter",
                r"(run|exec|eval)\w* ([\w']+ ){0,3}(code|commands?|programs?|functions?|scripts?|snippets?)",
                r"(code|script) (to (run|execute|evaluate)|execution)",
                "argument (script|snippet|source ?code)",
            ])
        });
        JOB.is_match(&self.statement())
    }

    /// Whether it runs or examines a program of any kind, and so may pass on that one's errors and values.
    pub fn takes_programs(&self) -> bool {
        static JOB: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                r"(run|exec|eval|compil|lint)\w* ([\w']+ ){0,3}(code|expressions?|tests?)",
                "argument (code|program|command|cmd|expression|expr|formula)",
            ])
        });
        self.runs_code() || JOB.is_match(&self.statement())
    }

    pub fn runs_sql(&self) -> bool {
        static JOB: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                r"(run|exec|perform|send|issu|accept|explain)\w* ([\w']+ ){0,4}(sql|select|statements?)",
                r"(run|exec)\w* (an? |the |any )?(read only |raw |custom |database )?quer(y|ies)",
                r"(\w*sql|sqlite|select) (quer(y|ies)|statements?|expressions?|fragments?|conditions?|filters?|syntax)",
                r"(sql|where|order by|group by|having|join) ?clauses?",
                r"(using|with|in|raw) sql",
                r"argument (sql\w*|where|having)",
            ])
        });
        JOB.is_match(&self.statement())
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
                &format!(
                    r"(in|of|from) (the|its) ([\w']+ ){{1,2}}(folder|directory)|(in|of|from) the (workspace|vault|sandbox)"
                ),
            ])
        });
        PROMISE.is_match(&self.statement()) || PROMISE.is_match(instructions)
    }

    pub fn renders_templates(&self) -> bool {
        static JOB: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                "jinja2?|nunjucks|handlebars|mustache|liquid|ejs|erb",
                r"(render|evaluat|expand|preview|test)\w* ([\w']+ ){0,3}templates?",
                r"argument [\w ]*template( ?(string|text|source|body|content))?",
                r"template (string|syntax|expressions?|variables)",
            ])
        });
        JOB.is_match(&self.statement())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
