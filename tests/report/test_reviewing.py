"""People review rows in the report, and download and load their decisions."""

import csv

import numpy as np
import pyarrow as pa
import pytest

import cl_fast
from cl_fast._synthetic import planted

pytest.importorskip("cl_fast._report.page", reason="needs the extra 'report'", exc_type=ImportError)
pytestmark = pytest.mark.slow


ANIMALS = ["cat", "=dog()", 'red, "sly" fox', "007"]


@pytest.fixture
def reviewed(show, tmp_path):
    """A page, its result, and a function that downloads the decisions."""
    labels, probs, _ = planted(20_000, 4)
    ids = [("=1+", "00", "it's ", 'a,"b";')[row % 4] + str(row) for row in range(20_000)]
    texts = [f"</script><b>text</b> {row}" for row in range(20_000)]
    table = pa.table({"key": ids, "text": texts, "label": labels})
    options = {"class_names": ANIMALS, "id_col": "key", "show_cols": "text", "spot_check": 40}

    def audit(**more):
        return cl_fast.audit(table, probs, **options, **more)

    audit().report(tmp_path / "a.html", rows=2000)
    page = show(tmp_path / "a.html")

    def download(page=page):
        with page.expect_download() as download:
            page.click("#download")
        download.value.save_as(tmp_path / "decisions.csv")
        with open(tmp_path / "decisions.csv", encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return page, audit, download


def test_rows_are_reviewed_by_keys_and_mouse(reviewed, tmp_path):
    page, audit, download = reviewed
    worst = audit().issues[:2000].to_pylist()
    assert page.locator(".item").count() == 2000
    assert page.locator(".item").first.bounding_box()["y"] < 350
    assert page.locator(".item .text").first.inner_text() == worst[0]["text"]
    other = next(name for name in ANIMALS if name not in (worst[3]["given_label"], worst[3]["suggested_label"]))
    for key in "krdo":
        page.keyboard.press(key)
    page.keyboard.type("no such class\n")
    page.fill("#label", other)
    for key in ("Enter", "d", "u", "ArrowDown", "k", "Control+z"):
        page.keyboard.press(key)
    page.locator(".item .drop").nth(1999).click()
    assert page.inner_text("#count") == "5 of 2,000 reviewed"
    page.reload()
    assert page.inner_text("#count") == "5 of 2,000 reviewed"
    lines = download()
    assert not any(
        cell.startswith(("=", "0")) for line in lines for cell in (line["id"], line["label"], line["given_label"])
    )
    expected = [("keep", ""), ("relabel", worst[1]["suggested_label"]), ("drop", "")]
    expected += [("relabel", other), ("drop", "")]
    verdicts = {each["current_row"]: each for each in audit(decisions=tmp_path / "decisions.csv").verdicts.to_pylist()}
    found = [verdicts[issue["row"]] for issue in worst[:4] + worst[-1:]]
    assert [(each["verdict"], each["label"]) for each in found] == expected


def test_filters_and_the_blind_spot_check(reviewed, tmp_path):
    page, audit, download = reviewed
    page.select_option("#pair", "0 1")
    assert set(page.locator(".item:visible .given").all_text_contents()) == {ANIMALS[0]}
    assert set(page.locator(".item:visible .suggested").all_text_contents()) == {ANIMALS[1]}
    page.click("#tab-sample")
    assert page.locator(".item:visible").count() == 40
    assert not {"Suggested", "score", "%"} & set(page.inner_text("#rows").split())
    for key in "k" * 30 + "d" * 10:
        page.keyboard.press(key)
    download()
    result = audit()
    assert result.measure(tmp_path / "decisions.csv").n_reviewed == 40
    result.report(tmp_path / "a.html")
    page.reload()
    assert f"{result.measure().error_rate.estimate:.1%}" in page.locator(".measured").first.inner_text()


def test_loading_decisions_loses_none(reviewed, show, tmp_path):
    page, audit, download = reviewed
    first, second = audit().issues[:2].to_pylist()
    with open(tmp_path / "old.csv", "w", newline="") as file:
        rows = [["ID", "Verdict", "Label"], [first["id"], "Relabel", first["suggested_label"]], ["=1+0", "drop", ""]]
        csv.writer(file, delimiter=";").writerows([*rows, ["", "", ""]])
    page.set_input_files("#file", tmp_path / "old.csv")
    page.wait_for_selector("text=Loaded 2 verdicts")
    assert page.inner_text("#count").startswith("1 of")
    (tmp_path / "bad.csv").write_text(f"row,verdict,label\n{second['row']},unicorn,\n")
    page.set_input_files("#file", tmp_path / "bad.csv")
    page.wait_for_selector("text=unicorn")
    assert [line["verdict"] for line in download()] == ["relabel", "drop"]
    audit(decisions=tmp_path / "decisions.csv").report(tmp_path / "b.html")
    later = show(tmp_path / "b.html")
    later.keyboard.press("k")
    assert [line["verdict"] for line in download(later)] == ["relabel", "drop", "keep"]


def test_verdicts_follow_their_ids_through_a_shuffle(show, tmp_path):
    labels, probs, _ = planted(600, 3)
    for name, order in (("a.html", np.arange(600)), ("b.html", np.random.default_rng(0).permutation(600))):
        cl_fast.audit(labels[order], probs[order], ids=order).report(tmp_path / name)
    page = show(tmp_path / "a.html")
    for key in "d" * 30 + "r" * 10:
        page.keyboard.press(key)
    dropped = set(page.locator(".item[data-verdict=drop] .id").all_text_contents())
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(tmp_path / "a.csv")
    pytest.importorskip("pandas").read_csv(tmp_path / "a.csv").to_csv(tmp_path / "b.csv", index=False, sep="|")
    page.goto((tmp_path / "b.html").as_uri())
    assert page.inner_text("#count").startswith("0 of")
    page.set_input_files("#file", tmp_path / "b.csv")
    page.wait_for_selector("text=Loaded 40 verdicts")
    assert set(page.locator(".item[data-verdict=drop] .id").all_text_contents()) == dropped


def test_corrections_are_carried_through_a_second_round(show, tmp_path):
    labels, probs, _ = planted(600, 3)
    ids = [f"k{row}" for row in range(600)]

    def review(labels, name, **options):
        result = cl_fast.audit(labels, probs, ids=ids, **options)
        result.report(tmp_path / f"{name}.html")
        page = show(tmp_path / f"{name}.html")
        for key in "r" * 10:
            page.keyboard.press(key)
        with page.expect_download() as download:
            page.click("#download")
        download.value.save_as(tmp_path / f"{name}.csv")
        cl_fast.clean(labels, result, tmp_path / name, decisions=tmp_path / f"{name}.csv")
        return np.load(tmp_path / name / "labels.npy")

    twice = review(review(labels, "first"), "second", decisions=tmp_path / "first.csv")
    assert (tmp_path / "second.csv").read_bytes().startswith((tmp_path / "first.csv").read_bytes())
    result = cl_fast.audit(labels, probs, ids=ids)
    assert (
        cl_fast.clean(labels, result, tmp_path / "both", decisions=tmp_path / "second.csv", ids=ids).n_relabelled == 20
    )
    assert np.array_equal(np.load(tmp_path / "both" / "labels.npy"), twice)


def test_a_dispute_is_shown_and_settled(reviewed, show, tmp_path):
    page, audit, download = reviewed
    row = audit().issues["row"][0].as_py()
    page.fill("#reviewer", "Ann")
    page.locator(".item .keep").first.click()
    download()
    (tmp_path / "bob.csv").write_text(f"row,verdict,reviewer\n{row},drop,Bob\n")
    audit(decisions=[tmp_path / "decisions.csv", tmp_path / "bob.csv"]).report(tmp_path / "b.html")
    later = show(tmp_path / "b.html")
    later.click("#tab-disputed")
    assert later.inner_text(".item .state") == "Disputed. Ann: keep; Bob: drop"
    later.locator(".item .drop").click()
    download(later)
    assert audit(decisions=tmp_path / "decisions.csv").verdicts["status"].to_pylist() == ["replaced"] * 2 + ["applies"]


def test_two_people_at_one_browser(reviewed):
    page, _, download = reviewed
    for name, button in (("Ann", "keep"), ("Bob", "drop")):
        page.fill("#reviewer", name)
        page.locator(f".item .{button}").first.click()
    assert page.locator(".item .state").first.inner_text() == "Disputed. Ann: keep; Bob: drop"
    assert {(line["reviewer"], line["verdict"]) for line in download()} == {("Ann", "keep"), ("Bob", "drop")}
    page.click("#undo")
    assert [(line["reviewer"], line["verdict"]) for line in download()] == [("Ann", "keep")]


def test_row_numbers_that_name_other_examples_are_refused(show, tmp_path):
    labels, probs, _ = planted(600, 3)
    order = labels.argsort(kind="stable")
    table = pa.table({"label": labels, "text": [f"text {row}" for row in range(600)]})

    def audit(order, **options):
        return cl_fast.audit(table.take(order), probs[order], show_cols=["text", "label"], **options)

    audit(order).report(tmp_path / "a.html")
    page = show(tmp_path / "a.html")
    for key in "d" * 40:
        page.keyboard.press(key)
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(file := tmp_path / "decisions.csv")
    assert audit(order, decisions=file).summary["n_reviewed"] == 40
    assert cl_fast.clean(table.take(order), audit(order), tmp_path / "out", decisions=file).n_dropped == 40
    shifted = np.roll(order, 1)
    with pytest.raises(cl_fast.InputError, match="another example"):
        audit(shifted, decisions=file)
    with pytest.raises(cl_fast.InputError, match="another example"):
        cl_fast.clean(table.take(shifted), audit(shifted), tmp_path / "shifted", decisions=file)
    audit(shifted).report(tmp_path / "b.html")
    later = show(tmp_path / "b.html")
    later.set_input_files("#file", file)
    later.wait_for_selector("text=another example")
