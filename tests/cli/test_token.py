from click.testing import CliRunner

from biasvar.cli import main


def test_a_token_is_created_listed_and_revoked_and_its_secret_is_never_stored(tmp_path):
    def token(*arguments):
        unset = {"BIASVAR_DATABASE_URL": None, "BIASVAR_BROKER_URL": None}
        return CliRunner().invoke(main, ["token", *arguments, f"--data-dir={tmp_path}"], env=unset)

    (secret,) = token("create", "dashboard", "--read-only").stdout.split()
    token("create", "pipeline")
    listed = token("list").stdout
    reader, writer = (line.split() for line in listed.splitlines()[-2:])
    assert (reader[1:3], writer[1:3]) == (["dashboard", "read-only"], ["pipeline", "read-write"])
    assert secret not in listed
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"dashboard" in stored
    assert secret.encode() not in stored

    assert token("revoke", reader[0]).exit_code == 0
    assert "dashboard" not in token("list").stdout
    again = token("revoke", reader[0])
    assert again.exit_code != 0
    assert "no token has the id" in again.stderr
