"""What the artist reads is in the artist's words."""

import ast
import re

import bpy
from checkout import ROOT

INNER_WORDS = re.compile(
    r"\b(result|recipe|helper|holder|flare|sweep|checksum|fingerprint|metadata|barrier|job)s?\b",
    re.IGNORECASE,
)


def gather_messages():
    """Yield each string that is marked for translation, and each label that a panel draws."""
    for folder in ("cli", "demo", "operators", "scene", "solvers", "ui"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.keyword) and node.arg == "text":
                    text = node.value
                elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in {
                    "n_",
                    "rpt_",
                    "iface_",
                }:
                    text = node.args[0]
                else:
                    continue
                if isinstance(text, ast.Constant):
                    yield text.value


def gather_tooltips(struct):
    """Yield the labels and tooltips of a struct's properties, and of their items."""
    for prop in struct.properties:
        if prop.identifier == "rna_type":
            continue
        for item in (prop, *getattr(prop, "enum_items", ())):
            yield from (item.name, item.description)
        if prop.type == "POINTER" and prop.fixed_type.identifier.startswith("ShieldCast"):
            yield from gather_tooltips(prop.fixed_type)


def test_no_message_or_tooltip_has_an_inner_word():
    texts = [*gather_messages(), *gather_tooltips(bpy.context.scene.shield_cast.bl_rna)]
    for name in dir(bpy.ops.shield_cast):
        operator = getattr(bpy.ops.shield_cast, name).get_rna_type()
        texts += [operator.name, operator.description, *gather_tooltips(operator)]
    assert len(texts) > 1500
    assert not {text for text in texts if INNER_WORDS.search(text)}
