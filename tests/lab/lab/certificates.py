"""A private certificate authority, and the payment provider's certificates."""

from pathlib import Path

from lab.processes import run_command

PAYGATE_HOST = "api.paygate.example"


def create_certificates(directory: Path) -> None:
    """Writes ca.crt, and valid.pem, expired.pem and mismatched.pem with their keys."""

    def run_openssl(arguments: str) -> str:
        return run_command("openssl", *arguments.split(), directory=directory)

    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    run_openssl(f"req -x509 {new_key} -keyout ca.key -out ca.crt -subj /CN=Example-CA")
    for name, host, validity_days in (
        ("valid", PAYGATE_HOST, 90),
        ("expired", PAYGATE_HOST, -1),
        ("mismatched", "default.cdn.example", 90),
    ):
        run_openssl(
            f"req {new_key} -keyout {name}.key -out {name}.csr -subj /CN={host}"
            f" -addext subjectAltName=DNS:{host}"
        )
        certificate = run_openssl(
            f"x509 -req -in {name}.csr -CA ca.crt -CAkey ca.key -days {validity_days}"
            " -copy_extensions copy"
        )
        key = (directory / f"{name}.key").read_text()
        (directory / f"{name}.pem").write_text(certificate + key)
