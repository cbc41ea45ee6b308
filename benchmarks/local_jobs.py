"""Three jobs for the embedded model's benchmark. Rows are generated from model-written patterns."""

import itertools
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, str]

NAMES = ["Amara", "Bjorn", "Chen", "Dalia", "Emeka", "Farid", "Greta", "Hana", "Ivo", "Jun"]
GOODS = ["candles", "mugs", "stamps", "pears", "tiles", "kites", "spoons", "lamps"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
GUESTS = ["two", "three", "four", "five", "six", "seven", "eight", "nine"]
BOOKINGS = [
    "This is {name}. Could {guests} of us eat with you on {day}, at {hour} pm?",
    "{day} at {hour} pm, {guests} people, under the name {name}, please.",
    "We are {guests}, and free on {day} from {hour} pm. Ask for {name}.",
    "Please move {name}'s table to {day}, {hour} pm. We will be {guests}.",
]
TICKETS = {
    "billing": ["I paid twice for the {}.", "The invoice for my {} is wrong.", "Refund my {}."],
    "shipping": ["My {} never came.", "The courier lost the {}.", "When will the {} be sent?"],
    "technical": ["The page for {} crashes.", "Searching for {} shows an error."],
    "account": ["I forgot the password that I used to buy {}.", "Change my name on the {} list."],
}


def sums(chance: random.Random) -> Row:
    name, goods = chance.choice(NAMES), chance.choice(GOODS)
    boxes, each, sold, found = (
        chance.randint(*span) for span in [(6, 29), (7, 39), (9, 41), (2, 60)]
    )
    packed = boxes * each
    return {
        "input": f"{name} has {boxes} boxes of {each} {goods}, sells {sold} {goods} and is then "
        f"given {found} more. How many {goods} does {name} have now?",
        "reasoning": f"The boxes hold {boxes} * {each} = {packed} {goods}. Selling {sold} leaves "
        f"{packed} - {sold} = {packed - sold}. With {found} more, {name} has "
        f"{packed - sold} + {found} = {packed - sold + found}.",
        "answer": str(packed - sold + found),
    }


def booking(chance: random.Random) -> Row:
    name, guests, day = chance.choice(NAMES), chance.choice(GUESTS), chance.choice(DAYS)
    hour = chance.randint(1, 9)
    value = {"name": name, "guests": GUESTS.index(guests) + 2, "day": day, "hour": hour + 12}
    text = chance.choice(BOOKINGS).format(name=name, guests=guests, day=day, hour=hour)
    return {"input": text, "answer": json.dumps(value)}


def ticket(chance: random.Random) -> Row:
    label = chance.choice(list(TICKETS))
    text = chance.choice(TICKETS[label]).format(chance.choice(GOODS))
    return {"input": f"{text} Order {chance.randint(1000, 9999)}.", "answer": label}


@dataclass(frozen=True)
class Job:
    row: Callable[[random.Random], Row]
    shown: int
    prompt: dict[str, Any]

    def write(self, folder: Path, count: int) -> list[str]:
        """Writes a format-1 prompt.yaml, and rows.jsonl with no row of it. Gives their answers."""
        rows = self._distinct_rows()
        shown = list(itertools.islice(rows, self.shown))
        prompt = {"format_version": 1, **self.prompt, "demonstrations": shown}
        (folder / "prompt.yaml").write_text(json.dumps(prompt))
        asked = list(itertools.islice(rows, count))
        lines = [json.dumps({"input": row["input"]}) + "\n" for row in asked]
        (folder / "rows.jsonl").write_text("".join(lines))
        return [row["answer"] for row in asked]

    def _distinct_rows(self) -> Iterator[Row]:
        chance, seen = random.Random(0), set()
        while True:
            row = self.row(chance)
            if row["input"] not in seen:
                seen.add(row["input"])
                yield row


ROUTING = {"task": "ticket routing", "instruction": f"Reply with one of: {', '.join(TICKETS)}."}
BARE = Job(ticket, 0, ROUTING)
SHORT = Job(ticket, 8, ROUTING)
JOBS = {
    "reasoning": Job(
        sums,
        3,
        {
            "task": "word problems",
            "instruction": "Work out the quantity that is asked for, one operation at a time.",
            "reply_format": "Reason briefly. End with a line that reads: Final answer: NUMBER",
            "answer_style": "line",
        },
    ),
    "json": Job(
        booking,
        3,
        {
            "task": "table bookings",
            "instruction": "Give the name, the guests, the day and the hour on a 24-hour clock.",
            "answer_format": "The answer is a JSON object with the keys name, guests, day, hour.",
        },
    ),
    "pasted": Job(ticket, 200, ROUTING),
}
