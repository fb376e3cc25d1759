"""The way out of each error, in the command line's terms."""

from napari_scfnet.core import errors

WAYS_OUT: dict[type[errors.RemediableError], str] = {
    errors.OutputExistsError: "Choose another name, or add --overwrite.",
    errors.OtherResultsError: "Choose another folder, or add --overwrite.",
    errors.TooFewSourcesError: (
        "Add another input or, if one of these axes holds channels, say so, as in --axes CYX."
    ),
    errors.UngroupedFilesError: (
        "If an axis holds the channels, say so, as in --axes CYX. If each channel is a file, "
        'give a pattern that groups them, as in --pattern "{{image}}_{{channel}}".'
    ),
    errors.RangesWithSurveyError: "Leave out either the ranges or --survey.",
    errors.SurveyBaseError: "Add --base {error.base}.",
}


def explain(error: Exception) -> str:
    if isinstance(error, MemoryError) and not str(error):
        return "Out of memory. Use a smaller --tile."
    return errors.with_way_out(error, WAYS_OUT)
