"""vLLM must give a conversion the results of its dequantized twin. Run by scripts/test-vllm."""

import json
import multiprocessing
import os
import sys
from pathlib import Path

import numpy as np
import vllm
from vllm.model_executor.models import registry

# Each model has a process of its own here, so vLLM need not start another to look at its class.
registry._run_in_subprocess = lambda inspect: inspect()

PROMPT = {"prompt_token_ids": list(range(3, 27))}
# Of the results' own spread. Wrong weights give about 1.
MOST_DIFFERENCE = 0.25


def results_of(folder):
    config = json.loads((folder / "config.json").read_text())
    pools = config["architectures"][0].endswith("Model")
    options = {"language_model_only": True} if "vision_config" in config else {}
    model = vllm.LLM(
        str(folder),
        runner="pooling" if pools else "generate",
        dtype="bfloat16",
        max_model_len=64,
        max_num_seqs=1,
        max_logprobs=96,
        enforce_eager=True,
        skip_tokenizer_init=not pools,
        **options,
    )
    if pools:
        return model.embed(PROMPT)[0].outputs.embedding
    asked = vllm.SamplingParams(max_tokens=1, prompt_logprobs=96, detokenize=False)
    positions = model.generate(PROMPT, asked)[0].prompt_logprobs[1:]
    return [position[token].logprob for position in positions for token in range(96)]


def run_alone(folder):
    """vLLM sets a process up for one model."""

    def child():
        with (folder / "log").open("w") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        try:
            found = results_of(folder)
        except Exception as error:
            found = " ".join(repr(error).split())[:160]
        (folder / "results.json").write_text(json.dumps(found))
        os._exit(0)

    (folder / "results.json").write_text('"it crashed"')
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return json.loads((folder / "results.json").read_text())


def judge(case):
    twin = run_alone(case / "decoded")
    if isinstance(twin, str):
        return f"not run, since vLLM does not take the unquantized model: {twin}"
    found = run_alone(case / "out")
    if isinstance(found, str):
        return f"refused: {found}"
    difference = np.std(np.subtract(found, twin)) / np.std(twin)
    return f"{'same' if difference < MOST_DIFFERENCE else 'WRONG'}: {difference:.3f}"


verdicts = []
for case in sorted(Path(sys.argv[1]).iterdir()):
    verdicts.append(judge(case))
    print(f"{case.name}: {verdicts[-1]}", flush=True)
kinds = {verdict.split(":")[0] for verdict in verdicts}
sys.exit("WRONG" in kinds or "same" not in kinds)
