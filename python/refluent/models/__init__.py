"""Pretrained models, loaded by name from Hugging Face or from a folder."""

from refluent.models.gpt2 import GPT2
from refluent.models.resnet import ResNet

__all__ = ["GPT2", "ResNet"]
