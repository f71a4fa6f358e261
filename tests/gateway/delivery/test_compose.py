import os

import pytest

from gateway.delivery import compose as composing
from gateway.delivery.compose import compose, shelf_for


@pytest.fixture
def draft(site):
    """The workdir is the folder that holds the home, which must open nothing in it."""
    site.env["DB_PASSWORD"] = "periwinkle-4471"
    (state := site.home.state_dir("job")).mkdir(parents=True)
    shelf = shelf_for(site.home, site.root, workdir=site.root, state_dir=state)
    return lambda text: compose(site.home, text, shelf, markdown=False)


def test_media_lines_become_files_and_leave_the_text(site, draft):
    (site.root / "a b.csv").write_text("1")
    (site.home.state_dir("job") / "a b.csv").write_text("2")
    made = draft(f'Weekly\r\nMEDIA:a b.csv\r\nMEDIA: "{site.home.state_dir("job")}/a b.csv"\nsee MEDIA:x')
    assert (made.text, made.files, made.left_out) == (
        "Weekly\r\nsee MEDIA:x",
        (("a b.csv", b"1"), ("a b-2.csv", b"2")),
        None,
    )


def test_configured_folders_may_be_attached_from(site, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("reports"), (folder / "r.txt").write_text("r"))
    site.configure("delivery", attach_from=[str(folder)])
    assert compose(site.home, f"MEDIA:{folder}/r.txt", shelf_for(site.home, site.root), markdown=False).files


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("home/config.toml", "only the job's state folder"),
        ("soft", "only the job's state folder"),
        ("home/cron/state/job/../../../config.toml", "only the job's state folder"),
        ("hard", "Tickpost's own files"),
        ("../elsewhere", "outside the workdir"),
        ("absent", "No such file"),
        ("pipe", "not a regular file"),
        ("leak", "holds a secret"),
        ("empty", "is empty"),
        ("big", "may total"),
    ],
)
def test_a_refused_file_is_named_and_the_text_still_goes(site, draft, monkeypatch, name, why):
    monkeypatch.setattr(composing, "MAX_FILE_BYTES", 100)
    (site.root / "soft").symlink_to(site.path / "config.toml")
    (site.root / "hard").hardlink_to(site.path / "config.toml")
    os.mkfifo(site.root / "pipe")
    for file, text in {"leak": "pw=periwinkle-4471", "empty": "", "big": "x" * 101}.items():
        (site.root / file).write_text(text)
    made = draft(f"Weekly\nMEDIA:{name}")
    assert (made.text, made.files) == ("Weekly\n", ()) and name in made.left_out and why in made.left_out


def test_secrets_are_masked(draft):
    assert draft("it is periwinkle-4471").text == "it is [redacted]"


def test_a_line_of_prose_that_starts_like_an_attachment_stays_text(site, draft):
    (site.root / "read me").write_text("1")
    prose = "MEDIA: 42 GB free\nMEDIA: coverage was good.\nMEDIA: 4.2\nMEDIA: ~40 on bbc.com\nMEDIA: 3/4\n"
    made = draft(f"{prose}MEDIA: read me\nMEDIA: gone.png")
    assert (made.text, made.files) == (prose, (("read me", b"1"),))
    assert made.left_out.startswith("gone.png was not attached")
