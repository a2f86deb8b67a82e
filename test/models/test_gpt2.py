"""GPT-2 from a folder, with small random weights."""

import json

import numpy as np
import pytest

import refluent as rf
from refluent.models import gpt2

pytestmark = pytest.mark.filterwarnings("error::refluent.FallbackWarning")

SETTINGS = {"model_type": "gpt2", "vocab_size": 50, "n_positions": 16, "eos_token_id": 49}
SETTINGS |= {"n_embd": 8, "n_layer": 2, "n_head": 2}


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(3)
    blank = rf.models.GPT2(vocabulary=50, positions=16, width=8, layers=2, heads=2).state_dict()
    state = {f"transformer.{k}": rng.standard_normal(x.shape, np.float32) for k, x in blank.items()}
    rf.nn.save(state, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(SETTINGS))
    return tmp_path


def test_the_cached_loop_picks_what_the_whole_sequence_predicts(folder):
    model, before = rf.models.GPT2.from_pretrained(folder), gpt2._decode.cache_info().compilations
    tokens = model.generate([1, 2, 3], 12)
    with rf.no_grad():
        logits = rf.jit(model, strict=True)(tokens).numpy()
    assert len(tokens) == 15 and len(set(tokens[3:])) > 1
    np.testing.assert_array_equal(tokens[3:], logits.argmax(1)[2:-1])

    model.end_of_text = int(tokens[-1])
    stop = 3 + tokens[3:].tolist().index(model.end_of_text)
    np.testing.assert_array_equal(model.generate([1, 2, 3], 13), tokens[: stop + 1])
    assert model.generate([7], 0).tolist() == [7]
    assert gpt2._decode.cache_info().compilations <= before + 1


def test_bad_prompts_and_folders_are_explained(folder):
    model = rf.models.GPT2.from_pretrained(folder)
    with pytest.raises(ValueError, match="one or more token numbers"):
        model.generate([])
    with pytest.raises(ValueError, match="more than the 16 that fit"):
        model.generate([1], 16)
    with pytest.raises(IndexError):
        model.generate([50], 1)
    with pytest.raises(ValueError, match="not one of timm's"):
        rf.models.ResNet.from_pretrained(folder)
    with pytest.raises(FileNotFoundError, match="no folder"):
        rf.models.GPT2.from_pretrained(folder / "absent")
    (folder / "config.json").write_text(json.dumps(SETTINGS | {"activation_function": "relu"}))
    with pytest.raises(ValueError, match="activation_function='relu'"):
        rf.models.GPT2.from_pretrained(folder)
