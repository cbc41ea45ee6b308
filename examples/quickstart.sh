#!/bin/sh
# Learns to route support tickets from nine examples, then routes a new one.
set -eux
induct-learn learn examples/tickets.csv --task "support ticket topic" -o routing.yaml
induct-learn ask routing.yaml "My card was declined but the money is gone."
