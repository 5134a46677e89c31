"""Loads converted embedding and reranking models as people do. Downloads two small ones."""

import os
import subprocess

import pytest
import torch
from huggingface_hub import snapshot_download
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.base.modules import Dense

QUESTION = "How many people live in Berlin?"
PASSAGES = [
    "A cat sleeps on the windowsill.",
    "Berlin has about 3.7 million registered inhabitants.",
    "Berlin is known for its museums.",
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    source, output = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("output")
    for name, model in {
        "embedder": "sentence-transformers/all-MiniLM-L6-v2",
        "reranker": "cross-encoder/ms-marco-MiniLM-L6-v2",
    }.items():
        snapshot_download(
            model, local_dir=source / name, allow_patterns=["*.json", "*.txt", "model.safetensors"]
        )
    torch.manual_seed(0)
    projected = SentenceTransformer(str(source / "embedder"), device="cpu")
    projected.append(Dense(384, 48))
    projected.save(str(source / "projected"), create_model_card=False)
    subprocess.run([os.environ["TB_QUANT"], "batch", source, output], check=True)
    return source, output


@pytest.mark.parametrize("name", ["embedder", "projected"])
def test_embeddings(folders, name, tmp_path):
    source, output = (folder / name for folder in folders)
    words = ["dequantize", "--model", output, "--output", tmp_path, "--force"]
    subprocess.run([os.environ["TB_QUANT"], *words], check=True)
    before, after, decoded = (
        SentenceTransformer(str(folder), device="cpu").encode(PASSAGES, convert_to_tensor=True)
        for folder in (source, output, tmp_path)
    )
    torch.testing.assert_close(after, decoded)
    assert not torch.equal(before, after)
    assert torch.cosine_similarity(before, after).min() > 0.9


def test_reranking(folders):
    pairs = [(QUESTION, passage) for passage in PASSAGES]
    before, after = (
        CrossEncoder(str(folder / "reranker"), device="cpu").predict(pairs) for folder in folders
    )
    assert list(after.argsort()) == [0, 2, 1]
    assert 0 < abs(before - after).max() < 1
