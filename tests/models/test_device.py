from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.overrides import TorchFunctionMode

from dubito.errors import DubitoError
from dubito.learning.failures import is_out_of_memory
from dubito.models import device, device_lock, device_trial
from dubito.models.device_choice import VARIABLE, choose_device
from tests.support.stand_in_card import stand_in_card
from tests.support.synthetic import label
from tests.support.training import learn

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


def spoiling(call, change, dtype=None):
    def fault(name, result):
        is_hit = name == call and dtype in (None, result.dtype)
        return change(result) if is_hit else result

    return fault


def refuse(_):
    raise RuntimeError(f"{NO_KERNEL}\nCompile with more.")


def with_wrong_gradient(result):
    return 2 * result.detach() - result


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        (spoiling("conv2d", refuse), NO_KERNEL),
        (spoiling("conv2d", lambda result: 0 * result), "Its predictions differ"),
        (spoiling("conv_transpose2d", lambda result: result.flip(2)), "Its predictions differ"),
        (spoiling("conv2d", with_wrong_gradient), "Its training differs"),
        (spoiling("addmm", lambda result: result * torch.nan), "not finite numbers"),
        (spoiling("bmm", lambda result: result.mul_(torch.nan)), "not numbers"),
        (spoiling("amax", lambda result: result / 2), "whole images"),
    ],
)
def test_a_card_that_fails_its_trial_leaves_the_work_to_the_processor(fault, problem, caplog):
    with stand_in_card(fault):
        used = device.best_device()
    assert not used.is_gpu and "failed a trial" in used.name
    assert problem in caplog.text and "Compile" not in caplog.text


@pytest.mark.parametrize(("major", "half"), [(7, torch.float16), (8, torch.bfloat16)])
def test_a_sound_card_is_tried_once_and_used_in_16_bits(major, half, caplog):
    with stand_in_card(capability=(major, 0)) as card, torch.inference_mode():
        assert device.best_device().half == half and {"conv2d", "backward"} <= card.calls
        card.calls.clear()
        assert device.best_device().is_gpu and not card.calls
    assert not caplog.text


def test_a_card_that_fails_in_16_bits_is_used_in_32(caplog):
    with stand_in_card(spoiling("conv2d", refuse, torch.bfloat16), capability=(8, 0)):
        used = device.best_device()
    assert used.is_gpu and used.half is None and "works in 32" in caplog.text


def test_a_card_s_own_random_numbers_do_not_count_against_it(monkeypatch):
    monkeypatch.setattr(device_trial, "_STEP_TOLERANCE", 0.001)
    with stand_in_card(spoiling("randn", lambda result: -result)):
        assert device.best_device().is_gpu


@pytest.mark.parametrize(
    ("choice", "used"),
    [("auto", "cuda:1"), ("cuda", "cuda:1"), ("cuda:2", "cuda:2"), ("CPU", "cpu"), ("mps", "cpu")],
)
def test_the_first_working_card_that_the_choice_allows_is_used(monkeypatch, choice, used):
    monkeypatch.setattr(
        device_trial, "require_right_answers", lambda card: card.handle.index or refuse(card)
    )
    with stand_in_card(count=3):
        choose_device(choice)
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
