//! Masks secrets in reports and reproducers, and leaves other settings alone.

use std::cmp::Reverse;
use std::sync::Arc;

use serde_json::{Value, json};

use super::credentials::{SHORTEST_SECRET, could_be_key, is_secret_name, secrets_in};
use super::learned::LearnedSecrets;
use super::secret::Secret;
use super::shown;
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Case, Step};

/// Ends the name of a secret that is only a part of its setting.
const PART: &str = ".secret";

/// Replaces each secret by the name of its setting.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Names and values, secret or not, the longest value first.
    settings: Vec<(String, String)>,
    secrets: Vec<Secret>,
    learned: LearnedSecrets,
}

/// The value that `{"$env": name}` stands for.
pub fn secret_named(name: &str, settings: &[(String, String)]) -> Option<String> {
    let value_of = |name: &str| settings.iter().rfind(|(given, _)| given == name);
    let part = || {
        let (name, value) = value_of(name.strip_suffix(PART)?)?;
        secrets_in(name, value).into_iter().next()
    };
    value_of(name).map(|(_, value)| value.clone()).or_else(part)
}

/// Whether `{"$env": name}` stands for a secret, and not for a plain setting.
pub fn names_a_secret(name: &str) -> bool {
    is_secret_name(name) || name.ends_with(PART)
}

impl Redactor {
    pub fn new(given: &[(String, String)]) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in given {
            // Only one line of a private key gives it away, and all of them are secret.
            let lines = value
                .lines()
                .filter(|line| line.len() >= 60 && value.contains("PRIVATE KEY-----"));
            for secret in secrets_in(name, value)
                .into_iter()
                .chain(lines.map(String::from))
            {
                let suffix = if secret == *value { "" } else { PART };
                secrets.push(Secret::new(format!("{name}{suffix}"), secret));
            }
        }
        secrets.sort_by_key(|secret| Reverse(secret.value.len()));
        let mut settings = given.to_vec();
        settings.sort_by_key(|(_, value)| Reverse(value.len()));
        Self {
            settings,
            secrets,
            learned: LearnedSecrets::default(),
        }
    }

    /// Also masks these, and those that join them later.
    pub fn with_learned(self, learned: LearnedSecrets) -> Self {
        Self { learned, ..self }
    }

    pub fn learned(&self) -> &LearnedSecrets {
        &self.learned
    }

    /// Whether a constant of the server's may be a secret, and so must not become an input.
    pub fn is_secret(&self, word: &str) -> bool {
        let learned = self.learned.all();
        let mut known = self.secrets.iter().chain(&*learned);
        known.any(|secret| secret.is_in(word))
            || could_be_key(word)
            || !shown::keys_in(word).is_empty()
    }

    /// Finds a secret in every spelling that the leak oracle knows, over several lines, and where a quote cuts it off.
    pub fn text(&self, text: &str) -> String {
        let (learned, evident) = (self.learned.all(), shown::evident_in(text).into_iter());
        let evident: Vec<_> = evident
            .map(|(name, value)| Secret::new(name, value))
            .collect();
        let lower = text.to_ascii_lowercase();
        let mut spans = Vec::new();
        for secret in self.secrets.iter().chain(&*learned).chain(&evident) {
            spans.extend(
                secret
                    .spans_in(&lower)
                    .into_iter()
                    .map(|span| (span, &secret.name)),
            );
        }
        // A placeholder is no secret in a reply, but it may be someone's password in a command.
        for (name, value) in self
            .settings
            .iter()
            .filter(|(name, value)| is_secret_name(name) && !value.is_empty())
        {
            let assignment = format!("{name}={value}");
            let ends = text
                .match_indices(&assignment)
                .map(|(at, found)| at + found.len());
            spans.extend(ends.map(|end| (end - value.len()..end, name)));
        }
        spans.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        let (mut masked, mut end) = (String::new(), 0);
        for (span, name) in spans {
            if span.start >= end {
                masked.extend([&text[end..span.start], "${", name, "}"]);
            }
            end = end.max(span.end);
        }
        masked + &text[end..]
    }

    /// The opposite, for a symptom that a file holds.
    pub fn unmasked(&self, text: &str) -> String {
        let learned = self.learned.all();
        let parts =
            (self.secrets.iter().chain(&*learned)).map(|secret| (&secret.name, &secret.value));
        let all = self
            .settings
            .iter()
            .map(|(name, value)| (name, value))
            .chain(parts);
        all.fold(text.into(), |text, (name, value)| {
            text.replace(&format!("${{{name}}}"), value)
        })
    }

    /// With every setting masked, as the first release had it in the ids of findings.
    pub fn as_released(&self, text: &str) -> String {
        let long = self
            .settings
            .iter()
            .filter(|(_, value)| value.len() >= SHORTEST_SECRET);
        long.fold(text.into(), |text, (name, value)| {
            text.replace(value, &format!("${{{name}}}"))
        })
    }

    /// A secret gets into a case when a schema gives it as a default. It becomes an `$env` shorthand.
    pub fn case(&self, mut case: Case) -> Case {
        if self.secrets.is_empty() && self.learned.all().is_empty() {
            return case;
        }
        for payload in case.flat_steps_mut().filter_map(Step::payload_mut) {
            // With another value, it would be the name of another tool.
            let name = payload.get("name").filter(|name| name.is_string()).cloned();
            self.value(payload);
            name.into_iter().for_each(|name| payload["name"] = name);
        }
        // Some APIs take their key in the path.
        for answers in case
            .flat_steps_mut()
            .flat_map(|step| &mut step.delivery.upstream)
        {
            for to in Arc::make_mut(answers)
                .iter_mut()
                .flat_map(|answer| &mut answer.to)
            {
                *to = Vec::from_iter(
                    to.split('/')
                        .map(|part| if self.text(part) == part { part } else { "*" }),
                )
                .join("/");
            }
        }
        case
    }

    fn value(&self, value: &mut Value) {
        match value {
            _ if Shorthand::of(value).is_some() => {}
            Value::String(text) => {
                let given = self.secrets.iter();
                let given = given.filter(|secret| !secret.is_weak || secret.value == *text);
                // A weak one that nobody gave us is in a case by chance, and a replay could not put it back.
                let found = given
                    .chain(self.learned.all().iter().filter(|secret| !secret.is_weak))
                    .find_map(|secret| {
                        Some((secret.name.clone(), text.split_once(&secret.value)?))
                    });
                if let Some((name, (before, after))) = found {
                    let mut parts = vec![json!(before), json!({"$env": name}), json!(after)];
                    parts.retain(|part| part != "");
                    parts.iter_mut().for_each(|part| self.value(part));
                    *value = if parts.len() == 1 {
                        parts.remove(0)
                    } else {
                        shorthand::join(parts)
                    };
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.value(member)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::revision::Revision;
    use crate::secrets::spellings_of_secret;
    use crate::text::CUT;

    fn redactor(given: &[(&str, &str)]) -> Redactor {
        Redactor::new(&Vec::from_iter(
            given
                .iter()
                .map(|&(name, value)| (name.into(), value.into())),
        ))
    }

    #[test]
    fn a_key_in_the_path_of_an_answer_becomes_a_star() {
        let step = |to| json!({"call": "a", "arguments": {}, "upstream": [{"to": to}]});
        let case = |to| {
            Case::new(
                Revision::Jul2026,
                [serde_json::from_value(step(to)).unwrap()],
            )
        };
        let masked =
            redactor(&[("BOT_TOKEN", "qwhxzmplvrtk")]).case(case("GET /botqwhxzmplvrtk/me"));
        assert_eq!(masked, case("GET /*/me"));
    }

    #[test]
    fn a_password_is_hidden_without_its_url_and_in_every_spelling() {
        let redactor = redactor(&[("DB", "pg://me:q81+mz07x@db/x")]);
        for form in spellings_of_secret("q81+mz07x") {
            let text = format!("<{}> {}{CUT}", form.to_uppercase(), &form[..8]);
            assert_eq!(redactor.text(&text), "<${DB.secret}> ${DB.secret}…");
        }
        assert_eq!(
            secret_named("DB.secret", &redactor.settings).unwrap(),
            "q81+mz07x"
        );
    }

    #[test]
    fn a_secret_is_hidden_whole_escaped_and_cut() {
        let redactor = redactor(&[("KEY", "open\"sesame9é")]);
        assert_eq!(
            redactor.text(r#"open"sesame9é open\"sesame9\u00e9 open"se… …ame9é"#),
            "${KEY} ${KEY} ${KEY}… …${KEY}"
        );
        let case = |key| Case::new(Revision::Nov2025, [Step::call("tool", json!({"key": key}))]);
        let expected = shorthand::join([json!("Bearer "), json!({"$env": "KEY"})]);
        assert_eq!(
            redactor.case(case(json!("Bearer open\"sesame9é"))),
            case(expected)
        );
    }

    #[test]
    fn a_secret_is_hidden_over_several_lines() {
        let redactor = redactor(&[("K", "q81mz07xw4k2p9d5")]);
        for (text, expected) in [
            ("key=q81mz\n    07xw4k2p9d5 ok", "key=${K}\n    ${K} ok"),
            (
                r"key=q\\n  81mz07xw4k2p9d\\n  5",
                r"key=${K}\\n  ${K}\\n  ${K}",
            ),
            (
                "│ ?k=q81mz07   api.py:9 │\r\n│ 12 \x1b[2mxw4k2p9d5\x1b[0m │",
                "│ ?k=${K}   api.py:9 │\r\n│ 12 \x1b[2m${K}\x1b[0m │",
            ),
            ("  7xw4k2p9d5 failed", "  ${K} failed"),
            ("q81\n  mz and 07\n", "q81\n  mz and 07\n"),
        ] {
            assert_eq!(redactor.text(text), expected);
        }
    }

    #[test]
    fn a_secret_is_hidden_when_it_is_escaped_twice() {
        let redactor = redactor(&[("KEY", "q8/1m+z'0&7\"x")]);
        for text in [
            "q8%252F1m%252Bz%25270%25267%2522x",
            r#"q8/1m+z\\'0&7\"x"#,
            r#"q8\\\/1m+z'0&7\\\"x"#,
            r#"q8/1m+z'0\\u00267\\\"x"#,
            "q8/1m+z&amp;#x27;0&amp;amp;7&amp;quot;x",
        ] {
            assert_eq!(redactor.text(text), "${KEY}", "{text}");
        }
    }

    #[test]
    fn only_secrets_are_masked() {
        let redactor = redactor(&[
            ("DEBUG", "true"),
            ("USE_AUTH", "true"),
            ("MODEL", "large-v3-20250514"),
            ("DB_PASSWORD", "otter"),
            ("API_KEY", "test"),
            ("HOOK", "https://hooks.invalid/x7Kq92Lm4Pz81Ww5a"),
            ("cookie", "theme=dark; sid=9f3c71ab"),
        ]);
        for (text, expected) in [
            (r#""isError":true, large-v3-20250514, dark, a test"#, None),
            ("otters and get_otter", None),
            (
                "'otter' 9f3c71ab",
                Some("'${DB_PASSWORD}' ${cookie.secret}"),
            ),
            ("POST /x7Kq92Lm4Pz81Ww5a", Some("POST /${HOOK.secret}")),
            ("--env API_KEY=test", Some("--env API_KEY=${API_KEY}")),
        ] {
            assert_eq!(redactor.text(text), expected.unwrap_or(text));
        }
        let case = Case::new(
            Revision::Nov2025,
            [Step::call("otter", json!({"level": "true"}))],
        );
        assert_eq!(redactor.case(case.clone()), case);
    }

    #[test]
    fn secrets_that_nobody_named_are_masked_by_their_form_or_their_company() {
        let learned = LearnedSecrets::default();
        let redactor = Redactor::default().with_learned(learned.clone());
        assert_eq!(
            redactor.text(r#""A=1\nMAIL_KEY=4be07c19d" pg://me:7ac41e90b@db {"key":"4be07c20d"}"#),
            r#""A=1\nMAIL_KEY=${MAIL_KEY}" pg://me:${password}@db {"key":"4be07c20d"}"#
        );
        learned.note_neighbours(
            r#"{"text":"{\"region\": \"eu-west-2a\", \"clientSecret\": \"d20c7be41\"}"}"#,
        );
        assert_eq!(
            redactor.text("…7be41 eu-west-2a d20c7be41"),
            "…${clientSecret} eu-west-2a ${clientSecret}"
        );
    }
}
