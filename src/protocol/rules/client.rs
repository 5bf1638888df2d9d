//! Rules on what a server asks of its client: input, sampling and elicitation.

use crate::protocol::revision::Revision::{Jun2025, Nov2025};

rules! {
    MRTR_ALLOWED_METHODS = "mrtr-allowed-methods", Must, Protocol, Span::STATELESS,
        "Only tools/call, resources/read and prompts/get ask for input.",
        "Clients do not expect it, and take the result for a broken one.",
        "Complete every other request at once.",
        is AroundHandlers;
    MRTR_RESULT_SHAPE = "mrtr-result-shape", Must, Protocol, Span::STATELESS,
        "A result that asks for input has a requestState, or requests for elicitation, sampling or roots.",
        "Clients cannot tell what to send with their retry.",
        "Give inputRequests, requestState or both, and only those three methods.",
        is AroundHandlers;
    MRTR_CAPABILITY_GATE = "mrtr-capability-gate", Must, Protocol, Span::STATELESS,
        "Input is asked for only where the request declares the capability.",
        "The client cannot answer, so the call never completes.",
        "Check clientCapabilities first, and answer -32021 with requiredCapabilities.",
        is AroundHandlers;
    MRTR_STATE_INTEGRITY = "mrtr-state-integrity", May, Protocol, Span::STATELESS,
        "An altered requestState is refused, unless the state is harmless.",
        "A client can forge whatever the state decides.",
        "Protect the state with an HMAC or authenticated encryption, and refuse it if the check fails.";
    MRTR_MISSING_INPUT = "mrtr-missing-input", Should, Protocol, Span::STATELESS,
        "A retry without a needed answer is asked again.",
        "The whole call fails where one more round would do.",
        "Return input_required again.",
        is AroundHandlers;
    MRTR_EXTRA_INPUT = "mrtr-extra-input", Should, Protocol, Span::STATELESS,
        "An answer that was not asked for is ignored.",
        "Clients that keep their earlier answers are refused.",
        "Read only the keys that you asked for.",
        is AroundHandlers;
    MRTR_MALFORMED_INPUT = "mrtr-malformed-input", Should, Protocol, Span::STATELESS,
        "A mistyped answer does not lead to a success.",
        "The tool acts on an answer that nobody gave.",
        "Validate each input response before using it.",
        is AroundHandlers;
    CLIENT_CAPABILITY_GATE = "client-capability-gate", MustSince(Jun2025), Protocol, Span::HANDSHAKE,
        "The server asks for sampling, elicitation or roots only if the client declared them.",
        "Clients refuse, or never answer, and the call fails in an obscure way.",
        "Check the client's capabilities first, and otherwise fail with a clear message.";
    SAMPLING_TOOLS_GATE = "sampling-tools-gate", Must, Protocol, Span::since(Nov2025),
        "Sampling offers tools only to a client that declared sampling.tools.",
        "The client refuses the request.",
        "Check for sampling.tools, and otherwise leave tools and toolChoice out.";
    SAMPLING_CONTEXT_GATE = "sampling-context-gate", Should, Protocol, Span::since(Nov2025),
        "Sampling asks for context only from a client that declared sampling.context.",
        "The model answers without the context that the server counts on.",
        "Leave includeContext out.";
    SAMPLING_TOOL_RESULTS_ALONE = "sampling-tool-results-alone", Must, Protocol, Span::since(Nov2025),
        "A sampling message with a tool result holds nothing else.",
        "Model providers reject the conversation.",
        "Put other content in a message of its own.";
    SAMPLING_TOOL_USE_BALANCED = "sampling-tool-use-balanced", Must, Protocol, Span::since(Nov2025),
        "Each tool use is followed at once by a user message with its result.",
        "Model providers reject the conversation.",
        "Answer every tool_use block of a message, not only the first.";
    SAMPLING_LOOP_BOUNDED = "sampling-loop-bounded", May, Protocol, Span::since(Nov2025),
        "A loop of sampling and tool use comes to an end; no number of rounds is set.",
        "A model that keeps calling tools runs up the user's bill.",
        "Count the rounds, and end with toolChoice none.";
    ELICIT_MODE_GATE = "elicit-mode-gate", Must, Protocol, Span::since(Nov2025),
        "Elicitation uses only a mode that the client declared.",
        "The client refuses the request.",
        "Check for elicitation.form or elicitation.url first.";
    ELICIT_SCHEMA_FLAT = "elicit-schema-flat", Must, Protocol, Span::since(Jun2025),
        "A form is a flat object of strings, numbers, booleans and choices.",
        "Clients cannot draw the form, and reject the request.",
        "Flatten the schema, and use only the formats email, uri, date and date-time.";
    ELICIT_ENUM_FORMS = "elicit-enum-forms", Must, Protocol, Span::since(Jun2025),
        "A choice in a form has one of the defined shapes.",
        "Clients cannot draw the choice.",
        "Use an enum of strings, or oneOf with const and title; for several, an array with enum or anyOf.";
    ELICIT_DEFAULT_TYPE = "elicit-default-type", Must, Protocol, Span::since(Jun2025),
        "A field's default has the field's type.",
        "Clients reject the request, or fill the field in wrongly.",
        "Correct the default, or leave it out instead of sending null.";
    ELICIT_NO_SECRETS = "elicit-no-secrets", MustUnproven, Protocol, Span::since(Jun2025),
        "A form asks for no password, key or payment data.",
        "The secret passes through the client, its logs and perhaps the model.",
        "Ask for it with URL elicitation.";
    ELICIT_ANSWER_VALIDATED = "elicit-answer-validated", Should, Protocol, Span::since(Jun2025),
        "Content that breaks the form's schema is not used.",
        "The tool acts on values that the form ruled out.",
        "Validate the content against requestedSchema.";
    ELICIT_URL_SHAPE = "elicit-url-shape", Must, Protocol, Span::since(Nov2025),
        "URL elicitation has a valid url, and in 2025-11-25 an elicitationId of its own.",
        "Clients reject the request, or mix two up.",
        "Send an absolute URL and a new id each time.";
    ELICIT_URL_SAFE = "elicit-url-safe", MustUnproven, Protocol, Span::since(Nov2025),
        "The URL holds no credentials, and uses HTTPS unless it is local.",
        "Whoever sees the URL can act as the user.",
        "Put only an opaque id in the URL, and have the user sign in there.";
    ELICIT_REQUIRED_ERROR = "elicit-required-error", Must, Protocol, Span::only(Nov2025),
        "Error -32042 lists URL elicitations, each with its id.",
        "Clients cannot tell where to send the user.",
        "Fill data.elicitations with mode, message, url and elicitationId.";
    ELICIT_COMPLETE_ID = "elicit-complete-id", Must, Protocol, Span::only(Nov2025),
        "A completion notice names an elicitation that this client was given.",
        "The client goes on waiting, and may learn another user's id.",
        "Send the notice to the session that started the elicitation, with its id.";
}
