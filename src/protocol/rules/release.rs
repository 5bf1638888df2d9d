//! What `shakedown qa` checks beyond the running server.

use super::Severity::{High, Low, Medium};

rules! {
    PARITY_REGISTERED_RUNS = "parity-registered-runs", Harm(Low), Parity, Span::ALL,
        "What the source registers, the running server lists.",
        "The build is older than the source, or a registration has no effect.",
        "Build again; if it is still not listed, repair the registration or remove it.";
    PARITY_RUNNING_PUBLISHED = "parity-running-published", Harm(Low), Parity, Span::ALL,
        "What the running server lists, its metadata and docs list too.",
        "People who decide from the metadata or the docs do not learn all that the server can do.",
        "Add the entry beside the others, or regenerate the file.";
    PARITY_PUBLISHED_RUNS = "parity-published-runs", Harm(Low), Parity, Span::ALL,
        "What metadata and docs list, the running server lists too.",
        "People and clients count on something that is not there.",
        "Remove or rename the entry, or say beside it when it is available.";
    PARITY_ARGUMENTS = "parity-arguments", Harm(Low), Parity, Span::ALL,
        "Arguments have the same names in source, running server, metadata and docs.",
        "A call written from this account is refused, or loses an argument without a word.",
        "Use the names that the running server lists; for the source, build again.";
    PARITY_DESCRIPTIONS = "parity-descriptions", Harm(Low), Parity, Span::ALL,
        "A description that is a copy of the running one is up to date.",
        "Readers are told something else than the model is.",
        "Copy the running description, or regenerate the file; for the source, build again.";
    PARITY_VERSIONS = "parity-versions", Harm(Low), Parity, Span::ALL,
        "Metadata and the running server have the package's version, and each claimed revision is spoken.",
        "People install another release than this one, or count on a revision that is refused.",
        "Correct the version or the claim.";
    PARITY_VALUES = "parity-values", Harm(Low), Parity, Span::ALL,
        "Docs and metadata give an argument the default and the choices that it has.",
        "People count on another default, or send a value that is refused.",
        "Write what the running server lists, or regenerate the file.";
    PARITY_VARIABLES = "parity-variables", Harm(Low), Parity, Span::ALL,
        "Docs and metadata name the environment variables as the source reads them.",
        "People set a variable that nothing reads, and the server fails or uses a default.",
        "Use one name in both places.";
    REGISTRY_OWNER_NAMED = "registry-owner-named", Harm(Medium), Parity, Span::ALL,
        "A package that server.json lists names that server, as the MCP Registry demands.",
        "The registry refuses the entry, and a version that is published cannot be changed.",
        "Put the server's name in package.json as mcpName or, for PyPI, in the README after `mcp-name:`.";
    APP_RESOURCE_SERVED = "app-resource-served", Harm(Medium), Parity, Span::ALL,
        "Each ui:// resource of MCP Apps can be read, and is of the type text/html;profile=mcp-app.",
        "The host cannot show the tool's view.",
        "Register the resource under the URI that the tool names, with that type.";
    SKILL_SERVED = "skill-served", Harm(Medium), Parity, Span::ALL,
        "A server with the Skills extension lists and gives its skills, and each file is as its entry says.",
        "A host refuses to load the skill.",
        "Make each entry from the bytes that resources/read gives, and answer each method that is declared.";
    VERSION_FITS_BREAK = "version-fits-break", Harm(Low), Parity, Span::ALL,
        "A release that breaks callers raises its major version, or below 1.0 its minor one.",
        "People who allow compatible updates get the break without asking for it.",
        "Raise the version, or undo the break.";
    DERIVED_FILES_FRESH = "derived-files-fresh", Harm(Medium), Parity, Span::ALL,
        "Regenerating derived files changes none.",
        "The release would ship catalogs or manifests of an earlier state.",
        "Commit the regenerated files.";
    INSTALL_WORKS = "install-works", Harm(High), Parity, Span::ALL,
        "The install command gives a server that works with the checkout out of reach.",
        "The release works for its authors and for nobody who installs it.",
        "Add the missing file or dependency to the package, or correct the install command.";
}
