"""Which images of a plate have the same sources, in whatever order their files hold them."""

from collections import Counter
from dataclasses import dataclass

from napari_scfnet.batch.jobs import BatchJob
from napari_scfnet.batch.memo import Memo
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.plan import make_scene
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.sources import own_names, split


@dataclass(frozen=True)
class Layout:
    """An image's sources: their names if each has its own, and all else that they must share."""

    names: tuple[str, ...]
    traits: tuple[str, ...]

    def in_order(self, order: list[str]) -> "Layout":
        if not self.names:
            return self
        return Layout(tuple(order), tuple(self.traits[self.names.index(name)] for name in order))


def layout_of(job: BatchJob, memo: Memo) -> Layout:
    names, traits = memo.get(job.state, "layout", lambda: _describe_layout(job.read()))
    return Layout(tuple(names), tuple(traits))


def usual_orders(layouts: list[Layout], known: list[list[str]]) -> list[list[str]]:
    """An order for each set of names among the layouts: a known one, else the commonest."""
    counts = Counter(layout.names for layout in layouts)
    orders: dict[frozenset[str], list[str]] = {}
    for names in [*known, *(names for names, _ in counts.most_common())]:
        orders.setdefault(frozenset(names), list(names))
    return [orders[names] for names in dict.fromkeys(map(frozenset, counts))]


def in_order(stacks: list[Stack], order: tuple[str, ...]) -> list[Stack]:
    """The image's sources in this order of their names, if those are its names."""
    sources = split(stacks)
    names = own_names(sources)
    if names == list(order) or sorted(names) != sorted(order):
        return stacks
    return [sources[names.index(name)] for name in order]


def unaligned_scene(stacks: list[Stack], settings: Settings) -> Scene:
    return make_scene(stacks, settings.changed(align=None, drift=False))


def describe_sources(scene: Scene) -> str:
    """What the images of a plate must share: their channels' names, and which lack planes."""
    return ", ".join(_describe(source.stack, scene.grid) for source in scene.sources)


def describe_types(scene: Scene) -> str:
    """Values of another type are on another scale."""
    return ", ".join(source.stack.dtype.name for source in scene.sources)


def _describe_layout(stacks: list[Stack]) -> list[list[str]]:
    sources = split(stacks)
    traits = []
    for source in sources:
        long_axes = [axis for axis in "TZS" if source.sizes.get(axis, 1) > 1]
        traits.append(f"{source.channels} {source.dtype} {long_axes} {source.inverted}")
    return [own_names(sources), traits]


def _describe(source: Stack, grid: Stack) -> str:
    text = "".join(source.channels) or "unnamed"
    if "S" in source.axes:
        text += " (RGB)"
    for axis in "TZ":
        if source.sizes.get(axis, 1) == 1 and grid.sizes.get(axis, 1) > 1:
            text += f" (no {axis})"
    return text
