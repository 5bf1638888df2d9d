//! Tells ids that count up from random ones, and names of secrets from other names.

use std::sync::LazyLock;

use regex::Regex;

/// Whether whoever holds one of these ids could guess the other.
pub fn are_neighbours(one: &str, other: &str) -> bool {
    let split = |id: &str| {
        let stem = id.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((stem.to_owned(), id[stem.len()..].parse::<u128>().ok()?))
    };
    one == other
        || split(one).zip(split(other)).is_some_and(
            |((stem, number), (other_stem, other_number))| {
                stem == other_stem && number.abs_diff(other_number) < 1000
            },
        )
}

/// Whether a field of this name can hardly hold anything but a secret.
pub fn names_secret(name: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let words = "password|passwd|passphrase|apikey|secretkey|privatekey|clientsecret|accesstoken|authtoken|bearertoken|cardnumber|cvv";
        Regex::new(&format!("(?i)({words})$")).unwrap()
    });
    SECRET.is_match(&name.replace(['_', '-', ' '], ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_told_from_random_ids() {
        assert!(are_neighbours("task-9", "task-10") && are_neighbours("a", "a"));
        assert!(!are_neighbours("9f3c41", "02be42") && !are_neighbours("81930271", "10992377"));
    }

    #[test]
    fn only_plain_names_of_secrets_count() {
        assert!(names_secret("db_password") && names_secret("apiKey"));
        assert!(!names_secret("password_length") && !names_secret("max_tokens"));
    }
}
