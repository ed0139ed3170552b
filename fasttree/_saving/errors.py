"""The version of the format, and what is raised for a model that cannot be opened."""

FORMAT = 1


class ModelFileError(ValueError):
    """A file is not a model, is damaged, or is from a later version of fasttree."""


def check_version(version: object) -> None:
    require(type(version) is int and version >= 1, "it has no format version")
    if version != FORMAT:
        raise ModelFileError(
            f"it has the newer format version {version}, and this fasttree reads up to {FORMAT}. "
            "Upgrade with: pip install --upgrade fasttree"
        )


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ModelFileError(otherwise)
