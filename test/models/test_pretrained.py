"""Published weights give what transformers and PyTorch give. These tests download 400 MB."""

from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

import refluent as rf
from pytorch import in_pytorch

pytestmark = pytest.mark.filterwarnings("error::refluent.FallbackWarning")

GPT2, RESNET = "distilbert/distilgpt2", "timm/resnet18.a1_in1k"
BENCHMARKS = str(Path(__file__).parents[2] / "benchmarks")


def downloaded(name):
    try:
        hf_hub_download(name, "config.json")
        return hf_hub_download(name, "model.safetensors")
    except (LocalEntryNotFoundError, OSError) as error:
        pytest.skip(f"{name} cannot be downloaded: {type(error).__name__}")


def continuations(torch, name, texts, count):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model, tokenizer = (c.from_pretrained(name) for c in (AutoModelForCausalLM, AutoTokenizer))
    prompts = [tokenizer(text)["input_ids"] for text in texts]
    options = {"max_new_tokens": count, "do_sample": False, "pad_token_id": 0}
    return [(p, model.generate(torch.tensor([p]), **options)[0].tolist()) for p in prompts]


def test_gpt2_decodes_the_tokens_that_transformers_does():
    downloaded(GPT2)
    texts = ["The quick brown fox", "Hello", "Follow him on Twitter @example."]
    model, lengths = rf.models.GPT2.from_pretrained(GPT2), []
    for prompt, want in in_pytorch(continuations, GPT2, texts, 16):
        assert model.generate(prompt, 16).tolist() == want
        lengths.append(len(want) - len(prompt))
    assert min(lengths) < max(lengths) == 16, "one of the texts should reach end-of-text"


def resnet_logits(torch, benchmarks, path, images):
    import sys

    from safetensors.torch import load_file

    sys.path.append(benchmarks)
    from pretrained import torch_resnet

    return torch_resnet(load_file(path), torch.from_numpy(images)).numpy()


def test_resnet18_gives_the_logits_that_pytorch_does():
    images = np.random.default_rng(0).standard_normal((2, 3, 224, 224), np.float32)
    want = in_pytorch(resnet_logits, BENCHMARKS, downloaded(RESNET), images)
    with rf.no_grad():
        got = rf.jit(rf.models.ResNet.from_pretrained(RESNET), strict=True)(images)
    np.testing.assert_allclose(got.numpy(), want, rtol=0, atol=1e-3)
