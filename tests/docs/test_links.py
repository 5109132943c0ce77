"""The pages link to what exists, and name what the product has."""

import inspect
import re
from typing import get_args

import pytest
from pydantic import BaseModel

from kanbench import KANRegressor
from kanbench.models.equation.storage import ModelRecord
from kanbench.network.library import FUNCTIONS
from kanbench.pipeline.cli.arguments import parser_for
from scripts.manual.pages import ROOT, all_pages, read

DOCS = ROOT / "docs"


def prose(page):
    return re.sub(r"^```.*?^```$|<!--.*?-->", "", read(page), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if not target.startswith(("http://", "https://")):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def named_in(page):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", prose(DOCS / page)))))


@pytest.mark.parametrize("page", all_pages(), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    broken = [
        f"{path.relative_to(ROOT)}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {path for path, _ in links(index)} == {index}


def test_every_setting_and_option_is_in_the_reference():
    assert set(inspect.signature(KANRegressor).parameters) - named_in("python.md") == set()
    options = set(re.findall(r"--[a-z-]+", parser_for("fit").format_usage()))
    assert options - named_in("command-line.md") == set()


def keys(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            yield from keys(field.annotation)
    for inner in get_args(annotation):
        yield from keys(inner)


def test_the_model_format_has_every_key_and_function():
    assert {*keys(ModelRecord), *FUNCTIONS} - named_in("model-format.md") == set()
