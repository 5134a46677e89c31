"""Proposes rows for libs/model/listed_families.cpp, from what transformers builds and saves."""

import argparse
import re
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from tiny_models import auto_class, tiny_config, tiny_model

Names = dict[str, str]

IN_LAYER = re.compile(r"(.*?)\.(\d+)\.(.*)")
# Routers and decay gates are tiny, and decide too much.
KEPT = re.compile(r"(^|\.)(gate|router\..*|shared_expert_gate|in_proj_(a|b|ba))$")
# Besides each flag, these settings add or remove modules.
VARIANTS: list[dict[str, Any]] = [
    {"q_lora_rank": None},
    {"mlp_only_layers": [0]},
    {"hidden_size_per_layer_input": 0},
    {"num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 32, "enable_moe_block": True},
]
UNCHANGED_FLAGS = {"add_cross_attention", "is_decoder", "tie_word_embeddings"}


def saved_names(model: transformers.PreTrainedModel) -> Names:
    """Each weight's name on disk, with its name in memory, or "" if loading merges it."""
    for weights in model.state_dict().values():
        if weights.is_floating_point():
            weights.normal_()
    by_values = {
        weights.numpy().tobytes(): name for name, weights in reversed(model.state_dict().items())
    }
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        saved = load_file(f"{folder}/model.safetensors")
    return {
        name.removesuffix(".weight"): by_values.get(weights.numpy().tobytes(), "").removesuffix(
            ".weight"
        )
        for name, weights in saved.items()
        if name.endswith(".weight")
    }


def variants(model_type: str) -> Iterator[transformers.PreTrainedModel]:
    settings = tiny_config(model_type).to_dict()
    flipped = [
        {key: not value}
        for key, value in settings.items()
        if isinstance(value, bool) and key not in UNCHANGED_FLAGS
    ]
    seen = []
    for change in [{}, *flipped, *(each for each in VARIANTS if each.keys() <= settings.keys())]:
        try:
            with torch.device("meta"):
                names = set(tiny_model(model_type, **change).state_dict())
        except (ValueError, TypeError, AssertionError, NotImplementedError):
            continue
        if names not in seen:
            seen.append(names)
            yield tiny_model(model_type, **change)


def word_for(model: transformers.PreTrainedModel, saved: str, loaded: str) -> str:
    """`*` marks a linear layer, and `=` gives the name that it has once it is loaded."""
    name = re.sub(r"\.\d+\.", ".#.", IN_LAYER.sub(r"\3", saved))
    is_linear = loaded and isinstance(model.get_submodule(loaded), torch.nn.Linear)
    if KEPT.search(name) or not (is_linear or ".#." in name):
        return name
    renamed = IN_LAYER.sub(r"\3", loaded)
    return f"*{name}" if renamed in ("", name) else f"*{name}={renamed}"


def quoted(words: list[str]) -> str:
    lines = textwrap.wrap(" ".join(words), 88, break_long_words=False) or [""]
    return " ".join(f'"{line} "' for line in lines[:-1]) + f' "{lines[-1]}"'


def propose(model_type: str) -> str:
    """All of the row but the type."""
    present: dict[str, set[tuple[int, str]]] = defaultdict(set)
    outer: list[set[str]] = []
    models = list(variants(model_type))
    base = models[0].base_model_prefix + "."
    stacks = set()
    for number, model in enumerate(models):
        names = saved_names(model)
        outer.append({name.removeprefix(base) for name in names if name.startswith(base)})
        for saved, loaded in names.items():
            if (parts := IN_LAYER.fullmatch(saved)) and saved.startswith(base):
                outer[-1].remove(saved.removeprefix(base))
                present[word_for(model, saved, loaded)].add((number, parts[2]))
                stacks.add((parts[1], IN_LAYER.sub(r"\1", loaded) or parts[1]))
    ((stack, loaded_stack),) = stacks
    layers = stack.removeprefix(base)
    if loaded_stack.split(".")[-1] != stack.split(".")[-1]:
        layers += "=" + loaded_stack.split(".")[-1]

    groups: dict[frozenset[tuple[int, str]], list[str]] = defaultdict(list)
    groups[frozenset().union(*present.values())] = []
    for word in sorted(present):
        groups[frozenset(present[word])].append(word)
    table = models[0].get_input_embeddings()
    embedding = next(name for name, module in models[0].named_modules() if module is table)
    embedding = embedding.removeprefix(base) if isinstance(table, torch.nn.Embedding) else ""
    generates = auto_class(model_type) is transformers.AutoModelForCausalLM
    ties = getattr(models[0].config, "tie_word_embeddings", True)
    kind = "Encoder" if not generates else "TiedGenerator" if ties else "Generator"
    if generates and "lm_head" in saved_names(tiny_model(model_type, tie_word_embeddings=False)):
        outer = [names | {"lm_head"} for names in outer]
    others = quoted(sorted(set.intersection(*outer) - {embedding}))
    listed = ", ".join(quoted(words) for words in groups.values())
    return f'{kind}, "{base}", "{layers}", "{embedding}", {others}, {{{listed}}}'


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/propose-family", description=__doc__)
    parser.add_argument("types", nargs="+", metavar="MODEL_TYPE")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    rows = defaultdict(list)
    for model_type in parser.parse_args().types:
        rows[propose(model_type)].append(model_type)
    for row, types in rows.items():
        print(f'{{"{" ".join(types)}", {row}}},')


if __name__ == "__main__":
    main()
