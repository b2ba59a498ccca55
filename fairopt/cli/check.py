"""`check`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import notify, show, show_json, show_table
from fairopt.cli.pages import check_page_path, write_page


def check(
    model_dir: options.ModelFolder,
    file: Annotated[Path, typer.Argument(help="New rows, with their groups.")],
    max_gap: options.MaxGap = None,
    min_ratio: options.MinRatio = None,
    floor: options.Floor = None,
    ceiling: options.Ceiling = None,
    confidence: Annotated[
        float | None, option("--confidence", "C", "Default: the model's own, or 0.95.")
    ] = None,
    sensitive: Annotated[
        list[str] | None, option("--sensitive", "COL", "Its study's groups, if the model asks.")
    ] = None,
    out: options.Page = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
) -> None:
    """Test a model's confirmed limits, or others, on new rows. Exits with 3 if one is broken."""
    from fairopt.io.reading import read_table
    from fairopt.metrics.limits import Limits
    from fairopt.model.card import confirmation_text
    from fairopt.model.checking import check_table, settings_of
    from fairopt.model.served import load_model

    out, model = out and check_page_path(out, force), load_model(model_dir)
    limits = Limits(**options.stated_limits(max_gap, min_ratio, floor, ceiling))
    settings = settings_of(model, sensitive or [])
    table = read_table(
        file, model.columns, sheet=sheet, encoding=encoding, decimal=decimal, dates=dates
    )
    result = check_table(model, table, settings, limits, confidence)
    notify(result.notices)
    if out:
        about = {
            "card": model.card,
            "labels": model.labels,
            "confirmation": confirmation_text(model.card, beside_intervals=False),
        }
        write_page(out, "check.html", check=result, source=file.name, **about)
    if as_json:
        show_json(asdict(result))
    else:
        rows = [[one["column"], one["psi"], one["state"], one["missing"]] for one in result.drift]
        show_table(["column", "drift (PSI)", "", "missing"], rows, left=(0, 2))
        show(
            "\n".join(
                ["", *result.sentences(), f"Verdict on {result.rows:,} rows: {result.verdict}."]
            )
        )
    if result.verdict == "broken":
        raise typer.Exit(3)
