"""The version of the file format, and the error for a model that cannot be loaded."""

from typing import Any

FORMAT = 1


class ModelFileError(ValueError):
    """Error raised when a saved model cannot be loaded.

    `load` raises it if the file is not a fasttree model, is damaged, or has a newer format than
    this version of fasttree reads. Unpickling raises it for a newer format too. The message gives
    the cause.

    Examples
    --------
    >>> import io
    >>> import fasttree
    >>> try:
    ...     fasttree.load(io.BytesIO(b"not a model"))
    ... except fasttree.ModelFileError as error:
    ...     print("not written by fasttree.save" in str(error))
    True
    """


def version_state() -> dict[str, Any]:
    """Return the format and library versions that every file and pickle records."""
    from fasttree import __version__

    return {"format": FORMAT, "written_by": f"fasttree {__version__}"}


def check_version(state: dict[str, Any]) -> None:
    version = state.get("format")
    require(type(version) is int and version >= 1, "it has no format version")
    if version != FORMAT:
        writer = str(state.get("written_by", "a later version of fasttree"))[:40]
        raise ModelFileError(
            f"it was written by {writer!r} in the newer format version {version}, but "
            f"{version_state()['written_by']} reads formats up to {FORMAT}. Open it with the "
            "version that wrote it, or a later one"
        )


def require(condition: object, reason: str) -> None:
    """Raise ModelFileError unless the condition holds. The reason follows "Cannot load ...:"."""
    if not condition:
        raise ModelFileError(reason)
