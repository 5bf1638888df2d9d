//! Authorization: how other credentials are met, and the metadata of a server that uses OAuth.

use serde_json::Value;
use url::Url;

use super::review::{Breach, Review};
use crate::case::http::{End, HttpCall, Role, Token};
use crate::protocol::catalog::items;
use crate::protocol::challenge::Challenge;
use crate::protocol::revision::Revision;
use crate::protocol::rules;
use crate::text;

pub fn check(review: &mut Review) {
    let calls = &review.transcript.calls;
    if calls.iter().all(|call| call.token.is_none()) {
        return;
    }
    let found = |role| {
        calls
            .iter()
            .find(|call| call.role == role && call.has_succeeded() && call.document.is_object())
    };
    let (resource, server) = (found(Role::ResourceMetadata), found(Role::ServerMetadata));
    let refusal = calls
        .iter()
        .rfind(|call| call.status == Some(401) && call.token.is_some());
    let challenge = refusal
        .and_then(|call| Challenge::of(&call.headers))
        .unwrap_or_default();
    // Open servers, and those with an API key, owe none of this.
    let uses_oauth = challenge.resource_metadata.is_some() || resource.or(server).is_some();
    for call in calls
        .iter()
        .filter(|call| call.is_sound && call.verb == "POST")
    {
        check_token(review, call, uses_oauth);
    }
    let has_looked = calls.iter().any(|call| call.role == Role::ResourceMetadata);
    let Some(refusal) = refusal.filter(|_| uses_oauth && has_looked) else {
        return;
    };
    check_challenge(review, refusal, &challenge, resource);
    if let Some(resource) = resource {
        check_resource_metadata(review, resource);
        check_server_metadata(
            review,
            resource.document["authorization_servers"][0].as_str(),
            server,
        );
    } else if review.revision == Revision::Mar2025 {
        let origin = review
            .transcript
            .url
            .as_ref()
            .map(|url| url.origin().ascii_serialization());
        check_server_metadata(review, origin.as_deref(), server);
    }
}

fn check_token(review: &mut Review, call: &HttpCall, uses_oauth: bool) {
    let transcript = review.transcript;
    let (Some(token), Some(status @ (..=428 | 430..500))) = (call.token, call.status) else {
        return;
    };
    let method = |call: &HttpCall| {
        call.exchange
            .map(|index| &transcript.exchanges[index])
            .map(|sent| (sent.method(), sent.tool()))
    };
    // A server may protect only some methods, or some tools.
    let is_protected = transcript.calls.iter().any(|other| {
        other.token == Some(Token::None)
            && other.status == Some(401)
            && method(other) == method(call)
    });
    let is_served = call.has_succeeded();
    let (rule, what, holds) = match token {
        Token::None if status == 400 => return,
        Token::None => (
            &rules::AUTH_MISSING_401,
            "A request with no token",
            !(is_served && is_protected || status == 403 && uses_oauth),
        ),
        Token::Invented if is_protected => (
            &rules::AUTH_INVALID_401,
            "An invented token",
            !(is_served || matches!(status, 400 | 403) && uses_oauth),
        ),
        Token::Foreign if is_protected => (
            &rules::AUTH_AUDIENCE,
            "A token for another resource",
            status == 401,
        ),
        Token::Weak if !is_served => return check_weak_token(review, call, status),
        _ => return,
    };
    review.expect_over(rule, call, holds, || match is_served {
        true => Breach::new(format!("{what} is served")),
        false => Breach::new(format!("{what} gets HTTP {status}, not 401"))
            .cause("status")
            .low_if(token == Token::Foreign),
    });
}

fn check_weak_token(review: &mut Review, call: &HttpCall, status: u16) {
    let challenge = Challenge::of(&call.headers).unwrap_or_default();
    let is_explained = challenge.error.as_deref() == Some("insufficient_scope")
        && challenge.scope.is_some()
        && challenge.resource_metadata.is_some();
    // The session may be bound to the user's main token, and a hidden tool is unknown.
    if matches!(status, 401 | 403) {
        review.expect_over(
            &rules::AUTH_INSUFFICIENT_SCOPE,
            call,
            status == 403 && (is_explained || review.revision < Revision::Nov2025),
            || match status {
                403 => shown(
                    call,
                    "A 403 lacks a challenge with insufficient_scope, scope and resource_metadata",
                )
                .cause("challenge")
                .low_if(true),
                _ => Breach::new("A token with too few scopes gets HTTP 401, not 403"),
            },
        );
    }
}

fn shown(call: &HttpCall, title: &str) -> Breach {
    Breach::new(title).line(
        "challenge",
        text::clip(
            &call.header("WWW-Authenticate").unwrap_or("none".into()),
            300,
        ),
    )
}

fn check_challenge(
    review: &mut Review,
    refusal: &HttpCall,
    challenge: &Challenge,
    resource: Option<&HttpCall>,
) {
    review.expect_over(
        &rules::AUTH_CHALLENGE_METADATA,
        refusal,
        challenge.resource_metadata.is_some(),
        || shown(refusal, "A 401 does not name the server's metadata"),
    );
    if resource.is_some() || has_looked_everywhere(review, Role::ResourceMetadata) {
        review.expect_over(
            &rules::AUTH_METADATA_DISCOVERABLE,
            refusal,
            resource.is_some(),
            || {
                shown(
                    refusal,
                    "The server's metadata is neither where its 401 says nor at a well-known URL",
                )
            },
        );
    }
    let supported = resource.map_or(&[][..], |resource| {
        items(&resource.document["scopes_supported"])
    });
    review.expect_over(
        &rules::AUTH_CHALLENGE_SCOPE,
        refusal,
        challenge.scope.is_some(),
        || shown(refusal, "A 401 names no scope").note_if(supported.is_empty()),
    );
    let mut scopes = supported
        .iter()
        .filter_map(Value::as_str)
        .chain(challenge.scope.iter().flat_map(|scopes| scopes.split(' ')));
    review.expect_over(
        &rules::AUTH_NO_OFFLINE_ACCESS,
        refusal,
        scopes.all(|scope| scope != "offline_access"),
        || shown(refusal, "The server asks for the scope offline_access"),
    );
}

/// Whether each place that a client would try has plainly said no.
fn has_looked_everywhere(review: &Review, role: Role) -> bool {
    let mut tries = review
        .transcript
        .calls
        .iter()
        .filter(|call| call.role == role)
        .peekable();
    tries.peek().is_some()
        && tries.all(|call| {
            call.end == Some(End::Complete) && matches!(call.status, Some(200..300 | 400..429))
        })
}

fn check_resource_metadata(review: &mut Review, call: &HttpCall) {
    let document = &call.document;
    let about =
        |title: &str| Breach::new(title).line("document", text::clip(&document.to_string(), 400));
    review.expect_over(
        &rules::AUTH_METADATA_CONTENT,
        call,
        document["authorization_servers"][0].is_string(),
        || about("The server's metadata names no authorization server").cause("servers"),
    );
    let named = document["resource"]
        .as_str()
        .and_then(|resource| Url::parse(resource).ok());
    let Some(own) = &review.transcript.url else {
        return;
    };
    let is_root_document = call.url.ends_with("/oauth-protected-resource");
    let is_same = |named: &Url| {
        named.origin() == own.origin()
            && (named.path() == own.path() || (is_root_document && named.path() == "/"))
    };
    // Under test, a server is often reached by another name than its public one.
    let is_near = |named: &Url| {
        own.path().starts_with(named.path().trim_end_matches('/'))
            && (named.origin() == own.origin() || review.catalog.access.is_loopback)
    };
    let is_lawful = named.as_ref().is_some_and(is_near);
    review.expect_over(
        &rules::AUTH_METADATA_CONTENT,
        call,
        named.as_ref().is_some_and(is_same),
        || {
            about("The resource in the server's metadata is not its URL")
                .cause("resource")
                .note_if(is_lawful)
        },
    );
}

fn check_server_metadata(review: &mut Review, issuer: Option<&str>, found: Option<&HttpCall>) {
    let Some(call) = found else {
        let last_try = review
            .transcript
            .calls
            .iter()
            .rfind(|call| call.role == Role::ServerMetadata);
        if let Some(call) = last_try.filter(|_| has_looked_everywhere(review, Role::ServerMetadata))
        {
            review.expect_over(&rules::AUTH_SERVER_METADATA, call, false, || {
                Breach::new("The authorization server has no metadata at a well-known URL")
                    .cause("missing")
            });
        }
        return;
    };
    let document = &call.document;
    let about = |what: &str| {
        Breach::new(format!("The authorization server's metadata {what}"))
            .cause(what)
            .line("document", text::clip(&document.to_string(), 400))
    };
    let is_issuer = document["issuer"]
        .as_str()
        .zip(issuer)
        .is_some_and(|(named, asked)| {
            named == asked
                || (review.revision == Revision::Mar2025 && named.trim_end_matches('/') == asked)
        });
    review.expect_over(&rules::AUTH_SERVER_METADATA, call, is_issuer, || {
        about("names another issuer")
    });
    if review.revision < Revision::Nov2025 {
        return;
    }
    review.expect_over(
        &rules::AUTH_SERVER_METADATA,
        call,
        document["code_challenge_methods_supported"].is_array(),
        || about("lacks code_challenge_methods_supported"),
    );
    let is_secure = ["authorization_endpoint", "token_endpoint"]
        .iter()
        .all(|name| {
            !document[name]
                .as_str()
                .is_some_and(|url| url.starts_with("http:"))
        });
    let is_test_rig = review.catalog.access.is_loopback;
    review.expect_over(&rules::AUTH_SERVER_METADATA, call, is_secure, || {
        about("has endpoints without HTTPS").note_if(is_test_rig)
    });
    review.expect_over(
        &rules::AUTH_CLIENT_ID_DOCUMENTS,
        call,
        document["client_id_metadata_document_supported"] == true,
        || about("offers no client id documents"),
    );
}
