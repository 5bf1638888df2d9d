//! From the text that a probe sends to the facts that a judge gets.

use super::*;

const FILE: &str = "/srv/a.js";

fn hooked(sources: &Sources, text: &str) -> String {
    let hooked = sources
        .instrument(FILE, text.into(), || None, false)
        .unwrap();
    hooked.map_or(text.into(), |hooked| hooked.to_string())
}

/// The frame at `word` in the text that the process runs.
fn frame_at(sources: &Sources, text: &str, word: &str) -> Frame {
    let hooked = hooked(sources, text);
    let before = &hooked[..hooked.find(word).unwrap()];
    let line = before.rsplit('\n').next().unwrap();
    sources.resolve(&RawFrame {
        file: FILE.into(),
        line: before.matches('\n').count() + 1,
        column: line.encode_utf16().count() + 1,
        function: String::new(),
    })
}

#[test]
fn an_error_is_made_by_the_operand_of_throw_and_not_by_its_arguments() {
    for (text, word, act) in [
        ("throw new Refusal(user.name)", "new", Act::MakesError),
        ("throw new Refusal(user.name)", "name", Act::Other),
        ("throw new Refusal(tidy(user))", "tidy", Act::Other),
        (
            "throw a ? errors.missing(a) : b",
            "missing",
            Act::MakesError,
        ),
        ("throw check(a) ? b : c", "check", Act::Other),
        ("reject(TypeError(a))", "TypeError", Act::MakesError),
        ("a = new Client(b)", "new", Act::Constructs),
        ("a = new Array(b)", "new", Act::Other),
        (
            "try{}catch{};'é😀';vm.runInContext(a.b)",
            "runIn",
            Act::RunsCode,
        ),
        ("eval(a.first)", "first", Act::Other),
        ("new Function(a)(7)", "(7)", Act::RunsCode),
    ] {
        for edition in [Edition::Probed, Edition::Traced] {
            let sources = Sources::default().in_edition(edition);
            assert_eq!(frame_at(&sources, text, word).act, act, "{word} in {text}");
        }
    }
}

#[test]
fn a_function_has_the_name_that_it_had_by_indentation() {
    for (head, tail, name) in [
        ("function split(a) {", "}", "split"),
        ("const split = async (a) => {", "}", "split"),
        ("class A {\n async split(a) {", "}}", "split"),
        ("server.tool(\n 'split',\n async () => {", "})", "split"),
        ("switch (a) {\n case 'split':", "}", "split"),
        ("function f(a) {\n if (a === 'split') {", "}}", "split"),
        ("list.map((a) => {", "})", ""),
    ] {
        let (sources, text) = (Sources::default(), format!("{head}\n   a.fault;\n{tail}"));
        let frame = frame_at(&sources, &text, "fault");
        let raw = RawFrame {
            file: FILE.into(),
            line: frame.line,
            ..RawFrame::default()
        };
        assert_eq!(
            [frame.function, sources.former(&raw).function],
            [name; 2],
            "{text}"
        );
    }
}

#[test]
fn a_clause_tests_what_its_helpers_test() {
    let text = "const CODES = new Set(['EBUSY']);
        const isBusy = (problem) => CODES.has(problem.code) || problem instanceof errors.Timeout;
        const unrelated = (other) => other instanceof RangeError;
        try { guarded() } catch (e) { if (isBusy(e) || unrelated(7)) throw new Failure(); }";
    let sources = Sources::default();
    let guarded = frame_at(&sources, text, "guarded");
    let clause = sources.clause(text.find("try").unwrap() as u64).unwrap();
    let has = |word: &str| clause.tested.contains(word);
    assert!(has("EBUSY") && has("Timeout") && !has("RangeError") && !has("Failure"));
    assert!(clause.guards(&guarded) && !clause.guards(&frame_at(&sources, text, "unrelated(7")));
}

#[test]
fn hooks_change_nothing_that_the_code_does() {
    let text = r#"
        const seen = []
        const db = { get(sql) { seen.push(this === db, sql); return db } }, none = undefined, sql = "a"
        const open = () => (seen.push("open"), db)
        open().get(sql).get(`${sql}b`)
        none?.db().get(sql); none?.stack.length
        String(sql) + seen.push(none?.stack)
        const holder = { stack: class {} }; new holder.stack(); [holder.stack] = [1]; holder.stack++; delete holder.stack
        try { throw Error("a") } catch ({ message }) { seen.push(message) }
        try { throw 1 } catch {}
        class Child extends (class { get(a) { return a } }) { #db = db; get(a) { this.#db.get(a); return super.get(a) } }
        seen.push(new Child().get(sql), eval(sql && "sql"), String.raw`${1}\n`)
        Promise.reject(2).catch((e) => ({ e })).then(null, function (e) { "use strict" }).then((it) => console.log(seen, it))
    "#;
    let output = |text: &str| {
        let output = std::process::Command::new("node")
            .args(["-e", text])
            .output()
            .ok()?;
        assert!(output.status.success(), "{output:?}\n{text}");
        Some(output.stdout)
    };
    let traced = hooked(&Sources::default().in_edition(Edition::Traced), text);
    assert_eq!(traced.lines().count(), text.lines().count());
    assert_eq!(output(&traced), output(text));
}

#[test]
fn a_text_that_does_not_parse_cannot_be_watched() {
    let sources = Sources::default();
    assert!(
        sources
            .instrument(FILE, "catch (".into(), || None, false)
            .is_none()
    );
    assert!(
        sources
            .instrument(FILE, "await 1; return".into(), || None, false)
            .is_some()
    );
}

#[test]
fn a_map_that_fits_nothing_is_harmless() {
    let text = "try { a() } catch (e) {}\n//# sourceMappingURL=a.js.map";
    for mappings in [
        "",
        ";;;;AAAA",
        "+/////DA+/////D+/////D",
        "gBAAA,fAAA",
        "ACAA",
        "D",
    ] {
        let map = format!(
            r#"{{"version":3,"sources":["b.ts"],"sourcesContent":["é"],"mappings":"{mappings}"}}"#
        );
        let sources = Sources::default();
        sources.instrument(FILE, text.into(), || Some(map), true);
        for number in [0, 1, 9, usize::MAX] {
            let (file, function) = (FILE.into(), String::new());
            let raw = RawFrame {
                file,
                line: number,
                column: number,
                function,
            };
            let _ = (sources.former(&raw), sources.clause(number as u64));
        }
    }
}

#[test]
fn deno_and_bun_are_not_watched() {
    let unwatched =
        |program: &str| Sources::new(&[program.as_ref()], Default::default()).unwatched();
    assert_eq!(unwatched("/opt/bun"), [Unwatched::Program("bun".into())]);
    assert_eq!(unwatched("node"), []);
}
