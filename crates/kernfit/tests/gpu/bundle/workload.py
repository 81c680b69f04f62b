"""A deterministic workload. Prints, as JSON, a digest of the results of each part.

workload.py DEVICE PACKAGES   runs on `cuda` or `cpu`, and insists on the torch in the folder PACKAGES
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

STEPS = 3


def train(model: nn.Module, device: str, loss_of: Callable[[], Tensor]) -> list[Tensor]:
    is_gpu = device == "cuda"
    optimiser = torch.optim.AdamW(model.to(device).parameters(), 1e-3, fused=is_gpu)
    losses = []
    for _ in range(STEPS):
        with torch.autocast(device, torch.bfloat16, enabled=is_gpu and torch.cuda.is_bf16_supported()):
            losses.append(loss_of())
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    return [*losses, *model.parameters()]


def transformer(device: str) -> list[Tensor]:
    layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = nn.Sequential(nn.Embedding(500, 128), nn.TransformerEncoder(layer, 2), nn.Linear(128, 500))
    tokens = torch.randint(0, 500, (4, 64), device=device)
    return train(model, device, lambda: nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()))


def resnet(device: str) -> list[Tensor]:
    import torchvision

    model, pictures = torchvision.models.resnet18(), torch.randn(8, 3, 64, 64, device=device)
    return train(model, device, lambda: nn.functional.cross_entropy(model(pictures), torch.arange(8, device=device)))


def gpt(device: str) -> list[Tensor]:
    import transformers

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=2, n_embd=256, n_head=4))
    tokens = torch.randint(0, 50_000, (4, 128), device=device)
    return train(model, device, lambda: model(tokens, labels=tokens).loss)


def attention(device: str) -> list[Tensor]:
    from torch.nn.attention import SDPBackend, sdpa_kernel

    query, results = torch.randn(2, 4, 256, 64, device=device, dtype=torch.half), []
    backends = [SDPBackend.MATH, SDPBackend.FLASH_ATTENTION]
    for backend in backends + ([SDPBackend.EFFICIENT_ATTENTION] if device == "cuda" else []):
        with sdpa_kernel(backend):
            results.append(nn.functional.scaled_dot_product_attention(query, query, query, is_causal=True))
    return results


def algebra(device: str) -> list[Tensor]:
    matrix = torch.randn(128, 128, device=device)
    solved = [torch.linalg.svd(matrix).S, torch.linalg.inv(matrix), torch.fft.fft2(matrix).abs()]
    return [*solved, matrix.sort().values, matrix.topk(5).values, matrix.to_sparse() @ matrix]


def eight_bits(device: str) -> list[Tensor]:
    matrix, scale = torch.randn(128, 128, device=device).to(torch.float8_e4m3fn), torch.ones(128, 1, device=device)
    return [torch._scaled_mm(matrix, matrix.t(), scale, scale.t(), out_dtype=torch.bfloat16)]


def boxes(device: str) -> list[Tensor]:
    import torchvision

    return [torchvision.ops.nms(torch.rand(100, 4, device=device).cumsum(1), torch.rand(100, device=device), 0.5)]


def with_cupy(_device: str) -> list[Tensor]:
    import cupy

    return [torch.tensor(cupy.sort(cupy.arange(1000)[::-1] % 17).get())]


def with_jax(_device: str) -> list[Tensor]:
    import jax.numpy

    return [torch.tensor(jax.numpy.linalg.cholesky(jax.numpy.eye(8) * 4).tolist())]


def digest_of(part: Callable[[str], list[Tensor]], device: str) -> str:
    torch.manual_seed(0)
    digest = hashlib.sha256()
    try:
        for tensor in part(device):
            digest.update(tensor.detach().float().cpu().numpy().tobytes())
    except Exception as error:  # noqa: BLE001 - a missing package and a missing kernel are both answers.
        return f"failed: {' '.join(str(error).split())[:200]}"
    return digest.hexdigest()[:16]


def main() -> None:
    device, packages = sys.argv[1:]
    if Path(torch.__file__).parent.parent != Path(packages):
        sys.exit(f"torch came from {torch.__file__}, and not from {packages}")
    os.environ.update(CUBLAS_WORKSPACE_CONFIG=":4096:8", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    torch.use_deterministic_algorithms(True, warn_only=True)
    parts = [transformer, resnet, gpt, attention, algebra, eight_bits, boxes, with_cupy, with_jax]
    print(json.dumps({part.__name__: digest_of(part, device) for part in parts}))


if __name__ == "__main__":
    main()
