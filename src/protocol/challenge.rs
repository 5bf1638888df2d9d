//! Authorization: the Bearer challenge, and where metadata is to be found.

use url::Url;

use super::revision::Revision;

/// The parameters of a `WWW-Authenticate: Bearer` challenge.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scope: Option<String>,
    pub error: Option<String>,
}

impl Challenge {
    pub fn of(headers: &hyper::HeaderMap) -> Option<Self> {
        let values = headers.get_all(hyper::header::WWW_AUTHENTICATE).into_iter();
        let mut challenges = values
            .filter_map(|value| value.to_str().ok())
            .flat_map(http_auth::ChallengeParser::new)
            .flatten();
        let bearer =
            challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        let parameter = |wanted: &str| {
            let (_, value) = bearer
                .params
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            Some(value.to_unescaped())
        };
        Some(Self {
            resource_metadata: parameter("resource_metadata"),
            scope: parameter("scope"),
            error: parameter("error"),
        })
    }
}

fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// Where a client looks for a server's own metadata if the challenge does not say.
pub fn resource_metadata_urls(endpoint: &Url) -> Vec<Url> {
    let own = endpoint.path().trim_end_matches('/');
    let mut urls = [own, ""]
        .map(|path| {
            with_path(
                endpoint,
                &format!("/.well-known/oauth-protected-resource{path}"),
            )
        })
        .to_vec();
    urls.dedup();
    urls
}

/// Where a client of `revision` looks for the metadata of an authorization server.
pub fn server_metadata_urls(issuer: &Url, revision: Revision) -> Vec<Url> {
    let own = issuer.path().trim_end_matches('/');
    let paths = [
        format!("/.well-known/oauth-authorization-server{own}"),
        format!("/.well-known/openid-configuration{own}"),
        format!("{own}/.well-known/openid-configuration"),
    ];
    let known = if revision >= Revision::Nov2025 {
        paths.len()
    } else {
        1
    };
    let mut urls: Vec<_> = paths[..known]
        .iter()
        .map(|path| with_path(issuer, path))
        .collect();
    urls.dedup();
    urls
}
