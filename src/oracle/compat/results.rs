//! Results that some client cannot take.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::report;
use crate::case::transcript::{Content, Exchange, Received, Transcript};
use crate::oracle::handler_calls::is_valid_call;
use crate::oracle::review::{Breach, Review};
use crate::oracle::{Judgement, Oracle};
use crate::protocol::catalog::items;
use crate::protocol::clients::restrictions;
use crate::protocol::json::walk;
use crate::protocol::rules::{self, Rule};

pub const RULES: [&Rule; 3] = [
    &rules::COMPAT_ERROR_STRUCTURE,
    &rules::COMPAT_LONE_SURROGATE,
    &rules::COMPAT_RESULT_SIZE,
];
/// The only one that we send, and that the server may so have kept.
const OUR_SURROGATE: &str = r"\ud800";
const LARGEST_ORDINARY_CALL: usize = 1024;
const LARGEST_ORDINARY_NUMBER: f64 = 10.0;
/// What a server stores of a call, with ids and times, can be so much larger than the call.
const GROWTH_OF_ECHO: usize = 8;
/// A tool cannot raise its own limit beyond this, in characters.
const LARGEST_DECLARED: u64 = 500_000;

pub(super) fn check(review: &mut Review) {
    for (sent, reply) in review.calls_of("tools/call") {
        if let Some((tool, result)) = sent.tool().zip(reply.result()) {
            check_error(review, tool, result, (sent, reply));
            check_surrogates(review, tool, (sent, reply));
        }
    }
}

fn check_error(
    review: &mut Review,
    tool: &str,
    result: &Value,
    (sent, reply): (&Exchange, &Received),
) {
    let schemas = review
        .oracle
        .schemas
        .get(tool)
        .filter(|_| result["isError"] == true);
    let Some(Ok(schema)) = schemas.and_then(|schemas| schemas.output()) else {
        return;
    };
    review.pass(&rules::COMPAT_ERROR_STRUCTURE);
    let structure = result
        .get("structuredContent")
        .filter(|structure| structure.is_object());
    if structure.is_some_and(|structure| schema.undisputed_verdict(structure) == Some(false)) {
        let title =
            format!("An error of tool {tool} has structuredContent that breaks its outputSchema");
        report(
            review,
            &rules::COMPAT_ERROR_STRUCTURE,
            1,
            Breach::new(title).cause(tool).sent(sent).got(reply),
        );
    }
}

fn check_surrogates(review: &mut Review, tool: &str, (sent, reply): (&Exchange, &Received)) {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let [high, low] = ["[89ab]", "[c-f]"].map(|second| format!(r"\\ud{second}[0-9a-f]{{2}}"));
        Regex::new(&format!(r"(?i-u)\\\\|{high}{low}|({high}|{low})")).unwrap()
    });
    review.pass(&rules::COMPAT_LONE_SURROGATE);
    if reply.content != Content::Lossy {
        return;
    }
    let mut lone = ESCAPE
        .captures_iter(&reply.text)
        .filter_map(|found| found.get(1));
    let is_theirs = |half: &regex::Match| !half.as_str().eq_ignore_ascii_case(OUR_SURROGATE);
    if let Some(half) = lone.find(is_theirs).filter(|_| is_valid_call(review, sent)) {
        let breach = Breach::new(format!("A result of tool {tool} has half a character"));
        let breach = breach
            .cause(tool)
            .sent(sent)
            .got(reply)
            .line("the half", half.as_str());
        report(review, &rules::COMPAT_LONE_SURROGATE, 1, breach);
    }
}

/// `bytes_taken` are those of all the calls that have succeeded on this process.
pub fn judge_size(oracle: &Oracle, transcript: &Transcript, bytes_taken: usize) -> Judgement {
    let (mut review, rule) = (Review::new(oracle, transcript), &rules::COMPAT_RESULT_SIZE);
    for (sent, reply) in review.calls_of("tools/call") {
        let Some((tool, result)) = sent.tool().zip(reply.success()) else {
            continue;
        };
        review.pass(rule);
        let blocks = items(&result["content"]);
        // A result with an image is never set aside.
        if blocks.iter().any(|block| block["type"] == "image") {
            continue;
        }
        let texts = blocks.iter().filter_map(|block| {
            block["text"]
                .as_str()
                .or(block["resource"]["text"].as_str())
        });
        let length: usize = texts.map(|text| text.chars().count()).sum();
        if restrictions(rule, length).next().is_none() || length < GROWTH_OF_ECHO * bytes_taken {
            continue;
        }
        let listing = oracle
            .schemas
            .get(tool)
            .map(|schemas| &schemas.listing["_meta"]);
        let declared = listing.and_then(|meta| meta["anthropic/maxResultSizeChars"].as_u64());
        if declared.unwrap_or(0).min(LARGEST_DECLARED) < length as u64
            && is_ordinary(sent)
            && is_valid_call(&review, sent)
            && transcript.upstream.is_empty()
        {
            let title = format!("A small call of tool {tool} gets a result of {length} characters");
            report(
                &mut review,
                rule,
                length,
                Breach::new(title).cause(tool).sent(sent).got(reply),
            );
        }
    }
    review.close()
}

/// A call that asks for a thousand items is owed them, and a negative limit often means all.
fn is_ordinary(sent: &Exchange) -> bool {
    let mut is_ordinary = sent.size <= LARGEST_ORDINARY_CALL;
    walk(&sent.params()["arguments"], &mut |part| {
        let number = part.as_f64().or_else(|| part.as_str()?.trim().parse().ok());
        is_ordinary &=
            number.is_none_or(|number| (1.0..=LARGEST_ORDINARY_NUMBER).contains(&number));
        is_ordinary &= part.as_str().is_none_or(|text| {
            text.matches(char::is_numeric).count() < 4 || text.contains("example")
        });
    });
    is_ordinary
}
