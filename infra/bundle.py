"""`make bundle`: zip the functions' code, and write a template that finds that zip in S3.

Usage: python infra/bundle.py CODE-FOLDER OUTPUT-FOLDER
"""

import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_EDITS = {
    "\nParameters:\n": """
Parameters:
  CodeBucket:
    Type: String
    Description: The bucket that holds waypost.zip, in the stack's region
  CodeKey:
    Type: String
    Description: Its key. Use a new one for each version, or the functions are not updated
""",
    "CodeUri: ../handler": "CodeUri: {Bucket: !Ref CodeBucket, Key: !Ref CodeKey}",
}


def write_zip(code: Path, target: Path) -> None:
    """Without times, so that the same code makes the same zip and Terraform sees no change."""
    with ZipFile(target, "w") as archive:
        for path in sorted(filter(Path.is_file, code.rglob("*"))):
            entry = ZipInfo(path.relative_to(code).as_posix())
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, path.read_bytes(), ZIP_DEFLATED)


def packaged(template: str) -> str:
    for old, new in _EDITS.items():
        if template.count(old) != 1:
            sys.exit(f"infra/template.yaml must have {old.strip()!r} once, for infra/bundle.py.")
        template = template.replace(old, new)
    return template


if __name__ == "__main__":
    code, output = map(Path, sys.argv[1:])
    write_zip(code, output / "waypost.zip")
    source = Path(__file__).with_name("template.yaml")
    (output / "template.yaml").write_text(packaged(source.read_text()))
