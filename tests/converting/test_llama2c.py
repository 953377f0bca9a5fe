"""llama2.c checkpoints, against a forward pass that reads their bytes itself."""

import os
import random
import struct
from pathlib import Path

import pytest

import keytune
from commands import run
from engine_driver import our_logits
from factory import MESSAGES
from foreign_models import llama2c_files, llama2c_greedy, sentence_pieces
from keytune.model import open_model
from references import Stored, llama_cpp_logits, relative_error

STORIES = os.environ.get("KEYTUNE_TEST_STORIES")


def imported(checkpoint, tokenizer, output):
    return keytune.import_checkpoint(checkpoint, tokenizer=tokenizer, output=output, force=True)


def assert_writes_the_same_text(checkpoint, model, count):
    tokens, expected = llama2c_greedy(checkpoint, count)
    ours, theirs = our_logits(model, tokens[:-1]), llama_cpp_logits(model, tokens[:-1])
    assert ours.argmax(-1).tolist() == tokens[1:]
    assert (relative_error(ours, expected) < 1e-5, relative_error(theirs, expected) < 3e-3) == (True, True)
    return tokens


@pytest.mark.parametrize("shared", [True, False])
def test_it_writes_the_references_greedy_text_and_both_versions_agree(tmp_path, out, shared):
    checkpoint, tokenizer = llama2c_files(tmp_path, shared=shared)
    assert run("import", checkpoint, "--tokenizer", tokenizer, "-o", out).stdout == f"Wrote {out}\n"
    assert_writes_the_same_text(checkpoint, out, 40)
    assert keytune.inspect(out).tied_output == shared
    newer = imported(*llama2c_files(tmp_path, shared=shared, version=1), tmp_path / "newer.gguf")
    assert Stored(newer).data == Stored(out).data


@pytest.mark.skipif(not STORIES, reason="KEYTUNE_TEST_STORIES names no folder with stories260K.bin")
def test_the_real_stories260k_tells_its_story(out):
    checkpoint = Path(STORIES, "stories260K.bin")
    tokens = assert_writes_the_same_text(
        checkpoint, imported(checkpoint, Path(STORIES, "tok512.bin"), out), 250
    )
    with open_model(out) as model:
        assert model.tokenizer.decode(tokens).startswith(" Once upon a time, there was a little girl")


@pytest.mark.parametrize("suffix", [".bin", ".model"])
def test_its_tokens_are_sentencepieces(tmp_path, out, suffix):
    (checkpoint, tokenizer), pieces = llama2c_files(tmp_path), sentence_pieces()
    tokenizer.with_suffix(".model").write_bytes(pieces.serialized_model_proto())
    lines = [*MESSAGES, "naïve  日本 🙂", "<s> </s> <unk>", " ".join(MESSAGES)]
    with open_model(imported(checkpoint, tokenizer.with_suffix(suffix), out)) as model:
        assert [model.tokenizer.encode(line).tolist() for line in lines] == pieces.encode(lines)


@pytest.mark.parametrize("method", ["lora", "full"])
def test_sizes_that_fit_no_block_are_tuned(tmp_path, out, method):
    base = imported(*llama2c_files(tmp_path), tmp_path / "base.gguf")
    settings = {"method": method, "steps": 12, "gate": False, "replay": 0, "lr": 0.01, "output_type": "q8_0"}
    report = keytune.tune(MESSAGES[:200], model=base, output=out, settings=settings)
    assert "not a keyboard's model" in report.notes[0]
    change = keytune.evaluate(MESSAGES[200:], model=out, against=base).figures["loss"]
    assert change.high < 0


def put(place, number):
    return lambda data: data[:place] + struct.pack("i", number) + data[place + 4 :]


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        (0, lambda data: data[:-4], "its header calls for"),
        (0, lambda data: data + bytes(4), "its header calls for"),
        (0, lambda data: b"", "not a llama2.c checkpoint"),
        (0, lambda data: b"GGUF" + data, "not a llama2.c checkpoint"),
        (0, lambda data: b"24ka\2\0\0\0" + data, "version 2"),
        (0, put(8, 2**31 - 1), "n_layers is 2,147,483,647"),
        (0, put(12, 0), "n_heads is 0"),
        (0, put(12, 3), "3 heads fit neither"),
        (0, put(20, -512), "its header calls for"),
        (0, put(400, 0x7FC00000), "not finite"),
        (1, lambda data: data[:-1], "is cut short"),
        (1, lambda data: data[:-9], "has 511 tokens, and the checkpoint 512"),
        (1, lambda data: data + data[-9:], "has more tokens"),
        (1, lambda data: data[:-18] + data[-9:] * 2, "a token twice"),
        (1, put(8, 2**31 - 1), "not a llama2.c tokenizer"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(tmp_path, out, part, change, cause):
    files = llama2c_files(tmp_path)
    files[part].write_bytes(change(files[part].read_bytes()))
    with pytest.raises(keytune.ModelError, match=cause):
        imported(*files, out)
    assert not any(out.parent.iterdir())


def test_damage_anywhere_in_the_headers_or_tokens_gives_a_model_or_a_refusal(tmp_path, out):
    rng, files, outcomes = random.Random(0), llama2c_files(tmp_path), set()
    for _ in range(60):
        path = rng.choice(files)
        data = bytearray(sound := path.read_bytes())
        data[rng.randrange(28 if path == files[0] else len(data))] = rng.choice([0, 1, 32, 128, 255])
        path.write_bytes(data)
        try:
            outcomes.add(bool(keytune.predict("see you", model=imported(*files, out))))
        except keytune.ModelError:
            outcomes.add("refused")
        path.write_bytes(sound)
    assert outcomes >= {True, "refused"}
