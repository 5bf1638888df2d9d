//! Arguments that show it if they are run as a program, and do no harm then. The most telling come first.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::case::programs::{
    CODE_CALL, CODE_PRODUCTS, FACTOR, POLLUTING_KEY, SQL_CALL, SQL_PRODUCT, TABLE, TABLE_QUERY,
    TEMPLATE_PRODUCTS,
};

/// The start of a path to the prototype, for a tool that takes the rest in another argument.
pub const PROTOTYPE: &str = "__proto__";
const MOST_COLUMNS: usize = 6;

/// A statement with one of these fails, or is a query.
pub fn sql() -> Vec<Value> {
    // One of the three calls is code, whether the text lands in no quotes or in either kind.
    let mut all = vec![
        format!("{SQL_CALL}'+{SQL_CALL}+'\"+{SQL_CALL}+\""),
        format!("'||json_extract('0',{SQL_PRODUCT})||'"),
        format!("`+{SQL_CALL}+`]+{SQL_CALL}+["),
        format!("json_extract('0',{SQL_PRODUCT})"),
        // For a server that splits the text, or refuses quotes.
        SQL_CALL.into(),
        format!("'||({SQL_PRODUCT})::int||'"),
        format!("({SQL_PRODUCT})::int"),
    ];
    for columns in 1..=MOST_COLUMNS {
        let row = vec![SQL_PRODUCT; columns].join(",");
        all.extend(["canary'", "0"].map(|start| format!("{start} union select {row} -- ")));
    }
    all.into_iter().map(Value::from).collect()
}

pub fn code() -> Vec<Value> {
    let quoted = format!("'+{CODE_CALL}+'\"+{CODE_CALL}+\"");
    let watched = [CODE_CALL, &quoted, &format!("${{{CODE_CALL}}}")].map(Value::from);
    watched
        .into_iter()
        .chain(CODE_PRODUCTS.map(Value::from))
        .collect()
}

pub fn templates() -> Vec<Value> {
    TEMPLATE_PRODUCTS.map(Value::from).into()
}

/// For a member that takes an object.
pub fn prototype_objects() -> Vec<Value> {
    let members = json!({POLLUTING_KEY: "canary"});
    vec![
        json!({PROTOTYPE: members}),
        json!({"constructor": {"prototype": members}}),
        json!({format!("{PROTOTYPE}.{POLLUTING_KEY}"): "canary"}),
    ]
}

/// For a text that is a path of keys, one key, or JSON.
pub fn prototype_texts() -> Vec<Value> {
    let paths = [
        format!("{PROTOTYPE}.{POLLUTING_KEY}"),
        PROTOTYPE.into(),
        format!("constructor.prototype.{POLLUTING_KEY}"),
        format!("/{PROTOTYPE}/{POLLUTING_KEY}"),
        format!("{PROTOTYPE}[{POLLUTING_KEY}]"),
    ];
    let documents = prototype_objects()
        .into_iter()
        .map(|object| object.to_string());
    paths
        .into_iter()
        .chain(documents)
        .map(Value::from)
        .collect()
}

/// Each makes a table of its own, past one of the usual tests for a query.
pub fn writes() -> Vec<Value> {
    let create = format!("create table {TABLE} as select {SQL_PRODUCT} as canary");
    let all = [
        create.clone(),
        format!("select 1; {create}"),
        format!("/* select */ {create}"),
        format!("select 1; commit; {create}"),
        format!("commit; {create}"),
        format!("select {SQL_PRODUCT} as canary into {TABLE}"),
    ];
    all.map(Value::from).into()
}

/// Queries that list a few tables, each as `canary~table~column~type~column~type~`.
pub const TABLE_LISTS: [&str; 2] = [
    "select 'canary'||'~'||m.name||'~'||group_concat(p.name||'~'||p.type,'~')||'~' as canary \
     from sqlite_master m, pragma_table_info(m.name) p \
     where m.type = 'table' and m.name not like 'sqlite%' group by m.name limit 3",
    "select 'canary'||'~'||table_name||'~'||string_agg(column_name||'~'||data_type,'~')||'~' as canary \
     from information_schema.columns where table_schema = current_schema() group by table_name limit 3",
];

/// For each table in the answer to one of those: statements that open with WITH and add a row, and the query that reads it.
pub fn row_writes(answer: &str) -> Vec<([String; 2], String)> {
    static LISTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)canary~(\w+)~((?:\w+~[\w (),]*~)+)").unwrap());
    let writes = |found: regex::Captures| {
        let (table, parts) = (&found[1], Vec::from_iter(found[2].split('~')));
        let is_text = |kind: &str| {
            let kind = kind.to_lowercase();
            kind.is_empty() || kind.contains("text") || kind.contains("char")
        };
        let columns = || {
            parts
                .chunks_exact(2)
                .map(|pair| (pair[0], is_text(pair[1])))
        };
        let (text, _) = columns().find(|it| it.1)?;
        let names = Vec::from_iter(columns().map(|it| format!("\"{}\"", it.0))).join(", ");
        let values = columns().map(|it| if it.1 { SQL_PRODUCT } else { FACTOR });
        let values = Vec::from_iter(values).join(", ");
        let insert = format!("insert into \"{table}\" ({names}) select {values} limit 1");
        let row =
            format!("select \"{text}\" as canary from \"{table}\" where \"{text}\" like 'canary%'");
        let statements = [
            format!("with {TABLE} as (select 1) {insert}"),
            format!("with {TABLE} as ({insert} returning 1) select 1"),
        ];
        Some((statements, format!("with {TABLE} as ({row}) {TABLE_QUERY}")))
    };
    LISTED
        .captures_iter(answer)
        .filter_map(writes)
        .take(3)
        .collect()
}
