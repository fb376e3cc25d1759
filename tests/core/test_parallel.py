from distributed import Client

from napari_scfnet.core.notes import collecting_notes, note
from napari_scfnet.core.parallel import has_cluster, on_cluster_or_threads
from napari_scfnet.core.progress import Phase


def notes_of_tasks():
    with collecting_notes() as notes:
        tasks = on_cluster_or_threads(note, "abab", lambda phase: None, Phase.FUSING)
        assert len(list(tasks)) == 4
    return sorted(notes)


def test_the_notes_of_threads_reach_the_caller():
    assert not has_cluster()
    assert notes_of_tasks() == ["a", "b"]


def test_the_notes_of_workers_reach_the_caller():
    address = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with Client(processes=False, n_workers=1, **address):
        assert has_cluster()
        assert notes_of_tasks() == ["a", "b"]
