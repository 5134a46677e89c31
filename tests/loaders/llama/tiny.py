"""Tiny random checkpoints, with tokenizers trained on the spot."""

import io
import json
from functools import cache

import sentencepiece
import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

TEXT = (
    "The quick brown fox DIDN'T jump; it's 1234567 metres, or 3.14e10 feet.\n\n"
    "def total(items):\r\n\treturn sum(x**2 for x in items)  # camelCase/path\n    \n"
    "Grüße aus Köln, déjà vu. Привет, мир! 你好、世界。 नमस्ते दुनिया مرحبا 🙂🚀   the end "
)
SPECIAL = ["<s>", "</s>", "<|turn|>"]
SIZES = {
    "vocab_size": 640,  # More than any of the tokenizers has.
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "bos_token_id": 0,
    "eos_token_id": 1,
}


def split_on(pattern):
    return [
        pre_tokenizers.Split(Regex(pattern), "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ]


def byte_level(steps=None, whole_words=False, adds_bos=False):
    tokenizer = Tokenizer(models.BPE(ignore_merges=whole_words))
    # Trained without splitting, so that only the right splitter keeps its merges apart.
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = trainers.BpeTrainer(
        vocab_size=480,
        special_tokens=SPECIAL,
        max_token_length=4,
        show_progress=False,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    tokenizer.train_from_iterator([TEXT], trainer)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        steps or [pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_tokens(["<think>"])
    if adds_bos:
        tokenizer.post_processor = processors.TemplateProcessing(
            single="<s> $A", special_tokens=[("<s>", 0)]
        )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>"
    )


@cache
def sentencepiece_model(**settings):
    written = io.BytesIO()
    usual = {
        "model_type": "bpe",
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
        "hard_vocab_limit": False,
    }
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXT[:-30].splitlines()),
        model_writer=written,
        vocab_size=500,
        minloglevel=2,
        **usual | settings,
    )
    return written.getvalue()


def build(folder, model_type, tokenizer=None, wrapper=None, saving=None, **settings):
    """`wrapper` is the type and the other settings of a model whose text part this is."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **SIZES | settings)
    auto = transformers.AutoModelForCausalLM
    if wrapper:
        config = transformers.AutoConfig.for_model(
            wrapper[0], text_config=config.to_dict(), **wrapper[1]
        )
        auto = transformers.AutoModelForImageTextToText
    model = auto.from_config(config, attn_implementation="eager").eval()
    for name, values in model.state_dict().items():
        if values.dim() < 2:
            values.add_(torch.randn_like(values) * 0.3)
        else:
            values.normal_(std=0.3 if "embed" in name else values.shape[-1] ** -0.5)
    model.save_pretrained(folder, **saving or {})
    (tokenizer or byte_level()).save_pretrained(folder)
    return auto


def edit_json(path, *dropped, **settings):
    values = json.loads(path.read_text()) | settings
    path.write_text(json.dumps({key: value for key, value in values.items() if key not in dropped}))
