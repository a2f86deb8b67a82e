"""An ordinary MindSpore program. Run it with `refluent run examples/mindspore_program.py`."""

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn


class Root(nn.Cell):  # type: ignore[misc]
    """Newton's method, for as many steps as the input needs."""

    def construct(self, a: Tensor) -> Tensor:
        x = a
        while abs(x * x - a) > 1e-4:
            x = (x + a / x) / 2
        return x


ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU")
ms.set_seed(0)

root, slope = ms.value_and_grad(Root())(Tensor(16.0))
print(f"sqrt(16) = {root.item():.3f}, with slope {slope.item():.3f}")

x = Tensor(np.linspace(-3, 3, 64)[:, None], ms.float32)
net = nn.SequentialCell(nn.Dense(1, 16), nn.Tanh(), nn.Dense(16, 1))
optimizer = nn.Adam(net.trainable_params(), learning_rate=0.02)
step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
for number in range(1, 501):
    loss = step(x, x.sin())
    if number % 100 == 0:
        print(f"step {number}: loss {loss.item():.5f}")
