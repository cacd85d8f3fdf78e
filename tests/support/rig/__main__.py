"""`python -m rig` installs the real clients, and says what it can't offer on this machine."""

import sys

from . import network, packages

if reason := packages.why_unavailable():
    print(f"{reason}: tests marked `clients` are skipped, and listed at the end.", file=sys.stderr)
else:
    packages.install_all()
if not network.can_isolate():
    print("No network namespace can be made here: clients run without one.", file=sys.stderr)
