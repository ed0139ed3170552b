"""A scikit-learn forest in onnxruntime. Its own converter does not import beside version 1.10."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np


def onnx_call(forest: Any, batch: np.ndarray) -> Callable[[], Any]:
    """Return the call to time, on one thread. Its float32 rows are prepared beforehand."""
    import onnxruntime
    from onnx import TensorProto, helper

    parts = [_attributes(number, each.tree_) for number, each in enumerate(forest)]
    operator = helper.make_node(
        "TreeEnsembleRegressor",
        ["X"],
        ["means"],
        domain="ai.onnx.ml",
        aggregate_function="AVERAGE",
        n_targets=forest[0].tree_.value.shape[2],
        **{name: np.concatenate([part[name] for part in parts]).tolist() for name in parts[0]},
    )
    X, means = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])
        for name in ("X", "means")
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph([operator], "forest", [X], [means])
    model = helper.make_model(graph, opset_imports=versions, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    rows = batch.astype(np.float32)
    expected = getattr(forest, "predict_proba", forest.predict)(rows[:1000]).reshape(1000, -1)
    found = session.run(None, {"X": rows[:1000]})[0]
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
    return partial(session.run, None, {"X": rows})


def _attributes(number: int, tree: Any) -> dict[str, np.ndarray]:
    is_leaf = tree.children_left < 0
    values = tree.value[:, 0] * is_leaf[:, np.newaxis]
    # With one target, onnxruntime gives a leaf that has no weight that of another.
    leaves, targets = (is_leaf[:, np.newaxis] if values.shape[1] == 1 else values).nonzero()
    nearest = tree.threshold.astype(np.float32)
    return {
        "nodes_treeids": np.full(tree.node_count, number),
        "nodes_nodeids": np.arange(tree.node_count),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": tree.feature.clip(0),
        "nodes_values": np.where(nearest > tree.threshold, np.nextafter(nearest, -np.inf), nearest),
        "nodes_truenodeids": tree.children_left.clip(0),
        "nodes_falsenodeids": tree.children_right.clip(0),
        "nodes_missing_value_tracks_true": tree.missing_go_to_left,
        "target_treeids": np.full(len(leaves), number),
        "target_nodeids": leaves,
        "target_ids": targets,
        "target_weights": values[leaves, targets],
    }
