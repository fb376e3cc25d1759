import pickle

import pytest

from napari_scfnet.cli.advice import WAYS_OUT
from napari_scfnet.core import errors

KINDS = [
    kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, errors.RemediableError) and kind.in_python
]


@pytest.mark.parametrize("kind", KINDS)
def test_an_error_holds_its_cause_and_each_interface_a_way_out(kind):
    error = pickle.loads(pickle.dumps(kind("The cause.")))
    assert isinstance(error, ValueError | OSError)
    assert (type(error), str(error), len(error.__notes__)) == (kind, "The cause.", 1)
    on_command_line = errors.with_way_out(error, WAYS_OUT)
    assert on_command_line.startswith("The cause. ")
    assert "--" in on_command_line and "=" not in on_command_line


def test_an_error_s_values_come_back_from_a_worker():
    error = pickle.loads(pickle.dumps(errors.SurveyBaseError("The cause.", 5)))
    assert error.__notes__ == ["Pass base=5."]
    assert errors.with_way_out(error, WAYS_OUT).endswith("--base 5.")
