#!/bin/sh
# Learns a prompt, uses it, corrects it, and proves that nothing broke. It writes where it is run.
set -eu
data=$(dirname "$0")

induct-learn learn "$data/tickets.csv" --task "ticket routing" -o routing.yaml
induct-learn run routing.yaml "$data/week.csv" -o answers.csv

# In place of a person with a spreadsheet: tickets about personal data now have a team of their own.
python - <<'END'
import csv
with open("answers.csv", encoding="utf-8-sig", newline="") as file:
    names, *rows = csv.reader(file)
with open("corrected.csv", "w", encoding="utf-8", newline="") as file:
    filled = ([*row[:-1], "privacy" if "data" in row[1] else ""] for row in rows)
    csv.writer(file).writerows([names, *filled])
END

induct-learn improve routing.yaml corrected.csv -o better.yaml
induct-learn eval "$data/test.csv" --prompt routing.yaml --prompt better.yaml --fail-if-worse -o report
