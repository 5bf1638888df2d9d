//! The words in which runtimes and SDKs report a programming error.
//!
//! An exception's class says little, since code raises any class on purpose. These messages are the
//! runtime's own, and nobody writes them for a user.

use std::sync::LazyLock;

use regex::Regex;

const BY_RUNTIME: [(&str, &[&str]); 6] = [
    (
        "Go",
        &[
            "runtime error: (?:index out of range|slice bounds out of range|invalid memory address|integer divide by zero|makeslice)",
            "assignment to entry in nil map",
            "interface conversion: [^\n]{1,80} is [^\n]{1,80}, not",
            "strings: negative Repeat count",
        ],
    ),
    (
        "Rust",
        &[
            r"called `(?:Option|Result)::unwrap\(\)` on an? `(?:None|Err)` value",
            "index out of bounds: the len is",
            "attempt to (?:add|subtract|multiply|negate|divide|shift left|shift right) with overflow",
            "attempt to (?:divide by zero|calculate the remainder with a divisor of zero)",
            "byte index [0-9]+ is (?:not a char boundary|out of bounds)",
            "range (?:start|end) index [0-9]+ out of range for slice",
        ],
    ),
    (
        "Java",
        &[
            r#"Cannot (?:invoke|read field|assign field|read the array length|load from)[^\n]{0,200} because "[^\n]{1,200}" is null"#,
            r"java\.lang\.NullPointerException$",
            "Index -?[0-9]+ out of bounds for length [0-9]+",
            r"Range \[-?[0-9]+, -?[0-9]+\) out of bounds for length",
            "String index out of range: -?[0-9]",
            "begin -?[0-9]+, end -?[0-9]+, length [0-9]+",
            "(?:^|: )/ by zero",
            "class [A-Za-z0-9_.$]+ cannot be cast to class",
        ],
    ),
    (
        ".NET",
        &[
            "Object reference not set to an instance of an object",
            "Index was outside the bounds of the array",
            r"Index was out of range\. Must be non-negative",
            r"Attempted to divide by zero\.",
            "was not present in the dictionary",
            "Unable to cast object of type '",
            "Sequence contains no (?:elements|matching element)",
            "Nullable object must have a value",
            "Arithmetic operation resulted in an overflow",
        ],
    ),
    (
        "Python",
        &[
            "'[A-Za-z_]+' object (?:is not (?:subscriptable|iterable|callable)|has no attribute ')",
            "(?:list|string|tuple) index out of range",
            "float division by zero|integer (?:division or )?modulo by zero",
            r"unsupported operand type\(s\) for",
            "can only concatenate [a-z]+ \\(not",
            "cannot access local variable '",
            "(?:not enough|too many) values to unpack \\(expected",
        ],
    ),
    (
        "Node",
        &[
            r"Cannot (?:read|set) properties of (?:undefined|null) \(",
            "Cannot destructure property '",
            "Cannot convert undefined or null to object",
            r"[A-Za-z0-9_)\]]\.[A-Za-z0-9_]+ is not (?:a function|iterable)",
            "Reduce of empty array with no initial value",
            "Invalid count value: ",
            "Assignment to constant variable",
        ],
    ),
];

/// A programming error, as a runtime words it.
pub struct RuntimeError<'a> {
    pub runtime: &'static str,
    /// The words that gave it away.
    pub words: &'a str,
    /// From those to the end of their line.
    pub message: &'a str,
}

impl RuntimeError<'_> {
    /// The words without the numbers, names and values that vary with the input.
    pub fn gist(&self) -> String {
        let is_plain = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphabetic());
        let words = self.words.split(' ').filter(is_plain);
        let words: Vec<_> = words
            .filter(|word| !["null", "undefined"].contains(word))
            .collect();
        words.join(" ")
    }
}

pub fn find(text: &str) -> Option<RuntimeError<'_>> {
    static EACH: LazyLock<[Regex; 6]> =
        LazyLock::new(|| BY_RUNTIME.map(|(_, forms)| Regex::new(&forms.join("|")).unwrap()));
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&BY_RUNTIME.map(|(_, forms)| forms.join("|")).join("|")).unwrap()
    });
    ANY.is_match(text).then_some(())?;
    EACH.iter()
        .zip(BY_RUNTIME)
        .find_map(|(forms, (runtime, _))| {
            let found = forms.find(text)?;
            let start =
                text[..found.start()].trim_end_matches(|letter: char| !letter.is_whitespace());
            Some(RuntimeError {
                runtime,
                words: found.as_str(),
                message: text[start.len()..].lines().next()?,
            })
        })
}

/// Whether a built-in of JavaScript says that the code is wrong, and not the text that it was asked to read.
///
/// Servers pass some of these on as their refusal of a value, so in a reply they prove nothing.
pub fn is_misuse_of_built_in(message: &str) -> bool {
    static MISUSE: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            "^(?:Reduce of empty|Cannot convert undefined)",
            "^Invalid (?:count|(?:typed )?array length|string length|time value)",
            "is not (?:a function|iterable)|circular structure|serialize a BigInt",
        ];
        Regex::new(&forms.join("|")).unwrap()
    });
    MISUSE.is_match(message)
}

/// Whether the runtime says that it could not make the error that the code meant to throw.
pub fn is_failure_to_throw(message: &str) -> bool {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"Cannot read properties of|Invalid (?:typed )?array length",
            r"[^ ]+ is not (?:defined|a constructor)$|[^ ]+\.[^ ]+ is not a function$",
            r"exception(?:s| causes) must derive from|[^ ]+\(\) missing [0-9]+ required",
        ];
        Regex::new(&format!("^(?:{})", forms.join("|"))).unwrap()
    });
    FAILURE.is_match(message)
}

/// The words with which an SDK refuses to send what a handler has returned.
pub fn invalid_result(text: &str) -> Option<&str> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            "Invalid (?:tools/call|prompts/get|resources/read) result",
            "Handler returned an invalid result",
            "validation errors? for (?:CallTool|GetPrompt|ReadResource)Result",
            "Unexpected return type from (?:tool|read_resource)",
            "Could not convert prompt result to message",
        ];
        Regex::new(&forms.join("|")).unwrap()
    });
    Some(COMPLAINT.find(text)?.as_str())
}
