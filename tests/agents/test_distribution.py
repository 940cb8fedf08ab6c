import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from c4ppo.collect import distribution, few_legal
from c4ppo.games.chance import random_legal_moves

WILD = st.floats(width=32) | st.sampled_from([1e30, -1e30, torch.inf, -torch.inf, torch.nan])


@given(
    st.lists(WILD, min_size=7, max_size=7),
    st.lists(st.booleans(), min_size=7, max_size=7),
    st.sampled_from([torch.float32, torch.float16, torch.bfloat16]),
)
def test_distribution_is_valid_and_legal_for_any_logits(logits, legal, dtype):
    mask = torch.tensor([legal])
    log_probs = distribution.masked_log_probs(torch.tensor([logits]).to(dtype), mask)
    assert log_probs.isfinite().all()
    assert log_probs.exp().sum() == pytest.approx(1, abs=1e-5)
    assert distribution.entropy(log_probs).isfinite().all()
    if any(legal):
        assert not log_probs.exp()[~mask].any()
        assert mask[0, distribution.sample(log_probs.exp().expand(50, -1))].all()


def test_illegal_move_has_no_gradient_and_no_part_in_the_entropy():
    logits = torch.tensor([[0.0, 0.0, 9.0]], requires_grad=True)
    log_probs = distribution.masked_log_probs(logits, torch.tensor([[True, True, False]]))
    entropy = distribution.entropy(log_probs)
    (entropy + log_probs[0, 0]).backward()
    assert entropy.item() == pytest.approx(0.693147)
    assert logits.grad[0].tolist() == pytest.approx([0.5, -0.5, 0])


def test_repairs_are_counted():
    assert distribution.count_repairs(torch.tensor([0, 50, torch.nan, -torch.inf, 1e30])) == 3


def test_thousands_of_actions_get_what_the_definitions_give(monkeypatch):
    logits, mask = (10 * torch.randn(6, 1000)).requires_grad_(), torch.rand(6, 1000) < 0.02
    mask[0], logits.data[1, :500], logits.data[2, :500] = False, torch.nan, torch.inf

    def outputs():
        log_probs = distribution.masked_log_probs(logits, mask)
        entropy = distribution.entropy(log_probs)
        loss = entropy.sum() + (log_probs * mask).sum()
        return log_probs, entropy, torch.autograd.grad(loss, logits)

    found = outputs()
    monkeypatch.setattr(few_legal, "suits", lambda _: False)
    torch.testing.assert_close(found, outputs(), atol=1e-4, rtol=1e-4)


def test_a_random_move_among_thousands_is_legal_and_uniform():
    legal = torch.zeros(3000, 1000, dtype=torch.bool)
    legal[1:-1, [0, 500, 999]] = True
    moves, counts = random_legal_moves(legal, torch.Generator())[1:-1].unique(return_counts=True)
    assert moves.tolist() == [0, 500, 999] and counts.min() > 900
