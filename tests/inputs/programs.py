"""Writes programs such as users bring into the current folder. Run it as a script."""

from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program import serialize
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import nn
from torch.export import Dim, export


class Net(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.linear, self.one_row = function, nn.Linear(4, 4), nn.Embedding(1, 4)
        self.register_buffer("ring", torch.zeros(8, 4))
        self.register_buffer("position", torch.zeros(1, dtype=torch.long))

    def forward(self, *inputs, **named):
        return self.function(self, *inputs, **named)


def method(function, *inputs, named=None, **options):
    return export(Net(function), inputs, named, **options)


def remember(net, x):
    net.ring.index_copy_(0, net.position, x)
    net.position.add_(1)
    return net.ring.sum(0)


def lowered(methods, partitioner=None, **options):
    unchecked = EdgeCompileConfig(_check_ir_validity=False)
    edge = to_edge_transform_and_lower(methods, partitioner=partitioner, compile_config=unchecked)
    return edge.to_executorch(ExecutorchBackendConfig(**options))


def main():
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    x, ids = torch.randn(2, 4), torch.zeros(3, dtype=torch.long)
    image = torch.randn(1, 2, 3, 3).to(memory_format=torch.channels_last)
    rows = (({0: Dim("rows", max=64)},),)
    methods = {
        "optional": method(lambda _, x, mask, times: x * times, x, None, 3),
        "types": method(
            lambda _, a, b, c: (torch.view_as_real(a), b + b, ~c), x.cfloat(), x.bfloat16(), x > 0
        ),
        # Only 0 indexes the table, and only 1 divides.
        "lookup": method(lambda net, at, by: net.one_row(at // by), ids, ids + 1),
        "dynamic": method(lambda _, x: x * 2, x, dynamic_shapes=rows),
        "image": method(lambda _, x: x + x, image),
        "named": method(lambda _, left, right: left - right, named={"left": x, "right": x + 1}),
        "noise": method(lambda _, x: x + torch.rand(2, 4), x),
        "stream": method(remember, x[:1]),
    }
    passes = [InitializedMutableBufferPass(["position"])]
    Path("methods.pte").write_bytes(lowered(methods, passes=passes).buffer)

    split = method(lambda net, x, at: net.linear(x) + net.one_row(at), x, ids[:2]).module()
    delegate_external_constants_pass_unlifted(split, lambda _: "of-xnnpack")
    program = lowered(
        export(split, (x, ids[:2])),
        [XnnpackPartitioner()],
        external_constants=lambda _: "of-kernels",
    )
    Path("split.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(".")

    program = lowered(method(lambda _, x: x * 2, x))
    suite = MethodTestSuite("forward", [MethodTestCase((x,), (x * 2,))])
    bundle = BundledProgram(program, [suite])
    Path("bundle.bpte").write_bytes(serialize.serialize_from_bundled_program_to_flatbuffer(bundle))
    torch.save({"right": x, "left": x * 3}, "named.pt")
    torch.save(nn.ReLU(), "code.pt")


if __name__ == "__main__":
    main()
