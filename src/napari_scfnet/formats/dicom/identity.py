"""Whose scan it is, in a form that can be compared and that gives nothing away."""

import hashlib

import pydicom

from napari_scfnet.core.stack import SOME_SCANNER


def identity(header: pydicom.Dataset) -> dict[str, str]:
    """Keywords of Stack."""
    patient = header.get("PatientID") or header.get("PatientName")
    frame = header.get("FrameOfReferenceUID")
    return {"patient": _token(patient), "frame_of_reference": _token(frame) or SOME_SCANNER}


def _token(value: object) -> str:
    text = str(value or "").strip()
    return text and hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
