"""The version of the format, and what is raised for a model that cannot be opened."""

from typing import Any

FORMAT = 1


class ModelFileError(ValueError):
    """A file is not a model, is damaged, or is from a later version of fasttree."""


def version_state() -> dict[str, Any]:
    """Return what a file or a pickle says of its writer."""
    from fasttree import __version__

    return {"format": FORMAT, "written_by": f"fasttree {__version__}"}


def check_version(state: dict[str, Any]) -> None:
    version = state.get("format")
    require(type(version) is int and version >= 1, "it has no format version")
    if version != FORMAT:
        writer = str(state.get("written_by", "a later version of fasttree"))[:40]
        raise ModelFileError(
            f"it was written by {writer!r} in the newer format version {version}, and "
            f"{version_state()['written_by']} reads up to {FORMAT}. Open it with the version that "
            "wrote it, or a later one"
        )


def require(condition: object, reason: str) -> None:
    if not condition:
        raise ModelFileError(reason)
