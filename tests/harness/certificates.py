"""A throwaway certificate for test servers."""

import subprocess
from pathlib import Path


def self_signed(folder: Path) -> tuple[Path, Path]:
    """Writes a certificate for localhost and its key into `folder`, and returns their paths."""
    certificate, key = folder / "server.crt", folder / "server.key"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=localhost"
    subprocess.run(
        ["openssl", *options.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    key.chmod(0o600)
    return certificate, key
