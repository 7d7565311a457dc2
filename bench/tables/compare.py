"""Scores the text of Roost, pdftotext and markitdown against documents of known content.

    compare.py DIRECTORY NAME=PROGRAM...

DIRECTORY holds PDF and HTML files, each beside a JSON file in the format that generate.py describes. "text" may be
missing. Each PROGRAM is a build of main.go. The names pdftotext and markitdown need no program.
"""

import json
import re
import subprocess
import sys
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path


def extract_texts(tool: str, paths: list[Path], output_directory: Path) -> None:
    name, _, program = tool.partition("=")
    output_directory.mkdir(exist_ok=True)
    if program:
        subprocess.run([program, output_directory, *paths], check=True)
        return
    for path in paths:
        output = output_directory / f"{path.name}.txt"
        if output.exists():
            continue
        if name == "markitdown":
            from markitdown import MarkItDown

            output.write_text(MarkItDown().convert(path).text_content)
        elif path.suffix == ".pdf":
            subprocess.run(["pdftotext", "-layout", path, output], check=True)


def normalize(text: str) -> str:
    """Removes what extractors write differently: spaces, currency signs, dot leaders, hyphens and emphasis."""
    return re.sub(r"[\s$*\\-]|\.{2,}|(?: \.)+", "", unicodedata.normalize("NFKC", text))


def count_words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", unicodedata.normalize("NFKC", text)))


def find_row(row: list[str], lines: list[str], start: int) -> int | None:
    """Returns the index of a line that has all of the row's cells in order, preferably from start on."""
    cells = [cell for cell in map(normalize, row) if cell]
    for index in [*range(start, len(lines)), *range(start)]:
        offset = 0
        for cell in cells:
            if (offset := lines[index].find(cell, offset)) < 0:
                break
            offset += len(cell)
        else:
            return index
    return None


def check_columns(row: list[str], header: list[str], lines: list[str], index: int) -> str:
    """Returns "named" if every value is a cell with its column's name, as a label or in the same position of a header line
    above it; "misnamed" if a value has the label of another column; and otherwise "unnamed"."""
    fields, names = lines[index].split("|"), [normalize(name) for name in header]
    header_fields = next((line.split("|") for line in reversed(lines[:index]) if "|" in line and all(name in line for name in names)), [])
    result, position = "named", 0
    for name, value in zip(names, map(normalize, row)):
        if not (value := value.rstrip(".")):  # the first dot of a leader may be attached to a cell
            continue
        match = next((i for i in range(position, len(fields)) if fields[i].rstrip(".") == value or fields[i].rstrip(".").endswith(":" + value)), None)
        if match is None:
            result = "unnamed"
            continue
        label, position = fields[match].rstrip(".").removesuffix(value), match + 1
        if label and name not in label and not label.startswith("column"):
            return "misnamed"
        if name not in (label or "".join(header_fields[match : match + 1])):
            result = "unnamed"
    return result


def score_document(truth: dict, text: str, is_verbose: bool) -> dict[str, Counter[str]]:
    """Returns counts for the whole document, under "", and for each table style."""
    scores: dict[str, Counter[str]] = defaultdict(Counter)
    expected_words = count_words(truth.get("text", ""))
    scores[""].update(words=expected_words.total(), lost=(expected_words - count_words(text)).total())
    if truth.get("is_prose"):
        scores[""].update(false_rows=sum("|" in line for line in text.splitlines()))
    lines, start = [normalize(line) for line in text.split("\n")], 0
    for table in truth["tables"]:
        for row in table["rows"]:
            if sum(map(bool, row)) < 2:
                continue
            index = find_row(row, lines, start)
            outcomes = ["rows"] if index is None else ["rows", "intact", check_columns(row, table["header"], lines, index)]
            start = start if index is None else index
            if is_verbose and "named" not in outcomes:
                print(" ", table["style"], outcomes[-1], row, file=sys.stderr)
            scores[""].update(outcomes)
            scores[table["style"]].update(outcomes)
    return scores


def main() -> None:
    is_verbose = "-v" in sys.argv
    directory, *tools = (argument for argument in sys.argv[1:] if argument != "-v")
    paths = sorted(Path(directory).glob("*.pdf")) + sorted(Path(directory).glob("chromium-tables*.html"))
    print("tool | set | rows | intact | named | misnamed | words lost | false rows")
    for tool in tools:
        name = tool.partition("=")[0]
        extract_texts(tool, paths, Path(directory, name))
        totals: dict[str, Counter[str]] = defaultdict(Counter)
        for path in paths:
            if (output := Path(directory, name, f"{path.name}.txt")).exists():
                if is_verbose:
                    print(path.name, file=sys.stderr)
                for style, counts in score_document(json.loads(path.with_suffix(".json").read_text()), output.read_text(), is_verbose).items():
                    if path.suffix == ".pdf" or not style:
                        totals[f"{path.suffix[1:]} {style}".strip()].update(counts)
        for key, counts in sorted(totals.items()):
            shares = " | ".join(f"{counts[outcome] / max(counts['rows'], 1):.1%}" for outcome in ("intact", "named", "misnamed"))
            print(f"{name} | {key} | {counts['rows']} | {shares} | {counts['lost']} of {counts['words']} | {counts['false_rows']}")


if __name__ == "__main__":
    main()
