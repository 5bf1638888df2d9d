//! What any API does now and then, whatever it is for.

use std::time::Duration;

use serde_json::json;

use super::Operation;
use crate::case::answer::{Answer, Fault, reason};

/// Beyond the five seconds that httpx waits unless it is told otherwise.
pub const SLOW: Duration = Duration::from_millis(5500);
const STATUSES: [u16; 10] = [500, 401, 429, 403, 404, 400, 503, 422, 502, 409];

/// The most telling first. None takes long, unless the server waits and tries again.
pub fn failures(operation: Option<&Operation>) -> Vec<Answer> {
    let in_json = |status| {
        let described = operation.and_then(|operation| operation.error_body(status));
        described.map_or(Answer::failure(status), |body| {
            Answer::of_status(status).with_json(body)
        })
    };
    let in_html = |status| Answer {
        text: Some(format!(
            "<html><body><h1>{status} {}</h1></body></html>",
            reason(status)
        )),
        ..Answer::of_status(status)
    };
    let cut = Answer::of_fault(Fault::Cut).with_json(json!({"data": "it goes on"}));
    let mut all = Vec::from(STATUSES.map(in_json));
    all.splice(
        2..2,
        [
            in_html(502),
            Answer::of_fault(Fault::Broken),
            Answer::of_status(503),
        ],
    );
    all.extend([
        cut,
        Answer::of_fault(Fault::Refused),
        Answer::of_status(302).with_header("location", "/moved"),
        in_html(403),
        in_html(404),
        Answer::of_status(401),
        Answer::of_status(500),
        in_json(429).with_header("retry-after", "1"),
    ]);
    all
}

pub fn slow(answer: Answer) -> Answer {
    Answer {
        delay_ms: Some(SLOW.as_millis() as u64),
        ..answer
    }
}
