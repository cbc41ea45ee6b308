#!/bin/sh
# Learns to route support tickets from nine examples, then routes a new one.
set -eux
induct-learn learn examples/tickets.csv --task "support ticket routing" -o routing.yaml \
    --try "I would like a refund for the unused months."
