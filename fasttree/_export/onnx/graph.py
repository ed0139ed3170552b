"""Writing an ONNX graph a node at a time."""

import itertools
from collections.abc import Collection
from typing import Any

import numpy as np

from fasttree._optional import optional

_OPSETS = {"": 18, "ai.onnx.ml": 5}
_IR_VERSION = 10
_MACHINE_LEARNING = ("TreeEnsemble", "LabelEncoder")


class Graph:
    """Builds an ONNX graph. An operand is the name of a value, or an array to add as a constant."""

    def __init__(self, taken: Collection[str]) -> None:
        self.onnx = optional("onnx", "onnx")
        self.taken = taken
        self.numbers = itertools.count()
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def _unused_name(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        return name

    def _value_info(self, name: str, dtype: Any, width: int | None) -> Any:
        helper = self.onnx.helper
        shape = ["rows"] if width is None else ["rows", width]
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, kind, shape)

    def tensor(self, values: Any, dtype: Any = None) -> Any:
        return self.onnx.numpy_helper.from_array(np.asarray(values, dtype))

    def constant(self, values: Any) -> str:
        self.constants.append(tensor := self.tensor(values))
        tensor.name = name = self._unused_name(f"constant {next(self.numbers)}")
        return name

    def input(self, name: str, dtype: Any, width: int) -> str:
        self.inputs.append(self._value_info(name, dtype, width))
        return name

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> str:
        name = self._unused_name(f"{operator} {next(self.numbers)}")
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        domain = "ai.onnx.ml" * (operator in _MACHINE_LEARNING)
        node = self.onnx.helper.make_node(operator, names, [name], domain=domain, **attributes)
        self.nodes.append(node)
        return name

    def output(self, name: str, value: str, dtype: Any, width: int | None = None) -> None:
        self.nodes.append(
            self.onnx.helper.make_node("Identity", [value], [self._unused_name(name)])
        )
        self.outputs.append(self._value_info(self._unused_name(name), dtype, width))

    def model(self) -> Any:
        helper = self.onnx.helper
        return helper.make_model(
            helper.make_graph(self.nodes, "fasttree", self.inputs, self.outputs, self.constants),
            opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="fasttree",
        )
