"""Prints tables of known content to PDF with Chromium and LibreOffice, in seeded random styles.

    generate.py OUTPUT_DIR SEED
    generate.py OUTPUT_DIR reports    copies the pages that reports.txt describes instead
    generate.py OUTPUT_DIR files      copies whole reference files, with the words that pdftotext finds as their "text"

Beside each document it writes NAME.json: {"tables": [{"style", "header", "rows"}], "text": all of its words}. The words of
the cells come from the corpora in ROOST_REFERENCE_DIR. A document with "is_prose" has no tables.
"""

import html
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

STYLES = ["grid", "row-rules", "booktabs", "shaded", "unruled", "column-rules"]
FONTS = ["DejaVu Sans", "DejaVu Serif", "Inter", "DejaVu Sans Condensed", "DejaVu Serif Condensed"]
NAMES = "Amount Balance Budget Capacity Count Cost Density Height Margin Price Quantity Rate Score Share Volume Weight".split()
CORPORA = Path(os.environ["ROOST_REFERENCE_DIR"], "data", "chunking_eval", "corpora")
WORDS = re.findall(r"\b[a-z]{2,12}\b", (CORPORA / "wikitexts.md").read_text() + (CORPORA / "state_of_the_union.md").read_text())
rng = random.Random()


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    numeric_columns: set[int]
    groups: list[tuple[str, int]] = field(default_factory=list)  # the name and column span of each group header


def make_text(low: int, high: int) -> str:
    start = rng.randrange(len(WORDS) - high)
    return " ".join(WORDS[start : start + rng.randint(low, high)]).capitalize()


def make_amount() -> str:
    return f"{rng.uniform(1, 10 ** rng.randint(2, 5)):,.2f}"


def make_ledger() -> Table:
    rows = []
    for _ in range(rng.choice([5, 9, 14, 60])):
        amounts = rng.sample([make_amount(), ""], 2)
        rows.append([f"{rng.randint(1, 28)} {rng.choice(['May', 'June', 'July'])}", make_text(2, 5), *amounts, make_amount()])
    return Table(["Date", "Details", "Paid out", "Paid in", "Balance"], rows, {2, 3, 4})


def make_statement() -> Table:
    years, rows = [str(2024 - i) for i in range(rng.randint(2, 4))], []
    for _ in range(rng.randint(2, 3)):
        rows.append([make_text(2, 3) + rng.choice([":", ""])] + [""] * len(years))
        for _ in range(rng.randint(2, 5)):
            formats = ["{:,}", "{:,}", "({:,})", "$\u00a0{:,}", "—"]
            rows.append([make_text(2, rng.choice([4, 4, 16]))] + [rng.choice(formats).format(rng.randint(1, 99999)) for _ in years])
    return Table(["", *years], rows, set(range(1, len(years) + 1)))


def make_results() -> Table:
    names, group_count = rng.sample(NAMES, rng.randint(2, 3)), 2
    width = len(names) * group_count
    rows = [[make_text(1, 2)] + [f"{rng.uniform(0, 100):.1f}" if rng.random() > 0.1 else "" for _ in range(width)] for _ in range(rng.randint(3, 9))]
    groups = [("", 1)] + [(make_text(1, 2), len(names)) for _ in range(group_count)]
    return Table(["Method", *names * group_count], rows, set(range(1, width + 1)), groups)


def make_catalog() -> Table:
    names = [f"{name} {rng.choice(['', 'per unit', 'in total'])}".strip() for name in rng.sample(NAMES, rng.randint(1, 3))]
    rows = [
        [f"{rng.choice('ABKX')}{rng.choice('LMT')}-{rng.randint(100, 9999)}", make_text(2, rng.choice([4, 22])), *(make_amount() for _ in names), rng.choice(["Open", "Closed", "On hold", ""])]
        for _ in range(rng.randint(3, 12))
    ]
    return Table(["Code", "Description", *names, "Status"], rows, set(range(2, 2 + len(names))))


def make_register() -> Table:
    header = ["Topic", "Owner", "Decision", "Remarks"][: rng.randint(2, 4)]
    limits = [3, 2, rng.choice([3, 18]), rng.choice([3, 12])]
    return Table(header, [[make_text(1, limit) for limit in limits[: len(header)]] for _ in range(rng.randint(4, 10))], set())


def render_table(table: Table, style: str, is_narrow: bool, is_chromium: bool) -> str:
    """Returns HTML that both producers understand: LibreOffice reads only attributes and some inline styles."""
    line = "0.5pt solid #000"
    tag, valign = rng.choice(["th", "th", "th", "td"]), rng.choice(["top", "top", "middle", "bottom"])
    number_align, header_align = rng.choice(["right", "right", "center", "left"]), rng.choice([None, None, "center"])
    padding = f"padding:{rng.choice([0, 1, 2, 4])}pt {rng.choice([3, 5, 8])}pt;"

    def render_cell(tag: str, text: str, column: int, index: int, span: int = 1) -> str:
        """index is the row's index in the body, or negative in the header."""
        css = {
            "grid": f"border:{line}",
            "row-rules": f"border-bottom:{line}",
            "booktabs": f"border-bottom:{line}" if index in (-1, len(table.rows) - 1) or span > 1 else "",
            "column-rules": f"border-left:{line};border-right:{line};" + (f"border-bottom:{line}" if index == -1 else ""),
        }.get(style, "")
        if style == "booktabs" and index == (-2 if table.groups else -1):
            css += f";border-top:{line}"
        shade = ' bgcolor="#dde4ee"' if style == "shaded" and index % 2 else ""
        align = "center" if span > 1 else index < 0 and header_align or (number_align if column in table.numeric_columns else "left")
        return f'<{tag} colspan={span} align={align} valign={valign}{shade} style="{padding if is_chromium else ""}{css}">{html.escape(text)}</{tag}>'

    head = "<tr>" + "".join(render_cell(tag, name, 0, -2, span) for name, span in table.groups) if table.groups else ""
    head += "<tr>" + "".join(render_cell(tag, name, c, -1) for c, name in enumerate(table.header))
    if rng.random() < 0.5:  # repeated on every page
        head = f"<thead>{head}</thead>"
    body = "".join("<tr style='break-inside:avoid'>" + "".join(render_cell("td", text, c, r) for c, text in enumerate(row)) for r, row in enumerate(table.rows))
    width = ' width="100%"' if is_narrow or rng.random() < 0.6 else ""
    return f'<table cellspacing=0 cellpadding={rng.choice([3, 5])}{width} style="border-collapse:collapse;font-size:inherit;margin:8pt 0">{head}{body}</table>'


def render_paragraph() -> str:
    return f"<p align={rng.choice(['left', 'justify'])}>" + " ".join(make_text(8, 20) + "." for _ in range(rng.randint(2, 5))) + "</p>"


def render_non_table() -> str:
    count = rng.randint(4, 9)
    match rng.randrange(5):
        case 0:
            tag = rng.choice(["ol", "ul"])
            return f"<{tag}>" + "".join(f"<li>{make_text(2, 25)}" for _ in range(count)) + f"</{tag}>"
        case 1:  # a table of contents
            pages = sorted(rng.sample(range(1, 200), count))
            return "<table width=100%>" + "".join(f"<tr><td>{i + 1} <td>{make_text(2, 4)} <td align=right>{page}" for i, page in enumerate(pages)) + "</table>"
        case 2:
            return "<pre>" + "".join(f"{rng.choice(WORDS):12} = {rng.randint(0, 999):<5} # {make_text(1, 2)}\n" for _ in range(count)) + "</pre>"
        case 3:  # two addresses
            cells = (f"<td><b>{title}</b><br>{make_text(2, 2)}<br>{rng.randint(1, 99)} {make_text(1, 1)} Road<br>{make_text(1, 1)} {rng.randint(10000, 99999)}" for title in ("Bill to", "Ship to"))
            return f"<table width=100%><tr>{''.join(cells)}</table>"
    return f"<div style='columns:{rng.randint(2, 3)}'>{render_paragraph()}{render_paragraph()}</div>"


def write_document(path: Path, has_tables: bool, is_two_column: bool) -> None:
    tables, body = [], ""
    for _ in range(6):
        body += render_paragraph()
        if not has_tables:
            body += render_non_table() + render_paragraph() + render_non_table()
            continue
        makers = [make_statement, make_register] if is_two_column else [make_ledger, make_statement, make_results, make_catalog, make_register]
        table, style = rng.choice(makers)(), rng.choice(STYLES)
        body += rng.choice(["", f"<p><b>Table {len(tables) + 1}: {make_text(2, 6)}</b></p>"]) + render_table(table, style, is_two_column, path.name.startswith("chromium"))
        tables.append({"style": style, "header": table.header, "rows": table.rows})
    css = f"font-family:'{rng.choice(FONTS)}';font-size:{7 if is_two_column else rng.choice([8, 9, 10])}pt;" + ("columns:2;column-gap:20pt" if is_two_column else "")
    path.write_text(f'<!doctype html><meta charset="utf-8"><style>body,td,th,p{{{css.split("columns")[0]}}}</style><body style="{css}">{body}')
    path.with_suffix(".json").write_text(json.dumps({"tables": tables, "is_prose": not has_tables, "text": html.unescape(re.sub("<[^>]*>", " ", body))}))


def write_report_pages(output_directory: Path) -> None:
    tables: dict[tuple[str, str], list[dict]] = {}
    for line in Path(__file__).with_name("reports.txt").read_text().splitlines():
        if line.startswith("@"):
            name, page, *header = line[1:].split("|")
            rows: list[list[str]] = []
            tables.setdefault((name, page), []).append({"style": name, "header": header, "rows": rows})
        elif not line.startswith("#"):
            rows.append(line.split("|"))
    for (name, page), page_tables in tables.items():
        path = output_directory / f"{Path(name).stem}-{page}.pdf"
        subprocess.run(["pdfseparate", "-f", page, "-l", page, CORPORA.parent.parent / "uda_fin" / name, path], check=True, capture_output=True)
        path.with_suffix(".json").write_text(json.dumps({"tables": page_tables}))


def write_reference_files(output_directory: Path) -> None:
    for name in ("documents/multicolumn", "documents/pdflatex-outline", "documents/SPARSE-2024-INV-1234_borderless_table", "uda_fin/ABMD_2012"):
        source = CORPORA.parent.parent / f"{name}.pdf"
        text = subprocess.run(["pdftotext", source, "-"], check=True, capture_output=True, text=True).stdout
        (output_directory / source.name).write_bytes(source.read_bytes())
        (output_directory / f"{source.stem}.json").write_text(json.dumps({"tables": [], "text": text}))


def main() -> None:
    output_directory = Path(sys.argv[1]).resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    if write_files := {"reports": write_report_pages, "files": write_reference_files}.get(sys.argv[2]):
        write_files(output_directory)
        return
    rng.seed(int(sys.argv[2]))
    with tempfile.TemporaryDirectory() as profile:
        for producer in ("chromium", "libreoffice"):
            paths = [output_directory / f"{producer}-{'tables' if i < 10 else 'prose'}-{i}.html" for i in range(12)]
            for i, path in enumerate(paths):
                write_document(path, has_tables=i < 10, is_two_column=producer == "chromium" and i < 2)
            if producer == "chromium":
                commands = [["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--no-pdf-header-footer", f"--user-data-dir={profile}/chromium", f"--print-to-pdf={path.with_suffix('.pdf')}", path] for path in paths]
            else:
                commands = [["soffice", f"-env:UserInstallation=file://{profile}/office", "--headless", "--infilter=HTML (StarWriter)", "--convert-to", "pdf", "--outdir", output_directory, *paths]]
            for command in commands:
                subprocess.run(command, check=True, capture_output=True)


if __name__ == "__main__":
    main()
