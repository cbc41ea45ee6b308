#!/bin/sh
# Learns to route support tickets from nine examples, then routes a new one.
set -eux
induct-learn learn examples/tickets.csv --task "support ticket routing" -o routing.yaml
induct-learn ask routing.yaml "I would like a refund for the unused months."
