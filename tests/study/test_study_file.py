import jsonschema
import pytest

import suffice
from suffice._core._verb import VERBS
from suffice.study._schemas import study_schema
from suffice.study._study import Step, load_study

AUDIT = '[[step]]\nrun = "audit"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("riks = 0.1", r"line 7, claim\.riks: .*risk"),
        ("risk = 7", r"line 7, claim\.risk: .*fraction"),
        ('output = "x.csv"', r"line 7, claim\.output"),
        ('review_date = "soon"', r"line 7, claim\.review_date"),
        ('require = "score >"', r"line 7, claim\.require"),
        ('[claim.benchmark]\ntaks = "x"', r"line 8, claim\.benchmark\.taks: .*task"),
        ('[[step]]\nrun = "audti"', r"line 8, step\[1\]\.run: .*audit"),
        ('[step]\nrun = "audit"', r"line 7, step: .*two brackets"),
        ('[[steps]]\nrun = "audit"', r"line 7, steps: .*step"),
        (f"{AUDIT}bins = 3\n{AUDIT}bins = -1", r"line 12, step\[2\]\.bins"),
        (f"{AUDIT}bnis = 3", r"line 9, step\[1\]\.bnis: .*bins"),
        (f'{AUDIT}table = "@later"', r"line 9, step\[1\]\.table: No earlier step"),
        (f"{AUDIT}table = 3", r"line 9, step\[1\]\.table"),
        (f'{AUDIT}html = "../x.html"', r"line 9, step\[1\]\.html: .*plain file name"),
        (f'{AUDIT}html = "x.csv"\noutput = "x.csv"', r"step\[1\]\.(html|output): .*no other has"),
        (f'{AUDIT}name = "../x"', r"line 9, step\[1\]\.name"),
        (f'{AUDIT}{AUDIT}name = "Audit"', r"line 11, step\[2\]\.name"),
        (f'{AUDIT}without = "action"', r"line 7, step\[1\]: audit needs `action`"),
        ("risk = ", "not valid TOML"),
    ],
)
def test_an_error_points_at_the_key(study, text, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.run(study(text))


def test_a_newer_study_is_refused_before_its_keys_are_read(study, cli):
    ran = cli("run", study(claim="format = 2\nunheard_of = 1\n"))
    assert ran.status == 2
    assert "newer" in ran.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_saved_on_windows_reads_the_same(study, encoding):
    path = study()
    steps = load_study(path).steps
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert load_study(path).steps == steps


def test_every_verb_is_a_step_by_its_declaration_alone(study, tally):
    validator = jsonschema.Draft202012Validator(study_schema())
    assert {"tally", "audit"} < set(VERBS)
    for name, verb in VERBS.items():
        assert not set(verb.options) & set(Step.model_fields), f"An option of {name} is hidden by a step's own key"
        validator.validate({"step": [{"run": name, "seed": 1}]})
        assert not validator.is_valid({"step": [{"run": name, "unheard_of": 1}]})
        with pytest.raises(suffice.InputError, match=f"{name} has no such option"):
            load_study(study(f'[[step]]\nrun = "{name}"\nunheard_of = 1'))
    assert suffice.run(study(tally + "weight = 0.5")).results["tally"].total == 200
