"""What a training run achieved on held-out pixels, in plain words."""

from typing import Any

SCORES = {"kept": "Faint spots kept", "noise": "Noise let through", "washed": "Washed out"}
VISIBLE = 0.005  # the share of the pixels that must change for the eye
NOTABLE = 0.05

ADVICE = {
    "noise": "It removes as much of this noise already. For a smoother picture, raise Noise.",
    "objects": "Outline more objects, in several places, or train for longer.",
    "remove": "Paint more of the things, each over its whole width, or train for longer.",
}

About = dict[str, Any]


def verdict(about: About) -> str:
    """From a trained model's `about`."""
    if not about.get("improved"):
        advice = ADVICE.get(about.get("goal") or "", "")
        return f"The model did not improve, so the starting one is kept. {advice}".rstrip()
    tell = {None: _modality, "noise": _noise, "objects": _objects, "remove": _removal}
    lines = tell[about.get("goal")](about, about["scores"]["before"], about["scores"]["after"])
    if about.get("changed", 1) < VISIBLE:
        lines.insert(0, "The picture did not visibly change.")
    if about.get("settled"):
        lines.append("It stopped early, since it had stopped improving.")
    return "\n".join(lines)


def summary(about: About) -> str:
    """A model's notes, parent, data and scores."""
    parent = (about.get("parent") or {}).get("name", "scratch")
    data = about.get("data")
    if isinstance(data, dict):
        data = f"{data['images']} image(s) of {', '.join(data['sources'])}"
    lines = [
        about.get("notes"),
        f"Trained from {parent} on {data}." if data else None,
        verdict(about) if "loss" in about else None,
    ]
    return "\n".join(line for line in lines if line)


def _modality(about: About, before: About, after: About) -> list[str]:
    lines = [
        f"{words}: {before[key]:.0%} before, {after[key]:.0%} after."
        for key, words in SCORES.items()
        if key in after
    ]
    if after.get("kept", 1) < before.get("kept", 0) - NOTABLE:
        lines.append("It loses faint spots. Train for longer, or with less noise suppression.")
    return lines


def _noise(about: About, before: About, after: About) -> list[str]:
    drop = 1 - after["noise"] / before["noise"]
    noise = f"Noise is down by {drop:.0%}" if drop >= NOTABLE else "Noise is hardly lower"
    kept = f"{after['kept']:.0%} of faint spots remain ({before['kept']:.0%} before)"
    lines = [f"{noise}, and {kept}."]
    if after["kept"] < before["kept"] - NOTABLE:
        lines.append("If spots as faint as the noise matter to you, lower Noise when you fuse.")
    return lines


def _objects(about: About, before: About, after: About) -> list[str]:
    best = about["best_source"]
    where = " near your labels" if about["partly_labelled"] else ""
    lines = [
        f"Dice{where} {before['dice']:.2f} → {after['dice']:.2f} (1 is a perfect match); "
        f"the best single channel, {best['name']}, gives {best['dice']:.2f}."
    ]
    if after["dice"] <= max(before["dice"], best["dice"]):
        lines.append(
            "So a plain threshold does as well. Outline more objects, or train for longer."
        )
    if about.get("familiar"):
        lines.append("This is for a held-out part of the same image. Other images may do worse.")
    if about["partly_labelled"]:
        lines.append(f"Where you labelled nothing, it finds {after['beyond']:.1f} times as much.")
    return lines


def _removal(about: About, before: About, after: About) -> list[str]:
    things = "thing" if about["marked"] == 1 else "things"
    lines = [
        f"{after['gone']} of the {about['marked']} marked {things} "
        f"{'is' if after['gone'] == 1 else 'are'} gone from {', '.join(about['cleaned'])}.",
        f"Of their copies in a held-out area, it takes away {after['copies']:.0%}, "
        f"and it touches {after['altered']:.1%} of all else there.",
    ]
    if after["altered"] > VISIBLE:
        lines.append("Look whether that is debris too. If it is not, paint some of it to keep.")
    return lines
