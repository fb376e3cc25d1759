"""What a training run achieved, in plain words."""

from typing import Any

SCORES = {"kept": "Faint spots kept", "noise": "Noise let through", "washed": "Washed out"}


def verdict(about: dict[str, Any]) -> str:
    """From a trained model's `about`: how the loss and the probes changed on held-out data."""
    if not about.get("improved"):
        return "The model did not improve, so the starting one is kept."
    loss = about["loss"]
    before = about["scores"]["before"]
    after = about["scores"]["after"]
    lines = [f"The error on held-out data fell by {1 - loss['after'] / loss['before']:.0%}."]
    lines += [
        f"{words}: {before[key]:.0%} before, {after[key]:.0%} after."
        for key, words in SCORES.items()
        if key in after
    ]
    if after.get("kept", 1) < before.get("kept", 0) - 0.05:
        lines.append("It loses faint spots. Train for longer, or with less noise suppression.")
    return "\n".join(lines)


def summary(about: dict[str, Any]) -> str:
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
