"""A made-up job of house rules with JSON answers: `expenses.py FOLDER` writes its two files.

A twentieth of the training answers have one field wrong. The test answers are all right.
"""

import json
import random
import sys
from pathlib import Path

NOTES = {
    "travel": ["Train to the regional office", "Flight for the audit", "Two nights at a hotel"],
    "ride": ["Taxi across town", "Cab after a late shift", "Ride to a supplier"],
    "airport": ["Taxi to the airport", "Cab from the terminal", "Shuttle to catch my flight"],
    "meal": ["Lunch while away", "Dinner on my own", "Breakfast for the team"],
    "guest": ["Dinner with a customer", "Lunch for a visiting client", "Drinks with a prospect"],
    "kit": ["A new keyboard", "Monitor for my desk", "Replacement headset"],
    "learning": ["A course on statistics", "Conference ticket", "Textbook on tax law"],
}
ACCOUNTS = {"travel": "T1", "airport": "T1", "ride": "T2", "meal": "M1", "guest": "M2", "kit": "E1"}
AT_HOME, ABROAD = ["Leeds", "Bristol", "Glasgow", "Cardiff"], ["Oslo", "Lyon", "Porto"]
FIELDS = {
    "account": ["T1", "T2", "M1", "M2", "E1", "E2", "L1"],
    "approver": ["nobody", "manager", "director"],
    "paid_by": ["payroll", "transfer", "on_hold"],
}


def claim(draw: random.Random) -> dict:
    kind, city = draw.choice(list(NOTES)), draw.choice(AT_HOME + ABROAD)
    grade, amount, days = draw.randint(1, 8), 10 * draw.randint(1, 70), draw.randint(0, 42)
    account = "E2" if kind == "kit" and amount >= 400 else ACCOUNTS.get(kind, "L1")
    approver = "nobody" if grade >= 6 else "manager"
    if amount >= 500 or kind == "guest":
        approver = "director"
    paid_by = "on_hold" if days > 30 else "transfer" if city in ABROAD else "payroll"
    facts = f"grade: {grade}; city: {city}; amount: {amount}; days_since: {days}"
    return {
        "input": f"{facts}; note: {draw.choice(NOTES[kind])}",
        "output": {"account": account, "approver": approver, "paid_by": paid_by},
    }


if __name__ == "__main__":
    draw = random.Random(0)
    train, test = [claim(draw) for _ in range(200)], [claim(draw) for _ in range(100)]
    for row in draw.sample(train, len(train) // 20):
        field = draw.choice(list(FIELDS))
        others = [value for value in FIELDS[field] if value != row["output"][field]]
        row["output"][field] = draw.choice(others)
    for name, rows in ("train", train), ("test", test):
        lines = "".join(f"{json.dumps(row)}\n" for row in rows)
        Path(sys.argv[1], f"expenses.{name}.jsonl").write_text(lines)
