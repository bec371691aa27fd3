"""The command `dubito serve` in a process of its own, for `team_day`."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from dubito.team.invitation import Invitation
from tests.support.team import Network

ROUND_TRIP = 0.03


@contextmanager
def serving(folder, names):
    """Gives each annotator's invitation. The study is not backed up at the end."""
    command = [sys.executable, "-m", "dubito_app", "serve", folder, "--port=0", "--json"]
    command += [f"--invite={name}=annotator" for name in names]
    environment = os.environ | {"DUBITO_HOME": str(folder.parent / "server-home")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
        try:
            texts = json.loads(server.stdout.readline())["invitations"]
            yield [Invitation.read(texts[name]) for name in names]
        finally:
            server.kill()


@contextmanager
def serving_from_afar(folder):
    """Gives the text of an invitation whose way to the server adds `ROUND_TRIP` seconds."""
    with serving(folder, ["A"]) as (invitation,), Network(invitation.port, ROUND_TRIP) as network:
        yield network.leading(invitation).text
