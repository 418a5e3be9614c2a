import shutil
from pathlib import Path

from tests.support.servers import embedded_only
from tests.support.users import run_pytest


@embedded_only
def test_a_users_tests_pass_in_the_sandbox_and_leave_their_installation_alone(hub):
    shutil.copy(Path(__file__).with_name("sandboxed.py"), hub.folder / "test_mine.py")
    real = {"BUNDLEHUB_DATABASE_URL": "sqlite:///real.sqlite3"}

    assert " passed in " in run_pytest(hub, env=real)
    assert not (hub.folder / "real.sqlite3").exists() and not (hub.folder / "home").exists()
