"""Moved."""

from induct_learn.core.files.examples import DATASET_PREFIX

# SHIM induct_learn.core.files.dataset.PREFIX -> induct_learn.core.files.examples.DATASET_PREFIX
PREFIX = DATASET_PREFIX
