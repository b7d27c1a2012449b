from statnotes_tools.workspace.record import Changes, Record


def test_update_keeps_a_dangling_symlink(tmp_path):
    path = tmp_path / "notes.md"
    Record(tmp_path).update_files({path.name: b"version 1"})
    path.unlink()
    path.symlink_to(tmp_path / "unmounted" / path.name)

    changes = Record(tmp_path).update_files({path.name: b"version 2"})

    assert changes == Changes()
    assert path.is_symlink()
