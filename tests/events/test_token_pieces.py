"""The estimate of tokens for text that no bill will correct."""

import pytest
from ctxstats.events.token_pieces import estimate_by_pieces
from rig import count_tokens, texts


@pytest.mark.clients
@pytest.mark.parametrize("make", [texts.prose, texts.code, texts.records])
def test_it_is_within_a_twentieth_of_the_published_tokenizer(make):
    text = make(2_000)
    assert estimate_by_pieces(text) == pytest.approx(count_tokens(text), rel=0.05)


@pytest.mark.parametrize(("text", "tokens"), [("", 0), ("Don't stop: 12 more.\n", 8)])
def test_a_piece_is_a_token(text, tokens):
    assert estimate_by_pieces(text) == tokens
