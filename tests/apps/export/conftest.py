import pytest
from filelock import FileLock

from c4ppo import export_agent


@pytest.fixture(scope="session")
def exported_once(shared_folder):
    """`export_agent` into a folder that all tests share, since converting a network is slow."""

    def export(player, file_name, **options):
        path = shared_folder / file_name
        with FileLock(f"{path}.lock"):
            return path if path.exists() else export_agent(player, path, **options)

    return export


@pytest.fixture(scope="session")
def pretrained_onnx(exported_once):
    return exported_once("pretrained", "pretrained.onnx")
