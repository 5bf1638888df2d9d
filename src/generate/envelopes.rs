//! Lines that are not valid JSON-RPC, or not JSON at all.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::choices::Choose;
use super::methods::every_type;
use crate::case::shorthand::{self, hex, nest, verbatim};
use crate::case::{Case, Step};
use crate::protocol::revision::Revision;

/// The id of most broken requests: a server may recover it, so it must be none of our counted ones.
const ID: u8 = 7;
const MEMBERS: [&str; 4] = ["jsonrpc", "id", "method", "params"];
const DEPTHS: [usize; 5] = [40, 200, 2000, 20_000, 200_000];

/// Breaks requests for one harmless method. No tool is named, so no mutation can change which one runs.
pub struct Envelopes {
    pub revision: Revision,
    pub method: &'static str,
}

impl Envelopes {
    fn request(&self) -> Value {
        let mut request = json!({"jsonrpc": "2.0", "id": ID, "method": self.method});
        if self.revision.is_stateless() {
            request["params"] = json!({"_meta": self.revision.request_meta()});
        }
        request
    }

    fn with(&self, member: &str, value: Value) -> Step {
        let mut request = self.request();
        request[member] = value;
        Step::message(request)
    }

    fn with_param(&self, name: &str, value: Value) -> Step {
        let mut request = self.request();
        request["params"][name] = value;
        Step::message(request)
    }

    fn without(&self, member: &str) -> Step {
        let mut request = self.request();
        request
            .as_object_mut()
            .map(|members| members.shift_remove(member));
        Step::message(request)
    }

    /// Broken JSON, and the plainest ways to break an envelope.
    pub fn essentials(&self) -> [Step; 4] {
        [
            Step::raw("{"),
            self.without("method"),
            self.with("jsonrpc", json!("1.0")),
            self.with("params", json!(0)),
        ]
    }

    fn broken_json(&self) -> Vec<Step> {
        let text = self.request().to_string();
        let open = &text[..text.len() - 1];
        let texts = [
            "{",
            "",
            " ",
            "text",
            "}",
            "\0",
            "{\"jsonrpc\":\"2.0\",\"id\":",
            "{'id':7}",
            "NaN",
            "Content-Length: 2\r",
        ];
        let mut steps = vec![Step::raw(texts[0]), Step::raw(hex(b"\xff"))];
        steps.extend(texts[1..].iter().map(|text| Step::raw(*text)));
        let spoiled = [
            open.to_owned(),
            text[..text.len() / 2].to_owned(),
            format!("\u{feff}{text}"),
            format!("{open},}}"),
            format!("{text}{text}"),
            format!("{text} x"),
            format!("{text}\r"),
            format!("{open}\n}}"),
            format!("{open},\"id\":8}}"),
            format!("{open},\"method\":\"ping\"}}"),
        ];
        steps.extend(spoiled.map(Step::raw));
        let bad_utf8 = [&b"\xff"[..], b"\xc3", b"\xc0\x80", b"\xed\xa0\x80"];
        steps.extend(bad_utf8.map(|bytes| self.with_param("a", hex(bytes))));
        steps.push(Step::raw(shorthand::bytes(b"\xff\xfe{\0}\0")));
        let corners = [
            r#""\ud800""#,
            r#""\x""#,
            "\"\t\"",
            "NaN",
            "1e999",
            "-",
            "01",
        ];
        steps.extend(corners.map(|text| self.with_param("a", verbatim(text))));
        steps.push(self.with_param("a", verbatim(&"9".repeat(5000))));
        steps
    }

    fn broken_envelopes(&self) -> Vec<Step> {
        let request = self.request();
        let mut other = self.request();
        other["id"] = (ID + 1).into();
        let notification = json!({"jsonrpc": "2.0", "method": "notifications/cancelled"});
        let batches = [
            json!([request]),
            json!([request, other]),
            json!([0]),
            json!([[]]),
            json!([notification]),
        ];
        let mut steps: Vec<_> = every_type()
            .into_iter()
            .chain(batches)
            .map(Step::message)
            .collect();

        steps.extend(
            [json!("1.0"), json!(2.0), json!("2")].map(|version| self.with("jsonrpc", version)),
        );
        steps.extend(
            [json!(1.5), json!(7.0), json!(u64::MAX), json!(1e308)].map(|id| self.with("id", id)),
        );
        steps.extend(
            ["1e999", r#""\ud800""#, "36893488147419103232"]
                .map(|id| self.with("id", verbatim(id))),
        );
        steps.extend(
            ["more", "result", "error", "__proto__"].map(|member| self.with(member, json!({}))),
        );
        steps.extend(every_type().map(|meta| self.with_param("_meta", meta)));
        steps
    }

    fn broken_member(&self, member: &str) -> Vec<Step> {
        // An id of 0 or "" is lawful, and is tried where a reply is owed.
        let odd = [json!([0])]
            .into_iter()
            .chain(every_type())
            .filter(|value| member != "id" || (*value != 0 && *value != ""));
        [self.without(member)]
            .into_iter()
            .chain(odd.map(|value| self.with(member, value)))
            .collect()
    }

    fn stray_responses() -> Vec<Step> {
        let error = json!({"code": -32603, "message": ""});
        let responses = [
            json!({"jsonrpc": "2.0", "id": ID, "result": {}}),
            json!({"jsonrpc": "2.0", "id": ID, "error": error}),
            json!({"jsonrpc": "2.0", "id": null, "error": error}),
            json!({"jsonrpc": "2.0", "id": "stray", "result": null}),
            json!({"jsonrpc": "2.0", "id": ID, "error": 0}),
            json!({"jsonrpc": "2.0", "id": ID, "result": {}, "error": error}),
            json!({"jsonrpc": "2.0", "result": {}}),
        ];
        responses.map(Step::message).into()
    }

    fn deep(&self, depth: usize) -> [Step; 3] {
        [
            Step::message(nest(false, depth)),
            self.with_param("a", nest(false, depth)),
            self.with_param("a", nest(true, depth)),
        ]
    }

    /// A request with a few bytes changed. Its id is a string, which no such change makes one of ours.
    fn scrambled(&self, u: &mut Unstructured) -> Step {
        let mut request = self.request();
        request["id"] = "scrambled".into();
        let mut bytes = request.to_string().into_bytes();
        for _ in 0..=u.below(3) {
            let at = u.below(bytes.len());
            match u.below(4) {
                0 => bytes.truncate(at),
                1 => drop(bytes.drain(at..bytes.len().min(at + 1 + u.below(8)))),
                2 => bytes.insert(at, u.one_of(*b"{}[]\",:\\0 \0\x80\xff")),
                _ => bytes.insert(at, u.arbitrary().unwrap_or(0)),
            }
        }
        Step::raw(shorthand::bytes(&bytes))
    }

    pub fn boundaries(&self) -> Vec<Case> {
        let families = [
            self.broken_json(),
            self.broken_envelopes(),
            Self::stray_responses(),
            DEPTHS.map(|depth| self.deep(depth)).concat(),
        ];
        let members = MEMBERS.map(|member| self.broken_member(member));
        let mut families: Vec<_> = families
            .into_iter()
            .chain(members)
            .map(Vec::into_iter)
            .collect();
        // One of each family in turn, so that a short run meets them all.
        let mut steps = Vec::new();
        while families.iter().any(|family| family.len() > 0) {
            steps.extend(families.iter_mut().filter_map(Iterator::next));
        }
        steps
            .into_iter()
            .map(|step| Case::new(self.revision, [step]))
            .collect()
    }

    pub fn random(&self, u: &mut Unstructured) -> Case {
        let step = match u.below(16) {
            0 => {
                let depth = 1 << u.below(15);
                self.deep(depth).into_iter().nth(u.below(3))
            }
            1 => u.pick(&Self::stray_responses()).cloned(),
            2..=6 => {
                let mut request = self.request();
                for _ in 0..2 {
                    request[u.one_of(["jsonrpc", "method", "params", "result"])] =
                        u.pick(&every_type()).cloned().into();
                }
                Some(Step::message(if u.percent(20) {
                    json!([request])
                } else {
                    request
                }))
            }
            _ => None,
        };
        Case::new(self.revision, [step.unwrap_or_else(|| self.scrambled(u))])
    }
}
