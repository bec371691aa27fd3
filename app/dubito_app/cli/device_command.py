"""The command that lists the devices, or chooses one."""

from typing import Annotated

import typer

from dubito.models.device_choice import chosen_device
from dubito_app import devices
from dubito_app.cli import console


def device(
    choice: Annotated[
        str | None, typer.Argument(metavar="[DEVICE]", help="Without it, they are only listed.")
    ] = None,
) -> None:
    """List the processor and graphics cards, or choose where the model runs from now on."""
    if choice is not None:
        devices.remember(devices.working(choice))
        console.say(f"From now on the device is “{chosen_device()}”.")
        return
    listed = devices.offered()
    listed.setdefault(chosen_device(), "The first such card that works, or else the processor")
    for key, title in listed.items():
        console.say(f"{'*' if key == chosen_device() else ' '} {key:<8}{title}")
    for caution in devices.cautions():
        console.warn(caution)
