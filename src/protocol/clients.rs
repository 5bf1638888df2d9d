//! Which client refuses what. Each row is from the client's own documentation, source or issue tracker.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::rules::{self, Rule};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    ClaudeCode,
    Anthropic,
    Vscode,
    Cursor,
    Openai,
    Gemini,
    Typescript,
    Python,
}

/// The mildest first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// The client gets by, with less than the server has said. That is never a finding.
    Rewritten,
    ResultWithheld,
    CallFails,
    ToolDropped,
    EveryToolLost,
}

pub struct Restriction {
    pub rule: &'static Rule,
    pub client: Client,
    pub effect: Effect,
    /// For a rule about a size, the most that this client takes.
    pub limit: usize,
    /// Set if it is known only of some versions or uses.
    pub scope: &'static str,
    pub source: &'static str,
    /// When the source was published or, if it does not say, read.
    pub date: &'static str,
}

impl Client {
    pub const ALL: [Self; 8] = [
        Self::ClaudeCode,
        Self::Anthropic,
        Self::Vscode,
        Self::Cursor,
        Self::Openai,
        Self::Gemini,
        Self::Typescript,
        Self::Python,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Anthropic => "Anthropic API",
            Self::Vscode => "VS Code",
            Self::Cursor => "Cursor",
            Self::Openai => "OpenAI API",
            Self::Gemini => "Gemini API",
            Self::Typescript => "TypeScript client",
            Self::Python => "Python client",
        }
    }

    /// Whether its checks look at the schemas under this keyword.
    pub fn enters(self, keyword: &str) -> bool {
        let passed_over = ["$defs", "definitions", "prefixItems", "dependentSchemas"];
        self != Self::Vscode || !passed_over.contains(&keyword)
    }
}

/// As `--client` takes it.
impl fmt::Display for Client {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Rewritten => "the client rewrites it",
            Self::ResultWithheld => "the model does not get the result",
            Self::CallFails => "the call fails",
            Self::ToolDropped => "the tool is dropped",
            Self::EveryToolLost => "every tool is lost",
        })
    }
}

impl Restriction {
    pub fn is_refusal_by(&self, clients: &[Client]) -> bool {
        self.effect > Effect::Rewritten && clients.contains(&self.client)
    }

    /// The client, and when it holds.
    pub fn who(&self) -> String {
        let limit = (self.limit > 0).then(|| format!("over {}", self.limit));
        let scope = (!self.scope.is_empty()).then(|| self.scope.into());
        match Vec::from_iter(limit.into_iter().chain(scope)).join(", ") {
            bounds if bounds.is_empty() => self.client.title().into(),
            bounds => format!("{} ({bounds})", self.client.title()),
        }
    }
}

impl fmt::Display for Restriction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{}: {}; {}, {}",
            self.who(),
            self.effect,
            self.source,
            self.date
        )
    }
}

/// Those that a breach of `rule` of this size runs into.
pub fn restrictions(
    rule: &Rule,
    size: usize,
) -> impl Iterator<Item = &'static Restriction> + Clone {
    RESTRICTIONS
        .iter()
        .filter(move |one| one.rule == rule && size > one.limit)
}

/// The usual rough measure for English and JSON.
pub fn estimated_tokens(bytes: usize) -> usize {
    bytes.div_ceil(4)
}

type Source = (&'static str, &'static str);

const CLAUDE_CODE: Source = ("https://code.claude.com/docs/en/mcp", "2026-12-29");
const ANTHROPIC: Source = (
    "https://platform.claude.com/docs/en/agents-and-tools/tool-use/define-tools",
    "2026-08-22",
);
const VSCODE: Source = (
    "https://github.com/microsoft/vscode-copilot-chat/blob/31acd00a86424e2ee6e980e54919cf31fbf88030/src/extension/tools/common/toolSchemaNormalizer.ts",
    "2026-03-29",
);
const OPENAI: Source = (
    "https://www.npmjs.com/package/openai/v/6.49.0",
    "2026-07-23",
);
const GEMINI: Source = (
    "https://www.npmjs.com/package/@google/genai/v/2.32.0",
    "2026-10-29",
);
const TYPESCRIPT_1: Source = (
    "https://www.npmjs.com/package/@modelcontextprotocol/sdk/v/1.32.3",
    "2026-12-17",
);
const TYPESCRIPT_2: Source = (
    "https://www.npmjs.com/package/@modelcontextprotocol/client/v/2.6.0",
    "2026-12-17",
);
const PYTHON: Source = ("https://pypi.org/project/mcp/2.4.1/", "2026-12-29");
const OLDER_FIELD: &str = "through `parameters`";

macro_rules! restrictions {
    ($([$rule:ident] $($client:ident $effect:ident $(over $limit:literal)?, $scope:expr, $source:expr;)+)*) => {
        pub static RESTRICTIONS: &[Restriction] = &[$($(Restriction {
            rule: &rules::$rule,
            client: Client::$client,
            effect: Effect::$effect,
            limit: 0 $(+ $limit)?,
            scope: $scope,
            source: $source.0,
            date: $source.1,
        },)+)*];
    };
}

restrictions! {
    [COMPAT_ROOT_COMBINATOR]
        Anthropic EveryToolLost, "", ("https://github.com/anthropics/claude-code/issues/45106", "2026-04-08");
        Openai EveryToolLost, "", ("https://github.com/langchain-ai/langchainjs/issues/9804", "2027-01-02");
        ClaudeCode Rewritten, "", CLAUDE_CODE;
        Vscode Rewritten, "", VSCODE;
    [COMPAT_ARRAY_ITEMS]
        Vscode EveryToolLost, "", VSCODE;
        Openai EveryToolLost, "", ("https://community.openai.com/t/1357778", "2026-12-29");
    [COMPAT_INPUT_TUPLE]
        Anthropic EveryToolLost, "", CLAUDE_CODE;
        ClaudeCode ToolDropped, "it is offered with no arguments", CLAUDE_CODE;
        Gemini EveryToolLost, OLDER_FIELD, GEMINI;
        Vscode Rewritten, "", VSCODE;
    [COMPAT_OUTPUT_TUPLE]
        Typescript CallFails, "1.x", TYPESCRIPT_1;
    [COMPAT_RECURSIVE_REF]
        Gemini EveryToolLost, "for some cycles", ("https://github.com/google-gemini/gemini-cli/issues/14945", "2025-12-11");
    [COMPAT_EXTERNAL_REF]
        Typescript EveryToolLost, "1.x", TYPESCRIPT_1;
        Typescript CallFails, "2.x", TYPESCRIPT_2;
        Python CallFails, "", PYTHON;
    [COMPAT_OUTPUT_DIALECT]
        Typescript CallFails, "2.x", TYPESCRIPT_2;
    [COMPAT_BOOLEAN_PROPERTY]
        Typescript EveryToolLost, "1.x", TYPESCRIPT_1;
    [COMPAT_ENUM_STRINGS]
        Gemini EveryToolLost, OLDER_FIELD, GEMINI;
    [COMPAT_TYPE_LIST]
        Cursor CallFails, "as of 2.0", ("https://forum.cursor.com/t/error-invoking-mcp-tools-with-optional-parameters/142477", "2026-12-29");
        Gemini EveryToolLost, OLDER_FIELD, GEMINI;
    [COMPAT_NAME_CHARACTERS]
        Anthropic EveryToolLost, "", ANTHROPIC;
        Openai EveryToolLost, "", OPENAI;
    [COMPAT_NAME_START]
        Gemini EveryToolLost, "", GEMINI;
    [COMPAT_NAME_LENGTH]
        Openai EveryToolLost over 64, "in Chat Completions", OPENAI;
        ClaudeCode ToolDropped over 120, "", CLAUDE_CODE;
        Anthropic EveryToolLost over 128, "", CLAUDE_CODE;
        Gemini EveryToolLost over 128, "", GEMINI;
    [COMPAT_PROPERTY_NAME]
        ClaudeCode ToolDropped, "", CLAUDE_CODE;
        Anthropic EveryToolLost, "", CLAUDE_CODE;
    [COMPAT_TOOL_COUNT]
        Vscode Rewritten over 128, "it groups them", ("https://github.com/microsoft/vscode-copilot-chat/blob/31acd00a86424e2ee6e980e54919cf31fbf88030/src/platform/configuration/common/configurationService.ts", "2026-03-29");
        Openai EveryToolLost over 128, "in Chat Completions", ("https://github.com/0x4m4/hexstrike-ai/issues/119", "2025-12-18");
        Gemini EveryToolLost over 512, "", GEMINI;
    [COMPAT_ERROR_STRUCTURE]
        Typescript CallFails, "1.x", TYPESCRIPT_1;
    [COMPAT_LONE_SURROGATE]
        Python CallFails, "", PYTHON;
        Anthropic EveryToolLost, "", ("https://github.com/anthropics/claude-code/issues/21095", "2026-01-26");
    [COMPAT_RESULT_SIZE]
        ClaudeCode ResultWithheld over 50_000, "in characters", CLAUDE_CODE;
}
