"""The version of each format that users store."""

from mofkit_data.errors import InputError

VERSIONS = {"corpus": 1, "checkpoint": 2, "bundle": 4, "study": 1}


def check_version(name: str, found: object, where: object) -> None:
    if not isinstance(found, int):
        raise InputError(f"{where} is not a mofkit {name}: it has no format version")
    if found > VERSIONS[name]:
        raise InputError(
            f"{where} is a {name} of format {found}, and this mofkit reads up to format {VERSIONS[name]}; "
            "upgrade mofkit"
        )
