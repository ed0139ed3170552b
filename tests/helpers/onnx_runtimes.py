"""Running an exported model in ONNX's reference evaluator, or in onnxruntime.

$FASTTREE_ONNX_PYTHON may name another Python, whose onnxruntime is then used. That is how versions
are tested that have no build for ours.
"""

import os
import pickle
import subprocess

import numpy as np
import pytest

from fasttree import export_onnx

every_runtime = pytest.mark.parametrize("runtime", ["reference", "onnxruntime"])

_ELSEWHERE = """
import pickle, sys, onnxruntime
model, inputs = pickle.load(sys.stdin.buffer)
pickle.dump(onnxruntime.InferenceSession(model).run(None, inputs), sys.stdout.buffer)
"""


def run_onnx(runtime, model, rows):
    graph, inputs = _checked(model, rows)
    if runtime == "reference":
        with np.errstate(all="ignore"):
            return pytest.importorskip("onnx.reference").ReferenceEvaluator(graph).run(None, inputs)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if python := os.environ.get("FASTTREE_ONNX_PYTHON"):
        job = pickle.dumps((graph.SerializeToString(), inputs))
        return pickle.loads(subprocess.check_output([python, "-c", _ELSEWHERE], input=job))
    session = pytest.importorskip("onnxruntime").InferenceSession(graph.SerializeToString())
    return session.run(None, inputs)


def _checked(model, rows):
    """Return the graph, and the rows as its inputs."""
    onnx = pytest.importorskip("onnx")
    graph = export_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    if isinstance(rows, np.ndarray):
        return graph, {"X": rows}
    inputs = {}
    for each in graph.graph.input:
        values = rows[each.name]
        if values.dtype.kind == "M":
            values = (values.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "us")
        elif each.type.tensor_type.elem_type == onnx.TensorProto.STRING:
            values = np.array([x if isinstance(x, str) else "" for x in values], object)
        else:
            values = values.astype(float).to_numpy()
        inputs[each.name] = values[:, np.newaxis]
    return graph, inputs
