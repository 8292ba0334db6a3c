"""The report, as headless Chromium shows it."""

import base64
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

import cl_fast
from cl_fast._cli.commands import main
from cl_fast._synthetic import planted

pytest.importorskip("cl_fast._report.page", reason="needs the extra 'report'", exc_type=ImportError)
Image = pytest.importorskip("PIL.Image")
pytestmark = pytest.mark.slow

NAMES = ["<script>document.title='x'</script>", "$x$", "고양이", 'a & "b" {{ 1 }}', "\\frac\x00"]


def chart_texts(page, chart):
    svg = base64.b64decode(page.get_attribute(chart, "src").partition(",")[2])
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_names_stay_text_and_rows_can_be_filtered(show, tmp_path):
    labels, probs, _ = planted(3000, 5)
    labels[0] = -1
    ids = [f"<img src=x onerror=alert({row})>" for row in range(3000)]
    result = cl_fast.audit(labels, probs, class_names=NAMES, ids=ids, ignore_label=-1)
    result.report(tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    assert f"{result.n_issues} of 3,000" in page.title()
    assert "1 row was skipped" in page.inner_text("#cautions")
    assert page.locator(".item .id").first.inner_text() == result.issues["id"][0].as_py()
    for chart in ("#heatmap", "#bars"):
        assert {"$x$", "고양이", NAMES[3], "<script>document.tit…"} <= set(chart_texts(page, chart))
    for index, name in enumerate(NAMES[:4]):
        page.select_option("#filter", str(index))
        assert set(page.locator(".item:visible .given").all_text_contents()) == {name}
    page.select_option("#role", "suggested")
    assert set(page.locator(".item:visible .suggested").all_text_contents()) == {NAMES[3]}
    assert "<script>" not in result._repr_html_()
    assert "고양이" in result._repr_html_()


@pytest.mark.parametrize(("n_rows", "n_classes"), [(2000, 2), (30_000, 1000), (1500, 21_841)])
def test_any_number_of_classes(n_rows, n_classes, show, tmp_path):
    names = [f"{index} {'long ' * 200}" for index in range(n_classes)]
    cl_fast.audit(*planted(n_rows, n_classes)[:2], class_names=names, check_alignment=False).report(tmp_path / "a.html")
    assert (tmp_path / "a.html").stat().st_size < 2_500_000
    assert sum(" long" in text for text in chart_texts(show(tmp_path / "a.html"), "#heatmap")) == 2 * min(n_classes, 20)


def test_only_pairs_confused_both_ways_are_marked(show, tmp_path):
    _, probs, labels = planted(6000, 6, accuracy=0.999)
    swapped = np.where(np.arange(6000) % 4 == 0, np.array([1, 0, 3, 3, 4, 5])[labels], labels)
    cl_fast.audit(swapped, probs).report(tmp_path / "a.html")
    marked = show(tmp_path / "a.html").locator("#pairs tr:has(.merge) td:first-child")
    assert sorted(marked.all_inner_texts()) == ["0", "1"]


def test_nothing_flagged(show, tmp_path):
    cl_fast.audit([0, 1], np.eye(2)).report(tmp_path / "a.html")
    assert "No row was flagged" in show(tmp_path / "a.html").inner_text("body")


def test_pictures_come_only_from_under_the_root(show, tmp_path):
    labels, probs, _ = planted(400, 3)
    ids, root = [f"{row}.png" for row in range(400)], tmp_path / "pictures"
    root.mkdir()
    worst = cl_fast.audit(labels, probs).issues["row"].to_pylist()
    for row in worst:
        Image.new(("RGB", "P", "I;16", "LA")[row % 4], (300, 200)).save(root / ids[row])
    Image.new("RGB", (9, 9)).save(tmp_path / "private.png")
    ids[worst[0]], ids[worst[1]] = "../private.png", str(tmp_path / "private.png")
    (root / ids[worst[2]]).write_text("not a picture")
    cl_fast.audit(labels, probs, ids=ids).save(tmp_path / "out")
    assert CliRunner().invoke(main, ["report", str(tmp_path / "out"), "--images", str(root)]).exit_code == 0
    page = show(tmp_path / "out" / "report.html")
    assert page.locator("#rows img").count() == len(worst) - 3
    assert "3 pictures could not be read" in page.inner_text("#cautions")
    with pytest.raises(cl_fast.InputError, match="No id is the path"):
        cl_fast.load(tmp_path / "out").report(tmp_path / "b.html", tmp_path / "out")


def test_a_report_replaces_only_a_report_and_goes_with_its_result(tmp_path):
    for _ in range(2):
        assert CliRunner().invoke(main, ["demo", "--rows", "2000", "--out", str(tmp_path), "--report"]).exit_code == 0
    result = cl_fast.load(tmp_path)
    result.report(tmp_path / "report.html")
    with pytest.raises(cl_fast.InputError, match="not a cl_fast report"):
        result.report(tmp_path / "summary.json")
    result.save(tmp_path)
    assert not (tmp_path / "report.html").exists()
