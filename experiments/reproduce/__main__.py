"""Reproduce the figures of Pouransari and Ghili and of Koo, and test their claims.

python -m experiments.reproduce [--only=sst] [--data=sample]

--only takes sst (curves, ranks, ensemble, negation, syntax_tree), imdb (penalty, skip_gram,
methods, words, word_vectors), or single studies. Run the same command again to resume.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import rich

from experiments.common import script
from experiments.datasets import imdb, sst
from experiments.datasets.sources import SAMPLE
from experiments.reports.blocks import ReportFigure, Section, build_table
from experiments.reports.page import write_page
from experiments.reports.provenance import collect_provenance, format_dataset_checksum
from experiments.reproduce.claims import StudyResult, build_claims_table, format_claims_markdown
from rntn_jax.errors import InputError
from rntn_jax.files.atomic import write_text

# These repeat the keys of each module's `STUDIES`, so that only the selected modules are imported.
_STUDY_NAMES = {
    "sst": ("curves", "ranks", "ensemble", "negation", "syntax_tree"),
    "imdb": ("penalty", "skip_gram", "methods", "words", "word_vectors"),
}
_REPORT_FILE_NAME = "report.html"
_CLAIMS_DESCRIPTION = (
    "These are the claims of Pouransari and Ghili. One holds if its entire confidence interval is "
    "above the threshold, does not hold if the entire interval is below it, and is otherwise "
    "unclear. Tree networks have the paper's settings. Points are percentage points of accuracy."
)
StudyFunctions = dict[str, Callable[[], StudyResult]]


def main() -> None:
    names_by_dataset = _select_studies()
    output_directory = script.resolve_output_directory("reproduce", [_REPORT_FILE_NAME])
    studies: StudyFunctions = {}
    checksums = {}
    # Load every dataset before running any study, to fail early if one is missing.
    for dataset_name, study_names in names_by_dataset.items():
        load_fn = {"sst": _load_sst_studies, "imdb": _load_imdb_studies}[dataset_name]
        all_studies, checksums[dataset_name.upper()] = load_fn(output_directory / "measurements")
        studies |= {name: all_studies[name] for name in study_names}

    results = []
    for name, study_fn in studies.items():
        start_time = time.perf_counter()
        results.append(study_fn())
        for block in results[-1].section.blocks:
            if isinstance(block, ReportFigure):
                block.save(output_directory / "figures")
        print(f"Finished {name} in {time.perf_counter() - start_time:.0f} s.", file=sys.stderr)

    sections = [result.section for result in results]
    is_synthetic = script.DATA.value == SAMPLE
    if claims := [claim for result in results for claim in result.claims]:
        sections.insert(0, Section("The claims", _CLAIMS_DESCRIPTION, [build_claims_table(claims)]))
        warning = "From the synthetic sample, not real data.\n\n" * is_synthetic
        write_text(output_directory / "claims.md", warning + format_claims_markdown(claims))
        rows = ((claim.statement, claim.metric, claim.outcome) for claim in claims)
        rich.print(build_table("", ["Claim", "Metric", "Outcome"], rows, n_text_columns=3))
    title = "Two studies of sentiment analysis, reproduced"
    report_path = output_directory / _REPORT_FILE_NAME
    write_page(report_path, title, sections, collect_provenance(checksums), is_synthetic)
    print(f"Wrote {report_path}" + ", from the synthetic sample, not real data." * is_synthetic)


def _select_studies() -> dict[str, list[str]]:
    """Return the names of the studies that --only selects, by dataset name."""
    parts = script.get_selected_parts([*_STUDY_NAMES, *_STUDY_NAMES["sst"], *_STUDY_NAMES["imdb"]])
    names_by_dataset = {
        dataset_name: selected_names
        for dataset_name, names in _STUDY_NAMES.items()
        if (selected_names := [name for name in names if name in parts or dataset_name in parts])
    }
    if len(names_by_dataset) > 1 and script.DATA.value not in (None, SAMPLE):
        raise InputError(
            "--data specifies one dataset, but the selected studies need two. Add --only=sst or "
            "--only=imdb, or put both datasets in the directory RNTN_DATA."
        )
    return names_by_dataset


def _load_sst_studies(cache_directory: Path) -> tuple[StudyFunctions, str]:
    """Load the treebank, and return its studies and its checksum."""
    from experiments.reproduce import tree_studies
    from experiments.reproduce.tree_measurements import TreeMeasurements

    treebank = sst.load_treebank(script.DATA.value, script.ENCODING.value)
    measurements = TreeMeasurements(treebank, cache_directory, script.SEED.value)
    studies: StudyFunctions = {
        name: partial(study_fn, measurements) for name, study_fn in tree_studies.STUDIES.items()
    }
    return studies, format_dataset_checksum(sst.SOURCE, treebank)


def _load_imdb_studies(cache_directory: Path) -> tuple[StudyFunctions, str]:
    """Load the reviews, and return their studies and their checksum."""
    from experiments.reproduce import review_studies, word_studies
    from experiments.reproduce.review_measurements import ReviewMeasurements

    dataset = imdb.load_reviews(script.DATA.value, script.ENCODING.value)
    measurements = ReviewMeasurements(dataset, cache_directory, script.SEED.value)
    studies: StudyFunctions = {
        name: partial(study_fn, measurements)
        for name, study_fn in (review_studies.STUDIES | word_studies.STUDIES).items()
    }
    return studies, format_dataset_checksum(imdb.SOURCE, dataset)


if __name__ == "__main__":
    script.run_script(main, has_parts=True)
