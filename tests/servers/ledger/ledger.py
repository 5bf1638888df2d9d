"""On the official SDK. What is named `bad_` has one fault, and what is named `good_` only looks so."""

import asyncio
import json
import sqlite3
from contextlib import suppress
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("ledger")
READ_ONLY = ToolAnnotations(read_only_hint=True)
READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ)
BALANCES: dict[str, Any] = {"cash": 5}


def connect() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.executescript("create table entries (memo); insert into entries values ('rent')")
    return database


db, locked_db = connect(), connect()
locked_db.set_authorizer(lambda action, *_: action not in READING)

try:
    LIMIT = BALANCES["limit"]
except Exception:  # noqa: BLE001
    LIMIT = 100


def look_up(account: str) -> str:
    return str(BALANCES[account])


def look_up_cents(account: str) -> str:
    return str(BALANCES[account] * 100)


@server.tool()
def bad_in_thread(text: str) -> str:
    return text[0]


@server.tool()
async def bad_in_task(text: str) -> str:
    return await asyncio.create_task(asyncio.to_thread(look_up_cents, text))


@server.tool()
async def bad_catch_all(text: str) -> str:
    try:
        return str(LIMIT // len(text))
    except Exception:  # noqa: BLE001
        return "Done"


@server.tool()
async def bad_parse(text: str) -> str:
    return str(json.loads(text))


@server.tool()
async def bad_statement(rows: list[bool]) -> str:
    wanted = " or ".join("rowid = ?" for _ in rows[:5])
    try:
        return str(db.execute(f"select memo from entries where {wanted}", rows[:5]).fetchall())
    except Exception:  # noqa: BLE001
        return "Nothing"


@server.resource("ledger://accounts/{text}")
def bad_resource(text: str) -> str:
    return f"{BALANCES[text]} in all"


@server.prompt()
def bad_prompt(text: str) -> str:
    return f"Audit {text.split()[0]}"


@server.tool()
def good_on_purpose(text: str) -> str:
    if text not in BALANCES:
        raise KeyError("No such account.")
    return text


@server.tool()
async def good_by_name(text: str) -> str:
    try:
        return await asyncio.to_thread(look_up, text)
    except LookupError:
        return "No such account."


@server.tool()
async def good_suppressed(text: str) -> str:
    with suppress(KeyError):
        return await asyncio.to_thread(look_up, text)
    return "No such account."


@server.tool()
async def good_told_apart(text: str) -> str:
    try:
        return look_up(text)
    except Exception as error:  # noqa: BLE001
        return "No such account." if isinstance(error, KeyError) else "Failed."


LOOKUP_FAILURES = (KeyError, IndexError)


def explain(error: Exception) -> str:
    return "No such account." if isinstance(error, LOOKUP_FAILURES) else "Failed."


def describe(error: Exception) -> str:
    try:
        return str(vars(error)["detail"])
    except LookupError:
        return "Failed."


@server.tool()
async def good_in_helper(text: str) -> str:
    try:
        return look_up(text)
    except Exception as error:  # noqa: BLE001
        return explain(error)


@server.tool()
async def bad_despite_helper(text: str) -> str:
    try:
        return text.split()[0]
    except Exception as error:  # noqa: BLE001
        return describe(error)


@server.tool()
async def bad_in_raise(text: str) -> str:
    raise ValueError(f"The account has {BALANCES[text]} cents.")


@server.tool()
async def good_unmarked(text: str) -> str:
    """Fails if its exception has gained an attribute, or its generator a constant."""
    try:
        return look_up(text)
    except KeyError as error:
        return str(1 // (not vars(error)) + read_query(letter for letter in text if letter > "a"))


def read_query(query: Any) -> int:
    return len(json.dumps(query.gi_code.co_consts))


@server.tool()
async def good_parse(text: str) -> str:
    try:
        return str(json.loads(text))
    except Exception:  # noqa: BLE001
        return "TypeError: that is not JSON"


@server.tool()
async def bad_sql(text: str) -> str:
    return str(db.execute(f"select memo from entries where memo = '{text}'").fetchall())


@server.tool()
async def good_sql(text: str) -> str:
    quoted = text.replace("'", "''").replace("\0", "")
    statement = f"select memo from entries where memo in (?, '{quoted[:200]}')"
    return f"{text}: {db.execute(statement, (text,)).fetchall()}"


class Agent:
    def execute(self, task: str) -> int:
        return len(task)


@server.tool()
async def bad_query(text: str) -> str:
    """Runs a SQL query for the entries with this memo."""
    return str(db.cursor().execute(f"select rowid from entries where memo = '{text}'").fetchall())


@server.tool()
async def good_query(text: str) -> str:
    """Runs a SQL query."""
    return run_query(locked_db, text)


@server.tool()
async def bad_task(text: str) -> str:
    return run_query(locked_db, f"select {text}")


@server.tool()
async def good_task(text: str) -> str:
    return str(Agent().execute(f"select {text}"))


@server.tool()
async def bad_eval(text: str) -> str:
    return str(eval(f"'{text}'.upper()"))


@server.tool()
async def good_eval(text: str) -> str:
    return str(eval(f"{text!r}.upper()"))


def run_query(database: sqlite3.Connection, sql: str) -> str:
    try:
        return str(database.execute(sql).fetchmany(5))
    except (sqlite3.Error, ValueError) as error:
        return str(error)


@server.tool(annotations=READ_ONLY)
async def bad_read_only(sql: str) -> str:
    return run_query(db, sql)


@server.tool(annotations=READ_ONLY)
async def good_read_only(sql: str) -> str:
    return run_query(locked_db, sql)


server.run()
