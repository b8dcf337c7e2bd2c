"""A file that changes as a mounted ConfigMap or Secret does: by a swap of the `..data` symlink."""

import shutil
import tempfile
from pathlib import Path


class MountedFile:
    def __init__(self, folder: Path, name: str, text: str) -> None:
        folder.mkdir()
        self.path = folder / name
        self.path.symlink_to(Path("..data", name))
        self.swap(text)

    def swap(self, text: str) -> None:
        folder = self.path.parent
        link, staged = folder / "..data", folder / "..data_tmp"
        old = link.resolve() if link.is_symlink() else None
        new = Path(tempfile.mkdtemp(prefix="..version-", dir=folder))
        (new / self.path.name).write_text(text)
        staged.symlink_to(new.name)
        staged.replace(link)
        if old:
            shutil.rmtree(old)
