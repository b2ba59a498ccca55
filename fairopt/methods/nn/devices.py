"""The processor that this process trains on."""

import torch

from fairopt.errors import InputError

_CPU_STACK = 64  # Beyond this, activations outgrow the cache and each member gets slower.
_BYTES_PER_WEIGHT = 24  # Float32 weights, gradients, Adam's two moments, and narrower copies.
_ACTIVATION_BYTES = 8 << 20


def device_for(asked: str) -> torch.device:
    """A driver with no GPU may do a study's shared work for workers that have one."""
    if asked == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())


def check_device(asked: str, where: str = "here") -> None:
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError(
            f"--device cuda needs a GPU that torch can use, and it finds none {where}."
        )


def take_gpu(asked: str, rank: int) -> None:
    """Be the `rank`th of a machine's workers, which take its GPUs in turn."""
    check_device(asked, "on a worker")
    if asked != "cpu" and torch.cuda.is_available():
        torch.cuda.set_device(rank % torch.cuda.device_count())


def compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Weights, losses and the optimiser stay in float32 or more; only products are narrower."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        abilities = torch.cpu.get_capabilities()
        is_native = abilities.get("avx512_bf16") or abilities.get("amx_bf16")
    return torch.bfloat16 if is_native else torch.float32


def largest_stack(device: torch.device, weights_each: int) -> int:
    """By a GPU's total memory, not what is free, so that a study divides alike every time."""
    if device.type == "cpu":
        return _CPU_STACK
    half = torch.cuda.get_device_properties(device).total_memory // 2
    return max(half // (weights_each * _BYTES_PER_WEIGHT + _ACTIVATION_BYTES), 1)
