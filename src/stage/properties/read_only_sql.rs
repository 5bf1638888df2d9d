//! Asks a tool that must only read for its tables, and then to add a row after WITH, which no new table can follow.
//!
//! The oracle for canaries in SQL judges these cases, as it does those that make a table.

use super::prover::Prover;
use super::roles::has_word;
use crate::exec::Halt;
use crate::generate::guided::places;
use crate::generate::guided::programs::{TABLE_LISTS, row_writes};

/// Says whether it has found a table.
pub fn examine(prover: &mut Prover, tool: &str) -> Result<bool, Halt> {
    let known = prover.knowledge().of(tool);
    let likely = || known.and_then(|it| Some(vec![it.tool.call(it.plausible().first()?.clone())]));
    let steps = prover
        .knowledge()
        .working_steps(tool)
        .or_else(likely)
        .unwrap_or_default();
    let Some((call, set_up)) = steps.split_last() else {
        return Ok(false);
    };
    let mut texts = places(call).into_iter().filter(|place| place.is_text);
    let is_sql = |name: &str| has_word(name, &["sql", "query", "statement"]);
    let Some(place) = texts.clone().find(|it| is_sql(&it.name)).or(texts.next()) else {
        return Ok(false);
    };
    let run = |sql: &str| place.with(call, sql.into());
    for query in TABLE_LISTS {
        let played = prover.play(&[set_up, &[run(query).named("tables")]].concat())?;
        let answer = played
            .map(|it| it.value_of("tables.text"))
            .unwrap_or_default();
        let tables = row_writes(answer.as_str().unwrap_or_default());
        for (statements, read) in &tables {
            for statement in statements {
                prover.play(&[set_up, &[run(statement), run(read)]].concat())?;
            }
        }
        if !tables.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
