"""Perplexity, and KL divergence from an original model, computed in FP32."""

import math
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers

WINDOW = 512
MASK_EVERY = 7


def widen(model: torch.nn.Module, _inputs: object) -> None:
    """FP4 is unpacked at first use, and always to BF16."""
    torch.nn.Module.float(model)  # transformers refuses this for a quantized model.


class Judge:
    """A causal model predicts every next token; a masked one, every seventh token."""

    def __init__(self, original: Path, text: str, tokens: int) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(original)
        self.masked = "bert" in transformers.AutoConfig.from_pretrained(original).model_type
        ids = self.tokenizer(text, add_special_tokens=False)["input_ids"]
        if len(ids) < tokens:
            raise SystemExit(
                f"the text has {len(ids)} tokens, not {tokens}: give a longer one or lower --tokens"
            )
        step = WINDOW - 2 if self.masked else WINDOW
        self.windows = [ids[start : start + step] for start in range(0, tokens, step)]
        self.reference = list(self.predictions(original))

    def predictions(self, folder: Path) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Log-probabilities and the right tokens, window by window."""
        auto = (
            transformers.AutoModelForMaskedLM if self.masked else transformers.AutoModelForCausalLM
        )
        model = auto.from_pretrained(folder, dtype=torch.float32).eval()
        model.register_forward_pre_hook(widen)
        for window in self.windows:
            if self.masked:
                shown = torch.tensor(
                    [self.tokenizer.cls_token_id, *window, self.tokenizer.sep_token_id]
                )
                asked = slice(1, -1, MASK_EVERY)
                answers = shown[asked].clone()
                shown[asked] = self.tokenizer.mask_token_id
            else:
                shown = torch.tensor(window)
                asked, answers = slice(0, -1), shown[1:]
            with torch.no_grad():
                logits = model(shown[None]).logits[0]
            yield logits[asked].log_softmax(-1), answers

    def judge(self, folder: Path | None) -> tuple[float, float]:
        """Perplexity and mean KL divergence in nats; of the original for None."""
        loss = divergence = 0.0
        count = 0
        predictions = self.predictions(folder) if folder else iter(self.reference)
        for (original, answers), (predicted, _) in zip(self.reference, predictions, strict=True):
            loss -= predicted.gather(1, answers[:, None]).sum().item()
            divergence += (original.exp() * (original - predicted)).sum().item()
            count += len(answers)
        return math.exp(loss / count), divergence / count
