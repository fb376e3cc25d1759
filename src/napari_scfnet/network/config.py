"""The shape of a network."""

from dataclasses import asdict, dataclass
from typing import Any

from napari_scfnet.core.kinds import Kind

ALWAYS_STATED = ("stem", "width", "blocks", "fpe", "snf", "saf")
MOST_SOURCES = 64


@dataclass(frozen=True)
class TaughtSource:
    """One of the sources in which a network looks for a lab's objects or debris."""

    name: str  # empty unless each of the sources had a channel's name
    kind: str
    is_rgb: bool = False
    is_cleaned: bool = False  # the debris is taken out of it

    def __post_init__(self) -> None:
        Kind(self.kind)

    @property
    def inputs(self) -> int:
        """How many planes a finder gets of it."""
        return 4 if self.is_rgb else 1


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
    sources: tuple[TaughtSource, ...] = ()  # those of its finders, if it has any
    finds_objects: bool = False

    def __post_init__(self) -> None:
        if not (0 <= self.stem <= 128 and 1 <= self.width <= 128 and 0 <= self.blocks <= 8):
            raise ValueError(f"a network has at most 128 features and 8 blocks, unlike {self}")
        if self.halvings not in (1, 2):
            raise ValueError(f"a network halves the image at most twice, unlike {self}")
        if len(self.sources) > MOST_SOURCES or (self.finds_objects and not self.sources):
            raise ValueError(f"objects are found in 1 to {MOST_SOURCES} sources")

    @classmethod
    def from_stated(cls, stated: dict[str, Any]) -> "Config":
        sources = tuple(TaughtSource(**source) for source in stated.get("sources", ()))
        return cls(**{**stated, "sources": sources})

    def stated(self) -> dict[str, Any]:
        """The fields for a file and its hash. A new field at its default changes no hash."""
        defaults = asdict(Config())
        return {
            name: value
            for name, value in asdict(self).items()
            if name in ALWAYS_STATED or value != defaults[name]
        }


GENERAL = Config(stem=16, width=16, blocks=1, halvings=2, kinds=True)
