//! Tells a database or an interpreter from anything else that has a method such as `get`, `run` or `execute`.
//!
//! It goes by the receiver's members, whose names a bundler keeps and a wrapper around a driver repeats.

use crate::case::events::SinkCall;
use crate::case::programs::Language;

/// A receiver has to have all members of one row.
const DATABASES: &[&str] = &[
    // SQLite and DuckDB for Node.
    "prepare exec",
    // node-postgres, pg-promise and postgres.js.
    "query escapeLiteral",
    "query idleCount",
    "query oneOrNone",
    "unsafe array",
    // MySQL, MariaDB and SQL Server for Node.
    "query escapeId",
    "query getConnection",
    "query beginTransaction",
    "query batch",
    // Sequelize, TypeORM, PGlite, libSQL, Drizzle, Knex and Prisma.
    "query transaction",
    "execute transaction",
    "raw transaction",
    "$queryRawUnsafe",
    // Python's DB-API, and what is modelled on it.
    "execute executemany",
    "execute fetchone",
    "execute cursor",
    "execute commit rollback",
    // asyncpg, clickhouse-driver, SQLAlchemy, Peewee, Django, pandas and Spark.
    "fetchrow fetchval",
    "execute execute_iter",
    "text create_engine",
    "execute_sql",
    "raw bulk_create",
    "read_sql DataFrame",
    "sql createDataFrame",
];
const INTERPRETERS: &[&str] = &["eval exec compile"];
/// Jinja's environment and module, and Flask.
const TEMPLATE_ENGINES: &[&str] = &[
    "from_string lex",
    "Template Environment",
    "render_template_string",
];

/// Whether what got the text runs it in the call's language.
pub fn runs(call: &SinkCall) -> bool {
    let rows = match call.language {
        Language::Sql => DATABASES,
        Language::Template => TEMPLATE_ENGINES,
        Language::Code | Language::Prototype => INTERPRETERS,
    };
    call.receiver.as_ref().is_none_or(|members| {
        let has = |name| members.iter().any(|member| member == name);
        rows.iter().any(|row| row.split(' ').all(has))
    })
}
