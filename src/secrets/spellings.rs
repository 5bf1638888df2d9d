//! The ways in which a server may write a secret down.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// `secret` as it is, and in each common encoding, as a line of JSON would hold it.
pub fn spellings_of_secret(secret: &str) -> Vec<String> {
    let joined = |spell: fn(u8) -> String| secret.bytes().map(spell).collect::<String>();
    let mut forms = vec![
        secret.to_owned(),
        secret.chars().rev().collect(),
        hex::encode(secret),
        joined(|byte| format!("%{byte:02x}")),
        joined(|byte| format!("\\\\u{byte:04x}")),
    ];
    // Base64 works in threes, so the text depends on what came before. Its last letter does on what follows.
    for skipped in 0..3 {
        let bytes = secret.as_bytes();
        let mut encoded = STANDARD_NO_PAD.encode(bytes.get(skipped..).unwrap_or(bytes));
        encoded.pop();
        forms.extend([encoded.replace('+', "-").replace('/', "_"), encoded]);
    }
    // Two escapes of the server's, and then that of the message.
    let once: Vec<_> = ESCAPES.iter().map(|escape| escape(secret)).collect();
    let twice = once
        .iter()
        .flat_map(|form| ESCAPES.map(|escape| escape(form)));
    for form in twice.flat_map(|form| [escaped(&form), form]) {
        forms.extend((!forms.contains(&form)).then_some(form));
    }
    forms
}

/// None; for a URL; for JSON as JavaScript, PHP, Python and Go write it; for Python's `repr`; for HTML.
const ESCAPES: [fn(&str) -> String; 10] = [
    |text| text.into(),
    in_url,
    |text| in_url(text).replace("%20", "+"),
    |text| in_url(text).replace("%2F", "/"),
    escaped,
    |text| escaped(text).replace('/', "\\/"),
    |text| in_ascii(&escaped(text)),
    |text| {
        escaped(text)
            .replace('&', "\\u0026")
            .replace('<', "\\u003c")
            .replace('>', "\\u003e")
    },
    |text| text.replace('\\', "\\\\").replace('\'', "\\'"),
    |text| html_escape::encode_quoted_attribute(text).into(),
];

fn in_url(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// `text` as it stands between the quotes of a JSON string.
pub(super) fn escaped(text: &str) -> String {
    let quoted = json!(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// As Python writes JSON.
fn in_ascii(json: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(spell).collect()
}
