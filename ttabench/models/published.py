"""Where published weights come from, and where they are kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants as hub

from ttabench.data.copies import Absent
from ttabench.environment import cache_folder
from ttabench.errors import InputError, blame, some
from ttabench.models.checkpoints import read_weights
from ttabench.storage import replacing


@dataclass(frozen=True)
class Published:
    """A checkpoint, kept as `<name>.<any suffix>` in the folder of weights."""

    name: str
    url: str
    by_hand: str = ""  # which file to take, where `url` is a folder
    member: str = ""  # a pattern for the file within, where `url` is a zip

    def file(self) -> Path:
        """Downloaded, unless it is there."""
        found = sorted(weights_folder().glob(f"{self.name}.*"))
        if len(found) > 1:
            raise InputError(f"several files claim to be its weights: {some(found)}. Keep one.")
        if found:
            return found[0]
        path = weights_folder() / f"{self.name}.{'zip' if self.member else 'pt'}"
        if self.by_hand:
            raise Absent(f"its weights are missing. Download {self.by_hand} from {self.url} and save it as {path}.")
        if is_offline():
            raise Absent(f"its weights are not in {path} yet. A run that is online gets them from {self.url}.")
        self._download(path)
        return path

    def _download(self, path: Path) -> None:
        import gdown

        advice = f"Download {self.url} yourself, and save it as {path} or give it as --checkpoint"
        with blame(f"its weights could not be fetched. {advice}"), replacing(path) as temporary:
            gdown.download(self.url, str(temporary), use_cookies=False)
            read_weights(temporary, self.member)  # Drive sends its quota page as if it were the file


def weights_folder() -> Path:
    return Path(os.environ.get("TTABENCH_WEIGHTS") or cache_folder() / "weights").expanduser()


def is_offline() -> bool:
    """$HF_HUB_OFFLINE stops every download of weights, not only those from the hub."""
    return hub.HF_HUB_OFFLINE


@contextmanager
def offline() -> Iterator[None]:
    before, hub.HF_HUB_OFFLINE = hub.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        hub.HF_HUB_OFFLINE = before
