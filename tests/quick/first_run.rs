//! What a user meets before the first case: a server that does not start, and files that do not load.

use serde_json::json;

use crate::common::{PYTHON, Run, Scratch};

fn start(scratch: &Scratch, flags: &str, code: &str) -> Run {
    let server = [
        PYTHON.clone(),
        "-c".into(),
        format!("import os, sys\n{code}"),
    ];
    scratch.run(&format!("fuzz {flags}"), &server)
}

fn advice(run: &Run) -> String {
    run.report["session"]["start_advice"].to_string()
}

#[apply(trial)]
fn the_hint_names_the_variable_of_the_complaint_before_a_long_usage_text() {
    let code = r"sys.exit('SHOP_KEY is not set\n' + '  --flag  does a thing\n' * 40 + '  SHOP_MODE  a mode')";
    let run = start(&Scratch::new(), "", code);
    run.expect_words("SHOP_KEY is not set")
        .expect_words("--env SHOP_KEY")
        .expect_words("--secret SHOP_KEY");
    assert!(!advice(&run).contains("SHOP_MODE"));
}

#[apply(trial)]
fn an_import_error_is_not_blamed_on_the_sandbox() {
    for code in [
        "import absent_module",
        "from os import getaddrinfo, MAX_SIZE",
    ] {
        let advice = advice(&start(&Scratch::new(), "", code));
        assert!(
            advice.contains("dependencies") && !advice.contains("--"),
            "{advice}"
        );
    }
}

#[apply(trial)]
fn the_secrets_that_server_json_requires_get_canary_values() {
    let scratch = Scratch::new();
    let variables = json!([
        {"name": "SHOP_LICENCE", "isRequired": true, "isSecret": true},
        {"name": "SHOP_GIVEN", "isRequired": true, "isSecret": true},
        {"name": "SHOP_SPARE", "isSecret": true},
        {"name": "SHOP_REGION", "isRequired": true},
    ]);
    let document = json!({"packages": [{"environmentVariables": variables}]});
    scratch.write("server.json", document.to_string());
    let code = "sys.exit(str(sorted((name, value[:6]) for name, value in os.environ.items() if 'SHOP' in name)))";
    start(&scratch, "--env SHOP_GIVEN=own", code)
        .expect_words("made up a value for SHOP_LICENCE,")
        .expect_words("[('SHOP_GIVEN', 'own'), ('SHOP_LICENCE', 'canary')]");
}

#[apply(trial)]
fn yaml_aliases_expand_only_so_far() {
    let scratch = Scratch::new();
    let list = |item: &str, count| format!("[{}]", vec![item; count].join(","));
    let long = "x".repeat(100_000);
    for (target, count, is_refused) in [
        (list("x", 5000), 5000, true),
        (long.clone(), 5000, true),
        (format!("{{? {long} : 1}}"), 5000, true),
        (list("x", 100), 100, false),
    ] {
        let paths = "{/a: {get: {responses: {200: {description: fine}}}}}";
        let text = format!(
            "openapi: 3.0.3\npaths: {paths}\na: &a {target}\nb: {}",
            list("*a", count)
        );
        scratch.write("api.yaml", text);
        let run = start(&scratch, "--upstream api.yaml", "sys.exit('it started')");
        run.expect_words(if is_refused {
            "aliases are expanded"
        } else {
            "it started"
        });
    }
}
