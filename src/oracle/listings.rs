//! What the lists say of each item: names, URIs, header marks and icons.

use std::collections::HashSet;

use iri_string::template::UriTemplateStr;
use iri_string::types::UriStr;
use serde_json::Value;

use super::guessable::names_secret;
use super::review::{Breach, Review};
use crate::case::transcript::{Content, Exchange};
use crate::protocol::catalog::{Listing, items};
use crate::protocol::json::walk;
use crate::protocol::shape::Shape;
use crate::protocol::{headers, meta, rules};
use crate::text;

pub fn check(review: &mut Review) {
    let mut walks: Vec<(&Exchange, Vec<&str>)> = Vec::new();
    for (exchange, reply) in review
        .ordinary()
        .filter(|(_, reply)| reply.content == Content::Json)
    {
        let result = &reply.message["result"];
        if matches!(exchange.method(), "initialize" | "server/discover") {
            check_icons(
                review,
                exchange,
                result
                    .get("serverInfo")
                    .unwrap_or(&result["_meta"][meta::SERVER_INFO]),
            );
        }
        let Some(listing) = Listing::of(exchange.method()).filter(|_| result.is_object()) else {
            continue;
        };
        for item in listing.items_of(result) {
            check_icons(review, exchange, item);
            match listing {
                Listing::TOOLS => check_tool(review, exchange, item),
                Listing::PROMPTS => {}
                _ => check_resource(review, exchange, item),
            }
        }
        if listing == Listing::TOOLS {
            let names = listing
                .items_of(result)
                .iter()
                .filter_map(|tool| tool["name"].as_str());
            let cursor = exchange.params().get("cursor");
            // A walk that goes round in a circle lists its tools again, and is a finding of its own.
            let is_next_page = cursor.is_some() && !review.has_reported(&rules::PAGE_WALK_ENDS);
            match walks
                .last_mut()
                .filter(|(first, _)| is_next_page && first.step() == exchange.step())
            {
                Some((_, earlier)) => earlier.extend(names),
                None if cursor.is_none() => walks.push((exchange, names.collect())),
                None => {}
            }
        }
    }
    check_tool_order(review, &walks);
}

fn about(item: &Value, exchange: &Exchange, title: String) -> Breach {
    Breach::new(title)
        .sent(exchange)
        .line("listed", text::clip(&item.to_string(), 400))
}

fn check_tool_order(review: &mut Review, walks: &[(&Exchange, Vec<&str>)]) {
    for (exchange, names) in walks {
        let mut seen = HashSet::new();
        let twice = names.iter().find(|name| !seen.insert(**name));
        review.expect(&rules::TOOL_NAME_UNIQUE, twice.is_none(), || {
            Breach::new(format!("Two tools are named {}", twice.unwrap_or(&""))).sent(*exchange)
        });
    }
    for ((_, before), (exchange, after)) in walks.iter().zip(walks.iter().skip(1)) {
        let has_calls = review
            .transcript
            .exchanges
            .iter()
            .any(|exchange| exchange.tool().is_some());
        if !has_calls && HashSet::<&&str>::from_iter(before) == HashSet::from_iter(after) {
            review.expect(&rules::TOOL_ORDER_STABLE, before == after, || {
                let order = |names: &[&str]| text::clip(&names.join(", "), 200);
                Breach::new("The same tools are listed in two orders")
                    .sent(*exchange)
                    .line("at first", order(before))
                    .line("then", order(after))
            });
        }
    }
}

fn check_tool(review: &mut Review, exchange: &Exchange, tool: &Value) {
    let Some(name) = tool["name"].as_str() else {
        return;
    };
    let shown = |title| about(tool, exchange, title);
    let is_plain = (1..=128).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    review.expect(&rules::TOOL_NAME_FORMAT, is_plain, || {
        shown(format!("The tool name {name:?} is not of the usual form"))
    });
    if !review.revision.is_stateless() {
        return;
    }
    let mut is_remote = false;
    for schema in [&tool["inputSchema"], &tool["outputSchema"]] {
        walk(schema, &mut |part| {
            is_remote |= part["$ref"]
                .as_str()
                .is_some_and(|to| to.starts_with("http"))
                && schema.get("$id").is_none()
        });
    }
    review.expect(&rules::TOOL_SCHEMA_REMOTE_REF, !is_remote, || {
        shown(format!(
            "A schema of tool {name} refers to another document"
        ))
    });
    let marks = headers::marks(&tool["inputSchema"]);
    if marks.as_ref().is_ok_and(Vec::is_empty) {
        return;
    }
    review.expect(&rules::TOOL_HEADER_MARK_VALID, marks.is_ok(), || {
        let problem = marks.as_ref().err().unwrap_or(&"");
        shown(format!("An x-mcp-header of tool {name} {problem}")).cause(problem)
    });
    for mark in marks.iter().flatten() {
        review.expect(
            &rules::TOOL_HEADER_MARK_SECRET,
            !names_secret(&mark.pointer),
            || {
                shown(format!(
                    "Tool {name} has {} sent in a header",
                    &mark.pointer[1..]
                ))
            },
        );
    }
}

fn check_resource(review: &mut Review, exchange: &Exchange, item: &Value) {
    let (what, is_valid) = match (item["uri"].as_str(), item["uriTemplate"].as_str()) {
        (Some(uri), _) => ("URI", UriStr::new(uri).is_ok()),
        (_, Some(template)) => ("URI template", UriTemplateStr::new(template).is_ok()),
        _ => return,
    };
    review.expect(&rules::RESOURCE_URI_VALID, is_valid, || {
        about(item, exchange, format!("A listed {what} is not valid")).cause(what)
    });
    if let Some(time) = item["annotations"]
        .get("lastModified")
        .filter(|time| time.is_string())
    {
        review.expect(
            &rules::ANNOTATIONS_RANGE,
            Shape::Moment.fits(time, review.revision),
            || {
                about(item, exchange, "A lastModified is not in ISO 8601".into())
                    .cause("lastModified")
                    .low_if(true)
            },
        );
    }
}

fn check_icons(review: &mut Review, exchange: &Exchange, item: &Value) {
    for source in items(&item["icons"])
        .iter()
        .filter_map(|icon| icon["src"].as_str())
    {
        let scheme = url::Url::parse(source).map(|url| url.scheme().to_owned());
        review.expect(&rules::ICON_SHAPE, scheme.is_ok(), || {
            about(item, exchange, "The src of an icon is no URI".into()).cause("src")
        });
        review.expect(
            &rules::ICON_USABLE,
            scheme
                .as_ref()
                .ok()
                .is_none_or(|scheme| scheme == "https" || scheme == "data"),
            || {
                about(
                    item,
                    exchange,
                    "An icon is neither on https: nor in data:".into(),
                )
            },
        );
    }
}
