"""What went wrong in the loop, in words for the person who is labelling."""

from dubito.errors import DubitoError


def is_out_of_memory(error: Exception) -> bool:
    """Torch raises a plain RuntimeError for this on the CPU and on Apple's GPUs."""
    signs = "out of memory", "can't allocate memory", "not enough memory"
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


def explain(error: Exception) -> str:
    if is_out_of_memory(error):
        return "The computer ran out of memory, so the model will work in smaller steps."
    if isinstance(error, DubitoError):
        return str(error)
    return f"Something went wrong in the model ({type(error).__name__}: {error})."
