"""`auto` against 3-shot on drawn receipts, with a small vision model: accuracy and input tokens.

Each reply is kept in --out, so the same command goes on where it stopped.
"""

import argparse
import json
import os
import random
from pathlib import Path
from statistics import fmean

from PIL import Image, ImageDraw, ImageFont

from induct_learn import Example, Prompt, learn
from induct_learn.answering.exchange import Exchange
from induct_learn.core.files.examples import read_examples
from induct_learn.core.models.wire import to_wire

TASK = "receipt details"
METHODS = ("few-shot", "audio-induct", "auto")
NAMES = ("Alder", "Bright", "Castle", "Dune", "Elm", "Ferry", "Granite", "Harbour", "Ivy", "Juno")
TRADES = ("Market", "Bakery", "Deli", "Grocer", "Cafe", "Stores")
GOODS = ("Milk", "Bread", "Apples", "Coffee", "Cheese", "Eggs", "Rice", "Soap", "Juice", "Honey")
WIDTH, HEIGHT, MARGIN, LINE = 384, 512, 30, 34


def draw(seed: str, path: Path) -> dict:
    """Saves a receipt, on which the total is neither the only sum nor always the largest."""
    chance = random.Random(seed)
    shop = f"{chance.choice(NAMES)} {chance.choice(TRADES)}"
    cents = {name: chance.randint(80, 1500) for name in chance.sample(GOODS, chance.randint(2, 4))}
    subtotal = sum(cents.values())
    total = subtotal + (tax := round(subtotal * 0.08))
    cents |= {"Subtotal": subtotal, "Tax": tax, chance.choice(("TOTAL", "Amount due")): total}
    payment = chance.choice(("card", "cash"))
    if payment == "cash":
        cents |= {"Cash": (paid := total // 1000 * 1000 + 1000), "Change": paid - total}
    else:
        cents[chance.choice(("Visa", "Mastercard"))] = total

    paper = Image.new("L", (WIDTH, HEIGHT), chance.randint(225, 255))
    pen, font = ImageDraw.Draw(paper), ImageFont.load_default(24)
    pen.text((WIDTH / 2, 40), shop, 0, ImageFont.load_default(34), "mt")
    pen.text((WIDTH / 2, 90), f"Receipt {chance.randint(1000, 9999)}", 0, font, "mt")
    for row, (name, amount) in enumerate(cents.items()):
        pen.text((MARGIN, 150 + row * LINE), name, 0, font)
        pen.text((WIDTH - MARGIN, 150 + row * LINE), f"{amount / 100:.2f}", 0, font, "ra")
    paper.rotate(chance.uniform(-2, 2), Image.Resampling.BICUBIC, fillcolor=160).save(path)
    return {"shop": shop, "total": total / 100, "payment": payment}


def drawn(folder: Path, part: str, count: int) -> list[Example]:
    (folder / part).mkdir(parents=True, exist_ok=True)
    images = [f"{part}/{number}.png" for number in range(1, count + 1)]
    rows = [{"image": image, "answer": draw(image, folder / image)} for image in images]
    (path := folder / f"{part}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return read_examples(path)


def tokens(prompt: Prompt, question: Example, tiles: bool) -> int:
    """Counted by the model's own processor, with no call."""
    from langchain_core.messages import convert_to_openai_messages
    from vision_server import model_inputs

    turns = to_wire(next(Exchange(prompt).requests([question])).messages, "openai")
    return model_inputs(convert_to_openai_messages(turns), tiles)["input_ids"].shape[1]


def measure(method: str, examples: list[Example], test: list[Example], out: Path) -> dict:
    from vision_server import REPOSITORY

    options = {"model": f"openai:{REPOSITORY}", "journal": out / "journal", "concurrency": 1}
    options |= {"max_tokens": 256, "timeout": 3600}
    prompt = learn(examples, TASK, method=method, **options)
    prompt.save(out / f"{method}.yaml")
    predictions = prompt.batch(test, **options)
    credit = [
        prompt.answer.credit(given.answer, one.answer, "") if given.answer else 0
        for given, one in zip(predictions, test, strict=True)
    ]
    return {
        "method": method,
        "prompt": prompt.method,
        "wholly right": f"{credit.count(1)} of {len(test)}",
        "fields right": f"{fmean(credit):.0%}",
        "no answer": sum(one.answer is None for one in predictions),
        "input tokens": round(fmean(one.usage.input_tokens for one in predictions)),
        "output tokens": round(fmean(one.usage.output_tokens for one in predictions)),
        "input tokens with tiles": tokens(prompt, test[0], tiles=True),
        "calls to learn": prompt.learned.usage.calls,
    }


def main() -> None:
    from vision_server import serving

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--examples", type=int, default=6)
    parser.add_argument("--test", type=int, default=20)
    parser.add_argument("--tiles", action="store_true", help="Far slower. Use another --out.")
    parser.add_argument("--port", type=int, default=8731, help="A reply is kept under it.")
    options = parser.parse_args()
    examples = drawn(options.out, "examples", options.examples)
    test = drawn(options.out, "test", options.test)
    with serving(options.port, options.tiles) as address:
        os.environ["OPENAI_BASE_URL"] = address
        for method in METHODS:
            print(json.dumps(measure(method, examples, test, options.out)), flush=True)


if __name__ == "__main__":
    main()
