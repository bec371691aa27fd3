from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.overrides import TorchFunctionMode

from dubito.errors import DubitoError
from dubito.learning.failures import is_out_of_memory
from dubito.models import device, device_lock
from dubito.models.device_choice import VARIABLE
from tests.support.synthetic import label
from tests.support.training import learn

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def cards(monkeypatch):
    """Gives torch NVIDIA cards: "sound" computes on the processor, "old" fails, "mute" gives 0."""
    step = device._small_step

    def give(*kinds):
        def on_card(handle, dtype):
            kind = kinds[handle.index] if handle.type == "cuda" else "sound"
            if kind == "old":
                raise RuntimeError(f"{NO_KERNEL}\nCompile with more.")
            return step(torch.device("cpu"), dtype) * (0 if kind == "mute" else 1)

        monkeypatch.setattr(device, "_small_step", on_card)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        answers = {
            "is_available": lambda: True,
            "device_count": lambda: len(kinds),
            "get_device_name": lambda handle: kinds[handle.index],
            "get_device_capability": lambda _: (8, 6),
            "mem_get_info": lambda _: (8e9, 8e9),
            "set_device": lambda _: None,
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)

    return give


@pytest.mark.parametrize(("kind", "problem"), [("old", NO_KERNEL), ("mute", "answers differ")])
def test_a_card_that_fails_its_trial_leaves_the_work_to_the_processor(cards, kind, problem):
    cards(kind)
    assert not device.best_device().is_gpu
    assert problem in next(device.tried_cards()).problem


@pytest.mark.parametrize(
    ("choice", "used"),
    [("auto", "cuda:1"), ("cuda", "cuda:1"), ("cuda:2", "cuda:2"), ("CPU", "cpu"), ("mps", "cpu")],
)
def test_the_first_working_card_that_the_choice_allows_is_used(cards, monkeypatch, choice, used):
    cards("old", "sound", "sound")
    monkeypatch.setenv(VARIABLE, choice)
    with torch.inference_mode():
        assert str(device.best_device().handle) == used


def test_a_choice_that_names_no_device_is_refused(monkeypatch):
    monkeypatch.setenv(VARIABLE, "fastest")
    with pytest.raises(DubitoError, match="“fastest” is no device"):
        device.best_device()


def test_a_thread_on_apple_graphics_holds_the_lock_in_every_call_of_a_round(study):
    held = set()

    class Witness(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            held.add((getattr(func, "__name__", ""), device_lock.LOCK._is_owned()))
            return func(*args, **(kwargs or {}))

    def work():
        Witness().__enter__()
        device_lock.take_turns_on(torch.device("mps"))
        held.clear()
        learn(study, steps=2)
        return device_lock.LOCK._is_owned()

    for item_id in (1, 2, 3):
        label(study, item_id)
    with ThreadPoolExecutor(1) as thread:
        assert not thread.submit(work).result()
    assert study.versions.active() and all(is_held for _, is_held in held)
    assert {"conv2d", "backward", "to"} <= {name for name, _ in held}


@pytest.mark.parametrize(
    "words",
    [
        "MPS backend out of memory (MPS allocated: 8.1 GB, other allocations: 0.9 GB)",
        "Invalid buffer size: 14.58 GB",
        "Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
    ],
)
def test_each_library_s_lack_of_memory_is_known(words):
    assert is_out_of_memory(RuntimeError(words)) and not is_out_of_memory(RuntimeError(NO_KERNEL))
