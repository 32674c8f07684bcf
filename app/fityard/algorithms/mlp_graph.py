"""A perceptron's computation graph in Graphviz's DOT: values are ellipses, functions boxes."""

from collections.abc import Sequence

MOST_NAMES, LONGEST_NAME = 10, 40
# In a label a backslash starts an escape and an ampersand an entity.
ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
VALUE, FUNCTION = "shape=ellipse", "shape=box"
PARAMETER = "shape=ellipse, style=filled, fillcolor=lightgrey"


def _label(lines: Sequence[str]) -> str:
    plain = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    return '"' + "\\n".join(line.translate(ESCAPES) for line in plain) + '"'


def dot(shapes: Sequence[tuple[int, ...]], outputs: Sequence[str], classifier: bool) -> str:
    """Return the graph of a network as DOT text.

    `shapes` has each layer's (inputs, units), and `outputs` names the classes or the targets.
    """
    lines = []

    def node(name: str, look: str, label: Sequence[str], *sources: str) -> str:
        lines.append(f"{name} [label={_label(label)}, {look}];")
        lines.extend(f"{source} -> {name};" for source in sources)
        return name

    last = node("x", VALUE, ["x", f"rows × {shapes[0][0]}"])
    for depth, (inputs, units) in enumerate(shapes):
        weights = node(f"weights_{depth}", PARAMETER, [f"weights_{depth}", f"{inputs} × {units}"])
        bias = node(f"bias_{depth}", PARAMETER, [f"bias_{depth}", str(units)])
        last = node(f"linear_{depth}", FUNCTION, ["Linear"], last, weights, bias)
        if depth < len(shapes) - 1:
            last = node(f"relu_{depth}", FUNCTION, ["ReLU"], last)
            last = node(f"hidden_{depth}", VALUE, [f"hidden_{depth}", f"rows × {units}"], last)
    if classifier:
        last = node("softmax", FUNCTION, ["Softmax"], last)
    names = [name[:LONGEST_NAME] for name in outputs[:MOST_NAMES]]
    if len(outputs) > MOST_NAMES:
        names.append("…")
    title = "scores" if classifier else "predictions"
    node("y", VALUE, [title, f"rows × {shapes[-1][1]}", *names], last)
    return "digraph mlp {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
