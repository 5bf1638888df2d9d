//! A validator of the server's refuses an answer that the API's description allows.

use serde_json::Value;

use super::review::{Breach, Review};
use super::{runtime_errors, subject};
use crate::case::transcript::Exchange;
use crate::finding::Origin;
use crate::generate::complaints::{Complaint, complaints_in};
use crate::protocol::catalog::Tool;
use crate::protocol::rules;

pub fn check(review: &mut Review, tool: &Tool, sent: &Exchange) {
    let transcript = review.transcript;
    let last = transcript.own_upstream_of(sent).last();
    let answer = last.and_then(|call| call.answer());
    let described = answer.filter(|it| it.is_success() && !it.invented && it.learned.is_none());
    let Some((body, reply)) = described
        .and_then(|it| it.json.as_ref())
        .zip(transcript.reply_to(sent))
    else {
        return;
    };
    // The validator of the arguments, and that of the result, complain in the same words.
    let is_other =
        transcript.has_worked(sent) || runtime_errors::invalid_result(reply.gist()).is_some();
    let is_of_answer = |complaint: &Complaint| {
        let first = complaint.path.first().and_then(Option::as_deref);
        first.is_none_or(|name| {
            tool.listing["inputSchema"]["properties"]
                .get(name)
                .is_none()
        })
    };
    let complaints = if is_other {
        Vec::new()
    } else {
        complaints_in(reply.gist())
    };
    let mut own = complaints
        .iter()
        .filter(|one| one.is_exact && is_of_answer(one));
    let refused = own.find_map(|one| Some((one, state_of(body, one)?)));
    review.expect(&rules::UPSTREAM_ANSWER_ACCEPTED, refused.is_none(), || {
        let (complaint, state) = refused.unwrap_or((&complaints[0], ""));
        // Endpoints share their types, so the member and its owner tell the cause.
        let names = Vec::from_iter(complaint.path.iter().flatten().map(String::as_str));
        let member = names[names.len().saturating_sub(2)..].join(".");
        let who = subject::of_request(sent);
        Breach::new(format!(
            "An answer that the API may give is refused by {who}: {member} is {state}"
        ))
        .cause(member)
        .origin(Origin::Own)
        .sent(sent)
        .got(reply)
    });
}

/// What is wrong with the member in `body`. Nothing if the complaint is not about its type, which a recording keeps.
fn state_of(body: &Value, complaint: &Complaint) -> Option<&'static str> {
    let (last, above) = complaint.path.split_last()?;
    let parent = above.iter().try_fold(body, |part, step| match step {
        Some(name) => part.get(name),
        None => part.get(0),
    })?;
    let is_of = |value: &Value, kind: &str| match kind {
        "string" => value.is_string(),
        "number" | "integer" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        _ => value.is_object(),
    };
    match parent.as_object()?.get(last.as_deref()?) {
        None => Some("absent"),
        Some(Value::Null) => Some("null"),
        Some(value) => {
            (!is_of(value, complaint.expected["type"].as_str()?)).then_some("of another type")
        }
    }
}
