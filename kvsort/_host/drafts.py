"""Writing files that appear whole or not at all."""

import collections
import contextlib
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path

# A draft is private until it has the mode of the file that it replaces. On Windows it would keep
# such a folder's permissions after leaving it.
_FOLDER_MODE = 0o700 if os.name == "posix" else 0o777


@contextlib.contextmanager
def drafted(*paths: Path, sync: bool = True) -> Iterator[list[Path]]:
    """Yield a draft to write for each path. If the block succeeds, all take their places, or none.

    Any other file that is written beside a draft goes beside its path. A replaced file keeps its
    mode and group. Without `sync`, a power cut can leave a finished name on unwritten pages.
    """
    finals = [Path(os.path.realpath(path)) for path in paths]  # Through a link, not over it.
    # Beside the finals, since a rename cannot cross file systems.
    folders = [_unused_name(final, ".partial") for final in finals]
    drafts = [folder / path.name for folder, path in zip(folders, paths, strict=True)]
    try:
        for folder in folders:
            folder.mkdir(_FOLDER_MODE)
        yield drafts
        moves: dict[Path, Path] = {}
        for path, draft, final in zip(paths, drafts, finals, strict=True):
            moves |= {each: path.parent / each.name for each in {*draft.parent.iterdir()} - {draft}}
            moves[draft] = final  # Last, since it may name the others.
        for draft, final in moves.items():
            if sync:
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
            if final.is_file():
                _keep_access(final, draft)
        _replace_all(moves)
    except OSError as error:
        for path, draft in zip(paths, drafts, strict=True):
            if error.filename in (str(draft), str(draft.parent)):  # The user knows only the path.
                raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


def _keep_access(old: Path, draft: Path) -> None:
    """Give the draft the old file's mode and group. Another group does not inherit its rights."""
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if draft.stat().st_gid != status.st_gid:
        try:
            os.chown(draft, -1, status.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG
    draft.chmod(mode)


def _unused_name(beside: Path, suffix: str) -> Path:
    return beside.parent / f"kvsort-{uuid.uuid4().hex[:16]}{suffix}"


def _replace_all(moves: dict[Path, Path]) -> None:
    """Rename every draft, or none. Windows refuses to replace a file that is open elsewhere."""
    # Until the last rename has succeeded, the earlier files are only moved aside. They are kept
    # out of the drafts' folders, which are deleted even if putting them back should fail.
    aside = {old: _unused_name(old, ".old") for old in [*moves.values()][:-1] if old.is_file()}
    sources, targets = [*map(str, aside | moves)], [*map(str, (aside | moves).values())]
    done: list[None] = []
    try:
        # One call that runs no bytecode, so Ctrl-C cannot land between two of the files.
        done.extend(map(os.replace, sources, targets))
    except OSError:
        collections.deque(map(os.replace, targets[: len(done)][::-1], sources[: len(done)][::-1]))
        raise
    finally:
        for old in aside.values() if len(done) == len(sources) else ():
            with contextlib.suppress(OSError):  # The new files are in place, so this is a success.
                old.unlink()
