"""Telling what kind of input a location is."""

from pathlib import PurePosixPath

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.sources.folders import folder_source, image_source
from forgery_ray.sources.manifests import manifest_source
from forgery_ray.sources.source import Source
from forgery_ray.sources.tables import READERS

OTHER_TABLES = (".json", ".txt", ".xls", ".xlsx", ".ods", ".gz", ".zip")


def open_source(location: str, output: str) -> Source:
    """Check the input and return its items. Nothing under `output` counts as input."""
    with storage.as_usage_error():
        if not storage.is_file(location):
            return folder_source(location, output)
        if location.startswith(storage.join(output, "verdicts", "")):
            raise UsageError(f"{location} is part of the output; choose another output folder.")
        if (suffix := PurePosixPath(location).suffix.lower()) in OTHER_TABLES:
            raise UsageError(f"A manifest must end in one of {', '.join(READERS)}, and {location} does not.")
        if read_table := READERS.get(suffix):
            source = manifest_source(location, read_table)
            if next(source.items(), None) is None:
                raise UsageError(f"{location} lists no images.")
            return source
        return image_source(location)
