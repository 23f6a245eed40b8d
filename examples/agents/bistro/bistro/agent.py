"""The loop between the model and the tools."""

import json
import os
import traceback
from collections.abc import Iterator

from anthropic import Anthropic
from anthropic.types import MessageParam, ToolResultBlockParam, ToolUseBlock

from .tools import DEFINITIONS, TOOLS, Refusal

MODEL = os.environ.get("BISTRO_MODEL", "claude-haiku-4-5")
MAX_STEPS = 12
PROMPT = """You take bookings for Example Bistro, which has one sitting each evening.
To book, you need the day, the number of guests and an email address. Look for free tables first, and book the smallest.
To cancel, you need the booking's number and its email address.
If something cannot be done, say why."""

client = Anthropic()


def reply(messages: list[MessageParam], text: str) -> Iterator[str]:
    """Yields the reply in pieces, and adds the whole exchange to `messages`."""
    messages.append({"role": "user", "content": text})
    for _ in range(MAX_STEPS):
        with client.messages.stream(
            model=MODEL, max_tokens=1024, system=PROMPT, tools=DEFINITIONS, messages=messages
        ) as stream:
            yield from stream.text_stream
            content = stream.get_final_message().content
        messages.append({"role": "assistant", "content": content})
        results = [run(block) for block in content if block.type == "tool_use"]
        if not results:
            return
        messages.append({"role": "user", "content": results})
    yield "Sorry, I could not finish that."


def run(call: ToolUseBlock) -> ToolResultBlockParam:
    result: ToolResultBlockParam = {"type": "tool_result", "tool_use_id": call.id}
    try:
        return {**result, "content": json.dumps(TOOLS[call.name](**call.input))}
    except Refusal as refusal:
        return {**result, "content": f"Refused: {refusal}"}
    except Exception as error:
        traceback.print_exc()
        return {**result, "content": f"{type(error).__name__}: {error}", "is_error": True}
