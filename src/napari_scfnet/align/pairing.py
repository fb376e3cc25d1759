"""Whether two sources belong together, by what their files say of patient, space and time."""

from napari_scfnet.core.stack import SOME_SCANNER, Stack
from napari_scfnet.core.units import ratio

ATLASES = {"mni": "MNI space", "talairach": "Talairach space", "template": "a template's space"}
SAME_TIME = 0.5  # of an interval: how far apart two paired time points may lie


def check_pair(first: Stack, second: Stack) -> None:
    """Refuse what no resampling or registration can put together."""
    if first.patient and second.patient and first.patient != second.patient:
        reason = "they are of different patients. Check that the right series were chosen"
    else:
        reason = _time_conflict(first, second)
    if reason:
        raise ValueError(f"Cannot fuse {first.name} with {second.name}: {reason}.")


def space_conflict(first: Stack, second: Stack) -> str:
    """Why their coordinates cannot be compared; empty unless both files say so."""
    spaces = [_space_of(first), _space_of(second)]
    frames = {first.frame_of_reference, second.frame_of_reference} - {"", SOME_SCANNER}
    if all(spaces) and spaces[0] != spaces[1]:
        return f"one lies in {spaces[0]} and the other in {spaces[1]}"
    return "they have different frames of reference" if len(frames) > 1 else ""


def _space_of(stack: Stack) -> str:
    """The space that its file names. NIfTI's "aligned" may be any."""
    if stack.world == "scanner" and stack.frame_of_reference:
        return "a scanner's space"
    return ATLASES.get(stack.world, "")


def _time_conflict(first: Stack, second: Stack) -> str:
    both = (first, second)
    count = min(stack.sizes.get("T", 1) for stack in both)
    if count == 1 or not all("T" in stack.scale for stack in both):
        return ""
    have_units = all("T" in stack.units for stack in both)
    # Without a unit, a step of 1 is only a viewer's or a format's default.
    have_bare_steps = all("T" not in stack.units and stack.scale["T"] != 1 for stack in both)
    if not (have_units or have_bare_steps):
        return ""
    unit = first.units.get("T", "")
    factor = ratio(second.units.get("T"), unit)
    steps = (first.scale["T"], second.scale["T"] * factor)
    slack = SAME_TIME * min(steps)
    if abs(steps[0] - steps[1]) * (count - 1) >= slack:
        intervals = f"{steps[0]:.6g} and {steps[1]:.6g} {unit}".strip()
        return f"their time points are {intervals} apart. Keep only the times that both have"
    if all("T" in stack.origin for stack in both):
        starts = (first.origin["T"], second.origin["T"] * factor)
        if abs(starts[0] - starts[1]) > slack:
            times = f"{starts[0]:.6g} and {starts[1]:.6g} {unit}".strip()
            return f"they start at {times}. Keep only the times that both have"
    return ""
