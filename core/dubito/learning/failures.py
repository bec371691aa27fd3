"""What went wrong in the loop, in words for the person who is labelling."""

from dubito.errors import DubitoError

_SIGNS_OF_NO_MEMORY = (
    "out of memory",  # CUDA, and Apple's allocator
    "can't allocate memory",  # the processor
    "not enough memory",  # the processor, on Windows
    "bad_alloc",
    "insufficient memory",  # Metal's command buffers, and OpenCV
    "invalid buffer size",  # one tensor that is larger than Metal allows
    "failed to allocate",
    "_alloc_failed",  # cuBLAS, cuDNN and cuSOLVER
    "allocation_failed",  # cuDNN 9
    "when calling `cublascreate",  # no room for cuBLAS's workspace
)


def is_out_of_memory(error: BaseException) -> bool:
    """Most of torch's libraries raise a plain RuntimeError for this."""
    if isinstance(error, DubitoError):
        return False
    words = str(error).lower()
    return isinstance(error, MemoryError) or any(sign in words for sign in _SIGNS_OF_NO_MEMORY)


def explain(error: Exception) -> str:
    if is_out_of_memory(error):
        return "The computer ran out of memory, so the model will work in smaller steps."
    if isinstance(error, DubitoError):
        return str(error)
    return f"Something went wrong in the model ({type(error).__name__}: {error})."
