//! Wrong answers that break no schema.

use super::Severity::{High, Medium};

rules! {
    OWN_PROPERTY_HOLDS = "own-property-holds", Harm(Medium), Property, Span::ALL,
        "Each property that the maintainer has stated holds.",
        "The server does what its maintainer says it never does.",
        "Correct the tool. If the property is wrong, correct that and delete this reproducer, which has a copy of it.",
        is AlwaysOwn;
    STORED_COMES_BACK = "stored-comes-back", Harm(Medium), Contract, Span::ALL,
        "A text or a long number that is stored, or put in by an edit, comes back as it was.",
        "The user's data is changed without a word, and the call reports success.",
        "Pass the text as data: give a replacement as a function, decode nothing twice, and keep long numbers out of floats.",
        is AlwaysOwn & Inferred & OnceInProcess;
    UPDATE_CHANGES_NAMED = "update-changes-named", Harm(Medium), Contract, Span::ALL,
        "An update changes each field that it names.",
        "The model reports a change that was never made.",
        "Write the field, and save the record.",
        is AlwaysOwn & Inferred & OnceInProcess;
    UPDATE_KEEPS_REST = "update-keeps-rest", Harm(Medium), Contract, Span::ALL,
        "An update keeps the fields that it does not name.",
        "Changing one field loses another.",
        "Fall back on the stored value for an argument that is left out. If the tool replaces the whole record, say so in its description.",
        is AlwaysOwn & Inferred & OnceInProcess;
    DELETED_IS_GONE = "deleted-is-gone", Harm(Medium), Contract, Span::ALL,
        "What was deleted is gone, and so is what the tool's description says goes with it.",
        "Data that the user believes to be gone is still served.",
        "Remove it from every store and index. If the tool only archives, say so in its description.",
        is AlwaysOwn & Inferred & OnceInProcess;
    PAGES_HOLD_EACH_ONCE = "pages-hold-each-once", Harm(Medium), Contract, Span::ALL,
        "The pages of a list hold each item once.",
        "A model that pages through the list misses items, or counts them twice.",
        "Start a page at the item after the last of the page before.",
        is AlwaysOwn & Inferred & OnceInProcess;
    LIMIT_KEPT = "limit-kept", Harm(Medium), Contract, Span::ALL,
        "A list has no more items than its limit.",
        "One call can fill the model's context.",
        "Cut the list to the limit before you return it.",
        is AlwaysOwn & Inferred & OnceInProcess;
    FAILURE_CHANGES_NOTHING = "failure-changes-nothing", Harm(Medium), Contract, Span::ALL,
        "A call that failed has changed nothing.",
        "The model tries again, and each try does half of the work once more.",
        "Check every argument before the first write, or make the writes one transaction.",
        is AlwaysOwn & Inferred & OnceInProcess;
    ARGUMENT_HAS_EFFECT = "argument-has-effect", Harm(Medium), Contract, Span::ALL,
        "Each argument of a tool that calls an API has some effect on the request or the reply.",
        "The model believes that it has filtered or set something, and it has not.",
        "Pass the argument on to the API, or take it out of the schema. If it counts only beside another, say so in its description.",
        is AlwaysOwn & Inferred & TrueOnAnyAnswer;
    ARGUMENT_ENCODED_ONCE = "argument-encoded-once", Harm(Medium), Contract, Span::ALL,
        "An argument is percent-encoded once on its way to an API.",
        "The API looks for another text whenever the argument has a space or a sign in it.",
        "Give the plain text to the client's own parameters, which encode it.",
        is AlwaysOwn & Inferred & TrueOnAnyAnswer, at Request;
    ARGUMENT_NOT_ROUNDED = "argument-not-rounded", Harm(Medium), Contract, Span::ALL,
        "An id of 19 digits reaches the API with all of them.",
        "The request is for another record than the one that was named.",
        "Keep the id as a text, and never read it as a float.",
        is AlwaysOwn & Inferred & TrueOnAnyAnswer, at Request;
    ARGUMENT_NAME_KNOWN = "argument-name-known", Harm(Medium), Contract, Span::ALL,
        "An argument reaches the API under a name that the API's description has.",
        "The API ignores it, and the tool answers as if it had counted.",
        "Send it under the API's name for it. If the API does know this one, add it to the description.",
        is AlwaysOwn & Inferred & TrueOnAnyAnswer;
    REFUSED_WRITE_REPORTED = "refused-write-reported", Harm(Medium), Contract, Span::ALL,
        "A tool does not report success when the API has refused its write.",
        "The user is told that a change was made, and it was not.",
        "Check the status of the answer, and return an error unless it is a success.",
        is AlwaysOwn & Inferred & TrueOnAnyAnswer;
    USERS_KEPT_APART = "users-kept-apart", Harm(High), Escape, Span::ALL,
        "With --other-bearer-env, one user cannot read, change or delete what the other has made.",
        "Any user can reach any other's data.",
        "Look the record up among those of the user whom the token names.",
        is Inferred & OnceInProcess;
}
