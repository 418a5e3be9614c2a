import pytest

from bundlehub.errors import SettingsError
from bundlehub.redaction import explain
from bundlehub.settings import load_settings


def load(tmp_path, text):
    (tmp_path / "bundlehub.yml").write_text(text)
    return load_settings()


def test_no_file_and_no_variable_is_a_working_set_up():
    settings = load_settings()
    assert (settings.database_url, settings.broker_url) == (None, None)
    assert settings.github_api_url == "https://api.github.com"


def test_the_environment_wins_over_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "from-environment")
    monkeypatch.setenv("BUNDLEHUB_LIMITS_TAGS", "7")
    monkeypatch.setenv("BUNDLEHUB_MODULES", "a, b.c")
    text = "github_token: from-file\ngithub_url: https://git.example.org/\nlimits: {tags: 5, file_mb: 1}\n"

    settings = load(tmp_path, text)

    assert (settings.github_token, settings.modules) == ("from-environment", ("a", "b.c"))
    assert (settings.limits.tags, settings.limits.file_mb) == (7, 1)
    assert settings.github_api_url == "https://git.example.org/api/v3"
    assert "from-environment" not in repr(settings)


def test_a_time_of_day_is_not_read_as_a_number(tmp_path):
    assert load(tmp_path, "schedule:\n  at: 4:30\n").schedule.at == "4:30"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("modulse: [a]", "unknown key 'modulse'; did you mean 'modules'?"),
        ("limits: {tags: many}", "limits.tags: Expected `int`"),
        ("limits: 5", "limits must hold"),
        ("timezone: Mars/Olympus", "is no time zone"),
        ("schedule: {at: '25:00'}", "HH:MM"),
        ("contact: a\ncontact: b", "line 2: 'contact' stands twice"),
        ("broker_url: redis://u:hunter2@h", "must start with amqp://"),
        ("database_url: postgresql://u:hunter2/x@h/db", "percent-encode"),
        ("database_url: postgresql://u:hunter2@x@h/db", "percent-encode"),
        ("github_url: https://u:hunter2@h", "must hold no credentials"),
        ("github_token: [hunter2\nx: y", "line 2"),
    ],
)
def test_a_mistake_names_its_place_and_quotes_no_secret(tmp_path, text, complaint):
    with pytest.raises(SettingsError) as mistake:
        load(tmp_path, text)
    assert complaint in str(mistake.value) and "hunter2" not in str(mistake.value)


def test_a_named_file_must_exist(configure):
    configure(config="missing.yml")
    with pytest.raises(SettingsError, match="missing.yml"):
        load_settings()


def test_an_explanation_holds_no_secret_and_no_escape(configure):
    configure(github_token="ghp_secret")
    error = ValueError("ghp_secret\n\x1b[2J at https://user:pass@example.org/x")
    assert explain(error) == "ValueError: *** [2J at https://example.org/x"
