//! The good answer of one endpoint, as far as it has been learned.

use std::collections::{BTreeMap, BTreeSet};

use hyper::header::HeaderName;

use super::shape::{JsonType, Shape};
use super::variations::Variation;
use crate::case::answer::Answer;

const MOST_HEADERS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Endpoint {
    /// As in an answer.
    pub to: String,
    pub origin: String,
    /// Nothing for 200.
    pub status: Option<u16>,
    pub headers: BTreeMap<String, String>,
    pub shape: Shape,
    /// The media type and the body, if that is not JSON. An empty body has no type.
    pub text: Option<(String, String)>,
    /// The server asks for pages until one is empty.
    pub ends_with_empty_page: bool,
    /// Those that the server has looked for in vain.
    pub wanted_headers: BTreeSet<String>,
}

impl Endpoint {
    pub fn answers(&self) -> Vec<Answer> {
        let mut first = Answer {
            to: Some(self.to.clone()),
            status: Some(self.status.unwrap_or(200)),
            headers: self.headers.clone(),
            invented: true,
            ..Answer::default()
        };
        match &self.text {
            None => first.json = Some(self.shape.sample("")),
            Some((_, body)) if body.is_empty() => {}
            Some((kind, body)) => {
                first.text = Some(body.clone());
                first = first.with_header("content-type", kind);
            }
        }
        let lists = self.shape.parts().into_iter();
        let lists = lists.filter(|(_, one)| one.kind == Some(JsonType::Array));
        let last = (self.ends_with_empty_page)
            .then(|| Variation::emptying(lists.map(|(path, _)| path)).applied_to(&first));
        [first].into_iter().chain(last).collect()
    }

    /// With `number` as the mark that a probe knows it by.
    pub fn traced_answers(&self, number: usize) -> Vec<Answer> {
        let mut all = self.answers();
        if self.text.is_none() {
            all[0].json = Some(self.shape.traced_sample());
        }
        all[0].mark = Some(number);
        all
    }

    pub fn want_header(&mut self, name: &str) {
        let name = name.to_lowercase();
        let is_unset = [
            "content-", "retry", "next", "link", "cookie", "error", "transfer",
        ];
        if self.wanted_headers.len() < MOST_HEADERS
            && HeaderName::try_from(&name).is_ok_and(|name| name != "connection")
            && !is_unset.iter().any(|word| name.contains(word))
        {
            self.wanted_headers.insert(name);
        }
    }

    pub fn path(&self) -> &str {
        self.to.split_once(' ').map_or("", |cut| cut.1)
    }
}
