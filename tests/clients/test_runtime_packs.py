"""A pack in the real Claude Code, whose command line only the hooks' own processes can see."""

import json

import pytest
from recording import configure
from rig import Model

pytestmark = pytest.mark.clients


def test_the_model_gets_the_pack_less_what_the_client_s_flags_deny(home):
    (home.project / "cart.py").write_text("def coupon_total():\n    return 'open to all'\n")
    (home.project / "deals.py").write_text("def coupon_code():\n    return 'kept back'\n")
    configure(home, "[runtime]\npatience_ms = 8000")
    home.run("runtime", "enable", "packs")
    model = Model()

    home.claude(model, "The coupon total is wrong", "--disallowedTools", "Read(./deals.py)")

    sent = json.dumps(model.bodies()[0]["messages"])
    assert sent.count("2|    return 'open to all'") == 1
    assert "kept back" not in sent
