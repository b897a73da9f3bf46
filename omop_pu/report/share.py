"""The shareable files: a pure function of the shared results and the site's name."""

from omop_pu.report.exports.csv_files import csv_tables
from omop_pu.report.exports.summarised_result import UNKNOWN_CDM, summarised_result
from omop_pu.report.figures.estimates import draw_pictures
from omop_pu.report.html.page import report_page
from omop_pu.report.text.methods_paragraph import methods_file
from omop_pu.results.models import SharedResults, require_shared


def rendered_files(results: SharedResults, cdm_name: str = UNKNOWN_CDM) -> dict[str, str | bytes]:
    """The content of each file, by its path inside share/. All but the PNG files are text."""
    require_shared(results)
    pictures = draw_pictures(results)
    return {
        **{f"{name}.csv": text for name, text in csv_tables(results).items()},
        **{f"figures/{name}.svg": picture.svg for name, picture in pictures.items()},
        **{f"figures/{name}.png": picture.png for name, picture in pictures.items()},
        "methods.txt": methods_file(results),
        "summarised_result.csv": summarised_result(results, cdm_name),
        "results.json": results.model_dump_json(indent=2) + "\n",
        "report.html": report_page(results, pictures, cdm_name),
    }
