"""Reading stored JSON files that carry a format version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from echocast.errors import InputError


@contextmanager
def stored_json(path: Path, version: int, name: str = "") -> Iterator[dict[str, Any]]:
    """Yield a JSON file of format `version` or older. Whatever the block cannot use is damage.

    Args:
        name: What messages call the file, if not by its path.
    """
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > version:
            raise InputError(f"{name or path} was saved by a newer EchoCast. Upgrade to open it.")
        yield stored
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{name or path} is damaged or has been deleted.") from error
