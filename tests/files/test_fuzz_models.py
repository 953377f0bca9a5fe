"""Whatever a model file holds, using it ends in a result or a KeytuneError.

A case is a tiny model, changed with knowledge of GGUF and of SentencePiece's protobuf, and follows from
its number alone. KEYTUNE_FUZZ_CASES sets how many run. To see one again, with its file left in FOLDER:

    PYTHONPATH=tests/support python tests/files/test_fuzz_models.py FOLDER NUMBER 1
"""

import faulthandler
import math
import os
import random
import resource
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from gguf import GGML_QUANT_SIZES
from sentencepiece import SentencePieceNormalizer, set_min_log_level

import keytune
from keytune.files.architecture import Architecture
from keytune.files.container import SCALARS, TensorType, ValueType
from keytune.files.reader import GgufFile
from keytune.ggml.formats import quantise
from protobuf import (
    DENORMALISER,
    KIND,
    NORMALISER,
    PIECE,
    RULES,
    SCORE,
    SELF_TEST,
    TEXT,
    TRAINER,
    TRAINER_NUMBERS,
    TRAINER_TEXTS,
    field,
    packed,
)

CASES = int(os.environ.get("KEYTUNE_FUZZ_CASES", "150"))
PATIENCE = 120  # seconds for a case; only a hang takes this long
MAX_MEMORY = 512 << 20
TEXTS = ["see you at the café", "it's <XBU> well-known 🙂", "ok"]

WHOLE = [0, 1, 2, 3, 7, 8, 31, 32, 255, 256, 2**16, 2**20, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1]
REAL = [0.0, -1.0, 1e-300, 1e-45, 1e-38, 1e-20, 1.0, 6e4, 1e19, 3e38, -3e38, 1e300, math.inf, math.nan]
WORDS = [b"", b" ", b"\0", b"\xff", b"\n", b"-", b"a", b"e", b"see", b"<s>", b"<unk>", b"<0x41>", b"<XBU>"]
WORDS += [b"<CHAR_A>", b"<a>", b"x" * 5000, "▁".encode(), "é".encode(), "▁".encode()[:2], b"llama", b"none"]
FEATURES = [b"inverted_space", b"xbu_char_autocorrect_v1", b"char_embed_mixing_v1"]
OPTIONAL_KEYS = ["general.alignment", "general.name", "general.type", "keyboardlm.ext_tokenizer_type"]
OPTIONAL_KEYS += ["llama.expert_count", "llama.rope.scaling.factor", "llama.rope.dimension_count"]
TYPES = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "IQ4_NL"]
TYPES += ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"]


def string(text):
    return packed("<Q", len(text)) + text


def array(kind, count, data):
    return ValueType.ARRAY, struct.pack("<IQ", kind, count) + data


def scalar(kind, rng):
    return kind, packed(SCALARS[kind], rng.choice(REAL if "FLOAT" in kind.name else WHOLE))


def starter_tokenizer():
    """Its control tokens, bytes and commonest pieces, and the settings that follow the last piece."""
    with GgufFile(keytune.FIRST_STARTER) as file:
        rest, pieces = file.array("keyboardlm.ext_tokenizer_data", ValueType.UINT8).item_bytes, []
    while rest[0] >> 3 == PIECE:
        pieces.append(rest[2 : 2 + rest[1]])
        rest = rest[2 + rest[1] :]
    return pieces[:400], rest


PIECES, SETTINGS = starter_tokenizer()


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 4, 8])
        new = rng.choice([rng.randbytes(size), packed("<Q", rng.choice(WHOLE))[:size]])
        data[at : at + size] = new if rng.random() < 0.9 else rng.choice([b"", new * 2])
    return bytes(data)


class Case:
    """A sound model of a random shape, held in parts that the `change_` methods then alter."""

    def __init__(self, number):
        self.rng = rng = random.Random(number)
        self.pieces, self.settings = list(PIECES), SETTINGS
        self.tokenizer_damage = self.header_damage = False
        heads, size = rng.choice([(1, 2), (2, 4), (3, 6), (4, 8)])
        width = rng.choices([1, 2, 7, 32, 256], [1, 1, 4, 8, 1])[0]
        stretch = 8 if width == 256 else 1
        sizes = {
            "heads": heads,
            "head_size": size * stretch,
            "feed_forward": rng.choice([1, 5, 32]) * stretch,
        }
        sizes["vocabulary"] = len(PIECES) + rng.choice([0, 3])
        if width < 8 and rng.random() < 0.1:  # a small file, and huge activations
            sizes |= rng.choice([{"heads": heads << 12}, *({name: 1 << 16} for name in list(sizes)[1:])])
        shape = Architecture(
            **sizes,
            layers=rng.choice([1, 1, 2]),
            width=width,
            kv_heads=rng.choice([1, heads]),
            context=64,
            rms_epsilon=1e-5,
            rope_base=1e4,
            tied=rng.random() < 0.3,
        )
        whole = {
            "llama.block_count": shape.layers,
            "llama.embedding_length": shape.width,
            "llama.feed_forward_length": shape.feed_forward,
            "llama.attention.head_count": shape.heads,
            "llama.attention.head_count_kv": shape.kv_heads,
            "llama.attention.key_length": shape.head_size,
            "llama.context_length": shape.context,
            "keyboardlm.finetuning_count": 0,
        }
        real = {
            "llama.attention.layer_norm_rms_epsilon": shape.rms_epsilon,
            "llama.rope.freq_base": shape.rope_base,
        }
        texts = {
            "general.architecture": b"llama",
            "keyboardlm.languages": b"en",
            "keyboardlm.history": b"made",
            "keyboardlm.features": b" ".join(FEATURES + rng.choice([[], [b"experiment_linear_208_209_210"]])),
        }
        self.keys = {key: (ValueType.UINT32, packed("<I", value)) for key, value in whole.items()}
        self.keys |= {key: (ValueType.FLOAT32, packed("<f", value)) for key, value in real.items()}
        self.keys |= {key: (ValueType.STRING, string(value)) for key, value in texts.items()}
        if rng.random() < 0.2:
            tokens = b"".join(string(b"%d" % token) for token in range(shape.vocabulary))
            self.keys["tokenizer.ggml.tokens"] = array(ValueType.STRING, shape.vocabulary, tokens)
        self.tensors = {name: self._tensor(sides) for name, sides in shape.tensors().items()}
        changes = [getattr(self, name) for name in dir(self) if name.startswith("change_")]
        for change in rng.choices(changes, k=rng.choice([1, 1, 2, 3])):
            change(rng)

    def _tensor(self, sides, scale=0.3):
        fitting = [name for name in TYPES if sides[-1] % GGML_QUANT_SIZES[TensorType[name]][0] == 0]
        kind = TensorType[self.rng.choice(fitting) if len(sides) == 2 else "F32"]
        values = np.random.default_rng(self.rng.getrandbits(32)).uniform(-scale, scale, sides)
        return sides, kind, quantise(values.reshape(-1, sides[-1]), kind)

    def change_any_key(self, rng):
        key = rng.choice([*self.keys, *OPTIONAL_KEYS])
        self.keys[key] = rng.choice(
            [
                scalar(rng.choice(list(SCALARS)), rng),
                (ValueType.STRING, string(rng.choice(WORDS))),
                array(rng.randrange(14), rng.choice(WHOLE), bytes(rng.choice([0, 8]))),
            ]
        )
        if rng.random() < 0.3:
            del self.keys[key]

    def change_a_number_that_no_tensor_contradicts(self, rng):
        if rng.random() < 0.6:
            key = rng.choice(["llama.attention.layer_norm_rms_epsilon", "llama.rope.freq_base"])
            self.keys[key] = scalar(rng.choice([ValueType.FLOAT32, ValueType.FLOAT64]), rng)
        else:
            key = rng.choice(["llama.context_length", "general.alignment", "keyboardlm.finetuning_count"])
            self.keys[key] = scalar(ValueType.UINT32, rng)

    def change_a_keyboard_text(self, rng):
        key = "keyboardlm." + rng.choice(["features", "languages", "history"])
        self.keys[key] = ValueType.STRING, string(b" ".join(rng.sample(FEATURES * 4 + WORDS, 5)))

    def change_the_tensor_table(self, rng):
        sides, kind, data = self.tensors[name := rng.choice(list(self.tensors))]
        name = rng.choice([name, name, "encoder.weight", "encoder.bias", "output.weight"])
        others = [sides, sides[::-1], (1, *sides), (1, 1, *sides), (rng.choice(WHOLE), *sides[1:])]
        self.tensors[name] = rng.choice(others), rng.choice([kind, rng.choice(list(TensorType))]), data

    def change_weights(self, rng):
        sides, kind, data = self.tensors[name := rng.choice(list(self.tensors))]
        if rng.random() < 0.6 and 0 < math.prod(sides) < 1 << 20:
            self.tensors[name] = self._tensor(sides, rng.choice([0, 1e-40, 1e-20, 6e4, 1e10, 1e19, 3e38]))
        else:
            self.tensors[name] = sides, kind, rng.choice([damaged(data, rng), rng.randbytes(len(data))])

    def change_a_piece(self, rng):
        at = rng.choice([rng.randrange(7), rng.randrange(len(self.pieces)), -rng.randrange(1, 100)])
        new = [field(TEXT, rng.choice(WORDS)), field(SCORE, rng.choice(REAL)), field(KIND, rng.randrange(8))]
        self.pieces[at % len(self.pieces)] += b"".join(rng.sample(new, rng.choice([1, 1, 2])))

    def change_many_pieces(self, rng):
        start, stop = rng.choice([(0, 3), (4, 38), (38, 294), (294, 400), (4, 400), (38, 400)])
        new = rng.choice([None, field(SCORE, rng.choice(REAL)), field(KIND, rng.randrange(1, 7))])
        self.pieces[start:stop] = [piece + new for piece in self.pieces[start:stop] if new]
        if start <= 38 < stop:  # without its byte pieces, a model loads only if it does not fall back on them
            self.settings += field(TRAINER, field(35, 0))

    def change_a_tokenizer_setting(self, rng):
        self.settings += rng.choice(
            [
                field(TRAINER, field(3, rng.randrange(1, 5))),  # unigram, BPE, words or characters
                field(TRAINER, field(rng.choice(TRAINER_NUMBERS), rng.choice(WHOLE))),
                field(TRAINER, field(rng.choice(TRAINER_TEXTS), rng.choice(WORDS))),
                field(NORMALISER, field(rng.choice([3, 4, 5]), rng.randrange(2))),
                field(SELF_TEST, field(1, field(1, rng.choice(WORDS)) + field(2, rng.choice(WORDS)))),
            ]
        )

    def change_the_normaliser(self, rng):
        rules = {
            source: rng.choice(["", "  ", "x", "<XBU>", "▁", "ab " * 40])
            for source in rng.sample(["e", "s", " ", "see", "é", "o", "k", "a", "t"], rng.randrange(1, 9))
        }
        spec = SentencePieceNormalizer(norm_map=list(rules.items())).serialized_normalizer_spec()
        rules = spec[3:]  # past the field's tag and length: a trie, and then its replacements
        endless = rules[:-1] + b"ab " * 300_000 + b"\0"
        changed = [damaged(rules, rng), rules[:-20] + damaged(rules[-20:], rng), endless]
        spec = field(RULES, rng.choice([rules, *changed]))
        self.settings += field(rng.choice([NORMALISER, DENORMALISER]), spec)

    def change_tokenizer_bytes(self, _):
        self.tokenizer_damage = True

    def change_header_bytes(self, _):
        self.header_damage = True

    def encoded(self):
        rng = self.rng
        proto = b"".join(field(PIECE, piece) for piece in self.pieces) + self.settings
        proto = damaged(proto, rng) if self.tokenizer_damage else proto
        keys = {"keyboardlm.ext_tokenizer_data": array(ValueType.UINT8, len(proto), proto)} | self.keys
        alignment = int.from_bytes(keys.get("general.alignment", (0, b""))[1][:4], "little")
        alignment = alignment if 0 < alignment <= 1 << 16 else 32

        parts, data = [b"GGUF" + struct.pack("<IQQ", rng.choice([2, 3]), len(self.tensors), len(keys))], b""
        parts += [string(key.encode()) + packed("<I", kind) + value for key, (kind, value) in keys.items()]
        for name, (sides, kind, values) in self.tensors.items():
            entry = struct.pack(f"<I{len(sides)}QIQ", len(sides), *sides[::-1], kind, len(data))
            parts.append(string(name.encode()) + entry)
            data += values + bytes(-len(values) % alignment)
        if self.header_damage:
            at = rng.randrange(len(parts))
            parts[at] = damaged(parts[at], rng)
        header = b"".join(parts)
        return header + bytes(-len(header) % alignment) + data


def use(path, number):
    """The steps that succeed. Each is tried alone, as `predict` and `tune` do not rely on `inspect`."""
    settings = {"steps": 1, "batch": 1, "context": 8, "rank": 2, "gate": False, "replay": 0, "threads": 1}
    if number % 20 == 0:  # sampling and judging are slow
        settings |= {"gate": True, "replay": 1, "context": 32}
    steps = {
        "read": lambda: GgufFile(path).close(),
        "inspect": lambda: keytune.inspect(path).model_dump_json(),
        "predict": lambda: keytune.predict(TEXTS[0], model=path, typed="" if number % 2 else "teh"),
        "tune": lambda: keytune.tune(
            TEXTS, model=path, output=path.with_stem("tuned"), settings=settings, force=True
        ),
    }
    for name, step in steps.items():
        try:
            step()
        except keytune.KeytuneError:
            continue
        yield name


def run(folder, first, count):
    faulthandler.enable()
    set_min_log_level(2)
    for number in range(first, first + count):
        print(f"\ncase {number}:", end=" ", flush=True)
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        (path := folder / "case.gguf").write_bytes(Case(number).encoded())
        print(*use(path, number), end="")
        assert peak_memory() < MAX_MEMORY


def peak_memory():
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss would start from the peak of the test run that spawned this process.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) << 10


@pytest.mark.slow
def test_no_model_file_aborts_hangs_swells_or_raises_a_foreign_error(tmp_path):
    child = subprocess.run(
        [sys.executable, __file__, tmp_path, "0", str(CASES)],
        capture_output=True,
        errors="replace",
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert child.returncode == 0, child.stdout.rpartition("\n")[2] + "\n" + child.stderr[-4000:]
    passed = Counter(word for word in child.stdout.split() if word.isalpha())
    print(dict(passed))
    # Both the checks and the engine behind them were reached.
    assert CASES == passed["case"] > passed["read"] > passed["inspect"]
    assert min(passed["predict"], passed["tune"]) > CASES / 4


if __name__ == "__main__":
    run(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
