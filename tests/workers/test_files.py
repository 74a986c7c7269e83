import os
from pathlib import Path

from knockon.workers.runtime.files import Folder


def test_a_file_is_synced_with_every_name_that_leads_to_it(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    (Folder(str(tmp_path)) / "gbdt-1").write_all({"features/encoder.json": b"{}"})
    file = Path(tmp_path, "gbdt-1/features/encoder.json")
    assert {each.st_ino for each in synced} == {p.stat().st_ino for p in (file, *file.parents[:3])}
    assert synced[0].st_size == 2


def test_a_folder_is_deleted_though_a_file_arrives_meanwhile(tmp_path, monkeypatch):
    folder, late, rmdir = Folder(str(tmp_path)) / "work", ["late"], os.rmdir
    folder.write("early", b"")

    def after_a_write(*arguments, **options):
        if late:
            folder.write(late.pop(), b"")
        rmdir(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", after_a_write)
    folder.delete()
    assert not late
    assert not list(tmp_path.iterdir())
