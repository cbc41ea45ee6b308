"""The command line, as the tests call it."""

import sys

from scripted import EXAMPLES, MODEL, TASK, Scripted

LEARN = ("learn", "tickets.csv", "--task", TASK, "-o", "routing.yaml", "--model", MODEL)
HEAR_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
COMMAND = [sys.executable, "-c", f"{HEAR_CTRL_C}; from induct_learn.cli.main import main; main()"]
RIGHT = Scripted()


def wrong(request, answers=EXAMPLES):
    right = Scripted(answers).truth(request)
    return RIGHT.answer(request, "shipping" if right == "billing" else "billing")
