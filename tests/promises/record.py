"""Add to interface.txt what the code offers and the file lacks. No line is ever taken out."""

import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
    import interface

    with tempfile.TemporaryDirectory() as folder:
        now, before = interface.current(folder), interface.recorded()
    interface.RECORD.write_text("".join(f"{line}\n" for line in sorted(before | now)), "utf-8")
    print(f"Added {len(now - before)} lines.")
    if gone := sorted(before - now):
        sys.exit("\n  ".join(["Promised, and no longer there:", *gone]))
