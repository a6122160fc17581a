import openpyxl
import pandas as pd
import pytest

from celljury.core.errors import InputError
from celljury.workflow.stats import compare_groups
from tests.stats.studies import factorial, study


def test_a_german_export_gives_the_results_and_a_second_run_replaces_them(tmp_path):
    table = study({"Ctl": 1, "stim": 2}).assign(mean_intensity=lambda t: t["count"] / 7)
    table.rename(columns=str.title).to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    out = tmp_path / "out"
    compare_groups(tmp_path / "t.csv", out, control="ctl", method="paper")
    assert (out / "omnibus.csv").exists()
    analysis = compare_groups(tmp_path / "t.csv", out, control="ctl", measures=["Mean intensity"])
    written = pd.read_csv(out / "comparisons.csv").loc[0]
    assert (written["measure"], written["group_1"]) == ("mean_intensity", "Ctl")
    assert written["fold_change"] == pytest.approx(analysis.comparisons.loc[0, "fold_change"])
    stems = ["comparisons", "animals", "image_values", "variance"]
    assert openpyxl.load_workbook(out / "source-data.xlsx").sheetnames == stems
    assert {path.stem for path in out.glob("*.csv")} == set(stems)
    assert [path.name for path in (out / "figures").iterdir()] == ["mean-intensity.svg"]
    assert "in stim" in (out / "summary.txt").read_text(encoding="utf-8")


def test_a_crossed_column_is_a_factor_unless_told_otherwise(tmp_path):
    factorial({"WT": 2, "KO": 1}).to_csv(tmp_path / "t.csv", index=False)
    found = compare_groups(tmp_path / "t.csv", tmp_path / "out", control="ctl")
    assert "interaction" in set(found.comparisons["contrast"])
    pooled = compare_groups(tmp_path / "t.csv", tmp_path / "out", control="ctl", factors=[])
    assert any("pooled over 'genotype'" in note for note in pooled.notes)


def test_strategies_are_compared_when_annotators_have_them(tmp_path):
    parts = [
        study({"ctl": 1, "stim": fold}).assign(annotator=f"m{fold}", strategy="s") for fold in (1, 4, 16)
    ]
    pd.concat(parts).to_csv(tmp_path / "t.csv", index=False)
    compare_groups(tmp_path / "t.csv", tmp_path / "out", control="ctl")
    assert pd.read_csv(tmp_path / "out/variation_per_effect.csv").loc[
        0, "log2_fold_change_sd"
    ] == pytest.approx(2, 0.1)
    assert list(pd.read_csv(tmp_path / "out/variation_per_model.csv")["votes_against_majority"]) == [1, 0, 0]
    assert "Variation per model" in (tmp_path / "out/figures/variation.svg").read_text(encoding="utf-8")


def test_a_refusal_names_the_file_and_writes_nothing(tmp_path):
    study({"ctl": 1, "stim": 2}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"t\.csv: The control 'sham'"):
        compare_groups(tmp_path / "t.csv", tmp_path / "out", control="sham")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("column", [{"warning": "MODEL NOT VALIDATED"}, {"model_validated": "FALSCH"}])
def test_the_warning_of_an_unvalidated_model_stays_with_its_counts(tmp_path, column):
    study({"ctl": 1, "stim": 2}).assign(**column).to_csv(tmp_path / "t.csv", index=False)
    compare_groups(tmp_path / "t.csv", tmp_path / "out", control="ctl")
    assert set(pd.read_csv(tmp_path / "out/comparisons.csv")["warning"]) == {"MODEL NOT VALIDATED"}


@pytest.mark.parametrize(("value", "message"), [("TRUE", "Every image trained"), ("VRAI", "holds 'VRAI'")])
def test_a_table_of_training_images_or_of_unclear_ones_is_refused(tmp_path, value, message):
    study({"ctl": 1, "stim": 2}).assign(trained_on=value).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=message):
        compare_groups(tmp_path / "t.csv", tmp_path / "out", control="ctl")
