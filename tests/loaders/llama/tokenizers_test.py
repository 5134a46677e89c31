"""llama.cpp must cut text as the checkpoint's tokenizer does."""

import json
import unicodedata

import gguf
import pytest
import sentencepiece
import transformers
from programs import tb_quant, token_ids
from tiny import TEXT, build, byte_level, edit_json, sentencepiece_model, split_on
from tokenizers import normalizers, pre_tokenizers
from transformers.models.qwen2 import tokenization_qwen2
from transformers.models.qwen3_5 import tokenization_qwen3_5

MARKED = f"<|turn|>{TEXT}<think>{TEXT[::-1]}</s>"
QWEN2 = tokenization_qwen2.PRETOKENIZE_REGEX
THREE_DIGITS = QWEN2.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
GEMMA4 = {"head_dim": 16, "global_head_dim": 16, "hidden_size_per_layer_input": 0}


def by_case(ending, digits):
    words = [rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}{a}{LOWER}{b}{ending}" for a, b in ("*+", "+*")]
    return "|".join([*words, digits, r" ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"])


SPLITTERS = {
    "gpt-2": {},
    "smollm": {
        "steps": [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    },
    "llama-bpe": {"steps": split_on(THREE_DIGITS), "whole_words": True, "adds_bos": True},
    "dbrx": {"steps": split_on(THREE_DIGITS)},
    "qwen2": {"steps": split_on(QWEN2)},
    "qwen35": {"steps": split_on(tokenization_qwen3_5.PRETOKENIZE_REGEX)},
    "tekken": {"steps": split_on(by_case("", r"\p{N}")), "whole_words": True},
    "gpt-4o": {"steps": split_on(by_case("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", r"\p{N}{1,3}"))},
}


def convert(folder):
    tb_quant(folder, folder / "model.gguf", "--force")
    return folder / "model.gguf"


def key(model, name):
    return gguf.GGUFReader(model).fields[name].contents()


def from_sentencepiece(folder, kind, **settings):
    folder.mkdir()
    (folder / "tokenizer.model").write_bytes(sentencepiece_model(**settings))
    tokens = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<unk>", "mask_token": None}
    tokenizer = kind.from_pretrained(folder, add_bos_token=True, legacy=True, **tokens)
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|turn|>"]})
    tokenizer.add_tokens(["<think>"])
    return tokenizer


@pytest.mark.parametrize("name", SPLITTERS)
def test_byte_level(tmp_path, name):
    tokenizer = byte_level(**SPLITTERS[name])
    build(tmp_path, "llama", tokenizer)
    model = convert(tmp_path)
    assert key(model, "tokenizer.ggml.pre") == name
    text = MARKED
    if name in ("tekken", "gpt-4o"):  # llama.cpp b9222 ends their words at a combining mark.
        text = "".join(letter for letter in text if unicodedata.category(letter)[0] != "M")
    assert token_ids(model, text) == tokenizer(text).input_ids


@pytest.mark.parametrize("has_stale_file", [False, True])
@pytest.mark.parametrize(
    ("model_type", "kind", "sizes"),
    [("llama", "Llama", {}), ("gemma2", "Gemma", {}), ("gemma4_text", "Gemma", GEMMA4)],
)
def test_tokenizers_that_mark_spaces(tmp_path, model_type, kind, sizes, has_stale_file):
    settings = {"add_dummy_prefix": kind == "Llama"}
    tokenizer = from_sentencepiece(
        tmp_path / "made", getattr(transformers, f"{kind}Tokenizer"), **settings
    )
    build(tmp_path, model_type, tokenizer, **sizes)
    (tmp_path / "tokenizer.model").unlink(missing_ok=True)
    if has_stale_file:
        (tmp_path / "tokenizer.model").write_bytes(sentencepiece_model(split_digits=True))
    text = f"{TEXT}<|turn|>user<think>end</s>"
    assert token_ids(convert(tmp_path), text) == tokenizer(text).input_ids


@pytest.mark.parametrize("all_strip", [True, False])
def test_phi3_drops_spaces_after_its_markers_only_if_all_do(tmp_path, all_strip):
    tokenizer = from_sentencepiece(tmp_path / "made", transformers.LlamaTokenizer)
    build(tmp_path, "phi3", tokenizer)
    added = json.loads((tmp_path / "tokenizer.json").read_text())["added_tokens"]
    added.append(added[-1] | {"id": len(tokenizer), "content": "<|endoftext|>"})
    for token in added:
        token["rstrip"] = token["content"] in ("</s>", "<think>", "<|turn|>" if all_strip else "")
    edit_json(tmp_path / "tokenizer.json", added_tokens=added)
    model = convert(tmp_path)
    assert (token_ids(model, "a<|turn|>\n\nb") == token_ids(model, "a<|turn|>b")) == all_strip


def test_sentencepiece_alone(tmp_path):
    build(tmp_path, "llama", bos_token_id=1, eos_token_id=2)
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    (tmp_path / "tokenizer.model").write_bytes(sentencepiece_model())
    expected = sentencepiece.SentencePieceProcessor(model_proto=sentencepiece_model()).encode(
        TEXT, add_bos=True
    )
    assert token_ids(convert(tmp_path), TEXT) == expected


@pytest.mark.parametrize(
    "settings",
    [{"model_type": "unigram"}, {"normalization_rule_name": "nmt_nfkc"}, {"byte_fallback": False}],
)
def test_other_sentencepiece_models_are_refused(tmp_path, settings):
    build(tmp_path, "llama")
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "tokenizer.model").write_bytes(sentencepiece_model(**settings))
    assert "other tokens" in tb_quant(tmp_path, tmp_path / "a.gguf", check=False).stderr


@pytest.mark.parametrize(
    ("part", "step"),
    [
        ("pre_tokenizer", pre_tokenizers.ByteLevel(add_prefix_space=True)),
        ("pre_tokenizer", pre_tokenizers.Sequence(split_on(QWEN2.replace("'re|", "")))),
        ("pre_tokenizer", pre_tokenizers.Whitespace()),
        ("normalizer", normalizers.Lowercase()),
    ],
)
def test_unknown_steps_are_refused(tmp_path, part, step):
    tokenizer = byte_level()
    setattr(tokenizer.backend_tokenizer, part, step)
    build(tmp_path, "llama", tokenizer)
    assert "other tokens" in tb_quant(tmp_path, tmp_path / "a.gguf", check=False).stderr


def test_chat_templates(tmp_path):
    build(tmp_path, "llama")
    listed = [{"name": "default", "template": "one"}, {"name": "tool_use", "template": "two"}]
    edit_json(tmp_path / "tokenizer_config.json", chat_template=listed)
    model = convert(tmp_path)
    assert key(model, "tokenizer.chat_template") == "one"
    assert key(model, "tokenizer.chat_template.tool_use") == "two"
    assert key(model, "tokenizer.chat_templates") == ["tool_use"]
    (tmp_path / "chat_template.jinja").write_bytes(b"a\r\nb")
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path).chat_template
    assert key(convert(tmp_path), "tokenizer.chat_template") == expected == "a\nb"
