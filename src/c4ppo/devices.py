"""Where the best way to do a thing depends on the device."""

from torch import Tensor


def is_remote(tensor: Tensor) -> bool:
    """Whether looking at its values would make the host wait, as it does for a GPU."""
    return tensor.device.type != "cpu"
