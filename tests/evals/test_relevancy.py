"""The relevancy score: its arithmetic, its refusals, and the real model."""

import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from ctxstats.core.errors import UserError
from ctxstats.evals.annotation.relevancy import Passage, Texts, load_embedder, relevancy
from rig import packages
from stored import stored_reports
from story import Story

PROMPT = "The shopping cart total is wrong when a discount coupon is applied. Fix the rounding."
CART = '''def cart_total(items, coupon):
    """The price of the shopping cart, less the coupon's discount, rounded to cents."""
    subtotal = sum(item.price * item.quantity for item in items)
    return round(subtotal * (1 - coupon.discount), 2)
'''
SHADER = '''def compile_shader(source, stage):
    """Compile a GLSL vertex or fragment shader and link it on the GPU."""
    handle = gl.glCreateShader(stage)
    gl.glShaderSource(handle, source)
'''

needs_fastembed = pytest.mark.skipif(
    not find_spec("fastembed"), reason="no fastembed for this Python"
)


def packed(home, path, **chunk):
    chunks = [{"path": path, **chunk}]
    story = Story(cwd=home.project).prompt(PROMPT).prompt("Now compile the GLSL shaders")
    return story.report("pack", files=[{"path": path}], chunks=chunks).spool(home).id


@pytest.mark.parametrize(("cosines", "score"), [([0.8, 0.4], 0.5), ([-0.5, 0.1], 0)])
def test_it_is_weighted_by_size_and_never_below_zero(cosines, score):
    embedder = SimpleNamespace(similarities=lambda *_: cosines)
    assert relevancy(Texts("prompt", [Passage("a", 100), Passage("b", 300)]), embedder) == score


def test_without_the_extra_it_gives_the_command_for_this_environment(monkeypatch):
    monkeypatch.setattr("ctxstats.evals.annotation.relevancy.find_spec", lambda name: None)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr(sys, "executable", "/my data/ctx-stats-env/current/bin/python")
    with pytest.raises(UserError) as refusal:
        load_embedder(None, download=False)
    assert "--python '/my data/ctx-stats-env/current/bin/python'" in str(refusal.value)


@needs_fastembed
def test_without_the_model_it_says_how_to_get_one(home):
    session = packed(home, "cart.py", text=CART)
    assert "--download-model" in home.run("annotate", session, "--relevancy", check=False).stderr
    done = home.run("annotate", session, "--model-folder", home.path, check=False)
    assert "has no onnx/model.onnx, tokenizer.json" in done.stderr
    assert not (home.path / ".cache/huggingface/hub").exists()


def test_a_pack_with_no_text_anywhere_is_refused(home):
    done = home.run("annotate", packed(home, "gone.py"), "--relevancy", check=False)
    assert "not stored" in done.stderr


@needs_fastembed
@pytest.mark.installs
def test_a_fitting_pack_scores_well_above_an_unrelated_one(home):
    (home.project / "both.py").write_text(SHADER + CART)
    fitting, unrelated = packed(home, "cart.py", text=CART), packed(home, "gl.py", text=SHADER)
    on_disk = packed(home, "both.py", start_line=5, end_line=8)
    cache = {"HF_HOME": packages.CACHE / "huggingface"}
    hub = {name: value for name, value in packages.USER_ENV.items() if name.startswith("HF_")}

    online = packages.index_env() | hub | cache
    done = home.run("annotate", fitting, "--download-model", env=online, check=False, timeout=600)
    if "Could not download" in done.stderr:
        pytest.skip(done.stderr)
    home.run("annotate", unrelated, "--relevancy", env=cache)
    own_copy = next(cache["HF_HOME"].glob("hub/models--Xenova--*/snapshots/*"))
    home.run("annotate", on_disk, "--relevancy", "--model-folder", own_copy)

    good, bad, same = (stored_reports(home, each)[-1] for each in (fitting, unrelated, on_disk))
    assert good.relevancy_model == "Xenova/all-MiniLM-L6-v2"
    assert good.relevancy == pytest.approx(0.61, abs=0.05)
    assert bad.relevancy < 0.15
    assert same.relevancy == good.relevancy
    shown = home.json("show", fitting)["signals"]["derived.context_relevancy_score"]
    assert shown["value"] == good.relevancy
