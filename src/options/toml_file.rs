//! Reads our own TOML files, and says of a mistake where it is and what was probably meant.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{anyhow, ensure};
use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::text::nearest;
use crate::text_file::read_text;

/// The version of both the settings and the baseline. A file that names none has this one.
pub const FORMAT: u32 = 1;

static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?s)^unknown (field|variant) `(.*?)`, expected (?:one of )?(.*)").unwrap()
});
static QUOTED_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)^invalid type: string ".*", expected"#).unwrap());

pub fn read<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    #[derive(Deserialize)]
    struct FormatKey {
        format: Option<u32>,
    }
    let text = read_text(path)?;
    let explain = |error: toml::de::Error| {
        let before = text
            .get(..error.span().map_or(0, |span| span.start))
            .unwrap_or_default();
        anyhow!(
            "{}:{}: {}",
            path.display(),
            before.matches('\n').count() + 1,
            advice(error.message())
        )
    };
    let format = toml::from_str::<FormatKey>(&text)
        .map_err(explain)?
        .format
        .unwrap_or(FORMAT);
    ensure!(
        format == FORMAT,
        "{} has format {format}, and this version reads {FORMAT}; upgrade Shakedown",
        path.display()
    );
    toml::from_str(&text).map_err(explain)
}

/// The line itself is never quoted, since it may hold a secret.
fn advice(message: &str) -> String {
    let Some(found) = UNKNOWN.captures(message) else {
        let message = QUOTED_VALUE
            .replace(message, "found a string, expected")
            .replace("a sequence", "a list, as in [\"…\"]");
        return format!("{message}; correct that line");
    };
    let known: Vec<_> = found[3].split('`').skip(1).step_by(2).collect();
    let what = if &found[1] == "field" { "key" } else { "value" };
    let guess = nearest(&found[2], known.iter().copied());
    format!(
        "unknown {what} `{}`; did you mean `{guess}`? Here there can be: {}",
        &found[2],
        known.join(", ")
    )
}
