"""A small Python library whose commits can become a benchmark's tasks."""

from repository import Repository

TEST = """\
import unittest
import shop

class Test(unittest.TestCase):
    def test(self):
        {}
"""


class Library(Repository):
    def __init__(self, path):
        super().__init__(path)
        self.change("Begin", {"src/shop.py": "", "test_old.py": "", ".gitignore": ".venv\n"})

    def change(self, message, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(text.encode())
        self.git("add", "--all")
        self.git("commit", "--allow-empty-message", "-m", message)
        return self.git("rev-parse", "HEAD").strip()

    def add(self, name, message=None, *, check=None, test=None, more=None):
        """Commit a constant and its test, and return the commit."""
        files = {
            "src/shop.py": (self.path / "src/shop.py").read_text() + f"{name} = 'ANSWER-{name}'\n",
            test or f"test_{name}.py": TEST.format(check or f"assert shop.{name}"),
        }
        return self.change(f"Add {name}" if message is None else message, files | (more or {}))
