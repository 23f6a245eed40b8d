"""What the model may do. A booking is kept only if its confirmation could be sent."""

import json
import os
from collections.abc import Callable
from datetime import date
from typing import Any
from urllib.request import Request, urlopen

import psycopg
from anthropic.types import ToolParam
from psycopg.rows import dict_row

MAIL_API_URL = os.environ.get("MAIL_API_URL", "https://mail.example.com")
FREE_TABLES = """
    SELECT id, seats FROM dining_tables
    WHERE seats >= %s AND id NOT IN (SELECT table_id FROM bookings WHERE day = %s)
    ORDER BY seats, id"""

Row = dict[str, Any]


class Refusal(Exception):
    """The restaurant saying no, which the model is to pass on."""


def connect() -> psycopg.Connection[Row]:
    return psycopg.connect(os.environ["DATABASE_URL"], row_factory=dict_row)


def send_mail(to: str, subject: str) -> None:
    body = json.dumps({"to": to, "subject": subject}).encode()
    urlopen(Request(f"{MAIL_API_URL}/v1/messages", body, {"Content-Type": "application/json"}), timeout=10).close()


def find_tables(day: str, guests: int) -> Row:
    try:
        evening = date.fromisoformat(day)
    except ValueError:
        raise Refusal("the day must be written as YYYY-MM-DD") from None
    with connect() as database:
        return {"tables": database.execute(FREE_TABLES, (guests, evening)).fetchall()}


def book_table(table_id: int, day: str, guests: int, email: str) -> Row:
    if guests < 1 or table_id not in [table["id"] for table in find_tables(day, guests)["tables"]]:
        raise Refusal(f"table {table_id} is not free for {guests} on {day}")
    with connect() as database:
        [booking] = database.execute(
            "INSERT INTO bookings (table_id, day, guests, email) VALUES (%s, %s, %s, %s) RETURNING id",
            (table_id, day, guests, email),
        )
        send_mail(email, f"Booking {booking['id']} is confirmed")
    return {"booking_id": booking["id"]}


def cancel_booking(booking_id: int, email: str) -> Row:
    with connect() as database:
        if not database.execute("DELETE FROM bookings WHERE id = %s AND email = %s", (booking_id, email)).rowcount:
            raise Refusal("no booking has that number and email address")
        send_mail(email, f"Booking {booking_id} is cancelled")
    return {"cancelled": booking_id}


def define(name: str, description: str, **types: str) -> ToolParam:
    properties = {argument: {"type": kind} for argument, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    return {"name": name, "description": description, "input_schema": schema}


TOOLS: dict[str, Callable[..., Row]] = {tool.__name__: tool for tool in (find_tables, book_table, cancel_booking)}
DEFINITIONS = [
    define(
        "find_tables", "Lists the free tables on a day (YYYY-MM-DD), smallest first.", day="string", guests="integer"
    ),
    define(
        "book_table",
        "Books a table, and emails a confirmation.",
        table_id="integer",
        day="string",
        guests="integer",
        email="string",
    ),
    define("cancel_booking", "Cancels a booking, and emails a confirmation.", booking_id="integer", email="string"),
]
