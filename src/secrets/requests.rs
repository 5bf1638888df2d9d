//! What a request to an API uses as a credential: in a header, the query, the path or the body.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use url::form_urlencoded;

use super::credentials::{
    Credential, has_known_form, is_distinctive, is_key_parameter, is_secret_name, looks_generated,
    snake_case,
};
use crate::case::upstream::UpstreamRequest;

/// With no name that says what it is, a shorter value is more likely an id.
const SHORTEST_UNNAMED: usize = 16;
/// A body may also have a password that the tool has just made for its caller.
const IN_BODY: [&str; 4] = ["client_secret", "api_key", "apikey", "refresh_token"];

pub(super) fn credentials_of(request: &UpstreamRequest) -> Vec<Credential> {
    let mut all = Vec::new();
    for (name, value) in &request.headers {
        all.extend(in_header(name, value));
    }
    let query = request.target.split_once('?').map_or("", |cut| cut.1);
    let query: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
    for (name, value) in &query {
        let is_vague = matches!(&*name.to_lowercase(), "key" | "token" | "appid");
        if has_known_form(value)
            || (is_key_parameter(name) && (!is_vague || is_long_and_random(value)))
        {
            all.extend(named(name, value));
        }
    }
    all.extend(in_body(&request.body));
    // Beside a credential, what looks random is an id.
    let is_anonymous = all.is_empty()
        && request
            .headers
            .iter()
            .all(|(name, _)| !is_secret_name(name));
    all.extend(in_path(request.path(), is_anonymous));
    let unnamed = query.iter().filter(|(name, value)| {
        is_anonymous && is_long_and_random(value) && !snake_case(name).ends_with("id")
    });
    all.extend(unnamed.map(|(name, value)| Credential::new(name, value, false)));
    all
}

fn named(name: &str, value: &str) -> Option<Credential> {
    let is_certain = value.contains(char::is_numeric) || looks_generated(value);
    is_distinctive(value).then(|| Credential::new(name, value, is_certain))
}

fn is_long_and_random(value: &str) -> bool {
    value.len() >= SHORTEST_UNNAMED && looks_generated(value) && !value.contains([' ', ',', '/'])
}

fn in_header(name: &str, value: &str) -> Vec<Credential> {
    if name == "cookie" {
        let pairs = value
            .split(';')
            .filter_map(|pair| pair.trim().split_once('='));
        let random = pairs.filter(|(_, value)| is_long_and_random(value));
        return random
            .filter_map(|(name, value)| named(name, value))
            .collect();
    }
    let (scheme, token) = value.split_once(' ').unwrap_or(("", value));
    let pair = BASE64_STANDARD
        .decode(token)
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"));
    let pair = pair.and_then(|bytes| String::from_utf8(bytes).ok());
    Vec::from_iter(match pair.as_ref().and_then(|pair| pair.split_once(':')) {
        // Some APIs take the key as the user's name.
        Some((user, password)) => {
            named(name, password).or_else(|| named(name, user).filter(|_| is_long_and_random(user)))
        }
        // A signature has several parts, and is good for one request.
        None if token.contains([' ', ',']) => None,
        None if is_secret_name(name) || has_known_form(token) => {
            named(name, token.trim_start_matches("token=").trim_matches('"'))
        }
        None => None,
    })
}

fn in_body(body: &str) -> Vec<Credential> {
    let wanted = |name: &str, value: &str| {
        named(name, value).filter(|_| IN_BODY.contains(&&*snake_case(name)))
    };
    match body.parse() {
        Ok(Value::Object(members)) => (members.iter())
            .filter_map(|(name, value)| wanted(name, value.as_str()?))
            .collect(),
        _ => form_urlencoded::parse(body.as_bytes())
            .filter_map(|(name, value)| wanted(&name, &value))
            .collect(),
    }
}

/// An id follows the name of its collection. A key comes first, after the version, or after a word that announces it.
fn in_path(path: &str, is_anonymous: bool) -> Vec<Credential> {
    let segments: Vec<_> = path.split('/').collect();
    let is_hook = segments
        .iter()
        .any(|one| ["services", "webhooks", "hooks"].contains(one));
    let judge = |(index, pair): (usize, &[&str])| {
        let (before, value) = (pair[0], pair[1].strip_prefix("bot").unwrap_or(pair[1]));
        let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        let is_known = has_known_form(&value);
        (is_long_and_random(&value) && (is_known || is_anonymous)).then_some(())?;
        let is_version = before
            .trim_start_matches('v')
            .chars()
            .all(|one| one.is_ascii_digit() || one == '.');
        // The server may have made one of an argument, or for this call.
        let is_digest_or_uuid = value.len() >= 32
            && value
                .chars()
                .all(|one| one.is_ascii_hexdigit() || one == '-');
        let is_certain = is_known
            || is_key_parameter(before)
            || (is_hook && index + 2 == segments.len() && index > 2)
            || ((is_version || before == "api") && !is_digest_or_uuid);
        (is_certain || !before.ends_with('s')).then(|| Credential::new("path", &value, is_certain))
    };
    segments.windows(2).enumerate().filter_map(judge).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_told_from_an_id_by_its_place() {
        const KEY: &str = "q81mz07xw4k2p9d5";
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{KEY}:")));
        for (target, header, expected) in [
            ("/a", ("authorization", "Bearer @"), true),
            ("/a", ("authorization", &*basic), true),
            ("/a", ("x-shop-key", "@"), true),
            ("/a", ("cookie", "lang=en-US; sid=@"), true),
            ("/a?q=1&appid=@", ("", ""), true),
            ("/v6/@/latest", ("", ""), true),
            ("/bot@/getMe", ("", ""), true),
            ("/services/T1/B2/@", ("", ""), true),
            ("/v0/@/rows", ("authorization", "Bearer x"), false),
            ("/v1/pages/@", ("", ""), false),
            ("/a?pageToken=@&cursor=@&user_id=@", ("", ""), false),
            ("/a", ("idempotency-key", "@"), false),
            ("/a", ("x-request-id", "@"), false),
        ] {
            let all = credentials_of(&UpstreamRequest {
                is_tls: true,
                method: "GET".into(),
                target: target.replace('@', KEY),
                headers: vec![(header.0.into(), header.1.replace('@', KEY))],
                body: String::new(),
            });
            let is_found = all.iter().any(|one| one.is_certain && one.value == KEY);
            assert_eq!(is_found, expected, "{target} {header:?}");
        }
    }
}
