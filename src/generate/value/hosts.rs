//! Finds the real hosts that a text names: all but loopback and names under `.invalid`.

use std::net::IpAddr;
use std::ops::Range;

/// Endings that make a bare dotted word a host name, and not a file name or a field path.
const COMMON_ENDINGS: [&str; 42] = [
    "com", "org", "net", "edu", "gov", "mil", "int", "io", "co", "ai", "dev", "app", "biz", "xyz",
    "cloud", "site", "online", "tech", "local", "internal", "lan", "corp", "arpa", "onion", "us",
    "uk", "eu", "de", "fr", "nl", "ch", "ru", "cn", "jp", "kr", "br", "ca", "au", "tv", "me", "ly",
    "gg",
];

/// Whether `text` holds a URL, an e-mail address, an IP address or a well-known kind of domain
/// name whose host is neither loopback nor under `.invalid`.
pub fn names_real_host(text: &str) -> bool {
    !real_hosts(text, has_common_ending).is_empty()
}

pub fn has_common_ending(ending: &str) -> bool {
    COMMON_ENDINGS
        .iter()
        .any(|common| common.eq_ignore_ascii_case(ending))
}

/// Whether connecting to `host` stays on this computer, or fails to resolve.
pub fn is_harmless(host: &str) -> bool {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host.is_empty() || host == "localhost" || host.ends_with(".invalid"),
    }
}

pub fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '.' | '-' | '_')
}

/// Where `text` names real hosts, in order. `is_ending` judges the last label of a bare name.
pub fn real_hosts(text: &str, is_ending: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    if !bytes.contains(&b'.') && !bytes.contains(&b':') && !text.starts_with("//") {
        return Vec::new();
    }
    let mut found = url_hosts(text);
    for span in runs(text, is_name_character) {
        let name = text[span.clone()].trim_end_matches('.');
        let Some((_, ending)) = name.rsplit_once('.').filter(|(start, _)| !start.is_empty()) else {
            continue;
        };
        let is_word = ending.len() > 1 && ending.chars().all(char::is_alphabetic);
        let is_marked = text[..span.start].ends_with('@') || name.starts_with("www.");
        if is_dotted_address(name) || (is_word && (is_marked || is_ending(ending))) {
            found.push(span.start..span.start + name.len());
        }
    }
    for span in runs(text, |c| c.is_alphanumeric() || matches!(c, ':' | '.')) {
        // Without a digit it is more likely a path in some language, as in `a::b`.
        let word = &text[span.clone()];
        if word.contains(':')
            && word.contains(|c: char| c.is_ascii_digit())
            && word.parse::<IpAddr>().is_ok()
        {
            found.push(span);
        }
    }
    found.retain(|span| !is_harmless(&text[span.clone()]));
    found.sort_by_key(|span| (span.start, usize::MAX - span.end));
    found.dedup_by(|later, earlier| later.start < earlier.end);
    found
}

/// Looser than `Ipv4Addr`, as many resolvers also take leading zeros and octal.
fn is_dotted_address(name: &str) -> bool {
    let is_part = |part: &str| part.parse::<u16>().is_ok_and(|number| number <= 377);
    name.split('.').all(is_part) && name.split('.').count() == 4
}

/// The host of each `scheme://` or leading `//`, without user and port.
fn url_hosts(text: &str) -> Vec<Range<usize>> {
    let starts = text.match_indices("://").map(|(at, _)| at + 3);
    let starts = starts.chain(text.starts_with("//").then_some(2));
    let hosts = starts.filter_map(|start| {
        let rest = &text[start..];
        let ends = |c: char| c.is_whitespace() || "/?#\\\"<>".contains(c);
        let authority = &rest[..rest.find(ends).unwrap_or(rest.len())];
        let from = authority.rfind('@').map_or(0, |at| at + 1);
        let host = &authority[from..];
        let length = match host.starts_with('[') {
            true => host.find(']').map_or(host.len(), |at| at + 1),
            false => host
                .split(':')
                .next()
                .unwrap_or(host)
                .trim_end_matches([')', ',', '\'', ';'])
                .len(),
        };
        // Under a server's own scheme, as in `memo://notes`, a single word is no network host.
        let scheme = text[..start]
            .trim_end_matches(['/', ':'])
            .rsplit(|c: char| !c.is_ascii_alphanumeric())
            .next();
        let is_word =
            host.starts_with(char::is_alphabetic) && !authority.contains(['.', ':', '@', '%']);
        (!is_word || scheme.is_none_or(is_network_scheme))
            .then_some(start + from..start + from + length)
    });
    hosts.collect()
}

fn is_network_scheme(scheme: &str) -> bool {
    const STEMS: [&str; 26] = [
        "http", "ws", "ftp", "sftp", "ssh", "git", "tcp", "udp", "tls", "smtp", "imap", "ldap",
        "smb", "nfs", "file", "postgres", "mysql", "mongodb", "redis", "amqp", "mqtt", "grpc",
        "socks", "telnet", "s3", "gs",
    ];
    let scheme = scheme.to_ascii_lowercase();
    scheme.is_empty() || STEMS.iter().any(|stem| scheme.starts_with(stem))
}

/// The longest stretches of `text` whose characters all pass `belongs`.
fn runs(text: &str, belongs: impl Fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].find(&belongs)?;
        at = text[start..]
            .find(|c| !belongs(c))
            .map_or(text.len(), |length| start + length);
        Some(start..at)
    })
}

/// `text` with a harmless host in place of each of `spans`.
pub fn replaced(text: &str, spans: &[Range<usize>]) -> String {
    let mut out = String::new();
    let mut copied = 0;
    for span in spans {
        let host = &text[span.clone()];
        out += &text[copied..span.start];
        out += match host.parse::<IpAddr>() {
            _ if is_dotted_address(host) => "127.0.0.1",
            Ok(_) => "::1",
            Err(_) if host.starts_with('[') => "[::1]",
            Err(_) => "example.invalid",
        };
        copied = span.end;
    }
    out + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_hosts_are_found_and_replaced() {
        for text in [
            "https://example.com/a",
            "see http://intranet/x",
            "http://localhost@example.org/",
            "http://example.invalid.example.net",
            "http://3221225985/",
            "ftp://[2001:db8::1]:21/",
            "//example.museum/a",
            "someone@example.museum",
            "EXAMPLE.COM.",
            "192.0.2.1:80",
            "192.000.002.001",
            "2001:db8::1",
        ] {
            assert!(names_real_host(text), "{text}");
            let tamed = replaced(text, &real_hosts(text, has_common_ending));
            assert!(!names_real_host(&tamed), "{tamed}");
        }
    }

    #[test]
    fn harmless_text_passes() {
        for text in [
            "http://127.0.0.1:9/",
            "http://[::1]/",
            "a@b.invalid",
            "notes.md",
            "1.2.3",
            "12:30:00",
            "memo://notes",
            "a::b",
            "file:///tmp/a",
            "pkg@1.0.0",
        ] {
            assert!(!names_real_host(text), "{text}");
        }
    }
}
