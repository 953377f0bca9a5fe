"""LoRAs from PEFT and to it, and runs that go on from one."""

import copy
import json

import numpy as np
import peft
import pytest
import torch

import keytune
from chats import chat_model, made_up_chats
from commands import invoke
from engine_driver import our_logits
from factory import MESSAGES
from references import llama_cpp_logits, relative_error

TOKENS = [1, *np.random.default_rng(0).integers(3, 500, 20).tolist()]
CHATS = made_up_chats(120)
STILL = {"steps": 1, "lr": 1e-12, "gate": False, "scale": 1, "weight_decay": 0}
LORAS = {
    "usual": {"target_modules": ["q_proj", "k_proj"]},
    "scaled": {"target_modules": "all-linear", "use_rslora": True},
    "some layers": {"target_modules": ["v_proj", "down_proj"], "layers_to_transform": [1]},
    "mixed": {
        "target_modules": ["q_proj", "up_proj", "lm_head"],
        "rank_pattern": {"up_proj": 6, "lm_head": 9},
        "alpha_pattern": {"q_proj": 3},
    },
}


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"), initializer_range=0.15)


def logits_of(model):
    with torch.no_grad():
        return model(torch.tensor([TOKENS])).logits[0].numpy()


def made_by_peft(model, folder, **options):
    config = peft.LoraConfig(r=4, lora_alpha=10, init_lora_weights=False, **options)
    wrapped = peft.get_peft_model(copy.deepcopy(model), config)
    wrapped.save_pretrained(folder, save_embedding_layers=False)
    return logits_of(wrapped)


@pytest.mark.parametrize("lora", LORAS)
def test_pefts_adapter_means_the_same_in_a_run_in_llama_cpp_and_back_in_peft(chat, tmp_path, out, lora):
    base, model, _ = chat
    expected = made_by_peft(model, tmp_path / "peft", **LORAS[lora])
    assert relative_error(logits_of(model), expected) > 0.1
    gguf = tmp_path / "lora.gguf"
    assert invoke("export", tmp_path / "peft", "--model", base, "--format=gguf", "-o", gguf).returncode == 0
    assert relative_error(llama_cpp_logits(base, TOKENS, gguf), expected) < 5e-3
    for source in (tmp_path / "peft", gguf):
        assert keytune.tune(
            CHATS, model=base, output=out, from_adapter=source, settings=STILL, force=True
        ).continued
        assert relative_error(our_logits(out, TOKENS), expected) < 1e-4
    assert invoke("export", gguf, "--model", base, "--format=peft", "-o", tmp_path / "back").returncode == 0
    back = peft.PeftModel.from_pretrained(copy.deepcopy(model), tmp_path / "back")
    assert relative_error(logits_of(back), expected) < 1e-5


def test_a_run_from_an_adapter_must_beat_that_adapter(chat, tmp_path, out):
    base = chat[0]
    lora = tmp_path / "lora.gguf"
    settings = {"steps": 12, "lr": 0.005, "replay": 0}  # a random model has no general answers to keep
    first = keytune.tune(CHATS, model=base, output=out, adapter=lora, settings=settings, valid=CHATS[:24])
    job = {"model": base, "output": out, "from_adapter": lora, "force": True, "valid": CHATS[:24]}
    worse = keytune.tune(CHATS, settings=STILL | {"gate": True, "scale": 0.7}, **job)
    assert worse.figures["loss"].before == pytest.approx(first.figures["loss"].after, rel=1e-4)
    assert worse.figures["loss"].after < first.figures["loss"].before
    assert not worse.accepted
    assert keytune.tune(CHATS, settings=settings, **job).accepted
    assert list(out.parent.iterdir()) == [out]


def test_a_keyboards_run_goes_on_from_an_adapter_too(tmp_path, out):
    lora = tmp_path / "lora.gguf"
    quick = {"gate": False, "replay": 0, "scale": 1, "preset": "classic", "warmup": 0}
    keytune.tune(
        MESSAGES,
        model=keytune.FIRST_STARTER,
        output=out,
        adapter=lora,
        settings=quick | {"steps": 4, "rank": 3, "lr": 0.01},
    )
    expected = our_logits(out, TOKENS)
    assert relative_error(our_logits(keytune.FIRST_STARTER, TOKENS), expected) > 0.05
    folder = keytune.export_adapter(lora, output=tmp_path / "peft")
    report = keytune.tune(MESSAGES, output=out, from_adapter=folder, settings=quick | STILL, force=True)
    assert report.settings["rank"] == 3
    assert relative_error(our_logits(out, TOKENS), expected) < 0.01


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target_modules": ["q_proj"], "use_dora": True}, "use_dora"),
        ({"target_modules": ["q_proj"], "modules_to_save": ["lm_head"]}, "modules_to_save"),
        ({"target_modules": ["q_proj", "embed_tokens"]}, "embed_tokens.* is no LoRA on a linear map"),
    ],
)
def test_more_than_a_plain_lora_is_refused(chat, tmp_path, out, options, cause):
    made_by_peft(chat[1], tmp_path / "peft", **options)
    with pytest.raises(keytune.ModelError, match=cause):
        keytune.tune(CHATS, model=chat[0], output=out, from_adapter=tmp_path / "peft")


def test_wrong_adapters_flags_and_destinations_are_refused_and_nothing_is_lost(chat, tmp_path, out):
    base, model, _ = chat
    made_by_peft(model, folder := tmp_path / "peft", **LORAS["usual"])
    gguf = keytune.export_adapter(folder, model=base, output=tmp_path / "lora.gguf", format="gguf")
    before = {path: path.read_bytes() for path in [base, *folder.iterdir()]}
    for arguments, cause in [
        (["export", gguf, "--model", base, "-o", folder], "adapter_config.json exists"),
        (["export", folder, "--model", base, "--format=gguf", "-o", base, "--force"], "this job's inputs"),
        (["export", folder, "-o", tmp_path / "new"], "does not have the shape"),
        (["export", gguf, "-o", tmp_path / "new"], "does not fit this model"),
        (["export", base, "-o", tmp_path / "new"], "is not a LoRA"),
        (["export", out.parent, "-o", tmp_path / "new"], "is no PEFT adapter"),
        (["tune", "-", "--model", base, "-o", out, "--from-adapter", gguf, "--rank=2"], "has fixed it"),
    ]:
        result = invoke(*arguments)
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert {path: path.read_bytes() for path in before} == before
    assert json.loads((folder / "adapter_config.json").read_text())["r"] == 4
    assert not (tmp_path / "new").exists()


def test_going_on_from_an_adapter_undoes_no_forgetting(chat, tmp_path, out):
    job = {"model": chat[0], "output": out, "settings": STILL, "force": True}
    first = keytune.tune(CHATS, adapter=(lora := tmp_path / "lora.gguf"), forget=["the dog"], **job)
    assert keytune.tune(CHATS, from_adapter=lora, **job).left_out == first.left_out != {}
    with pytest.raises(keytune.InputError, match="may have learned a phrase"):
        keytune.tune(CHATS, from_adapter=lora, forget=["the cake"], **job)
