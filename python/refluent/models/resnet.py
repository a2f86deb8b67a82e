"""Residual networks of basic blocks, with the parameter names that timm gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from refluent import nn
from refluent.models import hub
from refluent.nn import functional

_DEPTHS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut) if stride > 1 else nn.Identity()

    def forward(self, x: Any) -> Any:
        change = self.bn2(self.conv2(functional.relu(self.bn1(self.conv1(x)))))
        return functional.relu(change + self.downsample(x))


def _stage(inputs: int, outputs: int, depth: int) -> nn.Sequential:
    rest = [_Block(outputs, outputs, 1) for _ in range(depth - 1)]
    return nn.Sequential(_Block(inputs, outputs, outputs // inputs), *rest)


class ResNet(nn.Module):
    """An image classifier: ResNet-18 by default. It maps [n, 3, height, width] to [n, classes]."""

    def __init__(self, depths: Sequence[int] = _DEPTHS["resnet18"], classes: int = 1000) -> None:
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, padding=3, bias=False), nn.BatchNorm2d(64)
        widths = (64, 64, 128, 256, 512)
        stages = map(_stage, widths, widths[1:], depths)
        self.layer1, self.layer2, self.layer3, self.layer4 = stages
        self.fc = nn.Linear(widths[-1], classes)

    @classmethod
    def from_pretrained(cls, source: hub.Source) -> Self:
        """`source` is a folder, or a name such as "timm/resnet18.a1_in1k"."""
        settings = hub.settings(source)
        if settings.get("architecture") not in _DEPTHS:
            raise ValueError(f"{source} is not one of timm's {' or '.join(_DEPTHS)} models")
        model = cls(_DEPTHS[settings["architecture"]], settings.get("num_classes", 1000))
        model.load_state_dict(hub.weights(source))
        return model.eval()

    def forward(self, images: Any) -> Any:
        x = functional.max_pool2d(functional.relu(self.bn1(self.conv1(images))), 3, 2, 1)
        for stage in (self.layer1, self.layer2, self.layer3, self.layer4):
            x = stage(x)
        return self.fc(x.mean(axis=(2, 3)))
