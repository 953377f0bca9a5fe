"""Each family of models, against transformers' logits and gradients, PEFT, and llama.cpp."""

import json
import math

import gguf
import numpy as np
import peft
import pytest
import tokenizers
import torch
import transformers

import keytune
from engine_driver import busy_adapter, loss_and_gradients, moved_weights, network_of, our_logits
from factory import MESSAGES
from foreign_models import FAMILIES, hub_llama, sentence_pieces
from kernel_builds import HERE, OWN, on
from keytune.data.batch import Batch, Window
from keytune.engine.passes import ScorePass
from keytune.export.adapter_file import write_adapter
from keytune.export.resume_point import NO_RESUME_POINT
from keytune.files.architecture import LAYER_MAPS
from keytune.ggml.kernels import PORTABLE
from keytune.model import open_model
from references import cosine, llama_cpp_logits, relative_error

TOKENS = [1, *np.random.default_rng(0).integers(3, 500, 45).tolist()]
LINES = [TOKENS, [1, *TOKENS[20:34]]]
ROW = [Window(np.array(line[1:], np.int32)) for line in LINES]
CONTEXT = 64
each_family = pytest.mark.parametrize("family", FAMILIES)
both_ways = on(*HERE[:1], PORTABLE)


def pulled(folder, output_type="f32", **options):
    model = hub_llama(folder / "hub", **options)
    return model, keytune.pull(folder / "hub", output=folder / "base.gguf", output_type=output_type)


def their_logits(model, tokens=TOKENS):
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].numpy()


def their_loss(model):
    """Each line by itself, where we pack them into one row."""
    losses = [model(torch.tensor([line]), labels=torch.tensor([line])).loss * len(line[1:]) for line in LINES]
    loss = sum(losses) / sum(len(line[1:]) for line in LINES)
    loss.backward()
    return loss.item()


def saved(adapter, base, path):
    with open_model(base) as model, path.open("wb") as out:
        write_adapter(out, adapter, model.shape.family, 1, NO_RESUME_POINT)
    return path


def in_peft(model, adapter, base, folder):
    lora = saved(adapter, base, folder / "lora.gguf")
    exported = keytune.export_adapter(lora, model=base, output=folder / "peft")
    return peft.PeftModel.from_pretrained(model, exported, is_trainable=True)


@each_family
@both_ways
def test_logits_match_transformers_and_llama_cpp(tmp_path, kernels, family):
    model, base = pulled(tmp_path, family=family)
    assert relative_error(our_logits(base, TOKENS), their_logits(model)) < 2e-5
    assert relative_error(llama_cpp_logits(base, TOKENS), their_logits(model)) < 5e-3


@pytest.mark.parametrize("family", ["qwen2", "gemma3_text"])
def test_linear_rope_scaling_is_kept_and_spares_the_sliding_layers(tmp_path, family):
    ropes = {"rope_type": "linear", "factor": 8.0, "rope_theta": 500.0}
    if family == "gemma3_text":
        ropes = {"full_attention": ropes, "sliding_attention": {"rope_type": "default", "rope_theta": 70.0}}
    model, base = pulled(tmp_path, family=family, rope_parameters=ropes)
    assert relative_error(our_logits(base, TOKENS), their_logits(model)) < 2e-5
    assert relative_error(llama_cpp_logits(base, TOKENS), their_logits(model)) < 5e-3


def test_a_config_of_an_older_transformers_means_the_same(tmp_path):
    hub_llama(tmp_path / "hub", family="gemma3_text")
    config = json.loads((tmp_path / "hub/config.json").read_text())
    for key in ("rope_parameters", "layer_types", "tie_word_embeddings", "_sliding_window_pattern"):
        config.pop(key, None)
    config |= {"sliding_window_pattern": 3, "rope_local_base_freq": 70.0, "rope_scaling": None}
    (tmp_path / "hub/config.json").write_text(json.dumps(config))
    base = keytune.pull(tmp_path / "hub", output=tmp_path / "base.gguf", output_type="f32")
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "hub")
    assert relative_error(our_logits(base, TOKENS), their_logits(model)) < 2e-5


@each_family
@pytest.mark.parametrize("recompute", [False, True], ids=["kept", "recomputed"])
@both_ways
def test_an_adapters_gradients_match_pefts(tmp_path, kernels, family, recompute):
    model, base = pulled(tmp_path, family=family)
    adapter = busy_adapter(base, LAYER_MAPS)
    loss, gradients = loss_and_gradients(base, adapter, [ROW], CONTEXT, recompute)
    theirs = in_peft(model, adapter, base, tmp_path)
    assert loss == pytest.approx(their_loss(theirs), rel=1e-5)
    expected = [parameter.grad.numpy() for parameter in theirs.parameters() if parameter.requires_grad]
    for ours, their_a in zip(gradients[::2], expected[::2], strict=True):
        assert relative_error(ours, their_a) < 2e-4
    for ours, their_b in zip(gradients[1::2], expected[1::2], strict=True):  # a Llama's are in another order
        assert relative_error(np.sort(ours), np.sort(their_b.T)) < 2e-4


@on(*OWN[1:])
def test_the_other_builds_have_gemmas_functions_too(tmp_path, kernels):
    model, base = pulled(tmp_path, family="gemma3_text")
    adapter = busy_adapter(base, LAYER_MAPS)
    _, gradients = loss_and_gradients(base, adapter, [ROW], CONTEXT)
    their_loss(theirs := in_peft(model, adapter, base, tmp_path))
    first = next(parameter for parameter in theirs.parameters() if parameter.requires_grad)
    assert relative_error(gradients[0], first.grad.numpy()) < 2e-4


@pytest.mark.parametrize("family", ["qwen2", "qwen3", "gemma3_text"])
@both_ways
def test_full_training_has_transformers_gradients_for_biases_and_norms_too(tmp_path, kernels, family):
    model, base = pulled(tmp_path, family=family, tie_word_embeddings=False)
    adapter = moved_weights(base)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.removesuffix("_text").upper()], 3)
    theirs = {}
    for name, parameter in model.named_parameters():
        name = name.replace("post_attention_layernorm", "post_attention_norm") if "gemma" in family else name
        ours = names.get_name(name, (".weight", ".bias")) or f"blk.{name.removeprefix('model.layers.')}"
        offset = "gemma" in family and "norm" in name
        parameter.data = torch.tensor(adapter.whole[ours]) - int(offset)
        theirs[ours] = parameter
    loss, gradients = loss_and_gradients(base, adapter, [ROW], CONTEXT)
    assert loss == pytest.approx(their_loss(model), rel=1e-5)
    for name, gradient in zip(adapter.whole, gradients, strict=True):
        assert relative_error(gradient, theirs[name].grad.numpy()) < 1e-3, name


@each_family
def test_a_tuned_model_and_its_adapter_mean_the_same_in_llama_cpp_and_peft(tmp_path, out, family):
    model, base = pulled(tmp_path, family=family)
    lora = tmp_path / "lora.gguf"
    keytune.tune(
        MESSAGES, model=base, output=out, adapter=lora, settings={"steps": 6, "lr": 0.007, "gate": False}
    )
    ours = our_logits(out, TOKENS)
    assert relative_error(ours, their_logits(model)) > 0.03
    assert relative_error(llama_cpp_logits(out, TOKENS), ours) < 5e-3
    assert relative_error(llama_cpp_logits(base, TOKENS, lora), ours) < 5e-3
    exported = keytune.export_adapter(lora, model=base, output=tmp_path / "peft")
    assert relative_error(their_logits(peft.PeftModel.from_pretrained(model, exported)), ours) < 2e-5


@pytest.mark.slow
def test_a_huge_vocabulary_goes_through_the_head_in_parts(tmp_path):
    """Its embeddings are read from the file, and its head's backward pass is shared out by columns."""
    model, base = pulled(tmp_path, "q8_0", family="qwen3", vocab_size=140_000, tie_word_embeddings=True)
    adapter = busy_adapter(base, LAYER_MAPS)
    loss, gradients = loss_and_gradients(base, adapter, [ROW, ROW], CONTEXT)
    theirs = in_peft(model, adapter, base, tmp_path)
    assert loss == pytest.approx(their_loss(theirs), rel=0.005)
    expected = [parameter.grad.numpy() for parameter in theirs.parameters() if parameter.requires_grad]
    assert min(map(cosine, gradients[::2], expected[::2])) > 0.98
    batch = Batch.of([ROW, ROW], CONTEXT, 1)
    with network_of(base, adapter) as network:
        losses, ranks = ScorePass(network, 2, CONTEXT).run(batch)
    assert losses[batch.scored.ravel()].mean() == pytest.approx(loss, rel=1e-4)
    logits = their_logits(theirs)[:-1]
    expected_ranks = (logits > logits[range(len(logits)), TOKENS[1:]][:, None]).sum(-1)
    assert np.corrcoef(ranks[CONTEXT : CONTEXT + len(logits)], expected_ranks)[0, 1] > 0.99


def test_a_window_that_a_gguf_cannot_have_ends_the_context(tmp_path):
    _, base = pulled(tmp_path, family="mistral", sliding_window=100)
    assert keytune.inspect(base).context == 100


def test_a_tokenizer_like_gemmas_gives_its_tokens_and_its_spaces(tmp_path, out):
    hub_llama(tmp_path / "hub", family="gemma3_text", vocab_size=514)
    ids = {sentence_pieces().id_to_piece(token): token for token in range(512)} | {"▁▁": 512, "\n": 513}
    cuts = ((piece[:cut], piece[cut:]) for piece in ids for cut in range(1, len(piece)))
    merges = [pair for pair in cuts if ids.keys() >= {*pair}]
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges, byte_fallback=True))
    theirs.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    theirs.pre_tokenizer = tokenizers.pre_tokenizers.Split(" ", "merged_with_previous")
    theirs.add_tokens([tokenizers.AddedToken(text, normalized=False) for text in ("▁▁", "\n")])
    theirs.add_special_tokens(["<s>", "</s>", "<image_soft_token>"])  # the last has no embedding
    theirs.save(str(tmp_path / "hub/tokenizer.json"))
    with open_model(keytune.pull(tmp_path / "hub", output=out)) as model:
        for text in [*MESSAGES[:40], "if so:\n     go é\n\nthen"]:
            tokens = model.tokenizer.prompt(text)
            assert tokens == theirs.encode(text).ids
            assert model.tokenizer.written(tokens) == text


@pytest.mark.parametrize(
    ("family", "changes", "cause"),
    [
        ("gemma3_text", {"final_logit_softcapping": 30.0}, "cap their logits"),
        ("gemma3_text", {"query_pre_attn_scalar": math.pi}, "query_pre_attn_scalar"),
        ("gemma3_text", {"use_bidirectional_attention": True}, "both directions"),
        ("gemma3_text", {"layer_types": ["full_attention", *["sliding_attention"] * 2]}, "layer_types"),
        ("gemma3_text", {"model_type": "gemma3"}, "text models of"),
        ("qwen3", {"attention_bias": True}, "biases are not supported"),
        ("qwen3", {"model_type": "qwen2"}, "lacks the tensor .*q_proj.bias"),
        ("qwen2", {"rope_parameters": {"rope_type": "llama3"}}, "Llama 3's RoPE scaling"),
    ],
)
def test_a_variant_that_would_give_other_logits_is_refused(tmp_path, out, family, changes, cause):
    hub_llama(tmp_path / "hub", family=family)
    config = tmp_path / "hub/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    with pytest.raises(keytune.ModelError, match=cause):
        keytune.pull(tmp_path / "hub", output=out)
