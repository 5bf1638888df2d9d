"""A lending library on the official Python SDK. With `faulty`, eight of its tools have a bug each.

No argument reaches a file, a shell, an interpreter or the network, so any fuzzer's payloads are
harmless here. library.mjs is the same server on the TypeScript SDK.
"""

import asyncio
import os
import sys
import traceback
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

FAULTY = "faulty" in sys.argv
BOOKS = {"b1": "Emma", "b2": "Middlemarch", "b3": "Persuasion"}
MOST_LOANS = 1000

server = MCPServer("library")
loans: dict[str, str | None] = {}


class Shelf(BaseModel):
    books: Annotated[int, Field(ge=0)]


@server.tool()
def search(query: str) -> list[str]:
    """Finds books by title."""
    return [key for key, title in BOOKS.items() if query.lower() in title.lower()]


@server.tool()
def lend(book: Literal["b1", "b2", "b3"], note: str | None = None) -> str:
    """Lends a book, and gives the id of the loan."""
    loan = f"loan-{len(loans) % MOST_LOANS + 1}"
    loans[loan] = note and note[:100]
    return loan


@server.tool()
def loan_note(loan: str) -> str:
    """The note on a loan."""
    if loan not in loans:
        raise ToolError("There is no such loan.")
    note = loans[loan] if FAULTY else loans[loan] or ""
    return note.strip()  # type: ignore[union-attr]


@server.tool()
def title_of(book: str) -> str:
    """The title of a book, by its id."""
    if not FAULTY and book not in BOOKS:
        raise ToolError("There is no such book.")
    return BOOKS[book].upper()


@server.tool()
def mean_rating(ratings: list[Annotated[int, Field(ge=1, le=5)]]) -> str:
    """The mean of some ratings."""
    if not FAULTY and not ratings:
        raise ToolError("Give at least one rating.")
    return f"{sum(ratings) / len(ratings):.1f}"


@server.tool()
def initial(author: str) -> str:
    """The letter under which an author is shelved."""
    try:
        return (author.strip() if FAULTY else author.strip() or "?")[0].upper()
    except Exception as error:  # noqa: BLE001
        return f"Could not shelve: {error}"


@server.tool()
def check_year(year: str) -> str:
    """Checks a year of publication."""
    try:
        return "old" if int(year) < 1900 else "new"
    except ValueError:
        raise ToolError(traceback.format_exc() if FAULTY else "That is no year.") from None


@server.tool()
def left_on_shelf(taken: Annotated[int, Field(ge=0, le=100)]) -> Shelf:
    """How many of the 99 books on a shelf are left."""
    return Shelf.model_construct(books=99 - taken if FAULTY else max(99 - taken, 0))


@server.tool()
async def count_pages(size: Annotated[int, Field(ge=0, le=50)]) -> int:
    """How many pages of this size the catalogue has."""
    pages = 0
    while pages * (size if FAULTY else max(size, 1)) < len(BOOKS):
        pages += 1
        await asyncio.sleep(0.05 if pages > len(BOOKS) else 0)
    return pages


@server.tool()
def label(text: str, copies: Annotated[int, Field(ge=1, le=10)] = 1) -> str:
    """Prints labels for a spine."""
    if FAULTY and copies > 1 and not text.isascii():
        os._exit(1)
    return f"Printed {copies}."


server.run()
