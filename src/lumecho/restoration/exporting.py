"""A model as one ONNX file, for use without lumecho."""

from pathlib import Path

import onnx
from onnx import compose, helper

from lumecho.core.errors import InputError
from lumecho.restoration import bundle


def standalone(model: str | Path) -> bytes:
    """Return a graph from ``image`` to ``restored``, both float32 (batch, 1, rows, columns) in any units.

    The bundle's graphs are joined as they are, after the nodes that find each frame's range.
    """
    folder = bundle.find_bundle(model)
    manifest = bundle.read_manifest(folder)
    if manifest.views or manifest.on_parts:
        raise InputError(f"{manifest.name} works on channel data, between steps that ONNX cannot hold: export destreak")
    whole = onnx.load_from_string(bundle.read_verified(folder, manifest, bundle.GRAPH))
    graph = whole.graph
    nodes = [
        helper.make_node("Flatten", ["image"], ["range/flat"]),
        helper.make_node("Constant", [], ["range/axes"], value_ints=[1]),
        helper.make_node("ReduceMin", ["range/flat", "range/axes"], ["range/low"]),
        helper.make_node("ReduceMax", ["range/flat", "range/axes"], ["range/high"]),
        helper.make_node("Concat", ["range/low", "range/high"], ["limits"], axis=1),
    ]
    if bundle.SURVEY in manifest.checksums:
        survey = onnx.load_from_string(bundle.read_verified(folder, manifest, bundle.SURVEY)).graph
        survey = compose.add_prefix_graph(survey, "survey/")
        nodes += [
            *(helper.make_node("Identity", [name], [f"survey/{name}"]) for name in ("image", "limits")),
            helper.make_node("Shape", ["image"], ["range/shape"]),
            helper.make_node("Constant", [], ["range/one"], value_float=1.0),
            helper.make_node("Expand", ["range/one", "range/shape"], ["survey/counted"]),
            *survey.node,
            helper.make_node("Identity", ["survey/context"], ["context"]),
        ]
        graph.initializer.extend(survey.initializer)
    nodes += graph.node
    whole.graph.CopyFrom(helper.make_graph(nodes, manifest.name, graph.input[:1], graph.output, graph.initializer))
    helper.set_model_props(
        whole, manifest.model_dump(include={"name", "description", "trained_on", "limits", "lumecho_version"})
    )
    return bytes(whole.SerializeToString())
