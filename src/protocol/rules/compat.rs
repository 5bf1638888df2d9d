//! Lawful schemas and results that some clients refuse. `protocol::clients` says which.

use super::Severity::Medium;

rules! {
    COMPAT_ROOT_COMBINATOR = "compat-root-combinator", Harm(Medium), Compat, Span::ALL,
        "An inputSchema has no oneOf, anyOf or allOf at its root.",
        "A model API refuses the whole request, and clients that rewrite the schema lose its conditions.",
        "List every argument under the root's properties, and check their combination in the handler.";
    COMPAT_ARRAY_ITEMS = "compat-array-items", Harm(Medium), Compat, Span::ALL,
        "Every array of an inputSchema has items.",
        "Each request that offers the tool fails, whichever tool the model would have used.",
        "Add items with the type of the elements, also beside prefixItems.";
    COMPAT_INPUT_TUPLE = "compat-input-tuple", Harm(Medium), Compat, Span::ALL,
        "An inputSchema has no tuple in the form of draft 7, where items is a list.",
        "A model API that reads every schema as 2020-12 refuses the whole request.",
        "Give items one schema, and the length with minItems and maxItems.";
    COMPAT_OUTPUT_TUPLE = "compat-output-tuple", Harm(Medium), Compat, Span::ALL,
        "An outputSchema closes no prefixItems with `items: false`.",
        "A client that reads every schema as draft 7 takes the array for empty, and refuses correct results.",
        "Use maxItems in place of `items: false`.";
    COMPAT_RECURSIVE_REF = "compat-recursive-ref", Harm(Medium), Compat, Span::ALL,
        "No $ref of an inputSchema leads back to itself.",
        "A model API refuses the whole request.",
        "Spell the structure out to a fixed depth.";
    COMPAT_EXTERNAL_REF = "compat-external-ref", Harm(Medium), Compat, Span::ALL,
        "No $ref of an outputSchema names another document.",
        "Clients fetch no schema, and fail where they would check a result.",
        "Copy the schema into $defs.";
    COMPAT_OUTPUT_DIALECT = "compat-output-dialect", Harm(Medium), Compat, Span::ALL,
        "An outputSchema declares no dialect before draft-06, and none of its own.",
        "The client refuses every call of the tool.",
        "Remove $schema from the outputSchema, or have it written as 2020-12.";
    COMPAT_BOOLEAN_PROPERTY = "compat-boolean-property", Harm(Medium), Compat, Span::ALL,
        "No property at the root of a schema is just `true` or `false`.",
        "The client refuses the whole list of tools.",
        "Write {} in place of true.";
    COMPAT_ENUM_STRINGS = "compat-enum-strings", Harm(Medium), Compat, Span::ALL,
        "The enums of an inputSchema hold only strings.",
        "A model API refuses the whole request.",
        "Make the values strings, or give a range and list them in the description.";
    COMPAT_TYPE_LIST = "compat-type-list", Harm(Medium), Compat, Span::ALL,
        "No type in an inputSchema is a list.",
        "Clients refuse the call or the whole request.",
        "Give one type, and leave the argument out of required in place of allowing null.";
    COMPAT_NAME_CHARACTERS = "compat-name-characters", Harm(Medium), Compat, Span::ALL,
        "A tool's name has only ASCII letters, digits, `_` and `-`.",
        "A model API refuses the whole request, unless the client renames the tool.",
        "Write `_` in place of a dot or a slash.";
    COMPAT_NAME_START = "compat-name-start", Harm(Medium), Compat, Span::ALL,
        "A tool's name starts with an ASCII letter or `_`.",
        "A model API refuses the whole request, unless the client renames the tool.",
        "Start the name with a letter.";
    COMPAT_NAME_LENGTH = "compat-name-length", Harm(Medium), Compat, Span::ALL,
        "A tool's name has at most 64 characters.",
        "The tool is dropped or the request refused; sooner where a client puts the server's name in front.",
        "Shorten the name.";
    COMPAT_PROPERTY_NAME = "compat-property-name", Harm(Medium), Compat, Span::ALL,
        "An argument's name has 1 to 64 ASCII letters, digits, `_`, `.` or `-`.",
        "The tool is dropped, or the whole request refused.",
        "Rename the argument, and map it to the API's name in the handler.";
    COMPAT_TOOL_COUNT = "compat-tool-count", Harm(Medium), Compat, Span::ALL,
        "A server lists at most 128 tools.",
        "Clients hide some of the tools, or the whole request is refused.",
        "Merge related tools, or let the user choose sets of them.";
    COMPAT_ERROR_STRUCTURE = "compat-error-structure", Harm(Medium), Compat, Span::ALL,
        "An error has no structuredContent that breaks the outputSchema.",
        "The client throws its own complaint, and the model never reads the error.",
        "Leave structuredContent out of errors.";
    COMPAT_LONE_SURROGATE = "compat-lone-surrogate", Harm(Medium), Compat, Span::ALL,
        "No text of a result is cut in the middle of a character.",
        "The result cannot be parsed, or spoils every later request of the conversation.",
        "Cut between code points, as with [...text].slice(0, n), or call toWellFormed().";
    COMPAT_RESULT_SIZE = "compat-result-size", Harm(Medium), Compat, Span::ALL,
        "A small, ordinary call gets a result of at most 50,000 characters.",
        "The result does not reach the model, or crowds out the conversation.",
        "Give the tool a limit with a small default, and a way to get the next page.";
}
