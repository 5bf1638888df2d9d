use serde_json::{Value, json};

use super::{PlayedStep, PropertyDefinition, Scope, quoted};

fn reply(text: &str) -> Scope {
    let (mut scope, result) = (Scope::default(), text.parse().unwrap_or_default());
    let step = PlayedStep {
        ok: true,
        text: text.into(),
        result,
        ..PlayedStep::default()
    };
    scope.add("it", &step);
    scope
}

#[test]
fn prose_may_escape_a_value_and_a_member_of_its_own_may_not() {
    let value = r#"start c:\new "é" $& end"#;
    let shows = |text: &str| reply(text).is_true(&format!("shows(it, {})", quoted(value)));
    for faithful in [
        json!({"notes": value}).to_string(),
        format!("Notes: {value}"),
        r#"Found {'notes': 'start c:\\new "\u00e9" $& end'}"#.into(),
        "<p>start c:\\new &quot;é&quot;\n$&amp; end</p>".into(),
    ] {
        assert_eq!(shows(&faithful), Ok(true), "{faithful}");
    }
    for mangled in [
        json!({"notes": value.replace('\\', "\\\\")}).to_string(),
        format!("Notes: {}", value.replace("\\n", "\n")),
        format!("Notes: {}", value.replace("$&", "old")),
    ] {
        assert_eq!(shows(&mangled), Ok(false), "{mangled}");
    }
}

#[test]
fn the_items_of_a_list_are_those_of_the_outermost_one() {
    let items = |text: &str| reply(text).value_of(r#"items(it, ["a1", "b2"])"#).unwrap();
    let page = json!({"page": [{"id": 7, "tags": [1, 2, 3]}, {"title": "b2"}], "next": "a1"});
    assert_eq!(items(&page.to_string()), json!([7, "b2"]));
    assert_eq!(items("- b2\n- a1"), json!(["b2", "a1"]));
    assert_eq!(items("- b2\nNext page: a1"), json!(["b2"]));
}

#[test]
fn only_plain_words_of_success_are_a_claim() {
    let claims = |text| reply(text).is_true("claims_success(it)").unwrap();
    assert!(claims("Removed a7 from the basket.") && claims(r#"{"ok": true}"#));
    for text in [
        "Deleted 0 rows",
        "Saved, but the sync failed",
        "Queued",
        r#"{"id": 7}"#,
    ] {
        assert!(!claims(text), "{text}");
    }
}

#[test]
fn a_member_that_is_not_there_is_a_mistake_and_not_false() {
    let scope = reply(r#"{"total": 1}"#);
    for source in [
        "it.result.totl <= 1",
        "it.result.totl == 1",
        "it.result.totl",
        "not it.result.totl",
    ] {
        assert!(scope.is_true(source).is_err(), "{source}");
    }
    assert_eq!(scope.is_true("it.result.totl is defined"), Ok(false));
}

#[test]
fn mistakes_of_a_definition_are_named() {
    let mistake = |steps: Value, holds: &str| {
        let form = json!({"name": "p", "steps": steps, "holds": holds});
        let property: PropertyDefinition = serde_json::from_value(form).unwrap();
        property.check(&[]).err().unwrap_or_default()
    };
    let one = json!([{"call": "get", "as": "before"}]);
    assert_eq!(mistake(one.clone(), "shows(before, 'a') and before.ok"), "");
    assert!(mistake(one.clone(), "befor.ok").contains("did you mean `before`?"));
    assert!(mistake(one.clone(), "before.total").contains("no `total`"));
    assert!(mistake(one, "before.ok and").contains("syntax error"));
    let early = json!([{"call": "get", "as": "a", "from": {"id": "a.result.id"}}]);
    assert!(mistake(early, "a.ok").contains("in `from`, no earlier step"));
    assert!(mistake(json!([{"call": "get", "as": "a-b"}]), "true").contains("cannot spell"));
}
