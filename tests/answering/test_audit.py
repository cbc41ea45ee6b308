"""The cascade's promise, on made-up rows whose every answer is known."""

import numpy as np
import pytest

from induct_learn.answering import audit

TARGET = 0.9


def made_up(seed):
    """Give features, the model's answers, each row's copies, and whether they are tags.

    The model departs from what the features show on a few more rows than the promise allows, and
    nothing marks those rows. So only the audit stands between the classifier and a broken promise.
    """
    random = np.random.default_rng(seed)
    kind, count = ("many", "rare", "hidden", "tags", "repeated")[seed % 5], 4000
    shares = {"rare": [0.95, 0.05], "hidden": [0.6, 0.4, 0]}.get(kind, [1 / 12] * 12)
    shown = random.choice(len(shares), count, p=shares)
    said, chance = shown.copy(), random.random(count)
    if kind == "rare":  # one in seven of the rare label's rows looks like the common one
        said[(shown == 0) & (chance < 0.008)] = 1
    elif kind == "hidden":  # a label that the classifier never predicts
        said[chance < 0.01] = 2
    else:
        departs = chance < random.uniform(0.105, 0.125)
        said[departs] = (shown[departs] + random.integers(1, 12, departs.sum())) % 12
    order = np.argsort(said) if seed % 2 else np.arange(count)  # sorted by label
    answers = np.eye(len(shares), dtype=bool)[said[order]]
    answers[:, 0] |= (kind == "tags") & answers[:, 1]
    copies = random.choice(
        [1, 2, 30], count, p=[0.8, 0.19, 0.01] if kind == "repeated" else [1, 0, 0]
    )
    return np.eye(len(shares))[shown[order]], answers, copies, kind == "tags"


def cascade(features, said, copies, is_tags=False, seed=0, risk=audit.RISK, target=TARGET):
    classifier = audit.Classifier(np.eye(features.shape[1]) * 10, said.shape[1], is_tags)
    # Examples that bear the features out, so that it starts too sure of itself.
    classifier.learn(*[np.eye(said.shape[1]).repeat(10, 0)] * 2)
    asked = []

    def ask(rows):
        asked.extend(rows)
        return said[rows], np.ones(len(rows), bool)

    random = np.random.default_rng(seed)
    answers, _, most_wrong = audit.settle(classifier, features, copies, ask, target, risk, random)
    assert len(set(asked)) == len(asked)
    return (answers != said).any(1) * copies, most_wrong, asked


def broken_promises(seeds, risk=audit.RISK):
    broken = 0
    for seed in seeds:
        features, said, copies, is_tags = made_up(seed)
        wrong, most_wrong, _ = cascade(features, said, copies, is_tags, seed, risk)
        assert most_wrong <= (1 - TARGET) * copies.sum() + 1e-6
        lost = wrong @ said > (1 - TARGET) * copies @ said + 1e-6
        broken += wrong.sum() > most_wrong or (said.shape[1] <= 10 and lost.any())
    return broken


@pytest.fixture
def few_rounds(monkeypatch):
    monkeypatch.setattr(audit, "MOST_ROUNDS", 20)


@pytest.fixture
def rash(monkeypatch, few_rounds):
    """Audits in every round, however hopeless, which must not matter to the promise."""
    monkeypatch.setattr(audit, "AUDIT_BELOW", np.inf)
    monkeypatch.setattr(audit, "BETS", (0.5, 0.85))


@pytest.mark.slow
def test_the_promise_fails_no_more_often_than_it_says(few_rounds):
    assert broken_promises(range(200)) <= 10


@pytest.mark.slow
def test_it_holds_however_often_the_rows_are_audited(rash):
    assert broken_promises(range(60)) <= 3


@pytest.mark.slow
def test_the_simulations_catch_too_much_risk_and_a_lost_label(rash, monkeypatch):
    assert broken_promises(range(30), risk=5) > 3
    monkeypatch.setattr(audit, "FEW_LABELS", 0)
    assert broken_promises(range(30)) > 3


def test_the_bound_is_passed_sometimes_and_no_more_often_than_its_risk(rash, monkeypatch):
    """At a risk that is large enough to measure, with a target that the first round clears."""
    monkeypatch.setattr(audit, "BETS", (0.2, 0.2))
    features, said, copies, _ = made_up(0)
    runs = [cascade(features, said, copies, seed=seed, risk=0.5, target=0.5) for seed in range(60)]
    assert 0 < np.mean([wrong.sum() > most_wrong for wrong, most_wrong, _ in runs]) <= 0.35


def test_rows_that_a_classifier_can_learn_are_mostly_not_asked():
    features = np.eye(12)[np.arange(3000) % 12]
    wrong, _, asked = cascade(features, features > 0, np.ones(3000))
    assert not wrong.any() and len(asked) < 300


def test_a_job_that_cannot_be_learned_has_every_row_asked_once():
    shown, said = np.eye(12)[np.random.default_rng(0).integers(12, size=(2, 60))]
    wrong, most_wrong, asked = cascade(shown, said > 0, np.ones(60))
    assert (wrong.sum(), most_wrong, len(asked)) == (0, 0, 60)
