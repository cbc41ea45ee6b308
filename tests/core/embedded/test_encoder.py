"""The sentence encoder behind `local:` embeddings."""

import json

import pytest

pytest.importorskip("openvino", reason="needs the local extra")

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from induct_learn.core.embedded.encoder import Encoder
from induct_learn.core.errors import ModelUnusable

WORDS = ["[UNK]", "[CLS]", "[SEP]", "red", "green", "blue"]
SETTINGS = {
    "config.json": {
        "model_type": "bert",
        "hidden_act": "gelu",
        "hidden_size": 8,
        "num_hidden_layers": 0,
        "layer_norm_eps": 1e-12,
        "max_position_embeddings": 16,
    },
    "sentence_bert_config.json": {"max_seq_length": 6},
    "1_Pooling/config.json": {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True},
    "modules.json": [],
}


def encoder_in(folder, changes=None, tensors="embeddings"):
    """A BERT with no layers, whose windows hold four words."""
    (folder / "1_Pooling").mkdir(parents=True)
    for file, content in (SETTINGS | (changes or {})).items():
        if content is not None:
            (folder / file).write_text(json.dumps(content))
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / "tokenizer.json"))
    shapes = {f"{kind}_embeddings.weight": (16, 8) for kind in ("word", "position", "token_type")}
    shapes |= {"LayerNorm.weight": 8, "LayerNorm.bias": 8}
    random = np.random.default_rng(0)
    weights = {f"{tensors}.{name}": random.random(shapes[name], np.float32) for name in shapes}
    save_file(weights, folder / "model.safetensors")
    return Encoder(str(folder))


def test_a_long_text_is_read_whole_in_windows_of_the_models_own_length(tmp_path):
    parts = ["red green red red", "blue blue red green", "blue"]
    whole, *windows = encoder_in(tmp_path).embed_documents([" ".join(parts), *parts])
    assert whole == pytest.approx(np.average(windows, 0, [6, 6, 3]), abs=1e-6)


@pytest.mark.parametrize("pooling", [{"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}])
def test_a_model_that_pools_by_its_first_token_is_read_there(tmp_path, pooling):
    encoder = encoder_in(tmp_path, {"1_Pooling/config.json": pooling})
    red, blue = encoder.embed_documents(["red", "blue"])
    assert red == pytest.approx(blue)  # with no layers, the first token sees no other


def test_a_model_that_asks_for_lower_case_gets_it(tmp_path):
    settings = {"sentence_bert_config.json": {"max_seq_length": 6, "do_lower_case": True}}
    upper, lower = encoder_in(tmp_path, settings).embed_documents(["RED", "red"])
    assert upper == pytest.approx(lower)


@pytest.mark.parametrize(
    ("name", "differences", "reason"),
    [
        ("mine", {"tensors": "bert.embeddings"}, "lack 'embeddings.LayerNorm.weight'"),
        ("e5-small-v2", {}, "prefix"),
        ("mine", {"config_sentence_transformers.json": {"prompts": {"query": "Q: "}}}, "prefix"),
        ("mine", {"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, "max_tokens"),
        ("mine", {"1_Pooling/config.json": None}, "1_Pooling"),
        ("mine", {"modules.json": [{"type": "models.Dense"}]}, "dense layer"),
        ("mine", {"config.json": {"model_type": "mpnet"}}, "not a BERT"),
    ],
)
def test_a_model_that_would_be_misread_is_refused_by_name(tmp_path, name, differences, reason):
    tensors = differences.get("tensors", "embeddings")
    with pytest.raises(ModelUnusable, match=f"local:.*{name}: .*{reason}"):
        encoder_in(tmp_path / name, differences, tensors)


@pytest.fixture(scope="module")
def english():
    return Encoder("sentence-transformers/all-MiniLM-L6-v2")


@pytest.mark.slow
@pytest.mark.parametrize(
    "texts",
    [
        [
            f"INV-70{n} 4 x {item} @ 76.39"
            for n, item in enumerate(["mattress", "stapler", "duvet"])
        ],
        ["Refund to Oluwaseun Adeyemi-Krzyzewski", "Call Siobhán Nguyễn in Ljubljana"],
        ["mail jkowalczyk@zentrix.example or see zentrix.example/faq", "sku xk9-ttqz is late"],
        ['{"cust_id": "a8f3e", "txn_amt": 12.5}', "ERR_CONN_RESET in getUserById"],
    ],
)
def test_codes_numbers_and_names_are_not_another_language(english, texts):
    assert english.broken_words(texts) < 0.15


@pytest.mark.slow
@pytest.mark.parametrize(
    "texts",
    [
        ["Ma commande 4471 n'est pas arrivée.", "Je voudrais être remboursé, s'il vous plaît."],
        ["Ich möchte mein Geld zurück.", "Die Rechnung INV-7000 wurde zweimal abgebucht."],
        ["Mi pedido no ha llegado todavía.", "Quiero cancelar la suscripción."],
        ["Заказ 4471 не пришёл.", "ВЕРНИТЕ ДЕНЬГИ"],
        ["我的订单A4471还没有到", "请退还76.39元"],
    ],
)
def test_other_languages_are_told_from_english(english, texts):
    assert english.broken_words(texts) > 0.15


@pytest.mark.slow
def test_the_end_of_a_long_text_counts(english):
    opening = "Thank you for your letter of last week. " * 60
    refund, parcel = english.embed_documents([opening + "Refund me.", opening + "Where is it?"])
    assert not np.allclose(refund, parcel, atol=1e-3)
