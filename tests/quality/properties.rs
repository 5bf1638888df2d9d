//! The inferred properties on the TypeScript SDK.
#![cfg(unix)]

use std::fs;

use crate::common::{Scratch, in_repository, needs, notebook};

fn project() -> Scratch {
    needs::sandbox();
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(needs::node_sdk(), scratch.path("node_modules")).unwrap();
    scratch.write("package.json", r#"{"type": "module"}"#);
    let source = fs::read(in_repository("tests/servers/typed/notebook.ts"));
    scratch.write("notebook.ts", source.unwrap());
    scratch
}

fn server(flag: &str) -> Vec<String> {
    vec![needs::node("node24"), "notebook.ts".into(), flag.into()]
}

#[apply(trial)]
fn each_wrong_answer_is_found() {
    notebook::expect_wrong_answers(&project(), server);
}

#[apply(trial)]
fn each_inferred_property_holds_on_the_lawful_twin() {
    notebook::expect_right_answers(&project(), &server("lawful"));
}

#[apply(trial)]
fn one_user_must_not_reach_the_notes_of_another() {
    notebook::expect_users_kept_apart_only_if_lawful(&project(), server);
}
