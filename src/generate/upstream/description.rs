//! What the user knows of an API: its operations, from OpenAPI documents and from recordings.

use std::sync::Arc;

use serde_json::Value;

use super::labels::Labels;
use super::operation::{Operation, Source};
use super::successes::Successes;
use super::{har, openapi};
use crate::case::answer::{Answer, path_fits};

const MOST_PROBLEMS: usize = 8;

#[derive(Default)]
pub struct Description {
    operations: Vec<Arc<Operation>>,
}

impl Description {
    /// Takes in an OpenAPI document or a HAR recording. An error names the place in it.
    pub fn add(&mut self, document: Value, labels: &Labels) -> Result<(), String> {
        let operations = match document.get("log") {
            Some(log) => har::operations(log, labels)?,
            None => openapi::operations(document.into())?,
        };
        self.operations.extend(operations.into_iter().map(Arc::new));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// The operation that a request is for, and the `to` of an answer to it.
    ///
    /// The host is left aside, since a server under test is often pointed at another.
    pub fn find(&self, method: &str, path: &str) -> Option<(&Arc<Operation>, String)> {
        let candidates = self.operations.iter().filter(|one| one.method == method);
        let fitting = candidates.filter_map(|one| Some((one, one.base_of(path)?)));
        let (operation, (base, _)) = fitting.rev().max_by_key(|(one, (_, is_listed))| {
            (
                *is_listed,
                one.path
                    .split('/')
                    .filter(|part| !part.contains('*'))
                    .count(),
            )
        })?;
        Some((operation, format!("{method} {base}{}", operation.path)))
    }

    /// Of the operations that the server has called.
    pub fn unusable_parts(&self) -> impl Iterator<Item = &str> {
        let called = self.operations.iter().filter_map(|one| one.successes.get());
        let problems = called.flat_map(|successes| &successes.problems);
        problems.take(MOST_PROBLEMS).map(String::as_str)
    }

    /// Whether the API may give `answer`, which is a success.
    pub fn allows(&self, answer: &Answer) -> bool {
        let to = answer.to.as_deref().and_then(|to| to.split_once(' '));
        let found = to.and_then(|(method, path)| self.find(method, path));
        found.is_some_and(|(operation, _)| operation.successes().allows(answer))
    }
}

impl Operation {
    /// What comes before its own path in `path`, and whether the description lists that.
    fn base_of(&self, path: &str) -> Option<(String, bool)> {
        let segments: Vec<_> = path.trim_end_matches('/').split('/').collect();
        let own = self.path.trim_end_matches('/').matches('/').count();
        let base =
            segments[..segments.len().checked_sub(own).filter(|count| *count > 0)?].join("/");
        path_fits(&self.path, &path[base.len()..]).then_some(())?;
        let listed = self.bases.iter().find(|listed| path_fits(listed, &base));
        // Under an unknown base, `/users/7` could as well be the end of `/teams/1/users/7`.
        let is_prefix = |part: &str| {
            part.len() < 12 && (part.starts_with('v') || !part.contains(char::is_numeric))
        };
        let is_likely = !self.path.starts_with("/*")
            && segments.len() - own <= 3
            && base.split('/').all(is_prefix);
        match listed {
            Some(listed) => Some((listed.clone(), true)),
            None => is_likely.then_some((base, false)),
        }
    }

    pub fn successes(&self) -> &Successes {
        self.successes.get_or_init(|| match &self.source {
            Source::OpenApi(document, responses) => openapi::successes(document, responses),
            Source::Recorded(answers) => Successes::recorded(answers),
        })
    }

    pub fn request_names(&self) -> Option<Vec<String>> {
        match &self.source {
            Source::OpenApi(document, responses) => openapi::request_names(document, responses),
            Source::Recorded(_) => None,
        }
    }

    pub(super) fn success_schema(&self) -> Option<Value> {
        match &self.source {
            Source::OpenApi(document, responses) => openapi::success_schema(document, responses),
            Source::Recorded(_) => None,
        }
    }

    pub(super) fn error_body(&self, status: u16) -> Option<Value> {
        match &self.source {
            Source::OpenApi(document, responses) => {
                openapi::error_body(document, responses, status)
            }
            Source::Recorded(all) => all.iter().find(|one| one.status() == status)?.json.clone(),
        }
    }
}
