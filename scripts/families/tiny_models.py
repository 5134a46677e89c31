"""Tiny random models of any type that transformers has, and inputs for them."""

from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

Settings = dict[str, Any]
AutoClass = Any  # Such as AutoModelForCausalLM; they share no public base.

IMAGE_TOKEN, IMAGE_START, IMAGE_END = 90, 91, 92
SIZES: Settings = {
    "vocab_size": 96,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "initializer_range": 0.1,
}
# Each is set where a type's config has it.
MORE_SIZES: Settings = {
    "head_dim": 32,
    "rotary_dim": 16,
    "embedding_size": 128,
    "ffn_dim": 256,
    "hidden_dim": 256,
    "init_std": 0.1,
    "image_size": 32,
    "num_experts": 4,
    "num_local_experts": 4,
    "n_routed_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 128,
    "shared_expert_intermediate_size": 128,
    "first_k_dense_replace": 1,
    "n_group": 1,
    "topk_group": 1,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
LATENT = {
    "num_key_value_heads": 4,
    "kv_lora_rank": 128,
    "q_lora_rank": 128,
    "qk_rope_head_dim": 32,
    "qk_nope_head_dim": 32,
    "v_head_dim": 32,
}
HYBRID = {"layer_types": ["linear_attention", "full_attention"]}
AXES = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 6, 6]}}
OWN_SIZES: dict[str, Settings] = {
    "deepseek_v2": LATENT,
    "deepseek_v3": LATENT,
    "gemma4_text": {
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_hidden_layers": 4,
        "num_kv_shared_layers": 2,
        "global_head_dim": 64,
        "vocab_size_per_layer_input": 96,
        "hidden_size_per_layer_input": 32,
    },
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "lfm2": {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False},
    "opt": {"word_embed_proj_dim": 64},
    "qwen2_5_vl_text": AXES,
    "qwen2_vl_text": AXES,
    "qwen3_vl_text": AXES,
    "qwen3_5_text": HYBRID,
    "qwen3_5_moe_text": HYBRID,
    "qwen3_next": HYBRID,
    "t5": {"d_ff": 192, "d_kv": 32, "num_decoder_layers": 2, "decoder_start_token_id": 0},
}
# With an image of 32 by 32 pixels, each of these gives four tokens.
VISION: Settings = {
    "hidden_size": 64,
    "embed_dim": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "depth": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "num_heads": 2,
    "head_dim": 32,
    "image_size": 32,
    "patch_size": 8,
    "pooling_kernel_size": 2,
    "out_hidden_size": 128,
    "deepstack_visual_indexes": [0],
    "fullatt_block_indexes": [1],
}
WRAPPER: Settings = {
    "image_token_id": IMAGE_TOKEN,
    "image_token_index": IMAGE_TOKEN,
    "vision_start_token_id": IMAGE_START,
    "vision_end_token_id": IMAGE_END,
    "mm_tokens_per_image": 4,
}


def default_config(model_type: str) -> transformers.PreTrainedConfig:
    return transformers.AutoConfig.for_model(model_type)


def known_to(config: transformers.PreTrainedConfig, settings: Settings) -> Settings:
    stored = config.to_dict()
    return {key: value for key, value in settings.items() if key in stored}


def text_settings(model_type: str) -> Settings:
    more = known_to(default_config(model_type), MORE_SIZES)
    return SIZES | more | OWN_SIZES.get(model_type, {})


def tiny_config(model_type: str, **settings: object) -> transformers.PreTrainedConfig:
    default = default_config(model_type)
    if not hasattr(default, "text_config"):
        return transformers.AutoConfig.for_model(model_type, **text_settings(model_type) | settings)
    text_type = str(settings.pop("text_type", default.text_config.model_type))
    tower = default.vision_config or default_config(f"{model_type}_vision")
    vision = known_to(tower, VISION) | {"model_type": tower.model_type}
    if model_type == "llava":
        vision["patch_size"] = 16
    if model_type == "qwen2_vl":
        vision["hidden_size"] = 128
    return transformers.AutoConfig.for_model(
        model_type,
        text_config=text_settings(text_type) | settings | {"model_type": text_type},
        vision_config=vision,
        **known_to(default, WRAPPER | settings),
    )


def auto_class(model_type: str) -> AutoClass:
    if hasattr(default_config(model_type), "text_config"):
        return transformers.AutoModelForImageTextToText
    for types, auto in (
        (modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, transformers.AutoModelForMaskedLM),
        (modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, transformers.AutoModelForCausalLM),
        (
            modeling_auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES,
            transformers.AutoModelForImageClassification,
        ),
    ):
        if model_type in types:
            return auto
    return transformers.AutoModel


def tiny_model(
    model_type: str, auto: AutoClass | None = None, **settings: object
) -> transformers.PreTrainedModel:
    torch.manual_seed(0)
    return (auto or auto_class(model_type)).from_config(tiny_config(model_type, **settings))


def image_inputs(config: transformers.PreTrainedConfig, pixels: torch.Tensor) -> Settings:
    """What a processor would make of an image between some words."""
    ids = torch.tensor([[5, IMAGE_START, *[IMAGE_TOKEN] * 4, IMAGE_END, 6, 7]])
    inputs = {"input_ids": ids, "pixel_values": pixels}
    is_image = (ids == IMAGE_TOKEN).int()
    if config.model_type.startswith("qwen"):
        inputs["pixel_values"] = pixels.reshape(16, -1).repeat(1, 2)
        inputs |= {"image_grid_thw": torch.tensor([[1, 4, 4]]), "mm_token_type_ids": is_image}
    if config.model_type == "mistral3":
        inputs["image_sizes"] = torch.tensor([[32, 32]])
    if config.model_type == "gemma4":
        inputs["pixel_values"] = pixels.reshape(1, 16, -1)
        inputs["image_position_ids"] = torch.cartesian_prod(torch.arange(4), torch.arange(4))[None]
    return inputs


def outputs_of(model: transformers.PreTrainedModel) -> torch.Tensor:
    """On text, on an image, or on both, as the model takes them."""
    pixels = torch.rand(1, 3, 32, 32, generator=torch.Generator().manual_seed(0)).to(model.dtype)
    calls: list[Settings] = [{"input_ids": torch.arange(3, 27).reshape(2, 12)}]
    if model.main_input_name == "pixel_values":
        calls = [{"pixel_values": pixels}]
    elif hasattr(model.config, "vision_config"):
        calls.append(image_inputs(model.config, pixels))
    with torch.no_grad():
        return torch.cat([model.eval()(**inputs)[0].flatten() for inputs in calls])
