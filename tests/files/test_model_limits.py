"""A model file that is sound, but would cost far more memory than its size, is refused."""

import pytest
from sentencepiece import SentencePieceNormalizer

import keytune
from factory import STRING, TOKENIZER, random_llama
from keytune import ModelError
from keytune.tokenizers.keyboard_tokens import KeyboardTokenizer
from protobuf import DENORMALISER, NORMALISER, PIECE, RULES, SELF_TEST, TRAINER, field, varint

SHAPES = {
    "head_count is 256": {"heads": 256, "head_size": 2},
    "attention size is 4,096": {"head_size": 1024},
    "attention size is 2;": {"width": 128, "heads": 1, "kv_heads": 1, "head_size": 2},
    "feed-forward size is 2,049": {"feed_forward": 2049},
    "feed-forward size is 1;": {"feed_forward": 1},
    "4,096 tokens for 8,193 embeddings": {"spare_tokens": 4097},
    "features is over the limit": {"metadata": {"keyboardlm.features": ("ab " * 2000, STRING)}},
    "languages is over the limit": {"metadata": {"keyboardlm.languages": ("en " * 2000, STRING)}},
    "history is over the limit": {"metadata": {"keyboardlm.history": ("ab\n" * 2_000_000, STRING)}},
}


@pytest.mark.parametrize("cause", SHAPES)
def test_a_model_out_of_all_proportion_is_refused(tmp_path, cause):
    with pytest.raises(ModelError, match=cause):
        keytune.inspect(random_llama(tmp_path / "bad.gguf", **SHAPES[cause]))


def test_a_long_history_is_kept(tmp_path):
    path = random_llama(tmp_path / "old.gguf", metadata={"keyboardlm.history": ("a run\n" * 9999, STRING)})
    assert len(keytune.inspect(path).history) == 9999


def rule(replacement):
    """A normaliser that turns e into these bytes."""
    spec = SentencePieceNormalizer(norm_map=[("e", "x")]).serialized_normalizer_spec()
    return field(RULES, spec[3:-2] + replacement + b"\0")


LONG_RULE = rule(b"x" * 129)
ADDITIONS = {
    "over the limit of 8 MiB": field(99, bytes(8 << 20)),
    "entries or more": field(PIECE, b"") * (1 << 19),
    "oversized settings": field(TRAINER, field(1, b"") * 300_000) * 2,
    "a rule that writes": field(NORMALISER, LONG_RULE),
    "writes over 128": field(DENORMALISER, LONG_RULE),
    "damaged": varint(1 << 32 | NORMALISER << 3 | 2) + field(NORMALISER, LONG_RULE)[1:],
}


@pytest.mark.parametrize("cause", ADDITIONS)
def test_a_costly_tokenizer_is_refused(cause):
    with pytest.raises(ModelError, match=cause):
        KeyboardTokenizer(TOKENIZER + ADDITIONS[cause], 4096)


def test_a_tokenizers_self_test_is_not_run():
    """It needs no limit, then. This one would fail."""
    sample = field(1, field(1, b"x" * 40_000) + field(2, b"wrong"))
    tokenizer = KeyboardTokenizer(TOKENIZER + field(SELF_TEST, sample), 4096)
    assert tokenizer.decode(tokenizer.encode("see").tolist()).strip() == "see"


def test_sentencepieces_own_rules_are_within_the_limits():
    folding = SentencePieceNormalizer(rule_name="nmt_nfkc_cf").serialized_normalizer_spec()
    tokenizer = KeyboardTokenizer(TOKENIZER + field(NORMALISER, folding), 4096)
    assert tokenizer.decode(tokenizer.encode("SEE").tolist()).strip() == "see"


def test_a_tokenizer_that_writes_no_utf8_still_decodes():
    tokenizer = KeyboardTokenizer(TOKENIZER + field(DENORMALISER, rule(b"\xff")), 4096)
    assert tokenizer.decode(tokenizer.encode("bed").tolist()).strip("▁ ") == "b\ufffdd"
