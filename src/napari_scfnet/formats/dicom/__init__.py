"""DICOM series and their frames."""
