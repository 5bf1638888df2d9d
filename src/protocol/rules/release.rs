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
        "Metadata has the package's version, and each claimed revision is spoken.",
        "People install another release than this one, or count on a revision that is refused.",
        "Correct the version or the claim.";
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
