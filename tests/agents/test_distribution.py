import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from c4ppo.collect import distribution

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
