"""The shape of a network."""

from dataclasses import asdict, dataclass
from typing import Any

ALWAYS_STATED = ("stem", "width", "blocks", "fpe", "snf", "saf")


@dataclass(frozen=True)
class Config:
    """What a model's file says of its network. The defaults stand for what a file leaves out."""

    stem: int = 8  # features at the size of the gains; with 0, they are predicted at half of that
    width: int = 16  # features at half the size of the gains
    blocks: int = 2
    fpe: bool = True  # these three switch the paper's modules on or off
    snf: bool = True
    saf: bool = True
    halvings: int = 1  # from the image's size to that of the gains
    kinds: bool = False  # it tells stains from the backdrop, and expects floors and headroom
    lone_backdrop: bool = False  # a backdrop of one source has gains too

    def __post_init__(self) -> None:
        if not (0 <= self.stem <= 128 and 1 <= self.width <= 128 and 0 <= self.blocks <= 8):
            raise ValueError(f"a network has at most 128 features and 8 blocks, unlike {self}")
        if self.halvings not in (1, 2):
            raise ValueError(f"a network halves the image at most twice, unlike {self}")

    def stated(self) -> dict[str, Any]:
        """The fields for a file and its hash. A new field at its default changes no hash."""
        defaults = asdict(Config())
        return {
            name: value
            for name, value in asdict(self).items()
            if name in ALWAYS_STATED or value != defaults[name]
        }


GENERAL = Config(stem=16, width=16, blocks=1, halvings=2, kinds=True)
