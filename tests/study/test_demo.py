import json

import polars as pl

import suffice


def test_the_demo_tells_a_true_story_and_its_package_recomputes_from_itself(cli, tmp_path):
    folder = tmp_path / "demo"
    ran = cli("demo", "-o", folder)
    package = json.loads((folder / "package.json").read_text(encoding="utf-8"))
    assert (ran.status, package["claim"]) == (0, "supported")
    known = pl.read_csv(folder / "known.csv")
    missed = known.filter(prediction="inactive", assay="active")
    assert f"it misses {missed.height} of the {known.filter(assay='active').height} hits" in ran.out
    pair = known.filter(pl.col("id").is_in(package["steps"][0]["result"]["witnesses"][0]["ids"]))
    assert (pair["prediction"].n_unique(), pair["assay"].n_unique()) == (1, 2)
    assert all(name in ran.out for name in pair["id"])
    measured = pl.read_csv(folder / "tables/campaign.decisions.csv").filter(reason="measured")
    assert f"Measuring {measured.height:,} of 8,000 rows" in ran.out
    assert f"found {measured['decision'].sum()} hits" in ran.out
    assert suffice.verify(folder, expect=package["digest"], recompute=True).intact
