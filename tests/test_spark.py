import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import METHODS, assert_close, assert_same_estimates, lib, members, python, tied

import cl_fast
from cl_fast._synthetic import planted, planted_features

sql = pytest.importorskip("pyspark.sql", reason="needs the extra 'spark'")
F = pytest.importorskip("pyspark.sql.functions")
SparkEngine = pytest.importorskip("cl_fast._engines.spark.engine").SparkEngine
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("java"), reason="needs Java 17"),
    pytest.mark.filterwarnings("ignore"),
]

LABELS, PROBS = tied(6000, 6)
TABLE = pa.table({"id": np.arange(6000), "label": LABELS, "probs": pa.array(PROBS.tolist(), pa.list_(pa.float32()))})
LAYOUTS = [
    lambda df: df.repartition(3),
    lambda df: df.repartitionByRange(3, "label").sortWithinPartitions("label"),
    lambda df: df.repartition(4, F.col("id") < 10),  # skewed, and some are empty
]


def expected(table=TABLE, **options):
    return cl_fast.audit(table, **options)


def check(result, local):
    assert result.issues.toArrow().to_pydict() == local.issues.to_pydict()
    assert_same_estimates(result, local)


def check_cleaned(df, result, local, folder, action):
    cl_fast.clean(df, result, folder / action, action=action)
    cl_fast.clean(TABLE, local, folder / f"local {action}", action=action)
    found, wanted = (pq.read_table(folder / name).sort_by("id") for name in (action, f"local {action}"))
    assert found.to_pylist() == wanted.to_pylist()


def check_annotated(result, local, key="id"):
    annotated = result.annotate().select(key, "is_label_issue", "label_score", "suggested_label").toArrow().sort_by(key)
    assert np.array_equal(annotated["is_label_issue"], local.mask)
    assert annotated["label_score"].null_count == 0
    flagged = annotated.take(local.issues["row"])
    assert flagged["label_score"].to_pylist() == local.issues["score"].to_pylist()
    assert flagged["suggested_label"].to_pylist() == local.issues["suggested_label"].to_pylist()


@pytest.mark.parametrize(
    ("index", "settings"), list(enumerate([*({"method": method} for method in METHODS), {"threshold": 90}])), ids=str
)
def test_methods_and_partitions(index, settings, spark):
    df = LAYOUTS[index % 3](spark.createDataFrame(TABLE))
    check(cl_fast.spark.audit(df, "label", "probs", "id", **settings), expected(id_col="id", **settings))


def test_vectors_names_and_rows_without_ids(spark, tmp_path):
    from pyspark.ml.linalg import Vectors

    names = list("abcdef")
    vectors = [
        Vectors.dense(p) if row % 2 else Vectors.sparse(6, {i: p[i] for i in np.flatnonzero(p)})
        for row, p in enumerate(PROBS.tolist())
    ]
    rows = [(row / 2, names[label], vector) for row, (label, vector) in enumerate(zip(LABELS, vectors, strict=True))]
    df = spark.createDataFrame(rows, ["a.weight", "label", "probability"])
    result, local = cl_fast.spark.audit(df, class_names=names), cl_fast.audit(LABELS, PROBS, class_names=names)
    check(result, local)
    assert result.annotate().columns[:3] == df.columns
    assert np.array_equal(result.annotate().select("is_label_issue").toArrow()[0], local.mask)
    local.save(tmp_path)
    result.save(tmp_path)
    assert cl_fast.load(tmp_path).issues.to_pydict() == local.issues.to_pydict()
    assert not (tmp_path / "mask.npy").exists()


def test_many_partitions_merge_as_a_tree(spark):
    result = cl_fast.spark.audit(spark.createDataFrame(TABLE).repartition(10), id_col="id", method="confident_learning")
    check_annotated(result, expected(id_col="id", method="confident_learning"))


def test_errors_are_those_of_audit(spark):
    df = spark.createDataFrame(TABLE)
    with pytest.raises(cl_fast.InputError, match="1-based"):
        cl_fast.spark.audit(df.withColumn("label", F.col("label") + 1), id_col="id")
    with pytest.raises(cl_fast.InputError, match="label_col"):
        cl_fast.spark.audit(df.withColumnRenamed("label", "kind"))
    with pytest.raises(cl_fast.InputError, match="no rows"):
        cl_fast.spark.audit(df.limit(0), id_col="id")
    with pytest.raises(cl_fast.InputError, match="its own id"):
        cl_fast.spark.audit(df.withColumn("id", F.lit(1)), id_col="id")


def test_partitions_that_differ_between_passes(spark):
    def shuffled(batches):
        for batch in batches:
            yield batch.take(np.random.default_rng().permutation(len(batch)))

    df = spark.createDataFrame(TABLE)
    df = df.mapInArrow(shuffled, df.schema)
    check_annotated(cl_fast.spark.audit(df, id_col="id"), expected(id_col="id"))
    result = cl_fast.spark.audit(df, "label")
    assert result.classes["estimated_errors"].equals(expected(id_col="id").classes["estimated_errors"])
    with pytest.raises(Exception, match="differed between"):
        result.annotate().collect()
    spark.catalog.clearCache()
    with pytest.raises(Exception, match="differed between"):
        result.issues.collect()


def test_partitions_of_nulls_or_of_another_width(spark, tmp_path):
    def with_partition(probs):
        pq.write_table(TABLE.drop_columns("id"), tmp_path / "a.parquet")
        pq.write_table(
            pa.table({"label": [0] * 5, "probs": pa.array([probs] * 5, TABLE["probs"].type)}), tmp_path / "b.parquet"
        )
        return spark.read.parquet(str(tmp_path / "a.parquet")).union(spark.read.parquet(str(tmp_path / "b.parquet")))

    result = cl_fast.spark.audit(with_partition(None), on_invalid="skip")
    assert (result.n_issues, result.n_skipped) == (expected(id_col="id").n_issues, 5)
    with pytest.raises(cl_fast.InputError, match=r"6 classes.*\(5, 2\)|ragged"):
        cl_fast.spark.audit(with_partition([0.5, 0.5]))


def test_a_digest_that_cannot_be_made_again_drops_no_issue(spark):
    """The last digest is lost, and is made again from the first, whose scratch files are gone."""
    before = scratch_folders(spark)
    result = cl_fast.spark.audit(spark.createDataFrame(TABLE), id_col="id", method="confident_learning")
    for folder in scratch_folders(spark) - before:
        shutil.rmtree(folder)
    assert result.issues.count() == result.n_issues
    context = spark.sparkContext._jsc
    context.getPersistentRDDs()[max(context.getPersistentRDDs())].unpersist(True)
    with pytest.raises(Exception, match="Audit again"):
        result.issues.count()


def test_repeated_integer_ids_are_refused(spark):
    df = spark.createDataFrame(TABLE)
    for repeated in (df.withColumn("id", F.col("id") % 10), df.withColumn("id", F.col("id") % 3000)):
        with pytest.raises(cl_fast.InputError, match=r"id 0 is in .* its own id"):
            cl_fast.spark.audit(repeated, id_col="id", method="predicted_neq_given")


def test_annotate_after_a_join_with_string_ids(spark):
    df = spark.createDataFrame(TABLE).withColumn("id", F.format_string("im%05d", "id"))
    notes = df.select("id", F.repeat(F.sha2("id", 512), 20).alias("notes"))
    result = cl_fast.spark.audit(df.join(notes.hint("merge"), "id"), "label", "probs", "id")
    annotated = result.annotate().drop("notes").toArrow()
    flagged = annotated.filter(annotated["is_label_issue"])
    assert len(annotated) == 6000
    assert sorted(flagged["id"].to_pylist()) == sorted(result.issues.toArrow()["id"].to_pylist())
    assert annotated["suggested_label"].null_count == 6000 - result.n_issues


def test_other_columns_may_be_anything(spark):
    odd = ["interval '1-2' year to month as a", "make_interval(1, 2, 3, 4) as b", "array(interval 3 month) as c"]
    df = spark.createDataFrame(TABLE).selectExpr("*", *odd, "1 as twice", "2 as twice")
    result = cl_fast.spark.audit(df, id_col="id")
    check_annotated(result, expected(id_col="id"))
    annotated = result.annotate()
    assert annotated.dtypes[:-3] == df.dtypes
    as_text = [f"cast({name} as string)" for name in "abc"]
    assert annotated.selectExpr(*as_text).first() == df.selectExpr(*as_text).first()
    with pytest.raises(cl_fast.InputError, match="named twice"):
        cl_fast.spark.audit(df, "twice")


def test_misread_input_is_refused(spark):
    df = spark.createDataFrame(TABLE)
    with pytest.raises(cl_fast.InputError, match="Leave out logits"):
        cl_fast.spark.audit(df, id_col="id", logits=True)
    with pytest.raises(cl_fast.InputError, match="model's predictions"):
        cl_fast.spark.audit(df.withColumnRenamed("label", "prediction"), id_col="id")
    shifted = TABLE.set_column(1, "label", pa.array(np.r_[LABELS[:3000], np.roll(LABELS[3000:], 1)]))
    with pytest.raises(cl_fast.InputError, match=r"rows [23],\d+ to 5,999"):
        cl_fast.spark.audit(spark.createDataFrame(shifted), id_col="id")


def test_headings_with_a_prefix(spark):
    names = np.array(list("abcdef"))
    table = pa.table(
        {"id": TABLE["id"], "y": names[LABELS], **{f"p_{n}": p for n, p in zip(names, PROBS.T, strict=True)}}
    )
    check(cl_fast.spark.audit(spark.createDataFrame(table), id_col="id"), expected(table, id_col="id"))


@pytest.mark.parametrize("top", [0, None])
def test_executors_save_to_a_store(top, spark, url):
    cl_fast.spark.audit(spark.createDataFrame(TABLE), id_col="id", top=top).save(url("out"))
    assert cl_fast.load(url("out")).issues.to_pydict() == expected(id_col="id", top=top).issues.to_pydict()


@pytest.mark.parametrize("method", ["both", "posterior"])
def test_scores(method, spark, tmp_path):
    result = cl_fast.spark.audit(spark.createDataFrame(TABLE).repartition(3), id_col="id", method=method, scores=True)
    result.save(tmp_path)
    scores = expected(id_col="id", method=method, scores=True).scores
    for table in (result.scores.toArrow().sort_by("row"), cl_fast.load(tmp_path).scores):
        assert table.to_pydict() == {"row": list(range(6000)), "id": list(range(6000)), "score": scores.tolist()}
    assert np.array_equal(result.annotate().toArrow().sort_by("id")["label_score"], scores)


@pytest.mark.parametrize(("n_classes", "accuracy"), [(10, 0.94), (100, 0.94), (100, 0.3)])
def test_a_dataframe_crosses_once(n_classes, accuracy, spark, tmp_path, monkeypatch):
    """Every pass reads the digest, though a weak model's flat rows have none."""
    labels, probs, _ = planted(20_000, n_classes, accuracy=accuracy)
    table = pa.table({"label": labels, "probs": pa.array(list(probs), pa.list_(pa.float32()))})
    log, jobs, run = str(tmp_path / "rows"), [], SparkEngine._run

    def logged(batches):
        for batch in batches:
            with open(log, "a") as file:
                print(len(batch), file=file)
            yield batch

    def counted(engine, packs, *arguments):
        jobs.append(packs is engine.input)
        return run(engine, packs, *arguments)

    monkeypatch.setattr(SparkEngine, "_run", counted)
    df = spark.createDataFrame(table)
    check(cl_fast.spark.audit(df.mapInArrow(logged, df.schema)), expected(table))
    assert np.loadtxt(log).sum() == 20_000
    if accuracy > 0.9:
        assert not any(jobs)
    if n_classes == 10:
        assert len(jobs) == 4


def scratch_folders(spark):
    def listed(batches):
        for _ in batches:
            names = [str(each) for each in Path(os.environ["SPARK_LOCAL_DIRS"].partition(",")[0]).glob("cl_fast-*")]
            yield pa.record_batch({"name": pa.array(names, pa.string())})

    listed.__module__ = "__main__"
    return {row.name for row in spark.range(0, 1, 1, 1).mapInArrow(listed, "name string").collect()}


@pytest.mark.parametrize("as_frame", [False, True])
def test_scratch_files_can_be_lost_and_are_removed(as_frame, spark, tmp_path, monkeypatch):
    """As when every task runs on another executor than the one before."""
    labels, probs, _ = planted(5000, 100)
    table = pa.table({"label": labels, "probs": pa.array(list(probs), pa.list_(pa.float32()))})
    pq.write_table(table, path := str(tmp_path / "a.parquet"), row_group_size=1000)
    source, before, run = spark.read.parquet(path) if as_frame else path, scratch_folders(spark), SparkEngine._run
    check(cl_fast.spark.audit(source), expected(table))
    [folder] = scratch_folders(spark) - before
    gc.collect()

    def losing(engine, *arguments):
        for each in scratch_folders(spark) - {folder}:
            shutil.rmtree(each)
        return run(engine, *arguments)

    monkeypatch.setattr(SparkEngine, "_run", losing)
    check(cl_fast.spark.audit(source), expected(table))
    assert not os.path.exists(folder)


@pytest.mark.parametrize("method", ["prune_by_noise_rate", "posterior"])
def test_paths_that_the_executors_open(method, spark, tmp_path, monkeypatch):
    monkeypatch.setattr("cl_fast._engines.spark.inputs.TASK_BYTES", 30_000)
    table = TABLE.set_column(0, "id", pa.array([f"im{row}" for row in range(6000)], pa.large_string()))
    for index, start in enumerate((0, 4000)):
        pq.write_table(table[start : start + 4000], tmp_path / f"{index}.parquet", row_group_size=700)
    result = cl_fast.spark.audit(tmp_path / "*.parquet", "label", id_col="id", method=method, scores=True)
    local = expected(table, id_col="id", method=method, scores=True)
    check(result, local)
    result.save(tmp_path / "out")
    assert np.array_equal(cl_fast.load(tmp_path / "out").scores["score"], local.scores)
    with pytest.raises(cl_fast.InputError, match="join `issues`"):
        result.annotate()


def test_npy_paths_and_their_errors(spark, tmp_path):
    labels, probs, _ = planted(5000, 100, accuracy=0.5)
    np.save(tmp_path / "labels.npy", labels)
    np.save(tmp_path / "logits.npy", np.log(probs))
    paths = str(tmp_path / "labels.npy"), str(tmp_path / "logits.npy")
    check(cl_fast.spark.audit(*paths, logits=True), cl_fast.audit(*paths, logits=True))
    with pytest.raises(cl_fast.InputError, match="log-probabilities"):
        cl_fast.spark.audit(paths[0], pred_probs=paths[1])


def test_features(spark, tmp_path):
    labels, features, _ = planted_features(6000, 16, 4)
    table = pa.table({"id": np.arange(6000), "label": np.array(list("abcd"))[labels], "e": list(features)})
    table = table.append_column("group", pa.array(np.arange(6000) // 3))
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=1000)
    for options in ({"fold_by": "group"}, {"seed": 3}):
        options |= {"label_col": "label", "features_col": "e", "id_col": "id"}
        local = cl_fast.audit(table, **options)
        assert_close(cl_fast.spark.audit(path, **options), local)
        result = cl_fast.spark.audit(spark.createDataFrame(table).repartition(3), **options)
        assert_close(result, local)
    flagged = {row.id for row in result.annotate().where("is_label_issue").collect()}
    assert flagged == {row.id for row in result.issues.collect()}
    df = spark.createDataFrame(table.drop_columns("group")).coalesce(1)
    failed = df.limit(9).withColumn("e", F.lit(None).cast("array<float>"))
    options = {"label_col": "label", "features_col": "e", "on_invalid": "skip", "check_alignment": False}
    assert cl_fast.spark.audit(df.union(failed), **options).n_skipped == 9
    with pytest.raises(cl_fast.InputError, match=r"ragged lists: .*\(3,\) and others \(16,\)"):
        cl_fast.spark.audit(df.union(df.withColumn("e", F.slice("e", 1, 3))), **options)
    assert len(flagged ^ set(local.issues["id"].to_pylist())) <= 2


def test_an_ensemble(spark, tmp_path):
    labels, (a, b), mean = members(4000, 5)
    local, table = cl_fast.audit(labels, mean), pa.table({"label": labels, "a": list(a), "b": list(b)})
    check(cl_fast.spark.audit(spark.createDataFrame(table), probs_col=cl_fast.Ensemble(["a", "b"], [3, 1])), local)
    paths = [str(tmp_path / f"{name}.npy") for name in ("labels", "a", "b")]
    for path, array in zip(paths, (labels, a, b), strict=True):
        np.save(path, array)
    check(cl_fast.spark.audit(paths[0], cl_fast.Ensemble(paths[1:], [3, 1])), local)


def test_the_audit_runs_where_persist_is_refused(spark, monkeypatch):
    def refuse(*_):
        raise lib("pyspark.errors").AnalysisException("PERSIST TABLE is not supported on serverless compute.")

    df = spark.createDataFrame(TABLE)
    monkeypatch.setattr(type(df), "persist", refuse)
    check(cl_fast.spark.audit(df, id_col="id"), expected(id_col="id"))


def test_a_parquet_file_from_audit_to_clean(spark, tmp_path):
    table = TABLE.append_column("path", pa.array([f"{row}.png" for row in range(6000)])).drop_columns("id")
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=1000)
    df, local = spark.read.parquet(str(path)), expected(table, id_col="path")
    for source in (path, df):
        result = cl_fast.spark.audit(source, "label", id_col="path", scores=True)
        assert [row.asDict() for row in result.issues.collect()] == local.issues.to_pylist()
        result.save(tmp_path / "out")
        assert cl_fast.load(tmp_path / "out").issues.to_pylist() == local.issues.to_pylist()
    flagged = result.annotate().where("is_label_issue").collect()
    assert sorted(row.path for row in flagged) == sorted(local.issues["id"].to_pylist())
    timed = df.withColumn("when", F.current_timestamp())
    for name, audited in (("by id", result), ("by position", expected(table))):
        cl_fast.clean(timed, audited, tmp_path / name, action="annotate")
        assert pq.read_table(tmp_path / name)["is_label_issue"].to_pylist().count(True) == local.n_issues
    assert cl_fast.clean(timed, result, tmp_path / "new", action="relabel").n_relabelled == local.n_issues
    columns = df.select("label", *(df["probs"][index].alias(f"p{index}") for index in range(6)))
    assert cl_fast.spark.audit(columns).n_issues == local.n_issues


def check_other_master(session, master, folder):
    def fail_once(batches):
        marker = Path(folder, "failed")
        if master != "connect" and not marker.exists():
            marker.touch()
            raise RuntimeError("the one failure")
        yield from batches

    fail_once.__module__ = "__main__"  # sent by value, as executors cannot import the tests
    for index, settings in enumerate([{"threshold": 90}, *({"method": method} for method in METHODS)]):
        df = LAYOUTS[index % 3](session.createDataFrame(TABLE))
        result = cl_fast.spark.audit(df.mapInArrow(fail_once, df.schema), id_col="id", **settings)
        check(result, expected(id_col="id", **settings))
    check_annotated(result, expected(id_col="id", **settings))
    pq.write_table(TABLE, Path(folder, "a.parquet"))
    check(cl_fast.spark.audit(Path(folder, "a.parquet"), id_col="id"), expected(id_col="id"))
    result.save(Path(folder, "out"))
    check_cleaned(df, result, expected(id_col="id", **settings), Path(folder), "annotate")
    check_cleaned(session.createDataFrame(TABLE), expected(), expected(), Path(folder), "relabel")  # by position
    print(type(df).__module__)
    return result


@pytest.mark.parametrize("master", ["local-cluster[2,1,1024]", "connect"])
def test_other_masters(master, tmp_path):
    """A process holds one JVM, so these run in their own."""
    home = str(Path(sql.__file__).parents[1])
    code = f"""
import contextlib, cl_fast, pytest, spark_sessions, test_spark
with contextlib.ExitStack() as stack:
    session = spark_sessions.start({master!r})
    stack.callback(session.stop)
    result = test_spark.check_other_master(session, {master!r}, {str(tmp_path)!r})
with pytest.raises(cl_fast.InputError, match="session has stopped"):
    result.issues
"""
    printed = python(
        "-c", code, cwd=tmp_path, SPARK_HOME=home, SPARK_WORKER_DIR=str(tmp_path), SPARK_SCALA_VERSION="2.13"
    )
    assert ("connect" in printed) == (master == "connect") != (tmp_path / "failed").exists()
    assert cl_fast.load(tmp_path / "out").n_issues == expected(id_col="id", method="posterior").n_issues


@pytest.mark.parametrize("ids", ["id", "key", "files"])
def test_review_and_clean(ids, spark, tmp_path):
    table = TABLE.append_column("key", [[f"k{row}" for row in range(6000)]]).append_column(
        "half", [np.arange(6000) / 2]
    )
    options = {"id_col": "key" if ids == "key" else "id", "show_cols": ["key", "half"], "spot_check": 50}
    worst = expected(table, **options).issues["id"][:2].to_pylist()
    (tmp_path / "a.csv").write_text(f"id,verdict,label\n{worst[0]},keep\n{worst[1]},relabel,5\n")
    pq.write_table(table, tmp_path / "a.parquet")
    data = str(tmp_path / "a.parquet") if ids == "files" else spark.createDataFrame(table)
    data = data.repartition(3) if ids == "id" else data
    local, result = (
        expected(table, decisions=tmp_path / "a.csv", **options),
        cl_fast.spark.audit(data, decisions=tmp_path / "a.csv", **options),
    )
    check(result, local)
    assert result.spot_check.to_pylist() == local.spot_check.to_pylist()
    result.save(tmp_path / "saved")
    cl_fast.clean(table, local, tmp_path / "local", action="relabel")
    cl_fast.clean(data, result, tmp_path / "live", action="relabel", decisions=tmp_path / "a.csv")
    cl_fast.clean(tmp_path / "a.parquet", tmp_path / "saved", tmp_path / "loaded", action="relabel")
    labels = [pq.read_table(tmp_path / name).sort_by("id")["label"].to_pylist() for name in ("local", "live", "loaded")]
    assert labels[0] == labels[1] == labels[2] != LABELS.tolist()
