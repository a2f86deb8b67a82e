"""A Paddle program. Run it without Paddle as `refluent run examples/paddle_program.py`."""

import paddle
from paddle import nn

paddle.seed(0)
x = paddle.randn([256, 2])
labels = (x[:, 0] * x[:, 1] > 0).astype("int64")

net = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 2))
optimizer = paddle.optimizer.Adam(learning_rate=0.05, parameters=net.parameters())


def step_once(x: paddle.Tensor, labels: paddle.Tensor) -> paddle.Tensor:
    """The forward pass, the backward pass and the update compile to one function."""
    loss = nn.functional.cross_entropy(net(x), labels)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad(set_to_zero=False)
    return loss.detach()


train = paddle.jit.to_static(step_once)


for step in range(200):
    loss = train(x, labels)
    if step % 50 == 0:
        print(f"step {step:3}  loss {loss.item():.4f}")
print(f"accuracy {paddle.metric.accuracy(net(x), labels[:, None]).item():.1%}")
