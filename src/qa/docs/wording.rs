//! How docs word a name, an argument and a URI.

use std::sync::LazyLock;

use regex::Regex;

use super::outline::{SpanStyle, text_of};

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal;)*) => {
        $($(#[$doc])* pub static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());)*
    };
}

patterns! {
    /// Numbers, emoji and a word such as "Tool:" before a name.
    LEAD_IN = r"^[^\p{L}]*((?i:tool|prompt|resource)( name)?\s*\d*:\s*)?";
    NAME = r"^([A-Za-z_][\w./-]*\w|[A-Za-z])(?:\((.*)\))?\s*(?:$|[:(–—→]|- )";
    ARGUMENTS_LABEL = r"(?i)^\W*((required|optional|input)\s+)?(inputs?|arg(ument)?s?|param(eter)?s?)\s*(\([^)]*\))?\s*(:|$|\|)";
    RESULTS_LABEL = r"(?i)^\W*(returns?|outputs?|results?|responses?|examples?|errors?)\b";
    /// What follows an argument's name: its type, or whether it is needed.
    TYPED = r"(?i)^\W*\((str(ing)?|int(eger)?|number|float|bool(ean)?|array|list|object|dict|required|optional)\b";
    /// Says that something is not, or not always, there.
    ABSENT = r"(?i)\b(removed|renamed|deprecated|planned|coming soon|not yet|todo|roadmap|experimental|disabled|opt-in|only (available|when|if|with|in)|(available|enabled|registered) (only|when|if|with)|requires)\b|^\[ \]";
    /// With its quote, if it has one, and the value. One with a unit is left out.
    DEFAULT = r#"(?i)\bdefaults?(?: value)?(?: is| to)?\s*[:=]?\s*(["']?)(-?\d+(?:\.\d+)?|[\w/-]+(?:\.\w+)*)["']?(?:$|\s*[).,;|\n](?:$|\D))"#;
    QUOTED = r#"["']([\w./:-]+)["']"#;
    EXAMPLE = r"(?i)e\.g\.|such as|for example|\betc\b|\blike\b|\.\.\.|…|\bother";
    URI = r"^[a-z][a-z0-9+.-]*:(//)?[^\s:]\S*$";
    VARIABLE = r"\{[^}]*\}|<[^>]*>|\[[^\]]*\]|\*|\.\.\.";
    WORD = r"[\w*][\w*./-]*[\w*]|\w";
}

/// The name that a block opens with.
pub struct Head {
    pub name: String,
    pub style: SpanStyle,
    /// From a signature, as in `add(a, b)`.
    pub parameters: Option<Vec<String>>,
    pub rest: String,
}

pub fn head(cell: &[(SpanStyle, String)]) -> Option<Head> {
    let is_lead_in = |(style, text): &(SpanStyle, String)| {
        *style != SpanStyle::Code && LEAD_IN.replace(text, "").is_empty()
    };
    let start = cell.iter().position(|span| !is_lead_in(span))?;
    let (style, text) = &cell[start];
    let text = if *style == SpanStyle::Code {
        text.into()
    } else {
        LEAD_IN.replace(text, "")
    };
    let found = NAME.captures(&text)?;
    let parameters = found.get(2).and_then(|list| {
        let is_flat = !list.as_str().contains(['{', '[', '<', '(', '"', '\'', '.']);
        let names = list.as_str().split(',').filter_map(|one| WORD.find(one));
        is_flat.then(|| names.map(|name| name.as_str().to_owned()).collect())
    });
    Some(Head {
        name: found[1].to_owned(),
        style: *style,
        parameters,
        rest: format!(
            "{}{}",
            &text[found.get(1)?.end()..],
            text_of(&cell[start + 1..])
        ),
    })
}

/// The names in "`a` (string), `b`: what b is": those that open the text or follow a separator.
pub fn listed_names(spans: &[(SpanStyle, String)]) -> Vec<String> {
    let (mut names, mut depth, mut may_name, mut is_explaining) =
        (Vec::new(), 0_usize, true, false);
    for (style, text) in spans {
        if *style == SpanStyle::Code {
            let name = NAME
                .captures(text.trim_end_matches(['?', '*']))
                .filter(|_| may_name && depth == 0);
            names.extend(name.map(|name| name[1].to_owned()));
            may_name = false;
        } else if !names.is_empty() || !ARGUMENTS_LABEL.is_match(text) {
            for letter in text.chars() {
                match letter {
                    '(' => depth += 1,
                    ')' => depth = depth.saturating_sub(1),
                    _ if depth > 0 || letter == ' ' => {}
                    '\n' | ';' => (may_name, is_explaining) = (true, false),
                    ',' => may_name = !is_explaining,
                    ':' if names.is_empty() && may_name => {}
                    _ => (may_name, is_explaining) = (false, true),
                }
            }
        }
    }
    names
}

/// Whether a word is spelled as no word of prose is.
pub fn is_code_like(word: &str) -> bool {
    word.contains(['_', '-', '.', '/']) || word.chars().skip(1).any(char::is_uppercase)
}

/// Whether `pattern`, with its variables and wildcards filled in, can be `text`.
pub fn covers(pattern: &str, text: &str) -> bool {
    if !VARIABLE.is_match(pattern) {
        return pattern.trim_end_matches('/') == text.trim_end_matches('/');
    }
    let parts: Vec<_> = VARIABLE.split(pattern).map(regex::escape).collect();
    Regex::new(&format!("^{}$", parts.join(".*"))).is_ok_and(|pattern| pattern.is_match(text))
}
